/* matrix_diff.c - what a child should hold, and which of that it is due. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/match/path.h"
#include "routing/model/capability.h"
#include "routing/tree/legacy.h"
#include "routing/tree/matrix_columns.h"
#include "routing/tree/tombstones.h"
#include "routing/tree/topology.h"
#include "routing/tree/visibility.h"

struct survey {
    struct sb_matrix *matrix;
    const struct sb_entity *child;
    const struct column *column;
    struct sb_entities owed; /* All that it should hold. */
    struct sb_map owed_ids;
    uint64_t *disowned;
    size_t disowned_count;
    bool lacks_topic, has_source;
};

/* Takes over the reference, which may be NULL. */
static void owe(struct survey *survey, const struct sb_entity *entity)
{
    if (!entity || sb_map_put(&survey->owed_ids, &entity->id, sizeof entity->id, survey)) {
        sb_entity_unref(entity);
        return;
    }
    SB_PUSH(survey->owed.items, survey->owed.count, entity);
}

/* Frees the list. */
static void owe_all(struct survey *survey, struct sb_entities entities)
{
    for (size_t i = 0; i < entities.count; i++)
        owe(survey, sb_entity_ref(entities.items[i]));
    sb_entities_free(&entities);
}

/* A child that was away may hear that an orphan is dropped before it can ask for its adopter. */
static void survey_adopter(struct survey *survey, const struct sb_entity *orphan)
{
    struct sb_table *table = survey->matrix->table;
    const struct sb_entity *adopter = sb_table_find(table, SB_TOPIC, orphan->name);

    survey->lacks_topic |= !adopter || adopter == orphan;
    if (adopter && sb_visibility_offers(table, survey->child, adopter))
        owe(survey, sb_entity_ref(adopter));
    sb_entity_unref(adopter);
}

static void survey_cell(struct survey *survey, const struct sb_held *cell)
{
    struct sb_matrix *matrix = survey->matrix;
    const struct sb_entity *entity = sb_table_get(matrix->table, cell->id);

    if (!entity && !matrix->subset)
        entity = sb_tombstone_from_range(matrix->table, cell->id);
    if (entity && sb_visibility_allows(matrix->table, survey->child, entity)) {
        if (entity->kind == SB_TOPIC && entity->orphan)
            survey_adopter(survey, entity);
        owe(survey, entity);
        return;
    }
    if ((entity || !matrix->subset ||
         sb_subset_want(matrix->subset, survey->child->id, cell->id)) &&
        !(cell->flags & SB_HELD_ORPHAN))
        SB_PUSH(survey->disowned, survey->disowned_count, cell->id);
    sb_entity_unref(entity);
}

static void survey_pin(struct survey *survey, const char *pin)
{
    struct sb_table *table = survey->matrix->table;
    bool is_service = strncmp(pin, SB_SERVICE_PIN, strlen(SB_SERVICE_PIN)) == 0;
    const struct sb_entity *entity =
        is_service ? sb_table_find(table, SB_SERVICE, pin + strlen(SB_SERVICE_PIN))
                   : sb_table_find(table, SB_TOPIC, pin);

    if (!entity || !sb_visibility_offers(table, survey->child, entity)) {
        sb_entity_unref(entity);
        return;
    }

    const struct sb_strings *users =
        is_service ? &entity->service.callers : &entity->topic.publishers;
    for (size_t i = 0; i < users->count; i++)
        if (users->items[i][0] != '_') /* Such a principal is this node's own. */
            owe(survey, sb_table_find(table, SB_PRINCIPAL, users->items[i]));
    owe(survey, entity);
}

/* A source must work while its site is cut off, so it comes with its topic and its publisher. */
static void survey_source(struct survey *survey, const struct sb_source *source)
{
    char topic[SB_NAME_MAX + 1];

    sb_text_copy(topic, sizeof topic, sb_path_topic(source->path));
    survey->has_source = true;
    survey_pin(survey, topic);
    owe(survey, sb_table_find(survey->matrix->table, SB_PRINCIPAL, source->publisher));
}

static void survey_expression(struct survey *survey, const struct sb_expression *expression)
{
    const char *name;

    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        const struct sb_entity *topic = sb_table_find(survey->matrix->table, SB_TOPIC, name);

        survey->lacks_topic |= !topic;
        owe(survey, topic);
    }
}

static void survey_home(struct survey *survey, const char *home)
{
    struct sb_entities residents = sb_table_at_home(survey->matrix->table, home);

    for (size_t i = 0; i < residents.count; i++) {
        if (residents.items[i]->kind == SB_SOURCE)
            survey_source(survey, &residents.items[i]->source);
        else
            survey_expression(survey, residents.items[i]->subscription.expression);
    }
    owe_all(survey, residents);
}

static void survey_subtree(struct survey *survey)
{
    struct sb_table *table = survey->matrix->table;
    struct sb_entities below = sb_topology_below(table, survey->child->name);

    owe(survey, sb_table_find(table, SB_NODE, survey->child->name));
    survey_home(survey, survey->child->name);
    for (size_t i = 0; i < below.count; i++)
        survey_home(survey, below.items[i]->name);
    owe_all(survey, below);
}

static void find_inherited(struct sb_matrix *matrix, uint64_t seal)
{
    struct sb_entities all = sb_table_gather(matrix->table, SB_PRINCIPAL);

    matrix->seal = seal;
    sb_entities_free(&matrix->inherited);
    for (size_t i = 0; i < all.count; i++)
        if (is_inherited(seal, all.items[i]))
            sb_entities_add(&matrix->inherited, all.items[i]);
    sb_entities_free(&all);
}

static void survey_principals(struct survey *survey)
{
    struct sb_matrix *matrix = survey->matrix;
    uint64_t seal = survey->child->node.seal;

    if (!seal)
        return;
    if (seal != matrix->seal)
        find_inherited(matrix, seal);
    owe_all(survey, sb_entities_copy(&matrix->inherited));
}

static void survey_unknown_kinds(struct survey *survey)
{
    struct sb_table *table = survey->matrix->table;
    struct sb_entities all = sb_table_gather(table, SB_UNKNOWN_KIND);

    for (size_t i = 0; i < all.count && !survey->column->legacy; i++)
        if (sb_visibility_allows(table, survey->child, all.items[i]))
            owe(survey, sb_entity_ref(all.items[i]));
    sb_entities_free(&all);
}

/* Comes last, since every topic that is owed brings its subscriptions. */
static void survey_subscriptions(struct survey *survey)
{
    struct sb_table *table = survey->matrix->table;

    for (size_t i = 0, count = survey->owed.count; i < count; i++) {
        const struct sb_entity *entity = survey->owed.items[i];

        if (entity->kind == SB_TOPIC && !entity->deleted)
            owe_all(survey, sb_table_naming(table, entity->name));
    }
    owe_all(survey, sb_table_open(table));
}

/* Its cost follows what the child should hold, and not the size of the table. */
static struct survey take_survey(struct sb_matrix *matrix, const struct sb_entity *child,
                                 const struct column *column)
{
    struct survey survey = {.matrix = matrix, .child = child, .column = column};

    survey_subtree(&survey);
    SB_MAP_EACH (entry, &column->cells)
        survey_cell(&survey, sb_map_value(entry));
    for (size_t i = 0; i < column->pins.count; i++)
        survey_pin(&survey, column->pins.items[i]);
    survey_principals(&survey);
    survey_unknown_kinds(&survey);
    survey_subscriptions(&survey);
    sb_map_free(&survey.owed_ids);
    return survey;
}

/* A child of the first release would not keep the mark, and so would never be current. */
static enum sb_topic_problem topic_problem_for(const struct survey *survey,
                                               const struct sb_entity *entity)
{
    const struct sb_matrix *matrix = survey->matrix;

    if (survey->column->legacy)
        return SB_NO_TOPIC_PROBLEM;
    return matrix->subset ? entity->topic_problem
                          : sb_topic_problem_of(&matrix->denied, matrix->table, entity);
}

/* Adds the copy that the child is to have, if any. */
static void add_copy(const struct survey *survey, const struct sb_entity *entity,
                     struct sb_entities *out)
{
    enum sb_topic_problem problem = topic_problem_for(survey, entity);
    struct sb_entity *marked = NULL;
    struct sb_entities copies = {0};

    if (problem != entity->topic_problem) {
        marked = sb_entity_copy(entity);
        marked->topic_problem = problem;
    }
    sb_visibility_add(survey->matrix->table, survey->child, marked ? marked : entity, &copies);
    sb_entity_unref(marked);
    if (survey->column->legacy)
        sb_legacy_convert(&copies);
    if (copies.count)
        sb_entities_add(out, copies.items[0]);
    sb_entities_free(&copies);
}

/* Describes that copy, which few need to be made for. */
static struct sb_held held_when_current(const struct survey *survey, const struct sb_entity *entity)
{
    struct sb_held held = sb_held_of(entity);
    struct sb_entities copies = {0};

    if ((survey->column->legacy && sb_entity_is_extended(entity)) ||
        topic_problem_for(survey, entity) != entity->topic_problem)
        add_copy(survey, entity, &copies);
    if (copies.count)
        held = sb_held_of(copies.items[0]);
    else if (sb_visibility_is_partial(survey->matrix->table, survey->child, entity))
        held.flags |= SB_HELD_PARTIAL;
    sb_entities_free(&copies);
    return held;
}

static bool is_stale(const struct survey *survey, const struct sb_entity *entity)
{
    const struct sb_matrix *matrix = survey->matrix;
    const struct sb_held *cell = cell_of(survey->column, entity->id);

    if (survey->column->legacy && entity->kind == SB_UNKNOWN_KIND)
        return false;
    if (!cell || (cell->flags & SB_HELD_NOT))
        return true;

    struct sb_held ours = held_when_current(survey, entity);

    /* Until we have heard from above, it may be our own table that has gone back in time. */
    if (matrix->subset && !sb_subset_was_in_step(matrix->subset))
        return cell->stamp.epoch == ours.stamp.epoch && cell->stamp.counter < ours.stamp.counter;
    return !sb_held_same(*cell, ours);
}

/* The cell comes back if the entity changes. That of an orphan topic stays, to bring its adopter.
 */
static void set_aside_if_confirmed(const struct survey *survey, struct column *column,
                                   const struct sb_entity *entity)
{
    if (!entity->deleted || (entity->orphan && entity->kind == SB_TOPIC))
        return;

    const struct sb_held *cell = cell_of(column, entity->id);
    if (cell && sb_held_same(*cell, held_when_current(survey, entity)))
        move_cell(&column->cells, &column->aside, entity->id);
}

/* An update may be cut short, so whatever an entity relies on goes before it. */
static int by_need(const void *a, const void *b)
{
    static const int ranks[SB_UNKNOWN_KIND + 1] = {
        [SB_NODE] = -2, [SB_SUBSCRIPTION] = -1, [SB_SOURCE] = 1};
    const struct sb_entity *left = *(const struct sb_entity *const *)a;
    const struct sb_entity *right = *(const struct sb_entity *const *)b;

    if ((left->orphan && left->deleted) != (right->orphan && right->deleted)) /* Adopters first. */
        return left->orphan && left->deleted ? 1 : -1;
    if (ranks[left->kind] != ranks[right->kind])
        return ranks[left->kind] - ranks[right->kind];
    return (left->stamp.counter > right->stamp.counter) -
           (left->stamp.counter < right->stamp.counter);
}

bool sb_matrix_update(struct sb_matrix *matrix, const struct sb_entity *child,
                      struct sb_update *out)
{
    struct column *column = column_of(matrix, child->id);

    *out = (struct sb_update){.base = column ? column->base : 0};
    if (!column || !column->base || column->settled)
        return false;

    struct survey survey = take_survey(matrix, child, column);
    struct sb_entities stale = {0};

    for (size_t i = 0; i < survey.owed.count; i++) {
        if (is_stale(&survey, survey.owed.items[i]))
            sb_entities_add(&stale, survey.owed.items[i]);
        else
            set_aside_if_confirmed(&survey, column, survey.owed.items[i]);
    }
    if (stale.count)
        qsort(stale.items, stale.count, sizeof(struct sb_entity *), by_need);
    for (size_t i = 0, bytes = 0;
         i < stale.count && i < SB_UPDATE_ENTRIES && bytes < SB_UPDATE_BYTES; i++) {
        add_copy(&survey, stale.items[i], &out->entries);
        bytes += sb_entity_bulk(out->entries.items[i]);
    }
    if (out->entries.count)
        column->horizon = 0;
    out->more = stale.count > out->entries.count;
    out->disowned = survey.disowned;
    out->disowned_count = survey.disowned_count;
    column->lacks_topic = survey.lacks_topic;
    column->has_source = survey.has_source;
    column->seal = child->node.seal;
    column->settled = stale.count == 0 && survey.disowned_count == 0;
    sb_entities_free(&stale);
    sb_entities_free(&survey.owed);
    return !column->settled;
}

bool sb_matrix_visit(struct sb_matrix *matrix, const struct sb_entity *child,
                     sb_cell_visitor *visit, void *arg)
{
    const struct column *column = column_of(matrix, child->id);

    if (!column || !column->base)
        return false;

    struct survey survey = take_survey(matrix, child, column);
    for (size_t i = 0; i < survey.owed.count; i++) {
        const struct sb_entity *entity = survey.owed.items[i];
        const struct sb_held *cell = cell_of(column, entity->id);

        visit(arg, entity, cell ? cell->stamp : (struct sb_stamp){0}, is_stale(&survey, entity));
    }
    SB_MAP_EACH (entry, &column->aside) {
        const struct sb_held *cell = sb_map_value(entry);
        const struct sb_entity *tombstone = sb_table_get(matrix->table, cell->id);

        if (tombstone)
            visit(arg, tombstone, cell->stamp, false);
        sb_entity_unref(tombstone);
    }
    free(survey.disowned);
    sb_entities_free(&survey.owed);
    return true;
}
