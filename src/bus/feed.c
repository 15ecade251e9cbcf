/* feed.c - a subscription or a link at work: its life, its errors and its back-off.
 *
 * Readers that fail rest until the feed's one timer wakes them all, and then the most urgent goes
 * first and alone.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "bus/backoff.h"
#include "bus/family.h"
#include "bus/invite.h"

#define DROP_LOG_INTERVAL (60 * SB_SECOND)

bool sb_feed_is_pushed(const struct sb_feed *feed)
{
    return feed->kind == SB_FEED_TABLE && !sb_is_pulled(&feed->entity->subscription);
}

void sb_feed_touch(struct sb_feed *feed)
{
    if (feed->due_link.list != &feed->bus->due_feeds)
        sb_list_append(&feed->bus->due_feeds, &feed->due_link);
}

static void wake(struct sb_feed *feed, enum sb_priority least)
{
    for (int priority = least; priority < SB_PRIORITIES; priority++) {
        SB_LIST_EACH (link, &feed->resting[priority])
            sb_list_append(&feed->ready[priority], link);
    }
    sb_feed_touch(feed);
}

static void on_timer(void *arg)
{
    struct sb_feed *feed = arg;

    if (feed->bus->draining)
        return;
    feed->held_until = 0;
    feed->woke_early = false;
    wake(feed, SB_LOW);
    sb_dispatch(feed->bus);
}

void sb_feed_rest(struct sb_feed *feed, struct sb_reader *reader, int64_t retry_after)
{
    int64_t now = sb_steady_time();

    /* The readers share one timer, so a try may come early. That one does not count, or a short
     * outage would look like a long one, and start a search for a bad event. */
    if (reader->failures == 0 || now >= reader->retry_due)
        reader->retry_due = now + sb_backoff(++reader->failures, sb_random_id(&sb_system_random));

    int64_t at = reader->retry_due;
    sb_list_append(&feed->resting[reader->priority], &reader->turn);
    if (sb_timer_pending(feed->timer))
        at = SB_MIN(at, feed->wake_at);
    if (retry_after)
        feed->held_until = SB_MAX(feed->held_until, now + SB_MIN(retry_after, SB_RETRY_AFTER_MAX));
    feed->wake_at = SB_MAX(at, feed->held_until);
    sb_timer_set(feed->timer, feed->wake_at - now);
}

void sb_feed_recall(struct sb_feed *feed)
{
    SB_LIST_EACH (link, &feed->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_feed);

        if (!feed->bus->draining || reader->channel->tier != SB_TRANSIENT)
            sb_reader_recall(reader);
    }
}

void sb_feed_wake(struct sb_feed *feed)
{
    SB_LIST_EACH (link, &feed->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_feed);

        reader->failures = SB_MIN(reader->failures, 1); /* Still failing, until one gets through. */
        reader->retry_due = 0;
    }
    sb_timer_cancel(feed->timer);
    feed->held_until = 0;
    wake(feed, SB_LOW);
}

void sb_feed_start_over(struct sb_feed *feed)
{
    sb_feed_recall(feed);
    sb_feed_wake(feed);
}

static bool more_urgent_rests(const struct sb_feed *feed, int priority)
{
    while (++priority < SB_PRIORITIES)
        if (feed->resting[priority].count)
            return true;
    return false;
}

/* If the receiver is back, an urgent event that is resting should be the first to find out. Once a
 * round is enough, or a busy channel would cancel the back-off. Not after a time-out, though: the
 * urgent event itself may be what makes the receiver hang, and the others would never get a turn.
 */
void sb_feed_put_urgent_first(struct sb_feed *feed)
{
    if (sb_feed_is_pushed(feed) && feed->pooled.speed == SB_POOL_STALLED)
        return;
    for (int priority = SB_HIGH; priority >= SB_LOW && !feed->woke_early; priority--) {
        if (feed->ready[priority].count && more_urgent_rests(feed, priority)) {
            feed->woke_early = true;
            wake(feed, priority + 1);
        }
        if (feed->retrying[priority])
            return;
    }
}

const char *sb_feed_noun(const struct sb_feed *feed)
{
    return feed->kind == SB_FEED_LINK ? "link" : "subscription";
}

void sb_feed_note_error(struct sb_feed *feed, const char *error)
{
    if (error[0] && !feed->failing)
        sb_log(SB_WARNING, "%s \"%s\": %s", sb_feed_noun(feed), feed->entity->name, error);
    if (!error[0] && feed->failing)
        sb_log(SB_INFO, "%s \"%s\" is delivering again", sb_feed_noun(feed), feed->entity->name);
    if (error[0])
        sb_text_summary(feed->last_error, sizeof feed->last_error, sb_bytes_of(error));
    feed->failing = error[0] != '\0';
}

void sb_feed_count_dropped(struct sb_feed *feed, uint64_t count, const char *why)
{
    feed->counters.dropped += count;
    if (count)
        feed->family->drop_cause = why;
    if (count == 0 || feed->kind == SB_FEED_ATTACHED || feed->bus->drained)
        return;

    int64_t now = sb_steady_time();
    feed->family->drop_cause = why;
    if (feed->drop_logged_at && now - feed->drop_logged_at < DROP_LOG_INTERVAL)
        return;
    feed->drop_logged_at = now;
    sb_log(SB_WARNING, "%s \"%s\" has dropped %" PRIu64 " events so far: %s", sb_feed_noun(feed),
           feed->entity->name, feed->counters.dropped, why);
}

static uint32_t hash_of_host(const char *url)
{
    const char *end = sb_url_path(url).data;
    uint32_t hash = 0;

    for (; url != end; url++)
        hash = hash * 31 + (unsigned char)*url;
    return hash;
}

void sb_feed_forget_receiver(struct sb_feed *feed)
{
    const char *url = feed->entity->subscription.url;

    feed->receiver = sb_receiver_unknown();
    sb_pool_set_host(&feed->bus->pool, &feed->pooled, hash_of_host(url ? url : ""));
}

struct sb_feed *sb_feed_new(struct sb_bus *bus, const struct sb_entity *entity,
                            enum sb_feed_kind kind)
{
    struct sb_feed *feed = SB_NEW(struct sb_feed);

    feed->bus = bus;
    feed->kind = kind;
    feed->outlet = kind == SB_FEED_LINK ? bus->setup.link_outlet : bus->setup.outlet;
    feed->entity = sb_entity_ref(entity);
    feed->meter = kind == SB_FEED_LINK ? sb_link_meter_new() : NULL;
    sb_feed_forget_receiver(feed);
    bus->pool.member_count++;
    feed->timer = sb_timer_new(bus->loop, on_timer, feed);
    sb_map_put(&bus->feeds, &entity->id, sizeof entity->id, feed);
    sb_family_join(feed);
    return feed;
}

void sb_feed_release(struct sb_feed *feed)
{
    if (!feed->deleted || feed->busy[SB_LOW] || feed->busy[SB_NORMAL] || feed->busy[SB_HIGH])
        return;
    SB_ASSERT(feed->readers.count == 0);
    sb_list_remove(&feed->due_link);
    sb_list_remove(&feed->pooled.link);
    feed->bus->pool.member_count--;
    sb_timer_free(feed->timer);
    free(feed->meter);
    sb_entity_unref(feed->entity);
    free(feed);
}
