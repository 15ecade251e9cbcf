/* A pull endpoint exists while a request waits there, or a receipt is out. Only while a request
 * waits does it give the bus credit for deliveries, and it answers once the bus has no more on
 * their way, so that an urgent event which must be read from disk is not passed over for another
 * that was in the cache.
 */
#include "output/pull/pull.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/dispatch/pull_credit.h"

/* How long an answer is kept waiting for deliveries that are on their way. */
#define HOLD_TIME SB_SECOND

/* And how much longer if it would be empty while a tier is being read, since a consumer takes an
 * empty answer to mean that nothing is waiting. */
#define READING_HOLD_TIME (4 * SB_SECOND)

/* A read that fails brings no delivery, so the bus is asked again this soon. */
#define RECHECK_INTERVAL (20 * SB_MILLISECOND)

struct sb_pulls {
    struct sb_sink sink;
    struct sb_loop *loop;
    struct sb_bus *bus;
    struct sb_map endpoints;       /* By id. */
    struct sb_map by_subscription; /* The same, by the id of each subscription that they have given
                                      credit for. */
    bool stopped;
};

struct held {
    struct sb_list_node link;
    struct sb_pulls *pulls;
    struct sb_delivery *delivery;
    struct sb_run_walk walk;
    struct sb_event next; /* The first that is wanted and not sent, */
    uint64_t number;      /* and its number; or the run's end. */
    uint64_t sent;
};

struct endpoint {
    struct sb_pulls *pulls;
    uint64_t id;
    struct sb_timer *timer;
    struct sb_list held;
    uint64_t receipt; /* Or 0. */

    /* While a request waits. */
    bool has_request;
    struct sb_pull request;
    struct sb_entities subscriptions;
    int64_t deadline, hold_until; /* Steady times. */

    struct sb_pull_pending pending; /* The bus writes it while `is_checking`. */
    bool is_checking, must_recheck;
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

/* Unless it is `settled`, all its events are still queued. */
static void return_delivery(struct held *held, bool settled)
{
    struct sb_outcome *outcome = &held->delivery->outcome;

    if (settled) {
        outcome->settled = held->number;
        outcome->delivered = held->sent;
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

/* The delivery whose event is to be sent next, or NULL. */
static struct held *choose(const struct endpoint *endpoint)
{
    struct held *best = NULL;

    SB_LIST_EACH (link, &endpoint->held) {
        struct held *held = held_at(link);

        if (has_next(held) && !held->delivery->recalled && (!best || goes_before(held, best)))
            best = held;
    }
    return best;
}

/* Pull endpoints */

static void return_deliveries(struct endpoint *endpoint, bool settled)
{
    SB_LIST_EACH (link, &endpoint->held)
        return_delivery(held_at(link), settled);
    endpoint->receipt = 0;
    sb_timer_cancel(endpoint->timer);
}

static void free_if_idle(struct endpoint *endpoint)
{
    if (endpoint->has_request || endpoint->is_checking || endpoint->receipt)
        return;
    sb_map_remove(&endpoint->pulls->endpoints, &endpoint->id, sizeof endpoint->id);
    sb_timer_free(endpoint->timer);
    free(endpoint);
}

static void end_request(struct endpoint *endpoint)
{
    sb_bus_withdraw_credit(endpoint->pulls->bus, &endpoint->subscriptions);
    for (size_t i = 0; i < endpoint->subscriptions.count; i++)
        sb_map_remove(&endpoint->pulls->by_subscription, &endpoint->subscriptions.items[i]->id,
                      sizeof(uint64_t));
    sb_entities_free(&endpoint->subscriptions);
    endpoint->has_request = false;
    sb_timer_cancel(endpoint->timer);
}

static void add_events(struct endpoint *endpoint)
{
    const struct sb_pull *request = &endpoint->request;
    size_t bytes = 0;

    for (uint32_t count = 0; count < request->most && bytes < SB_POST_MAX; count++) {
        struct held *held = choose(endpoint);

        if (!held)
            return;

        size_t added = request->add(request->arg, &held->next);
        bytes += added;
        held->delivery->outcome.sent_bytes += added;
        held->sent++;
        held->number++;
        find_next(held);
    }
}

static void answer(struct endpoint *endpoint, bool with_events)
{
    const struct sb_pull *request = &endpoint->request;

    /* First, or the deliveries that go back would be granted again. */
    end_request(endpoint);
    if (with_events && !request->is_abandoned(request->arg))
        add_events(endpoint);
    SB_LIST_EACH (link, &endpoint->held)
        if (request->acknowledged || held_at(link)->sent == 0)
            return_delivery(held_at(link), true);
    if (endpoint->held.count) {
        endpoint->receipt = sb_random_id(&sb_system_random);
        sb_timer_set(endpoint->timer, SB_RECEIPT_TIME);
    }
    request->answer(request->arg, endpoint->receipt);
}

static void on_checked(void *arg);

static void check_bus(struct endpoint *endpoint)
{
    struct sb_pulls *pulls = endpoint->pulls;

    endpoint->must_recheck = endpoint->is_checking;
    if (endpoint->is_checking)
        return;
    endpoint->is_checking = true;
    sb_bus_give_credit(pulls->bus, &endpoint->subscriptions, &pulls->sink, &endpoint->pending,
                       (struct sb_done){pulls->loop, on_checked, endpoint});
}

static void decide(struct endpoint *endpoint)
{
    int64_t now = sb_steady_time();
    bool has_events = endpoint->held.count > 0;
    bool more_is_coming = endpoint->must_recheck || endpoint->pending.reading ||
                          (endpoint->pending.waiting && !has_events);
    bool due = has_events || now >= endpoint->deadline;
    int64_t extra_time = endpoint->pending.reading && !has_events ? READING_HOLD_TIME : 0;

    if (due && (!more_is_coming || now >= endpoint->hold_until + extra_time))
        answer(endpoint, true);
    else if (endpoint->must_recheck)
        check_bus(endpoint);
    else
        sb_timer_set(endpoint->timer, due ? RECHECK_INTERVAL : endpoint->deadline - now);
}

static void on_checked(void *arg)
{
    struct endpoint *endpoint = arg;

    endpoint->is_checking = false;
    if (endpoint->has_request)
        decide(endpoint);
    free_if_idle(endpoint);
}

static void on_timer(void *arg)
{
    struct endpoint *endpoint = arg;

    if (endpoint->has_request)
        check_bus(endpoint);
    else
        return_deliveries(endpoint, false);
    free_if_idle(endpoint);
}

/* The sink */

static void on_delivery(void *arg)
{
    struct held *held = arg;
    const struct sb_delivery *delivery = held->delivery;
    struct endpoint *endpoint =
        sb_map_get(&held->pulls->by_subscription, &delivery->subscription->id, sizeof(uint64_t));

    bool usable = endpoint && !delivery->recalled;

    held->walk.run = &delivery->run;
    held->number = delivery->run.first;
    if (usable)
        find_next(held);
    if (usable && has_next(held) && delivery->deferred_ahead) { /* From when it was pushed. */
        held->delivery->outcome.next_step = SB_DEFERRED_FIRST;
        return_delivery(held, true);
    } else if (usable && has_next(held)) {
        if (endpoint->held.count == 0)
            endpoint->hold_until = sb_steady_time() + HOLD_TIME;
        sb_list_append(&endpoint->held, &held->link);
    } else {
        return_delivery(held, usable);
    }
    if (endpoint)
        check_bus(endpoint);
}

static void send_delivery(struct sb_sink *sink, struct sb_delivery *delivery)
{
    struct held *held = SB_NEW(struct held);

    held->pulls = (struct sb_pulls *)sink;
    held->delivery = delivery;
    sb_loop_post(held->pulls->loop, &delivery->task, on_delivery, held);
}

static bool holds_recalled(const struct endpoint *endpoint)
{
    SB_LIST_EACH (link, &endpoint->held)
        if (held_at(link)->delivery->recalled)
            return true;
    return false;
}

static void on_recall(void *arg)
{
    const struct sb_pulls *pulls = arg;

    SB_MAP_EACH (entry, &pulls->endpoints) {
        struct endpoint *endpoint = sb_map_value(entry);

        if (!holds_recalled(endpoint))
            continue;
        return_deliveries(endpoint, false);
        if (endpoint->has_request)
            check_bus(endpoint);
        free_if_idle(endpoint);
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
    SB_MAP_EACH (entry, &pulls->endpoints) {
        struct endpoint *endpoint = sb_map_value(entry);

        if (endpoint->has_request)
            answer(endpoint, false);
        return_deliveries(endpoint, false);
        free_if_idle(endpoint);
    }
}

void sb_pulls_free(struct sb_pulls *pulls)
{
    sb_map_free(&pulls->endpoints);
    sb_map_free(&pulls->by_subscription);
    free(pulls);
}

/* Requests */

static struct endpoint *open_endpoint(struct sb_pulls *pulls, uint64_t id)
{
    struct endpoint *endpoint = sb_map_get(&pulls->endpoints, &id, sizeof id);

    if (endpoint)
        return endpoint;
    endpoint = SB_NEW(struct endpoint);
    endpoint->pulls = pulls;
    endpoint->id = id;
    endpoint->timer = sb_timer_new(pulls->loop, on_timer, endpoint);
    sb_map_put(&pulls->endpoints, &id, sizeof id, endpoint);
    return endpoint;
}

enum sb_status sb_pull_ask(struct sb_pulls *pulls, const struct sb_pull *request,
                           struct sb_error *err)
{
    if (pulls->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");

    struct endpoint *endpoint = open_endpoint(pulls, request->pull_endpoint);
    if (endpoint->has_request)
        answer(endpoint, endpoint->request.acknowledged);
    return_deliveries(endpoint, false);

    endpoint->has_request = true;
    endpoint->request = *request;
    endpoint->subscriptions = sb_entities_copy(request->subscriptions);
    endpoint->deadline = sb_steady_time() + request->wait;
    endpoint->hold_until = SB_MAX(endpoint->deadline, sb_steady_time() + HOLD_TIME);
    for (size_t i = 0; i < endpoint->subscriptions.count; i++)
        sb_map_put(&pulls->by_subscription, &endpoint->subscriptions.items[i]->id, sizeof(uint64_t),
                   endpoint);
    check_bus(endpoint);
    return SB_OK;
}

void sb_pull_dismiss(struct sb_pulls *pulls, uint64_t endpoint_id)
{
    struct endpoint *endpoint = sb_map_get(&pulls->endpoints, &endpoint_id, sizeof endpoint_id);

    if (!endpoint || !endpoint->has_request)
        return;
    answer(endpoint, false);
    free_if_idle(endpoint);
}

enum sb_status sb_pull_acknowledge(struct sb_pulls *pulls, uint64_t endpoint_id, uint64_t receipt,
                                   struct sb_error *err)
{
    struct endpoint *endpoint = sb_map_get(&pulls->endpoints, &endpoint_id, sizeof endpoint_id);

    if (!endpoint || !receipt || endpoint->receipt != receipt)
        return sb_fail(err, SB_CONFLICT,
                       "that receipt has lapsed, or was acknowledged before; pull again, and "
                       "whatever is unacknowledged comes under the same ids");
    return_deliveries(endpoint, true);
    free_if_idle(endpoint);
    return SB_OK;
}
