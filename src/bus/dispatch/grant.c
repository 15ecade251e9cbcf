#include "bus/dispatch/grant.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/deferred.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pool.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/dispatch/sink.h"
#include "bus/dispatch/upload_turns.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/redirect_reader.h"
#include "routing/model/destination.h"

/* Full-sized deliveries in flight at once, for one link at one priority. */
enum { LINK_SLOTS = 8 };

/* Deliveries of one channel that may wait for a receiver's acknowledgement. */
enum { AWAITING_ACK_MAX = 256 };

/* With no budget, grants are frequent, so only this many of the first ready readers are
 * compared. */
enum { COMPARED_MAX = 32 };

#define PREEMPT_INTERVAL (250 * SB_MILLISECOND)

struct sb_grants {
    struct sb_list due;     /* Consumers that may have something to send. */
    struct sb_list waiting; /* Consumers that wait for a budget or a rate limit. */
    struct sb_list uploads; /* Deliveries that become objects. */
    struct sb_timer *timer, *preempt_timer;
    size_t busy;
    void (*idle)(struct sb_bus *bus);
};

struct sb_consumer_grants {
    struct sb_consumer *consumer;
    struct sb_list ready[SB_PRIORITIES]; /* Its readers that have something to send. */
    struct sb_list_node link;            /* In `due` or `waiting`. */
    uint64_t last_turn;                  /* While it waited, by the meter's count of grants. */
};

static struct sb_consumer *consumer_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_consumer_grants, link)->consumer;
}

/* Which readers are ready */

void sb_grants_mark_due(struct sb_consumer *consumer)
{
    if (consumer->grants->link.list != &consumer->bus->grants->due)
        sb_list_append(&consumer->bus->grants->due, &consumer->grants->link);
}

void sb_grants_make_ready(struct sb_reader *reader)
{
    sb_list_append(&reader->consumer->grants->ready[reader->priority], &reader->grant_link);
}

bool sb_grants_has_ready(const struct sb_consumer *consumer, enum sb_priority priority)
{
    return consumer->grants->ready[priority].count > 0;
}

void sb_grants_add_upload(struct sb_bus *bus, struct sb_list_node *upload_link)
{
    sb_list_append(&bus->grants->uploads, upload_link);
}

bool sb_grants_is_waiting(const struct sb_consumer *consumer)
{
    return consumer->grants->link.list == &consumer->bus->grants->waiting;
}

/* Whether the reader may have another delivery, beside those in flight. */
static bool may_overlap(const struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;
    const size_t unsent = reader->inflight.count - reader->sending->awaiting_ack;

    /* A budget cuts deliveries short, and what follows a short one is sent again. So does a change
     * of topic, in the log of dead letters that the first release shared among all topics. */
    bool has_space =
        consumer->kind == SB_CONSUMER_LINK
            ? !reader->sending->history.slow_start && reader->channel->key.dead_for != SB_UPLINK
            : unsent < sb_concurrency(&consumer->entity->subscription) &&
                  (!unsent ||
                   (!consumer->bus->meter->budget && !reader->sending->history.is_sparse)) &&
                  reader->sending->awaiting_ack < AWAITING_ACK_MAX &&
                  !reader->channel->key.dead_for;

    return has_space && !reader->reading && !reader->sending->interrupted &&
           reader->backoff->failures == 0 && reader->scan < reader->end &&
           reader->cursor >= reader->floor && sb_deferred_ahead_of(reader) == 0;
}

void sb_grants_review_reader(struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;

    if (reader->inflight.count && !may_overlap(reader)) {
        sb_list_remove(&reader->grant_link);
        return;
    }
    if (reader->cursor < reader->floor)
        sb_reader_skip(reader, reader->floor, "they were removed to free space, or purged");
    if (reader->cursor == reader->end) {
        sb_backoff_reset(reader);
        sb_list_remove(&reader->grant_link);
        sb_deferred_release(reader, false);
    } else if (sb_catch_up_delays(reader) || sb_redirect_reader_delays(reader) ||
               sb_linger_delays(reader)) {
        sb_list_remove(&reader->grant_link);
    } else if (!reader->grant_link.list) {
        sb_grants_make_ready(reader);
        sb_grants_mark_due(consumer);
    }
}

/* Which of them sends next */

static bool has_own_budget(const struct sb_consumer *consumer)
{
    return consumer->meter && consumer->meter->budget;
}

static bool is_under_budget(const struct sb_consumer *consumer)
{
    return has_own_budget(consumer) ||
           (consumer->bus->meter->budget && sb_consumer_is_metered(consumer));
}

static struct sb_flow *flow_of(struct sb_reader *reader, const struct sb_meter *meter)
{
    return meter == reader->consumer->meter ? &reader->flow : &reader->channel->flow;
}

/* `best` may be NULL. */
static struct sb_reader *prefer(struct sb_meter *meter, struct sb_reader *best,
                                struct sb_reader *other)
{
    struct sb_flow *flow = best ? flow_of(best, meter) : NULL;

    return sb_meter_prefer(meter, flow, flow_of(other, meter)) == flow ? best : other;
}

/* The reader that the consumer would serve next, or NULL. */
static struct sb_reader *pick(struct sb_consumer *consumer)
{
    struct sb_meter *node = consumer->bus->meter;
    struct sb_meter *meter =
        has_own_budget(consumer) || (consumer->meter && !node->budget) ? consumer->meter : node;
    unsigned slots = consumer->kind == SB_CONSUMER_LINK
                         ? LINK_SLOTS
                         : sb_requests_max(&consumer->entity->subscription);
    struct sb_reader *best = NULL;

    if (sb_consumer_is_halted(consumer) || consumer->backoff->held_until ||
        !sb_consumer_sink(consumer))
        return NULL;
    for (int priority = SB_HIGH; priority >= SB_LOW; priority--) {
        size_t left = consumer->sending->slot_parts[priority] >= slots * SB_SLOT_PARTS ? 0
                      : meter->budget                                                  ? SIZE_MAX
                                      : COMPARED_MAX;

        for (const struct sb_list_node *link = consumer->grants->ready[priority].first;
             link && left--; link = link->next) {
            if (consumer->kind == SB_CONSUMER_ATTACHED)
                return sb_grant_reader(link);
            best = prefer(meter, best, sb_grant_reader(link));
        }

        /* A delivery that tests whether the receiver is back goes alone. */
        if (consumer->sending->probes[priority] ||
            (best &&
             (!meter->budget || (best->backoff->failures && consumer->kind != SB_CONSUMER_LINK))))
            break;
    }
    return best && sb_inflight_admits(best) ? best : NULL;
}

static void grant(struct sb_reader *reader)
{
    sb_list_remove(&reader->grant_link);
    sb_inflight_grant(reader);
}

/* How long the consumer's rate and its own budget make the reader wait. */
static int64_t own_wait(struct sb_reader *reader, int64_t now)
{
    struct sb_consumer *consumer = reader->consumer;
    int64_t next_send_at =
        consumer->rate_limit->rate ? sb_consumer_rate_owner(consumer)->rate_limit->next_send_at : 0;

    if (next_send_at > now)
        return next_send_at - now;
    return consumer->meter ? sb_meter_wait(consumer->meter, &reader->flow, now) : 0;
}

/* The meter does not choose within a channel, so there the one that has waited longer goes. */
static bool upload_goes_before(struct sb_inflight *upload, struct sb_reader *other,
                               uint64_t other_turn)
{
    if (other && other->channel == upload->reader->channel)
        return upload->last_turn < other_turn;
    return prefer(upload->reader->consumer->bus->meter, other, upload->reader) != other;
}

/* Returns an upload that goes ahead of the reader, and sets *best to its reader; or else NULL. */
static struct sb_inflight *pick_upload(struct sb_bus *bus, struct sb_reader **best)
{
    struct sb_inflight *picked = NULL;
    uint64_t best_turn = *best ? (*best)->consumer->grants->last_turn : 0;

    SB_LIST_EACH (link, &bus->grants->uploads) {
        struct sb_inflight *upload = sb_upload_at(link);

        if (sb_upload_wants_turn(upload) && upload_goes_before(upload, *best, best_turn)) {
            picked = upload;
            *best = upload->reader;
            best_turn = upload->last_turn;
        }
    }
    return picked;
}

/* Grants one send among the consumers and uploads that wait, or else sets the timer and returns
 * false. */
static bool serve_waiting(struct sb_bus *bus)
{
    int64_t now = sb_steady_time(), soonest = INT64_MAX;
    struct sb_reader *best = NULL;

    sb_meter_review(bus->meter, now);
    SB_LIST_EACH (link, &bus->grants->waiting) {
        struct sb_consumer *consumer = consumer_at(link);

        if (consumer->meter)
            sb_meter_review(consumer->meter, now);

        struct sb_reader *reader = pick(consumer);
        int64_t wait = reader ? own_wait(reader, now) : 0;

        if (!reader)
            sb_list_remove(link);
        else if (wait)
            soonest = SB_MIN(soonest, wait);
        else
            best = prefer(bus->meter, best, reader);
    }

    struct sb_inflight *upload = pick_upload(bus, &best);
    if (bus->grants->uploads.count && bus->meter->budget)
        soonest = SB_MIN(soonest, SB_PACING_INTERVAL);

    int64_t wait = best ? sb_meter_wait(bus->meter, &best->channel->flow, now) : soonest;
    if (upload && wait == 0) {
        upload->last_turn = bus->meter->grants;
        sb_upload_grant_turn(upload);
        return true;
    }
    if (best && wait == 0) {
        sb_list_append(&bus->grants->waiting,
                       &best->consumer->grants->link); /* Behind its equals. */
        best->consumer->grants->last_turn = bus->meter->grants;
        grant(best);
        return true;
    }
    if (best || soonest != INT64_MAX)
        sb_timer_set(bus->grants->timer, SB_MIN(wait, soonest));
    return false;
}

/* A node that is stopping still hands over what it would otherwise lose, and only that. */
static void keep_only_transient(struct sb_consumer *consumer)
{
    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        SB_LIST_EACH (link, &consumer->grants->ready[priority])
            if (sb_grant_reader(link)->channel->tier != SB_TRANSIENT)
                sb_list_remove(link);
}

/* True if the consumer now waits for a budget or a rate limit. */
static bool serve_due(struct sb_consumer *consumer)
{
    struct sb_reader *reader;

    if (consumer->bus->draining)
        keep_only_transient(consumer);
    else if (!sb_consumer_is_halted(consumer) && !consumer->backoff->held_until)
        sb_backoff_wake_urgent(consumer);
    if (consumer->rate_limit->rate || is_under_budget(consumer)) {
        sb_list_append(&consumer->bus->grants->waiting, &consumer->grants->link);
        return true;
    }
    while ((reader = pick(consumer)))
        grant(reader);
    return false;
}

/* Consumers that have waited for the pool come first. NULL if none may have anything to send. */
static struct sb_consumer *next_due(struct sb_bus *bus)
{
    struct sb_pool_member *member = sb_pool_next(bus->pool);

    if (member)
        return SB_OWNER(member, struct sb_consumer_sending, pooled)->consumer;
    return bus->grants->due.count ? consumer_at(sb_list_pop(&bus->grants->due)) : NULL;
}

static void dispatch(struct sb_bus *bus, bool review_waiting)
{
    if (!bus->started || bus->drained)
        return;
    sb_loop_cork();
    do {
        for (struct sb_consumer *consumer = NULL; (consumer = next_due(bus));)
            review_waiting |= serve_due(consumer);
    } while (review_waiting && serve_waiting(bus));
    sb_loop_uncork();
    if (sb_pool_may_preempt(bus->pool) && !sb_timer_pending(bus->grants->preempt_timer))
        sb_timer_set(bus->grants->preempt_timer, PREEMPT_INTERVAL);
    sb_grants_check_idle(bus);
}

void sb_dispatch(struct sb_bus *bus)
{
    dispatch(bus, false);
}

void sb_grants_review(struct sb_bus *bus)
{
    dispatch(bus, true);
}

static void on_timer(void *bus)
{
    sb_grants_review(bus);
}

void sb_grants_review_soon(struct sb_bus *bus)
{
    sb_timer_set(bus->grants->timer, 0);
}

static void cancel_deliveries(struct sb_pool_member *member)
{
    struct sb_consumer *consumer = SB_OWNER(member, struct sb_consumer_sending, pooled)->consumer;
    struct sb_sink *sink = sb_consumer_sink(consumer);

    sb_consumer_recall(consumer);
    if (sink && sink->cancel)
        sink->cancel(sink, consumer->entity->id);
}

static void on_preempt_timer(void *arg)
{
    struct sb_bus *bus = arg;

    if (bus->draining)
        return;
    sb_pool_preempt(bus->pool, sb_steady_time(), cancel_deliveries);
    sb_dispatch(bus);
}

/* Starting and stopping */

struct sb_grants *sb_grants_new(struct sb_bus *bus, void (*idle)(struct sb_bus *bus))
{
    struct sb_grants *grants = SB_NEW(struct sb_grants);

    grants->timer = sb_timer_new(bus->loop, on_timer, bus);
    grants->preempt_timer = sb_timer_new(bus->loop, on_preempt_timer, bus);
    grants->idle = idle;
    return grants;
}

void sb_grants_free(struct sb_grants *grants)
{
    sb_timer_free(grants->timer);
    sb_timer_free(grants->preempt_timer);
    free(grants);
}

void sb_grants_add_consumer(struct sb_consumer *consumer)
{
    consumer->grants = SB_NEW(struct sb_consumer_grants);
    consumer->grants->consumer = consumer;
}

void sb_grants_remove_consumer(struct sb_consumer *consumer)
{
    sb_list_remove(&consumer->grants->link);
    free(consumer->grants);
}

void sb_grants_count_busy(struct sb_bus *bus, int change)
{
    bus->grants->busy += change;
}

void sb_grants_check_idle(struct sb_bus *bus)
{
    if (bus->draining && !bus->drained && !bus->grants->busy)
        bus->grants->idle(bus);
}
