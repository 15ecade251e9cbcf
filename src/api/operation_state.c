#include "api/operation_state.h"

#include <stdlib.h>

#include "base/error.h"

void *sb_state_get(struct sb_operation_state *state, const struct sb_state_type *type)
{
    if (!state->type)
        *state = (struct sb_operation_state){type, sb_calloc(1, type->size)};
    SB_ASSERT(state->type == type);
    return state->data;
}

void *sb_state_find(const struct sb_operation_state *state, const struct sb_state_type *type)
{
    return state->type == type ? state->data : NULL;
}

void sb_state_free(struct sb_operation_state *state)
{
    if (state->type && state->type->clear)
        state->type->clear(state->data);
    free(state->data);
    *state = (struct sb_operation_state){0};
}
