/* table_checks.c - finds the entities in the routing table that need an administrator. */
#include "api/fleet/checks.h"
#include "api/token_expiry.h"
#include "base/clock.h"

static void check_support(const struct sb_subtree *subtree, struct sb_node_problems *out)
{
    struct sb_entities unsupported = sb_support_gather_unsupported(subtree);

    if (unsupported.count) {
        const struct sb_entity *first = unsupported.items[0];

        sb_node_problems_add(
            out, SB_CRITICAL_PROBLEM("upgrade", NULL, "upgrade the node"),
            "it must be upgraded for the %s \"%s\"%s: until then, %s", sb_entity_kind_name(first),
            first->name, unsupported.count > 1 ? " and others" : "", sb_support_consequence(first));
    }
    sb_entities_free(&unsupported);
}

static void check_orphans(struct sb_table *table, struct sb_node_problems *out)
{
    struct sb_entities all = sb_table_living(table);
    const struct sb_entity *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->orphan && count++ == 0)
            first = all.items[i];
    if (first)
        sb_node_problems_add(
            out,
            SB_WARNING_PROBLEM("orphans", NULL, "make each again at the root, or drop the orphans"),
            "it has %zu orphan%s: the root does not know the %s \"%s\"%s", count,
            count == 1 ? "" : "s", sb_entity_kind_name(first), first->name,
            count == 1 ? "" : " and others");
    sb_entities_free(&all);
}

static void check_returned_token(void *problems, const struct sb_entity *holder,
                                 const struct sb_strings *refused_at)
{
    sb_node_problems_add(problems,
                         SB_CRITICAL_PROBLEM("revoked-token", holder->name,
                                             "revoke or replace it again",
                                             holder->kind == SB_NODE ? "nodes" : "principals"),
                         "a revoked token of the %s \"%s\" works again: the root was restored",
                         sb_entity_kind_name(holder), holder->name);
}

/* A node's token is a problem of that node. */
static void check_principal(void *problems, const struct sb_token_expiry *expiry)
{
    char time[SB_TIME_TEXT];

    if (expiry->holder->kind == SB_PRINCIPAL && expiry->state != SB_TERM_VALID)
        sb_node_problems_add(
            problems,
            (struct sb_problem_text){"principal", expiry->holder->name,
                                     "give it a new token, or delete it", "principals",
                                     expiry->state != SB_TERM_EXPIRING},
            "the token of principal \"%s\" is %s: its end is %s", expiry->holder->name,
            sb_term_state_names[expiry->state], sb_time_format(expiry->expires, time));
}

/* Only the root reports on tokens, or each node that holds a copy would repeat it. */
void sb_check_table(const struct sb_api *api, struct sb_node_problems *out)
{
    struct sb_subtree subtree = sb_tree_subtree(api->setup.tree);

    if (subtree.is_root) {
        sb_support_visit_returned(&subtree, sb_wall_time(), check_returned_token, out);
        sb_token_expiries_visit(api, check_principal, out);
    }
    check_support(&subtree, out);
    check_orphans(api->table, out);
}
