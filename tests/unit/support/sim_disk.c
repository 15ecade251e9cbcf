#include "sim_disk.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

static struct sim_disk *sim_of(struct sb_disk *disk)
{
    return (struct sim_disk *)disk;
}

enum luck { WORKS, FAILS, HALTED };

static enum luck luck_of(struct sim_disk *sim, enum sim_call call)
{
    if (call >= SIM_CREATE && ++sim->steps >= sim->halt_at)
        return HALTED;
    if (++sim->calls != sim->fail_at)
        return WORKS;
    sim->failed = call;
    return FAILS;
}

static void lengthen(struct sb_buf *buf, size_t len)
{
    if (len > buf->len)
        sb_buf_zeros(buf, len - buf->len);
}

static void assign(struct sb_buf *to, const struct sb_buf *from, size_t len)
{
    to->len = 0;
    sb_buf_add(to, from->data, SB_MIN(from->len, len));
    lengthen(to, len);
}

static void forget(struct sim_file *file)
{
    sb_buf_free(&file->bytes);
    sb_buf_free(&file->platter);
    sb_buf_free(&file->dirty);
    *file = (struct sim_file){0};
}

/* What reaches the platter */

/* Of a range that lies within the file's blocks. What is past the file's end becomes zeros. */
static void write_out(struct sim_file *file, size_t at, size_t len)
{
    size_t held = at < file->bytes.len ? SB_MIN(len, file->bytes.len - at) : 0;

    lengthen(&file->platter, at + len);
    if (held)
        memcpy(file->platter.data + at, file->bytes.data + at, held);
    memset(file->platter.data + at + held, 0, len - held);
}

static void write_junk(struct sim_file *file, size_t at, struct dice *dice)
{
    lengthen(&file->platter, at + SIM_SECTOR);
    for (size_t i = 0; i < SIM_SECTOR; i += sizeof(uint64_t))
        sb_put64(file->platter.data + at + i, roll(dice, UINT64_MAX));
}

enum fate { WRITTEN, DROPPED, TORN, GARBLED, FATES };

static void write_block(struct sim_file *file, size_t block, enum fate fate, struct dice *dice)
{
    size_t start = block * SB_DISK_BLOCK;

    if (fate == WRITTEN)
        write_out(file, start, SB_DISK_BLOCK);
    for (size_t at = start; fate >= TORN && at < start + SB_DISK_BLOCK; at += SIM_SECTOR) {
        if (fate == GARBLED && roll(dice, 3) == 0)
            write_junk(file, at, dice);
        else if (roll(dice, 2))
            write_out(file, at, SIM_SECTOR);
    }
    file->dirty.data[block] = 0;
}

/* Half the time all of a file's blocks fare alike, or a long file would never be whole. */
static void write_carelessly(struct sim_file *file, struct dice *dice)
{
    uint64_t common = roll(dice, 4);

    for (size_t block = 0; block < file->dirty.len; block++)
        if (file->dirty.data[block])
            write_block(file, block, common <= DROPPED ? common : roll(dice, FATES), dice);
}

static void soil(struct sim_disk *sim, struct sim_file *file, uint64_t from, uint64_t to)
{
    for (uint64_t block = from / SB_DISK_BLOCK; block * SB_DISK_BLOCK < to; block++) {
        lengthen(&file->dirty, block + 1);
        if (file->dirty.data[block] && roll(&sim->dice, 4) == 0) /* The kernel had not waited. */
            write_block(file, block, WRITTEN, NULL);
        file->dirty.data[block] = 1;
    }
}

/* Has reads show the platter, wherever nothing waits to be written. */
static void drop_cache(struct sim_file *file)
{
    lengthen(&file->platter, file->bytes.len);
    for (size_t at = 0; at < file->bytes.len; at += SB_DISK_BLOCK)
        if (at / SB_DISK_BLOCK >= file->dirty.len || !file->dirty.data[at / SB_DISK_BLOCK])
            memcpy(file->bytes.data + at, file->platter.data + at,
                   SB_MIN(SB_DISK_BLOCK, file->bytes.len - at));
}

/* The operations */

static int index_of(const struct sim_disk *sim, const char *name)
{
    for (int i = 0; i < SIM_FILES; i++)
        if (sim->files[i].listed && strcmp(sim->files[i].name, name) == 0)
            return i;
    return -1;
}

static int sim_list(struct sb_disk *disk, sb_disk_visitor *visit, void *arg)
{
    struct sim_disk *sim = sim_of(disk);

    if (luck_of(sim, SIM_LIST) != WORKS)
        return EIO;
    for (int i = SIM_FILES; i--;)
        if (sim->files[i].listed)
            visit(arg, sim->files[i].name, sim->files[i].bytes.len);
    return 0;
}

static int sim_open(struct sb_disk *disk, const char *name, bool create, int *file)
{
    struct sim_disk *sim = sim_of(disk);

    *file = index_of(sim, name);
    if (*file < 0 && !create)
        return ENOENT;
    if (luck_of(sim, *file < 0 ? SIM_CREATE : SIM_OPEN) != WORKS)
        return EMFILE;
    if (*file < 0) {
        for (*file = 0; sim->files[*file].name[0];)
            SB_ASSERT(++*file < SIM_FILES);
        sb_text_copy(sim->files[*file].name, sizeof sim->files->name, sb_bytes_of(name));
        sim->files[*file].listed = true;
    }
    sim->open_count++;
    return 0;
}

static void sim_close(struct sb_disk *disk, int file)
{
    sim_of(disk)->open_count--;
}

static int sim_read(struct sb_disk *disk, int file, uint64_t at, void *out, size_t len, size_t *got)
{
    const struct sb_buf *bytes = &sim_of(disk)->files[file].bytes;

    *got = 0;
    if (luck_of(sim_of(disk), SIM_READ) != WORKS)
        return EIO;
    *got = at < bytes->len ? SB_MIN(len, bytes->len - at) : 0;
    if (*got)
        memcpy(out, bytes->data + at, *got);
    return 0;
}

static int sim_write(struct sb_disk *disk, int index, uint64_t at, const void *data, size_t len)
{
    struct sim_disk *sim = sim_of(disk);
    struct sim_file *file = &sim->files[index];
    enum luck luck = luck_of(sim, SIM_WRITE);

    if (luck != WORKS) {
        uint64_t end = (at + roll(&sim->dice, len + 1)) / SIM_SECTOR * SIM_SECTOR;

        len = end > at && sim->steps <= sim->halt_at ? end - at : 0;
    }
    if (len) {
        soil(sim, file, at, at + len);
        lengthen(&file->bytes, at + len);
        memcpy(file->bytes.data + at, data, len);
    }
    return luck == WORKS ? 0 : ENOSPC;
}

static int sim_write_blocks(struct sb_disk *disk, int index, uint64_t at, const void *data,
                            size_t len)
{
    SB_ASSERT((at | len | (uintptr_t)data) % SB_DISK_BLOCK == 0);
    return sim_write(disk, index, at, data, len);
}

static int sim_truncate(struct sb_disk *disk, int index, uint64_t size)
{
    struct sim_file *file = &sim_of(disk)->files[index];

    if (luck_of(sim_of(disk), SIM_TRUNCATE) != WORKS)
        return EIO;
    soil(sim_of(disk), file, size, file->bytes.len);
    lengthen(&file->bytes, size);
    file->bytes.len = size;
    return 0;
}

static void sim_hurry(struct sb_disk *disk, int file, uint64_t at, uint64_t len)
{
}

static int sim_sync(struct sb_disk *disk, int index)
{
    struct sim_disk *sim = sim_of(disk);
    struct sim_file *file = &sim->files[index];
    enum luck luck = luck_of(sim, SIM_SYNC);

    if (luck == FAILS) {
        write_carelessly(file, &sim->dice);
        if (roll(&sim->dice, 2))
            drop_cache(file);
    }
    if (luck != WORKS)
        return EIO;
    if (sim->ignores_sync && sim->ignores_sync())
        return 0;
    for (size_t block = 0; block < file->dirty.len; block++)
        if (file->dirty.data[block])
            write_block(file, block, WRITTEN, NULL);
    file->safe_len = file->bytes.len;
    return 0;
}

static int sim_uncache(struct sb_disk *disk, int file)
{
    if (luck_of(sim_of(disk), SIM_READ) != WORKS)
        return EIO;
    drop_cache(&sim_of(disk)->files[file]);
    return 0;
}

static void sim_evict(struct sb_disk *disk, const char *name)
{
    int index = index_of(sim_of(disk), name);

    if (index >= 0)
        sim_of(disk)->files[index].evictions++;
}

static int sim_remove(struct sb_disk *disk, const char *name)
{
    int index = index_of(sim_of(disk), name);

    if (index < 0)
        return ENOENT;
    if (luck_of(sim_of(disk), SIM_REMOVE) != WORKS)
        return EIO;
    sim_of(disk)->files[index].listed = false;
    return 0;
}

static int sim_sync_folder(struct sb_disk *disk)
{
    struct sim_disk *sim = sim_of(disk);

    if (luck_of(sim, SIM_SYNC_FOLDER) != WORKS)
        return EIO;
    if (sim->ignores_sync && sim->ignores_sync())
        return 0;
    for (struct sim_file *file = sim->files; file < sim->files + SIM_FILES; file++) {
        file->listed_safely = file->listed;
        if (file->name[0] && !file->listed)
            forget(file);
    }
    return 0;
}

/* The test's side */

struct sim_disk *sim_disk_new(void)
{
    static const struct sb_disk_ops ops = {
        sim_list,  sim_open, sim_close,   sim_read,  sim_write,  sim_write_blocks, sim_truncate,
        sim_hurry, sim_sync, sim_uncache, sim_evict, sim_remove, sim_sync_folder};
    struct sim_disk *sim = SB_NEW(struct sim_disk);

    sim->disk = (struct sb_disk){.ops = &ops, .path = "simulated"};
    sim_disk_repair(sim);
    return sim;
}

static struct sb_buf copy_of(const struct sb_buf *buf)
{
    struct sb_buf copy = {0};

    assign(&copy, buf, buf->len);
    return copy;
}

struct sim_disk *sim_disk_copy(const struct sim_disk *sim)
{
    struct sim_disk *copy = sb_realloc(NULL, sizeof *copy);

    *copy = *sim;
    for (struct sim_file *file = copy->files; file < copy->files + SIM_FILES; file++) {
        if (!file->name[0])
            continue;
        file->bytes = copy_of(&file->bytes);
        file->platter = copy_of(&file->platter);
        file->dirty = copy_of(&file->dirty);
    }
    return copy;
}

void sim_disk_free(struct sim_disk *sim)
{
    for (int i = 0; i < SIM_FILES; i++)
        if (sim->files[i].name[0])
            forget(&sim->files[i]);
    free(sim);
}

void sim_disk_repair(struct sim_disk *sim)
{
    sim->halt_at = sim->fail_at = UINT64_MAX;
}

static void lose_unsynced(struct sim_file *file, struct dice *dice)
{
    size_t least = SB_MIN(file->bytes.len, file->safe_len);
    size_t most = SB_MAX(file->bytes.len, file->safe_len);
    size_t lengths[] = {least, most, most, least + roll(dice, most - least + 1)};

    write_carelessly(file, dice);
    assign(&file->bytes, &file->platter, lengths[roll(dice, SB_COUNT(lengths))]);
    file->platter.len = SB_MIN(file->platter.len, file->bytes.len);
    file->safe_len = file->bytes.len;
}

void sim_disk_cut_power(struct sim_disk *sim)
{
    SB_ASSERT(sim->open_count == 0);
    for (struct sim_file *file = sim->files; file < sim->files + SIM_FILES; file++)
        if (file->name[0] && !(file->listed && file->listed_safely))
            file->listed = roll(&sim->dice, 2);
    for (int i = 0; i < SIM_FILES; i++) {
        struct sim_file *file = &sim->files[i];

        /* A name that was removed and made again belongs to one of the two files. */
        if (file->listed && index_of(sim, file->name) == i) {
            file->listed_safely = true;
            lose_unsynced(file, &sim->dice);
        } else if (file->name[0]) {
            forget(file);
        }
    }
    sim_disk_repair(sim);
}

struct sim_file *sim_disk_find(struct sim_disk *sim, const char *part)
{
    for (int i = 0; i < SIM_FILES; i++)
        if (sim->files[i].listed && strstr(sim->files[i].name, part))
            return &sim->files[i];
    return NULL;
}

void sim_file_settle(struct sim_file *file)
{
    assign(&file->platter, &file->bytes, file->bytes.len);
    file->safe_len = file->bytes.len;
    file->dirty.len = 0;
    if (!file->listed)
        forget(file);
}
