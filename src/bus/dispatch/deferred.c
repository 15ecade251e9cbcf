#include "bus/dispatch/deferred.h"

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"

struct sb_reader_deferred {
    struct sb_list waiting_behind; /* For a deferred queue: the readers that wait for it. */
    bool may_overtake;             /* For those readers: the queue has just failed again. */
};

struct sb_reader_deferred *sb_reader_deferred_new(void)
{
    return SB_NEW(struct sb_reader_deferred);
}

struct sb_log_key sb_deferred_key(const struct sb_reader *reader)
{
    const struct sb_log_key *key = &reader->channel->key;

    return (struct sb_log_key){key->topic, reader->consumer->entity->id | SB_DEFERRED,
                               sb_log_priority(key)};
}

/* The reader of the queue to which this one's events are deferred; or NULL. */
static struct sb_reader *find_reader(const struct sb_reader *reader)
{
    struct sb_log_key key = sb_deferred_key(reader);
    const struct sb_channel *channel =
        sb_channel_find(reader->consumer->bus, reader->channel->tier, &key);

    return channel && channel->readers.count
               ? SB_OWNER(channel->readers.first, struct sb_reader, in_channel)
               : NULL;
}

/* The same, if this one may have to wait for it. */
static struct sb_reader *deferred_reader_of(const struct sb_reader *reader)
{
    return reader->consumer->has_deferred && !sb_log_is_deferred(&reader->channel->key)
               ? find_reader(reader)
               : NULL;
}

uint64_t sb_deferred_ahead_of(const struct sb_reader *reader)
{
    const struct sb_reader *queue = deferred_reader_of(reader);

    return queue && queue->sending->history.full_try != SB_FULL_TRY_DUE ? queue->end - queue->cursor
                                                                        : 0;
}

uint64_t sb_deferred_total(const struct sb_consumer *consumer)
{
    uint64_t total = 0;

    for (const struct sb_list_node *link = consumer->readers.first; link; link = link->next) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (sb_log_is_deferred(&reader->channel->key))
            total += reader->end - reader->cursor;
    }
    return total;
}

void sb_deferred_add(const struct sb_reader *reader, uint64_t count, int64_t failed_at)
{
    struct sb_reader *queue = find_reader(reader);
    struct sb_consumer *consumer = reader->consumer;

    if (!queue) { /* The topic is being taken from the subscription. */
        sb_consumer_count_dropped(consumer, count, "it no longer reads them");
        return;
    }

    sb_inflight_note_deferred(queue, failed_at);

    /* The log holds more than these only if a write that seemed to fail was stored. */
    sb_reader_extend(queue, count);
}

/* It wakes the queues of all topics, since an old success says little about the receiver now. */
void sb_deferred_retry_now(const struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;

    for (int priority = 0; priority < SB_PRIORITIES && consumer->has_deferred; priority++) {
        SB_LIST_EACH (link, &consumer->backoff->waiting[priority]) {
            if (sb_log_is_deferred(&sb_grant_reader(link)->channel->key))
                sb_backoff_wake_reader(sb_grant_reader(link));
        }
    }
    sb_grants_mark_due(consumer);
}

void sb_deferred_wait(struct sb_reader *reader)
{
    struct sb_reader *queue = deferred_reader_of(reader);

    if (!queue || queue->cursor == queue->end)
        return;
    sb_list_append(&queue->deferred->waiting_behind, &reader->grant_link);
    sb_backoff_wake_reader(queue);
}

void sb_deferred_release(struct sb_reader *queue, bool has_failed)
{
    SB_LIST_EACH (link, &queue->deferred->waiting_behind) {
        struct sb_reader *reader = sb_grant_reader(link);

        reader->deferred->may_overtake = has_failed;
        sb_grants_make_ready(reader);
        sb_grants_mark_due(reader->consumer);
    }
}

bool sb_deferred_may_overtake(const struct sb_reader *reader)
{
    return reader->deferred->may_overtake;
}

void sb_deferred_end_overtaking(struct sb_reader *reader)
{
    reader->deferred->may_overtake = false;
}
