/* consumer.c - a subscription or a link at work: its life, its errors and its back-off.
 *
 * Readers that fail rest until the consumer's one timer wakes them all, and then the most urgent
 * goes first and alone.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "bus/dispatch/backoff.h"
#include "bus/dispatch/family.h"
#include "bus/dispatch/pull_credit.h"

#define DROP_LOG_INTERVAL (60 * SB_SECOND)

bool sb_consumer_is_pushed(const struct sb_consumer *consumer)
{
    return consumer->kind == SB_CONSUMER_TABLE && !sb_is_pulled(&consumer->entity->subscription);
}

void sb_consumer_touch(struct sb_consumer *consumer)
{
    if (consumer->due_link.list != &consumer->bus->due_consumers)
        sb_list_append(&consumer->bus->due_consumers, &consumer->due_link);
}

static void wake(struct sb_consumer *consumer, enum sb_priority least)
{
    for (int priority = least; priority < SB_PRIORITIES; priority++) {
        SB_LIST_EACH (link, &consumer->resting[priority])
            sb_list_append(&consumer->ready[priority], link);
    }
    sb_consumer_touch(consumer);
}

static void on_timer(void *arg)
{
    struct sb_consumer *consumer = arg;

    if (consumer->bus->draining)
        return;
    consumer->held_until = 0;
    consumer->woke_early = false;
    wake(consumer, SB_LOW);
    sb_dispatch(consumer->bus);
}

void sb_consumer_rest(struct sb_consumer *consumer, struct sb_reader *reader, int64_t retry_after)
{
    int64_t now = sb_steady_time();

    /* The readers share one timer, so a try may come early. That one does not count, or a short
     * outage would look like a long one, and start a search for a bad event. */
    if (reader->failures == 0 || now >= reader->retry_due)
        reader->retry_due = now + sb_backoff(++reader->failures, sb_random_id(&sb_system_random));

    int64_t at = reader->retry_due;
    sb_list_append(&consumer->resting[reader->priority], &reader->turn);
    if (sb_timer_pending(consumer->timer))
        at = SB_MIN(at, consumer->wake_at);
    if (retry_after)
        consumer->held_until =
            SB_MAX(consumer->held_until, now + SB_MIN(retry_after, SB_RETRY_AFTER_MAX));
    consumer->wake_at = SB_MAX(at, consumer->held_until);
    sb_timer_set(consumer->timer, consumer->wake_at - now);
}

void sb_consumer_recall(struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &consumer->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (!consumer->bus->draining || reader->channel->tier != SB_TRANSIENT)
            sb_reader_recall(reader);
    }
}

void sb_consumer_wake(struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &consumer->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        reader->failures = SB_MIN(reader->failures, 1); /* Still failing, until one gets through. */
        reader->retry_due = 0;
    }
    sb_timer_cancel(consumer->timer);
    consumer->held_until = 0;
    wake(consumer, SB_LOW);
}

void sb_consumer_start_over(struct sb_consumer *consumer)
{
    sb_consumer_recall(consumer);
    sb_consumer_wake(consumer);
}

static bool more_urgent_rests(const struct sb_consumer *consumer, int priority)
{
    while (++priority < SB_PRIORITIES)
        if (consumer->resting[priority].count)
            return true;
    return false;
}

/* If the receiver is back, an urgent event that is resting should be the first to find out. Once a
 * round is enough, or a busy channel would cancel the back-off. Not after a time-out, though: the
 * urgent event itself may be what makes the receiver hang, and the others would never get a turn.
 */
void sb_consumer_put_urgent_first(struct sb_consumer *consumer)
{
    if (sb_consumer_is_pushed(consumer) && consumer->pooled.speed == SB_POOL_STALLED)
        return;
    for (int priority = SB_HIGH; priority >= SB_LOW && !consumer->woke_early; priority--) {
        if (consumer->ready[priority].count && more_urgent_rests(consumer, priority)) {
            consumer->woke_early = true;
            wake(consumer, priority + 1);
        }
        if (consumer->retrying[priority])
            return;
    }
}

const char *sb_consumer_noun(const struct sb_consumer *consumer)
{
    return consumer->kind == SB_CONSUMER_LINK ? "link" : "subscription";
}

void sb_consumer_note_error(struct sb_consumer *consumer, const char *error)
{
    if (error[0] && !consumer->failing)
        sb_log(SB_WARNING, "%s \"%s\": %s", sb_consumer_noun(consumer), consumer->entity->name,
               error);
    if (!error[0] && consumer->failing)
        sb_log(SB_INFO, "%s \"%s\" is delivering again", sb_consumer_noun(consumer),
               consumer->entity->name);
    if (error[0])
        sb_text_summary(consumer->last_error, sizeof consumer->last_error, sb_bytes_of(error));
    consumer->failing = error[0] != '\0';
}

void sb_consumer_count_dropped(struct sb_consumer *consumer, uint64_t count, const char *why)
{
    consumer->counters.dropped += count;
    if (count)
        consumer->family->drop_cause = why;
    if (count == 0 || consumer->kind == SB_CONSUMER_ATTACHED || consumer->bus->drained)
        return;

    int64_t now = sb_steady_time();
    consumer->family->drop_cause = why;
    if (consumer->drop_logged_at && now - consumer->drop_logged_at < DROP_LOG_INTERVAL)
        return;
    consumer->drop_logged_at = now;
    sb_log(SB_WARNING, "%s \"%s\" has dropped %" PRIu64 " events so far: %s",
           sb_consumer_noun(consumer), consumer->entity->name, consumer->counters.dropped, why);
}

static uint32_t hash_of_host(const char *url)
{
    const char *end = sb_url_path(url).data;
    uint32_t hash = 0;

    for (; url != end; url++)
        hash = hash * 31 + (unsigned char)*url;
    return hash;
}

void sb_consumer_forget_receiver(struct sb_consumer *consumer)
{
    const char *url = consumer->entity->subscription.url;

    consumer->receiver = sb_receiver_unknown();
    sb_pool_set_host(&consumer->bus->pool, &consumer->pooled, hash_of_host(url ? url : ""));
}

struct sb_consumer *sb_consumer_new(struct sb_bus *bus, const struct sb_entity *entity,
                                    enum sb_consumer_kind kind)
{
    struct sb_consumer *consumer = SB_NEW(struct sb_consumer);

    consumer->bus = bus;
    consumer->kind = kind;
    consumer->sink = kind == SB_CONSUMER_LINK ? bus->setup.link_sink : bus->setup.sink;
    consumer->entity = sb_entity_ref(entity);
    consumer->meter = kind == SB_CONSUMER_LINK ? sb_link_meter_new() : NULL;
    sb_consumer_forget_receiver(consumer);
    bus->pool.member_count++;
    consumer->timer = sb_timer_new(bus->loop, on_timer, consumer);
    sb_map_put(&bus->consumers, &entity->id, sizeof entity->id, consumer);
    sb_family_join(consumer);
    return consumer;
}

void sb_consumer_release(struct sb_consumer *consumer)
{
    if (!consumer->deleted || consumer->busy[SB_LOW] || consumer->busy[SB_NORMAL] ||
        consumer->busy[SB_HIGH])
        return;
    SB_ASSERT(consumer->readers.count == 0);
    sb_list_remove(&consumer->due_link);
    sb_list_remove(&consumer->pooled.link);
    consumer->bus->pool.member_count--;
    sb_timer_free(consumer->timer);
    free(consumer->meter);
    sb_entity_unref(consumer->entity);
    free(consumer);
}
