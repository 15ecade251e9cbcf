/* help.h - prints what "signalbox help" shows, and the reminder that follows a usage error. */
#ifndef SB_CLI_FRAMEWORK_HELP_H
#define SB_CLI_FRAMEWORK_HELP_H

#include "cli/framework/invocation.h"

/* On standard output: about the command, or else its group, or else all commands. */
void sb_help_print(const struct sb_invocation *invocation);

/* On standard error: how the command is used, and where to find more. */
void sb_help_print_usage(const struct sb_invocation *invocation);

#endif
