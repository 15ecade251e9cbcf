/* deferred.c - the queue in which events wait that have failed alone, and may be at fault.
 *
 * A subscription has one for each topic, tier and priority that needs it. It is a log, as dead
 * letters are, so its events are as safe as they were, and the topic's own log can be trimmed past
 * them. They still count as queued, and its reader retries them with the usual back-off.
 *
 * They are older than all that the topic's reader has left, so they go first. That reader may pass
 * events that it does not want, but may send only just after the deferred ones have failed again.
 * The exception is the long last try of an event that makes the receiver hang.
 */
#include "base/alloc.h"
#include "bus/state.h"

struct sb_log_key sb_deferred_key(const struct sb_reader *reader)
{
    const struct sb_log_key *key = &reader->channel->key;

    return (struct sb_log_key){key->topic, reader->consumer->entity->id | SB_DEFERRED,
                               key->priority};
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
    const struct sb_reader *deferred = deferred_reader_of(reader);

    return deferred && deferred->history.full_try != SB_FULL_TRY_DUE
               ? deferred->end - deferred->cursor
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
    struct sb_reader *deferred = find_reader(reader);
    struct sb_consumer *consumer = reader->consumer;

    if (!deferred) { /* The topic is being taken from the subscription. */
        sb_consumer_count_dropped(consumer, count, "it no longer reads them");
        return;
    }

    if (deferred->cursor == deferred->end)
        deferred->history = (struct sb_history){0};

    /* The log holds more than these only if a write that seemed to fail has landed. */
    consumer->counters.offered += deferred->channel->extent.next - deferred->end - count;
    deferred->end = deferred->channel->extent.next;
    deferred->history.failed_at = SB_MAX(deferred->history.failed_at, failed_at);
    sb_reader_review(deferred);
}

/* Those of all its topics, since an old pass would say little about the receiver now. */
void sb_deferred_retry_now(const struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;

    for (int priority = 0; priority < SB_PRIORITIES && consumer->has_deferred; priority++) {
        SB_LIST_EACH (link, &consumer->resting[priority]) {
            if (sb_log_is_deferred(&SB_OWNER(link, struct sb_reader, turn)->channel->key))
                sb_list_append(&consumer->ready[priority], link);
        }
    }
    sb_consumer_touch(consumer);
}

void sb_deferred_wait(struct sb_reader *reader)
{
    struct sb_reader *deferred = deferred_reader_of(reader);

    if (!deferred || deferred->cursor == deferred->end)
        return;
    sb_list_append(&deferred->waiting_behind, &reader->turn);
    if (deferred->turn.list == &reader->consumer->resting[reader->priority])
        sb_list_append(&reader->consumer->ready[reader->priority], &deferred->turn);
}

void sb_deferred_release(struct sb_reader *deferred, bool has_failed)
{
    SB_LIST_EACH (link, &deferred->waiting_behind) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, turn);

        reader->may_overtake = has_failed;
        sb_list_append(&reader->consumer->ready[reader->priority], link);
        sb_consumer_touch(reader->consumer);
    }
}
