#include "api/config/plan.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/config/difference.h"
#include "api/config/entry.h"
#include "base/alloc.h"
#include "base/url_secrets.h"

enum { HINTS_MAX = 50 };

/* An entry to bring about, or without one an entity to delete. */
struct step {
    const struct sb_config_shape *shape;
    const char *name;
    json_t *entry;
    const char *key; /* That is to blame for the error, if that is known. */
    struct sb_error error;
};

struct plan {
    struct sb_change *change; /* Its table stays as it is. */
    struct sb_config *config;
    bool prune;
    struct sb_settings_judge judge;

    struct sb_change at; /* Has the copy of the table. */
    struct step *steps;  /* That have not succeeded. */
    size_t step_count, hint_count;
    json_t *differences;
    bool pruned[SB_CONFIG_KINDS];

    /* Id to the latest version. Topics are committed last, since whoever has a topic's stamp must
     * have the subscriptions that it stands for. */
    struct sb_map topics, others;
};

static struct sb_change begin(const struct plan *plan, struct sb_table *table)
{
    const struct sb_change *change = plan->change;

    /* A configuration means the same at whichever node it is handed in. */
    return (struct sb_change){.table = table,
                              .caller = change->caller,
                              .access_rule = change->access_rule,
                              .now = change->now,
                              .node = change->self,
                              .self = change->self,
                              .counter = change->counter + plan->others.entries.count,
                              .last_id = change->last_id,
                              .random = change->random,
                              .lenient = true};
}

static void hint(struct plan *plan, const struct step *step, const char *key, const char *text)
{
    struct sb_buf line = {0};

    if (step->entry) {
        sb_config_place(plan->config, sb_config_line(step->entry, key), &line);
        sb_buf_puts(&line, ": ");
    }
    sb_buf_printf(&line, "%s \"%s\": %s", step->shape->noun, step->name, text);
    if (plan->hint_count++ < HINTS_MAX)
        sb_strings_add(&plan->change->hints, sb_buf_text(&line));
    sb_buf_free(&line);
}

/* Takes over `fields`. */
static void keep(struct plan *plan, const struct step *step, const struct sb_change *made,
                 const char *action, json_t *fields)
{
    for (size_t i = 0; i < made->count; i++) {
        const struct sb_entity *entity = made->entities[i];

        sb_table_put(plan->at.table, entity);
        sb_entity_unref(sb_map_put(entity->kind == SB_TOPIC ? &plan->topics : &plan->others,
                                   &entity->id, sizeof entity->id, (void *)sb_entity_ref(entity)));
    }
    for (size_t i = 0; i < made->hints.count; i++)
        hint(plan, step, NULL, made->hints.items[i]);
    sb_map_put(&plan->change->subjects, &made->subject->id, sizeof made->subject->id, plan);
    json_array_append_new(plan->differences,
                          json_pack("{ss ss ss so}", "action", action, "kind", step->shape->noun,
                                    "name", step->name, "fields", fields));
}

/* From an entry as it is written to the entry that is wanted. */

static json_t *with_kept_items(const struct plan *plan, const json_t *before, const json_t *wanted)
{
    json_t *list = json_array();

    for (size_t i = 0; i < json_array_size(before); i++)
        if (!plan->prune || sb_config_has_item(wanted, json_array_get(before, i)))
            json_array_append(list, json_array_get(before, i));
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (!sb_config_has_item(list, json_array_get(wanted, i)))
            json_array_append(list, json_array_get(wanted, i));
    return list;
}

static enum sb_status lacks_file(struct step *step, const char *key)
{
    struct sb_buf name = {0};

    sb_config_file_name(&name, step->shape, step->name, key);
    step->key = key;
    sb_error_set(&step->error, SB_INVALID,
                 "an export holds no secret, and this root lacks it; write its %s in the file %s",
                 key, sb_buf_text(&name));
    sb_buf_free(&name);
    return SB_INVALID;
}

/* Defaults such as a source's protocol follow from the URL, so they need the real one. */
static bool is_masked_form(const struct sb_field *field, const json_t *value, const json_t *old)
{
    return field->flags & SB_FIELD_URL && json_is_string(value) &&
           sb_endpoint_is_shown_as(json_string_value(old), json_string_value(value));
}

static enum sb_status work_out(struct plan *plan, struct step *step, const json_t *before,
                               json_t *wanted)
{
    struct sb_field field;

    SB_CONFIG_EACH (field, step->shape) {
        json_t *value = json_object_get(wanted, field.name);
        json_t *old = json_object_get(before, field.name);

        if (json_is_null(value) && !old)
            return lacks_file(step, field.name);
        if (json_is_null(value) || is_masked_form(&field, value, old))
            json_object_set(wanted, field.name, old);
        if (field.flags & SB_FIELD_KEPT)
            sb_config_put(wanted, field.name, with_kept_items(plan, old, value));
    }
    sb_config_complete(&plan->at, step->shape, wanted);
    return SB_OK;
}

static enum sb_status check_fixed(struct step *step, const json_t *edits)
{
    struct sb_field field;

    SB_CONFIG_EACH (field, step->shape) {
        if (field.flags & SB_FIELD_FIXED && json_object_get(edits, field.name)) {
            step->key = field.name;
            return sb_fail(&step->error, SB_CONFLICT,
                           "its %s cannot change; delete it first, or give it another name",
                           field.name);
        }
    }
    return SB_OK;
}

/* The default parent is the root, but a line that is missing must not move a site. */
static enum sb_status check_move(const struct plan *plan, struct step *step,
                                 const struct sb_entity *old, const json_t *edits)
{
    if (old->kind != SB_NODE || !json_object_get(edits, "parent") ||
        json_object_get(step->entry, "parent"))
        return SB_OK;
    return sb_fail(&step->error, SB_CONFLICT,
                   "it is under \"%s\"; write \"parent: %s\" to keep it there, or \"parent: %s\" "
                   "to move it",
                   old->node.parent, old->node.parent, plan->change->self);
}

/* A new URL may be another host's, and then needs the secrets again. Those whose files were read
 * count as given, even if they have not changed. */
static void repeat_given_secrets(const struct step *step, json_t *edits)
{
    struct sb_field field;

    SB_CONFIG_EACH (field, step->shape) {
        json_t *given = json_object_get(step->entry, field.name);

        if (field.flags & SB_FIELD_MASKED && json_is_string(given))
            json_object_set(edits, field.name, given);
    }
}

/* Steps. */

/* The field without which the change succeeds, or at least fails in another way. */
static const char *offender(struct plan *plan, const struct step *step, const struct sb_entity *old,
                            json_t *edits)
{
    const char *suspect = NULL, *required = NULL;
    struct sb_field field;

    SB_CONFIG_EACH (field, step->shape) {
        if (!json_object_get(edits, field.name) || !json_object_get(step->entry, field.name))
            continue;
        if (field.flags & SB_FIELD_REQUIRED) {
            required = field.name;
            continue;
        }

        struct sb_change test_delivery = begin(plan, plan->at.table);
        json_t *fewer = json_copy(edits);
        struct sb_error err;

        json_object_del(fewer, field.name);

        enum sb_status status =
            sb_config_request(&test_delivery, step->shape, old, fewer, plan->judge, &err);
        sb_change_free(&test_delivery);
        json_decref(fewer);
        if (status == SB_OK)
            return field.name;
        if (!suspect && strcmp(err.text, step->error.text) != 0)
            suspect = field.name;
    }
    return suspect ? suspect : step->name[0] == '_' ? NULL : required;
}

static enum sb_status edit(struct plan *plan, struct step *step, const struct sb_entity *old,
                           const json_t *before, json_t *edits, bool last_try)
{
    struct sb_change made = begin(plan, plan->at.table);

    /* A node that comes before its parent fails on the first pass, and nobody reads that error. */
    made.terse = !last_try && step->shape->kind == SB_NODE;

    enum sb_status status =
        sb_config_request(&made, step->shape, old, edits, plan->judge, &step->error);

    if (status == SB_OK) {
        json_t *after = sb_config_describe(&plan->at, step->shape, made.subject, step->name);
        json_t *fields = sb_config_difference(&plan->at, step->shape, before, after);

        if (!old || json_array_size(fields))
            keep(plan, step, &made, old ? "change" : "create", json_incref(fields));
        json_decref(fields);
        json_decref(after);
    } else if (last_try) {
        step->key = offender(plan, step, old, edits);
    }
    sb_change_free(&made);
    return status;
}

static void hint_at_leftovers(struct plan *plan, const struct step *step, const json_t *before,
                              const json_t *wanted)
{
    const char *id = sb_config_text(wanted, "id");

    if (id[0] && strcmp(id, sb_config_text(before, "id")) != 0)
        hint(plan, step, "id", "it exists with another id, and keeps its own tokens");
    if (json_array_size(json_object_get(wanted, "holds")) >
        json_array_size(json_object_get(step->entry, "holds")))
        hint(plan, step, "holds", "it keeps the holds that are not listed; --prune releases them");
}

static enum sb_status put(struct plan *plan, struct step *step, bool last_try)
{
    const struct sb_entity *old = sb_table_find(plan->at.table, step->shape->kind, step->name);
    json_t *before = old ? sb_config_describe(&plan->at, step->shape, old, old->name) : NULL;
    json_t *wanted = json_copy(step->entry), *edits = NULL;

    step->key = NULL;

    enum sb_status status = work_out(plan, step, before, wanted);
    if (status == SB_OK)
        edits = sb_config_edits(step->shape, before, wanted);
    if (edits && old)
        status = sb_config_covers(old) ? check_fixed(step, edits)
                                       : sb_fail(&step->error, SB_CONFLICT,
                                                 "the node looks after it, so leave it out");
    if (edits && old && status == SB_OK)
        status = check_move(plan, step, old, edits);
    if (status == SB_OK && json_object_get(edits, "url"))
        repeat_given_secrets(step, edits);
    if (edits && status == SB_OK)
        status = edit(plan, step, old, before, edits, last_try);
    if (old && status == SB_OK)
        hint_at_leftovers(plan, step, before, wanted);
    json_decref(edits);
    json_decref(wanted);
    json_decref(before);
    sb_entity_unref(old);
    return status;
}

static enum sb_status drop(struct plan *plan, struct step *step)
{
    struct sb_change made = begin(plan, plan->at.table);
    enum sb_status status = sb_config_remove(&made, step->shape->kind, step->name, &step->error);

    if (status == SB_OK)
        keep(plan, step, &made, "delete", json_array());
    plan->pruned[step->shape->kind] |= status == SB_OK;
    sb_change_free(&made);
    return status;
}

/* Goes round for as long as that helps, so that a child may come before its parent. */
static void run_steps(struct plan *plan)
{
    for (size_t before = 0; before != plan->step_count;) {
        before = plan->step_count;
        plan->step_count = 0;
        for (struct step *step = plan->steps; step < plan->steps + before; step++)
            if ((step->entry ? put(plan, step, false) : drop(plan, step)) != SB_OK)
                plan->steps[plan->step_count++] = *step;
    }
}

static json_t *entries_of(const struct plan *plan, const struct sb_config_shape *shape)
{
    return json_object_get(plan->config->document, shape->section);
}

static void add_puts(struct plan *plan, const struct sb_config_shape *shape)
{
    const char *root = sb_config_text(plan->config->document, SB_CONFIG_ROOT);

    for (size_t i = 0; i < json_array_size(entries_of(plan, shape)); i++) {
        json_t *entry = json_array_get(entries_of(plan, shape), i);

        sb_config_rename_node(shape, entry, root, plan->change->self);
        SB_PUSH(plan->steps, plan->step_count,
                (struct step){shape, sb_config_text(entry, "name"), .entry = entry});
    }
}

/* No file can list a site before it has joined by itself. */
static bool may_be_pruned(const struct sb_entity *entity)
{
    return sb_config_covers(entity) && !(entity->kind == SB_NODE && entity->node.joined_with[0]);
}

static void add_drops(struct plan *plan, const struct sb_config_shape *shape)
{
    struct sb_entities all = sb_table_list(plan->change->table, shape->kind);
    struct sb_map listed = {0};

    for (size_t i = 0; i < json_array_size(entries_of(plan, shape)); i++) {
        const char *name = sb_config_text(json_array_get(entries_of(plan, shape), i), "name");

        sb_map_put(&listed, name, strlen(name), plan);
    }
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i]->name;

        if (may_be_pruned(all.items[i]) && !sb_map_get(&listed, name, strlen(name)))
            SB_PUSH(plan->steps, plan->step_count, (struct step){shape, .name = name});
    }
    sb_map_free(&listed);
    sb_entities_free(&all);
}

/* Mistakes. */

/* Whether the error only says that an entry which failed is missing. */
static bool is_an_echo(const struct plan *plan, const struct sb_error *err)
{
    char words[2 * SB_NAME_MAX];

    for (size_t i = 0; err->status == SB_NOT_FOUND && i < plan->step_count; i++) {
        const struct step *failed = &plan->steps[i];

        snprintf(words, sizeof words, "unknown %s \"%s\"", failed->shape->noun, failed->name);
        if (strstr(err->text, words))
            return true;
    }
    return false;
}

/* A template may hold a key, and what apply prints often ends up in a build's log. */
static void cut_excerpt(struct sb_error *err)
{
    char *excerpt = strstr(err->text, " at \"");

    if (excerpt && strcmp(err->field, "Option/template") == 0)
        *excerpt = '\0';
}

static void blame_steps(struct plan *plan)
{
    const struct sb_strings *mistakes = &plan->config->mistakes;

    /* If all are echoes, then nodes are each other's parents. */
    for (int echoes = 0; echoes < 2 && mistakes->count == 0; echoes++) {
        for (size_t i = 0; i < plan->step_count && mistakes->count < SB_CONFIG_MISTAKES_MAX; i++) {
            struct step *step = &plan->steps[i];

            if (!echoes && is_an_echo(plan, &step->error))
                continue;
            if (step->entry)
                put(plan, step, true);
            cut_excerpt(&step->error);
            sb_config_blame(plan->config, sb_config_line(step->entry, step->key), "%s%s \"%s\": %s",
                            step->entry ? "" : "cannot prune ", step->shape->noun, step->name,
                            step->error.text);
        }
    }
}

/* SB_OK for an entity that does not exist. */
static enum sb_status resolve(struct sb_change *at, const struct sb_config_shape *shape,
                              const char *name, const struct sb_field *field, struct sb_error *err)
{
    const struct sb_entity *entity = sb_table_find(at->table, shape->kind, name);
    enum sb_status status = entity ? sb_config_resolve(at, entity, field, err) : SB_OK;

    sb_entity_unref(entity);
    return status;
}

/* What was dangling already is no mistake of this configuration's. */
static void check_names(struct plan *plan, struct sb_change *earlier,
                        const struct sb_config_shape *shape, const json_t *entry)
{
    const char *name = sb_config_text(entry, "name");
    const struct sb_entity *entity = sb_table_find(plan->at.table, shape->kind, name);
    struct sb_field field;
    struct sb_error now, then;

    sb_entity_unref(entity);
    if (!entity && plan->step_count == 0)
        sb_config_blame(plan->config, sb_config_line(entry, NULL),
                        "%s \"%s\": its owner or its home is not listed, and would be pruned",
                        shape->noun, name);
    if (strcmp(sb_config_text(entry, SB_CONFIG_DANGLING), "true") == 0)
        return;
    SB_CONFIG_EACH (field, shape)
        if (resolve(&plan->at, shape, name, &field, &now) != SB_OK && !is_an_echo(plan, &now) &&
            (resolve(earlier, shape, name, &field, &then) == SB_OK ||
             strncmp(now.text, then.text, strcspn(now.text, ";")) != 0))
            sb_config_blame(plan->config, sb_config_line(entry, field.name), "%s \"%s\": %s%s",
                            shape->noun, name, now.text,
                            strchr(now.text, ';') ? ""
                                                  : "; if that is meant, add \"dangling: true\"");
}

static void check_all_names(struct plan *plan)
{
    struct sb_change earlier = begin(plan, plan->change->table);

    for (const struct sb_config_shape *shape = sb_config_shapes;
         shape < sb_config_shapes + SB_CONFIG_KINDS; shape++)
        for (size_t i = 0; i < json_array_size(entries_of(plan, shape)) &&
                           plan->config->mistakes.count < SB_CONFIG_MISTAKES_MAX;
             i++)
            check_names(plan, &earlier, shape, json_array_get(entries_of(plan, shape), i));
    sb_change_free(&earlier);
}

static void check_root(struct plan *plan)
{
    const char *root = sb_config_text(plan->config->document, SB_CONFIG_ROOT);
    const struct sb_entity *node = sb_table_find(plan->at.table, SB_NODE, root);

    if (node)
        sb_config_blame(plan->config, 0, "it calls the root \"%s\", which is another node's name",
                        root);
    sb_entity_unref(node);
}

/* These come last, and are never among the hints that are left out. */
static void hint_at_losses(const struct plan *plan)
{
    static const char *const losses[SB_CONFIG_KINDS] = {
        [SB_SUBSCRIPTION] = "pruning a subscription discards its backlog and its dead letters",
        [SB_TOPIC] = "pruning a topic discards its stored events, delivered or not, on every node",
        [SB_NODE] = "pruning a node ends its link, with the events that still wait to cross it"};

    for (int kind = 0; kind < SB_CONFIG_KINDS; kind++)
        if (plan->pruned[kind] && losses[kind])
            sb_strings_add(&plan->change->hints, losses[kind]);
}

static void hand_over(struct plan *plan, struct sb_map *staged)
{
    struct sb_change *change = plan->change;

    SB_MAP_EACH (entry, staged) {
        if (plan->config->mistakes.count)
            sb_entity_unref(sb_map_value(entry));
        else
            SB_PUSH(change->entities, change->count, sb_map_value(entry));
    }
    sb_map_free(staged);
}

json_t *sb_config_plan(struct sb_change *change, struct sb_config *config, bool prune,
                       struct sb_settings_judge judge)
{
    struct plan plan = {change, config, prune, judge, .differences = json_array()};
    char more[64];

    plan.at = begin(&plan, sb_table_scratch_copy(change->table));
    for (int i = 0; i < SB_CONFIG_KINDS; i++) {
        add_puts(&plan, &sb_config_shapes[i]);
        run_steps(&plan);
    }
    for (int i = SB_CONFIG_KINDS - 1; prune && i >= 0; i--) {
        add_drops(&plan, &sb_config_shapes[i]);
        run_steps(&plan);
    }
    blame_steps(&plan);
    check_all_names(&plan);
    check_root(&plan);
    hand_over(&plan, &plan.others);
    hand_over(&plan, &plan.topics);

    snprintf(more, sizeof more, "and %zu more hints", plan.hint_count - HINTS_MAX);
    if (plan.hint_count > HINTS_MAX)
        sb_strings_add(&change->hints, more);
    hint_at_losses(&plan);
    if (config->mistakes.count) {
        sb_strings_free(&change->hints);
        json_array_clear(plan.differences);
    }
    sb_table_free(plan.at.table);
    sb_change_free(&plan.at);
    free(plan.steps);
    return plan.differences;
}
