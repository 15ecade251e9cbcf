/* matrix.c - records what each child has reported, and which changes affect it. */
#include "routing/tree/matrix.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "routing/model/capability.h"
#include "routing/tree/legacy.h"
#include "routing/tree/matrix_columns.h"
#include "routing/tree/tombstones.h"
#include "routing/tree/topology.h"

struct sb_matrix *sb_matrix_new(struct sb_table *table, struct sb_subset *subset,
                                struct sb_random *random)
{
    struct sb_matrix *matrix = SB_NEW(struct sb_matrix);

    *matrix = (struct sb_matrix){.table = table, .subset = subset, .random = random};
    return matrix;
}

static void free_cells(struct sb_map *cells)
{
    SB_MAP_EACH (entry, cells)
        free(sb_map_value(entry));
    sb_map_free(cells);
}

static void clear(struct column *column)
{
    free_cells(&column->cells);
    free_cells(&column->tombstone_cells);
    sb_strings_free(&column->pins);
    sb_node_reports_free(&column->nodes);
    column->base = 0;
}

static void free_column(struct column *column)
{
    if (column)
        clear(column);
    free(column);
}

void sb_matrix_free(struct sb_matrix *matrix)
{
    if (!matrix)
        return;
    SB_MAP_EACH (entry, &matrix->columns)
        free_column(sb_map_value(entry));
    sb_map_free(&matrix->columns);
    sb_entities_free(&matrix->inherited);
    sb_denied_wildcards_free(&matrix->denied);
    free(matrix);
}

static struct column *column_for(struct sb_matrix *matrix, const struct sb_entity *child)
{
    struct column *column = column_of(matrix, child->id);

    if (!matrix->subset && matrix->columns.entries.count == 0) {
        struct sb_entities unused = {0};

        sb_denied_wildcards_update(&matrix->denied, matrix->table, &unused);
        sb_entities_free(&unused);
    }
    if (!column) {
        column = SB_NEW(struct column);
        memcpy(column->name, child->name, sizeof column->name);
        sb_map_put(&matrix->columns, &child->id, sizeof child->id, column);
    }
    return column;
}

/* Reports */

void sb_matrix_release_name(struct sb_matrix *matrix, uint64_t child)
{
    struct column *column = column_of(matrix, child);

    if (column)
        column->probed_at = INT64_MIN;
}

/* A process that has only restarted and one that is a second copy look alike. Only the first
 * process can tell them apart, by speaking again or not. */
static enum sb_poll_result claim_name(struct column *column, uint64_t session, int64_t now)
{
    bool vacant = !column->session || column->probed_at == INT64_MIN;

    if (session == column->session) {
        column->answered_probe |= !vacant && column->probed_at;
        column->probed_at = 0;
        return SB_POLL_ACCEPTED;
    }
    if (vacant || (column->probed_at && now - column->probed_at >= SB_PROBE_TIME)) {
        clear(column);
        column->session = session;
        column->number = column->other_session = 0;
        column->probed_at = 0;
        column->answered_probe = false;
        return SB_POLL_ACCEPTED;
    }

    bool proven = column->answered_probe && column->other_session == session;
    if (!column->probed_at)
        column->probed_at = SB_MAX(now, 1);
    column->other_session = session;
    column->answered_probe = false;
    return proven ? SB_POLL_DUPLICATE : SB_POLL_PROBING;
}

/* A child speaks only for its own subtree. */
static void store_node_reports(struct sb_matrix *matrix, uint64_t child, struct column *column,
                               const struct sb_node_reports *nodes)
{
    sb_node_reports_free(&column->nodes);
    SB_MAP_EACH (entry, &nodes->by_name) {
        const struct sb_node_report *report = sb_map_value(entry);

        if (sb_topology_within(matrix->table, column->name, report->name))
            sb_node_reports_copy(&column->nodes, report);
    }
    column->legacy = !sb_strings_contain(
        &sb_node_reports_add(&column->nodes, column->name)->capabilities, SB_CAN_FORWARD);
    if (matrix->subset)
        sb_subset_report(matrix->subset, child, &column->nodes);
}

static void store_cell(struct sb_matrix *matrix, struct column *column, struct sb_held held)
{
    const struct sb_entity *ours = sb_table_get(matrix->table, held.id);
    struct sb_held *cell = SB_NEW(struct sb_held);

    *cell = held;
    free(sb_map_remove(&column->tombstone_cells, &held.id, sizeof held.id));
    free(sb_map_put(&column->cells, &held.id, sizeof held.id, cell));
    if (!ours && held.revision == SB_COLLECTED_REVISION)
        move_cell(&column->cells, &column->tombstone_cells, held.id);
    sb_entity_unref(ours);
}

static void store_report(struct sb_matrix *matrix, uint64_t child, struct column *column,
                         const struct sb_poll *poll)
{
    if (poll->base == 0) {
        clear(column);
        column->base = sb_random_id(matrix->random);
        column->pins = sb_strings_copy(&poll->pins);
        if (matrix->subset)
            sb_subset_pin(matrix->subset, child, &poll->pins);
    }
    if (poll->nodes || poll->base == 0)
        store_node_reports(matrix, child, column,
                           poll->nodes ? poll->nodes : &(struct sb_node_reports){0});
    for (size_t i = 0; i < poll->held_count; i++)
        store_cell(matrix, column, poll->held[i]);
    column->up_to_date &= poll->base && poll->held_count == 0;
}

enum sb_poll_result sb_matrix_receive_poll(struct sb_matrix *matrix, const struct sb_entity *child,
                                           const struct sb_poll *poll, int64_t now)
{
    struct column *column = column_for(matrix, child);

    if (poll->session == column->session && poll->number <= column->number)
        return SB_POLL_SUPERSEDED;

    enum sb_poll_result result = claim_name(column, poll->session, now);
    if (result != SB_POLL_ACCEPTED)
        return result;
    column->number = poll->number;

    /* A full report is bounded by the size of a request, and replaces all that has piled up. */
    size_t cells =
        column->cells.entries.count + column->tombstone_cells.entries.count + poll->held_count;
    if (poll->base && (poll->base != column->base || cells > SB_CELLS_MAX))
        return SB_POLL_NEEDS_FULL_REPORT;
    store_report(matrix, child->id, column, poll);
    return SB_POLL_ACCEPTED;
}

bool sb_matrix_shows_restore(struct sb_table *table, uint64_t epoch, const struct sb_poll *poll)
{
    bool shown = false;

    for (size_t i = 0; i < poll->held_count && !shown; i++) {
        const struct sb_held *held = &poll->held[i];
        const struct sb_entity *ours = sb_table_get(table, held->id);

        shown = held->stamp.epoch == epoch && !sb_tombstone_is_in_range(table, held->id) &&
                (!ours || held->stamp.counter > ours->stamp.counter ||
                 (held->stamp.counter == ours->stamp.counter &&
                  sb_legacy_true_revision(held->revision) != ours->revision));
        sb_entity_unref(ours);
    }
    return shown;
}

const struct sb_node_report *sb_matrix_report(const struct sb_matrix *matrix, uint64_t child,
                                              const char *node)
{
    const struct column *column = column_of(matrix, child);

    return column ? sb_node_reports_find(&column->nodes, node) : NULL;
}

/* Changes */

static bool holds_a_topic_of(const struct sb_matrix *matrix, const struct column *column,
                             const struct sb_expression *expression)
{
    bool holds = sb_expression_is_open(expression);

    for (unsigned i = 0; !holds && sb_expression_topic(expression, i); i++) {
        const struct sb_entity *topic =
            sb_table_find(matrix->table, SB_TOPIC, sb_expression_topic(expression, i));

        holds = topic && cell_of(column, topic->id);
        sb_entity_unref(topic);
    }
    return holds;
}

/* Saves most columns a new diff after most changes. */
static bool affects(const struct sb_matrix *matrix, const struct column *column,
                    const struct sb_entity *entity)
{
    if (cell_of(column, entity->id) || entity->kind == SB_NODE || entity->kind == SB_UNKNOWN_KIND)
        return true;
    if (entity->deleted)
        return false;
    if (entity->kind == SB_PRINCIPAL && is_inherited(column->id_salt, entity))
        return true;
    if (entity->kind == SB_SOURCE)
        return sb_topology_has_home(matrix->table, column->name, entity->source.home);
    if (entity->kind != SB_SUBSCRIPTION)
        return column->pins.count > 0 || column->has_source ||
               (entity->kind == SB_TOPIC && column->lacks_topic);
    return sb_topology_has_home(matrix->table, column->name, entity->subscription.home) ||
           holds_a_topic_of(matrix, column, entity->subscription.expression);
}

/* The changed entities, and the subscriptions whose secrets go by the ACLs of a changed topic. A
 * child may hold such a subscription for another topic that it names. */
static struct sb_entities with_dependents(struct sb_table *table, const struct sb_entities *changed)
{
    struct sb_entities touched = sb_entities_copy(changed);

    for (size_t i = 0; i < changed->count; i++) {
        if (changed->items[i]->kind != SB_TOPIC)
            continue;

        struct sb_entities naming = sb_table_naming(table, changed->items[i]->name);
        for (size_t n = 0; n < naming.count; n++)
            if (strcmp(naming.items[n]->subscription.home, SB_ORIGIN) == 0)
                sb_entities_add(&touched, naming.items[n]);
        sb_entities_free(&naming);
    }
    return touched;
}

/* A new epoch's counter may be lower, so the earlier horizons say nothing about it. */
static void note_stamp(struct sb_matrix *matrix, struct sb_stamp stamp)
{
    if (stamp.epoch != matrix->latest.epoch && matrix->latest.epoch) {
        SB_MAP_EACH (entry, &matrix->columns)
            ((struct column *)sb_map_value(entry))->horizon = 0;
    }
    if (stamp.epoch != matrix->latest.epoch || stamp.counter > matrix->latest.counter)
        matrix->latest = stamp;
}

/* A restored root may bring back what was deleted. Each column walks the shorter of the two lists,
 * since a large change and many children often come together. */
static void reactivate_cells(struct sb_matrix *matrix, const struct sb_entities *changed)
{
    struct sb_map ids = {0};

    for (size_t i = 0; i < changed->count; i++)
        sb_map_put(&ids, &changed->items[i]->id, sizeof(uint64_t), matrix);
    SB_MAP_EACH (entry, &matrix->columns) {
        struct column *column = sb_map_value(entry);

        if (changed->count <= column->tombstone_cells.entries.count) {
            for (size_t i = 0; i < changed->count; i++)
                move_cell(&column->tombstone_cells, &column->cells, changed->items[i]->id);
            continue;
        }
        SB_MAP_EACH (cell, &column->tombstone_cells) {
            uint64_t id = ((const struct sb_held *)sb_map_value(cell))->id;

            if (sb_map_get(&ids, &id, sizeof id))
                move_cell(&column->tombstone_cells, &column->cells, id);
        }
    }
    sb_map_free(&ids);
}

void sb_matrix_forget(struct sb_matrix *matrix, uint64_t child)
{
    free_column(sb_map_remove(&matrix->columns, &child, sizeof child));
    if (matrix->subset)
        sb_subset_forget(matrix->subset, child);
}

void sb_matrix_on_change(struct sb_matrix *matrix, const struct sb_entities *changed)
{
    bool affects_wildcards = false;

    for (size_t i = 0; i < changed->count; i++) {
        const struct sb_entity *entity = changed->items[i];

        affects_wildcards |= sb_denied_wildcards_depend_on(entity);
        if (!entity->orphan && entity->stamp.counter)
            note_stamp(matrix, entity->stamp);
        if (entity->kind == SB_PRINCIPAL)
            matrix->id_salt = 0;
        if (entity->kind == SB_NODE && entity->deleted)
            sb_matrix_forget(matrix, entity->id);
    }
    if (matrix->columns.entries.count == 0)
        return;

    reactivate_cells(matrix, changed);

    struct sb_entities touched = with_dependents(matrix->table, changed);
    if (!matrix->subset && affects_wildcards)
        sb_denied_wildcards_update(&matrix->denied, matrix->table, &touched);
    SB_MAP_EACH (entry, &matrix->columns) {
        struct column *column = sb_map_value(entry);

        column->up_to_date &= touched.count > 0;
        for (size_t i = 0; i < touched.count && column->up_to_date; i++)
            column->up_to_date = !affects(matrix, column, touched.items[i]);
    }
    sb_entities_free(&touched);
}

/* Collecting tombstones */

static bool is_needed(const struct sb_matrix *matrix, const struct sb_entity *tombstone)
{
    const struct sb_entity *held = sb_table_get(matrix->table, tombstone->id);
    bool needed = held != tombstone ||
                  (matrix->subset && sb_subset_is_unreported(matrix->subset, tombstone->id));

    sb_entity_unref(held);
    SB_MAP_EACH (entry, &matrix->columns)
        needed = needed || cell_of(sb_map_value(entry), tombstone->id);
    return needed;
}

size_t sb_matrix_exclude_needed(struct sb_matrix *matrix, struct sb_entities *tombstones)
{
    struct sb_entities all = *tombstones;
    size_t count = all.count;

    *tombstones = (struct sb_entities){0};
    for (size_t i = 0; i < all.count; i++)
        if (!is_needed(matrix, all.items[i]))
            sb_entities_add(tombstones, all.items[i]);
    sb_entities_free(&all);
    return count - tombstones->count;
}

void sb_matrix_on_removed(struct sb_matrix *matrix, const struct sb_entities *tombstones)
{
    SB_MAP_EACH (entry, &matrix->columns) {
        struct column *column = sb_map_value(entry);

        for (size_t i = 0; i < tombstones->count && column->tombstone_cells.entries.count; i++)
            free(sb_map_remove(&column->tombstone_cells, &tombstones->items[i]->id,
                               sizeof(uint64_t)));
    }
}

/* What an absent child may know */

/* The root's counter covers what an earlier process sent, and the table's what this one did. */
uint64_t sb_matrix_horizon(struct sb_matrix *matrix, const struct sb_entity *child,
                           uint64_t root_counter)
{
    struct column *column = column_for(matrix, child);

    if (!column->horizon)
        column->horizon = SB_MAX(root_counter, matrix->latest.counter);
    return column->horizon;
}

void sb_matrix_on_sent(struct sb_matrix *matrix, uint64_t child)
{
    struct column *column = column_of(matrix, child);

    if (column)
        column->horizon = 0;
}
