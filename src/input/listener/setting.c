#include "input/listener/setting.h"

#include <pthread.h>

#include "base/alloc.h"
#include "input/listener/listener.h"

static struct sb_listener_setting settings[SB_LISTENER_SETTINGS_MAX];
static size_t setting_count;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static struct sb_listener_setting describe(const char *name)
{
    struct sb_listener_setting setting = {.name = name};
    struct sb_buf help = {0};
    size_t input_count = 0, scheme_count = 0;

    for (SB_EACH_INPUT(input)) {
        if (!input->listener || strcmp(input->listener->setting, name) != 0)
            continue;
        SB_PUSH(setting.inputs, input_count, input);
        sb_buf_printf(&help, "%s%s", help.len ? "; " : "", input->listener->help);
        for (const struct sb_input_scheme *scheme = input->schemes; scheme->name; scheme++)
            SB_PUSH(setting.schemes, scheme_count, scheme->name);
    }
    SB_PUSH(setting.inputs, input_count, NULL);
    SB_PUSH(setting.schemes, scheme_count, NULL);
    setting.help = sb_buf_text(&help);
    return setting;
}

static bool is_listed(const char *name)
{
    for (size_t i = 0; i < setting_count; i++)
        if (strcmp(settings[i].name, name) == 0)
            return true;
    return false;
}

static void list_settings(void)
{
    for (SB_EACH_INPUT(input)) {
        if (!input->listener || is_listed(input->listener->setting))
            continue;
        SB_ASSERT(setting_count < SB_LISTENER_SETTINGS_MAX);
        settings[setting_count++] = describe(input->listener->setting);
    }
}

size_t sb_listener_setting_count(void)
{
    pthread_once(&once, list_settings);
    return setting_count;
}

const struct sb_listener_setting *sb_listener_setting(size_t index)
{
    SB_ASSERT(index < sb_listener_setting_count());
    return &settings[index];
}
