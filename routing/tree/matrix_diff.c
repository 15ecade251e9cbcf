/* matrix_diff.c - works out what a child should hold, and which of those entities it must be sent.
 */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/match/path.h"
#include "routing/model/capability.h"
#include "routing/model/group.h"
#include "routing/tree/legacy.h"
#include "routing/tree/matrix_columns.h"
#include "routing/tree/tombstones.h"
#include "routing/tree/topology.h"
#include "routing/tree/visibility.h"

struct diff {
    struct sb_matrix *matrix;
    const struct sb_entity *child;
    const struct column *column;
    struct sb_entities expected; /* All that it should hold. */
    struct sb_map expected_ids;
    uint64_t *orphans;
    size_t orphan_count;
    bool lacks_topic, has_source;
};

/* Takes over the reference, which may be NULL. */
static void expect(struct diff *diff, const struct sb_entity *entity)
{
    if (!entity || sb_map_put(&diff->expected_ids, &entity->id, sizeof entity->id, diff)) {
        sb_entity_unref(entity);
        return;
    }
    SB_PUSH(diff->expected.items, diff->expected.count, entity);
}

/* Frees the list. */
static void expect_all(struct diff *diff, struct sb_entities entities)
{
    for (size_t i = 0; i < entities.count; i++)
        expect(diff, sb_entity_ref(entities.items[i]));
    sb_entities_free(&entities);
}

/* A child that was away may learn that an orphan is dropped before it can ask for its adopter. */
static void expect_adopter(struct diff *diff, const struct sb_entity *orphan)
{
    struct sb_table *table = diff->matrix->table;
    const struct sb_entity *adopter = sb_table_find(table, SB_TOPIC, orphan->name);

    diff->lacks_topic |= !adopter || adopter == orphan;
    if (adopter && sb_visibility_offers(table, diff->child, adopter))
        expect(diff, sb_entity_ref(adopter));
    sb_entity_unref(adopter);
}

static void expect_cell(struct diff *diff, const struct sb_held *cell)
{
    struct sb_matrix *matrix = diff->matrix;
    const struct sb_entity *entity = sb_table_get(matrix->table, cell->id);

    if (!entity && !matrix->subset)
        entity = sb_tombstone_from_range(matrix->table, cell->id);
    if (entity && sb_visibility_allows(matrix->table, diff->child, entity)) {
        if (entity->kind == SB_TOPIC && entity->orphan)
            expect_adopter(diff, entity);
        expect(diff, entity);
        return;
    }
    if ((entity || !matrix->subset || sb_subset_want(matrix->subset, diff->child->id, cell->id)) &&
        !(cell->flags & SB_HELD_ORPHAN))
        SB_PUSH(diff->orphans, diff->orphan_count, cell->id);
    sb_entity_unref(entity);
}

static void expect_pin(struct diff *diff, const char *pin)
{
    struct sb_table *table = diff->matrix->table;
    bool is_service = strncmp(pin, SB_SERVICE_PIN, strlen(SB_SERVICE_PIN)) == 0;
    const struct sb_entity *entity =
        is_service ? sb_table_find(table, SB_SERVICE, pin + strlen(SB_SERVICE_PIN))
                   : sb_table_find(table, SB_TOPIC, pin);

    if (!entity || !sb_visibility_offers(table, diff->child, entity)) {
        sb_entity_unref(entity);
        return;
    }

    const struct sb_strings *users =
        is_service ? &entity->service.callers : &entity->topic.publishers;
    for (size_t i = 0; i < users->count; i++)
        if (users->items[i][0] != '_') /* Such a principal is this node's own. */
            expect(diff, sb_table_find(table, SB_PRINCIPAL, users->items[i]));
    expect(diff, entity);
}

/* A source must work while its site is cut off, so it comes with its topic and its publisher. */
static void expect_source(struct diff *diff, const struct sb_source *source)
{
    char topic[SB_NAME_MAX + 1];

    sb_text_copy(topic, sizeof topic, sb_path_topic(source->path));
    diff->has_source = true;
    expect_pin(diff, topic);
    expect(diff, sb_table_find(diff->matrix->table, SB_PRINCIPAL, source->publisher));
}

static void expect_expression(struct diff *diff, const struct sb_expression *expression)
{
    const char *name;

    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        const struct sb_entity *topic = sb_table_find(diff->matrix->table, SB_TOPIC, name);

        diff->lacks_topic |= !topic;
        expect(diff, topic);
    }
}

static void expect_home(struct diff *diff, const char *home)
{
    struct sb_entities at_home = sb_table_at_home(diff->matrix->table, home);

    for (size_t i = 0; i < at_home.count; i++) {
        if (at_home.items[i]->kind == SB_SOURCE)
            expect_source(diff, &at_home.items[i]->source);
        else
            expect_expression(diff, at_home.items[i]->subscription.expression);
    }
    expect_all(diff, at_home);
}

/* `groups` has those that other nodes have brought already. */
static void expect_node(struct diff *diff, const struct sb_entity *node, struct sb_strings *groups)
{
    expect_home(diff, node->name);
    for (size_t i = 0; i < node->node.groups.count; i++) {
        if (sb_strings_contain(groups, node->node.groups.items[i]))
            continue;
        sb_strings_add(groups, node->node.groups.items[i]);
        expect_home(diff, sb_group_reference(node->node.groups.items[i]).text);
    }
}

static void expect_subtree(struct diff *diff)
{
    struct sb_table *table = diff->matrix->table;
    struct sb_entities below = sb_topology_below(table, diff->child->name);
    const struct sb_entity *child = sb_table_find(table, SB_NODE, diff->child->name);
    struct sb_strings groups = {0};

    expect(diff, child);
    expect_node(diff, child ? child : diff->child, &groups);
    for (size_t i = 0; i < below.count; i++)
        expect_node(diff, below.items[i], &groups);
    expect_all(diff, below);
    sb_strings_free(&groups);
}

static void find_inherited(struct sb_matrix *matrix, uint64_t id_salt)
{
    struct sb_entities all = sb_table_gather(matrix->table, SB_PRINCIPAL);

    matrix->id_salt = id_salt;
    sb_entities_free(&matrix->inherited);
    for (size_t i = 0; i < all.count; i++)
        if (is_inherited(id_salt, all.items[i]))
            sb_entities_add(&matrix->inherited, all.items[i]);
    sb_entities_free(&all);
}

static void expect_principals(struct diff *diff)
{
    struct sb_matrix *matrix = diff->matrix;
    uint64_t id_salt = diff->child->node.id_salt;

    if (!id_salt)
        return;
    if (id_salt != matrix->id_salt)
        find_inherited(matrix, id_salt);
    expect_all(diff, sb_entities_copy(&matrix->inherited));
}

static void expect_unknown_kinds(struct diff *diff)
{
    struct sb_table *table = diff->matrix->table;
    struct sb_entities all = sb_table_gather(table, SB_UNKNOWN_KIND);

    for (size_t i = 0; i < all.count && !diff->column->legacy; i++)
        if (sb_visibility_allows(table, diff->child, all.items[i]))
            expect(diff, sb_entity_ref(all.items[i]));
    sb_entities_free(&all);
}

/* Rules must route events while a site is cut off, so a topic brings the topics that it routes to.
 * The list grows as it is walked, so those bring theirs. */
static void expect_targets(struct diff *diff)
{
    for (size_t i = 0; i < diff->expected.count; i++) {
        const struct sb_entity *entity = diff->expected.items[i];

        for (size_t n = 0; entity->kind == SB_TOPIC && n < entity->topic.rules.count; n++) {
            const char *name = sb_rule_target(&entity->topic.rules.items[n]);
            const struct sb_entity *target =
                name ? sb_table_find(diff->matrix->table, SB_TOPIC, name) : NULL;

            diff->lacks_topic |= name && !target;
            expect(diff, target);
        }
    }
}

/* Comes last, since every topic that is expected brings its subscriptions. */
static void expect_subscriptions(struct diff *diff)
{
    struct sb_table *table = diff->matrix->table;

    for (size_t i = 0, count = diff->expected.count; i < count; i++) {
        const struct sb_entity *entity = diff->expected.items[i];

        if (entity->kind == SB_TOPIC && !entity->deleted)
            expect_all(diff, sb_table_naming(table, entity->name));
    }
    expect_all(diff, sb_table_open(table));
}

/* Its cost follows what the child should hold, and not the size of the table. */
static struct diff make_diff(struct sb_matrix *matrix, const struct sb_entity *child,
                             const struct column *column)
{
    struct diff diff = {.matrix = matrix, .child = child, .column = column};

    expect_subtree(&diff);
    SB_MAP_EACH (entry, &column->cells)
        expect_cell(&diff, sb_map_value(entry));
    for (size_t i = 0; i < column->pins.count; i++)
        expect_pin(&diff, column->pins.items[i]);
    expect_principals(&diff);
    expect_unknown_kinds(&diff);
    expect_targets(&diff);
    expect_subscriptions(&diff);
    sb_map_free(&diff.expected_ids);
    return diff;
}

/* A child of the first release would not keep the mark, and so would never be current. */
static enum sb_topic_problem topic_problem_for(const struct diff *diff,
                                               const struct sb_entity *entity)
{
    const struct sb_matrix *matrix = diff->matrix;

    if (diff->column->legacy)
        return SB_NO_TOPIC_PROBLEM;
    return matrix->subset ? entity->topic_problem
                          : sb_topic_problem_of(&matrix->denied, matrix->table, entity);
}

/* Adds the copy that the child is to have, if any. */
static void add_copy(const struct diff *diff, const struct sb_entity *entity,
                     struct sb_entities *out)
{
    enum sb_topic_problem problem = topic_problem_for(diff, entity);
    struct sb_entity *marked = NULL;
    struct sb_entities copies = {0};

    if (problem != entity->topic_problem) {
        marked = sb_entity_copy(entity);
        marked->topic_problem = problem;
    }
    sb_visibility_add(diff->matrix->table, diff->child, marked ? marked : entity, &copies);
    sb_entity_unref(marked);
    if (diff->column->legacy)
        sb_legacy_convert(&copies);
    if (copies.count)
        sb_entities_add(out, copies.items[0]);
    sb_entities_free(&copies);
}

/* Describes that copy, which few need to be made for. */
static struct sb_held held_when_current(const struct diff *diff, const struct sb_entity *entity)
{
    struct sb_held held = sb_held_of(entity);
    struct sb_entities copies = {0};

    if ((diff->column->legacy && sb_entity_is_extended(entity)) ||
        topic_problem_for(diff, entity) != entity->topic_problem)
        add_copy(diff, entity, &copies);
    if (copies.count)
        held = sb_held_of(copies.items[0]);
    else if (sb_visibility_is_partial(diff->matrix->table, diff->child, entity))
        held.flags |= SB_HELD_PARTIAL;
    sb_entities_free(&copies);
    return held;
}

static bool is_stale(const struct diff *diff, const struct sb_entity *entity)
{
    const struct sb_matrix *matrix = diff->matrix;
    const struct sb_held *cell = cell_of(diff->column, entity->id);

    if (diff->column->legacy && entity->kind == SB_UNKNOWN_KIND)
        return false;
    if (!cell || (cell->flags & SB_HELD_NOT))
        return true;

    struct sb_held ours = held_when_current(diff, entity);

    /* Until the parent has updated this node, it may be this node's table that is out of date. */
    if (matrix->subset && !sb_subset_has_synced(matrix->subset))
        return cell->stamp.epoch == ours.stamp.epoch && cell->stamp.counter < ours.stamp.counter;

    /* A child that has had another parent may have heard from the root later than this node. */
    if (matrix->subset && diff->child->node.attachment.serial &&
        cell->stamp.epoch == ours.stamp.epoch && cell->stamp.counter > ours.stamp.counter)
        return false;
    return !sb_held_same(*cell, ours);
}

/* The cell comes back if the entity changes. That of an orphan topic stays, to bring its adopter.
 */
static void retire_cell_if_confirmed(const struct diff *diff, struct column *column,
                                     const struct sb_entity *entity)
{
    if (!entity->deleted || (entity->orphan && entity->kind == SB_TOPIC))
        return;

    const struct sb_held *cell = cell_of(column, entity->id);
    if (cell && sb_held_same(*cell, held_when_current(diff, entity)))
        move_cell(&column->cells, &column->tombstone_cells, entity->id);
}

/* An update may be cut short, so whatever an entity relies on goes before it. */
static int rank_of(const struct sb_entity *entity)
{
    static const int ranks[SB_UNKNOWN_KIND + 1] = {
        [SB_NODE] = -2, [SB_SUBSCRIPTION] = -1, [SB_SOURCE] = 2};

    return entity->kind == SB_TOPIC ? sb_rules_route(&entity->topic.rules) : ranks[entity->kind];
}

static int by_dependency(const void *a, const void *b)
{
    const struct sb_entity *left = *(const struct sb_entity *const *)a;
    const struct sb_entity *right = *(const struct sb_entity *const *)b;

    if ((left->orphan && left->deleted) != (right->orphan && right->deleted)) /* Adopters first. */
        return left->orphan && left->deleted ? 1 : -1;
    if (rank_of(left) != rank_of(right))
        return rank_of(left) - rank_of(right);
    return (left->stamp.counter > right->stamp.counter) -
           (left->stamp.counter < right->stamp.counter);
}

bool sb_matrix_update(struct sb_matrix *matrix, const struct sb_entity *child,
                      struct sb_update *out)
{
    struct column *column = column_of(matrix, child->id);

    *out = (struct sb_update){.base = column ? column->base : 0};
    if (!column || !column->base || column->up_to_date)
        return false;

    struct diff diff = make_diff(matrix, child, column);
    struct sb_entities stale = {0};

    for (size_t i = 0; i < diff.expected.count; i++) {
        if (is_stale(&diff, diff.expected.items[i]))
            sb_entities_add(&stale, diff.expected.items[i]);
        else
            retire_cell_if_confirmed(&diff, column, diff.expected.items[i]);
    }
    if (stale.count)
        qsort(stale.items, stale.count, sizeof(struct sb_entity *), by_dependency);
    for (size_t i = 0, bytes = 0;
         i < stale.count && i < SB_UPDATE_ENTRIES && bytes < SB_UPDATE_BYTES; i++) {
        add_copy(&diff, stale.items[i], &out->entries);
        bytes += sb_entity_text_size(out->entries.items[i]);
    }
    if (out->entries.count)
        column->horizon = 0;
    out->more = stale.count > out->entries.count;
    out->orphans = diff.orphans;
    out->orphan_count = diff.orphan_count;
    column->lacks_topic = diff.lacks_topic;
    column->has_source = diff.has_source;
    column->id_salt = child->node.id_salt;
    column->up_to_date = stale.count == 0 && diff.orphan_count == 0;
    sb_entities_free(&stale);
    sb_entities_free(&diff.expected);
    return !column->up_to_date;
}

bool sb_matrix_visit(struct sb_matrix *matrix, const struct sb_entity *child,
                     sb_cell_visitor *visit, void *arg)
{
    const struct column *column = column_of(matrix, child->id);

    if (!column || !column->base)
        return false;

    struct diff diff = make_diff(matrix, child, column);
    for (size_t i = 0; i < diff.expected.count; i++) {
        const struct sb_entity *entity = diff.expected.items[i];
        const struct sb_held *cell = cell_of(column, entity->id);

        visit(arg, entity, cell ? cell->stamp : (struct sb_stamp){0}, is_stale(&diff, entity));
    }
    SB_MAP_EACH (entry, &column->tombstone_cells) {
        const struct sb_held *cell = sb_map_value(entry);
        const struct sb_entity *tombstone = sb_table_get(matrix->table, cell->id);

        if (tombstone)
            visit(arg, tombstone, cell->stamp, false);
        sb_entity_unref(tombstone);
    }
    free(diff.orphans);
    sb_entities_free(&diff.expected);
    return true;
}
