#include "node/settings_reader.h"

#include "api/config/yaml_tree.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "input/listener/spec.h"
#include "net/http/server.h"
#include "node/identity.h"
#include "node/setting_table.h"

#define FILE_MAX SB_MIB

struct reader {
    struct sb_settings *settings;
    struct sb_strings *errors;
    struct sb_yaml file;

    /* For each setting. */
    bool from_flag[SB_SETTINGS_MAX];
    const struct sb_yaml *from_file[SB_SETTINGS_MAX];
    bool has_error[SB_SETTINGS_MAX]; /* Its value or its name has been reported. */
};

/* A line of 0 is none. */
static void report(struct reader *reader, size_t line, const char *text)
{
    struct sb_error err;

    if (line)
        sb_error_set(&err, SB_INVALID, "%s:%zu: %s", reader->settings->config, line, text);
    sb_strings_add(reader->errors, line ? err.text : text);
}

static enum sb_status find_own(struct reader *reader, const char *name, const char *dashes,
                               size_t *index, struct sb_error *err)
{
    if (sb_setting_find(name, dashes, index, err) != SB_OK) {
        if (*index < SB_SETTINGS_MAX)
            reader->has_error[*index] = true;
        return SB_INVALID;
    }
    if (sb_setting_traits(*index) & SB_SETTING_PUSHED)
        return sb_fail(err, SB_INVALID,
                       "the parent keeps to %s, so give it with \"signalbox node set\"", name);
    return SB_OK;
}

/* Reads the flag at argv[*at], and moves *at past it and its value. */
static enum sb_status read_flag(struct reader *reader, int argc, char **argv, int *at,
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

    SB_TRY(find_own(reader, name, "--", &index, err));
    if (reader->from_flag[index] && strcmp(name, "config") == 0)
        return sb_fail(err, SB_INVALID, "--config is given twice; put the settings in one file");
    reader->from_flag[index] = true;
    if (sb_setting_traits(index) & SB_SETTING_SWITCH && !value[0] && !strchr(word, '='))
        value = "true";
    if (sb_setting_set(index, reader->settings, value, err) == SB_OK)
        return SB_OK;
    reader->has_error[index] = true;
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

static void read_values(struct reader *reader, const struct sb_yaml *entry, const char *name,
                        size_t index)
{
    bool is_list = entry->form == SB_YAML_LIST && sb_setting_traits(index) & SB_SETTING_LIST;
    struct sb_settings overridden = {0};
    struct sb_settings *to = reader->from_flag[index] ? &overridden : reader->settings;
    struct sb_error err;

    for (size_t i = 0; i < (is_list ? entry->count : 1); i++) {
        const struct sb_yaml *value = is_list ? &entry->items[i] : entry;

        if (set_from(value, index, to, &err) == SB_OK)
            continue;
        sb_error_wrap(&err, "%s", name);
        report(reader, value->line, err.text);
        reader->has_error[index] = true;
    }
    sb_settings_free(&overridden);
}

static enum sb_status read_entry(struct reader *reader, const struct sb_yaml *entry,
                                 struct sb_error *err)
{
    char name[80];
    size_t index = 0;

    sb_text_copy(name, sizeof name, sb_bytes_of(entry->key));
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    if (find_own(reader, name, "", &index, err) != SB_OK)
        return entry->form != SB_YAML_MAPPING
                   ? SB_INVALID
                   : sb_fail(err, SB_INVALID,
                             "unknown setting \"%s\"; settings are not nested, as in \"tls-cert: "
                             "FILE\", and topics and the like go in a file for \"signalbox apply\"",
                             name);
    if (strcmp(name, "config") == 0)
        return sb_fail(err, SB_INVALID, "one file of settings cannot name another");
    if (reader->from_file[index])
        return sb_fail(err, SB_INVALID, "%s is given twice, first on line %zu", name,
                       reader->from_file[index]->line);
    reader->from_file[index] = entry;
    read_values(reader, entry, name, index);
    return SB_OK;
}

/* False if no setting could be read from it. */
static bool read_file(struct reader *reader)
{
    const struct sb_yaml *file = &reader->file;
    struct sb_buf text = {0};
    struct sb_error err;
    size_t line = 0;
    enum sb_status status = sb_file_read_text(reader->settings->config, FILE_MAX, &text, &err);

    if (status == SB_OK)
        status = sb_yaml_read(sb_buf_bytes(&text), &reader->file, &line, &err);
    sb_buf_free(&text);
    if (status != SB_OK) {
        report(reader, line, err.text);
        return false;
    }
    if (file->form != SB_YAML_MAPPING && file->form != SB_YAML_NOTHING) {
        report(reader, file->line, "expected lines such as \"listen: 127.0.0.1:7420\"");
        return false;
    }
    for (size_t i = 0; i < file->count; i++)
        if (read_entry(reader, &file->items[i], &err) != SB_OK)
            report(reader, file->items[i].line, err.text);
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
static size_t line_of(const struct reader *reader, const char *name, const char *value)
{
    const struct sb_yaml *entry = reader->from_file[index_of(name)];

    if (!entry || reader->from_flag[index_of(name)])
        return 0;
    for (size_t i = 0; value && i < entry->count; i++)
        if (entry->items[i].text && strstr(entry->items[i].text, value))
            return entry->items[i].line;
    return entry->line;
}

static bool has_error(const struct reader *reader, const char *name)
{
    return reader->has_error[index_of(name)];
}

/* Says nothing if the needed setting has an error of its own, which is then the whole cause. */
static void report_missing(struct reader *reader, const char *given, const char *needed,
                           const char *text)
{
    if (!has_error(reader, needed))
        report(reader, line_of(reader, given, NULL), text);
}

static void report_value(struct reader *reader, const char *name, const char *value,
                         struct sb_error *err)
{
    sb_error_wrap(err, "%s", name);
    report(reader, line_of(reader, name, value), err->text);
}

static void check_plaintext(struct reader *reader, const char *name,
                            const struct sb_strings *addresses)
{
    struct sb_error err;

    for (size_t i = 0; i < addresses->count; i++)
        if (sb_server_check_plaintext(addresses->items[i], &err) != SB_OK)
            report_value(reader, name, addresses->items[i], &err);
}

static void check_listeners(struct reader *reader, struct sb_listener_host host)
{
    struct sb_error err;

    for (size_t i = 0; i < sb_listener_setting_count(); i++) {
        const struct sb_listener_setting *setting = sb_listener_setting(i);
        const struct sb_strings *urls = &reader->settings->live.listeners[i];

        for (size_t n = 0; n < urls->count; n++)
            if (sb_listener_spec_check(setting, urls->items[n], host, &err) != SB_OK)
                report_value(reader, setting->name, urls->items[n], &err);
    }
}

static void check_tree(struct reader *reader)
{
    static const char together[] =
        "parent and token-file go together; \"signalbox node add\" gives both";
    const struct sb_settings *settings = reader->settings;

    if (settings->parent.count && !settings->token_file)
        report_missing(reader, "parent", "token-file", together);
    if (settings->token_file && !settings->parent.count)
        report_missing(reader, "token-file", "parent", together);
    if (settings->labels.count && settings->parent.count)
        report_missing(reader, "label", "label",
                       "only the root has the setting label; for a child, run \"signalbox node set "
                       "NAME --label KEY=VALUE\"");
    if (settings->failover && !settings->database)
        report_missing(reader, "failover", "database",
                       "failover needs a database that the node's processes share: give database, "
                       "with a postgresql:// URL");
    if (settings->parent.count)
        check_listeners(reader, (struct sb_listener_host){.is_child = true});
}

/* If the root turns out to sign none, the listeners refuse to open. */
static bool expects_certificate(const struct sb_settings *settings)
{
    return sb_settings_have_secure_parent(settings) && !settings->tls.allow_plaintext &&
           sb_identity_uses_join_token(settings);
}

static void check_oidc(struct reader *reader)
{
    const struct sb_oidc_settings *oidc = &reader->settings->oidc;

    if (!oidc->issuer)
        return;
    if (reader->settings->parent.count)
        report_missing(reader, "oidc-issuer", "oidc-issuer",
                       "only the root has the setting oidc-issuer; add this node's console to the "
                       "root's oidc-redirect");
    if (!oidc->client)
        report_missing(reader, "oidc-issuer", "oidc-client", "oidc-issuer needs oidc-client");
    if (!oidc->redirects.count)
        report_missing(reader, "oidc-issuer", "oidc-redirect",
                       "oidc-issuer needs oidc-redirect, with the console's address");
    if (!oidc->roles.count)
        report_missing(reader, "oidc-issuer", "oidc-role",
                       "oidc-issuer needs oidc-role, such as admins=administrator");
}

static void check_tls(struct reader *reader)
{
    static const char together[] =
        "tls-cert and tls-key go together; \"signalbox cert node\" makes both";
    struct sb_settings *settings = reader->settings;
    const struct sb_tls_settings *tls = &settings->tls;
    bool secure_parent = sb_settings_have_secure_parent(settings);

    if (tls->cert && !tls->key)
        report_missing(reader, "tls-cert", "tls-key", together);
    if (tls->key && !tls->cert)
        report_missing(reader, "tls-key", "tls-cert", together);
    if ((tls->parent_ca || tls->parent_name) && !secure_parent)
        report_missing(reader, tls->parent_ca ? "parent-ca" : "parent-name", "parent",
                       "parent-ca and parent-name need an https:// parent");
    if (tls->ca_key && (!tls->ca || settings->parent.count))
        report_missing(reader, "tls-ca-key", "tls-ca",
                       "tls-ca-key is for a root, and needs its authority in tls-ca");
    if (tls->cert || has_error(reader, "tls-cert") || expects_certificate(settings))
        return;
    if (tls->ca && !secure_parent)
        report_missing(reader, "tls-ca", "parent",
                       "tls-ca has no use without tls-cert or an https:// parent");

    bool needs_loopback = !tls->allow_plaintext && !has_error(reader, "allow-plaintext");
    check_listeners(reader, (struct sb_listener_host){.lacks_certificate = true,
                                                      .needs_loopback = needs_loopback});
    if (!needs_loopback)
        return;
    check_plaintext(reader, "listen", &(struct sb_strings){&settings->listen, 1});
    check_plaintext(reader, "also-listen", &settings->live.also_listen);
}

enum sb_settings_result sb_settings_read(int argc, char **argv, struct sb_settings *out,
                                         struct sb_strings *errors)
{
    struct reader reader = {.settings = out, .errors = errors};
    struct sb_error err;

    sb_settings_init(out);
    for (int at = 0; at < argc;) {
        if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0)
            return SB_SETTINGS_HELP;
        if (read_flag(&reader, argc, argv, &at, &err) != SB_OK)
            report(&reader, 0, err.text);
    }

    bool bad_flags = errors->count > 0;
    if (!has_error(&reader, "config") && (!out->config || read_file(&reader))) {
        check_tree(&reader);
        check_tls(&reader);
        check_oidc(&reader);
    }
    sb_yaml_free(&reader.file);
    if (out->metrics_allow.count == 0 && !out->tls.cert && !out->tls.allow_plaintext &&
        !expects_certificate(out))
        sb_strings_split(&out->metrics_allow, "127.0.0.0/8,::1", ',');
    return errors->count == 0          ? SB_SETTINGS_OK
           : out->config && !bad_flags ? SB_SETTINGS_BAD_FILE
                                       : SB_SETTINGS_BAD_FLAGS;
}
