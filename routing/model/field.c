#include "routing/model/field.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "content/escape.h"

enum { DAY = 86400 };

/* Values. */

const char *sb_fields_text(const json_t *values, const char *name)
{
    return json_string_value(json_object_get(values, name));
}

/* Here and below, text that is not UTF-8 is kept, and refused when the entity is stored. */
void sb_fields_set_text(json_t *values, const char *name, const char *text)
{
    if (text)
        json_object_set_new(values, name, json_string_nocheck(text));
}

void sb_fields_trim(json_t *values, const char *name)
{
    const char *text = sb_fields_text(values, name);
    struct sb_bytes trimmed = sb_text_trim(sb_bytes_of(text ? text : ""));

    json_object_set_new(values, name, json_stringn_nocheck(trimmed.data, trimmed.len));
}

json_t *sb_record_new(const char *name, const char *key, const char *text)
{
    json_t *record = json_object();

    sb_fields_set_text(record, "name", name);
    sb_fields_set_text(record, key, text);
    return record;
}

json_t *sb_strings_to_json(const struct sb_strings *strings)
{
    json_t *array = json_array();

    for (size_t i = 0; i < strings->count; i++)
        json_array_append_new(array, json_string_nocheck(strings->items[i]));
    return array;
}

struct sb_strings sb_strings_from_json(const json_t *array, const char *name)
{
    struct sb_strings strings = {0};

    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        const char *text = name ? sb_fields_text(item, name) : json_string_value(item);

        if (text || name)
            sb_strings_add(&strings, text ? text : "");
    }
    return strings;
}

/* Names. */

const struct sb_field *sb_field_named(const struct sb_field *fields, const char *name)
{
    while (fields->name && strcmp(fields->name, name) != 0)
        fields++;
    SB_ASSERT(fields->name);
    return fields;
}

static const char *noun_of(const struct sb_field *field)
{
    return field->noun ? field->noun : field->name;
}

static const char *unit_of(const struct sb_field *field)
{
    if (field->type == SB_FIELD_DURATION)
        return "-seconds";
    return field->type == SB_FIELD_SIZE ? "-bytes" : "";
}

static struct sb_field_name in_snake_case(const char *name, const char *suffix)
{
    struct sb_field_name out;

    snprintf(out.text, sizeof out.text, "%s%s", name, suffix);
    for (char *dash = out.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return out;
}

struct sb_field_name sb_field_stored_key(const struct sb_field *field)
{
    return in_snake_case(field->stored_key ? field->stored_key : field->name, "");
}

struct sb_field_name sb_field_json_key(const struct sb_field *field)
{
    return field->json_key ? in_snake_case(field->json_key, "")
                           : in_snake_case(field->name, unit_of(field));
}

struct sb_field_name sb_field_element(const struct sb_field *field)
{
    struct sb_field_name words = field->element ? in_snake_case(field->element, "")
                                                : in_snake_case(field->name, unit_of(field));
    struct sb_field_name out = {0};
    char *to = out.text;

    for (const char *at = words.text; *at; at++)
        if (*at != '_')
            *to++ = (char)(at == words.text || at[-1] == '_' ? toupper((unsigned char)*at) : *at);
    return out;
}

/* Members of the plain types. */

static enum sb_status wrong_type(const struct sb_field *field, struct sb_error *err)
{
    return sb_fail(err, SB_INVALID, "\"%s\" is missing or wrong", sb_field_stored_key(field).text);
}

static json_t *integer_as_value(const struct sb_field *field, uint64_t integer)
{
    if (field->type == SB_FIELD_CHOICE)
        return json_string(field->choices[integer]);
    return field->type == SB_FIELD_BOOLEAN ? json_boolean(integer)
                                           : json_integer((json_int_t)integer);
}

static json_t *get_integer(const struct sb_field *field, const void *member)
{
    if (field->size == sizeof(bool))
        return integer_as_value(field, *(const bool *)member);
    return integer_as_value(field, field->size == sizeof(uint32_t) ? *(const uint32_t *)member
                                                                   : *(const uint64_t *)member);
}

static void set_integer(const struct sb_field *field, void *member, uint64_t integer)
{
    if (field->size == sizeof(bool))
        *(bool *)member = integer != 0;
    else if (field->size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)integer;
    else
        *(uint64_t *)member = integer;
}

static enum sb_status put_integer(const struct sb_field *field, void *member, const json_t *value,
                                  struct sb_error *err)
{
    int choice = 0;

    if (field->type == SB_FIELD_CHOICE && json_is_string(value)) {
        SB_TRY(
            sb_text_choose(noun_of(field), json_string_value(value), field->choices, &choice, err));
        set_integer(field, member, (uint64_t)choice);
    } else if (field->type == SB_FIELD_BOOLEAN && json_is_boolean(value)) {
        set_integer(field, member, json_is_true(value));
    } else if (sb_field_is_amount(field) && json_is_integer(value)) {
        set_integer(field, member, (uint64_t)json_integer_value(value));
    } else {
        return wrong_type(field, err);
    }
    return SB_OK;
}

const struct sb_field_accessor sb_integer_accessor = {get_integer, put_integer};

static json_t *get_chars(const struct sb_field *field, const void *member)
{
    return json_string_nocheck(member);
}

static enum sb_status put_chars(const struct sb_field *field, void *member, const json_t *value,
                                struct sb_error *err)
{
    if (!sb_text_copy(member, field->size, sb_bytes_of(json_string_value(value))))
        return sb_fail(err, SB_INVALID, "the %s may have at most %zu bytes", noun_of(field),
                       field->size - 1);
    return SB_OK;
}

const struct sb_field_accessor sb_chars_accessor = {get_chars, put_chars};

/* An empty string is a NULL pointer. */
static json_t *get_string(const struct sb_field *field, const void *member)
{
    const char *text = *(char *const *)member;

    return json_string_nocheck(text ? text : "");
}

static void release_string(void *member)
{
    free(*(char **)member);
}

static void retain_string(void *member)
{
    char **text = member;

    *text = *text ? sb_strdup(*text) : NULL;
}

static enum sb_status put_string(const struct sb_field *field, void *member, const json_t *value,
                                 struct sb_error *err)
{
    release_string(member);
    *(char **)member = json_string_length(value) ? sb_strdup(json_string_value(value)) : NULL;
    return SB_OK;
}

const struct sb_field_accessor sb_string_accessor = {get_string, put_string, retain_string,
                                                     release_string};

static json_t *get_strings(const struct sb_field *field, const void *member)
{
    return sb_strings_to_json(member);
}

static void release_strings(void *member)
{
    sb_strings_free(member);
}

static void retain_strings(void *member)
{
    *(struct sb_strings *)member = sb_strings_copy(member);
}

static enum sb_status put_strings(const struct sb_field *field, void *member, const json_t *value,
                                  struct sb_error *err)
{
    struct sb_strings *strings = member;

    sb_strings_free(strings);
    *strings = sb_strings_from_json(value, NULL);
    if (!json_is_array(value) || strings->count != json_array_size(value))
        return wrong_type(field, err);
    return SB_OK;
}

const struct sb_field_accessor sb_strings_accessor = {get_strings, put_strings, retain_strings,
                                                      release_strings};

/* One field. */

char *sb_field_format(const struct sb_field *field, uint64_t amount, char out[SB_UNIT_TEXT])
{
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"TiB", 1024 * SB_GIB}, {"TB", 1000000000000}, {"GiB", SB_GIB}, {"GB", 1000000000},
                 {"MiB", SB_MIB},        {"MB", 1000000},       {"KiB", SB_KIB}};

    if (field->type == SB_FIELD_DURATION)
        return sb_duration_format(amount, out);
    if (field->type == SB_FIELD_SIZE && amount == SB_SIZE_OFF)
        return sb_size_limit_format(amount, out);
    for (size_t i = 0; field->type == SB_FIELD_SIZE && amount && i < SB_COUNT(units); i++) {
        if (amount % units[i].bytes == 0) {
            snprintf(out, SB_UNIT_TEXT, "%" PRIu64 "%s", amount / units[i].bytes, units[i].name);
            return out;
        }
    }
    snprintf(out, SB_UNIT_TEXT, "%" PRIu64, amount);
    return out;
}

json_t *sb_field_get(const struct sb_field *field, const void *item)
{
    if (field->compute)
        return field->compute(item);
    return field->accessor ? field->accessor->get(field, (const char *)item + field->offset) : NULL;
}

enum sb_status sb_field_put(const struct sb_field *field, void *item, const json_t *value,
                            struct sb_error *err)
{
    if (!value || (field->type <= SB_FIELD_CHOICE && !json_is_string(value)))
        return wrong_type(field, err);
    return field->accessor->put(field, (char *)item + field->offset, value, err);
}

static enum sb_status refuse_amount(const struct sb_field *field, struct sb_error *err)
{
    bool is_duration = field->type == SB_FIELD_DURATION;
    uint64_t unit = is_duration && field->min % DAY == 0 && field->max % DAY == 0 ? DAY : 1;
    char min[SB_UNIT_TEXT], max[SB_UNIT_TEXT];

    if (field->type == SB_FIELD_SIZE)
        return sb_fail(err, SB_INVALID, "the %s must be from %s to %s", noun_of(field),
                       sb_size_format(field->min, min), sb_size_format(field->max, max));
    return sb_fail(err, SB_INVALID, "the %s must be from %" PRIu64 " to %" PRIu64 "%s",
                   noun_of(field), field->min / unit, field->max / unit,
                   !is_duration  ? ""
                   : unit == DAY ? " days"
                                 : " seconds");
}

enum sb_status sb_field_check(const struct sb_field *field, const json_t *value,
                              struct sb_error *err)
{
    uint64_t amount = (uint64_t)json_integer_value(value);
    size_t len = json_string_length(value);

    if (field->type == SB_FIELD_CHOICE && json_is_string(value) &&
        (len || !(field->flags & SB_FIELD_OPTIONAL)))
        return sb_text_choose(noun_of(field), json_string_value(value), field->choices, &(int){0},
                              err);
    if (field->max && len > field->max)
        return sb_fail(err, SB_INVALID, "the %s may have at most %" PRIu64 " bytes", noun_of(field),
                       field->max);
    if (field->max && json_is_integer(value) && (amount < field->min || amount > field->max))
        return refuse_amount(field, err);
    return SB_OK;
}

static bool lacks_url(const struct sb_field *field, const json_t *values)
{
    return field->flags & SB_FIELD_NEEDS_URL && !json_string_length(json_object_get(values, "url"));
}

bool sb_field_applies(const struct sb_field *field, const json_t *values)
{
    return !(field->flags & SB_FIELD_NEEDS_URL) ||
           sb_url_has_scheme(json_string_value(json_object_get(values, "url")), field->schemes);
}

static bool is_empty_by_default(const struct sb_field *field)
{
    return field->type == SB_FIELD_STRING || field->type >= SB_FIELD_LIST ||
           field->flags & SB_FIELD_OPTIONAL;
}

json_t *sb_field_plain_default(const struct sb_field *field)
{
    if (is_empty_by_default(field))
        return field->type >= SB_FIELD_LIST ? json_array() : json_string("");
    return integer_as_value(field, field->default_value);
}

const char *sb_field_describe_default(const struct sb_field *field, char amount[SB_UNIT_TEXT])
{
    if (field->default_help)
        return field->default_help;
    if (is_empty_by_default(field))
        return "";
    if (field->type == SB_FIELD_BOOLEAN)
        return field->default_value ? "yes" : "no";
    return field->choices ? field->choices[field->default_value]
                          : sb_field_format(field, field->default_value, amount);
}

bool sb_field_has_default(const struct sb_field *field)
{
    return field->find_default || !is_empty_by_default(field);
}

json_t *sb_field_default(const struct sb_field *field, const struct sb_field_context *context,
                         const json_t *request)
{
    if (!sb_field_has_default(field) || lacks_url(field, request))
        return NULL;
    return field->find_default && context ? field->find_default(context, request)
                                          : sb_field_plain_default(field);
}

/* All the fields of an item. */

void sb_fields_init(const struct sb_field *fields, void *item)
{
    for (const struct sb_field *field = fields; field->name; field++)
        if (field->default_value && !(field->flags & SB_FIELD_NEEDS_URL))
            set_integer(field, (char *)item + field->offset, field->default_value);
}

void sb_fields_retain(const struct sb_field *fields, void *item)
{
    for (const struct sb_field *field = fields; field->name; field++)
        if (field->accessor && field->accessor->retain)
            field->accessor->retain((char *)item + field->offset);
}

void sb_fields_clear(const struct sb_field *fields, void *item, unsigned flags)
{
    for (const struct sb_field *field = fields; field->name; field++) {
        if (!field->accessor || (field->flags & flags) != flags)
            continue;
        if (field->accessor->release)
            field->accessor->release((char *)item + field->offset);
        memset((char *)item + field->offset, 0, field->size);
    }
}

static void make_text_safe(const struct sb_field *field, json_t *value)
{
    struct sb_bytes text = {json_string_value(value), json_string_length(value)};
    struct sb_buf masked = {0}, printable = {0};

    if (field->flags & SB_FIELD_MASKED) {
        text = sb_bytes_of(SB_MASK);
    } else if (field->flags & SB_FIELD_URL) {
        sb_endpoint_mask(&masked, text.data);
        text = sb_buf_bytes(&masked);
    } else if (field->flags & SB_FIELD_CODE && sb_xml_can_carry(text)) {
        return;
    }
    sb_text_printable(&printable, text);
    json_string_set_nocheck(value, sb_buf_text(&printable));
    sb_buf_free(&masked);
    sb_buf_free(&printable);
}

/* Accepts NULL. */
static void make_safe(const struct sb_field *field, json_t *value)
{
    if (json_string_length(value))
        make_text_safe(field, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        make_safe(field, json_array_get(value, i));
    if (json_is_object(value))
        for (const struct sb_field *member = field->members; member->name; member++)
            make_safe(member, json_object_get(value, member->name));
}

bool sb_fields_agree(const struct sb_field *fields, const void *a, const void *b, unsigned flags)
{
    bool agree = true;

    for (const struct sb_field *field = fields; field->name && agree; field++) {
        if (!(field->flags & flags) || !field->accessor)
            continue;

        json_t *left = field->accessor->get(field, (const char *)a + field->offset);
        json_t *right = field->accessor->get(field, (const char *)b + field->offset);
        agree = json_equal(left, right);
        json_decref(left);
        json_decref(right);
    }
    return agree;
}

json_t *sb_fields_view(const struct sb_field *fields, const void *item)
{
    json_t *view = json_object();

    for (const struct sb_field *field = fields; field->name; field++) {
        json_t *value = field->flags & SB_FIELD_SHOWN && sb_field_applies(field, view)
                            ? sb_field_get(field, item)
                            : NULL;

        make_safe(field, value);
        if (value)
            json_object_set_new(view, field->name, value);
    }
    return view;
}
