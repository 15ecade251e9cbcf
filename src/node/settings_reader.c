#include "node/settings_reader.h"

#include "api/config/yaml_tree.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "input/syslog/spec.h"
#include "net/http/server.h"
#include "node/setting_table.h"

#define FILE_MAX SB_MIB

struct reading {
    struct sb_settings *settings;
    struct sb_strings *mistakes;
    struct sb_yaml file;

    /* For each setting. */
    bool from_flag[SB_SETTINGS_MAX];
    const struct sb_yaml *from_file[SB_SETTINGS_MAX];
    bool mistaken[SB_SETTINGS_MAX]; /* Its value or its name has been reported. */
};

/* A line of 0 is none. */
static void report(struct reading *reading, size_t line, const char *text)
{
    struct sb_error err;

    if (line)
        sb_error_set(&err, SB_INVALID, "%s:%zu: %s", reading->settings->config, line, text);
    sb_strings_add(reading->mistakes, line ? err.text : text);
}

static enum sb_status find_own(struct reading *reading, const char *name, const char *dashes,
                               size_t *index, struct sb_error *err)
{
    if (sb_setting_find(name, dashes, index, err) != SB_OK) {
        if (*index < SB_SETTINGS_MAX)
            reading->mistaken[*index] = true;
        return SB_INVALID;
    }
    if (sb_setting_traits(*index) & SB_SETTING_PUSHED)
        return sb_fail(err, SB_INVALID,
                       "the parent keeps to %s, so give it with \"signalbox node set\"", name);
    return SB_OK;
}

/* Reads the flag at argv[*at], and moves *at past it and its value. */
static enum sb_status read_flag(struct reading *reading, int argc, char **argv, int *at,
                                struct sb_error *err)
{
    const char *word = argv[(*at)++], *value = strchr(word, '=');
    char name[80];
    size_t index = 0;

    if (strncmp(word, "--", 2) != 0)
        return sb_fail(err, SB_INVALID, "argument %d is not a flag, nor the value of one", *at);
    sb_text_copy(name, sizeof name, (struct sb_bytes){word + 2, strcspn(word + 2, "=")});
    if (value)
        value++;
    else
        value = *at < argc && strncmp(argv[*at], "--", 2) != 0 ? argv[(*at)++] : "";

    SB_TRY(find_own(reading, name, "--", &index, err));
    if (reading->from_flag[index] && strcmp(name, "config") == 0)
        return sb_fail(err, SB_INVALID, "--config is given twice; put the settings in one file");
    reading->from_flag[index] = true;
    if (sb_setting_traits(index) & SB_SETTING_SWITCH && !value[0] && !strchr(word, '='))
        value = "true";
    if (sb_setting_set(index, reading->settings, value, err) == SB_OK)
        return SB_OK;
    reading->mistaken[index] = true;
    return sb_error_wrap(err, "--%s", name);
}

/* The file. */

static enum sb_status set_from(const struct sb_yaml *value, size_t index, struct sb_settings *to,
                               struct sb_error *err)
{
    if (value->form == SB_YAML_TEXT || value->form == SB_YAML_NOTHING)
        return sb_setting_set(index, to, value->form == SB_YAML_TEXT ? value->text : "", err);
    if (sb_setting_traits(index) & SB_SETTING_LIST)
        return sb_fail(err, SB_INVALID,
                       "it takes a list of plain values; put quotes around one that starts with [ "
                       "or holds \": \"");
    return sb_fail(err, SB_INVALID,
                   "it takes a single value; put quotes around one that starts with [ or {");
}

static void read_values(struct reading *reading, const struct sb_yaml *entry, const char *name,
                        size_t index)
{
    bool is_list = entry->form == SB_YAML_LIST && sb_setting_traits(index) & SB_SETTING_LIST;
    struct sb_settings overridden = {0};
    struct sb_settings *to = reading->from_flag[index] ? &overridden : reading->settings;
    struct sb_error err;

    for (size_t i = 0; i < (is_list ? entry->count : 1); i++) {
        const struct sb_yaml *value = is_list ? &entry->items[i] : entry;

        if (set_from(value, index, to, &err) == SB_OK)
            continue;
        sb_error_wrap(&err, "%s", name);
        report(reading, value->line, err.text);
        reading->mistaken[index] = true;
    }
    sb_settings_free(&overridden);
}

static enum sb_status read_entry(struct reading *reading, const struct sb_yaml *entry,
                                 struct sb_error *err)
{
    char name[80];
    size_t index = 0;

    sb_text_copy(name, sizeof name, sb_bytes_of(entry->key));
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    if (find_own(reading, name, "", &index, err) != SB_OK)
        return entry->form != SB_YAML_MAPPING
                   ? SB_INVALID
                   : sb_fail(err, SB_INVALID,
                             "unknown setting \"%s\"; settings are not nested, as in \"tls-cert: "
                             "FILE\", and topics and the like go in a file for \"signalbox apply\"",
                             name);
    if (strcmp(name, "config") == 0)
        return sb_fail(err, SB_INVALID, "one file of settings cannot name another");
    if (reading->from_file[index])
        return sb_fail(err, SB_INVALID, "%s is given twice, first on line %zu", name,
                       reading->from_file[index]->line);
    reading->from_file[index] = entry;
    read_values(reading, entry, name, index);
    return SB_OK;
}

/* False if no setting could be read from it. */
static bool read_file(struct reading *reading)
{
    const struct sb_yaml *file = &reading->file;
    struct sb_buf text = {0};
    struct sb_error err;
    size_t line = 0;
    enum sb_status status = sb_file_read_text(reading->settings->config, FILE_MAX, &text, &err);

    if (status == SB_OK)
        status = sb_yaml_read(sb_buf_bytes(&text), &reading->file, &line, &err);
    sb_buf_free(&text);
    if (status != SB_OK) {
        report(reading, line, err.text);
        return false;
    }
    if (file->form != SB_YAML_MAPPING && file->form != SB_YAML_NOTHING) {
        report(reading, file->line, "expected lines such as \"listen: 127.0.0.1:7420\"");
        return false;
    }
    for (size_t i = 0; i < file->count; i++)
        if (read_entry(reading, &file->items[i], &err) != SB_OK)
            report(reading, file->items[i].line, err.text);
    return true;
}

/* Settings that do not go together. */

static size_t index_of(const char *name)
{
    struct sb_error err;
    size_t index = 0;

    SB_ASSERT(sb_setting_find(name, "", &index, &err) == SB_OK);
    return index;
}

/* The line of the setting, or of its item that holds `value`; or 0 if it is not from the file. */
static size_t line_of(const struct reading *reading, const char *name, const char *value)
{
    const struct sb_yaml *entry = reading->from_file[index_of(name)];

    if (!entry || reading->from_flag[index_of(name)])
        return 0;
    for (size_t i = 0; value && i < entry->count; i++)
        if (entry->items[i].text && strstr(entry->items[i].text, value))
            return entry->items[i].line;
    return entry->line;
}

static bool is_mistaken(const struct reading *reading, const char *name)
{
    return reading->mistaken[index_of(name)];
}

/* Unless a mistake in the setting that it needs has been reported, and is the whole cause. */
static void report_lack(struct reading *reading, const char *given, const char *needed,
                        const char *text)
{
    if (!is_mistaken(reading, needed))
        report(reading, line_of(reading, given, NULL), text);
}

static void check_each(struct reading *reading, const char *name, const struct sb_strings *values,
                       enum sb_status (*check)(const char *, struct sb_error *))
{
    struct sb_error err;

    for (size_t i = 0; i < values->count; i++) {
        if (check(values->items[i], &err) == SB_OK)
            continue;
        sb_error_wrap(&err, "%s", name);
        report(reading, line_of(reading, name, values->items[i]), err.text);
    }
}

static void check_tree(struct reading *reading)
{
    static const char together[] =
        "parent and token-file go together; \"signalbox node add\" gives both";
    const struct sb_settings *settings = reading->settings;

    if (settings->parent.count && !settings->token_file)
        report_lack(reading, "parent", "token-file", together);
    if (settings->token_file && !settings->parent.count)
        report_lack(reading, "token-file", "parent", together);
    if (settings->failover && !settings->database)
        report_lack(reading, "failover", "database",
                    "failover needs a database that the node's processes share: give database, "
                    "with a postgresql:// URL");
    if (settings->parent.count)
        check_each(reading, "syslog", &settings->tuning.syslog, sb_syslog_check_for_child);
}

static void check_tls(struct reading *reading)
{
    static const char together[] =
        "tls-cert and tls-key go together; \"signalbox cert node\" makes both";
    struct sb_settings *settings = reading->settings;
    const struct sb_tls_settings *tls = &settings->tls;
    bool secure_parent = sb_settings_have_secure_parent(settings);

    if (tls->cert && !tls->key)
        report_lack(reading, "tls-cert", "tls-key", together);
    if (tls->key && !tls->cert)
        report_lack(reading, "tls-key", "tls-cert", together);
    if ((tls->parent_ca || tls->parent_name) && !secure_parent)
        report_lack(reading, tls->parent_ca ? "parent-ca" : "parent-name", "parent",
                    "parent-ca and parent-name need an https:// parent");
    if (tls->cert || is_mistaken(reading, "tls-cert"))
        return;
    if (tls->ca && !secure_parent)
        report_lack(reading, "tls-ca", "parent",
                    "tls-ca has no use without tls-cert or an https:// parent");
    check_each(reading, "syslog", &settings->tuning.syslog, sb_syslog_check_without_certificate);
    if (tls->allow_plaintext || is_mistaken(reading, "allow-plaintext"))
        return;
    check_each(reading, "listen", &(struct sb_strings){&settings->listen, 1},
               sb_server_check_plaintext);
    check_each(reading, "also-listen", &settings->tuning.also_listen, sb_server_check_plaintext);
}

enum sb_settings_result sb_settings_read(int argc, char **argv, struct sb_settings *out,
                                         struct sb_strings *mistakes)
{
    struct reading reading = {.settings = out, .mistakes = mistakes};
    struct sb_error err;

    sb_settings_init(out);
    for (int at = 0; at < argc;) {
        if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0)
            return SB_SETTINGS_HELP;
        if (read_flag(&reading, argc, argv, &at, &err) != SB_OK)
            report(&reading, 0, err.text);
    }

    bool bad_flags = mistakes->count > 0;
    if (!is_mistaken(&reading, "config") && (!out->config || read_file(&reading))) {
        check_tree(&reading);
        check_tls(&reading);
    }
    sb_yaml_free(&reading.file);
    if (out->metrics_allow.count == 0 && !out->tls.cert && !out->tls.allow_plaintext)
        sb_strings_split(&out->metrics_allow, "127.0.0.0/8,::1", ',');
    return mistakes->count == 0        ? SB_SETTINGS_OK
           : out->config && !bad_flags ? SB_SETTINGS_BAD_FILE
                                       : SB_SETTINGS_BAD_FLAGS;
}
