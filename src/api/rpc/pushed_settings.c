#include "api/rpc/pushed_settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/rpc/root_change.h"
#include "base/log.h"
#include "base/text.h"
#include "routing/model/group.h"
#include "routing/tree/legacy.h"

struct sb_pushed_settings {
    struct sb_api *api;
    struct sb_strings in_force;
    uint64_t failed_revision; /* Of this node's entity, if its settings must be rolled back. */
    struct sb_error failure;
    struct sb_timer *timer; /* For the next request to roll them back. */
};

static enum sb_status apply(struct sb_pushed_settings *pushed, const struct sb_strings *settings,
                            struct sb_error *err)
{
    const struct sb_live_values *values = &pushed->api->setup.settings;

    SB_TRY(values->apply(values->arg, settings, err));
    sb_strings_free(&pushed->in_force);
    pushed->in_force = sb_strings_copy(settings);
    return SB_OK;
}

/* With none in force yet, going back would cost all the others too. */
static void apply_one_by_one(struct sb_pushed_settings *pushed, const struct sb_strings *settings)
{
    struct sb_error ignored;

    for (size_t i = 0; i < settings->count; i++) {
        struct sb_strings candidate = sb_strings_copy(&pushed->in_force);

        sb_strings_add(&candidate, settings->items[i]);
        apply(pushed, &candidate, &ignored);
        sb_strings_free(&candidate);
    }
}

static void apply_settings(struct sb_pushed_settings *pushed, const struct sb_strings *settings,
                           uint64_t revision, bool at_start)
{
    pushed->failed_revision = 0;
    if (sb_strings_equal(settings, &pushed->in_force))
        return;
    if (apply(pushed, settings, &pushed->failure) == SB_OK) {
        sb_log(SB_INFO, "the settings from the root are in force");
        return;
    }
    sb_log(SB_ERROR, "the settings from the root are rolled back: %s", pushed->failure.text);
    if (at_start)
        apply_one_by_one(pushed, settings);
    pushed->failed_revision = revision;
    sb_timer_set(pushed->timer, 0);
}

static void apply_entity(struct sb_pushed_settings *pushed, const struct sb_entity *self,
                         bool at_start)
{
    struct sb_strings settings = sb_node_settings(self);

    apply_settings(pushed, &settings, self->revision, at_start);
    sb_strings_free(&settings);
}

/* Its subject is the revision that failed, its words are what is in force, and its body is why. */
static struct sb_rpc roll_back_rpc(const struct sb_pushed_settings *pushed)
{
    char revision[24];

    snprintf(revision, sizeof revision, "%" PRIu64, pushed->failed_revision);

    struct sb_rpc rpc = sb_rpc_begin(pushed->api, SB_RPC_ROLL_BACK, revision);
    rpc.words = sb_strings_copy(&pushed->in_force);
    sb_buf_puts(&rpc.body, pushed->failure.text);
    return rpc;
}

static void on_rolled_back(void *arg, const struct sb_rpc_reply *reply)
{
    const struct sb_pushed_settings *pushed = arg;

    sb_timer_set(pushed->timer, 10 * SB_SECOND);
}

static void ask_for_roll_back(void *arg)
{
    struct sb_pushed_settings *pushed = arg;

    if (pushed->failed_revision && !pushed->api->stopped)
        sb_api_send(pushed->api, roll_back_rpc(pushed), on_rolled_back, pushed);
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
        api->setup.settings.check(rpc->words.items[i], true, &err);
    if (err.status == SB_OK)
        sb_api_change_at_root(api, rpc, roll_back, finish, arg);
    else
        sb_rpc_end(finish, arg, &err);
}

/* It arrives after the entity that it asks about, so the node has tried the settings by now. */
void sb_run_confirm_settings(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish,
                             void *arg)
{
    const struct sb_pushed_settings *pushed = api->pushed_settings;

    if (sb_api_forward(api, rpc, rpc->subject, finish, arg))
        return;
    if (pushed->failed_revision)
        sb_api_send(api, roll_back_rpc(pushed), finish, arg);
    else
        sb_rpc_end(finish, arg, NULL);
}

struct sb_pushed_settings *sb_pushed_settings_new(struct sb_api *api)
{
    struct sb_pushed_settings *pushed = SB_NEW(struct sb_pushed_settings);

    pushed->api = api;
    pushed->timer = sb_timer_new(api->setup.loop, ask_for_roll_back, pushed);
    return pushed;
}

void sb_pushed_settings_free(struct sb_pushed_settings *pushed)
{
    sb_timer_free(pushed->timer);
    sb_strings_free(&pushed->in_force);
    free(pushed);
}

void sb_pushed_settings_start(struct sb_pushed_settings *pushed)
{
    const struct sb_entity *self =
        sb_table_find(pushed->api->table, SB_NODE, pushed->api->setup.node);

    if (self)
        apply_entity(pushed, self, true);
    sb_entity_unref(self);
}

void sb_pushed_settings_note(struct sb_pushed_settings *pushed, const struct sb_entity *entity)
{
    if (entity->kind == SB_NODE && !entity->deleted && !entity->orphan &&
        strcmp(entity->name, pushed->api->setup.node) == 0)
        apply_entity(pushed, entity, false);
}
