#include "bus/queue/custody.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/reader.h"
#include "bus/queue/stored_value.h"

/* The time between two checks doubles so many times, while nothing changes. */
#define CHECK_INTERVAL SB_SECOND
enum { CHECK_DOUBLINGS = 6, CHECKPOINTS_MAX = 8 };

/* What had been sent when the other node's logs had these ends. */
struct checkpoint {
    uint64_t cursor, deliveries;
    uint64_t ends[SB_STORED_TIERS];
};

struct record {
    struct sb_channel *channel;
    struct sb_consumer *link;
    struct sb_list_node in_link;
    uint64_t from; /* The first unconfirmed event. */
    struct sb_position last;
    uint64_t deliveries; /* Counts those that had events. */
    uint64_t serial;     /* An answer to a query with another serial is out of date. */
    bool is_lost;        /* The readers go back as soon as their deliveries have returned. */
    struct checkpoint checkpoints[CHECKPOINTS_MAX]; /* The oldest first. */
    size_t checkpoint_count;
    struct sb_stored_value stored_from, stored_next, stored_stream;
};

static struct record *record_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct record, in_link);
}

static struct record *find(const struct sb_channel *channel, uint64_t link)
{
    return sb_map_get(&channel->custody, &link, sizeof link);
}

static void forget_checkpoints(struct record *record)
{
    record->checkpoint_count = 0;
    record->serial = ++record->channel->bus->channels->last_custody_serial;
}

/* A new record has whatever the channel was opened with. */
static struct record *open_record(struct sb_channel *channel, struct sb_consumer *link)
{
    struct record *record = SB_NEW(struct record);
    char id[sizeof(uint64_t)];
    const struct sb_bytes owner = {id, sizeof id};

    sb_put64(id, link->entity->id);
    *record = (struct record){.channel = channel,
                              .link = link,
                              .stored_from = sb_stored_position(channel, "custody-from", owner),
                              .stored_next = sb_stored_position(channel, "custody-next", owner)};
    record->stored_stream =
        sb_stored_number(channel, "custody-stream", owner, record->stored_next.value != 0);
    record->from = record->stored_from.value;
    record->last = (struct sb_position){record->stored_stream.value, record->stored_next.value};
    forget_checkpoints(record);
    sb_map_put(&channel->custody, &link->entity->id, sizeof(uint64_t), record);
    sb_list_append(&link->custody.records, &record->in_link);
    return record;
}

static void free_record(struct record *record)
{
    sb_map_remove(&record->channel->custody, &record->link->entity->id, sizeof(uint64_t));
    sb_list_remove(&record->in_link);
    free(record);
}

/* A stored record exists while its `from` does, so that is written last and removed first. */
static void store(struct record *record)
{
    sb_stored_value_set(record->channel, &record->stored_stream, record->last.stream);
    sb_stored_value_set(record->channel, &record->stored_next, record->last.next);
    sb_stored_value_set(record->channel, &record->stored_from, record->from);
}

static void release(struct record *record)
{
    sb_redirects_release(record->channel, record->link->entity->id);
    sb_stored_value_set(record->channel, &record->stored_from, 0);
    sb_stored_value_set(record->channel, &record->stored_next, 0);
    sb_stored_value_set(record->channel, &record->stored_stream, 0);
    sb_channel_mark_dirty(record->channel);
    free_record(record);
}

/* A link that has left the channel has nothing more to send from it. */
static uint64_t cursor_of(const struct record *record)
{
    const struct sb_reader *reader = sb_channel_reader(record->channel, record->link);

    return reader ? reader->cursor : SB_MAX(record->from, record->last.next);
}

/* Sending */

void sb_custody_keep(const struct sb_reader *reader, struct sb_position last)
{
    struct sb_channel *channel = reader->channel;
    struct sb_consumer *link = reader->consumer;

    if (channel->tier == SB_TRANSIENT || channel->key.dead_for)
        return;
    if (link->custody.records.count == 0)
        link->custody.checked_at = sb_steady_time();
    link->custody.idle_checks = 0;

    struct record *record = find(channel, link->entity->id);
    if (!record)
        record = open_record(channel, link);
    if (reader->kind == SB_READER_CATCH_UP) /* Its events lie behind the checkpoints. */
        forget_checkpoints(record);

    /* A redirect has its own cursor for its unconfirmed events. */
    uint64_t cursor = reader->kind == SB_READER_REDIRECT ? cursor_of(record) : reader->cursor;
    record->from = record->from ? SB_MIN(record->from, cursor) : cursor;
    record->last = last;
    record->deliveries++;
}

struct sb_position sb_custody_last(const struct sb_reader *reader)
{
    const struct record *record = find(reader->channel, reader->consumer->entity->id);

    return record ? record->last : (struct sb_position){0};
}

uint64_t sb_custody_first(const struct sb_channel *channel, uint64_t link)
{
    uint64_t first = UINT64_MAX;

    SB_MAP_EACH (entry, &channel->custody) {
        const struct record *record = sb_map_value(entry);

        if (!link || record->link->entity->id == link)
            first = SB_MIN(first, record->from);
    }
    return first;
}

uint64_t sb_custody_count(const struct sb_consumer *link)
{
    uint64_t count = 0;

    SB_LIST_EACH (item, &link->custody.records) {
        const struct record *record = record_at(item);

        count += SB_MAX(cursor_of(record), record->from) - record->from +
                 sb_redirects_count_unconfirmed(record->channel, link->entity->id);
    }
    return count;
}

/* Sending again */

static bool is_busy(const struct record *record)
{
    bool busy = false;

    SB_LIST_EACH (item, &record->channel->readers) {
        struct sb_reader *reader = SB_OWNER(item, struct sb_reader, in_channel);

        if (reader->consumer == record->link && reader->inflight.count) {
            sb_reader_recall(reader);
            busy = true;
        }
    }
    return busy;
}

void sb_custody_review(struct sb_channel *channel, const struct sb_consumer *link)
{
    struct record *record = find(channel, link->entity->id);

    if (!record || !record->is_lost || is_busy(record))
        return;
    sb_redirects_note_lost(channel, link->entity->id);

    struct sb_reader *reader = sb_channel_reader(channel, link);
    if (reader) {
        uint64_t from = SB_MIN(record->from, reader->cursor);

        sb_log(SB_INFO,
               "link \"%s\": the other end lacks events of topic \"%s\" that it had not confirmed; "
               "going back over %" PRIu64,
               link->entity->name, channel->topic->route->topic->name, reader->cursor - from);
        record->link->counters.resent += reader->cursor - from;
        sb_reader_move_back(reader, from);
        sb_channel_store_cursors(channel, NULL);
        sb_catch_up_go_back(channel, link, record->from);
        sb_reader_review(reader);
    }
    release(record);
}

/* Asking */

void sb_custody_check_soon(struct sb_consumer *link)
{
    link->custody.checked_at = 0;
    link->custody.idle_checks = 0;
}

void sb_custody_hurry(struct sb_consumer *link)
{
    link->custody.hurried_until = sb_steady_time() + SB_CUSTODY_FLUSH_TIME;
}

static struct sb_custody_query query_for(const struct record *record)
{
    const struct sb_channel *channel = record->channel;
    struct sb_custody_query query = {.topic = channel->key.topic,
                                     .priority = channel->key.priority,
                                     .tier = channel->tier,
                                     .last = record->last,
                                     .serial = record->serial,
                                     .cursor = cursor_of(record),
                                     .deliveries = record->deliveries};

    memcpy(query.name, channel->topic->entity->name, sizeof query.name);
    return query;
}

bool sb_custody_begin_check(struct sb_consumer *link, bool at_once, struct sb_custody_check *out)
{
    struct sb_link_custody *custody = &link->custody;
    int64_t now = sb_steady_time(),
            due = custody->checked_at + (CHECK_INTERVAL << custody->idle_checks);

    if (custody->is_checking || (!at_once && now < due && now >= custody->hurried_until))
        return false;
    *out = (struct sb_custody_check){.link = link->entity->id};

    /* Each goes to the end of the list, so those that do not fit are first in the next check. */
    for (size_t left = SB_MIN(custody->records.count, SB_CUSTODY_QUERIES_MAX); left; left--) {
        struct record *record = record_at(custody->records.first);

        sb_list_append(&custody->records, &record->in_link);
        if (record->channel->topic->entity)
            SB_PUSH(out->queries, out->count, query_for(record));
        else
            release(record);
    }
    custody->is_checking = out->count > 0;
    custody->checked_at = now;
    custody->idle_checks = SB_MIN(custody->idle_checks + 1, CHECK_DOUBLINGS);
    return custody->is_checking;
}

static bool is_passed(const struct checkpoint *checkpoint, const struct sb_custody_query *query)
{
    return query->passed[0] >= checkpoint->ends[0] && query->passed[1] >= checkpoint->ends[1];
}

/* When there is no space the newest checkpoint is replaced, so that the older ones are passed in
 * time however far behind the other node is. */
static void confirm(struct record *record, const struct sb_custody_query *query)
{
    struct checkpoint *all = record->checkpoints;
    size_t count = record->checkpoint_count;

    if (count == 0 || all[count - 1].deliveries != query->deliveries) {
        count = SB_MIN(count + 1, CHECKPOINTS_MAX);
        all[count - 1] =
            (struct checkpoint){query->cursor, query->deliveries, {query->ends[0], query->ends[1]}};
    }

    size_t passed = count;
    while (passed && !is_passed(&all[passed - 1], query))
        passed--;
    record->checkpoint_count = count - passed;
    if (passed == 0)
        return;
    record->link->custody.idle_checks = 0;
    sb_redirects_note_confirmed(
        record->channel, record->link->entity->id,
        all[passed - 1].deliveries == record->deliveries ? UINT64_MAX : all[passed - 1].cursor,
        all[passed - 1].deliveries, record->deliveries);
    if (all[passed - 1].deliveries == record->deliveries) {
        release(record);
        return;
    }
    record->from = SB_MAX(record->from, all[passed - 1].cursor);
    memmove(all, all + passed, record->checkpoint_count * sizeof *all);
    sb_channel_mark_dirty(record->channel);
}

bool sb_custody_end_check(struct sb_consumer *link, const struct sb_custody_check *check)
{
    bool any_lost = false;

    link->custody.is_checking = false;
    if (check->session && check->session != link->custody.session) {
        link->custody.session = check->session;
        SB_LIST_EACH (item, &link->custody.records)
            record_at(item)->checkpoint_count = 0;
    }
    for (size_t i = 0; i < check->count; i++) {
        const struct sb_custody_query *query = &check->queries[i];
        const struct sb_log_key key = {.topic = query->topic, .priority = query->priority};
        struct sb_channel *channel = sb_channel_find(link->bus, query->tier, &key);
        struct record *record = channel ? find(channel, check->link) : NULL;

        if (!record || record->serial != query->serial || record->is_lost)
            continue;
        if (query->verdict == SB_CUSTODY_RELEASED || !channel->topic->entity) {
            release(record);
        } else if (query->verdict == SB_CUSTODY_HELD) {
            confirm(record, query);
        } else if (query->verdict == SB_CUSTODY_LOST) {
            any_lost = record->is_lost = true;
            sb_custody_review(channel, link);
        }
    }
    return any_lost;
}

/* The channel's life */

void sb_custody_open(struct sb_channel *channel)
{
    if (channel->key.dead_for || channel->loaded_cursors.entries.count == 0)
        return;
    SB_MAP_EACH (entry, &channel->bus->consumers->by_id) {
        struct sb_consumer *link = sb_map_value(entry);

        if (link->kind != SB_CONSUMER_LINK)
            continue;

        struct record *record = open_record(channel, link);
        if (record->from)
            record->from = SB_MAX(record->from, channel->extent.first);
        else
            release(record);
    }
}

void sb_custody_store(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->custody)
        store(sb_map_value(entry));
}

/* Damage may have taken the log's end, whose numbers will now be used again. */
void sb_custody_store_again(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->custody) {
        struct record *record = sb_map_value(entry);

        record->from = SB_MIN(record->from, channel->extent.next);
        record->last.next = SB_MIN(record->last.next, channel->extent.next);
        forget_checkpoints(record);
        store(record);
        sb_stored_value_rewrite(channel, &record->stored_stream);
        sb_stored_value_rewrite(channel, &record->stored_next);
        sb_stored_value_rewrite(channel, &record->stored_from);
    }
}

void sb_custody_note_trim(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->custody) {
        struct record *record = sb_map_value(entry);
        uint64_t link = record->link->entity->id, cursor = cursor_of(record);
        uint64_t first = SB_MAX(SB_MIN(channel->extent.first, cursor), record->from);
        uint64_t evicted = first - record->from + sb_redirects_note_trim(channel, link);

        if (!evicted)
            continue;
        if (!record->link->counters.evicted)
            sb_log(SB_WARNING,
                   "link \"%s\": to free space, removing copies of events that the other end has "
                   "stored but not yet passed on",
                   record->link->entity->name);
        record->link->counters.evicted += evicted;
        record->from = first;
        if (first == cursor && !sb_redirects_count_unconfirmed(channel, link))
            release(record);
    }
}

void sb_custody_free_all(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->custody)
        free_record(sb_map_value(entry));
    sb_map_free(&channel->custody);
}

void sb_custody_release_channel(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->custody)
        release(sb_map_value(entry));
}

void sb_custody_release_unread(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->custody) {
        struct record *record = sb_map_value(entry);

        if (!sb_topic_is_read_by(channel->topic, record->link) && !channel->redirects.any)
            release(record);
    }
}

void sb_custody_release_link(struct sb_consumer *link)
{
    SB_LIST_EACH (item, &link->custody.records)
        release(record_at(item));
}
