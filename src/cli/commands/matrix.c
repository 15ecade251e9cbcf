/* matrix.c - signalbox matrix: entities down, children across. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_flag all_flag = {
    "--all", .help = "show every row and every child, even of a tree of over 10 nodes"};

static const struct sb_column child_columns[] = {{"CHILD", "name", SB_AS_IS},
                                                 {"CONNECTED", "connected", SB_AS_IS},
                                                 {"LAST HEARD", "last_heard", SB_AS_IS},
                                                 {"HELD", "held", SB_AS_IS},
                                                 {"STALE", "stale", SB_AS_IS},
                                                 {"ERROR", "trouble", SB_AS_IS},
                                                 {0}};

static const struct sb_column unable_columns[] = {{"NOT IN FORCE AT", "node", SB_AS_IS},
                                                  {"KIND", "kind", SB_AS_IS},
                                                  {"NAME", "name", SB_AS_IS},
                                                  {"REASON", "reason", SB_AS_IS},
                                                  {0}};

static const struct sb_column silent_columns[] = {{"FURTHER DOWN", "name", SB_AS_IS},
                                                  {"STATE", "state", SB_AS_IS},
                                                  {"LAST HEARD", "last_heard", SB_AS_IS},
                                                  {"STALE", "stale", SB_AS_IS},
                                                  {0}};

static const struct sb_column stale_columns[] = {{"KIND", "kind", SB_AS_IS},
                                                 {"NAME", "name", SB_AS_IS},
                                                 {"STAMP", "stamp", SB_AS_IS},
                                                 {"STALE AT", "children", SB_AS_IS},
                                                 {0}};

enum { FIXED_COLUMNS = 3, GRID_NODES_MAX = 10, CHILDREN_NAMED_MAX = 5 };

static json_t *format_cell(const struct sb__MatrixRow *row, const struct sb__MatrixColumn *child)
{
    if (child->Reported == xsd__boolean__false_)
        return json_string("?");
    for (const struct sb__MatrixCell *cell = row->Cell; cell < row->Cell + row->__sizeCell;
         cell++) {
        const char *mark = cell->Stale == xsd__boolean__false_ ? "" : " stale";

        if (strcmp(cell->Child, child->Name) == 0)
            return cell->Stamp ? json_sprintf("%" PRId64 "%s", cell->Stamp->Counter, mark)
                               : json_sprintf("-%s", mark);
    }
    return json_string("-");
}

/* A child's name may hold a '.', so the columns' keys are their numbers. */
static void print_grid(const struct sb__MatrixResult *matrix)
{
    size_t count = (size_t)matrix->__sizeChild;
    struct sb_column *columns = sb_calloc(FIXED_COLUMNS + count + 1, sizeof *columns);
    char(*keys)[24] = sb_calloc(count + 1, sizeof *keys);
    json_t *rows = json_array();

    columns[0] = (struct sb_column){"KIND", "kind", SB_AS_IS};
    columns[1] = (struct sb_column){"NAME", "name", SB_AS_IS};
    columns[2] = (struct sb_column){"STAMP", "stamp", SB_AS_IS};
    for (size_t i = 0; i < count; i++) {
        snprintf(keys[i], sizeof keys[i], "%zu", i);
        columns[FIXED_COLUMNS + i] = (struct sb_column){matrix->Child[i].Name, keys[i], SB_AS_IS};
    }
    for (int n = 0; n < matrix->__sizeRow; n++) {
        const struct sb__MatrixRow *row = &matrix->Row[n];
        json_t *line = json_pack("{ss ss+ sI}", "kind", row->Kind, "name", row->Name,
                                 row->Deleted != xsd__boolean__false_  ? " (deleted)"
                                 : row->Orphan != xsd__boolean__false_ ? " (orphan)"
                                                                       : "",
                                 "stamp", (json_int_t)row->Stamp->Counter);

        for (size_t i = 0; i < count; i++)
            json_object_set_new(line, keys[i], format_cell(row, &matrix->Child[i]));
        json_array_append_new(rows, line);
    }
    sb_print_table(rows, columns);
    json_decref(rows);
    free(keys);
    free(columns);
}

static void add_if_stale(json_t *lines, const struct sb__MatrixRow *row)
{
    struct sb_buf children = {0};
    int count = 0;

    for (int i = 0; i < row->__sizeCell; i++)
        if (row->Cell[i].Stale != xsd__boolean__false_ && count++ < CHILDREN_NAMED_MAX)
            sb_buf_printf(&children, "%s%s", children.len ? ", " : "", row->Cell[i].Child);
    if (count > CHILDREN_NAMED_MAX)
        sb_buf_printf(&children, " and %d more", count - CHILDREN_NAMED_MAX);
    if (count)
        json_array_append_new(lines, json_pack("{ss ss sI ss}", "kind", row->Kind, "name",
                                               row->Name, "stamp", (json_int_t)row->Stamp->Counter,
                                               "children", sb_buf_text(&children)));
    sb_buf_free(&children);
}

static bool is_current(const json_t *child)
{
    return json_is_true(json_object_get(child, "connected")) &&
           json_is_true(json_object_get(child, "reported")) &&
           json_integer_value(json_object_get(child, "stale")) == 0 &&
           json_string_length(json_object_get(child, "trouble")) == 0;
}

/* Each child has a column, and each node below has a row. */
static bool is_too_large(const struct sb__MatrixResult *matrix)
{
    int nodes = 0;

    for (int i = 0; i < matrix->__sizeRow; i++)
        nodes += strcmp(matrix->Row[i].Kind, sb_kind_names[SB_NODE]) == 0 &&
                 matrix->Row[i].Deleted == xsd__boolean__false_;
    return matrix->__sizeChild > 0 && nodes > GRID_NODES_MAX;
}

/* In place of a grid that would be too large to read. */
static void print_exceptions(const struct sb__MatrixResult *matrix, const json_t *children)
{
    json_t *rows = json_array(), *behind = json_array();

    for (int i = 0; i < matrix->__sizeRow; i++)
        add_if_stale(rows, &matrix->Row[i]);
    for (size_t i = 0; i < json_array_size(children); i++)
        if (!is_current(json_array_get(children, i)))
            json_array_append(behind, json_array_get(children, i));
    printf("%zu of %d children are connected and up to date; --all shows every cell\n",
           json_array_size(children) - json_array_size(behind), matrix->__sizeChild);
    sb_print_short_section(rows, stale_columns);
    sb_print_short_section(behind, child_columns);
    json_decref(rows);
    json_decref(behind);
}

static void print_unable(const struct sb__MatrixResult *matrix)
{
    json_t *lines = json_array();

    for (const struct sb__MatrixRow *row = matrix->Row; row < matrix->Row + matrix->__sizeRow;
         row++)
        for (int i = 0; i < row->__sizeUnable; i++)
            json_array_append_new(lines, json_pack("{ss ss ss ss}", "node", row->Unable[i].Node,
                                                   "kind", row->Kind, "name", row->Name, "reason",
                                                   row->Unable[i].Reason));
    sb_print_section(lines, unable_columns);
    json_decref(lines);
}

static enum sb_status show_matrix(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__MatrixResult *result =
        sb_client_call(invocation->client, &sb_GetMatrix, NULL, err);
    bool shows_all = sb_flag_given(invocation, &all_flag);

    if (!result)
        return err->status;

    json_t *matrix = sb_view_matrix(result);
    if (sb_flag_given(invocation, &sb_json_flag))
        return sb_print_result(invocation, matrix, child_columns);
    if (is_too_large(result) && !shows_all) {
        print_exceptions(result, json_object_get(matrix, "children"));
    } else {
        print_grid(result);
        sb_print_section(json_object_get(matrix, "children"), child_columns);
    }
    if (shows_all)
        sb_print_section(json_object_get(matrix, "silent"), silent_columns);
    else
        sb_print_short_section(json_object_get(matrix, "silent"), silent_columns);
    print_unable(result);
    json_decref(matrix);
    return SB_OK;
}

const struct sb_command sb_matrix_commands[] = {
    {"matrix", NULL, "", "show what each child holds of the routing table", show_matrix,
     .flags = SB_FLAGS(&all_flag, &sb_node_flag)},
    {0}};
