/* matrix_columns.h - the private state of the matrix (matrix.h), which records what each child node
 * holds. matrix.c keeps it up to date, and matrix_diff.c compares it with the routing table.
 */
#ifndef SB_ROUTING_TREE_MATRIX_COLUMNS_H
#define SB_ROUTING_TREE_MATRIX_COLUMNS_H

#include "base/map.h"
#include "routing/access/id_check.h"
#include "routing/tree/matrix.h"
#include "routing/tree/topic_problem.h"

struct column {
    char name[SB_NAME_MAX + 1];
    uint64_t session, number; /* Of the latest poll. */
    int64_t probed_at;        /* When another process first asked for the name; or 0. */
    uint64_t other_session;   /* The session of that process. */
    bool answered_probe;

    uint64_t base;                 /* 0 until the child has reported. */
    struct sb_map cells;           /* Id to sb_held. */
    struct sb_map tombstone_cells; /* The same, for confirmed tombstones, which a diff skips. */
    struct sb_strings pins;
    struct sb_node_reports nodes; /* Of the child and of those below it. */
    bool legacy;                  /* The child is of the first release. */
    bool lacks_topic; /* A subscription of its subtree names a topic that is not there. */
    uint64_t id_salt; /* The child's, at its last diff. */
    bool has_source;  /* Some node of its subtree runs a source. */
    uint64_t horizon; /* 0 if the child has been sent an entity since this was asked for. */
    bool up_to_date;  /* It needed nothing, and no later change affects it. */
};

struct sb_matrix {
    struct sb_table *table;
    struct sb_subset *subset;
    struct sb_random *random;
    struct sb_map columns;  /* By the child's id. */
    struct sb_stamp latest; /* The highest that the table has gained, in the last epoch seen. */

    /* The principals whose ids fail the check with this salt, or 0. It takes a hash of each id to
     * find them. */
    uint64_t id_salt;
    struct sb_entities inherited;

    struct sb_denied_wildcards denied; /* At the root, while it has columns. */
};

static inline struct column *column_of(const struct sb_matrix *matrix, uint64_t child)
{
    return sb_map_get(&matrix->columns, &child, sizeof child);
}

static inline const struct sb_held *cell_of(const struct column *column, uint64_t id)
{
    return sb_map_get(&column->cells, &id, sizeof id);
}

/* If `from` has one. */
static inline void move_cell(struct sb_map *from, struct sb_map *to, uint64_t id)
{
    struct sb_held *cell = sb_map_remove(from, &id, sizeof id);

    if (cell)
        sb_map_put(to, &id, sizeof id, cell);
}

/* A child asks about no token whose id fails the check, as those from an earlier root do. */
static inline bool is_inherited(uint64_t id_salt, const struct sb_entity *principal)
{
    return id_salt && principal->principal.role != SB_ROLE_LOCAL && !principal->orphan &&
           !sb_id_check_passes(id_salt, principal->id);
}

#endif
