#include "bus/manage/earlier_events.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"

#define SOURCE (UINT64_MAX - 2)
#define WHOLE_FOLDER UINT64_C(0) /* In place of a topic's id. */

/* A topic's time is stored this far ahead, so that most appends need not store it again. */
#define MARGIN (60 * SB_SECOND)

enum { AT_TOPIC = 0, AT_UNTIL = 8, VALUE_SIZE = 16 };

struct record {
    uint64_t topic;
    int64_t until;        /* What the tier should hold. */
    int64_t before_start; /* What it held at the start, but no later than the start. */
    bool has_changed;     /* Since the start. */
};

struct sb_earlier_events {
    struct sb_bus *bus;
    enum sb_tier_kind tier;
    struct sb_map by_topic;
    bool is_loaded;
    int64_t time; /* Of the latest write. A later one replaces it. */
};

struct sb_earlier_events *sb_earlier_events_new(struct sb_bus *bus)
{
    struct sb_earlier_events *earlier = SB_NEW(struct sb_earlier_events);

    earlier->bus = bus;
    earlier->tier = sb_tier_used(SB_DURABLE, bus->setup.leader_lease != NULL);
    return earlier;
}

void sb_earlier_events_free(struct sb_earlier_events *earlier)
{
    SB_MAP_EACH (entry, &earlier->by_topic)
        free(sb_map_value(entry));
    sb_map_free(&earlier->by_topic);
    free(earlier);
}

static struct record *find(const struct sb_earlier_events *earlier, uint64_t topic)
{
    return sb_map_get(&earlier->by_topic, &topic, sizeof topic);
}

static struct record *find_or_add(struct sb_earlier_events *earlier, uint64_t topic)
{
    struct record *record = find(earlier, topic);

    if (!record) {
        record = SB_NEW(struct record);
        record->topic = topic;
        sb_map_put(&earlier->by_topic, &topic, sizeof topic, record);
    }
    return record;
}

/* A time of 0 removes the record. After a failed write, the tier's recovery stores it again. */
static void store(struct sb_earlier_events *earlier, uint64_t topic, int64_t until)
{
    char seed[] = "lost........", value[VALUE_SIZE];
    unsigned char hash[SB_HASH_SIZE];

    if (!earlier->is_loaded)
        return;
    sb_put64(seed + strlen("lost"), topic);
    sb_sha256(seed, sizeof seed - 1, hash);
    sb_put64(value + AT_TOPIC, topic);
    sb_put64(value + AT_UNTIL, (uint64_t)until);
    earlier->time = SB_MAX(sb_wall_time(), earlier->time + 1);

    struct sb_receipt_head head = {
        .time = earlier->time, .source = SOURCE, .position = {value, until ? sizeof value : 0}};
    memcpy(head.key, hash, SB_KEY_SIZE);

    struct sb_job *job = SB_NEW(struct sb_job);
    job->write =
        (struct sb_write){.kind = SB_WRITE_RECEIPT, .receipt = sb_receipt_new(&head, NULL, 0)};
    sb_tier_writer_submit(earlier->bus->tier_writers[earlier->tier], job);
}

static void load(struct sb_earlier_events *earlier, const struct sb_receipt *receipt)
{
    struct sb_receipt_head head = sb_receipt_head(receipt);

    if (head.source != SOURCE)
        return;
    earlier->time = SB_MAX(earlier->time, head.time);
    if (head.position.len != VALUE_SIZE)
        return;

    uint64_t topic = sb_get64(head.position.data + AT_TOPIC);
    int64_t until = (int64_t)sb_get64(head.position.data + AT_UNTIL);

    if (topic != WHOLE_FOLDER && !sb_topic_find(earlier->bus, topic)) {
        store(earlier, topic, 0);
        return;
    }

    struct record *record = find_or_add(earlier, topic);
    record->until = SB_MAX(record->until, until);
    record->before_start = SB_MIN(until, sb_wall_time());
}

void sb_earlier_events_note_open(struct sb_earlier_events *earlier, enum sb_tier_kind tier,
                                 const struct sb_receipts *receipts)
{
    if (tier != earlier->tier)
        return;
    if (!earlier->is_loaded) {
        earlier->is_loaded = true;
        for (size_t i = 0; i < receipts->position_count; i++)
            load(earlier, receipts->positions[i]);
    }
    SB_MAP_EACH (entry, &earlier->by_topic) {
        const struct record *record = sb_map_value(entry);

        if (record->has_changed)
            store(earlier, record->topic, record->until);
    }
}

static void extend(struct sb_earlier_events *earlier, uint64_t topic, int64_t until, int64_t margin)
{
    struct record *record = find_or_add(earlier, topic);

    if (until <= record->until)
        return;
    record->until = until + margin;
    record->has_changed = true;
    store(earlier, topic, record->until);
}

void sb_earlier_events_note_transient(struct sb_earlier_events *earlier,
                                      const struct sb_channel *channel)
{
    int64_t newest = (int64_t)SB_MIN(channel->removed_until.value, (uint64_t)INT64_MAX - MARGIN);

    if (newest && !channel->key.dead_for)
        extend(earlier, channel->topic->id, newest, MARGIN);
}

void sb_earlier_events_note_lost_folder(struct sb_earlier_events *earlier)
{
    extend(earlier, WHOLE_FOLDER, sb_wall_time(), 0);
}

int64_t sb_earlier_events_transient_until(const struct sb_earlier_events *earlier, uint64_t topic)
{
    const struct record *record = find(earlier, topic);

    return record ? record->before_start : 0;
}

int64_t sb_earlier_events_folder_until(const struct sb_earlier_events *earlier)
{
    const struct record *record = find(earlier, WHOLE_FOLDER);

    return record ? record->until : 0;
}
