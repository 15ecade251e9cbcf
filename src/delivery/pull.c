/* A hatch exists while a request waits there, or a receipt is out. Only while a request waits does
 * it invite parcels, and it answers once the bus has no more on their way, so that an urgent event
 * which must be read from disk is not passed over for another that was in the cache.
 */
#include "delivery/pull.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/invite.h"

/* How long an answer is kept waiting for parcels that are on their way. */
#define PATIENCE SB_SECOND

/* And how much longer if it would be empty while a tier is being read, since a consumer takes an
 * empty answer to mean that nothing is waiting. */
#define READING_PATIENCE (4 * SB_SECOND)

/* A read that fails brings no parcel, so the bus is asked again this soon. */
#define SURVEY_INTERVAL (20 * SB_MILLISECOND)

struct sb_pulls {
    struct sb_outlet outlet;
    struct sb_loop *loop;
    struct sb_bus *bus;
    struct sb_map hatches;  /* By id. */
    struct sb_map inviting; /* The same, by the id of each subscription that they have invited. */
    bool stopped;
};

struct held {
    struct sb_link link;
    struct sb_pulls *pulls;
    struct sb_parcel *parcel;
    struct sb_run_walk walk;
    struct sb_event next; /* The first that is wanted and not handed over, */
    uint64_t number;      /* and its number; or the run's end. */
    uint64_t handed;
};

struct hatch {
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

    struct sb_prospect prospect; /* The bus's own while `surveying`. */
    bool surveying, outdated;
};

/* Parcels */

static bool has_next(const struct held *held)
{
    return held->number < held->parcel->run.first + held->parcel->run.count;
}

static void find_next(struct held *held)
{
    while (sb_run_next(&held->walk, &held->next) && !sb_parcel_wants(held->parcel, &held->next))
        held->number++;
}

/* Unless it is `settled`, all that was owed is still owed. */
static void give_back(struct held *held, bool settled)
{
    struct sb_outcome *outcome = &held->parcel->outcome;

    if (settled) {
        outcome->settled = held->number;
        outcome->delivered = held->handed;
    }
    sb_list_remove(&held->link);
    sb_parcel_return(held->parcel);
    free(held);
}

static struct held *held_at(const struct sb_link *link)
{
    return SB_OWNER(link, struct held, link);
}

static bool goes_before(const struct held *one, const struct held *other)
{
    if (one->parcel->priority != other->parcel->priority)
        return one->parcel->priority > other->parcel->priority;
    return one->next.time < other->next.time;
}

/* The parcel whose event is to be handed over next, or NULL. */
static struct held *choose(const struct hatch *hatch)
{
    struct held *best = NULL;

    SB_LIST_EACH (link, &hatch->held) {
        struct held *held = held_at(link);

        if (has_next(held) && !held->parcel->recalled && (!best || goes_before(held, best)))
            best = held;
    }
    return best;
}

/* Hatches */

static void give_all_back(struct hatch *hatch, bool settled)
{
    SB_LIST_EACH (link, &hatch->held)
        give_back(held_at(link), settled);
    hatch->receipt = 0;
    sb_timer_cancel(hatch->timer);
}

static void free_if_idle(struct hatch *hatch)
{
    if (hatch->asking || hatch->surveying || hatch->receipt)
        return;
    sb_map_remove(&hatch->pulls->hatches, &hatch->id, sizeof hatch->id);
    sb_timer_free(hatch->timer);
    free(hatch);
}

static void stop_asking(struct hatch *hatch)
{
    sb_bus_uninvite(hatch->pulls->bus, &hatch->subscriptions);
    for (size_t i = 0; i < hatch->subscriptions.count; i++)
        sb_map_remove(&hatch->pulls->inviting, &hatch->subscriptions.items[i]->id,
                      sizeof(uint64_t));
    sb_entities_free(&hatch->subscriptions);
    hatch->asking = false;
    sb_timer_cancel(hatch->timer);
}

static void hand_over(struct hatch *hatch)
{
    const struct sb_pull *request = &hatch->request;
    size_t bytes = 0;

    for (uint32_t count = 0; count < request->most && bytes < SB_POST_MAX; count++) {
        struct held *held = choose(hatch);

        if (!held)
            return;

        size_t added = request->add(request->arg, &held->next);
        bytes += added;
        held->parcel->outcome.sent_bytes += added;
        held->handed++;
        held->number++;
        find_next(held);
    }
}

static void answer(struct hatch *hatch, bool with_events)
{
    const struct sb_pull *request = &hatch->request;

    /* First, or the parcels that go back would be granted again. */
    stop_asking(hatch);
    if (with_events && !request->is_abandoned(request->arg))
        hand_over(hatch);
    SB_LIST_EACH (link, &hatch->held)
        if (request->acknowledged || held_at(link)->handed == 0)
            give_back(held_at(link), true);
    if (hatch->held.count) {
        hatch->receipt = sb_random_id(&sb_system_random);
        sb_timer_set(hatch->timer, SB_RECEIPT_TIME);
    }
    request->answer(request->arg, hatch->receipt);
}

static void on_surveyed(void *arg);

static void survey(struct hatch *hatch)
{
    struct sb_pulls *pulls = hatch->pulls;

    hatch->outdated = hatch->surveying;
    if (hatch->surveying)
        return;
    hatch->surveying = true;
    sb_bus_invite(pulls->bus, &hatch->subscriptions, &pulls->outlet, &hatch->prospect,
                  (struct sb_done){pulls->loop, on_surveyed, hatch});
}

static void decide(struct hatch *hatch)
{
    int64_t now = sb_steady_time();
    bool has_events = hatch->held.count > 0;
    bool coming =
        hatch->outdated || hatch->prospect.reading || (hatch->prospect.waiting && !has_events);
    bool due = has_events || now >= hatch->deadline;
    int64_t longer = hatch->prospect.reading && !has_events ? READING_PATIENCE : 0;

    if (due && (!coming || now >= hatch->patient_until + longer))
        answer(hatch, true);
    else if (hatch->outdated)
        survey(hatch);
    else
        sb_timer_set(hatch->timer, due ? SURVEY_INTERVAL : hatch->deadline - now);
}

static void on_surveyed(void *arg)
{
    struct hatch *hatch = arg;

    hatch->surveying = false;
    if (hatch->asking)
        decide(hatch);
    free_if_idle(hatch);
}

static void on_timer(void *arg)
{
    struct hatch *hatch = arg;

    if (hatch->asking)
        survey(hatch);
    else
        give_all_back(hatch, false);
    free_if_idle(hatch);
}

/* The outlet */

static void on_parcel(void *arg)
{
    struct held *held = arg;
    const struct sb_parcel *parcel = held->parcel;
    struct hatch *hatch =
        sb_map_get(&held->pulls->inviting, &parcel->subscription->id, sizeof(uint64_t));

    bool usable = hatch && !parcel->recalled;

    held->walk.run = &parcel->run;
    held->number = parcel->run.first;
    if (usable)
        find_next(held);
    if (usable && has_next(held) && parcel->deferred_ahead) { /* From when it was pushed. */
        held->parcel->outcome.verdict = SB_DEFERRED_FIRST;
        give_back(held, true);
    } else if (usable && has_next(held)) {
        if (hatch->held.count == 0)
            hatch->patient_until = sb_steady_time() + PATIENCE;
        sb_list_append(&hatch->held, &held->link);
    } else {
        give_back(held, usable);
    }
    if (hatch)
        survey(hatch);
}

static void send_parcel(struct sb_outlet *outlet, struct sb_parcel *parcel)
{
    struct held *held = SB_NEW(struct held);

    held->pulls = (struct sb_pulls *)outlet;
    held->parcel = parcel;
    sb_loop_post(held->pulls->loop, &parcel->task, on_parcel, held);
}

static bool holds_recalled(const struct hatch *hatch)
{
    SB_LIST_EACH (link, &hatch->held)
        if (held_at(link)->parcel->recalled)
            return true;
    return false;
}

static void on_recall(void *arg)
{
    const struct sb_pulls *pulls = arg;

    SB_MAP_EACH (entry, &pulls->hatches) {
        struct hatch *hatch = sb_map_value(entry);

        if (!holds_recalled(hatch))
            continue;
        give_all_back(hatch, false);
        if (hatch->asking)
            survey(hatch);
        free_if_idle(hatch);
    }
}

static void recall(struct sb_outlet *outlet)
{
    struct sb_pulls *pulls = (struct sb_pulls *)outlet;

    sb_loop_call(pulls->loop, on_recall, pulls);
}

struct sb_pulls *sb_pulls_new(struct sb_loop *loop, struct sb_bus *bus)
{
    struct sb_pulls *pulls = SB_NEW(struct sb_pulls);

    *pulls = (struct sb_pulls){.outlet = {send_parcel, recall}, .loop = loop, .bus = bus};
    return pulls;
}

void sb_pulls_stop(struct sb_pulls *pulls)
{
    pulls->stopped = true;
    SB_MAP_EACH (entry, &pulls->hatches) {
        struct hatch *hatch = sb_map_value(entry);

        if (hatch->asking)
            answer(hatch, false);
        give_all_back(hatch, false);
        free_if_idle(hatch);
    }
}

void sb_pulls_free(struct sb_pulls *pulls)
{
    sb_map_free(&pulls->hatches);
    sb_map_free(&pulls->inviting);
    free(pulls);
}

/* Requests */

static struct hatch *open_hatch(struct sb_pulls *pulls, uint64_t id)
{
    struct hatch *hatch = sb_map_get(&pulls->hatches, &id, sizeof id);

    if (hatch)
        return hatch;
    hatch = SB_NEW(struct hatch);
    hatch->pulls = pulls;
    hatch->id = id;
    hatch->timer = sb_timer_new(pulls->loop, on_timer, hatch);
    sb_map_put(&pulls->hatches, &id, sizeof id, hatch);
    return hatch;
}

enum sb_status sb_pull_ask(struct sb_pulls *pulls, const struct sb_pull *request,
                           struct sb_error *err)
{
    if (pulls->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");

    struct hatch *hatch = open_hatch(pulls, request->hatch);
    if (hatch->asking)
        answer(hatch, hatch->request.acknowledged);
    give_all_back(hatch, false);

    hatch->asking = true;
    hatch->request = *request;
    hatch->subscriptions = sb_entities_copy(request->subscriptions);
    hatch->deadline = sb_steady_time() + request->wait;
    hatch->patient_until = SB_MAX(hatch->deadline, sb_steady_time() + PATIENCE);
    for (size_t i = 0; i < hatch->subscriptions.count; i++)
        sb_map_put(&pulls->inviting, &hatch->subscriptions.items[i]->id, sizeof(uint64_t), hatch);
    survey(hatch);
    return SB_OK;
}

void sb_pull_dismiss(struct sb_pulls *pulls, uint64_t hatch_id)
{
    struct hatch *hatch = sb_map_get(&pulls->hatches, &hatch_id, sizeof hatch_id);

    if (!hatch || !hatch->asking)
        return;
    answer(hatch, false);
    free_if_idle(hatch);
}

enum sb_status sb_pull_acknowledge(struct sb_pulls *pulls, uint64_t hatch_id, uint64_t receipt,
                                   struct sb_error *err)
{
    struct hatch *hatch = sb_map_get(&pulls->hatches, &hatch_id, sizeof hatch_id);

    if (!hatch || !receipt || hatch->receipt != receipt)
        return sb_fail(err, SB_CONFLICT,
                       "that receipt has lapsed, or was acknowledged before; pull again, and "
                       "whatever is unacknowledged comes under the same ids");
    give_all_back(hatch, true);
    free_if_idle(hatch);
    return SB_OK;
}
