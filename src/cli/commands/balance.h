/* balance.h - compares the counters at the two ends of a link, for status --tree. It does no I/O.
 *
 * The ends are read at different moments, and events may cross in between. So a difference counts
 * only if it is still there when the end that is behind has been read again.
 */
#ifndef SB_CLI_COMMANDS_BALANCE_H
#define SB_CLI_COMMANDS_BALANCE_H

#include <jansson.h>
#include <stdbool.h>

struct sb_statuses {
    /* A node's `status --json`, borrowed until the end; or NULL if it does not answer. */
    const json_t *(*read)(void *arg, const char *node, bool again);
    void *arg;
};

/* A row for the events that go one way, whose "differences" are words for an operator. */
json_t *sb_balance_link(struct sb_statuses statuses, const char *child, const char *parent,
                        bool upward);

/* The same for one of the subscriptions in a node's status. */
json_t *sb_balance_subscription(const char *node, const json_t *subscription);

#endif
