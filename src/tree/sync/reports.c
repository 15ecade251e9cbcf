/* reports.c - this node's report to the nodes above it, and the warnings that reports give. */
#include <stdlib.h>

#include "base/log.h"
#include "routing/model/capability.h"
#include "routing/tree/topology.h"
#include "tree/state.h"

struct sb_subtree sb_tree_subtree(const struct sb_tree *tree)
{
    return (struct sb_subtree){tree->table, tree->matrix,
                               sb_node_reports_find(&tree->own_report, tree->setup.name),
                               !tree->parent};
}

static void warn_of_token(void *arg, const struct sb_entity *holder, const struct sb_strings *nodes)
{
    struct sb_tree *tree = arg;

    if (!sb_map_put(&tree->warned, &holder->id, sizeof holder->id, tree))
        sb_log(SB_WARNING,
               "the restored root honours a token of %s \"%s\" that node \"%s\" knows to be "
               "revoked; revoke or replace it again",
               sb_entity_kind_name(holder), holder->name, nodes->items[0]);
}

static void warn_of_tokens(struct sb_tree *tree)
{
    struct sb_subtree subtree = sb_tree_subtree(tree);

    sb_support_visit_returned(&subtree, sb_wall_time(), warn_of_token, tree);
}

void sb_reports_note(struct sb_tree *tree, const struct sb_entities *stored)
{
    struct sb_node_report *report = sb_node_reports_add(&tree->own_report, tree->setup.name);
    struct sb_subtree subtree = sb_tree_subtree(tree);
    bool changed = false;

    for (size_t i = 0; i < stored->count; i++) {
        const struct sb_entity *entity = stored->items[i];
        const char *why = sb_support_lacking_here(&subtree, entity);

        changed |= sb_node_report_note(report, entity);
        if (why)
            sb_log(SB_WARNING, "this node must be upgraded for %s \"%s\" (%s); until then, %s",
                   sb_entity_kind_name(entity), entity->name, why, sb_support_consequence(entity));
    }
    if (changed) {
        sb_subset_report(tree->parent->subset, 0, &tree->own_report);
        warn_of_tokens(tree);
    }
}

const char *sb_tree_data_folder(const struct sb_tree *tree, const char *node)
{
    return tree->data_folders ? sb_data_folders_get(tree->data_folders, node) : NULL;
}

void sb_reports_hear(struct sb_tree *tree, const char *child, const struct sb_node_reports *reports)
{
    size_t returned = 0;

    SB_MAP_EACH (entry, &reports->by_name) {
        const struct sb_node_report *report = sb_map_value(entry);

        returned += report->returned_count;
        if (tree->data_folders && report->data_folder &&
            sb_topology_within(tree->table, child, report->name))
            sb_data_folders_set(tree->data_folders, report->name, report->data_folder);
    }
    if (returned)
        warn_of_tokens(tree);
}

void sb_reports_begin(struct sb_tree *tree)
{
    struct sb_node_report *own = sb_node_reports_add(&tree->own_report, tree->setup.name);

    own->capabilities = sb_capabilities();
    if (!tree->parent) {
        tree->data_folders = sb_data_folders_open(tree->setup.loop, tree->table, tree->setup.data);
        return;
    }
    own->data_folder = realpath(tree->setup.data, NULL);

    struct sb_entities all = sb_table_all(tree->table);

    sb_subset_report(tree->parent->subset, 0, &tree->own_report);
    sb_reports_note(tree, &all);
    sb_entities_free(&all);
}

void sb_reports_free(struct sb_tree *tree)
{
    sb_data_folders_close(tree->data_folders);
    sb_node_reports_free(&tree->own_report);
    sb_map_free(&tree->warned);
}
