#include "api/audit_diff.h"

#include <stdlib.h>

#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "routing/model/subchannel.h"
#include "wire/view.h"

struct sb_audit_action sb_rpc_audit_action(const struct sb_rpc *rpc, const char *action)
{
    const struct sb_entity *caller = rpc->caller;

    return (struct sb_audit_action){.who = caller ? caller->name : SB_NODE_ITSELF,
                                    .role = caller ? sb_role_names[caller->principal.role] : NULL,
                                    .address = rpc->address,
                                    .at = rpc->from,
                                    .action = action};
}

json_t *sb_audit_diff_facts(const char *entity, const char *name, json_t *before, json_t *after)
{
    return json_pack("{ss* ss* so? so?}", "entity", entity, "name", name, "before", before, "after",
                     after);
}

/* NULL if there is none. */
static json_t *describe(const struct sb_entity *entity)
{
    if (!entity || entity->deleted || entity->kind == SB_UNKNOWN_KIND)
        return NULL;

    json_t *values = sb_fields_view(sb_fields_of(entity->kind), entity);
    json_t *description = sb_view_entity(entity->kind, values);

    json_decref(values);
    json_object_del(description, "subscriptions"); /* They are not the entity's own. */
    json_object_del(description, "schema");        /* Its size is enough. */
    if (entity->kind == SB_SUBSCRIPTION)
        json_object_set_new(description, "suspended", json_boolean(entity->subscription.suspended));
    return description;
}

/* A successor has a new id, and the name of the subscription that it takes over from. */
static const struct sb_entity *earlier(struct sb_table *table, const struct sb_entity *entity)
{
    const struct sb_entity *same = sb_table_get(table, entity->id);

    return same ? same : sb_table_find(table, entity->kind, entity->name);
}

/* A topic that is not the subject has only been stamped again. A tail has its own record. */
static bool needs_record(const struct sb_change *change, const struct sb_entity *before,
                         const struct sb_entity *after)
{
    if (after->kind == SB_SUBSCRIPTION)
        return !after->subscription.tail_subscription &&
               !(before && before->subscription.tail_subscription);
    return after->kind != SB_TOPIC || after == change->subject ||
           sb_map_get(&change->subjects, &after->id, sizeof after->id);
}

enum sb_status sb_audit_diff_commit(struct sb_api *api, const struct sb_change *change,
                                    const struct sb_audit_action *action, struct sb_done done,
                                    struct sb_error *err)
{
    struct sb_entities before = {0};

    for (size_t i = 0; i < change->count; i++)
        SB_PUSH(before.items, before.count, earlier(api->table, change->entities[i]));

    enum sb_status status =
        sb_live_commit(api->setup.live, change->entities, change->count, done, err);

    for (size_t i = 0; i < before.count && (status == SB_OK || status == SB_IO); i++) {
        const struct sb_entity *after = change->entities[i];

        if (!needs_record(change, before.items[i], after))
            continue;

        json_t *facts = sb_audit_diff_facts(sb_kind_names[after->kind], after->name,
                                            describe(before.items[i]), describe(after));
        if (status == SB_IO)
            json_object_set_new(facts, "uncertain", json_true());
        sb_audit_change(action, facts);
    }
    sb_entities_free(&before);
    return status;
}

struct sb_status_diff {
    struct sb_api *api;
    uint64_t id;
    struct sb_report before, after;
    struct sb_audit_action action;
    json_t *facts; /* NULL if nothing is to be recorded. */
    struct sb_done done;
};

struct sb_status_diff *sb_status_diff_begin(struct sb_api *api, uint64_t id)
{
    struct sb_status_diff *status_diff = SB_NEW(struct sb_status_diff);

    *status_diff = (struct sb_status_diff){.api = api, .id = id};
    sb_bus_report(api->setup.bus, id, &status_diff->before, (struct sb_done){0});
    return status_diff;
}

static json_t *status_in(const struct sb_report *report)
{
    struct sb_codec *codec = sb_codec_new();
    json_t *status = json_null();

    if (report->topic_count)
        status = sb_view_topic_status(sb_value_topic_status(codec, report->topics));
    else if (report->subscription_count || report->link_count)
        status = sb_view_subscription_status(sb_value_subscription_status(
            codec, report->link_count ? report->links : report->subscriptions));
    sb_codec_free(codec);
    return status;
}

static void on_second_report(void *arg)
{
    struct sb_status_diff *status_diff = arg;

    if (status_diff->facts) {
        json_object_set_new(status_diff->facts, "before", status_in(&status_diff->before));
        json_object_set_new(status_diff->facts, "after", status_in(&status_diff->after));
        sb_audit_change(&status_diff->action, status_diff->facts);
        sb_audit_await(status_diff->done);
    }
    sb_report_free(&status_diff->before);
    sb_report_free(&status_diff->after);
    free(status_diff);
}

/* Always by way of the bus, which may yet be writing the first report. */
void sb_status_diff_cancel(struct sb_status_diff *status_diff)
{
    if (status_diff)
        sb_bus_report(
            status_diff->api->setup.bus, status_diff->id, &status_diff->after,
            (struct sb_done){status_diff->api->setup.loop, on_second_report, status_diff});
}

void sb_audit_diff_record(struct sb_status_diff *status_diff, const struct sb_audit_action *action,
                          json_t *facts, struct sb_done done)
{
    if (!status_diff) {
        sb_audit_change(action, facts);
        sb_audit_await(done);
        return;
    }
    status_diff->action = *action;
    status_diff->facts = facts;
    status_diff->done = done;
    sb_status_diff_cancel(status_diff);
}
