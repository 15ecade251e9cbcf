#include "sim_sqlite.h"

#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"

struct sim_sqlite sim_sqlite;

/* A file as of its last sync. */
struct image {
    char path[PATH_MAX];
    struct sb_buf bytes;
};

static struct sb_map images; /* By path. */
static sqlite3_vfs *real_vfs;
static sqlite3_mem_methods real_memory;

/* The real file keeps its own struct, and is given a copy of its methods with some replaced. */
struct extra {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    struct image *image;
};

static struct extra *extra_of(sqlite3_file *file)
{
    return (struct extra *)(void *)((char *)file + real_vfs->szOsFile);
}

static bool fails(enum sim_call call)
{
    if (++sim_sqlite.calls == sim_sqlite.fail_at)
        sim_sqlite.failed = call;
    return sim_sqlite.calls == sim_sqlite.fail_at ||
           (sim_sqlite.halt_at && sim_sqlite.calls >= sim_sqlite.halt_at);
}

static int sim_read(sqlite3_file *file, void *out, int len, sqlite3_int64 at)
{
    return fails(SIM_READ) ? SQLITE_IOERR_READ : extra_of(file)->real->xRead(file, out, len, at);
}

static int sim_write(sqlite3_file *file, const void *data, int len, sqlite3_int64 at)
{
    if (!fails(SIM_WRITE))
        return extra_of(file)->real->xWrite(file, data, len, at);
    if (len > 1)
        extra_of(file)->real->xWrite(file, data, len / 2, at);
    return SQLITE_FULL;
}

static int sim_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return fails(SIM_TRUNCATE) ? SQLITE_IOERR_TRUNCATE
                               : extra_of(file)->real->xTruncate(file, size);
}

static int sim_sync(sqlite3_file *file, int flags)
{
    const sqlite3_io_methods *real = extra_of(file)->real;
    struct sb_buf *bytes = &extra_of(file)->image->bytes;
    sqlite3_int64 size = 0;

    if (fails(SIM_SYNC)) {
        real->xTruncate(file, (sqlite3_int64)bytes->len);
        for (size_t at = 0; at < bytes->len; at += SB_DISK_BLOCK)
            real->xWrite(file, bytes->data + at, (int)SB_MIN(SB_DISK_BLOCK, bytes->len - at),
                         (sqlite3_int64)at);
        return SQLITE_IOERR_FSYNC;
    }
    real->xFileSize(file, &size);
    bytes->len = 0;
    return size ? real->xRead(file, sb_buf_zeros(bytes, (size_t)size), (int)size, 0) : SQLITE_OK;
}

static int sim_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *got)
{
    struct extra *extra = extra_of(file);

    file->pMethods = NULL;
    if (fails(SIM_OPEN))
        return SQLITE_CANTOPEN;

    int code = real_vfs->xOpen(real_vfs, path, file, flags, got);
    if (code != SQLITE_OK || !path)
        return code;
    *extra =
        (struct extra){*file->pMethods, file->pMethods, sb_map_get(&images, path, strlen(path))};
    if (!extra->image) {
        extra->image = SB_NEW(struct image);
        snprintf(extra->image->path, PATH_MAX, "%s", path);
        sb_map_put(&images, path, strlen(path), extra->image);
    }
    extra->methods.xRead = sim_read;
    extra->methods.xWrite = sim_write;
    extra->methods.xTruncate = sim_truncate;
    extra->methods.xSync = sim_sync;
    file->pMethods = &extra->methods;
    return SQLITE_OK;
}

static int sim_delete(sqlite3_vfs *vfs, const char *path, int sync_folder)
{
    struct image *image = sb_map_get(&images, path, strlen(path));

    if (fails(SIM_REMOVE))
        return SQLITE_IOERR_DELETE;
    if (image)
        image->bytes.len = 0;
    return real_vfs->xDelete(real_vfs, path, 0);
}

static bool is_refused(void)
{
    return ++sim_sqlite.allocations == sim_sqlite.refuse_at;
}

static void *sim_malloc(int size)
{
    return is_refused() ? NULL : real_memory.xMalloc(size);
}

static void *sim_realloc(void *old, int size)
{
    return is_refused() ? NULL : real_memory.xRealloc(old, size);
}

void sim_sqlite_install(void)
{
    static sqlite3_vfs vfs;

    assert_int_equal(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory), SQLITE_OK);

    sqlite3_mem_methods memory = real_memory;
    memory.xMalloc = sim_malloc;
    memory.xRealloc = sim_realloc;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &memory), SQLITE_OK);

    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "simulated";
    vfs.szOsFile += sizeof(struct extra);
    vfs.xOpen = sim_open;
    vfs.xDelete = sim_delete;
    assert_int_equal(sqlite3_vfs_register(&vfs, 1), SQLITE_OK);
}

static void delete_beside(const struct image *image, const char *suffix)
{
    char path[PATH_MAX + sizeof "-spare"];

    snprintf(path, sizeof path, "%s%s", image->path, suffix);
    unlink(path);
}

void sim_sqlite_cut_power(void)
{
    SB_MAP_EACH (entry, &images) {
        const struct image *image = sb_map_value(entry);
        int fd = open(image->path, O_WRONLY | O_CLOEXEC);

        delete_beside(image, "-shm"); /* It is never synced. */
        if (fd < 0)
            continue;
        assert_int_equal(write(fd, sb_buf_bytes(&image->bytes).data, image->bytes.len),
                         image->bytes.len);
        assert_int_equal(ftruncate(fd, (off_t)image->bytes.len), 0);
        close(fd);
    }
}

void sim_sqlite_delete_files(void)
{
    SB_MAP_EACH (entry, &images) {
        struct image *image = sb_map_value(entry);

        delete_beside(image, "-shm");
        delete_beside(image, "-spare");
        unlink(image->path);
        sb_buf_free(&image->bytes);
        free(image);
    }
    sb_map_free(&images);
}
