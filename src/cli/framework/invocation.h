/* invocation.h - a command line that has been read: its command, operands and flag values.
 *
 * Flags may come anywhere on the line, as --flag value or --flag=value. After "--", every argument
 * is an operand.
 */
#ifndef SB_CLI_INVOCATION_H
#define SB_CLI_INVOCATION_H

#include "cli/framework/command.h"

struct sb_client;

/* Starts zeroed, except for `commands`. */
struct sb_invocation {
    const struct sb_command *commands; /* All that the program has. */
    const struct sb_command *command;  /* NULL if the line names none, or only a group. */
    const char *group;                 /* The command's name, even without its verb. */
    char **operands;
    size_t operand_count;
    struct sb_flags flags;        /* All that the command accepts, */
    struct sb_flag_value *values; /* and a value for each. */
    struct sb_client *client;     /* While the command runs. */
};

/* Borrows argv, which starts after the program's name. Every failure is a usage error. After SB_OK,
 * the line asks for help or the version, or else has a command with all that it needs. */
enum sb_status sb_invocation_read(struct sb_invocation *invocation, int argc, char **argv,
                                  struct sb_error *err);
void sb_invocation_free(struct sb_invocation *invocation);

/* Never NULL. A flag that the command does not have counts as not given. */
const struct sb_flag_value *sb_flag_value(const struct sb_invocation *invocation,
                                          const struct sb_flag *flag);

static inline bool sb_flag_given(const struct sb_invocation *invocation, const struct sb_flag *flag)
{
    return sb_flag_value(invocation, flag)->given;
}

/* NULL if the flag has no value. */
static inline char *sb_flag_text(const struct sb_invocation *invocation, const struct sb_flag *flag)
{
    return sb_flag_value(invocation, flag)->text;
}

/* NULL if the flag has no value, or an empty one. */
int64_t *sb_flag_number(const struct sb_invocation *invocation, const struct sb_flag *flag);

/* NULL if the line has fewer operands. */
char *sb_operand(const struct sb_invocation *invocation, size_t index);

#endif
