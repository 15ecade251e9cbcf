#include "bus/dedupe/keyed_publish.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "bus/route/rule_throttle.h"
#include "bus/space/disk_limit.h"

/* Receipts must not crowd the events out of a small disk. */
#define DISK_PER_RECEIPT (8 * SB_KIB)
#define RECEIPTS_MIN 1000

uint32_t sb_id_serial(const unsigned char id[SB_ID_SIZE])
{
    uint32_t end = 0;

    memcpy(&end, &id[SB_ID_SIZE - sizeof end], sizeof end);
    return be32toh(end);
}

static enum sb_status cannot_tell(enum sb_tier_kind tier, struct sb_error *err)
{
    return sb_fail(err, SB_UNAVAILABLE,
                   "the %s tier is unavailable, and may hold events with this Idempotency-Key",
                   sb_tier_names[tier]);
}

enum sb_status sb_keyed_publish_check_tier(const struct sb_keyed_publish *keyed,
                                           enum sb_tier_kind tier, struct sb_error *err)
{
    return keyed->key_lock->unknown & 1U << tier ? cannot_tell(tier, err) : SB_OK;
}

static void note_placements(struct sb_keyed_publish *keyed, size_t event_count,
                            struct sb_idempotency_entry entry)
{
    enum sb_priority priority = sb_receipt_head(entry.receipt).priority;
    struct sb_span span;

    if (!keyed->placements)
        keyed->placements = sb_calloc(event_count, sizeof *keyed->placements);
    for (size_t i = 0; sb_receipt_span(entry.receipt, i, &span); i++) {
        size_t end = SB_MIN((size_t)span.first + span.count, event_count);

        for (size_t event = span.first; event < end; event++) {
            unsigned tiers = keyed->placements[event].tiers;

            keyed->head.copies += entry.tier != SB_TRANSIENT && !(tiers & 1U << entry.tier);
            keyed->placements[event] = (struct sb_event_placement){
                tiers | 1U << entry.tier, priority, span.own, span.is_repeat};
        }
    }
}

/* The time for a source's receipts: that of its latest batch if this is another attempt at it, and
 * otherwise a later one, whatever the clock says. */
static int64_t time_for_source(const struct sb_keyed_publish *keyed, size_t event_count)
{
    struct sb_receipt_head latest = {0};

    for (size_t i = 0; i < keyed->key_lock->entry_count; i++) {
        struct sb_receipt_head head = sb_receipt_head(keyed->key_lock->entries[i].receipt);

        if (head.time > latest.time)
            latest = head;
    }
    if (event_count && latest.source && latest.digest == keyed->head.digest)
        return latest.time;
    return SB_MAX(sb_wall_time(), latest.time + 1);
}

enum sb_status sb_keyed_publish_find_stored(struct sb_keyed_publish *keyed, size_t event_count,
                                            struct sb_error *err)
{
    const struct sb_key_lock *key_lock = keyed->key_lock;
    uint32_t needed = 0;
    bool is_closed = false;

    for (int tier = 0; tier < SB_TIERS; tier++)
        if ((key_lock->in_doubt | (keyed->head.source ? key_lock->unknown : 0)) & 1U << tier)
            return cannot_tell(tier, err);
    keyed->head.time = keyed->head.source ? time_for_source(keyed, event_count) : sb_wall_time();

    /* A recovery may bring back the receipts of a key that was forgotten and then used anew. */
    for (size_t i = 0; i < key_lock->entry_count; i++) {
        struct sb_receipt_head head = sb_receipt_head(key_lock->entries[i].receipt);

        if (head.digest != keyed->head.digest || (head.source && head.time != keyed->head.time))
            continue;
        note_placements(keyed, event_count, key_lock->entries[i]);
        needed = SB_MAX(needed, head.copies);
        is_closed |= !sb_receipt_span(key_lock->entries[i].receipt, 0, &(struct sb_span){0});
    }
    if (key_lock->entry_count && !keyed->placements && !keyed->head.source)
        return sb_fail(err, SB_CONFLICT,
                       "this Idempotency-Key was used for other events, or with another path or "
                       "priority; give each request a key of its own");

    keyed->complete = is_closed || (keyed->placements && keyed->head.copies >= needed);
    return SB_OK;
}

static struct sb_receipt *receipt_for(const struct sb_keyed_publish *keyed,
                                      const struct sb_write *write, uint32_t first_serial)
{
    struct sb_receipt_head head = keyed->head;
    struct sb_bytes records = write->batch->records;
    struct sb_span *spans = NULL;
    size_t count = 0;

    for (struct sb_event event; sb_event_decode(&records, &event);) {
        uint32_t index = sb_id_serial(event.id) - first_serial;
        struct sb_span *last = count ? &spans[count - 1] : NULL;
        bool is_repeat = keyed->has_repeats && sb_event_attribute(&event, SB_ATTR_THROTTLED);

        if (last && last->first + last->count == index && last->own == event.tier &&
            last->is_repeat == is_repeat)
            last->count++;
        else
            SB_PUSH(spans, count, (struct sb_span){index, 1, event.tier, is_repeat});
    }
    head.priority = write->key.priority;

    struct sb_receipt *receipt = sb_receipt_new(&head, spans, count);
    free(spans);
    return receipt;
}

static size_t receipts_kept(const struct sb_bus *bus)
{
    uint64_t affordable = bus->disk_limit->bytes / DISK_PER_RECEIPT;

    return SB_MIN(SB_MAX(affordable, RECEIPTS_MIN), SB_RECEIPTS_MAX);
}

struct sb_job *sb_keyed_publish_closing_job(const struct sb_keyed_publish *keyed,
                                            const struct sb_bus *bus)
{
    struct sb_job *job = SB_NEW(struct sb_job);

    job->write = (struct sb_write){.kind = SB_WRITE_RECEIPT,
                                   .receipt = sb_receipt_new(&keyed->head, NULL, 0),
                                   .receipts_kept = receipts_kept(bus)};
    return job;
}

/* For a source's position that no stored event carries. An empty one goes wherever the key is. */
static void add_lone_receipts(const struct sb_keyed_publish *keyed,
                              struct sb_reservation *reservation)
{
    const struct sb_bus *bus = reservation->bus;
    unsigned tiers = sb_tiers_used(1U << SB_DURABLE, bus->setup.leader_lease != NULL);

    for (size_t i = 0; !keyed->head.position.len && i < keyed->key_lock->entry_count; i++)
        tiers |= 1U << keyed->key_lock->entries[i].tier;
    for (int tier = 0; tier < SB_TIERS; tier++) {
        if (!(tiers & 1U << tier))
            continue;

        struct sb_job *job = sb_keyed_publish_closing_job(keyed, bus);
        job->waiter = &reservation->waiter;
        if (reservation->bytes) /* The events may still be refused. */
            SB_PUSH(reservation->appends, reservation->append_count, (struct sb_append){tier, job});
        else
            sb_tier_writer_submit(bus->tier_writers[tier], job);
    }
}

/* For a publish of which rules have left nothing. Its key lasts as its events would have. */
static enum sb_status store_key_alone(const struct sb_keyed_publish *keyed,
                                      struct sb_reservation *reservation, struct sb_error *err)
{
    enum sb_tier_kind tier = SB_TRANSIENT;

    for (size_t i = 0; i < reservation->part_count; i++)
        for (int priority = 0; priority < SB_PRIORITIES; priority++)
            tier = SB_MAX(tier, sb_route_tier(reservation->parts[i].route, priority));
    SB_TRY(sb_keyed_publish_check_tier(keyed, tier, err));

    struct sb_job *job = sb_keyed_publish_closing_job(keyed, reservation->bus);
    job->waiter = &reservation->waiter;
    sb_tier_writer_submit(reservation->bus->tier_writers[tier], job);
    return SB_OK;
}

enum sb_status sb_keyed_publish_add_receipts(struct sb_keyed_publish *keyed,
                                             struct sb_reservation *reservation,
                                             const unsigned char base[SB_ID_SIZE],
                                             struct sb_error *err)
{
    keyed->head.copies += keyed->has_repeats;
    sb_reservation_seal(reservation);
    for (size_t i = 0; i < reservation->append_count; i++) {
        struct sb_append append = reservation->appends[i];

        SB_TRY(sb_keyed_publish_check_tier(keyed, append.tier, err));
        if (append.tier != SB_TRANSIENT)
            keyed->head.copies += append.job->write.batch->count;
    }
    for (size_t i = 0; i < reservation->append_count; i++) {
        struct sb_write *write = &reservation->appends[i].job->write;

        write->receipt = receipt_for(keyed, write, sb_id_serial(base));
        write->receipts_kept = receipts_kept(reservation->bus);
    }
    if (keyed->has_repeats)
        return SB_OK;
    if (keyed->head.source && keyed->head.copies == 0)
        add_lone_receipts(keyed, reservation);
    else if (reservation->append_count == 0 && reservation->part_count)
        return store_key_alone(keyed, reservation, err);
    return SB_OK;
}

void sb_keyed_publish_end(struct sb_keyed_publish *keyed)
{
    sb_key_lock_release(keyed->key_lock);
    free(keyed->placements);
    *keyed = (struct sb_keyed_publish){0};
}
