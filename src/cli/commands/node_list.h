/* node_list.h - signalbox node list: every node of the tree, with its state and its problems. */
#ifndef SB_CLI_COMMANDS_NODE_LIST_H
#define SB_CLI_COMMANDS_NODE_LIST_H

#include "cli/framework/invocation.h"

extern const struct sb_flag sb_problems_flag;

enum sb_status sb_node_list(struct sb_invocation *invocation, struct sb_error *err);

#endif
