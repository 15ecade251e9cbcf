/* The real durable tier on a simulated disk and clock, with no threads: power cuts and damage. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "sim_disk.h"
#include "store/durable/durable.h"
#include "store/durable/frame.h"

enum { LOGS = 3, EVENTS_MAX = 4096, GROUP_MAX = 5, READER = 7, LINKS = 3, STREAM = 9 };

/* What the tier has promised of one log, and what else it may have done. */
struct promise {
    uint64_t serials[EVENTS_MAX];   /* By number: the last event that was offered under it. */
    uint64_t links[EVENTS_MAX];     /* By number: the link that it came by, or 0. */
    bool keyed[EVENTS_MAX];         /* By number: its batch had a receipt. */
    uint64_t acknowledged, offered; /* The number after the last such event. */
    uint64_t may_trim;              /* Events below this may be gone, */
    uint64_t trimmed;               /* and below this they must be. */
    uint64_t cursor, offered_cursor;
};

struct world {
    struct sb_clock clock;
    int64_t now;
    struct dice dice;
    struct sim_disk *sim;
    struct sb_tier *tier;
    struct promise logs[LOGS];
    uint64_t serial;
    uint64_t found;       /* Events that the last check read, */
    uint64_t missing;     /* and acknowledged ones that it did not. */
    uint64_t gaps;        /* Within logs, which only damage may leave. */
    uint64_t stray_marks; /* That disagree with the events, which also takes damage. */
    uint64_t lone_marks;  /* Whose events have been trimmed. */
    uint64_t stray_receipts, lone_receipts; /* Likewise. */
    const char *broken;                     /* Any other promise that was. */
};

static int64_t read_clock(const struct sb_clock *clock)
{
    return ((const struct world *)clock)->now;
}

static struct world *new_world(uint64_t seed)
{
    struct world *world = SB_NEW(struct world);

    world->clock = (struct sb_clock){read_clock, read_clock};
    world->dice = dice_seeded(seed);
    world->sim = sim_disk_new();
    for (int i = 0; i < LOGS; i++)
        world->logs[i].acknowledged = world->logs[i].offered = 1;
    return world;
}

static void stop_tier(struct world *world)
{
    if (world->tier)
        world->tier->ops->close(world->tier);
    world->tier = NULL;
}

static void free_world(struct world *world)
{
    stop_tier(world);
    sim_disk_free(world->sim);
    free(world);
}

static struct sb_log_key key_of(int log)
{
    return (struct sb_log_key){.topic = 1 + (uint64_t)log, .priority = SB_NORMAL};
}

/* An event's bytes follow from its serial number. */
static void add_record(struct sb_buf *records, uint64_t serial)
{
    char payload[1500];
    struct sb_event event = {.time = (int64_t)serial,
                             .path = "t",
                             .publisher = "p",
                             .sender = "",
                             .origin = "",
                             .payload = {payload, serial * 7919 % sizeof payload}};

    memset(payload, (int)serial, sizeof payload);
    sb_event_encode(&event, records);
}

/* Its digest is the log, and its span is of the events' serial numbers. */
static struct sb_receipt *receipt_for(const struct world *world, int log, uint32_t count)
{
    struct sb_span span = {(uint32_t)world->serial + 1 - count, count, SB_DURABLE};

    return sb_receipt_new(&(struct sb_receipt_head){.digest = (uint64_t)log}, &span, 1);
}

static void plan_write(struct world *world, struct sb_write *write, bool only_append)
{
    int log = (int)roll(&world->dice, LOGS);
    struct promise *promise = &world->logs[log];
    uint64_t choice = only_append ? 0 : roll(&world->dice, 10);
    struct sb_buf records = {0};

    *write = (struct sb_write){.key = key_of(log), .unit_bytes = 6000};
    if (choice < 7) {
        /* Links 1 to LINKS are ever rarer, so that some marks are much older than any segment. */
        uint64_t link = choice < 3 ? 1 : choice == 3 ? 2 : world->serial < 20 ? LINKS : 0;

        for (uint64_t count = 1 + roll(&world->dice, 3); count; count--) {
            promise->links[promise->offered] = link;
            promise->keyed[promise->offered] = choice % 2;
            promise->serials[promise->offered++] = ++world->serial;
            add_record(&records, world->serial);
        }
        write->batch = sb_batch_new(&records);
        write->mark = (struct sb_mark){.link = link, .position = {STREAM, world->serial + 1}};
        write->receipt = choice % 2 ? receipt_for(world, log, write->batch->count) : NULL;
        write->receipts_kept = SB_RECEIPTS_MAX;
    } else if (choice < 9 && promise->offered_cursor == promise->cursor) {
        write->kind = SB_WRITE_CURSOR;
        write->cursor = (struct sb_cursor){READER, promise->offered_cursor = promise->acknowledged};
    } else {
        write->kind = SB_WRITE_TRIM;
        write->trim = (struct sb_trim){.below = promise->cursor, .expired = INT64_MAX};
        promise->may_trim = SB_MAX(promise->may_trim, promise->cursor);
    }
}

/* False if the disk failed. */
static bool write_group(struct world *world, bool only_appends)
{
    struct sb_write writes[GROUP_MAX];
    size_t count = 1 + roll(&world->dice, GROUP_MAX);
    struct sb_error err;

    for (size_t i = 0; i < count; i++) {
        plan_write(world, &writes[i], only_appends);
        writes[i].next = i + 1 < count ? &writes[i + 1] : NULL;
    }

    bool stored = world->tier->ops->write(world->tier, writes, &err) == SB_OK;
    for (size_t i = 0; i < count; i++) {
        struct promise *promise = &world->logs[writes[i].key.topic - 1];

        sb_batch_unref(writes[i].batch);
        sb_receipt_unref(writes[i].receipt);
        if (!stored)
            continue;
        promise->acknowledged = promise->offered;
        promise->cursor = promise->offered_cursor;
        promise->trimmed = writes[i].extent.first;
    }
    return stored;
}

static void check_run(struct world *world, const struct promise *promise, const struct sb_run *run)
{
    struct sb_buf got = {0}, wanted = {0};

    for (size_t i = 0; i < run->slice_count; i++)
        sb_buf_add(&got, run->slices[i].records.data, run->slices[i].records.len);
    for (uint64_t number = run->first; number < run->first + run->count; number++)
        if (number < promise->offered)
            add_record(&wanted, promise->serials[number]);
    if (got.len != wanted.len || (got.len && memcmp(got.data, wanted.data, got.len) != 0))
        world->broken = "an event was invented or changed";
    sb_buf_free(&got);
    sb_buf_free(&wanted);
}

static uint64_t overlap(uint64_t from, uint64_t to, uint64_t other_from, uint64_t other_to)
{
    return SB_MIN(to, other_to) - SB_MIN(SB_MAX(from, other_from), SB_MIN(to, other_to));
}

/* A mark that is behind its events would let a resend in, and one ahead would keep it out. */
static void check_marks(struct world *world, const struct promise *promise,
                        const struct sb_log_state *state)
{
    for (uint64_t link = 1; link <= LINKS; link++) {
        uint64_t last = state->extent.next - 1;

        while (last && promise->links[last] != link)
            last--;
        world->stray_marks +=
            sb_marks_next(&state->marks, link, STREAM) != (last ? promise->serials[last] + 1 : 0);
        world->lone_marks += last && last < state->extent.first;
    }
}

/* Likewise, the receipts must be for exactly the keyed events that the log has ever held. */
static void check_receipts(struct world *world, int log, const struct sb_extent *extent,
                           const struct sb_receipts *receipts)
{
    const struct promise *promise = &world->logs[log];
    int *balance = sb_calloc(world->serial + 1, sizeof *balance);
    struct sb_span span;

    for (uint64_t number = 1; number < extent->next; number++) {
        balance[promise->serials[number]] += promise->keyed[number];
        world->lone_receipts += number < extent->first && promise->keyed[number];
    }
    for (size_t i = receipts->first; i < receipts->end; i++)
        if (sb_receipt_head(receipts->items[i]).digest == (uint64_t)log &&
            sb_receipt_span(receipts->items[i], 0, &span))
            while (span.count--)
                balance[span.first++]--;
    for (uint64_t serial = 1; serial <= world->serial; serial++)
        world->stray_receipts += balance[serial] != 0;
    free(balance);
}

/* Compares a recovered log with the promise, which then becomes whatever was found. */
static void check_log(struct world *world, int log, const struct sb_log_state *state)
{
    struct promise *promise = &world->logs[log];
    struct sb_read read = {.key = key_of(log), .from = 1, .window = {7, SB_MIB}};
    uint64_t cursor = state->cursor_count ? state->cursors[0].next : 0;
    struct sb_error err;

    world->missing += overlap(promise->may_trim, UINT64_MAX, 1, promise->acknowledged);
    do {
        sb_run_clear(&read.run);
        assert_int_equal(world->tier->ops->read(world->tier, &read, &err), SB_OK);
        check_run(world, promise, &read.run);
        world->gaps += read.run.first > SB_MAX(read.from, state->extent.first);
        read.from = read.run.first + read.run.count;
        world->found += read.run.count;
        world->missing -=
            overlap(read.run.first, read.from, promise->may_trim, promise->acknowledged);
    } while (read.run.count);

    check_marks(world, promise, state);
    if (cursor != promise->cursor && cursor != promise->offered_cursor)
        world->broken = "a cursor moved";
    if (state->extent.first < promise->trimmed)
        world->broken = "trimmed events came back";
    promise->acknowledged = promise->offered = state->extent.next;
    promise->cursor = promise->offered_cursor = cursor;
}

/* Opens the tier, or opens it again, and checks it. False if the disk failed. */
static bool recover(struct world *world)
{
    const struct sb_durable_setup setup = {&world->sim->disk, &world->clock, &world->dice.random,
                                           8 * SB_DISK_BLOCK};
    struct sb_inventory inventory = {0};
    struct sb_error err;

    if (!world->tier)
        world->tier = sb_durable_tier_new(&setup);
    if (world->tier->ops->open(world->tier, &inventory, &err) != SB_OK)
        return false;

    world->found = 0;
    for (int log = 0; log < LOGS; log++) {
        struct sb_log_state state = {.extent = {.first = 1, .next = 1}};

        for (size_t i = 0; i < inventory.count; i++)
            if (inventory.logs[i].key.topic == key_of(log).topic)
                state = inventory.logs[i];
        check_log(world, log, &state);
        check_receipts(world, log, &state.extent, &inventory.receipts);
    }
    sb_inventory_free(&inventory);
    return true;
}

/* False if the disk failed. */
static bool work(struct world *world, int groups)
{
    bool going = recover(world);

    while (going && groups--)
        going = write_group(world, false);
    return going;
}

static void cut_power(struct world *world)
{
    stop_tier(world);
    sim_disk_cut_power(world->sim, &world->dice);
}

/* Cuts the power at a step of the workload, and twice more soon after, mostly within recovery.
 * Returns what was broken, or NULL. *reached is whether the workload had that many steps. */
static const char *crash_at(uint64_t seed, uint64_t step, const char *deaf_to, bool *reached)
{
    struct world *world = new_world(seed);

    world->sim->deaf_to = deaf_to;
    world->sim->fail_at = step;
    *reached = !work(world, 40);
    world->dice.state += step;
    for (int again = 0; again < 2; again++) {
        cut_power(world);
        world->sim->fail_at = world->sim->steps + 1 + roll(&world->dice, 40);
        work(world, 10);
    }
    cut_power(world);
    assert_true(recover(world));

    const char *broken = world->missing          ? "an acknowledged event was lost"
                         : world->gaps           ? "a torn write passed for corruption"
                         : world->stray_marks    ? "a mark was parted from its events"
                         : world->stray_receipts ? "a receipt was parted from its events"
                                                 : world->broken;
    free_world(world);
    return broken;
}

static void power_cut_at_any_step_loses_nothing_acknowledged(void **state)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        uint64_t step = 0;

        for (bool reached = true; reached;) {
            const char *broken = crash_at(seed, ++step, NULL, &reached);

            if (broken)
                fail_msg("seed %d, step %d: %s", (int)seed, (int)step, broken);
        }
        assert_true(step > 200);
    }
}

static void each_kind_of_sync_is_needed(void **state)
{
    static const char *const kinds[] = {"journal", ".seg", "/"};

    for (size_t i = 0; i < SB_COUNT(kinds); i++) {
        bool reached = true;
        uint64_t step = 0;

        while (reached && !crash_at(1, ++step, kinds[i], &reached))
            continue;
        if (!reached)
            fail_msg("nothing was lost without the syncs of %s", kinds[i]);
    }
}

static void failed_write_is_recovered_from_without_a_restart(void **state)
{
    for (uint64_t step = 1; step < 200; step++) {
        struct world *world = new_world(5);

        world->sim->fail_at = step;
        assert_false(work(world, 100));
        world->sim->fail_at = UINT64_MAX;
        assert_true(work(world, 5));
        cut_power(world);
        assert_true(recover(world));
        assert_int_equal(world->missing, 0);
        assert_int_equal(world->stray_marks + world->stray_receipts, 0);
        assert_null(world->broken);
        free_world(world);
    }
}

static void marks_and_receipts_outlive_the_segments_and_the_journal(void **state)
{
    struct world *world = new_world(8);

    for (int life = 0; life < 3; life++) {
        assert_true(work(world, 80));
        cut_power(world);
    }
    assert_true(recover(world));
    assert_int_not_equal(world->lone_marks, 0);
    assert_int_not_equal(world->lone_receipts, 0);
    assert_int_equal(world->stray_marks + world->stray_receipts, 0);
    free_world(world);
}

/* A stopped tier with some groups of appends, which with `checkpoint` only the segments hold. */
static struct world *filled_world(bool checkpoint)
{
    struct world *world = new_world(6);

    assert_true(recover(world));
    for (int i = 0; i < 3; i++)
        assert_true(write_group(world, true));
    if (checkpoint)
        assert_true(recover(world));
    stop_tier(world);
    return world;
}

/* Flips a byte at many offsets of a file. Returns the most events that one flip cost. */
static uint64_t worst_flip(bool checkpoint, const char *name)
{
    uint64_t worst = 0;

    for (size_t at = 0;; at += at < 200 ? 1 : 37) {
        struct world *world = filled_world(checkpoint);
        struct sb_buf *bytes = &sim_disk_find(world->sim, name)->bytes;
        bool inside = at < bytes->len;

        if (inside)
            bytes->data[at] ^= 0x10;
        assert_true(recover(world));
        assert_null(world->broken);
        worst = SB_MAX(worst, world->missing);
        free_world(world);
        if (!inside)
            return worst;
    }
}

static void flipped_byte_costs_at_most_its_frame(void **state)
{
    assert_in_range(worst_flip(true, ".seg"), 1, 3 * GROUP_MAX);
}

static void journal_and_segments_mend_each_other(void **state)
{
    assert_int_equal(worst_flip(false, "journal.1"), 0);

    struct world *world = filled_world(false);
    sim_disk_find(world->sim, "01-1-0-")->bytes.len = 0; /* That log's only segment. */
    assert_true(recover(world));
    assert_int_equal(world->missing, 0);
    free_world(world);
}

static void segments_alone_give_back_every_event(void **state)
{
    struct world *world = filled_world(true);

    sim_disk_find(world->sim, "journal.0")->listed = false;
    sim_disk_find(world->sim, "journal.1")->listed = false;
    assert_true(recover(world));
    assert_int_equal(world->found, world->serial);
    assert_int_equal(world->stray_marks + world->stray_receipts, 0);
    assert_null(world->broken);
    free_world(world);
}

static void idle_log_holds_no_descriptor(void **state)
{
    struct world *world = new_world(7);
    struct sb_error err;

    assert_true(work(world, 10));
    assert_true(world->sim->open_count > 2);
    world->now += 2 * SB_SECOND;
    assert_int_equal(world->tier->ops->tend(world->tier, &err), SB_OK);
    assert_int_equal(world->sim->open_count, 2); /* The journal's. */
    free_world(world);
}

static void newer_format_is_refused_and_left_untouched(void **state)
{
    struct world *world = filled_world(false);
    char *header = sim_disk_find(world->sim, "journal.1")->bytes.data;
    uint64_t steps = world->sim->steps;

    sb_put32(header + 8, 2);
    sb_put32(header + 28, sb_crc32c((struct sb_bytes){header, 28}));
    assert_false(recover(world));
    assert_int_equal(world->sim->steps, steps + 2); /* It has synced the journal. */
    free_world(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_cut_at_any_step_loses_nothing_acknowledged),
        cmocka_unit_test(each_kind_of_sync_is_needed),
        cmocka_unit_test(failed_write_is_recovered_from_without_a_restart),
        cmocka_unit_test(marks_and_receipts_outlive_the_segments_and_the_journal),
        cmocka_unit_test(flipped_byte_costs_at_most_its_frame),
        cmocka_unit_test(journal_and_segments_mend_each_other),
        cmocka_unit_test(segments_alone_give_back_every_event),
        cmocka_unit_test(idle_log_holds_no_descriptor),
        cmocka_unit_test(newer_format_is_refused_and_left_untouched),
    };

    sb_log_set_level(SB_ERROR + 1); /* Thousands of recoveries, each with something to say. */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
