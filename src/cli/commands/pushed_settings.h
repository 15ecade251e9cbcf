/* pushed_settings.h - the flags for the settings that can be pushed, which the commands for nodes
 * and for groups share.
 */
#ifndef SB_CLI_COMMANDS_PUSHED_SETTINGS_H
#define SB_CLI_COMMANDS_PUSHED_SETTINGS_H

#include "cli/commands/entity.h"

void sb_add_setting_flags(struct sb_flags *flags);

/* As sb_entity_read_flags, with NAME=VALUE in "settings" for each of those flags that is given. */
json_t *sb_read_flags_with_settings(const struct sb_invocation *invocation, enum sb_kind kind,
                                    struct sb_error *err);

#endif
