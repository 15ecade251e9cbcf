/* status_tree.h - signalbox status --tree: compares the counters at the two ends of each link. */
#ifndef SB_CLI_COMMANDS_STATUS_TREE_H
#define SB_CLI_COMMANDS_STATUS_TREE_H

#include "cli/framework/invocation.h"

extern const struct sb_flag sb_whole_tree_flag;

sb_command_run sb_status_show_tree;

#endif
