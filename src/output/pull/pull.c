/* A pull endpoint exists while a request waits there, or a receipt is out. Only while a request
 * waits does it invite deliveries, and it answers once the bus has no more on their way, so that an
 * urgent event which must be read from disk is not passed over for another that was in the cache.
 */
#include "output/pull/pull.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/dispatch/pull_credit.h"

/* How long an answer is kept waiting for deliveries that are on their way. */
#define PATIENCE SB_SECOND

/* And how much longer if it would be empty while a tier is being read, since a consumer takes an
 * empty answer to mean that nothing is waiting. */
#define READING_PATIENCE (4 * SB_SECOND)

/* A read that fails brings no delivery, so the bus is asked again this soon. */
#define SURVEY_INTERVAL (20 * SB_MILLISECOND)

struct sb_pulls {
    struct sb_sink sink;
    struct sb_loop *loop;
    struct sb_bus *bus;
    struct sb_map pull_endpoints; /* By id. */
    struct sb_map inviting; /* The same, by the id of each subscription that they have invited. */
    bool stopped;
};

struct held {
    struct sb_list_node link;
    struct sb_pulls *pulls;
    struct sb_delivery *delivery;
    struct sb_run_walk walk;
    struct sb_event next; /* The first that is wanted and not handed over, */
    uint64_t number;      /* and its number; or the run's end. */
    uint64_t handed;
};

struct pull_endpoint {
    struct sb_pulls *pulls;
    uint64_t id;
    struct sb_timer *timer;
    struct sb_list held;
    uint64_t receipt; /* Or 0. */

    /* While a request waits. */
    bool asking;
    struct sb_pull request;
    struct sb_entities subscriptions;
    int64_t deadline, patient_until; /* Steady times. */

    struct sb_pull_pending prospect; /* The bus's own while `surveying`. */
    bool surveying, outdated;
};

/* Deliveries */

static bool has_next(const struct held *held)
{
    return held->number < held->delivery->run.first + held->delivery->run.count;
}

static void find_next(struct held *held)
{
    while (sb_run_next(&held->walk, &held->next) && !sb_delivery_wants(held->delivery, &held->next))
        held->number++;
}

/* Unless it is `settled`, all that was owed is still owed. */
static void give_back(struct held *held, bool settled)
{
    struct sb_outcome *outcome = &held->delivery->outcome;

    if (settled) {
        outcome->settled = held->number;
        outcome->delivered = held->handed;
    }
    sb_list_remove(&held->link);
    sb_delivery_return(held->delivery);
    free(held);
}

static struct held *held_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct held, link);
}

static bool goes_before(const struct held *one, const struct held *other)
{
    if (one->delivery->priority != other->delivery->priority)
        return one->delivery->priority > other->delivery->priority;
    return one->next.time < other->next.time;
}

/* The delivery whose event is to be handed over next, or NULL. */
static struct held *choose(const struct pull_endpoint *pull_endpoint)
{
    struct held *best = NULL;

    SB_LIST_EACH (link, &pull_endpoint->held) {
        struct held *held = held_at(link);

        if (has_next(held) && !held->delivery->recalled && (!best || goes_before(held, best)))
            best = held;
    }
    return best;
}

/* Pull endpoints */

static void give_all_back(struct pull_endpoint *pull_endpoint, bool settled)
{
    SB_LIST_EACH (link, &pull_endpoint->held)
        give_back(held_at(link), settled);
    pull_endpoint->receipt = 0;
    sb_timer_cancel(pull_endpoint->timer);
}

static void free_if_idle(struct pull_endpoint *pull_endpoint)
{
    if (pull_endpoint->asking || pull_endpoint->surveying || pull_endpoint->receipt)
        return;
    sb_map_remove(&pull_endpoint->pulls->pull_endpoints, &pull_endpoint->id,
                  sizeof pull_endpoint->id);
    sb_timer_free(pull_endpoint->timer);
    free(pull_endpoint);
}

static void stop_asking(struct pull_endpoint *pull_endpoint)
{
    sb_bus_withdraw_credit(pull_endpoint->pulls->bus, &pull_endpoint->subscriptions);
    for (size_t i = 0; i < pull_endpoint->subscriptions.count; i++)
        sb_map_remove(&pull_endpoint->pulls->inviting, &pull_endpoint->subscriptions.items[i]->id,
                      sizeof(uint64_t));
    sb_entities_free(&pull_endpoint->subscriptions);
    pull_endpoint->asking = false;
    sb_timer_cancel(pull_endpoint->timer);
}

static void hand_over(struct pull_endpoint *pull_endpoint)
{
    const struct sb_pull *request = &pull_endpoint->request;
    size_t bytes = 0;

    for (uint32_t count = 0; count < request->most && bytes < SB_POST_MAX; count++) {
        struct held *held = choose(pull_endpoint);

        if (!held)
            return;

        size_t added = request->add(request->arg, &held->next);
        bytes += added;
        held->delivery->outcome.sent_bytes += added;
        held->handed++;
        held->number++;
        find_next(held);
    }
}

static void answer(struct pull_endpoint *pull_endpoint, bool with_events)
{
    const struct sb_pull *request = &pull_endpoint->request;

    /* First, or the deliveries that go back would be granted again. */
    stop_asking(pull_endpoint);
    if (with_events && !request->is_abandoned(request->arg))
        hand_over(pull_endpoint);
    SB_LIST_EACH (link, &pull_endpoint->held)
        if (request->acknowledged || held_at(link)->handed == 0)
            give_back(held_at(link), true);
    if (pull_endpoint->held.count) {
        pull_endpoint->receipt = sb_random_id(&sb_system_random);
        sb_timer_set(pull_endpoint->timer, SB_RECEIPT_TIME);
    }
    request->answer(request->arg, pull_endpoint->receipt);
}

static void on_surveyed(void *arg);

static void survey(struct pull_endpoint *pull_endpoint)
{
    struct sb_pulls *pulls = pull_endpoint->pulls;

    pull_endpoint->outdated = pull_endpoint->surveying;
    if (pull_endpoint->surveying)
        return;
    pull_endpoint->surveying = true;
    sb_bus_give_credit(pulls->bus, &pull_endpoint->subscriptions, &pulls->sink,
                       &pull_endpoint->prospect,
                       (struct sb_done){pulls->loop, on_surveyed, pull_endpoint});
}

static void decide(struct pull_endpoint *pull_endpoint)
{
    int64_t now = sb_steady_time();
    bool has_events = pull_endpoint->held.count > 0;
    bool coming = pull_endpoint->outdated || pull_endpoint->prospect.reading ||
                  (pull_endpoint->prospect.waiting && !has_events);
    bool due = has_events || now >= pull_endpoint->deadline;
    int64_t longer = pull_endpoint->prospect.reading && !has_events ? READING_PATIENCE : 0;

    if (due && (!coming || now >= pull_endpoint->patient_until + longer))
        answer(pull_endpoint, true);
    else if (pull_endpoint->outdated)
        survey(pull_endpoint);
    else
        sb_timer_set(pull_endpoint->timer, due ? SURVEY_INTERVAL : pull_endpoint->deadline - now);
}

static void on_surveyed(void *arg)
{
    struct pull_endpoint *pull_endpoint = arg;

    pull_endpoint->surveying = false;
    if (pull_endpoint->asking)
        decide(pull_endpoint);
    free_if_idle(pull_endpoint);
}

static void on_timer(void *arg)
{
    struct pull_endpoint *pull_endpoint = arg;

    if (pull_endpoint->asking)
        survey(pull_endpoint);
    else
        give_all_back(pull_endpoint, false);
    free_if_idle(pull_endpoint);
}

/* The sink */

static void on_delivery(void *arg)
{
    struct held *held = arg;
    const struct sb_delivery *delivery = held->delivery;
    struct pull_endpoint *pull_endpoint =
        sb_map_get(&held->pulls->inviting, &delivery->subscription->id, sizeof(uint64_t));

    bool usable = pull_endpoint && !delivery->recalled;

    held->walk.run = &delivery->run;
    held->number = delivery->run.first;
    if (usable)
        find_next(held);
    if (usable && has_next(held) && delivery->deferred_ahead) { /* From when it was pushed. */
        held->delivery->outcome.verdict = SB_DEFERRED_FIRST;
        give_back(held, true);
    } else if (usable && has_next(held)) {
        if (pull_endpoint->held.count == 0)
            pull_endpoint->patient_until = sb_steady_time() + PATIENCE;
        sb_list_append(&pull_endpoint->held, &held->link);
    } else {
        give_back(held, usable);
    }
    if (pull_endpoint)
        survey(pull_endpoint);
}

static void send_delivery(struct sb_sink *sink, struct sb_delivery *delivery)
{
    struct held *held = SB_NEW(struct held);

    held->pulls = (struct sb_pulls *)sink;
    held->delivery = delivery;
    sb_loop_post(held->pulls->loop, &delivery->task, on_delivery, held);
}

static bool holds_recalled(const struct pull_endpoint *pull_endpoint)
{
    SB_LIST_EACH (link, &pull_endpoint->held)
        if (held_at(link)->delivery->recalled)
            return true;
    return false;
}

static void on_recall(void *arg)
{
    const struct sb_pulls *pulls = arg;

    SB_MAP_EACH (entry, &pulls->pull_endpoints) {
        struct pull_endpoint *pull_endpoint = sb_map_value(entry);

        if (!holds_recalled(pull_endpoint))
            continue;
        give_all_back(pull_endpoint, false);
        if (pull_endpoint->asking)
            survey(pull_endpoint);
        free_if_idle(pull_endpoint);
    }
}

static void recall(struct sb_sink *sink)
{
    struct sb_pulls *pulls = (struct sb_pulls *)sink;

    sb_loop_call(pulls->loop, on_recall, pulls);
}

struct sb_pulls *sb_pulls_new(struct sb_loop *loop, struct sb_bus *bus)
{
    struct sb_pulls *pulls = SB_NEW(struct sb_pulls);

    *pulls = (struct sb_pulls){.sink = {send_delivery, recall}, .loop = loop, .bus = bus};
    return pulls;
}

void sb_pulls_stop(struct sb_pulls *pulls)
{
    pulls->stopped = true;
    SB_MAP_EACH (entry, &pulls->pull_endpoints) {
        struct pull_endpoint *pull_endpoint = sb_map_value(entry);

        if (pull_endpoint->asking)
            answer(pull_endpoint, false);
        give_all_back(pull_endpoint, false);
        free_if_idle(pull_endpoint);
    }
}

void sb_pulls_free(struct sb_pulls *pulls)
{
    sb_map_free(&pulls->pull_endpoints);
    sb_map_free(&pulls->inviting);
    free(pulls);
}

/* Requests */

static struct pull_endpoint *open_pull_endpoint(struct sb_pulls *pulls, uint64_t id)
{
    struct pull_endpoint *pull_endpoint = sb_map_get(&pulls->pull_endpoints, &id, sizeof id);

    if (pull_endpoint)
        return pull_endpoint;
    pull_endpoint = SB_NEW(struct pull_endpoint);
    pull_endpoint->pulls = pulls;
    pull_endpoint->id = id;
    pull_endpoint->timer = sb_timer_new(pulls->loop, on_timer, pull_endpoint);
    sb_map_put(&pulls->pull_endpoints, &id, sizeof id, pull_endpoint);
    return pull_endpoint;
}

enum sb_status sb_pull_ask(struct sb_pulls *pulls, const struct sb_pull *request,
                           struct sb_error *err)
{
    if (pulls->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");

    struct pull_endpoint *pull_endpoint = open_pull_endpoint(pulls, request->pull_endpoint);
    if (pull_endpoint->asking)
        answer(pull_endpoint, pull_endpoint->request.acknowledged);
    give_all_back(pull_endpoint, false);

    pull_endpoint->asking = true;
    pull_endpoint->request = *request;
    pull_endpoint->subscriptions = sb_entities_copy(request->subscriptions);
    pull_endpoint->deadline = sb_steady_time() + request->wait;
    pull_endpoint->patient_until = SB_MAX(pull_endpoint->deadline, sb_steady_time() + PATIENCE);
    for (size_t i = 0; i < pull_endpoint->subscriptions.count; i++)
        sb_map_put(&pulls->inviting, &pull_endpoint->subscriptions.items[i]->id, sizeof(uint64_t),
                   pull_endpoint);
    survey(pull_endpoint);
    return SB_OK;
}

void sb_pull_dismiss(struct sb_pulls *pulls, uint64_t pull_endpoint_id)
{
    struct pull_endpoint *pull_endpoint =
        sb_map_get(&pulls->pull_endpoints, &pull_endpoint_id, sizeof pull_endpoint_id);

    if (!pull_endpoint || !pull_endpoint->asking)
        return;
    answer(pull_endpoint, false);
    free_if_idle(pull_endpoint);
}

enum sb_status sb_pull_acknowledge(struct sb_pulls *pulls, uint64_t pull_endpoint_id,
                                   uint64_t receipt, struct sb_error *err)
{
    struct pull_endpoint *pull_endpoint =
        sb_map_get(&pulls->pull_endpoints, &pull_endpoint_id, sizeof pull_endpoint_id);

    if (!pull_endpoint || !receipt || pull_endpoint->receipt != receipt)
        return sb_fail(err, SB_CONFLICT,
                       "that receipt has lapsed, or was acknowledged before; pull again, and "
                       "whatever is unacknowledged comes under the same ids");
    give_all_back(pull_endpoint, true);
    free_if_idle(pull_endpoint);
    return SB_OK;
}
