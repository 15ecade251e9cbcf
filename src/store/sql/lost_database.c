#include "store/sql/lost_database.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "store/sql/spare.h"

/* The start of the log's index, as sqlite.org/walformat.html gives it, in 32-bit words. */
enum { INDEX_VERSION = 3007000, AT_VERSION = 0, AT_PAGES = 4, AT_MOVED = 24, WORDS = 25 };
enum { OPEN_LOCK_BYTE = 128 }; /* Whoever has the index open holds a lock on it. */

/* A spare is made only once a node is running on its database. */
static bool is_lost(const char *path)
{
    struct stat found;

    return (stat(path, &found) != 0 || found.st_size == 0) && sb_spare_exists(path);
}

/* Closing the index would drop the locks of any connection that this process has to it. */
static bool is_first_time(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct sb_map seen;

    pthread_mutex_lock(&lock);
    bool first = !sb_map_put(&seen, path, strlen(path), &seen);
    pthread_mutex_unlock(&lock);
    return first;
}

/* The index is never synced, so one from before the machine started may say anything. */
static bool is_from_this_boot(int fd)
{
    struct timespec uptime;
    struct stat found;

    return fstat(fd, &found) == 0 && clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 &&
           found.st_mtime > time(NULL) - uptime.tv_sec;
}

static uint32_t log_pages(const char *path)
{
    struct flock probe = {.l_type = F_WRLCK, .l_start = OPEN_LOCK_BYTE, .l_len = 1};
    uint32_t words[WORDS];
    char index[PATH_MAX];

    snprintf(index, sizeof index, "%s-shm", path);

    int fd = open(index, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;

    bool is_left_over = fcntl(fd, F_OFD_GETLK, &probe) == 0 && probe.l_type == F_UNLCK &&
                        is_from_this_boot(fd) && read(fd, words, sizeof words) == sizeof words &&
                        words[AT_VERSION] == INDEX_VERSION;
    close(fd);
    return is_left_over && words[AT_PAGES] > words[AT_MOVED] ? words[AT_PAGES] : 0;
}

struct sb_lost_database sb_lost_database_of(const char *path)
{
    return (struct sb_lost_database){is_lost(path), is_first_time(path) ? log_pages(path) : 0};
}
