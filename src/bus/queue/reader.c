/* reader.c - a reader's place in its channel, and whether it is ready for a turn.
 *
 * Counters move only together with the cursor, which is what keeps their identity. While a reader
 * has a delivery out, nothing else moves its cursor; what must be skipped waits in `floor`.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "bus/queue/catch_up.h"
#include "bus/state.h"
#include "routing/model/destination.h"

struct sb_reader *sb_reader_new(struct sb_consumer *consumer, struct sb_channel *channel,
                                uint64_t cursor)
{
    struct sb_reader *reader = SB_NEW(struct sb_reader);

    reader->consumer = consumer;
    reader->channel = channel;
    reader->priority = (enum sb_priority)channel->key.priority;
    reader->cursor = reader->scan = reader->end = reader->filtered_until = cursor;
    reader->yield = 1;
    consumer->has_deferred |= sb_log_is_deferred(&channel->key);
    sb_list_append(&channel->readers, &reader->in_channel);
    sb_list_append(&consumer->readers, &reader->in_consumer);
    return reader;
}

void sb_reader_leave(struct sb_reader *reader)
{
    sb_consumer_count_dropped(reader->consumer, reader->end - reader->cursor,
                              "it no longer reads them");
    sb_list_remove(&reader->in_channel);
    sb_list_remove(&reader->in_consumer);
    sb_list_remove(&reader->turn);
    sb_meter_remove(&reader->flow);
    sb_deferred_release(reader, false);
    reader->channel = NULL;
    if (reader->inflight.count)
        sb_reader_recall(reader);
    else
        free(reader);
}

bool sb_reader_blocks(const struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;

    if (reader->replays && !reader->catches_up)
        return false;
    if (consumer->kind != SB_CONSUMER_LINK || reader->channel->key.dead_for)
        return consumer->entity->subscription.on_full == SB_BLOCK;

    const struct sb_hop *hop = sb_route_hop(reader->channel->topic->route, consumer->entity->id);
    for (size_t i = 0; hop && i < hop->beyond.count; i++)
        if (hop->beyond.items[i]->subscription.on_full == SB_BLOCK)
            return true;
    return false;
}

void sb_reader_rewind(struct sb_reader *reader)
{
    reader->scan = reader->cursor;
}

void sb_reader_move_back(struct sb_reader *reader, uint64_t to)
{
    reader->consumer->counters.offered += reader->cursor - to;
    reader->cursor = reader->scan = reader->filtered_until = to;
}

void sb_reader_skip(struct sb_reader *reader, uint64_t to, const char *why)
{
    uint64_t skipped = SB_MIN(to, reader->end) - reader->cursor;

    sb_consumer_count_dropped(reader->consumer, skipped, why);
    reader->shed += skipped;
    reader->cursor = to;
    reader->end = SB_MAX(reader->end, to);
    sb_reader_rewind(reader);
    sb_channel_touch(reader->channel);
}

/* Whether it may have another delivery, beside those that are out. */
static bool may_overlap(const struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;

    /* A budget cuts deliveries short, and what follows a short one is sent again. So does a change
     * of topic, in the log of dead letters that the first release shared among all topics. */
    bool has_space =
        consumer->kind == SB_CONSUMER_LINK
            ? !reader->history.slow_start && reader->channel->key.dead_for != SB_UPLINK
            : reader->inflight.count < sb_concurrency(&consumer->entity->subscription) &&
                  !consumer->bus->meter.budget && !reader->history.is_sparse &&
                  !reader->channel->key.dead_for;

    return has_space && !reader->reading && !reader->halted && reader->failures == 0 &&
           reader->scan < reader->end && reader->cursor >= reader->floor &&
           sb_deferred_ahead_of(reader) == 0;
}

void sb_reader_review(struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;

    if (reader->inflight.count && !may_overlap(reader)) {
        sb_list_remove(&reader->turn);
        return;
    }
    if (reader->cursor < reader->floor)
        sb_reader_skip(reader, reader->floor, "they were removed to free space, or purged");
    if (reader->cursor == reader->end) {
        reader->failures = 0;
        sb_list_remove(&reader->turn);
        sb_deferred_release(reader, false);
    } else if (sb_catch_up_delays(reader)) {
        sb_list_remove(&reader->turn);
    } else if (!reader->turn.list) {
        sb_list_append(&consumer->ready[reader->priority], &reader->turn);
        sb_consumer_touch(consumer);
    }
}
