/* settings.c - a child applies the settings in its entity, or has the root roll them back.
 *
 * One way serves whether the child was connected when they were changed, or came back later.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/state.h"
#include "base/log.h"
#include "base/text.h"
#include "routing/tree/legacy.h"

static enum sb_status apply(struct sb_api *api, const struct sb_strings *settings,
                            struct sb_error *err)
{
    SB_TRY(api->setup.dials.apply(api->setup.dials.arg, settings, err));
    sb_strings_free(&api->pushed);
    api->pushed = sb_strings_copy(settings);
    return SB_OK;
}

/* With none in force yet, going back would cost all the others too. */
static void apply_one_by_one(struct sb_api *api, const struct sb_strings *settings)
{
    struct sb_error ignored;

    for (size_t i = 0; i < settings->count; i++) {
        struct sb_strings test_delivery = sb_strings_copy(&api->pushed);

        sb_strings_add(&test_delivery, settings->items[i]);
        apply(api, &test_delivery, &ignored);
        sb_strings_free(&test_delivery);
    }
}

void sb_settings_take(struct sb_api *api, const struct sb_entity *self, bool at_start)
{
    const struct sb_strings *settings = &self->node.settings;

    api->failed_revision = 0;
    if (sb_strings_equal(settings, &api->pushed))
        return;
    if (apply(api, settings, &api->failure) == SB_OK) {
        sb_log(SB_INFO, "the settings from the root are in force");
        return;
    }
    sb_log(SB_ERROR, "the settings from the root are rolled back: %s", api->failure.text);
    if (at_start)
        apply_one_by_one(api, settings);
    api->failed_revision = self->revision;
    sb_timer_set(api->roll_back_timer, 0);
}

/* Its subject is the revision that failed, its words are what is in force, and its body is why. */
static struct sb_rpc roll_back_rpc(const struct sb_api *api)
{
    char revision[24];

    snprintf(revision, sizeof revision, "%" PRIu64, api->failed_revision);

    struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_ROLL_BACK, revision);
    rpc.words = sb_strings_copy(&api->pushed);
    sb_buf_puts(&rpc.body, api->failure.text);
    return rpc;
}

static void on_rolled_back(void *arg, const struct sb_rpc_reply *reply)
{
    const struct sb_api *api = arg;

    sb_timer_set(api->roll_back_timer, 10 * SB_SECOND);
}

void sb_settings_roll_back(void *arg)
{
    struct sb_api *api = arg;

    if (api->failed_revision && !api->stopped)
        sb_api_send(api, roll_back_rpc(api), on_rolled_back, api);
}

static enum sb_status roll_back(struct sb_change *change, const struct sb_rpc *rpc,
                                struct sb_error *err)
{
    struct sb_error reason;

    sb_text_summary(reason.text, sizeof reason.text, sb_buf_bytes(&rpc->body));
    SB_TRY(sb_change_roll_back(change, strtoull(rpc->subject, NULL, 10), &rpc->words, reason.text,
                               err));
    sb_log(SB_WARNING, "rolling back the settings of node \"%s\": %s", rpc->from, reason.text);
    return SB_OK;
}

void sb_run_roll_back(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_error err = {0};

    /* Each node on the way does this, since the root may be one that does not. */
    snprintf(rpc->subject, sizeof rpc->subject, "%" PRIu64,
             sb_legacy_true_revision(strtoull(rpc->subject, NULL, 10)));
    for (size_t i = 0; i < rpc->words.count && err.status == SB_OK; i++)
        api->setup.dials.check(rpc->words.items[i], &err);
    if (err.status == SB_OK)
        sb_api_change_at_root(api, rpc, roll_back, finish, arg);
    else
        sb_rpc_end(finish, arg, &err);
}

/* It arrives after the entity that it asks about, so the node has tried the settings by now. */
void sb_run_settle(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    if (sb_api_pass_on(api, rpc, rpc->subject, finish, arg))
        return;
    if (api->failed_revision)
        sb_api_send(api, roll_back_rpc(api), finish, arg);
    else
        sb_rpc_end(finish, arg, NULL);
}
