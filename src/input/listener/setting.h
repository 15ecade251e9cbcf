/* setting.h - the node's settings that list listeners, such as `syslog`.
 *
 * Each input that has listeners names the setting for their URLs. Several inputs may name the same
 * setting, and a URL's scheme then selects the input. These settings are numbered from 0, in the
 * order of the registry. Any thread may call these functions.
 */
#ifndef SB_INPUT_LISTENER_SETTING_H
#define SB_INPUT_LISTENER_SETTING_H

#include "input/input.h"

enum {
    SB_LISTENER_SETTINGS_MAX = 8,
    SB_LISTENERS_MAX = 16 /* In one setting. */
};

struct sb_listener_setting {
    const char *name;
    const char *help;                          /* That of all its inputs. */
    const struct sb_input_descriptor **inputs; /* Ends with NULL. */
    const char **schemes;                      /* Of all its inputs. Ends with NULL. */
};

size_t sb_listener_setting_count(void);
const struct sb_listener_setting *sb_listener_setting(size_t index);

#endif
