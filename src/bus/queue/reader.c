#include "bus/queue/reader.h"

#include "base/alloc.h"
#include "bus/queue/replay.h"

struct sb_reader *sb_reader_new(struct sb_consumer *consumer, struct sb_channel *channel,
                                uint64_t cursor)
{
    struct sb_reader *reader = SB_NEW(struct sb_reader);

    reader->consumer = consumer;
    reader->channel = channel;
    reader->priority = sb_log_priority(&channel->key);
    reader->cursor = reader->scan = reader->end = reader->filtered_until = cursor;
    consumer->has_deferred |= sb_log_is_deferred(&channel->key);
    sb_list_append(&channel->readers, &reader->in_channel);
    sb_list_append(&consumer->readers, &reader->in_consumer);
    consumer->bus->hooks->added(reader);
    return reader;
}

void sb_reader_leave(struct sb_reader *reader)
{
    sb_replay_count_dropped(reader, reader->end - reader->cursor);
    sb_consumer_count_dropped(reader->consumer, reader->end - reader->cursor,
                              "it no longer reads its queued events, whether or not they match it");
    sb_list_remove(&reader->in_channel);
    sb_list_remove(&reader->in_consumer);
    reader->channel = NULL;
    reader->consumer->bus->hooks->left(reader);
}

bool sb_reader_blocks(const struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;

    if (sb_reader_replays(reader))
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
    sb_replay_count_dropped(reader, skipped);
    reader->unannounced.dropped += skipped;
    reader->cursor = to;
    reader->end = SB_MAX(reader->end, to);
    sb_reader_rewind(reader);
    sb_channel_mark_dirty(reader->channel);
}

void sb_reader_advance(struct sb_reader *reader, uint64_t to, struct sb_lost_events lost,
                       bool any_filtered)
{
    reader->unannounced.dead_lettered += lost.dead_lettered;
    reader->unannounced.dropped += lost.dropped;
    reader->cursor = to;
    if (any_filtered)
        reader->filtered_until = to;
    sb_channel_mark_dirty(reader->channel);
}

void sb_reader_mark_announced(struct sb_reader *reader)
{
    reader->unannounced = (struct sb_lost_events){0};
}

void sb_reader_set_floor(struct sb_reader *reader, uint64_t floor)
{
    reader->floor = floor;
    sb_reader_review(reader);
}

void sb_reader_extend(struct sb_reader *reader, uint64_t counted)
{
    reader->consumer->counters.offered += reader->channel->extent.next - reader->end - counted;
    reader->end = reader->channel->extent.next;
    sb_reader_review(reader);
}

void sb_reader_cancel(struct sb_reader *reader)
{
    reader->consumer->counters.filtered += reader->end - reader->cursor;
    reader->end = reader->cursor;
}

uint64_t sb_reader_dead_letters(const struct sb_reader *reader)
{
    if (reader->kind != SB_READER_MAIN || !sb_log_holds_dead_letters(&reader->channel->key))
        return 0;
    return reader->channel->extent.next - SB_MAX(reader->end, reader->floor);
}
