#include "api/credential_watch.h"

#include "api/state.h"

static enum sb_status check(struct sb_api *api, const struct sb_credential_watch *credential_watch,
                            struct sb_error *err)
{
    return sb_signin_recheck(api->table, credential_watch->caller, credential_watch->token, err);
}

/* Expiry goes by the wall clock, which may jump, so it is looked for rather than timed. */
static void keep_watch(struct sb_api *api)
{
    if (api->credential_watches.count && !sb_timer_pending(api->credential_watch_timer))
        sb_timer_set(api->credential_watch_timer, SB_SECOND);
}

enum sb_status sb_credential_watch_begin(struct sb_api *api,
                                         struct sb_credential_watch *credential_watch,
                                         struct sb_error *err)
{
    SB_TRY(check(api, credential_watch, err));
    sb_list_append(&api->credential_watches, &credential_watch->link);
    keep_watch(api);
    return SB_OK;
}

void sb_credential_watch_end(struct sb_credential_watch *credential_watch)
{
    sb_list_remove(&credential_watch->link);
}

void sb_credential_watches_review(void *arg)
{
    struct sb_api *api = arg;
    struct sb_list lapsed = {0};

    SB_LIST_EACH (link, &api->credential_watches) {
        struct sb_credential_watch *credential_watch =
            SB_OWNER(link, struct sb_credential_watch, link);

        if (check(api, credential_watch, &credential_watch->lapse) != SB_OK)
            sb_list_append(&lapsed, link);
    }

    /* Apart, since cutting one short may end another. */
    while (lapsed.count) {
        const struct sb_credential_watch *credential_watch =
            SB_OWNER(sb_list_pop(&lapsed), struct sb_credential_watch, link);

        credential_watch->cut_short(credential_watch->arg);
    }
    keep_watch(api);
}
