/* grant.c - whose turn it is. Every send in the node is granted here.
 *
 * A consumer has a few places at each priority, which its channels take in the order of their
 * shares, so a backlog cannot hold up a more urgent event. With no budget, consumers wait for each
 * other only when the pool is short. Under one, a link's meter picks among the link's channels, and
 * the node's among the consumers' picks.
 */
#include "base/alloc.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/state.h"

/* Full-sized deliveries out at once, for one link at one priority. */
enum { LINK_PLACES = 8 };

/* With no budget, turns are frequent, so only this many at the head of a line are compared. */
enum { GLANCE = 32 };

#define PREEMPT_INTERVAL (250 * SB_MILLISECOND)

static struct sb_reader *reader_of_turn(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, turn);
}

static bool has_own_budget(const struct sb_consumer *consumer)
{
    return consumer->meter && consumer->meter->budget;
}

static bool is_under_budget(const struct sb_consumer *consumer)
{
    return has_own_budget(consumer) ||
           (consumer->bus->meter.budget && sb_consumer_is_metered(consumer));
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
    struct sb_meter *node = &consumer->bus->meter;
    struct sb_meter *meter =
        has_own_budget(consumer) || (consumer->meter && !node->budget) ? consumer->meter : node;
    unsigned places = consumer->kind == SB_CONSUMER_LINK
                          ? LINK_PLACES
                          : sb_requests_max(&consumer->entity->subscription);
    struct sb_reader *best = NULL;

    if (sb_consumer_is_halted(consumer) || consumer->held_until || !sb_consumer_sink(consumer))
        return NULL;
    for (int priority = SB_HIGH; priority >= SB_LOW; priority--) {
        size_t left = consumer->taken[priority] >= places * SB_PLACE_PARTS ? 0
                      : meter->budget                                      ? SIZE_MAX
                                                                           : GLANCE;

        for (const struct sb_list_node *link = consumer->ready[priority].first; link && left--;
             link = link->next) {
            if (consumer->kind == SB_CONSUMER_ATTACHED)
                return reader_of_turn(link);
            best = prefer(meter, best, reader_of_turn(link));
        }

        /* One that is finding out whether the receiver is back goes alone. */
        if (consumer->retrying[priority] ||
            (best && (!meter->budget || (best->failures && consumer->kind != SB_CONSUMER_LINK))))
            break;
    }
    return best && sb_inflight_admits(best) ? best : NULL;
}

static void grant(struct sb_reader *reader)
{
    sb_list_remove(&reader->turn);
    sb_inflight_grant(reader);
}

/* How long the consumer's rate and its own budget make the reader wait. */
static int64_t own_wait(struct sb_reader *reader, int64_t now)
{
    struct sb_consumer *consumer = reader->consumer;
    int64_t paced_until = consumer->rate ? sb_consumer_rate_owner(consumer)->paced_until : 0;

    if (paced_until > now)
        return paced_until - now;
    return consumer->meter ? sb_meter_wait(consumer->meter, &reader->flow, now) : 0;
}

/* Grants one turn among the consumers that wait, or else sets the timer and returns false. */
static bool serve_waiting(struct sb_bus *bus)
{
    int64_t now = sb_steady_time(), soonest = INT64_MAX;
    struct sb_reader *best = NULL;

    sb_meter_review(&bus->meter, now);
    SB_LIST_EACH (link, &bus->waiting_consumers) {
        struct sb_consumer *consumer = SB_OWNER(link, struct sb_consumer, due_link);

        if (consumer->meter)
            sb_meter_review(consumer->meter, now);

        struct sb_reader *reader = pick(consumer);
        int64_t wait = reader ? own_wait(reader, now) : 0;

        if (!reader)
            sb_list_remove(link);
        else if (wait)
            soonest = SB_MIN(soonest, wait);
        else
            best = prefer(&bus->meter, best, reader);
    }

    int64_t wait = best ? sb_meter_wait(&bus->meter, &best->channel->flow, now) : soonest;
    if (best && wait == 0) {
        sb_list_append(&bus->waiting_consumers, &best->consumer->due_link); /* Behind its equals. */
        grant(best);
        return true;
    }
    if (bus->waiting_consumers.count)
        sb_timer_set(bus->turn_timer, SB_MIN(wait, soonest));
    return false;
}

/* A node that is stopping still hands over what it would otherwise lose, and only that. */
static void keep_only_transient(struct sb_consumer *consumer)
{
    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        SB_LIST_EACH (link, &consumer->ready[priority])
            if (reader_of_turn(link)->channel->tier != SB_TRANSIENT)
                sb_list_remove(link);
}

/* True if the consumer now waits for a turn. */
static bool serve_due(struct sb_consumer *consumer)
{
    struct sb_reader *reader;

    if (consumer->bus->draining)
        keep_only_transient(consumer);
    else if (!sb_consumer_is_halted(consumer) && !consumer->held_until)
        sb_consumer_put_urgent_first(consumer);
    if (consumer->rate || is_under_budget(consumer)) {
        sb_list_append(&consumer->bus->waiting_consumers, &consumer->due_link);
        return true;
    }
    while ((reader = pick(consumer)))
        grant(reader);
    return false;
}

/* Those that have waited for the pool come first. NULL if no consumer may have anything to grant.
 */
static struct sb_consumer *next_due(struct sb_bus *bus)
{
    struct sb_pool_member *member = sb_pool_next(&bus->pool);

    if (member)
        return SB_OWNER(member, struct sb_consumer, pooled);
    return bus->due_consumers.count
               ? SB_OWNER(sb_list_pop(&bus->due_consumers), struct sb_consumer, due_link)
               : NULL;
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
    if (sb_pool_may_preempt(&bus->pool) && !sb_timer_pending(bus->preempt_timer))
        sb_timer_set(bus->preempt_timer, PREEMPT_INTERVAL);
    sb_bus_check_drained(bus);
}

void sb_dispatch(struct sb_bus *bus)
{
    dispatch(bus, false);
}

void sb_grants_review(void *arg)
{
    dispatch(arg, true);
}

static void cancel_deliveries(struct sb_pool_member *member)
{
    struct sb_consumer *consumer = SB_OWNER(member, struct sb_consumer, pooled);
    struct sb_sink *sink = sb_consumer_sink(consumer);

    sb_consumer_recall(consumer);
    if (sink && sink->cancel)
        sink->cancel(sink, consumer->entity->id);
}

void sb_grants_preempt(void *arg)
{
    struct sb_bus *bus = arg;

    if (bus->draining)
        return;
    sb_pool_preempt(&bus->pool, sb_steady_time(), cancel_deliveries);
    sb_dispatch(bus);
}
