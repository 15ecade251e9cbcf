#include "store/sql/spare.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"

/* A transaction logs each page at most once, and the largest trim about 8 MiB of them. */
#define SPARE_MIN (256 * SB_KIB)
#define SPARE_MAX (12 * SB_MIB)
#define RESERVE_MAX SB_MIB
#define STEP_MIN (16 * SB_KIB)

static const char *spare_of(const char *path, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s-spare", path);
    return out;
}

static uint64_t size_of(const char *path)
{
    struct stat found;

    return stat(path, &found) == 0 ? (uint64_t)found.st_size : 0;
}

static uint64_t wanted_for(const char *path)
{
    return SB_MIN(SPARE_MIN + size_of(path) / SPARE_MIN * SPARE_MIN * 9 / 8, SPARE_MAX);
}

static uint64_t reserve_for(const char *path)
{
    return SB_MIN(wanted_for(path), RESERVE_MAX);
}

void sb_spare_keep(const char *path)
{
    char spare[PATH_MAX];
    uint64_t held = size_of(spare_of(path, spare)), wanted = wanted_for(path) + reserve_for(path);
    int fd = held == wanted ? -1 : open(spare, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0)
        return;
    if (held > wanted && ftruncate(fd, (off_t)wanted) == 0)
        held = wanted;
    for (uint64_t step = SPARE_MAX; held < wanted && step >= STEP_MIN;) {
        uint64_t more = SB_MIN(step, wanted - held);

        if (fallocate(fd, 0, (off_t)held, (off_t)more) == 0)
            held += more;
        else
            step = more / 2;
    }
    close(fd);
}

bool sb_spare_lend(const char *path)
{
    char spare[PATH_MAX];
    struct statvfs volume;

    if (statvfs(spare_of(path, spare), &volume) != 0 ||
        volume.f_bavail * volume.f_frsize >= wanted_for(path))
        return false;

    uint64_t reserve = reserve_for(path);
    return truncate(spare, size_of(spare) >= 2 * reserve ? (off_t)reserve : 0) == 0;
}

bool sb_spare_exists(const char *path)
{
    char spare[PATH_MAX];

    return access(spare_of(path, spare), F_OK) == 0;
}
