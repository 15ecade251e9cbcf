/* parent_selector.h - takes a child to its fallback when its parent is lost, back when the parent
 * is steady, and to a new parent after a move. routing/tree/parent_choice.h makes the decisions.
 *
 * While the child is with its own parent, this module does nothing. Otherwise it probes the other
 * candidates with the operation Locate. A child that has lost its parent also asks the root, since
 * nobody else may be left to say that it has been moved.
 *
 * Before it leaves a parent that works, the child stops pushing and waits a moment for its events
 * to be confirmed, so that it need not send them twice.
 *
 * Threads: every call and callback is on the control loop.
 */
#ifndef SB_TREE_SYNC_PARENT_SELECTOR_H
#define SB_TREE_SYNC_PARENT_SELECTOR_H

#include "tree/sync/custody_checker.h"

struct sb_parent_selector;

/* Everything is borrowed. */
struct sb_parent_selector_setup {
    struct sb_loop *loop;
    struct sb_table *table;
    const char *token;
    struct sb_parent *parent;
    struct sb_links *links;
    struct sb_custody_checker *custody_checker;
    struct sb_done on_token_refused; /* By a node that it turns to while its parent is lost. */
};

struct sb_parent_selector *sb_parent_selector_new(const struct sb_parent_selector_setup *setup);
void sb_parent_selector_start(struct sb_parent_selector *selector); /* Before the parent starts. */
void sb_parent_selector_stop(struct sb_parent_selector *selector);
void sb_parent_selector_free(struct sb_parent_selector *selector); /* Accepts NULL. */

/* Call when the connection to the parent has failed, gone silent, or brought an update. */
void sb_parent_selector_review(struct sb_parent_selector *selector);

bool sb_parent_selector_is_on_fallback(const struct sb_parent_selector *selector);

/* As sb_tree_way_up. */
const char *sb_parent_selector_way_up(const struct sb_parent_selector *selector, unsigned turn,
                                      struct sb_dial *dial);

#endif
