#include "api/replay/replays.h"

#include <stdlib.h>

#include "api/home.h"
#include "api/replay/seen.h"
#include "api/rpc/send.h"
#include "api/search/access.h"
#include "base/clock.h"
#include "base/log.h"
#include "bus/manage/replay_queue.h"
#include "bus/manage/retained.h"

struct sb_replays {
    struct sb_api *api;
    struct sb_map by_subscription;
    struct sb_timer *load_timer;
};

static struct sb_backfill *backfill_of(const struct sb_replays *replays, uint64_t subscription)
{
    return sb_map_get(&replays->by_subscription, &subscription, sizeof subscription);
}

static void remove_backfill(struct sb_replays *replays, uint64_t subscription)
{
    struct sb_backfill *backfill =
        sb_map_remove(&replays->by_subscription, &subscription, sizeof subscription);

    if (backfill)
        sb_backfill_free(backfill);
}

/* Finds it, or makes it. */
static struct sb_replay_progress *progress_of(void *arg, uint64_t subscription)
{
    struct sb_replays *replays = arg;

    if (!backfill_of(replays, subscription))
        sb_map_put(&replays->by_subscription, &subscription, sizeof subscription,
                   sb_backfill_new(replays->api, subscription));
    return sb_backfill_progress(backfill_of(replays, subscription));
}

static enum sb_status forget(struct sb_replays *replays, uint64_t subscription,
                             struct sb_error *err)
{
    struct sb_sql *sql = NULL;

    SB_TRY(sb_live_node_database(replays->api->setup.live, &sql, err));
    SB_TRY(sb_sql_begin(sql, err));

    enum sb_status status = sb_replay_progress_delete(sql, subscription, err);
    if (status == SB_OK)
        status = sb_replay_seen_forget(sql, subscription, err);
    SB_TRY(sb_sql_end(sql, status, err));
    remove_backfill(replays, subscription);
    return SB_OK;
}

struct sb_backfill *sb_replays_find(const struct sb_replays *replays,
                                    const struct sb_entity *subscription)
{
    struct sb_backfill *found = NULL;
    struct sb_entities family = {0};

    sb_subscription_family(replays->api->table, subscription, &family);
    for (size_t i = 0; i < family.count; i++)
        if (backfill_of(replays, family.items[i]->id))
            found = backfill_of(replays, family.items[i]->id);
    sb_entities_free(&family);
    return found;
}

void sb_replays_hint(const struct sb_replays *replays, const struct sb_entity *subscription,
                     struct sb_strings *hints)
{
    struct sb_backfill *backfill = sb_replays_find(replays, subscription);
    enum sb_replay_state state =
        backfill ? sb_backfill_progress(backfill)->state : SB_REPLAY_COMPLETE;
    struct sb_buf hint = {0};

    if (state != SB_REPLAY_WAITING && state != SB_REPLAY_INCOMPLETE)
        return;
    sb_buf_printf(&hint, "its replay is %s: ", sb_replay_state_names[state]);
    sb_backfill_explain(backfill, &hint);
    sb_strings_add(hints, sb_buf_text(&hint));
    sb_buf_free(&hint);
}

void sb_replays_check(const struct sb_replays *replays, struct sb_node_problems *out)
{
    SB_MAP_EACH (entry, &replays->by_subscription) {
        struct sb_backfill *backfill = sb_map_value(entry);
        const struct sb_replay_progress *progress = sb_backfill_progress(backfill);
        const struct sb_entity *subscription =
            sb_table_get(replays->api->table, progress->subscription);
        const bool waits = progress->state == SB_REPLAY_WAITING;
        const char *remedy = waits ? "bring back or upgrade each node, or cancel the replay"
                                   : "cancel the replay to accept that those events are gone";
        struct sb_buf reason = {0};

        if (subscription && (waits || progress->state == SB_REPLAY_INCOMPLETE)) {
            sb_backfill_explain(backfill, &reason);
            sb_node_problems_add(
                out,
                (struct sb_problem_text){"replay", subscription->name, remedy, .fixes = "replay"},
                "the replay to \"%s\" is %s: %s", subscription->name,
                sb_replay_state_names[progress->state], sb_buf_text(&reason));
        }
        sb_buf_free(&reason);
        sb_entity_unref(subscription);
    }
}

bool sb_replays_owe(const struct sb_api *api, uint64_t subscription)
{
    struct sb_backfill *backfill = backfill_of(api->replays, subscription);

    return backfill && !sb_replay_has_ended(sb_backfill_progress(backfill));
}

/* Beginning */

struct beginning {
    struct sb_replays *replays;
    struct sb_control_command seek;
    uint64_t family;
    bool is_local;
    int64_t started;
    struct sb_strings topics;
    struct sb_retained retained;
    struct sb_count_result *out;
    struct sb_done done;
};

static enum sb_status store_and_start(const struct beginning *beginning, struct sb_error *err)
{
    struct sb_replays *replays = beginning->replays;
    const struct sb_control_command *seek = &beginning->seek;
    const struct sb_retained *retained = &beginning->retained;
    struct sb_sql *sql = NULL;

    if (replays->api->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");
    SB_TRY(forget(replays, seek->subscription, err)); /* Another call may have come between. */
    SB_TRY(sb_live_node_database(replays->api->setup.live, &sql, err));

    struct sb_replay_progress *progress = progress_of(replays, seek->subscription);
    progress->family = beginning->family;
    progress->since = seek->since;
    progress->until = seek->until;
    progress->started = beginning->started;
    progress->is_local = beginning->is_local;
    for (size_t i = 0; i < retained->count; i++) {
        const struct sb_retained_log *log = &retained->logs[i];

        if (log->kind != SB_TRANSIENT)
            SB_PUSH(progress->ends, progress->end_count,
                    (struct sb_replay_log_end){log->kind, log->key.topic, log->key.priority,
                                               log->next});
    }
    if (sb_replay_progress_save(sql, progress, err) != SB_OK) {
        remove_backfill(replays, seek->subscription);
        return err->status;
    }
    sb_backfill_start(backfill_of(replays, seek->subscription));
    return SB_OK;
}

static void end_beginning(void *arg)
{
    struct beginning *beginning = arg;

    if (beginning->out->error.status == SB_OK)
        store_and_start(beginning, &beginning->out->error);
    sb_done_call(beginning->done);
    sb_retained_free(&beginning->retained);
    sb_strings_free(&beginning->topics);
    free(beginning);
}

static enum sb_status forget_earlier(struct sb_replays *replays,
                                     const struct sb_entity *subscription, struct sb_error *err)
{
    struct sb_backfill *earlier = sb_replays_find(replays, subscription);
    uint64_t id = earlier ? sb_backfill_progress(earlier)->subscription : 0;

    if (!earlier)
        return SB_OK;
    SB_TRY(forget(replays, id, err));
    sb_bus_cancel_replay(replays->api->setup.bus, id, (struct sb_done){0});
    return SB_OK;
}

/* The logs are listed before the seek, so the bus replays at least what the list covers. */
static void seek(void *arg)
{
    struct beginning *beginning = arg;
    const struct sb_api_setup *setup = &beginning->replays->api->setup;

    if (beginning->out->error.status != SB_OK ||
        sb_live_control(setup->live, &beginning->seek, beginning->out,
                        (struct sb_done){setup->loop, end_beginning, beginning},
                        &beginning->out->error) != SB_OK)
        end_beginning(beginning);
}

void sb_replays_begin(struct sb_replays *replays, const struct sb_control_command *command,
                      bool is_local, struct sb_count_result *out, struct sb_done done)
{
    const struct sb_api *api = replays->api;
    const struct sb_entity *subscription = sb_table_get(api->table, command->subscription);
    struct beginning *beginning = SB_NEW(struct beginning);

    *beginning = (struct beginning){.replays = replays,
                                    .seek = *command,
                                    .family = subscription->subscription.family,
                                    .is_local = is_local,
                                    .started = sb_wall_time(),
                                    .topics = sb_search_topics_of_subscription(api, subscription),
                                    .out = out,
                                    .done = done};
    forget_earlier(replays, subscription, &out->error);
    sb_entity_unref(subscription);
    sb_bus_list_retained(api->setup.bus, &beginning->topics, &beginning->retained,
                         (struct sb_done){api->setup.loop, seek, beginning});
}

/* The root's part */

static void send_list(const struct sb_api *api, const struct sb_entity *subscription,
                      sb_rpc_finish *finish, void *arg)
{
    struct sb_entities nodes = sb_table_list(api->table, SB_NODE);
    struct sb_strings topics = sb_search_topics_of_subscription(api, subscription);
    struct sb_buf list = {0};

    sb_buf_puts(&list, api->setup.node);
    for (size_t i = 0; i < nodes.count; i++)
        sb_buf_printf(&list, " %s", nodes.items[i]->name);
    for (size_t i = 0; i < topics.count; i++)
        sb_buf_printf(&list, "%c%s", i ? ' ' : '\n', topics.items[i]);
    finish(arg, &(struct sb_rpc_reply){.body = sb_buf_bytes(&list)});
    sb_buf_free(&list);
    sb_strings_free(&topics);
    sb_entities_free(&nodes);
}

void sb_run_replay_nodes(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_error err;

    if (sb_api_forward(api, rpc, "", finish, arg))
        return;

    const struct sb_entity *subscription =
        sb_table_get(api->table, strtoull(rpc->subject, NULL, 16));
    bool is_own = strcmp(rpc->from, api->setup.node) == 0;

    if ((subscription && is_own) || sb_search_check_home(subscription, rpc->from, &err) == SB_OK)
        send_list(api, subscription, finish, arg);
    else
        sb_rpc_end(finish, arg, &err);
    sb_entity_unref(subscription);
}

/* Starting and stopping */

static void remove_all(struct sb_replays *replays)
{
    SB_MAP_EACH (entry, &replays->by_subscription)
        sb_backfill_free(sb_map_value(entry));
    sb_map_free(&replays->by_subscription);
}

static void forget_deleted(struct sb_replays *replays, uint64_t subscription)
{
    struct sb_error err;

    if (forget(replays, subscription, &err) != SB_OK) /* The next start tries again. */
        remove_backfill(replays, subscription);
}

static void load(void *arg)
{
    struct sb_replays *replays = arg;
    struct sb_sql *sql = NULL;
    struct sb_error err;

    remove_all(replays);
    if (sb_live_node_database(replays->api->setup.live, &sql, &err) != SB_OK ||
        sb_replay_progress_load(sql, progress_of, replays, &err) != SB_OK) {
        sb_log(SB_ERROR, "cannot load the replays: %s", err.text);
        remove_all(replays);
        sb_timer_set(replays->load_timer, 10 * SB_SECOND);
        return;
    }
    SB_MAP_EACH (entry, &replays->by_subscription) {
        uint64_t id = sb_backfill_progress(sb_map_value(entry))->subscription;
        const struct sb_entity *subscription = sb_table_get(replays->api->table, id);

        if (subscription && !subscription->deleted) {
            sb_backfill_progress(sb_map_value(entry))->family = subscription->subscription.family;
            sb_backfill_start(sb_map_value(entry));
        } else {
            forget_deleted(replays, id);
        }
        sb_entity_unref(subscription);
    }
}

/* The id of the family's current subscription, if this node delivers it; or 0. */
static uint64_t successor_here(struct sb_api *api, uint64_t family)
{
    struct sb_entities all = sb_table_gather(api->table, SB_SUBSCRIPTION);
    struct sb_error elsewhere;
    uint64_t id = 0;

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *spec = &all.items[i]->subscription;

        if (spec->family == family && !spec->until &&
            sb_api_need_home(api, all.items[i], &elsewhere) == SB_OK)
            id = all.items[i]->id;
    }
    sb_entities_free(&all);
    return id;
}

static enum sb_status leave_result(struct sb_replays *replays, struct sb_backfill *backfill,
                                   uint64_t successor, struct sb_error *err)
{
    uint64_t *id = &sb_backfill_progress(backfill)->subscription;
    struct sb_sql *sql = NULL;

    SB_TRY(sb_live_node_database(replays->api->setup.live, &sql, err));
    SB_TRY(sb_sql_begin(sql, err));
    SB_TRY(sb_sql_end(sql, sb_replay_progress_move(sql, *id, successor, err), err));
    sb_map_remove(&replays->by_subscription, id, sizeof *id);
    *id = successor;
    sb_map_put(&replays->by_subscription, id, sizeof *id, backfill);
    return SB_OK;
}

void sb_replays_note(struct sb_replays *replays, const struct sb_entity *changed)
{
    struct sb_backfill *backfill = changed->deleted ? backfill_of(replays, changed->id) : NULL;
    struct sb_error err;

    if (!backfill)
        return;

    const struct sb_replay_progress *progress = sb_backfill_progress(backfill);
    uint64_t successor =
        sb_replay_has_ended(progress) ? successor_here(replays->api, progress->family) : 0;
    if (!successor || leave_result(replays, backfill, successor, &err) != SB_OK)
        forget_deleted(replays, changed->id);
}

struct sb_replay_totals sb_replays_totals(const struct sb_replays *replays)
{
    struct sb_replay_totals totals = {0};

    SB_MAP_EACH (entry, &replays->by_subscription) {
        struct sb_backfill *backfill = sb_map_value(entry);
        const struct sb_replay_progress *progress = sb_backfill_progress(backfill);

        totals.unfinished += !sb_replay_has_ended(progress);
        totals.incomplete += progress->state == SB_REPLAY_INCOMPLETE;
        SB_MAP_EACH (node, &progress->nodes)
            totals.awaited_nodes +=
                sb_backfill_node_state(backfill, sb_map_value(node)) == SB_REPLAY_WAITING;
    }
    return totals;
}

struct sb_replays *sb_replays_new(struct sb_api *api)
{
    struct sb_replays *replays = SB_NEW(struct sb_replays);

    replays->api = api;
    replays->load_timer = sb_timer_new(api->setup.loop, load, replays);
    return replays;
}

void sb_replays_start(struct sb_replays *replays)
{
    load(replays);
}

void sb_replays_stop(struct sb_replays *replays)
{
    sb_timer_cancel(replays->load_timer);
    remove_all(replays);
}

void sb_replays_free(struct sb_replays *replays)
{
    remove_all(replays);
    sb_timer_free(replays->load_timer);
    free(replays);
}
