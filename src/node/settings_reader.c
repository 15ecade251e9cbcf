#include "node/settings_reader.h"

#include <strings.h>
#include <yaml.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "ingest/syslog/spec.h"
#include "net/server.h"
#include "node/setting_table.h"

#define FILE_MAX SB_MIB

struct reading {
    struct sb_settings *settings;
    struct sb_strings *mistakes;
    bool from_flag[SB_SETTINGS_MAX], from_file[SB_SETTINGS_MAX];
};

static enum sb_status find_own(const char *name, const char *dashes, size_t *index,
                               struct sb_error *err)
{
    SB_TRY(sb_setting_find(name, dashes, index, err));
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

    SB_TRY(find_own(name, "--", &index, err));
    reading->from_flag[index] = true;
    if (sb_setting_traits(index) & SB_SETTING_SWITCH && !value[0] && !strchr(word, '='))
        value = "true";
    if (sb_setting_set(index, reading->settings, value, err) != SB_OK)
        return sb_error_wrap(err, "--%s", name);
    return SB_OK;
}

/* Empty for YAML's null. */
static const char *text_of(const yaml_node_t *scalar)
{
    const char *text = (const char *)scalar->data.scalar.value;
    bool is_null = strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;

    return is_null && scalar->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? "" : text;
}

static enum sb_status read_value(size_t index, struct sb_settings *to, yaml_document_t *document,
                                 const yaml_node_t *value, struct sb_error *err)
{
    if (value->type == YAML_SCALAR_NODE)
        return sb_setting_set(index, to, text_of(value), err);
    if (value->type != YAML_SEQUENCE_NODE || !(sb_setting_traits(index) & SB_SETTING_LIST))
        return sb_fail(err, SB_INVALID, "it takes a single value");
    for (const yaml_node_item_t *item = value->data.sequence.items.start;
         item < value->data.sequence.items.top; item++) {
        const yaml_node_t *one = yaml_document_get_node(document, *item);

        if (one->type != YAML_SCALAR_NODE)
            return sb_fail(err, SB_INVALID, "it takes a list of plain values");
        SB_TRY(sb_setting_set(index, to, text_of(one), err));
    }
    return SB_OK;
}

static enum sb_status read_key(struct reading *reading, yaml_document_t *document,
                               const yaml_node_t *key, const yaml_node_t *value,
                               struct sb_error *err)
{
    struct sb_settings overridden = {0};
    char name[80];
    size_t index = 0;

    if (key->type != YAML_SCALAR_NODE)
        return sb_fail(err, SB_INVALID, "a key must be the name of a setting");
    sb_text_copy(name, sizeof name, sb_bytes_of((const char *)key->data.scalar.value));
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    SB_TRY(find_own(name, "", &index, err));
    if (strcmp(name, "config") == 0)
        return sb_fail(err, SB_INVALID, "one file of settings cannot name another");
    if (reading->from_file[index])
        return sb_fail(err, SB_INVALID, "%s is given twice", name);
    reading->from_file[index] = true;

    enum sb_status status = read_value(
        index, reading->from_flag[index] ? &overridden : reading->settings, document, value, err);
    sb_settings_free(&overridden);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "%s", name);
}

static void blame_line(struct reading *reading, yaml_mark_t mark, const char *text)
{
    struct sb_error err;

    sb_error_set(&err, SB_INVALID, "%s:%zu: %s", reading->settings->config, mark.line + 1, text);
    sb_strings_add(reading->mistakes, err.text);
}

static void read_document(struct reading *reading, yaml_document_t *document)
{
    const yaml_node_t *root = yaml_document_get_root_node(document);
    struct sb_error err;

    if (root && root->type == YAML_MAPPING_NODE) {
        for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
             pair < root->data.mapping.pairs.top; pair++) {
            const yaml_node_t *key = yaml_document_get_node(document, pair->key);

            if (read_key(reading, document, key, yaml_document_get_node(document, pair->value),
                         &err) != SB_OK)
                blame_line(reading, key->start_mark, err.text);
        }
    } else if (root && (root->type != YAML_SCALAR_NODE || root->data.scalar.length)) {
        blame_line(reading, root->start_mark, "expected lines such as \"listen: 127.0.0.1:7420\"");
    }
}

static void read_file(struct reading *reading)
{
    struct sb_buf text = {0};
    struct sb_error err;
    yaml_parser_t parser;
    yaml_document_t document;

    if (sb_file_read(reading->settings->config, FILE_MAX, &text, &err) != SB_OK) {
        sb_strings_add(reading->mistakes, err.text);
        sb_buf_free(&text);
        return;
    }
    SB_ASSERT(yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.len);
    for (bool more = true; more;) {
        if (!yaml_parser_load(&parser, &document)) {
            /* A mistake in the encoding comes with an offset, and no line. */
            for (size_t at = 0; parser.error == YAML_READER_ERROR && at < parser.problem_offset;
                 at++)
                parser.problem_mark.line += text.data[at] == '\n';
            blame_line(reading, parser.problem_mark, parser.problem);
            break;
        }
        more = yaml_document_get_root_node(&document) != NULL;
        read_document(reading, &document);
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    sb_buf_free(&text);
}

static void check_each(char *const *values, size_t count, const char *name,
                       enum sb_status (*check)(const char *, struct sb_error *),
                       struct sb_strings *mistakes)
{
    struct sb_error err;

    for (size_t i = 0; i < count; i++) {
        if (check(values[i], &err) == SB_OK)
            continue;
        sb_error_wrap(&err, "%s", name);
        sb_strings_add(mistakes, err.text);
    }
}

static void check_tls(const struct sb_settings *settings, struct sb_strings *mistakes)
{
    const struct sb_tls_settings *tls = &settings->tls;
    const struct sb_strings *also = &settings->tuning.also_listen,
                            *syslog = &settings->tuning.syslog;
    bool secure_parent = sb_settings_have_secure_parent(settings);

    if (!tls->cert != !tls->key)
        sb_strings_add(mistakes,
                       "tls-cert and tls-key go together; \"signalbox cert node\" makes both");
    if (tls->ca && !tls->cert && !secure_parent)
        sb_strings_add(mistakes, "tls-ca has no use without tls-cert or an https:// parent");
    if ((tls->parent_ca || tls->parent_name) && !secure_parent)
        sb_strings_add(mistakes, "parent-ca and parent-name need an https:// parent");
    if (!tls->cert)
        check_each(syslog->items, syslog->count, "syslog", sb_syslog_check_without_certificate,
                   mistakes);
    if (tls->cert || tls->allow_plaintext)
        return;
    check_each(&settings->listen, 1, "listen", sb_server_check_plaintext, mistakes);
    check_each(also->items, also->count, "also-listen", sb_server_check_plaintext, mistakes);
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
            sb_strings_add(mistakes, err.text);
    }
    if (mistakes->count)
        return SB_SETTINGS_BAD_FLAGS;
    if (out->config)
        read_file(&reading);
    if (mistakes->count == 0 && !out->parent.count != !out->token_file)
        sb_strings_add(mistakes,
                       "parent and token-file go together; \"signalbox node add\" gives both");
    if (mistakes->count == 0 && out->failover && !out->database)
        sb_strings_add(mistakes, "failover needs a database that the node's processes share: give "
                                 "database, with a postgresql:// URL");
    if (mistakes->count == 0 && out->parent.count &&
        sb_tuning_check_for_child(&out->tuning, &err) != SB_OK)
        sb_strings_add(mistakes, err.text);
    if (mistakes->count == 0)
        check_tls(out, mistakes);
    if (out->metrics_allow.count == 0 && !out->tls.cert && !out->tls.allow_plaintext)
        sb_strings_split(&out->metrics_allow, "127.0.0.0/8,::1", ',');
    return mistakes->count == 0 ? SB_SETTINGS_OK
           : out->config        ? SB_SETTINGS_BAD_FILE
                                : SB_SETTINGS_BAD_FLAGS;
}
