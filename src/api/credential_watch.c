#include "api/credential_watch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "table/signin.h"

struct sb_credential_watches {
    struct sb_table *table;
    struct sb_list active;
    struct sb_timer *timer;
};

/* Expiry goes by the wall clock, which may jump, so it is looked for rather than timed. */
static void schedule_review(struct sb_credential_watches *watches)
{
    if (watches->active.count && !sb_timer_pending(watches->timer))
        sb_timer_set(watches->timer, SB_SECOND);
}

static void review(void *arg)
{
    struct sb_credential_watches *watches = arg;
    struct sb_list invalid = {0};

    SB_LIST_EACH (node, &watches->active) {
        struct sb_credential_watch *watch = SB_OWNER(node, struct sb_credential_watch, node);

        if (sb_signin_recheck(watches->table, watch->caller, watch->token, &watch->error) != SB_OK)
            sb_list_append(&invalid, node);
    }

    /* In a second loop, since interrupting one poll may end another. */
    while (invalid.count) {
        const struct sb_credential_watch *watch =
            SB_OWNER(sb_list_pop(&invalid), struct sb_credential_watch, node);

        watch->interrupt(watch->arg);
    }
    schedule_review(watches);
}

struct sb_credential_watches *sb_credential_watches_new(struct sb_loop *loop,
                                                        struct sb_table *table)
{
    struct sb_credential_watches *watches = SB_NEW(struct sb_credential_watches);

    watches->table = table;
    watches->timer = sb_timer_new(loop, review, watches);
    return watches;
}

void sb_credential_watches_free(struct sb_credential_watches *watches)
{
    sb_timer_free(watches->timer);
    free(watches);
}

void sb_credential_watches_note(struct sb_credential_watches *watches,
                                const struct sb_entities *changed)
{
    for (size_t i = 0; i < changed->count; i++) {
        if (changed->items[i]->kind == SB_PRINCIPAL) {
            review(watches);
            return;
        }
    }
}

enum sb_status sb_credential_watch_begin(struct sb_credential_watches *watches,
                                         struct sb_credential_watch *watch, struct sb_error *err)
{
    SB_TRY(sb_signin_recheck(watches->table, watch->caller, watch->token, err));
    sb_list_append(&watches->active, &watch->node);
    schedule_review(watches);
    return SB_OK;
}

void sb_credential_watch_end(struct sb_credential_watch *watch)
{
    sb_list_remove(&watch->node);
}
