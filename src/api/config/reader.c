#include "api/config/reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/config/entry.h"
#include "api/config/yaml_tree.h"
#include "base/alloc.h"
#include "base/text.h"
#include "content/escape.h"
#include "routing/match/path.h"

#define LINES "_lines" /* In an entry: the line of each key, and under "" its own. */

struct sb_config_span {
    char *file;
    size_t before; /* Added to each of its lines. */
};

struct reading {
    struct sb_config *config;
    size_t loaded; /* Bytes of files. */
    json_t *seen;  /* For each section, an object of its entries so far. */

    /* Of the part that is being read. */
    size_t before;
    struct sb_bytes subfolder; /* With its final '/'. */
};

void sb_config_place(const struct sb_config *config, size_t line, struct sb_buf *out)
{
    size_t count = config->span_count;

    while (count && config->spans[count - 1].before >= line)
        count--;
    if (count)
        sb_buf_printf(out, "%s:%zu", config->spans[count - 1].file,
                      line - config->spans[count - 1].before);
    else
        sb_buf_puts(out, config->file);
}

void sb_config_blame(struct sb_config *config, size_t line, const char *format, ...)
{
    struct sb_buf mistake = {0};
    char text[2 * sizeof(struct sb_error)];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    sb_config_place(config, line, &mistake);
    sb_buf_printf(&mistake, ": %s", text);
    if (config->mistakes.count < SB_CONFIG_MISTAKES_MAX &&
        !sb_strings_contain(&config->mistakes, sb_buf_text(&mistake)))
        sb_strings_add(&config->mistakes, sb_buf_text(&mistake));
    sb_buf_free(&mistake);
}

size_t sb_config_line(const json_t *entry, const char *key)
{
    const json_t *lines = json_object_get(entry, LINES), *line = json_object_get(lines, key);

    return (size_t)json_integer_value(line ? line : json_object_get(lines, ""));
}

/* Values. */

static enum sb_status read_boolean(const char *text, json_t **out, struct sb_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    int index = 0;

    if (sb_text_choose("", text, words, &index, err) != SB_OK)
        return sb_fail(err, SB_INVALID, "it must be true or false");
    *out = json_string(words[index % 2]);
    return SB_OK;
}

static enum sb_status read_choice(const char *const *choices, const char *text, json_t **out,
                                  struct sb_error *err)
{
    struct sb_closest closest = {.word = text};
    int index = 0;

    if (sb_text_choose("value", text, choices, &index, err) == SB_OK) {
        *out = json_string(choices[index]);
        return SB_OK;
    }
    while (choices[index])
        sb_closest_offer(&closest, choices[index++]);
    if (closest.best)
        sb_error_set(err, SB_INVALID, "unknown value \"%s\"; closest is \"%s\"", text,
                     closest.best);
    return SB_INVALID;
}

static enum sb_status read_word(enum sb_kind kind, const struct sb_field *field, const char *text,
                                json_t **out, struct sb_error *err)
{
    uint64_t amount = 0;

    switch (field->type) {
    case SB_FIELD_CHOICE:
        return read_choice(field->choices, text, out, err);
    case SB_FIELD_BOOLEAN:
        return read_boolean(text, out, err);
    case SB_FIELD_NUMBER:
        SB_TRY(sb_count_parse(text, field->min ? 1 : 0, INT32_MAX, &amount, err));
        break;
    case SB_FIELD_SIZE:
        SB_TRY(sb_size_limit_parse(text, &amount, err));
        break;
    case SB_FIELD_DURATION:
        SB_TRY(sb_duration_parse_strictly(text, &amount, err));
        break;
    default:
        *out = json_string(text);
        return sb_config_check(kind, field, text, err);
    }
    *out = sb_config_amount(field, amount);
    return SB_OK;
}

/* *out stays NULL for an empty text. A schema keeps its blank lines, as a file of them does. */
static enum sb_status read_scalar(enum sb_kind kind, const struct sb_field *field, const char *text,
                                  json_t **out, struct sb_error *err)
{
    bool keeps_ends = field->flags & SB_FIELD_VERBATIM ||
                      (field->flags & SB_FIELD_FROM_FILE && !(field->flags & SB_FIELD_URL));
    struct sb_bytes kept = keeps_ends ? sb_bytes_of(text) : sb_text_trim(sb_bytes_of(text));
    char *word = sb_strndup(kept.data, kept.len);
    enum sb_status status = kept.len ? read_word(kind, field, word, out, err) : SB_OK;

    free(word);
    return status;
}

static void add_items(struct sb_strings *out, const struct sb_field *field, const char *text)
{
    if (field->flags & SB_FIELD_VERBATIM)
        sb_strings_add(out, text);
    else
        sb_strings_split(out, text, ',');
}

static enum sb_status read_list(const struct sb_field *field, const struct sb_yaml *node,
                                struct sb_strings *out, struct sb_error *err)
{
    if (node->form == SB_YAML_TEXT)
        add_items(out, field, node->text);
    if (node->form == SB_YAML_MAPPING)
        return sb_fail(err, SB_INVALID, "it must be a list, such as [a, b]");
    for (const struct sb_yaml *item = node->items; item < node->items + node->count; item++) {
        if (!item->text)
            return sb_fail(err, SB_INVALID,
                           "each item must be one word; a node is node:NAME, with no space");
        add_items(out, field, item->text);
    }
    return SB_OK;
}

static enum sb_status add_pair(enum sb_kind kind, const struct sb_field *field, json_t *pairs,
                               const char *name, const char *text, struct sb_error *err)
{
    json_t *value = NULL;
    enum sb_status status = read_scalar(kind, field, text, &value, err);

    if (json_object_get(pairs, name))
        status = sb_fail(err, SB_INVALID, "it is given twice");
    sb_config_put(pairs, name, value);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "%.200s", name);
}

/* A list as a pair's value is its items with commas between. Sets *line to that of a mistake. */
static enum sb_status read_pairs(enum sb_kind kind, const struct sb_field *field,
                                 const struct sb_yaml *node, json_t *pairs, size_t *line,
                                 struct sb_error *err)
{
    enum sb_status status = SB_OK;

    if (node->form != SB_YAML_MAPPING)
        return sb_fail(err, SB_INVALID, "it must have a line \"NAME: VALUE\" for each");
    for (size_t i = 0; i < node->count && status == SB_OK; i++) {
        const struct sb_yaml *pair = &node->items[i];
        struct sb_strings items = {0};
        struct sb_buf text = {0};

        if (pair->form == SB_YAML_TEXT)
            sb_buf_puts(&text, pair->text);
        else if (field->flags & SB_FIELD_VERBATIM)
            status = sb_fail(err, SB_INVALID,
                             "%.80s takes one value; put quotes around one that starts with [ or {",
                             pair->key);
        else
            status = read_list(field, pair, &items, err);
        for (size_t n = 0; n < items.count; n++)
            sb_buf_printf(&text, "%s%s", n ? "," : "", items.items[n]);
        if (status == SB_OK)
            status = add_pair(kind, field, pairs, pair->key, sb_buf_text(&text), err);
        if (status != SB_OK)
            *line = pair->line;
        sb_strings_free(&items);
        sb_buf_free(&text);
    }
    return status;
}

static enum sb_status read_lines_of_pairs(enum sb_kind kind, const struct sb_field *field,
                                          const char *text, json_t *pairs, struct sb_error *err)
{
    struct sb_strings lines = {0};
    enum sb_status status = SB_OK;

    sb_strings_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count && status == SB_OK; i++) {
        char *equals = (char *)sb_action_find_equals(lines.items[i]);

        if (equals)
            *equals = '\0';
        status = equals ? add_pair(kind, field, pairs, lines.items[i], equals + 1, err)
                        : sb_fail(err, SB_INVALID, "each line must have the form ACTION=URL");
    }
    sb_strings_free(&lines);
    return status;
}

/* Frees the items. */
static enum sb_status finish_list(enum sb_kind kind, const struct sb_field *field,
                                  struct sb_strings *items, json_t **out, struct sb_error *err)
{
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < items->count && status == SB_OK && field->flags & SB_FIELD_URL; i++)
        status = sb_config_check(kind, field, items->items[i], err);
    *out = sb_strings_to_json(items);
    sb_strings_free(items);
    return status;
}

/* For an option that may be repeated. The items are emptied. */
static enum sb_status read_repeated(enum sb_kind kind, const struct sb_field *field,
                                    struct sb_strings *items, json_t **out, struct sb_error *err)
{
    struct sb_buf text = {0};

    for (size_t i = 0; i < items->count; i++)
        sb_buf_printf(&text, " %s", items->items[i]);

    enum sb_status status = read_scalar(kind, field, sb_buf_text(&text), out, err);
    sb_buf_free(&text);
    sb_strings_free(items);
    return status;
}

static bool is_repeated(const struct sb_field *field)
{
    return field->flags & SB_CONFIG_OPTION && sb_config_option(field)->repeats_max;
}

static enum sb_status read_contents(enum sb_kind kind, const struct sb_field *field,
                                    const char *name, struct sb_buf *text, json_t **out,
                                    struct sb_error *err)
{
    while (field->flags & SB_FIELD_VERBATIM && text->len &&
           strchr("\r\n", text->data[text->len - 1]))
        text->len--;
    if (!sb_xml_can_carry(sb_buf_bytes(text)))
        return sb_fail(err, SB_INVALID, "%s holds a control character, or is not UTF-8", name);
    if (sb_text_trim(sb_buf_bytes(text)).len == 0)
        return sb_fail(err, SB_INVALID, "%s is empty", name);
    if (field->type == SB_FIELD_LIST) {
        struct sb_strings lines = {0};

        sb_strings_split(&lines, sb_buf_text(text), '\n');
        return finish_list(kind, field, &lines, out, err);
    }
    if (field->flags & SB_FIELD_VERBATIM && strpbrk(sb_buf_text(text), "\r\n"))
        return sb_fail(err, SB_INVALID, "%s must have one line", name);
    if (is_repeated(field)) {
        struct sb_strings lines = {0};

        sb_strings_split(&lines, sb_buf_text(text), '\n');
        return read_repeated(kind, field, &lines, out, err);
    }
    if (!(field->flags & SB_FIELD_MAPPING))
        return read_scalar(kind, field, sb_buf_text(text), out, err);
    *out = json_object();
    return read_lines_of_pairs(kind, field, sb_buf_text(text), *out, err);
}

static enum sb_status read_file(struct reading *reading, enum sb_kind kind,
                                const struct sb_field *field, const char *name,
                                const char *exported_name, json_t **out, struct sb_error *err)
{
    struct sb_buf text = {0}, path = {0};
    enum sb_status status = SB_OK;

    if (name[0] != '/' && !strstr(name, "://"))
        sb_buf_add(&path, reading->subfolder.data, reading->subfolder.len);
    sb_buf_puts(&path, name);
    if (reading->loaded <= SB_CONFIG_MAX)
        status = reading->config->load(reading->config->arg, field, sb_buf_text(&path), &text, err);
    sb_buf_free(&path);
    reading->loaded += text.len;
    if (reading->loaded > SB_CONFIG_MAX) {
        status = sb_fail(err, SB_TOO_LARGE, "with its files, a configuration may have %d MiB",
                         (int)(SB_CONFIG_MAX / SB_MIB));
    } else if (status == SB_OK) {
        status = sb_text_decode_file(&text, err) == SB_OK
                     ? read_contents(kind, field, name, &text, out, err)
                     : sb_error_wrap(err, "%s", name);
    } else if (status == SB_NOT_FOUND && strcmp(name, exported_name) == 0) {
        *out = json_null();
        status = SB_OK;
    }
    sb_buf_free(&text);
    return status;
}

static json_t *read_entries(struct reading *reading, const struct sb_config_shape *shape,
                            const struct sb_yaml *node, json_t *seen);

static enum sb_status read_value(struct reading *reading, enum sb_kind kind,
                                 const struct sb_field *field, const struct sb_yaml *node,
                                 json_t **out, size_t *line, struct sb_error *err)
{
    struct sb_strings items = {0};
    enum sb_status status = SB_OK;

    if (field->flags & SB_FIELD_MASKED)
        return sb_fail(err, SB_INVALID,
                       "it may be a secret, so put it in a file, and name that with %s%s",
                       field->name, SB_CONFIG_FILE_SUFFIX);
    if (field->flags & SB_FIELD_MAPPING) {
        *out = json_object();
        return read_pairs(kind, field, node, *out, line, err);
    }
    if (is_repeated(field) && node->form != SB_YAML_TEXT && node->form != SB_YAML_MAPPING) {
        for (size_t i = 0; i < node->count; i++)
            sb_strings_add(&items, node->items[i].text ? node->items[i].text : "?");
        return read_repeated(kind, field, &items, out, err);
    }
    switch (field->type) {
    case SB_FIELD_RECORDS:
        *out = read_entries(reading, &sb_config_rule_shape, node, json_object());
        return SB_OK;
    case SB_FIELD_LIST:
        status = read_list(field, node, &items, err);
        if (status == SB_OK)
            return finish_list(kind, field, &items, out, err);
        sb_strings_free(&items);
        return status;
    default:
        if (node->form != SB_YAML_TEXT)
            return sb_fail(err, SB_INVALID,
                           "it takes one value; put quotes around one that starts with [ or {");
        return read_scalar(kind, field, node->text, out, err);
    }
}

/* Entries. */

/* Sets *filed if the key is that of the field's file. */
static enum sb_status find_field(const struct sb_config_shape *shape, const char *key,
                                 struct sb_field *field, bool *filed, struct sb_error *err)
{
    struct sb_strings keys = {0};
    struct sb_closest closest = {.word = key};
    char file_key[SB_NAME_MAX];

    SB_CONFIG_EACH (*field, shape) {
        size_t len = strlen(field->name);

        *filed = field->flags & SB_FIELD_FROM_FILE && strncmp(key, field->name, len) == 0 &&
                 strcmp(key + len, SB_CONFIG_FILE_SUFFIX) == 0;
        if (*filed || strcmp(key, field->name) == 0)
            return SB_OK;
    }
    SB_CONFIG_EACH (*field, shape) {
        snprintf(file_key, sizeof file_key, "%s" SB_CONFIG_FILE_SUFFIX, field->name);
        sb_strings_add(&keys, field->name);
        if (field->flags & SB_FIELD_FROM_FILE)
            sb_strings_add(&keys, file_key);
    }
    for (size_t i = 0; i < keys.count; i++)
        sb_closest_offer(&closest, keys.items[i]);
    if (closest.best)
        sb_error_set(err, SB_INVALID, "a %s has no \"%.80s\"; closest is \"%s\"", shape->noun, key,
                     closest.best);
    else
        sb_error_set(err, SB_INVALID, "a %s has no \"%.80s\"", shape->noun, key);
    sb_strings_free(&keys);
    return SB_INVALID;
}

static bool is_blank(const struct sb_yaml *node)
{
    return node->form == SB_YAML_NOTHING ||
           (node->text && sb_text_trim(sb_bytes_of(node->text)).len == 0);
}

static void read_field(struct reading *reading, const struct sb_config_shape *shape, json_t *entry,
                       const struct sb_yaml *node)
{
    json_t *lines = json_object_get(entry, LINES), *value = NULL;
    struct sb_field field;
    struct sb_buf exported_name = {0};
    struct sb_error err;
    size_t line = node->line;
    bool filed = false;

    if (find_field(shape, node->key, &field, &filed, &err) != SB_OK) {
        sb_config_blame(reading->config, line, "%s", err.text);
        return;
    }
    if (json_object_get(lines, field.name)) {
        sb_config_blame(reading->config, line, "%s is given twice, first on line %zu", field.name,
                        sb_config_line(entry, field.name) - reading->before);
        return;
    }
    json_object_set_new(lines, field.name, json_integer((json_int_t)line));

    /* Most likely a variable was not filled in, and the default would be a surprise. */
    if (is_blank(node) && (filed || sb_field_has_default(&field))) {
        sb_config_blame(reading->config, line, "%s has no value; for the default, leave it out",
                        node->key);
        return;
    }
    if (node->form == SB_YAML_NOTHING)
        return;
    if (field.flags & SB_FIELD_MASKED || field.flags & SB_FIELD_URL)
        sb_config_file_name(&exported_name, shape, sb_config_text(entry, "name"), field.name);

    enum sb_status status =
        !filed       ? read_value(reading, shape->kind, &field, node, &value, &line, &err)
        : node->text ? read_file(reading, shape->kind, &field, node->text,
                                 sb_buf_text(&exported_name), &value, &err)
                     : sb_fail(&err, SB_INVALID, "it takes the name of one file");

    if (status != SB_OK)
        sb_config_blame(reading->config, line, "%s: %s", node->key, err.text);
    if (json_is_null(value))
        json_object_set(entry, field.name, value);
    else
        sb_config_put(entry, field.name, value);
    sb_buf_free(&exported_name);
}

static json_t *read_entry(struct reading *reading, const struct sb_config_shape *shape,
                          const char *name, const struct sb_yaml *node)
{
    json_t *entry = json_pack("{ss s{sI}}", "name", name, LINES, "", (json_int_t)node->line);
    size_t mistakes = reading->config->mistakes.count;
    struct sb_field field;

    for (size_t i = 0; node->form == SB_YAML_MAPPING && i < node->count; i++)
        if (node->key || strcmp(node->items[i].key, "name") != 0)
            read_field(reading, shape, entry, &node->items[i]);
    SB_CONFIG_EACH (field, shape)
        if (field.flags & SB_FIELD_REQUIRED && !json_object_get(entry, field.name) &&
            reading->config->mistakes.count == mistakes)
            sb_config_blame(reading->config, node->line, "%s \"%s\" lacks its %s", shape->noun,
                            name, field.name);
    return entry;
}

/* It is a mapping's key, or a list's item, or that item's "name". */
static enum sb_status find_name(const struct sb_config_shape *shape, const struct sb_yaml *node,
                                const char **name, struct sb_error *err)
{
    *name = node->key ? node->key : node->text;
    for (size_t i = 0; !*name && node->form == SB_YAML_MAPPING && i < node->count; i++)
        if (strcmp(node->items[i].key, "name") == 0)
            *name = node->items[i].text;
    if (!*name)
        return sb_fail(err, SB_INVALID, "this %s lacks its name", shape->noun);
    if (node->key && node->form != SB_YAML_MAPPING && node->form != SB_YAML_NOTHING)
        return sb_fail(err, SB_INVALID,
                       "%s \"%.80s\" must have its fields below it, indented, as \"KEY: VALUE\"",
                       shape->noun, *name);
    return sb_name_check(shape->noun, *name, err);
}

static void blame_repeat(struct reading *reading, const struct sb_config_shape *shape,
                         const json_t *first, size_t line)
{
    size_t first_line = sb_config_line(first, NULL);
    struct sb_buf place = {0};

    if (first_line > reading->before) {
        sb_buf_printf(&place, "on line %zu", first_line - reading->before);
    } else {
        sb_buf_puts(&place, "at ");
        sb_config_place(reading->config, first_line, &place);
    }
    sb_config_blame(reading->config, line, "%s \"%s\" is given twice, first %s", shape->noun,
                    sb_config_text(first, "name"), sb_buf_text(&place));
    sb_buf_free(&place);
}

/* Takes over a reference to `seen`, which has the entries so far by name. */
static json_t *read_entries(struct reading *reading, const struct sb_config_shape *shape,
                            const struct sb_yaml *node, json_t *seen)
{
    json_t *entries = json_array();
    struct sb_error err;

    if (node->form == SB_YAML_TEXT)
        sb_config_blame(reading->config, node->line, "%s must have each %s below it, indented",
                        shape->section, shape->noun);
    for (size_t i = 0; i < node->count; i++) {
        const struct sb_yaml *item = &node->items[i];
        const char *name = NULL;

        if (find_name(shape, item, &name, &err) != SB_OK) {
            sb_config_blame(reading->config, item->line, "%s", err.text);
        } else if (json_object_get(seen, name)) {
            blame_repeat(reading, shape, json_object_get(seen, name), item->line);
        } else {
            json_t *entry = read_entry(reading, shape, name, item);

            json_object_set(seen, name, entry);
            json_array_append_new(entries, entry);
        }
    }
    json_decref(seen);
    return entries;
}

static void read_root(struct sb_config *config, const struct sb_yaml *node)
{
    const char *earlier = sb_config_text(config->document, SB_CONFIG_ROOT);
    const char *name = node->text ? node->text : "";
    struct sb_error err;

    if (sb_name_check("node", name, &err) != SB_OK)
        sb_config_blame(config, node->line, "%s: %s", node->key, err.text);
    else if (earlier[0] && strcmp(earlier, name) != 0)
        sb_config_blame(config, node->line, "another file calls the root \"%s\"", earlier);
    else
        json_object_set_new(config->document, node->key, json_string(name));
}

static void add_entries(struct reading *reading, const struct sb_config_shape *shape,
                        const struct sb_yaml *node)
{
    json_t *document = reading->config->document;

    if (!json_object_get(document, shape->section)) {
        json_object_set_new(document, shape->section, json_array());
        json_object_set_new(reading->seen, shape->section, json_object());
    }

    json_t *seen = json_incref(json_object_get(reading->seen, shape->section));
    json_t *entries = read_entries(reading, shape, node, seen);
    json_array_extend(json_object_get(document, shape->section), entries);
    json_decref(entries);
}

/* `sections` has those that this part has had so far. */
static void read_section(struct reading *reading, const struct sb_yaml *node,
                         struct sb_strings *sections)
{
    struct sb_config *config = reading->config;
    struct sb_closest closest = {.word = node->key};

    if (sb_strings_contain(sections, node->key)) {
        sb_config_blame(config, node->line, "%s is given twice", node->key);
        return;
    }
    if (strcmp(node->key, SB_CONFIG_ROOT) == 0) {
        sb_strings_add(sections, node->key);
        read_root(config, node);
        return;
    }
    sb_closest_offer(&closest, SB_CONFIG_ROOT);
    for (const struct sb_config_shape *shape = sb_config_shapes;
         shape < sb_config_shapes + SB_CONFIG_KINDS; shape++) {
        if (strcmp(node->key, shape->section) == 0) {
            sb_strings_add(sections, node->key);
            add_entries(reading, shape, node);
            return;
        }
        sb_closest_offer(&closest, shape->section);
    }
    if (closest.best)
        sb_config_blame(config, node->line, "unknown section \"%.80s\"; closest is \"%s\"",
                        node->key, closest.best);
    else
        sb_config_blame(config, node->line,
                        "unknown section \"%.80s\"; use principals, nodes, topics, services, "
                        "subscriptions or sources",
                        node->key);
}

static void shift_lines(struct sb_yaml *node, size_t by)
{
    node->line += by;
    for (size_t i = 0; i < node->count; i++)
        shift_lines(&node->items[i], by);
}

static void begin_part(struct reading *reading, const struct sb_config_part *part)
{
    struct sb_config *config = reading->config;
    const char *slash = strrchr(part->name, '/');
    size_t len = strlen(config->file);
    struct sb_buf file = {0};

    sb_buf_printf(&file, "%s%s", config->file,
                  part->name[0] && len && config->file[len - 1] != '/' ? "/" : "");
    sb_text_printable(&file, sb_bytes_of(part->name));
    SB_PUSH(config->spans, config->span_count,
            (struct sb_config_span){sb_strdup(sb_buf_text(&file)), reading->before});
    reading->subfolder =
        (struct sb_bytes){part->name, slash ? (size_t)(slash + 1 - part->name) : 0};
    reading->loaded += part->text.len;
    sb_buf_free(&file);
}

/* False if it is empty. */
static bool read_part(struct reading *reading, const struct sb_config_part *part)
{
    struct sb_config *config = reading->config;
    struct sb_bytes text = part->text;
    struct sb_strings sections = {0};
    struct sb_yaml top = {0};
    struct sb_buf converted = {0};
    struct sb_error err;
    size_t line = 0;

    begin_part(reading, part);

    bool is_sound =
        sb_text_decode(text, sb_text_marked_charset(text), &converted, &text, &err) == SB_OK &&
        sb_yaml_read(text, &top, &line, &err) == SB_OK;
    bool is_empty = is_sound && top.form == SB_YAML_NOTHING;

    shift_lines(&top, reading->before);
    if (!is_sound) /* In a folder, only a line can name the file. */
        sb_config_blame(config, reading->before + (part->name[0] ? SB_MAX(line, 1) : line), "%s",
                        err.text);
    else if (!is_empty && top.form != SB_YAML_MAPPING)
        sb_config_blame(config, top.line, "it must consist of sections, such as \"topics:\"");
    else
        for (size_t i = 0; i < top.count; i++)
            if (strncmp(top.items[i].key, "x-", strlen("x-")) != 0) /* A place for anchors. */
                read_section(reading, &top.items[i], &sections);
    reading->before += part->text.len + 2; /* It cannot have more lines. */
    sb_strings_free(&sections);
    sb_yaml_free(&top);
    sb_buf_free(&converted);
    return !is_empty;
}

void sb_config_read_parts(struct sb_config *config, const struct sb_config_part *parts,
                          size_t count)
{
    struct reading reading = {.config = config, .seen = json_object()};
    bool has_content = false;

    config->document = json_object();
    for (size_t i = 0; i < count; i++)
        has_content |= read_part(&reading, &parts[i]);
    if (!has_content) /* With pruning, it would delete everything. */
        sb_config_blame(config, 0, "it is empty; a table with nothing in it is \"topics: {}\"");
    json_decref(reading.seen);
}

void sb_config_read(struct sb_config *config, struct sb_bytes text)
{
    sb_config_read_parts(config, &(struct sb_config_part){"", text}, 1);
}

void sb_config_free(struct sb_config *config)
{
    for (size_t i = 0; i < config->span_count; i++)
        free(config->spans[i].file);
    free(config->spans);
    json_decref(config->document);
    sb_strings_free(&config->mistakes);
}
