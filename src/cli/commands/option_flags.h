/* option_flags.h - turns the options that a module declares, such as an output's, into flags.
 *
 * An option's flag is --NAME, or --NAME-file if its value comes from a file. '' removes an option.
 */
#ifndef SB_CLI_COMMANDS_OPTION_FLAGS_H
#define SB_CLI_COMMANDS_OPTION_FLAGS_H

#include <jansson.h>

#include "cli/framework/invocation.h"
#include "routing/model/options.h"

void sb_option_add_flag(const struct sb_option *option, struct sb_flags *flags);

/* If the option's flag is given, appends {"name": ..., "value": ...} to the array. */
enum sb_status sb_option_read_flag(const struct sb_invocation *invocation,
                                   const struct sb_option *option, json_t *options,
                                   struct sb_error *err);

#endif
