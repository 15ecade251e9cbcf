#include "bus/queue/coverage.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "bus/queue/channel.h"
#include "bus/queue/consumer.h"
#include "bus/queue/deletions.h"

/* A record exists while its FROM does, so that is written last. The last two are the set's own. */
enum field { START, STATE, TAKES_COPIES, TO, FROM, LEFT_AT, SENT_UNTIL };

enum { SLOTS = 4 };

/* No cursor has this value. */
#define UNKNOWN UINT64_MAX

struct sb_coverages sb_coverages_copy(const struct sb_coverages *coverages)
{
    struct sb_coverages copy = {0};

    for (size_t i = 0; i < coverages->count; i++) {
        SB_PUSH(copy.items, copy.count, coverages->items[i]);
        sb_entity_ref(coverages->items[i].subscription);
    }
    return copy;
}

void sb_coverages_free(struct sb_coverages *coverages)
{
    for (size_t i = 0; i < coverages->count; i++)
        sb_entity_unref(coverages->items[i].subscription);
    free(coverages->items);
    *coverages = (struct sb_coverages){0};
}

/* Ids may be consecutive, so their plain sums would often be equal. */
static uint64_t hash(uint64_t a, uint64_t b)
{
    unsigned char digest[SB_HASH_SIZE];
    char plain[2 * sizeof a];

    sb_put64(plain, a);
    sb_put64(plain + sizeof a, b);
    sb_sha256(plain, sizeof plain, digest);
    return sb_get64((const char *)digest);
}

uint64_t sb_coverages_stream(const struct sb_coverages *coverages)
{
    uint64_t stream = 0;

    for (size_t i = 0; i < coverages->count; i++)
        if (coverages->items[i].state == SB_CATCH_UP_RUNS)
            stream ^= hash(coverages->items[i].subscription->id, 0);
    return stream;
}

/* Storing */

static uint64_t cursor_id(uint64_t consumer, uint64_t subscription, unsigned slot, enum field field)
{
    return (subscription ^ hash(consumer, (uint64_t)field * SLOTS + slot)) & INT64_MAX;
}

static void write_field(struct sb_coverage_set *set, uint64_t id, uint64_t value, uint64_t *stored)
{
    bool is_same = *stored == value;

    *stored = value;
    if (is_same || set->channel->tier == SB_TRANSIENT)
        return;
    set->is_unsynced = true;
    sb_channel_write_cursor(set->channel, (struct sb_cursor){id, value}, NULL);
}

static void write_record(struct sb_coverage_set *set, struct sb_coverage *coverage,
                         const uint64_t values[SB_COVERAGE_FIELDS])
{
    for (enum field field = START; field <= FROM; field++)
        if (values[field] != coverage->stored[field])
            write_field(set,
                        cursor_id(set->consumer, coverage->subscription->id, coverage->slot, field),
                        values[field], &coverage->stored[field]);
}

static void erase_record(struct sb_coverage_set *set, struct sb_coverage *coverage)
{
    write_field(set, cursor_id(set->consumer, coverage->subscription->id, coverage->slot, FROM), 0,
                &coverage->stored[FROM]);
    write_record(set, coverage, (const uint64_t[SB_COVERAGE_FIELDS]){0});
}

static void erase_set(struct sb_coverage_set *set)
{
    for (size_t i = 0; i < set->all.count; i++)
        erase_record(set, &set->all.items[i]);
    write_field(set, cursor_id(set->consumer, 0, 0, LEFT_AT), 0, &set->stored_left_at);
    sb_coverage_store_sent_until(set, 0);
}

void sb_coverage_store(struct sb_coverage_set *set)
{
    set->uniform_from = 0;
    set->is_behind = false;
    write_field(set, cursor_id(set->consumer, 0, 0, LEFT_AT), set->left_at, &set->stored_left_at);
    for (size_t i = set->all.count; i--;)
        if (set->all.items[i].start >= set->all.items[i].to)
            sb_coverage_remove(set, i);
    for (size_t i = 0; i < set->all.count; i++) {
        struct sb_coverage *coverage = &set->all.items[i];
        uint64_t to = coverage->to == SB_COVERAGE_OPEN ? 0 : coverage->to;

        write_record(
            set, coverage,
            (const uint64_t[]){[START] = coverage->start < coverage->from ? coverage->start : 0,
                               [STATE] = coverage->state,
                               [TAKES_COPIES] = coverage->takes_copies,
                               [TO] = to,
                               [FROM] = coverage->from});
        set->uniform_from = SB_MAX(set->uniform_from, SB_MAX(coverage->from, to));
        set->is_behind |= coverage->state != SB_CAUGHT_UP;
    }
    set->channel->coverage.any_behind |= set->is_behind;
}

void sb_coverage_store_sent_until(struct sb_coverage_set *set, uint64_t next)
{
    write_field(set, cursor_id(set->consumer, 0, 0, SENT_UNTIL), next, &set->sent_until);
}

/* A tier carries out its writes in order. */
void sb_coverage_sync(struct sb_coverage_set *set, struct sb_waiter *waiter)
{
    set->sent_until = 0;
    sb_channel_write_cursor(
        set->channel, (struct sb_cursor){.reader = cursor_id(set->consumer, 0, 0, SENT_UNTIL)},
        waiter);
}

/* Damage may have taken the log's end, whose numbers will now be used again. */
void sb_coverage_store_again(struct sb_channel *channel)
{
    uint64_t next = channel->extent.next;

    SB_MAP_EACH (entry, &channel->coverage.sets) {
        struct sb_coverage_set *set = sb_map_value(entry);

        for (size_t i = 0; i < set->all.count; i++) {
            struct sb_coverage *coverage = &set->all.items[i];

            coverage->start = SB_MIN(coverage->start, next);
            coverage->from = SB_MIN(coverage->from, next);
            if (coverage->to != SB_COVERAGE_OPEN)
                coverage->to = SB_MIN(coverage->to, next);
            for (enum field field = START; field <= FROM; field++)
                coverage->stored[field] = UNKNOWN;
        }
        set->stored_left_at = UNKNOWN;
        sb_coverage_store(set);
    }
}

/* Loading */

static void load_record(struct sb_coverage_set *set, uint64_t id, unsigned slot)
{
    const struct sb_entity *subscription = sb_subscription_as_last_known(set->channel->bus, id);
    struct sb_coverage coverage = {subscription, .closed_at = sb_steady_time(), .slot = slot};
    const uint64_t *stored = coverage.stored;

    if (!subscription)
        return;
    for (enum field field = START; field <= FROM; field++)
        coverage.stored[field] =
            sb_channel_take_cursor(set->channel, cursor_id(set->consumer, id, slot, field));
    coverage.from = stored[FROM];
    coverage.start = stored[START] ? stored[START] : stored[FROM];
    coverage.to = stored[TO] ? stored[TO] : SB_COVERAGE_OPEN;
    coverage.state = SB_MIN(stored[STATE], SB_CATCH_UP_RUNS);
    coverage.takes_copies = stored[TAKES_COPIES];
    sb_entity_ref(subscription);
    SB_PUSH(set->all.items, set->all.count, coverage);
}

static void load_set(struct sb_coverage_set *set, bool is_link)
{
    struct sb_channel *channel = set->channel;
    uint64_t *ids = NULL;
    size_t count = 0;

    if (!is_link) {
        if (sb_coverage_was_local(channel, set->consumer))
            load_record(set, set->consumer, 0);
        return;
    }
    set->left_at = set->stored_left_at =
        sb_channel_take_cursor(channel, cursor_id(set->consumer, 0, 0, LEFT_AT));
    set->sent_until = sb_channel_take_cursor(channel, cursor_id(set->consumer, 0, 0, SENT_UNTIL));
    set->is_unsynced = set->sent_until != 0;
    SB_MAP_EACH (entry, &channel->loaded_cursors)
        SB_PUSH(ids, count, ((const struct sb_cursor *)sb_map_value(entry))->reader);
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        uint64_t mask = cursor_id(set->consumer, 0, slot, FROM);

        for (size_t i = 0; i < count; i++)
            load_record(set, ids[i] ^ mask, slot);
    }
    free(ids);
}

bool sb_coverage_was_local(const struct sb_channel *channel, uint64_t subscription)
{
    uint64_t id = cursor_id(subscription, subscription, 0, FROM);

    return sb_map_get(&channel->loaded_cursors, &id, sizeof id) != NULL;
}

/* Opening and freeing a set */

struct sb_coverage_set *sb_coverage_find(const struct sb_channel *channel, uint64_t consumer)
{
    return sb_map_get(&channel->coverage.sets, &consumer, sizeof consumer);
}

struct sb_coverage_set *sb_coverage_open(struct sb_channel *channel, uint64_t consumer)
{
    const struct sb_consumer *owner = sb_consumer_find(channel->bus, consumer);
    struct sb_coverage_set *set = sb_coverage_find(channel, consumer);

    if (set)
        return set;
    set = SB_NEW(struct sb_coverage_set);
    *set = (struct sb_coverage_set){.channel = channel, .consumer = consumer};
    sb_map_put(&channel->coverage.sets, &consumer, sizeof consumer, set);
    load_set(set, owner->kind == SB_CONSUMER_LINK);
    return set;
}

static void free_set(struct sb_coverage_set *set)
{
    sb_map_remove(&set->channel->coverage.sets, &set->consumer, sizeof set->consumer);
    sb_coverages_free(&set->all);
    free(set);
}

void sb_coverage_drop(struct sb_coverage_set *set)
{
    erase_set(set);
    free_set(set);
}

void sb_coverage_free_all(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->coverage.sets)
        free_set(sb_map_value(entry));
    sb_map_free(&channel->coverage.sets);
}

void sb_coverage_hand_over(struct sb_coverage_set *set, uint64_t consumer)
{
    struct sb_map *sets = &set->channel->coverage.sets;

    erase_set(set);
    sb_map_remove(sets, &set->consumer, sizeof set->consumer);
    set->consumer = consumer;
    sb_map_put(sets, &consumer, sizeof consumer, set);
    sb_coverage_store(set);
}

/* Records */

void sb_coverage_remove(struct sb_coverage_set *set, size_t index)
{
    struct sb_coverage *coverage = &set->all.items[index];

    erase_record(set, coverage);
    sb_entity_unref(coverage->subscription);
    *coverage = set->all.items[--set->all.count];
}

/* If the subscription has a record in every slot, its oldest is removed. */
static unsigned free_slot(struct sb_coverage_set *set, uint64_t subscription)
{
    const struct sb_coverage *items = set->all.items;
    unsigned taken = 0;
    size_t oldest = 0;

    for (size_t i = 0; i < set->all.count; i++) {
        if (items[i].subscription->id != subscription)
            continue;
        if (!taken || items[i].from < items[oldest].from)
            oldest = i;
        taken |= 1U << items[i].slot;
    }
    for (unsigned slot = 0; slot < SLOTS; slot++)
        if (!(taken & 1U << slot))
            return slot;

    unsigned slot = items[oldest].slot;
    sb_coverage_remove(set, oldest);
    return slot;
}

struct sb_coverage *sb_coverage_add(struct sb_coverage_set *set,
                                    const struct sb_entity *subscription)
{
    unsigned slot = free_slot(set, subscription->id);

    SB_PUSH(
        set->all.items, set->all.count,
        (struct sb_coverage){sb_entity_ref(subscription), .to = SB_COVERAGE_OPEN, .slot = slot});
    return &set->all.items[set->all.count - 1];
}
