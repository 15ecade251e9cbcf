/* serve_command.h - tells the user which command starts a node with the token that was just made.
 */
#ifndef SB_CLI_COMMANDS_SERVE_COMMAND_H
#define SB_CLI_COMMANDS_SERVE_COMMAND_H

/* Writes to standard error. `command` is from the root, and may be NULL. `name` is the node's or
 * the join token's, and `place` says where to run the command. */
void sb_print_serve_command(const char *command, const char *name, const char *place);

#endif
