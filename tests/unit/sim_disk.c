#include "sim_disk.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

static struct sim_file *file_of(struct sb_disk *disk, int file)
{
    return &((struct sim_disk *)disk)->files[file];
}

static bool step_fails(struct sb_disk *disk)
{
    struct sim_disk *sim = (struct sim_disk *)disk;

    return ++sim->steps >= sim->fail_at;
}

static bool is_deaf(const struct sb_disk *disk, const char *name)
{
    const char *deaf_to = ((const struct sim_disk *)disk)->deaf_to;

    return deaf_to && strstr(name, deaf_to);
}

static void resize(struct sb_buf *buf, size_t len)
{
    if (len > buf->len)
        sb_buf_zeros(buf, len - buf->len);
    buf->len = len;
}

static void forget(struct sim_file *file)
{
    sb_buf_free(&file->bytes);
    sb_buf_free(&file->safe_bytes);
    sb_buf_free(&file->dirty);
    *file = (struct sim_file){0};
}

static int index_of(struct sb_disk *disk, const char *name)
{
    for (int i = 0; i < SIM_FILES; i++)
        if (file_of(disk, i)->listed && strcmp(file_of(disk, i)->name, name) == 0)
            return i;
    return -1;
}

static int sim_list(struct sb_disk *disk, sb_disk_visitor *visit, void *arg)
{
    for (int i = SIM_FILES; i--;)
        if (file_of(disk, i)->listed)
            visit(arg, file_of(disk, i)->name, file_of(disk, i)->bytes.len);
    return 0;
}

static int sim_open(struct sb_disk *disk, const char *name, bool create, int *file)
{
    *file = index_of(disk, name);
    if (*file < 0 && !create)
        return ENOENT;
    if (*file < 0) {
        if (step_fails(disk))
            return EIO;
        for (*file = 0; file_of(disk, *file)->name[0];)
            SB_ASSERT(++*file < SIM_FILES);
        sb_text_copy(file_of(disk, *file)->name, sizeof file_of(disk, 0)->name, sb_bytes_of(name));
        file_of(disk, *file)->listed = true;
    }
    ((struct sim_disk *)disk)->open_count++;
    return 0;
}

static void sim_close(struct sb_disk *disk, int file)
{
    ((struct sim_disk *)disk)->open_count--;
}

static int sim_read(struct sb_disk *disk, int file, uint64_t at, void *out, size_t len, size_t *got)
{
    const struct sb_buf *bytes = &file_of(disk, file)->bytes;

    *got = at < bytes->len ? SB_MIN(len, bytes->len - at) : 0;
    if (*got)
        memcpy(out, bytes->data + at, *got);
    return 0;
}

static void soil(struct sim_file *file, uint64_t from, uint64_t to)
{
    for (uint64_t block = from / SB_DISK_BLOCK; block * SB_DISK_BLOCK < to; block++) {
        resize(&file->dirty, SB_MAX(file->dirty.len, block + 1));
        file->dirty.data[block] = 1;
    }
}

static int sim_write(struct sb_disk *disk, int index, uint64_t at, const void *data, size_t len)
{
    struct sim_file *file = file_of(disk, index);

    if (step_fails(disk))
        return EIO;
    resize(&file->bytes, SB_MAX(file->bytes.len, at + len));
    memcpy(file->bytes.data + at, data, len);
    soil(file, at, at + len);
    return 0;
}

static int sim_truncate(struct sb_disk *disk, int index, uint64_t size)
{
    struct sim_file *file = file_of(disk, index);

    if (step_fails(disk))
        return EIO;
    soil(file, size, file->bytes.len);
    resize(&file->bytes, size);
    return 0;
}

static void sim_hurry(struct sb_disk *disk, int file, uint64_t at, uint64_t len)
{
}

static void make_safe(struct sim_file *file)
{
    file->safe_bytes.len = file->dirty.len = 0;
    sb_buf_add(&file->safe_bytes, file->bytes.data, file->bytes.len);
}

static int sim_sync(struct sb_disk *disk, int index)
{
    if (step_fails(disk))
        return EIO;
    if (!is_deaf(disk, file_of(disk, index)->name))
        make_safe(file_of(disk, index));
    return 0;
}

static int sim_uncache(struct sb_disk *disk, int file)
{
    return 0;
}

static int sim_remove(struct sb_disk *disk, const char *name)
{
    int index = index_of(disk, name);

    if (index < 0)
        return ENOENT;
    if (step_fails(disk))
        return EIO;
    file_of(disk, index)->listed = false;
    return 0;
}

static int sim_sync_folder(struct sb_disk *disk)
{
    if (step_fails(disk))
        return EIO;
    for (int i = 0; i < SIM_FILES && !is_deaf(disk, "/"); i++) {
        struct sim_file *file = file_of(disk, i);

        file->listed_safely = file->listed;
        if (file->name[0] && !file->listed)
            forget(file);
    }
    return 0;
}

struct sim_disk *sim_disk_new(void)
{
    static const struct sb_disk_ops ops = {sim_list,    sim_open,     sim_close,      sim_read,
                                           sim_write,   sim_truncate, sim_hurry,      sim_sync,
                                           sim_uncache, sim_remove,   sim_sync_folder};
    struct sim_disk *sim = SB_NEW(struct sim_disk);

    sim->disk = (struct sb_disk){.ops = &ops, .path = "simulated"};
    sim->fail_at = UINT64_MAX;
    return sim;
}

void sim_disk_free(struct sim_disk *sim)
{
    for (int i = 0; i < SIM_FILES; i++)
        forget(&sim->files[i]);
    free(sim);
}

static void lose_unsynced(struct sim_file *file, struct dice *dice)
{
    size_t least = SB_MIN(file->bytes.len, file->safe_bytes.len);
    size_t most = SB_MAX(file->bytes.len, file->safe_bytes.len);
    size_t len = roll(dice, 2) ? file->bytes.len : least + roll(dice, most - least + 1);

    resize(&file->bytes, most);
    resize(&file->safe_bytes, most);
    for (size_t block = 0; block < file->dirty.len && block * SB_DISK_BLOCK < most; block++) {
        size_t at = block * SB_DISK_BLOCK, size = SB_MIN(SB_DISK_BLOCK, most - at);
        uint64_t fate = file->dirty.data[block] ? roll(dice, 4) : 3;

        if (fate == 0)
            memcpy(file->bytes.data + at, file->safe_bytes.data + at, size);
        if (fate == 1)
            memset(file->bytes.data + at, (int)roll(dice, 256), 1 + roll(dice, size));
    }
    resize(&file->bytes, len);
    make_safe(file);
}

void sim_disk_cut_power(struct sim_disk *sim, struct dice *dice)
{
    SB_ASSERT(sim->open_count == 0);
    for (int i = 0; i < SIM_FILES; i++) {
        struct sim_file *file = &sim->files[i];

        if (file->listed != file->listed_safely)
            file->listed = roll(dice, 2);
    }
    for (int i = 0; i < SIM_FILES; i++) {
        struct sim_file *file = &sim->files[i];

        /* A name that was removed and made again belongs to one of the two files. */
        if (file->listed && index_of(&sim->disk, file->name) == i) {
            file->listed_safely = true;
            lose_unsynced(file, dice);
        } else if (file->name[0]) {
            forget(file);
        }
    }
    sim->fail_at = UINT64_MAX;
}

struct sim_file *sim_disk_find(struct sim_disk *sim, const char *part)
{
    for (int i = 0; i < SIM_FILES; i++)
        if (sim->files[i].listed && strstr(sim->files[i].name, part))
            return &sim->files[i];
    return NULL;
}
