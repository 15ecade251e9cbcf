#include "base/alloc.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *reserve;
static size_t reserve_bytes;
static atomic_bool is_short;

/* Takes the reserve out of so many bytes, if the system can spare them. */
static bool map_reserve(size_t bytes)
{
    char *space = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (space == MAP_FAILED)
        return false;
    reserve = space;
    reserve_bytes = SB_MIN(bytes, SB_RESERVE_BYTES);
    if (bytes > reserve_bytes)
        munmap(space + reserve_bytes, bytes - reserve_bytes);
    is_short = false;
    return true;
}

/* Asking for twice as much keeps the node from opening again with nothing to spare. But malloc may
 * never give back what a burst has left free, so that counts too. */
void sb_reserve_take(void)
{
    const size_t wanted = 2 * SB_RESERVE_BYTES, least = SB_RESERVE_BYTES / 8;

    pthread_mutex_lock(&lock);
    if (!reserve && !map_reserve(wanted) && is_short) {
        size_t unused = mallinfo2().fordblks / least * least;

        map_reserve(wanted - SB_MIN(unused, wanted - least));
    }
    pthread_mutex_unlock(&lock);
}

bool sb_memory_is_short(void)
{
    return is_short;
}

static void give_up_reserve(void)
{
    pthread_mutex_lock(&lock);
    if (reserve)
        munmap(reserve, reserve_bytes);
    reserve = NULL;
    is_short = true;
    pthread_mutex_unlock(&lock);
}

/* Not through the log, which would need memory. */
static void *last_try(void *memory, size_t size)
{
    if (memory)
        return memory;
    fprintf(stderr, "signalbox: out of memory: the system refuses %zu bytes more\n", size);
    abort();
}

void *sb_calloc(size_t count, size_t size)
{
    void *memory = calloc(SB_MAX(count, 1), size);

    if (memory)
        return memory;
    give_up_reserve();
    return last_try(calloc(SB_MAX(count, 1), size), count * size);
}

void *sb_realloc(void *old, size_t size)
{
    void *memory = realloc(old, SB_MAX(size, 1));

    if (memory)
        return memory;
    give_up_reserve();
    return last_try(realloc(old, SB_MAX(size, 1)), size);
}

char *sb_strdup(const char *text)
{
    return sb_strndup(text, strlen(text));
}

char *sb_strndup(const char *text, size_t len)
{
    len = strnlen(text, len);

    char *copy = sb_realloc(NULL, len + 1);
    copy[len] = '\0';
    return memcpy(copy, text, len);
}

void *sb_grow(void *array, size_t count, size_t size)
{
    /* The capacity is implied: it doubles whenever the count is a power of two. */
    if (count & (count - 1))
        return array;
    return sb_realloc(array, SB_MAX(count * 2, 1) * size);
}
