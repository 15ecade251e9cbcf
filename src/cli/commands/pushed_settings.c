#include "cli/commands/pushed_settings.h"

#include <stdio.h>
#include <stdlib.h>

#include "node/setting_table.h"

void sb_add_setting_flags(struct sb_flags *flags)
{
    struct sb_setting setting;

    for (size_t i = 0; sb_setting_at(i, &setting); i++) {
        struct sb_flag flag = {.type = sb_setting_traits(i) & SB_SETTING_LIST ? SB_FLAG_LIST
                                                                              : SB_FLAG_TEXT,
                               .help = setting.help,
                               .value_name = setting.value,
                               .choices = setting.choices};

        snprintf(flag.name, sizeof flag.name, "--%s", setting.name);
        if (sb_setting_has_push_flag(&setting))
            sb_flags_add(flags, &flag);
    }
}

/* Adds NAME=VALUE for each setting whose flag is given. */
static void add_settings(const struct sb_invocation *invocation, struct sb_strings *settings)
{
    struct sb_flags flags = {0};

    sb_add_setting_flags(&flags);
    for (const struct sb_flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        const struct sb_flag_value *value = sb_flag_value(invocation, flag);
        struct sb_buf setting = {0};

        if (!value->given)
            continue;
        sb_buf_printf(&setting, "%s=%s", flag->name + strlen("--"),
                      flag->type == SB_FLAG_LIST ? "" : value->text);
        for (size_t i = 0; i < value->items.count; i++)
            sb_buf_printf(&setting, "%s%s", i ? "," : "", value->items.items[i]);
        sb_strings_add(settings, setting.data);
        sb_buf_free(&setting);
    }
    free(flags.items);
}

json_t *sb_read_flags_with_settings(const struct sb_invocation *invocation, enum sb_kind kind,
                                    struct sb_error *err)
{
    json_t *values = sb_entity_read_flags(invocation, sb_fields_of(kind), err);
    struct sb_strings settings = {0};

    if (!values)
        return NULL;
    add_settings(invocation, &settings);
    json_object_set_new(values, "settings", sb_strings_to_json(&settings));
    sb_strings_free(&settings);
    return values;
}
