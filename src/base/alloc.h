/* alloc.h - memory allocation that never returns NULL, and reference counts.
 *
 * When the system refuses an allocation, a reserve is freed and the allocation is tried again. The
 * node then refuses new events until it has the reserve back. If the reserve was not enough, the
 * process aborts, and the next start recovers as from any crash.
 */
#ifndef SB_BASE_ALLOC_H
#define SB_BASE_ALLOC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define SB_NEVER_NULL __attribute__((returns_nonnull))

void *sb_calloc(size_t count, size_t size) SB_NEVER_NULL;
void *sb_realloc(void *old, size_t size) SB_NEVER_NULL;
char *sb_strdup(const char *text) SB_NEVER_NULL;
char *sb_strndup(const char *text, size_t len) SB_NEVER_NULL;

/* Returns the array with space for one element more than count. The array must have been grown
 * by this call alone, from NULL; count may have gone down in between. */
void *sb_grow(void *array, size_t count, size_t size) SB_NEVER_NULL;

/* The reserve is address space that is never touched, so it costs no resident memory. */
#define SB_RESERVE_BYTES ((size_t)64 << 20)

/* Takes the reserve, unless it is held or twice as much cannot be spared. It is smaller if most of
 * that lies free within malloc. Any thread. */
void sb_reserve_take(void);

/* From an allocation that failed until the reserve has been taken again. */
bool sb_memory_is_short(void);

#define SB_NEW(type) ((type *)sb_calloc(1, sizeof(type)))

/* Appends to an array that has a count beside it. */
#define SB_PUSH(array, count, ...)                                                                 \
    do {                                                                                           \
        (array) = sb_grow(array, count, sizeof *(array));                                          \
        (array)[(count)++] = __VA_ARGS__;                                                          \
    } while (0)

/* The struct that holds *pointer as its member. */
#define SB_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline void sb_ref_take(atomic_uint *refs)
{
    atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* True for the last holder, who must free the object. */
static inline bool sb_ref_drop(atomic_uint *refs)
{
    return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

#endif
