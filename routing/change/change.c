/* change.c - who may touch what, and the steps that changes of every kind share. */
#include "routing/change/change.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "routing/access/id_check.h"
#include "routing/change/steps.h"
#include "routing/match/path.h"
#include "routing/model/group.h"
#include "routing/model/subchannel.h"
#include "routing/tree/tombstones.h"

void sb_change_free(struct sb_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        sb_entity_unref(change->entities[i]);
    free(change->entities);
    sb_strings_free(&change->hints);
    sb_map_free(&change->subjects);
    sb_map_free(&change->topics);
    sb_map_free(&change->hinted);
    sb_entities_free(&change->held);
    *change = (struct sb_change){0};
}

void sb_change_hint(struct sb_change *change, const char *format, ...)
{
    char text[512];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!sb_map_put(&change->hinted, text, strlen(text), change))
        sb_strings_add(&change->hints, text);
}

bool sb_change_by_administrator(const struct sb_change *change)
{
    return sb_has_rank(change->caller, SB_ADMINISTRATORS);
}

enum sb_status sb_change_need_administrator(const struct sb_change *change, const char *what,
                                            struct sb_error *err)
{
    return sb_need_rank(change->caller, SB_ADMINISTRATORS, what, err);
}

static enum sb_rank rank_needed(const struct sb_change *change)
{
    return change->access_rule ? change->access_rule->rank : SB_ADMINISTRATORS;
}

bool sb_change_may_touch(const struct sb_change *change, const struct sb_entity *entity)
{
    return sb_has_rank(change->caller, rank_needed(change)) ||
           (entity->kind == SB_SUBSCRIPTION && entity->subscription.owner == change->caller->id);
}

/* Comes before any lookup, so that a refusal does not tell which names exist. */
static enum sb_status may_manage(const struct sb_change *change, enum sb_kind kind,
                                 struct sb_error *err)
{
    char what[32];

    snprintf(what, sizeof what, "manage %ss", sb_kind_names[kind]);
    return kind == SB_SUBSCRIPTION ? SB_OK
                                   : sb_need_rank(change->caller, rank_needed(change), what, err);
}

const struct sb_entity *sb_change_look_up(struct sb_change *change, enum sb_kind kind,
                                          const char *name)
{
    const struct sb_entity *entity = sb_table_find(change->table, kind, name);

    if (entity)
        SB_PUSH(change->held.items, change->held.count, entity);
    return entity;
}

enum sb_status sb_change_find(struct sb_change *change, enum sb_kind kind, const char *name,
                              struct sb_error *err)
{
    SB_TRY(may_manage(change, kind, err));
    if (kind == SB_TOPIC && sb_is_subchannel(sb_bytes_of(name)))
        return sb_fail(err, SB_FORBIDDEN,
                       "%s is the node's own topic, which nobody may change, purge or delete",
                       name);

    const struct sb_entity *entity = sb_change_look_up(change, kind, name);
    if (!entity || (kind == SB_SUBSCRIPTION && entity->subscription.tail_subscription)) {
        sb_table_unknown(change->table, kind, name, sb_has_rank(change->caller, SB_VIEWERS), err);
        return SB_NOT_FOUND;
    }
    if (!sb_change_may_touch(change, entity))
        return sb_fail(err, SB_FORBIDDEN, "%s \"%s\" belongs to another principal",
                       sb_kind_names[kind], name);
    if (change->if_stamp && (change->if_stamp->epoch != entity->stamp.epoch ||
                             change->if_stamp->counter != entity->stamp.counter))
        return sb_fail_field(
            err, "IfStamp", SB_CONFLICT,
            "%s \"%s\" has changed since it was read, and now has the stamp %" PRIu64
            "; nothing was done",
            sb_kind_names[kind], name, entity->stamp.counter);
    change->subject = entity;
    return SB_OK;
}

struct sb_entity *sb_change_add(struct sb_change *change, struct sb_entity *entity)
{
    SB_PUSH(change->entities, change->count, entity);
    if (entity->kind == SB_TOPIC)
        sb_map_put(&change->topics, &entity->id, sizeof entity->id, entity);
    return entity;
}

struct sb_entity *sb_change_copy_once(struct sb_change *change, const struct sb_entity *entity)
{
    for (size_t i = 0; i < change->count; i++)
        if (change->entities[i]->id == entity->id)
            return change->entities[i];
    return sb_change_add(change, sb_entity_copy(entity));
}

uint64_t sb_change_id_salt(struct sb_change *change)
{
    const struct sb_entity *admin = sb_change_look_up(change, SB_PRINCIPAL, SB_ADMIN);

    return admin ? admin->id : 0;
}

uint64_t sb_change_new_id(struct sb_change *change, enum sb_kind kind)
{
    if (kind == SB_SUBSCRIPTION && change->last_id)
        return sb_next_subscription_id(change->last_id, change->random);
    while (kind == SB_PRINCIPAL || kind == SB_NODE || kind == SB_JOIN_TOKEN) {
        uint64_t id = sb_id_check_new_id(sb_change_id_salt(change), change->random);
        const struct sb_entity *taken = sb_table_get(change->table, id);

        sb_entity_unref(taken);
        if (!taken)
            return id;
    }
    return sb_random_id(change->random);
}

enum sb_status sb_change_create(struct sb_change *change, enum sb_kind kind, const char *name,
                                struct sb_entity **out, struct sb_error *err)
{
    const char *what = sb_kind_names[kind];

    SB_TRY(may_manage(change, kind, err));
    if (change->if_stamp)
        return sb_fail_field(err, "IfStamp", SB_INVALID, "a new %s has no stamp to expect", what);
    SB_TRY_FIELD(err, "Name", sb_name_check(what, name, err));
    if (name[0] == '_')
        return sb_fail_field(err, "Name", SB_INVALID, "%s names that start with '_' are reserved",
                             what);
    if (sb_change_look_up(change, kind, name))
        return sb_fail_field(err, "Name", SB_CONFLICT, "%s \"%s\" already exists", what, name);
    *out = sb_change_add(change, sb_entity_new(kind, sb_change_new_id(change, kind), name));
    change->subject = *out;
    return SB_OK;
}

enum sb_status sb_change_edit(struct sb_change *change, enum sb_kind kind, const char *name,
                              struct sb_entity **out, struct sb_error *err)
{
    SB_TRY(sb_change_find(change, kind, name, err));
    *out = sb_change_add(change, sb_entity_copy(change->subject));
    change->subject = *out;
    return SB_OK;
}

enum sb_status sb_change_need_node(struct sb_change *change, const char *name, struct sb_error *err)
{
    if (strcmp(name, change->self) == 0 || sb_change_look_up(change, SB_NODE, name))
        return SB_OK;
    return sb_table_unknown(change->table, SB_NODE, name,
                            sb_change_by_administrator(change) && !change->terse, err);
}

enum sb_status sb_change_need_home(struct sb_change *change, const char *home, struct sb_error *err)
{
    return sb_group_named(home) ? sb_change_need_group(change, sb_group_named(home), err)
                                : sb_change_need_node(change, home, err);
}
