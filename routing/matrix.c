#include "routing/matrix.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "routing/capability.h"
#include "routing/disclosure.h"
#include "routing/legacy.h"
#include "routing/path.h"
#include "routing/seal.h"
#include "routing/tombstones.h"
#include "routing/topology.h"

struct column {
    char name[SB_NAME_MAX + 1];
    uint64_t session, number; /* Of the latest poll. */
    int64_t probed_at;        /* When another process first asked for the name; or 0. */
    uint64_t rival;           /* The session of that process. */
    bool answered_probe;

    uint64_t base;       /* 0 until the child has reported. */
    struct sb_map cells; /* Id to sb_held. */
    struct sb_map aside; /* The same, for confirmed tombstones, which no survey visits. */
    struct sb_strings pins;
    struct sb_node_reports nodes; /* Of the child and of those below it. */
    bool legacy;                  /* The child is of the first release. */
    bool lacks_topic; /* A subscription of its subtree names a topic that is not there. */
    uint64_t seal;    /* The child's, when it was last surveyed. */
    bool has_source;  /* Some node of its subtree has. */
    uint64_t horizon; /* 0 if the child has been sent an entity since this was asked for. */
    bool settled;     /* It was due nothing, and nothing that bears on it has changed since. */
};

struct sb_matrix {
    struct sb_table *table;
    struct sb_subset *subset;
    struct sb_random *random;
    struct sb_map columns;  /* By the child's id. */
    struct sb_stamp latest; /* The highest that the table has gained, in the last epoch seen. */

    /* The principals whose ids lack this seal, or 0. It takes a hash of each id to find them. */
    uint64_t seal;
    struct sb_entities inherited;
};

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
    free_cells(&column->aside);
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
    free(matrix);
}

static struct column *column_of(const struct sb_matrix *matrix, uint64_t child)
{
    return sb_map_get(&matrix->columns, &child, sizeof child);
}

static struct column *column_for(struct sb_matrix *matrix, const struct sb_entity *child)
{
    struct column *column = column_of(matrix, child->id);

    if (!column) {
        column = SB_NEW(struct column);
        memcpy(column->name, child->name, sizeof column->name);
        sb_map_put(&matrix->columns, &child->id, sizeof child->id, column);
    }
    return column;
}

/* If `from` has one. */
static void move_cell(struct sb_map *from, struct sb_map *to, uint64_t id)
{
    struct sb_held *cell = sb_map_remove(from, &id, sizeof id);

    if (cell)
        sb_map_put(to, &id, sizeof id, cell);
}

/* Reports */

void sb_matrix_vacate(struct sb_matrix *matrix, uint64_t child)
{
    struct column *column = column_of(matrix, child);

    if (column)
        column->probed_at = INT64_MIN;
}

/* A process that has only restarted and one that is a second copy look alike. Only the first
 * process can tell them apart, by speaking again or not. */
static enum sb_hearing claim_name(struct column *column, uint64_t session, int64_t now)
{
    bool vacant = !column->session || column->probed_at == INT64_MIN;

    if (session == column->session) {
        column->answered_probe |= !vacant && column->probed_at;
        column->probed_at = 0;
        return SB_HEARD;
    }
    if (vacant || (column->probed_at && now - column->probed_at >= SB_PROBE_TIME)) {
        clear(column);
        column->session = session;
        column->number = column->rival = 0;
        column->probed_at = 0;
        column->answered_probe = false;
        return SB_HEARD;
    }

    bool proven = column->answered_probe && column->rival == session;
    if (!column->probed_at)
        column->probed_at = SB_MAX(now, 1);
    column->rival = session;
    column->answered_probe = false;
    return proven ? SB_DUPLICATE : SB_PROBING;
}

/* A child speaks only for its own subtree. */
static void take_nodes(struct sb_matrix *matrix, uint64_t child, struct column *column,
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

static void take_cell(struct sb_matrix *matrix, struct column *column, struct sb_held held)
{
    const struct sb_entity *ours = sb_table_get(matrix->table, held.id);
    struct sb_held *cell = SB_NEW(struct sb_held);

    *cell = held;
    free(sb_map_remove(&column->aside, &held.id, sizeof held.id));
    free(sb_map_put(&column->cells, &held.id, sizeof held.id, cell));
    if (!ours && held.revision == SB_COLLECTED_REVISION)
        move_cell(&column->cells, &column->aside, held.id);
    sb_entity_unref(ours);
}

static void take_report(struct sb_matrix *matrix, uint64_t child, struct column *column,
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
        take_nodes(matrix, child, column, poll->nodes ? poll->nodes : &(struct sb_node_reports){0});
    for (size_t i = 0; i < poll->held_count; i++)
        take_cell(matrix, column, poll->held[i]);
    column->settled &= poll->base && poll->held_count == 0;
}

enum sb_hearing sb_matrix_hear(struct sb_matrix *matrix, const struct sb_entity *child,
                               const struct sb_poll *poll, int64_t now)
{
    struct column *column = column_for(matrix, child);

    if (poll->session == column->session && poll->number <= column->number)
        return SB_OVERTAKEN;

    enum sb_hearing hearing = claim_name(column, poll->session, now);
    if (hearing != SB_HEARD)
        return hearing;
    column->number = poll->number;

    /* A whole report is bounded by the size of a request, and replaces all that has piled up. */
    size_t cells = column->cells.entries.count + column->aside.entries.count + poll->held_count;
    if (poll->base && (poll->base != column->base || cells > SB_CELLS_MAX))
        return SB_REPORT;
    take_report(matrix, child->id, column, poll);
    return SB_HEARD;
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

/* What a child should hold */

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

/* A child that was away may hear that an orphan is dropped before it can ask for its heir. */
static void survey_heir(struct survey *survey, const struct sb_entity *orphan)
{
    struct sb_table *table = survey->matrix->table;
    const struct sb_entity *heir = sb_table_find(table, SB_TOPIC, orphan->name);

    survey->lacks_topic |= !heir || heir == orphan;
    if (heir && sb_disclosure_offers(table, survey->child, heir))
        owe(survey, sb_entity_ref(heir));
    sb_entity_unref(heir);
}

static void survey_cell(struct survey *survey, const struct sb_held *cell)
{
    struct sb_matrix *matrix = survey->matrix;
    const struct sb_entity *entity = sb_table_get(matrix->table, cell->id);

    if (!entity && !matrix->subset)
        entity = sb_tombstone_from_range(matrix->table, cell->id);
    if (entity && sb_disclosure_allows(matrix->table, survey->child, entity)) {
        if (entity->kind == SB_TOPIC && entity->orphan)
            survey_heir(survey, entity);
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

    if (!entity || !sb_disclosure_offers(table, survey->child, entity)) {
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

/* A child asks about no token whose id lacks the seal, as those from an earlier root do. */
static bool is_inherited(uint64_t seal, const struct sb_entity *principal)
{
    return seal && principal->principal.role != SB_ROLE_LOCAL && !principal->orphan &&
           !sb_seal_passes(seal, principal->id);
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
        if (sb_disclosure_allows(table, survey->child, all.items[i]))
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

static const struct sb_held *cell_of(const struct column *column, uint64_t id)
{
    return sb_map_get(&column->cells, &id, sizeof id);
}

/* Adds the copy that the child is to have, if any. */
static void add_copy(const struct survey *survey, const struct sb_entity *entity,
                     struct sb_entities *out)
{
    struct sb_entities copies = {0};

    sb_disclosure_add(survey->matrix->table, survey->child, entity, &copies);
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

    if (survey->column->legacy && sb_entity_is_extended(entity))
        add_copy(survey, entity, &copies);
    if (copies.count)
        held = sb_held_of(copies.items[0]);
    else if (sb_disclosure_is_partial(survey->matrix->table, survey->child, entity))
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

/* The cell comes back if the entity changes. That of an orphan topic stays, to bring its heir. */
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

    if ((left->orphan && left->deleted) != (right->orphan && right->deleted)) /* Heirs first. */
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

/* Spares most settled columns a survey after most changes. */
static bool bears_on(const struct sb_matrix *matrix, const struct column *column,
                     const struct sb_entity *entity)
{
    if (cell_of(column, entity->id) || entity->kind == SB_NODE || entity->kind == SB_UNKNOWN_KIND)
        return true;
    if (entity->deleted)
        return false;
    if (entity->kind == SB_PRINCIPAL && is_inherited(column->seal, entity))
        return true;
    if (entity->kind == SB_SOURCE)
        return sb_topology_within(matrix->table, column->name, entity->source.home);
    if (entity->kind != SB_SUBSCRIPTION)
        return column->pins.count > 0 || column->has_source ||
               (entity->kind == SB_TOPIC && column->lacks_topic);
    return sb_topology_within(matrix->table, column->name, entity->subscription.home) ||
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
static void bring_back_cells(struct sb_matrix *matrix, const struct sb_entities *changed)
{
    struct sb_map ids = {0};

    for (size_t i = 0; i < changed->count; i++)
        sb_map_put(&ids, &changed->items[i]->id, sizeof(uint64_t), matrix);
    SB_MAP_EACH (entry, &matrix->columns) {
        struct column *column = sb_map_value(entry);

        if (changed->count <= column->aside.entries.count) {
            for (size_t i = 0; i < changed->count; i++)
                move_cell(&column->aside, &column->cells, changed->items[i]->id);
            continue;
        }
        SB_MAP_EACH (aside, &column->aside) {
            uint64_t id = ((const struct sb_held *)sb_map_value(aside))->id;

            if (sb_map_get(&ids, &id, sizeof id))
                move_cell(&column->aside, &column->cells, id);
        }
    }
    sb_map_free(&ids);
}

void sb_matrix_note(struct sb_matrix *matrix, const struct sb_entities *changed)
{
    for (size_t i = 0; i < changed->count; i++) {
        const struct sb_entity *entity = changed->items[i];

        if (!entity->orphan && entity->stamp.counter)
            note_stamp(matrix, entity->stamp);
        if (entity->kind == SB_PRINCIPAL)
            matrix->seal = 0;
        if (entity->kind != SB_NODE || !entity->deleted)
            continue;
        free_column(sb_map_remove(&matrix->columns, &entity->id, sizeof entity->id));
        if (matrix->subset)
            sb_subset_forget(matrix->subset, entity->id);
    }
    if (matrix->columns.entries.count == 0)
        return;

    bring_back_cells(matrix, changed);

    struct sb_entities touched = with_dependents(matrix->table, changed);
    SB_MAP_EACH (entry, &matrix->columns) {
        struct column *column = sb_map_value(entry);

        column->settled &= touched.count > 0;
        for (size_t i = 0; i < touched.count && column->settled; i++)
            column->settled = !bears_on(matrix, column, touched.items[i]);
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

void sb_matrix_note_removed(struct sb_matrix *matrix, const struct sb_entities *tombstones)
{
    SB_MAP_EACH (entry, &matrix->columns) {
        struct column *column = sb_map_value(entry);

        for (size_t i = 0; i < tombstones->count && column->aside.entries.count; i++)
            free(sb_map_remove(&column->aside, &tombstones->items[i]->id, sizeof(uint64_t)));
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

void sb_matrix_note_sent(struct sb_matrix *matrix, uint64_t child)
{
    struct column *column = column_of(matrix, child);

    if (column)
        column->horizon = 0;
}
