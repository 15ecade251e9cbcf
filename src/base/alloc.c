#include "base/alloc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *reserve;
static atomic_bool is_short;

/* Asking for twice as much keeps the node from opening again with nothing to spare. */
void sb_reserve_take(void)
{
    pthread_mutex_lock(&lock);
    char *room = reserve ? MAP_FAILED
                         : mmap(NULL, 2 * SB_RESERVE_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) {
        munmap(room + SB_RESERVE_BYTES, SB_RESERVE_BYTES);
        reserve = room;
        is_short = false;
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
        munmap(reserve, SB_RESERVE_BYTES);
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
