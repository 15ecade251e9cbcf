/* turns.c - whose turn it is. Every send in the node is granted here.
 *
 * A feed has a few places at each priority, which its channels take in the order of their shares,
 * so a backlog cannot hold up a more urgent event. With no budget, feeds wait for each other only
 * when the pool is short. Under one, a link's meter picks among the link's channels, and the node's
 * among the feeds' picks.
 */
#include "base/alloc.h"
#include "bus/invite.h"
#include "bus/state.h"

/* Full-sized parcels out at once, for one link at one priority. */
enum { LINK_PLACES = 8 };

/* With no budget, turns are frequent, so only this many at the head of a line are compared. */
enum { GLANCE = 32 };

static struct sb_reader *reader_of_turn(const struct sb_link *link)
{
    return SB_OWNER(link, struct sb_reader, turn);
}

static bool has_own_budget(const struct sb_feed *feed)
{
    return feed->meter && feed->meter->budget;
}

static bool is_under_budget(const struct sb_feed *feed)
{
    return has_own_budget(feed) || (feed->bus->meter.budget && sb_feed_is_metered(feed));
}

static struct sb_flow *flow_of(struct sb_reader *reader, const struct sb_meter *meter)
{
    return meter == reader->feed->meter ? &reader->flow : &reader->channel->flow;
}

/* `best` may be NULL. */
static struct sb_reader *prefer(struct sb_meter *meter, struct sb_reader *best,
                                struct sb_reader *other)
{
    struct sb_flow *flow = best ? flow_of(best, meter) : NULL;

    return sb_meter_prefer(meter, flow, flow_of(other, meter)) == flow ? best : other;
}

/* The reader that the feed would serve next, or NULL. */
static struct sb_reader *pick(struct sb_feed *feed)
{
    struct sb_meter *node = &feed->bus->meter;
    struct sb_meter *meter =
        has_own_budget(feed) || (feed->meter && !node->budget) ? feed->meter : node;
    unsigned places =
        feed->kind == SB_FEED_LINK ? LINK_PLACES : sb_places(&feed->entity->subscription);
    struct sb_reader *best = NULL;

    if (sb_feed_is_halted(feed) || feed->held_until || !sb_feed_outlet(feed))
        return NULL;
    for (int priority = SB_HIGH; priority >= SB_LOW; priority--) {
        size_t left = feed->taken[priority] >= places * SB_PLACE_PARTS ? 0
                      : meter->budget                                  ? SIZE_MAX
                                                                       : GLANCE;

        for (const struct sb_link *link = feed->ready[priority].first; link && left--;
             link = link->next) {
            if (feed->kind == SB_FEED_ATTACHED)
                return reader_of_turn(link);
            best = prefer(meter, best, reader_of_turn(link));
        }

        /* One that is finding out whether the receiver is back goes alone. */
        if (feed->retrying[priority] ||
            (best && (!meter->budget || (best->failures && feed->kind != SB_FEED_LINK))))
            break;
    }
    return best && sb_inflight_admits(best) ? best : NULL;
}

static void grant(struct sb_reader *reader)
{
    sb_list_remove(&reader->turn);
    sb_inflight_grant(reader);
}

/* How long the feed's rate and its own budget make the reader wait. */
static int64_t own_wait(struct sb_reader *reader, int64_t now)
{
    struct sb_feed *feed = reader->feed;
    int64_t paced_until = feed->rate ? sb_feed_pacer(feed)->paced_until : 0;

    if (paced_until > now)
        return paced_until - now;
    return feed->meter ? sb_meter_wait(feed->meter, &reader->flow, now) : 0;
}

/* Grants one turn among the feeds that wait, or else sets the timer and returns false. */
static bool serve_waiting(struct sb_bus *bus)
{
    int64_t now = sb_steady_time(), soonest = INT64_MAX;
    struct sb_reader *best = NULL;

    sb_meter_review(&bus->meter, now);
    SB_LIST_EACH (link, &bus->waiting_feeds) {
        struct sb_feed *feed = SB_OWNER(link, struct sb_feed, due_link);

        if (feed->meter)
            sb_meter_review(feed->meter, now);

        struct sb_reader *reader = pick(feed);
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
        sb_list_append(&bus->waiting_feeds, &best->feed->due_link); /* Behind its equals. */
        grant(best);
        return true;
    }
    if (bus->waiting_feeds.count)
        sb_timer_set(bus->turn_timer, SB_MIN(wait, soonest));
    return false;
}

/* A node that is stopping still hands over what it would otherwise lose, and only that. */
static void keep_only_transient(struct sb_feed *feed)
{
    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        SB_LIST_EACH (link, &feed->ready[priority])
            if (reader_of_turn(link)->channel->tier != SB_TRANSIENT)
                sb_list_remove(link);
}

/* True if the feed now waits for a turn. */
static bool serve_due(struct sb_feed *feed)
{
    struct sb_reader *reader;

    if (feed->bus->draining)
        keep_only_transient(feed);
    else if (!sb_feed_is_halted(feed) && !feed->held_until)
        sb_feed_put_urgent_first(feed);
    if (feed->rate || is_under_budget(feed)) {
        sb_list_append(&feed->bus->waiting_feeds, &feed->due_link);
        return true;
    }
    while ((reader = pick(feed)))
        grant(reader);
    return false;
}

/* Those that have waited for the pool come first. NULL if no feed may have anything to grant. */
static struct sb_feed *next_due(struct sb_bus *bus)
{
    struct sb_pool_member *member = sb_pool_next(&bus->pool);

    if (member)
        return SB_OWNER(member, struct sb_feed, pooled);
    return bus->due_feeds.count ? SB_OWNER(sb_list_pop(&bus->due_feeds), struct sb_feed, due_link)
                                : NULL;
}

static void dispatch(struct sb_bus *bus, bool review_waiting)
{
    if (!bus->started || bus->drained)
        return;
    sb_loop_cork();
    do {
        for (struct sb_feed *feed = NULL; (feed = next_due(bus));)
            review_waiting |= serve_due(feed);
    } while (review_waiting && serve_waiting(bus));
    sb_loop_uncork();
    sb_bus_check_drained(bus);
}

void sb_dispatch(struct sb_bus *bus)
{
    dispatch(bus, false);
}

void sb_turns_review(void *arg)
{
    dispatch(arg, true);
}
