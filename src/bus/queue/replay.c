#include "bus/queue/replay.h"

#include <stdlib.h>

#include "base/alloc.h"

struct log {
    enum sb_tier_kind tier;
    struct sb_log_key key;
    uint64_t first;
};

/* Looks for the start in each log in turn, and only then changes anything. */
struct search {
    struct sb_bus *bus;
    uint64_t subscription;
    int64_t since, until;
    struct sb_count_result *out;
    struct sb_done done;

    struct log *logs;
    size_t count, at;
    struct sb_fetch fetch;
    struct sb_waiter waiter; /* For the cursors. */
};

static struct sb_reader *add_reader(struct sb_channel *channel, struct sb_consumer *consumer,
                                    uint64_t cursor, uint64_t end)
{
    const struct sb_reader *main_reader = sb_channel_reader(channel, consumer);
    struct sb_reader *reader = sb_channel_add_reader(channel, consumer, cursor, end);

    reader->kind = SB_READER_REPLAY;
    reader->priority = SB_LOW;
    sb_list_remove(&reader->grant_link); /* It was made ready at the channel's priority. */
    sb_reader_review(reader);
    reader->overlap = main_reader ? main_reader->cursor : end;
    return reader;
}

void sb_replay_restore_times(struct sb_consumer *consumer, int64_t since, int64_t until)
{
    consumer->replay_since = since;
    consumer->replay_until = until;
}

bool sb_reader_replays(const struct sb_reader *reader)
{
    return reader->kind == SB_READER_REPLAY || sb_log_is_replay_queue(&reader->channel->key);
}

uint64_t sb_replay_left(const struct sb_consumer *consumer)
{
    uint64_t left = 0;

    SB_LIST_EACH (link, &consumer->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        left += sb_reader_replays(reader) ? reader->end - reader->cursor : 0;
    }
    return left;
}

void sb_replay_count_dropped(const struct sb_reader *reader, uint64_t count)
{
    if (sb_reader_replays(reader))
        reader->consumer->replay_dropped += count;
}

void sb_replay_resume(struct sb_channel *channel, struct sb_consumer *consumer)
{
    uint64_t cursor = sb_channel_take_cursor(channel, SB_REPLAY_CURSOR(consumer->entity->id));
    uint64_t end = sb_channel_take_cursor(channel, SB_REPLAY_END(consumer->entity->id));

    if (!cursor)
        return;
    add_reader(channel, consumer, cursor, end)->stored = cursor;
    sb_channel_mark_dirty(channel);
}

/* Writes it to the tier, and adds it to the loaded cursors. */
static void put_cursor(struct sb_channel *channel, struct sb_cursor cursor)
{
    sb_channel_add_cursor(channel, cursor);
    sb_channel_write_cursor(channel, cursor, NULL);
}

void sb_replay_remainder(struct sb_channel *channel, const struct sb_consumer *consumer)
{
    uint64_t id = consumer->entity->id, owed = sb_channel_take_cursor(channel, id);

    if (!owed)
        return;

    uint64_t replaying = sb_channel_take_cursor(channel, SB_REPLAY_CURSOR(id));
    sb_channel_take_cursor(channel, SB_REPLAY_END(id));
    put_cursor(channel, (struct sb_cursor){SB_REPLAY_END(id), channel->extent.next});
    put_cursor(channel, (struct sb_cursor){SB_REPLAY_CURSOR(id),
                                           replaying ? SB_MIN(replaying, owed) : owed});
    sb_channel_write_cursor(channel, (struct sb_cursor){.reader = id}, NULL);
}

void sb_replay_remove_finished(struct sb_channel *channel)
{
    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);

        if (reader->kind == SB_READER_REPLAY && reader->cursor == reader->end)
            sb_channel_remove_reader(reader);
    }
}

int64_t sb_replay_copied_after(const struct sb_channel *channel)
{
    const struct sb_channel *copies = sb_channel_find(channel->bus, SB_PERSISTENT, &channel->key);

    if (!copies || copies->extent.first == copies->extent.next)
        return INT64_MAX;
    return copies->extent.first == 1 ? INT64_MIN : copies->extent.unit_time;
}

void sb_replay_cancel(struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &consumer->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);
        struct sb_channel *channel = reader->channel;

        if (reader->kind == SB_READER_REPLAY) {
            sb_reader_cancel(reader);
            sb_channel_remove_reader(reader);
        } else if (sb_reader_replays(reader) && reader->cursor < reader->end) {
            /* Deliveries may be in flight, so a new reader takes its place, at the queue's end. */
            sb_reader_cancel(reader);
            sb_reader_leave(reader);
            sb_channel_add_reader(channel, consumer, channel->extent.next, channel->extent.next);
            sb_channel_store_cursors(channel, NULL);
            sb_channel_mark_dirty(channel);
        }
    }
    consumer->replay_dropped = 0;
}

static void add_readers(struct search *search, struct sb_consumer *consumer)
{
    sb_replay_cancel(consumer);
    sb_replay_restore_times(consumer, search->since, search->until);
    for (const struct log *log = search->logs; log < search->logs + search->count; log++) {
        struct sb_channel *channel = sb_channel_find(search->bus, log->tier, &log->key);

        if (!channel || log->first >= channel->extent.next ||
            !sb_map_get(&channel->topic->consumers, &search->subscription, sizeof(uint64_t)))
            continue;

        const struct sb_reader *reader = add_reader(
            channel, consumer, SB_MAX(log->first, channel->extent.first), channel->extent.next);
        search->out->count += reader->end - reader->cursor;
        sb_channel_write_cursor(
            channel, (struct sb_cursor){SB_REPLAY_END(search->subscription), reader->end},
            &search->waiter);
        sb_channel_store_cursors(channel, &search->waiter);
        sb_channel_mark_dirty(channel);
    }
}

static void finish(void *arg)
{
    struct search *search = arg;

    if (search->waiter.error.status != SB_OK)
        search->out->error = search->waiter.error;
    sb_done_call(search->done);
    free(search->logs);
    free(search);
}

static void on_found(void *arg);

static void search_next(struct search *search)
{
    struct sb_bus *bus = search->bus;
    struct sb_consumer *consumer = sb_consumer_find(bus, search->subscription);
    bool going_well = consumer && search->out->error.status == SB_OK;

    if (going_well && search->at < search->count) {
        search->fetch.read.key = search->logs[search->at].key;
        sb_tier_writer_find(bus->tier_writers[search->logs[search->at].tier], &search->fetch,
                            search->since, (struct sb_done){bus->loop, on_found, search});
        return;
    }
    sb_waiter_begin(&search->waiter, (struct sb_done){bus->loop, finish, search});
    if (going_well)
        add_readers(search, consumer);
    sb_waiter_release(&search->waiter);
}

static void on_found(void *arg)
{
    struct search *search = arg;

    search->out->error = search->fetch.error;
    search->logs[search->at++].first = search->fetch.read.from;
    search_next(search);
    search->bus->hooks->dispatch(search->bus);
}

void sb_replay_begin(struct sb_consumer *consumer, int64_t since, int64_t until,
                     struct sb_count_result *out, struct sb_done done)
{
    struct sb_bus *bus = consumer->bus;
    struct search *search = SB_NEW(struct search);

    *search = (struct search){.bus = bus,
                              .subscription = consumer->entity->id,
                              .since = since,
                              .until = until,
                              .out = out,
                              .done = done};
    for (int tier = SB_DURABLE; tier <= SB_PERSISTENT; tier++) {
        if (sb_tier_writer_check(bus->tier_writers[tier], &out->error) != SB_OK)
            break;
        SB_MAP_EACH (entry, &bus->channels->by_key[tier]) {
            const struct sb_channel *channel = sb_map_value(entry);

            if (!channel->key.dead_for && channel->extent.first < channel->extent.next &&
                sb_map_get(&channel->topic->consumers, &search->subscription, sizeof(uint64_t)))
                SB_PUSH(search->logs, search->count, (struct log){tier, channel->key, 0});
        }
    }
    search_next(search);
}
