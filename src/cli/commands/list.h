/* list.h - the list of all the program's commands. A new file of commands adds a row to list.c. */
#ifndef SB_CLI_LIST_H
#define SB_CLI_LIST_H

#include "cli/framework/command.h"

/* In the order that help shows them, and ending with one that has no name. The caller frees it. */
struct sb_command *sb_command_list(void);

#endif
