/* operation_state.h - holds what one operation keeps while its call waits, so that the call's own
 * struct needs no member for it.
 *
 * The operation describes its private struct with an sb_state_type. The call only frees it at the
 * end.
 */
#ifndef SB_API_OPERATION_STATE_H
#define SB_API_OPERATION_STATE_H

#include <stddef.h>

#include "base/alloc.h"

struct sb_state_type {
    size_t size;
    void (*clear)(void *data); /* Frees what the struct points to. May be NULL. */
};

/* Zeroed, it holds nothing. */
struct sb_operation_state {
    const struct sb_state_type *type;
    void *data;
};

/* The first use makes the struct, zeroed. Every later use must give the same type. */
void *sb_state_get(struct sb_operation_state *state,
                   const struct sb_state_type *type) SB_NEVER_NULL;

/* For code that several operations share: NULL unless it holds a struct of that type. */
void *sb_state_find(const struct sb_operation_state *state, const struct sb_state_type *type);

void sb_state_free(struct sb_operation_state *state);

#endif
