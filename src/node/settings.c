#include "node/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/url.h"
#include "base/text.h"
#include "bus/bus.h"
#include "input/listener/spec.h"

void sb_settings_free(struct sb_settings *settings)
{
    free(settings->config);
    free(settings->data);
    free(settings->listen);
    free(settings->name);
    sb_strings_free(&settings->parent);
    free(settings->advertise);
    free(settings->token_file);
    free(settings->database);
    free(settings->tls.cert);
    free(settings->tls.key);
    free(settings->tls.ca);
    free(settings->tls.ca_key);
    free(settings->tls.parent_ca);
    free(settings->tls.parent_name);
    free(settings->tls.ciphers);
    sb_strings_free(&settings->metrics_allow);
    sb_strings_free(&settings->labels);
    sb_strings_free(&settings->file_allow);
    sb_strings_free(&settings->trusted_proxies);
    sb_oidc_settings_free(&settings->oidc);
    sb_live_settings_free(&settings->live);
    *settings = (struct sb_settings){0};
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool sb_tls_settings_equal(const struct sb_tls_settings *a, const struct sb_tls_settings *b)
{
    return same_text(a->cert, b->cert) && same_text(a->key, b->key) && same_text(a->ca, b->ca) &&
           same_text(a->ca_key, b->ca_key) && same_text(a->parent_ca, b->parent_ca) &&
           same_text(a->parent_name, b->parent_name) && same_text(a->ciphers, b->ciphers) &&
           a->allow_plaintext == b->allow_plaintext;
}

bool sb_settings_have_secure_parent(const struct sb_settings *settings)
{
    return settings->parent.count && sb_url_is_secure(settings->parent.items[0]);
}

struct sb_live_settings sb_live_settings_copy(const struct sb_live_settings *live)
{
    struct sb_live_settings copy = *live;

    copy.pins = sb_strings_copy(&live->pins);
    copy.also_listen = sb_strings_copy(&live->also_listen);
    for (size_t i = 0; i < sb_listener_setting_count(); i++)
        copy.listeners[i] = sb_strings_copy(&live->listeners[i]);
    copy.callback_allow = sb_strings_copy(&live->callback_allow);
    copy.callback_deny = sb_strings_copy(&live->callback_deny);
    return copy;
}

void sb_live_settings_free(struct sb_live_settings *live)
{
    sb_strings_free(&live->pins);
    sb_strings_free(&live->also_listen);
    for (size_t i = 0; i < sb_listener_setting_count(); i++)
        sb_strings_free(&live->listeners[i]);
    sb_strings_free(&live->callback_allow);
    sb_strings_free(&live->callback_deny);
}

enum sb_status sb_live_settings_check_for_child(const struct sb_live_settings *live,
                                                struct sb_error *err)
{
    for (size_t i = 0; i < sb_listener_setting_count(); i++) {
        const struct sb_listener_setting *setting = sb_listener_setting(i);
        const struct sb_strings *urls = &live->listeners[i];

        for (size_t n = 0; n < urls->count; n++)
            if (sb_listener_spec_check(setting, urls->items[n],
                                       (struct sb_listener_host){.is_child = true}, err) != SB_OK)
                return sb_error_wrap(err, "%s", setting->name);
    }
    return SB_OK;
}

static void list_number(struct sb_strings *out, const char *name, uint64_t number)
{
    char line[64];

    snprintf(line, sizeof line, "%s=%" PRIu64, name, number);
    if (number)
        sb_strings_add(out, line);
}

static void list_words(struct sb_strings *out, const char *name, char *const *words, size_t count)
{
    struct sb_buf line = {0};

    for (size_t i = 0; i < count; i++)
        sb_buf_printf(&line, "%s%c%s", i ? "" : name, i ? ',' : '=', words[i]);
    if (count)
        sb_strings_add(out, line.data);
    sb_buf_free(&line);
}

static void list_budget(struct sb_strings *out, const char *name,
                        const struct sb_schedule *schedule)
{
    struct sb_buf line = {0};

    sb_buf_printf(&line, "%s=", name);
    sb_schedule_format(schedule, &line);
    if (schedule->rate || schedule->count)
        sb_strings_add(out, line.data);
    sb_buf_free(&line);
}

static void list_limits(struct sb_strings *out, const struct sb_limits *limits)
{
    char value[SB_LIMIT_TEXT], *words[] = {value};

    for (int limit = 0; limit < SB_LIMITS; limit++) {
        if (!limits->given[limit] || sb_limit_rows[limit].needs_restart)
            continue;
        sb_limit_format(limit, limits->given[limit], value);
        list_words(out, sb_limit_rows[limit].name, words, 1);
    }
}

void sb_live_settings_list(const struct sb_live_settings *live, struct sb_strings *out)
{
    list_words(out, "also-listen", live->also_listen.items, live->also_listen.count);
    for (size_t i = 0; i < sb_listener_setting_count(); i++)
        list_words(out, sb_listener_setting(i)->name, live->listeners[i].items,
                   live->listeners[i].count);
    list_words(out, "callback-allow", live->callback_allow.items, live->callback_allow.count);
    list_words(out, "callback-deny", live->callback_deny.items, live->callback_deny.count);
    list_words(out, "pin", live->pins.items, live->pins.count);
    list_number(out, "disk-limit", live->disk_limit);
    list_budget(out, "bandwidth", &live->bandwidth);
    list_budget(out, "uplink-bandwidth", &live->uplink_bandwidth);
    list_budget(out, SB_DOWNLINK_SETTING, &live->downlink_bandwidth);
    list_words(out, "log-level", (char *const *)&sb_log_level_names[live->log_level], 1);
    list_limits(out, &live->limits);
}
