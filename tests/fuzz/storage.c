/* The durable tier's recovery and reading, on files that have been damaged or forged.
 *
 * The real tier writes a few frames of each kind to a simulated disk. The input is a list of edits
 * to them: a byte for how, one for the frame, two for the place, and one for the new value. A
 * forgery gets new checksums, and so reaches the code behind them.
 *
 * Whatever the edits, the tier must open, take a write, and give only whole records. A forgery can
 * tell it a well-formed lie, such as that all has been removed. Without one, it must keep what it
 * is given next, and each event that it gives must be the one that was stored under that number.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "store/journal/durable.h"
#include "store/journal/segment.h"
#include "tests/unit/support/sim_disk.h"

enum { LOGS = 2, GROUPS = 4, EVENTS_IN_BATCH = 2, EDITS_MAX = 8 };
enum how { DAMAGE, CUT_FILE, REMOVE_FILE, FORGE_BODY, FORGE_WORD, FORGE_LENGTH, FORGE_HEAD, HOWS };

struct place {
    int file;
    uint64_t salt;
    struct sb_frame frame; /* Its body has only a length. */
};

static struct sim_disk *original;
static struct place *places;
static size_t place_count;

static int64_t no_time(const struct sb_clock *clock)
{
    return 0;
}

static struct sb_tier *open_tier(struct sim_disk *sim, struct dice *dice, struct sb_inventory *out)
{
    static const struct sb_clock clock = {no_time, no_time};
    struct sb_tier *tier = sb_durable_tier_new(
        &(struct sb_durable_setup){&sim->disk, &clock, &dice->random, 3 * SB_DISK_BLOCK});
    struct sb_error err;

    *out = (struct sb_inventory){0};
    SB_ASSERT(tier->ops->open(tier, out, &err) == SB_OK);
    return tier;
}

/* An event's time is the number that it is meant to get, and its payload is its topic's id. */
static void add_record(struct sb_buf *records, const struct sb_log_key *key, uint64_t number)
{
    struct sb_event event = {.time = (int64_t)number,
                             .path = "t",
                             .publisher = "p",
                             .sender = "",
                             .origin = "",
                             .payload = {(const char *)&key->topic, sizeof key->topic}};

    sb_event_encode(&event, records);
}

/* Returns the first event's number. */
static uint64_t append(struct sb_tier *tier, struct sb_log_key key, uint64_t number)
{
    struct sb_span span = {0, EVENTS_IN_BATCH, SB_DURABLE};
    struct sb_buf records = {0};
    struct sb_error err;

    for (int i = 0; i < EVENTS_IN_BATCH; i++)
        add_record(&records, &key, number + (uint64_t)i);

    struct sb_write cursor = {.kind = SB_WRITE_CURSOR, .key = key, .cursor = {7, number}};
    struct sb_write write = {.next = &cursor,
                             .key = key,
                             .batch = sb_batch_new(&records),
                             .unit_bytes = 400,
                             .mark = {.link = 1, .position = {9, number}},
                             .receipt = sb_receipt_new(&(struct sb_receipt_head){0}, &span, 1),
                             .receipts_kept = SB_RECEIPTS_MAX};

    SB_ASSERT(tier->ops->write(tier, &write, &err) == SB_OK);
    sb_receipt_unref(write.receipt);
    sb_batch_unref(write.batch);
    return write.first;
}

static struct sb_log_key key_of(uint64_t log)
{
    return (struct sb_log_key){.topic = 1 + log, .priority = SB_NORMAL};
}

static void find_frames(int index)
{
    struct sb_frame_file file = {
        .disk = &original->disk, .is_well_formed = sb_frame_suits_journal, .file = index};
    struct sb_frame_scan scan = {.frames = &file, .limit = UINT64_MAX};
    struct sb_frame frame;
    struct sb_error err;
    uint64_t number;
    bool is_journal = strstr(original->files[index].name, "journal");

    sb_header_read(&file, is_journal ? "SBJOURNL" : SB_SEGMENT_MAGIC, &number, &err);
    while (sb_frame_scan_next(&scan, &frame, &err) == SB_OK)
        SB_PUSH(places, place_count, (struct place){index, file.salt, frame});
    sb_frame_scan_free(&scan);
}

static void write_original(void)
{
    struct dice dice = dice_seeded(1);
    struct sb_inventory inventory;
    struct sb_tier *tier = open_tier(original = sim_disk_new(), &dice, &inventory);

    for (uint64_t group = 0; group < GROUPS; group++)
        for (uint64_t log = 0; log < LOGS; log++)
            append(tier, key_of(log), 1 + group * EVENTS_IN_BATCH);
    tier->ops->close(tier);
    for (int i = 0; original->files[i].listed; i++)
        find_frames(i);
}

static void forge(struct sb_buf *file, struct place place, enum how how, size_t at, int8_t value)
{
    struct sb_frame *frame = &place.frame;
    char *head = file->data + frame->offset, *body = head + SB_FRAME_HEAD;

    frame->body.data = body;
    if (how == FORGE_BODY)
        body[at % frame->body.len] = value;
    else if (how == FORGE_WORD)
        sb_put64(body + at % (frame->body.len - 7), (uint64_t)(int64_t)value);
    else if (how == FORGE_LENGTH)
        frame->body.len = at % frame->body.len;
    else if (at % 4 == 0)
        frame->type = (uint8_t)value;
    else if (at % 4 == 1)
        frame->count = (uint32_t)(int32_t)value;
    else
        *(at % 4 == 2 ? &frame->number : &frame->synced) = (uint64_t)(int64_t)value;
    frame->body_crc = sb_crc32c(frame->body);
    sb_frame_seal(frame, place.salt, head);
}

/* Returns whether it was a forgery. */
static bool edit(struct sim_disk *sim, struct sb_bytes *input)
{
    enum how how = take_number(input, 1) % HOWS;
    struct place place = places[take_number(input, 1) % place_count];
    size_t at = take_number(input, 2);
    int8_t value = (int8_t)take_number(input, 1);
    struct sim_file *file = &sim->files[place.file];
    size_t size = SB_FRAME_HEAD + place.frame.body.len, end = place.frame.offset + size;

    if (end > file->bytes.len || (how >= FORGE_BODY && place.frame.body.len < sizeof(uint64_t)))
        return false;
    if (how == DAMAGE) /* The frame, or else the file's header. */
        file->bytes.data[at < 2 * size ? end - 1 - at / 2 : at % SB_HEADER_SIZE] = value;
    else if (how == CUT_FILE)
        file->bytes.len = end - at % size;
    else if (how == REMOVE_FILE)
        file->listed = false;
    else
        forge(&file->bytes, place, how, at, value);
    return how >= FORGE_BODY;
}

static void check_run(const struct sb_read *read, bool genuine)
{
    struct sb_run_walk walk = {.run = &read->run};
    struct sb_buf records = {0}, wanted = {0};
    struct sb_event event;
    uint32_t count = 0;

    for (; sb_run_next(&walk, &event); count++) {
        sb_event_encode(&event, &records);
        add_record(&wanted, &read->key, read->run.first + count);
    }
    SB_ASSERT(count == read->run.count && records.len == read->run.bytes);
    SB_ASSERT(!genuine || same_bytes(sb_buf_bytes(&records), sb_buf_bytes(&wanted)));
    sb_buf_free(&records);
    sb_buf_free(&wanted);
}

/* Reads to the log's end. Returns how many events it found. */
static uint64_t read_log(struct sb_tier *tier, struct sb_log_key key, uint64_t from, bool genuine)
{
    struct sb_read read = {.key = key, .from = from, .window = {3, SB_MIB}};
    struct sb_error err;

    for (uint64_t found = 0;; sb_run_clear(&read.run)) {
        SB_ASSERT(tier->ops->read(tier, &read, &err) == SB_OK);
        if (read.run.count == 0)
            return found;
        SB_ASSERT(read.run.first >= read.from);
        check_run(&read, genuine);
        found += read.run.count;
        read.from = read.run.first + read.run.count;
    }
}

void fuzz_storage(struct sb_bytes input)
{
    struct dice dice = dice_seeded(2);
    struct sb_inventory inventory;
    bool forged = false, edited = input.len > 0;

    if (!original)
        write_original();

    struct sim_disk *sim = sim_disk_copy(original);
    for (int i = 0; i < EDITS_MAX && input.len; i++)
        forged |= edit(sim, &input);
    for (int i = 0; original->files[i].listed; i++)
        sim_file_settle(&sim->files[i]);

    struct sb_tier *tier = open_tier(sim, &dice, &inventory);
    for (size_t i = 0; i < inventory.count; i++) {
        const struct sb_log_state *log = &inventory.logs[i];
        uint64_t found = read_log(tier, log->key, log->extent.first, !forged);

        SB_ASSERT(log->key.priority < SB_PRIORITIES && log->extent.first <= log->extent.next);
        SB_ASSERT(edited || found == (uint64_t)GROUPS * EVENTS_IN_BATCH);
    }
    sb_inventory_free(&inventory);

    uint64_t first = append(tier, key_of(0), 1);
    tier->ops->close(tier);
    tier = open_tier(sim, &dice, &inventory);
    SB_ASSERT(read_log(tier, key_of(0), first, false) >= EVENTS_IN_BATCH || forged);
    sb_inventory_free(&inventory);
    tier->ops->close(tier);
    sim_disk_free(sim);
}
