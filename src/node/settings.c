#include "node/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/platform/url.h"
#include "base/text.h"
#include "bus/bus.h"
#include "input/syslog/spec.h"

void sb_settings_free(struct sb_settings *settings)
{
    free(settings->config);
    free(settings->data);
    free(settings->listen);
    free(settings->name);
    sb_strings_free(&settings->parent);
    free(settings->token_file);
    free(settings->database);
    free(settings->tls.cert);
    free(settings->tls.key);
    free(settings->tls.ca);
    free(settings->tls.parent_ca);
    free(settings->tls.parent_name);
    free(settings->tls.ciphers);
    sb_strings_free(&settings->metrics_allow);
    sb_tuning_free(&settings->tuning);
    *settings = (struct sb_settings){0};
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool sb_tls_settings_equal(const struct sb_tls_settings *a, const struct sb_tls_settings *b)
{
    return same_text(a->cert, b->cert) && same_text(a->key, b->key) && same_text(a->ca, b->ca) &&
           same_text(a->parent_ca, b->parent_ca) && same_text(a->parent_name, b->parent_name) &&
           same_text(a->ciphers, b->ciphers) && a->allow_plaintext == b->allow_plaintext;
}

bool sb_settings_have_secure_parent(const struct sb_settings *settings)
{
    return settings->parent.count && sb_url_is_secure(settings->parent.items[0]);
}

struct sb_tuning sb_tuning_copy(const struct sb_tuning *tuning)
{
    struct sb_tuning copy = *tuning;

    copy.pins = sb_strings_copy(&tuning->pins);
    copy.also_listen = sb_strings_copy(&tuning->also_listen);
    copy.syslog = sb_strings_copy(&tuning->syslog);
    copy.callback_allow = sb_strings_copy(&tuning->callback_allow);
    copy.callback_deny = sb_strings_copy(&tuning->callback_deny);
    return copy;
}

void sb_tuning_free(struct sb_tuning *tuning)
{
    sb_strings_free(&tuning->pins);
    sb_strings_free(&tuning->also_listen);
    sb_strings_free(&tuning->syslog);
    sb_strings_free(&tuning->callback_allow);
    sb_strings_free(&tuning->callback_deny);
}

enum sb_status sb_tuning_check_for_child(const struct sb_tuning *tuning, struct sb_error *err)
{
    for (size_t i = 0; i < tuning->syslog.count; i++)
        if (sb_syslog_check_for_child(tuning->syslog.items[i], err) != SB_OK)
            return sb_error_wrap(err, "syslog");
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

void sb_tuning_list(const struct sb_tuning *tuning, struct sb_strings *out)
{
    list_words(out, "also-listen", tuning->also_listen.items, tuning->also_listen.count);
    list_words(out, "syslog", tuning->syslog.items, tuning->syslog.count);
    list_words(out, "callback-allow", tuning->callback_allow.items, tuning->callback_allow.count);
    list_words(out, "callback-deny", tuning->callback_deny.items, tuning->callback_deny.count);
    list_words(out, "pin", tuning->pins.items, tuning->pins.count);
    list_number(out, "disk-limit", tuning->disk_limit);
    list_budget(out, "bandwidth", &tuning->bandwidth);
    list_budget(out, "uplink-bandwidth", &tuning->uplink_bandwidth);
    list_budget(out, SB_DOWNLINK_SETTING, &tuning->downlink_bandwidth);
    list_words(out, "log-level", (char *const *)&sb_log_level_names[tuning->log_level], 1);
    list_limits(out, &tuning->limits);
}
