/* matrix.c - the operation that shows the routing matrix, or some of its rows. */
#include <stdlib.h>

#include "api/platform/node_status.h"
#include "api/platform/operations.h"
#include "api/platform/support.h"
#include "api/platform/values.h"
#include "base/text.h"

/* The rows that the request chooses. */
struct selection {
    int kind;                         /* Negative for any. */
    char containing[SB_NAME_MAX + 2]; /* A byte more than a name, so a longer text matches none. */
    bool only_stale;
    int64_t offset, limit;
};

static const struct sb_state_type selection_type = {sizeof(struct selection)};

enum sb_status sb_op_get_matrix(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__MatrixRequest *in = request;
    struct selection *rows = sb_state_get(&call->state, &selection_type);

    rows->kind = -1;
    if (in->Kind)
        SB_TRY_FIELD(err, "Kind",
                     sb_text_choose("kind", in->Kind, sb_kind_names, &rows->kind, err));
    if (in->Containing)
        sb_text_copy(rows->containing, sizeof rows->containing, sb_bytes_of(in->Containing));
    rows->only_stale = in->OnlyStale && *in->OnlyStale != xsd__boolean__false_;
    rows->offset = in->Offset ? *in->Offset : 0;
    rows->limit = in->Limit ? *in->Limit : INT64_MAX;
    if (rows->offset < 0 || rows->limit < 0)
        return sb_fail(err, SB_INVALID, "Offset and Limit cannot be negative");
    sb_done_call(call->done);
    return SB_OK;
}

struct row {
    struct sb__MatrixRow *out;
    struct sb__MatrixCell *cells;
    size_t count;
};

struct cell {
    uint64_t entity;
    char *child;
    struct sb_stamp confirmed;
    bool stale;
};

/* Which rows are given depends on all the cells, so these are first noted, as cheaply as can be. */
struct matrix_builder {
    const struct sb_call *call;
    struct sb_codec *codec;
    struct sb__MatrixColumn *column;
    struct cell *cells;
    size_t count;
    struct sb_map stale; /* The ids of the entities that have a stale cell. */
    struct sb_map rows;  /* By the entity's id. */
};

static void note_cell(void *arg, const struct sb_entity *entity, struct sb_stamp confirmed,
                      bool stale)
{
    struct matrix_builder *builder = arg;

    SB_PUSH(builder->cells, builder->count,
            (struct cell){entity->id, builder->column->Name, confirmed, stale});
    builder->column->Held += confirmed.counter != 0;
    builder->column->Stale += stale;
    if (stale && !sb_map_get(&builder->stale, &entity->id, sizeof entity->id))
        sb_map_put(&builder->stale, &entity->id, sizeof entity->id, builder);
}

static void add_cell(struct matrix_builder *builder, const struct cell *cell)
{
    struct row *row = sb_map_get(&builder->rows, &cell->entity, sizeof cell->entity);

    if (!row)
        return;

    struct sb__Stamp *stamp =
        cell->confirmed.counter ? sb_value_stamp(builder->codec, cell->confirmed) : NULL;
    SB_PUSH(row->cells, row->count,
            (struct sb__MatrixCell){cell->child, stamp, sb_value_boolean(cell->stale)});
}

static int by_kind_and_name(const void *a, const void *b)
{
    const struct sb_entity *left = *(const struct sb_entity *const *)a;
    const struct sb_entity *right = *(const struct sb_entity *const *)b;

    return left->kind != right->kind ? (int)left->kind - (int)right->kind
                                     : strcmp(left->name, right->name);
}

static bool is_chosen(const struct selection *rows, const struct matrix_builder *builder,
                      const struct sb_entity *entity)
{
    bool stale = sb_map_get(&builder->stale, &entity->id, sizeof entity->id) != NULL;

    return entity->stamp.counter && (stale || !(entity->deleted || rows->only_stale)) &&
           (rows->kind < 0 || rows->kind == (int)entity->kind) &&
           strcasestr(entity->name, rows->containing);
}

static void add_row(struct matrix_builder *builder, const struct sb_entity *entity,
                    struct sb__MatrixResult *out)
{
    struct sb_codec *codec = builder->codec;
    struct row *row = SB_NEW(struct row);

    row->out = &out->Row[out->__sizeRow++];
    *row->out = (struct sb__MatrixRow){.Kind = sb_value_text(codec, sb_entity_kind_name(entity)),
                                       .Name = sb_value_text(codec, entity->name),
                                       .Stamp = sb_value_stamp(codec, entity->stamp),
                                       .Deleted = sb_value_boolean(entity->deleted),
                                       .Orphan = sb_value_boolean(entity->orphan)};
    sb_support_describe_row(builder->call, entity, row->out);
    sb_map_put(&builder->rows, &entity->id, sizeof entity->id, row);
}

static void end_row(struct sb_codec *codec, struct row *row)
{
    row->out->__sizeCell = (int)row->count;
    if (row->count)
        memcpy(SB_VALUE_NEW(codec, row->out->Cell, row->count), row->cells,
               row->count * sizeof *row->cells);
    free(row->cells);
    free(row);
}

enum sb_status sb_reply_matrix(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__MatrixResult *out = response;
    const struct selection *rows = sb_state_get(&call->state, &selection_type);
    struct sb_tree *tree = call->api->setup.tree;
    struct sb_entities children = sb_tree_children(tree), all = sb_table_all(call->change.table);
    struct matrix_builder builder = {.call = call, .codec = call->codec};

    SB_VALUE_NEW(call->codec, out->Child, children.count);
    for (size_t i = 0; i < children.count; i++) {
        const struct sb_entity *child = children.items[i];
        struct sb__MatrixColumn *column = builder.column = &out->Child[out->__sizeChild++];

        column->Name = sb_value_text(call->codec, child->name);
        column->Reported =
            sb_value_boolean(sb_matrix_visit(sb_tree_matrix(tree), child, note_cell, &builder));
        column->Contact = sb_value_contact(call->codec, sb_tree_child(tree, child->id));
    }
    qsort(all.items, all.count, sizeof(struct sb_entity *), by_kind_and_name);
    SB_VALUE_NEW(call->codec, out->Row, all.count);
    for (size_t i = 0; i < all.count; i++)
        if (is_chosen(rows, &builder, all.items[i]) && out->Count++ >= rows->offset &&
            out->__sizeRow < rows->limit)
            add_row(&builder, all.items[i], out);
    for (size_t i = 0; i < builder.count; i++)
        add_cell(&builder, &builder.cells[i]);
    out->Silent = sb_describe_silent_descendants(call, &out->__sizeSilent);

    SB_MAP_EACH (entry, &builder.rows)
        end_row(call->codec, sb_map_value(entry));
    sb_map_free(&builder.rows);
    sb_map_free(&builder.stale);
    free(builder.cells);
    sb_entities_free(&all);
    sb_entities_free(&children);
    return SB_OK;
}
