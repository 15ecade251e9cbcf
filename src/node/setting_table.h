/* setting_table.h - the name, check, default and help of each of the node's settings.
 *
 * Flags, the keys of the settings file, pushed settings and the manual all come from this table. A
 * setting is known by its index. The indexes also cover the settings that list listeners
 * (input/listener/setting.h) and the limits (base/limit_table.h).
 */
#ifndef SB_NODE_SETTING_TABLE_H
#define SB_NODE_SETTING_TABLE_H

#include <stdio.h>

#include "node/settings.h"

#define SB_SETTINGS_MAX 128 /* Every index is below it. */

enum {
    SB_SETTING_LIVE = 1,
    SB_SETTING_LIST = 2,   /* It takes commas, a repeated flag or a YAML list. */
    SB_SETTING_PUSHED = 4, /* The parent must know of it, so the node cannot set it. */
    SB_SETTING_SWITCH = 8, /* As a flag, it needs no value to be true. */
    SB_SETTING_COMMON = 16 /* It is often pushed, so the console does not put it under "More". */
};

/* Gives each setting its default. */
void sb_settings_init(struct sb_settings *out);

/* A refusal shows names with `dashes` before them, and sets *index to the closest setting, or
 * else to SB_SETTINGS_MAX. */
enum sb_status sb_setting_find(const char *name, const char *dashes, size_t *index,
                               struct sb_error *err);
unsigned sb_setting_traits(size_t index);
enum sb_status sb_setting_set(size_t index, struct sb_settings *to, const char *value,
                              struct sb_error *err);

/* Takes "name=value", as it is pushed to a child. An empty value changes nothing. With `is_stored`,
 * it also takes values that the first release stored, and that a user may no longer give. */
enum sb_status sb_live_settings_set(struct sb_live_settings *live, const char *setting,
                                    bool is_stored, struct sb_error *err);

/* What the manual says of a setting. A text that does not apply is empty. */
struct sb_setting {
    const char *name, *value, *help;
    const char *const *choices; /* NULL unless it is a choice. */
    char default_value[SB_LIMIT_TEXT];
    char range[3 * SB_LIMIT_TEXT]; /* Only a limit has one. */
    bool live, only_pushed;
};

/* Whether it can be pushed, and has a flag of `node set` and a field in the console. A limit has
 * neither. */
static inline bool sb_setting_has_push_flag(const struct sb_setting *setting)
{
    return setting->live && !setting->range[0];
}

/* False past the last. */
bool sb_setting_at(size_t index, struct sb_setting *out);

/* A line for each flag. */
void sb_settings_help(FILE *out);

#endif
