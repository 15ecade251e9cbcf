/* field.h - the one description of each entity's fields.
 *
 * Each kind of entity has a table with a row for each field, in entity_fields.c. Storage, changes,
 * the SOAP contract, --json, the audit log, YAML, flags and forms all walk these tables.
 *
 * Outside its struct, a field's value is JSON: a string for a text or a choice, an integer for a
 * number, bytes or seconds, a boolean, an array of strings for a list, and an object for a record.
 * A request or a view is a JSON object of such values, by the fields' names. Every json_t that is
 * returned here is a new reference.
 */
#ifndef SB_ROUTING_MODEL_FIELD_H
#define SB_ROUTING_MODEL_FIELD_H

#include <jansson.h>

#include "routing/model/entity.h"

enum sb_field_type {
    SB_FIELD_STRING,
    SB_FIELD_CHOICE,
    SB_FIELD_BOOLEAN,
    SB_FIELD_NUMBER,
    SB_FIELD_SIZE,     /* Bytes. If its maximum is SB_SIZE_OFF, users may write "off". */
    SB_FIELD_DURATION, /* Seconds. */
    SB_FIELD_LIST,
    SB_FIELD_RECORD,
    SB_FIELD_RECORDS /* An array of them. */
};

enum {
    /* Where it appears. */
    SB_FIELD_STORED = 1 << 0, /* In the body that is stored, and sent to other nodes. */
    SB_FIELD_GIVEN = 1 << 1,  /* In the SOAP request that creates or changes the entity. */
    SB_FIELD_SHOWN = 1 << 2,  /* In SOAP responses, --json and the audit log. */
    SB_FIELD_YAML = 1 << 3,   /* In export and apply. */

    /* The first release needs it in every body. Any other field is stored only if it differs from
     * its default, so that adding one changes no body. */
    SB_FIELD_ALWAYS_STORED = 1 << 4,

    /* Who may know it. */
    SB_FIELD_WITHHELD = 1 << 5, /* A partial copy lacks it. */
    SB_FIELD_MASKED = 1 << 6,   /* It is shown as a mask, and YAML takes it only from a file. */
    SB_FIELD_AT_HOME = 1 << 7,  /* Only the entity's home must be able to read it. */

    /* What it holds. */
    SB_FIELD_URL = 1 << 8, /* Its secret parts are masked when it is shown. */
    SB_FIELD_NODE = 1 << 9,
    SB_FIELD_ACL = 1 << 10,
    SB_FIELD_CODE = 1 << 11,     /* It is shown with its line breaks and tabs. */
    SB_FIELD_VERBATIM = 1 << 12, /* Spaces at its ends count, and so do commas in a list's item. */
    SB_FIELD_HOME = 1 << 29,     /* With SB_FIELD_NODE: it may also be "group:NAME". */

    /* How it is set. */
    SB_FIELD_REQUIRED = 1 << 13,  /* A new entity needs it. */
    SB_FIELD_OPTIONAL = 1 << 14,  /* A choice or a node's name that may be empty. */
    SB_FIELD_NEEDS_URL = 1 << 15, /* Only a source that has a URL has it. */
    SB_FIELD_FIXED = 1 << 16,     /* It cannot change. */
    SB_FIELD_INITIAL = 1 << 17,   /* It is ignored unless the entity is new. */
    SB_FIELD_SUCCESSOR = 1 << 18, /* Changing it gives a subscription a successor. */
    SB_FIELD_KEPT = 1 << 19,      /* An apply takes an item away only if it prunes. */
    SB_FIELD_CUSTOM = 1 << 20,    /* The code for changes to its kind sets it by hand. */

    /* How it is written. */
    SB_FIELD_FROM_FILE = 1 << 21, /* NAME-file may name a file that holds it. */
    SB_FIELD_MAPPING = 1 << 22,   /* YAML writes its items as NAME: VALUE. */
    SB_FIELD_REPEATED = 1 << 23,  /* XML repeats the list's element, with no element around them. */

    /* For the client and the console. */
    SB_FIELD_WITH_TOKEN = 1 << 24, /* A request can set it only when it makes a token. */
    SB_FIELD_CONDITION = 1 << 25,  /* Several would be joined with "and" or "or". */
    SB_FIELD_XML_FILE = 1 << 26,   /* Its file may declare an encoding. */
    SB_FIELD_ADVANCED = 1 << 27    /* A form shows it under "More". */
};

struct sb_field;
struct sb_table;

/* How to treat a member of one C type. */
struct sb_field_accessor {
    json_t *(*get)(const struct sb_field *field, const void *member);
    enum sb_status (*put)(const struct sb_field *field, void *member, const json_t *value,
                          struct sb_error *err);
    void (*retain)(void *member);  /* Once its bytes have been copied. May be NULL. */
    void (*release)(void *member); /* May be NULL. */
};

extern const struct sb_field_accessor sb_integer_accessor, sb_chars_accessor, sb_string_accessor,
    sb_strings_accessor;

/* What a default may depend on, beside the other values that are given. */
struct sb_field_context {
    struct sb_table *table;
    const char *caller, *node; /* Who made the request, and where. */
};

struct sb_field {
    const char *name; /* In a request, a view and YAML, and as a flag. NULL ends a table. */
    enum sb_field_type type;
    unsigned flags;

    /* Its member, in a struct sb_entity or a struct sb_rule. The accessor is NULL if it has none.
     */
    const struct sb_field_accessor *accessor;
    size_t offset, size;

    /* Its value, if that is not simply what is stored. May return NULL. */
    json_t *(*compute)(const void *item);

    /* With SB_FIELD_NEEDS_URL: the URL's schemes that it is for, with spaces between them. */
    const char *schemes;

    const char *const *choices;
    const struct sb_field *members; /* Of a record. */
    uint64_t min, max;              /* Of a number, or of a text's bytes. A max of 0 is no limit. */

    /* A number, a boolean or the index of a choice. Texts and lists are empty by default. */
    uint64_t default_value;

    /* A default that depends on the request, and wins over that one; and the same in words. */
    json_t *(*find_default)(const struct sb_field_context *context, const json_t *request);
    const char *default_help;

    const char *help;       /* A phrase, which leaves out the default and the range. */
    const char *value_name; /* What help calls the value; or NULL to go by the type. */
    const char *example;    /* For a form. May be NULL. */

    /* Its other names, only where they do not follow from `name`. */
    const char *noun;                  /* In errors. */
    const char *flag;                  /* Without the dashes. */
    const char *negative_flag;         /* Sets a boolean to false, in place of no-NAME. */
    const char *label;                 /* In a form. */
    const char *element;               /* See sb_field_element. */
    const char *json_key, *stored_key; /* See sb_field_json_key and sb_field_stored_key. */
    const char *xml_type;              /* Of a record or a list. See wire/entity_types.c. */
};

/* The table of SB_UNKNOWN_KIND is empty. */
const struct sb_field *sb_fields_of(enum sb_kind kind);
extern const struct sb_field sb_rule_fields[];

/* The table must have it. */
const struct sb_field *sb_field_named(const struct sb_field *fields, const char *name);

/* Names. A duration "max-age" is MaxAgeSeconds in XML, max_age_seconds in --json, and max_age in a
 * body. A size ends with Bytes and _bytes. */

struct sb_field_name {
    char text[SB_NAME_MAX + 1];
};

struct sb_field_name sb_field_element(const struct sb_field *field);
struct sb_field_name sb_field_json_key(const struct sb_field *field);
struct sb_field_name sb_field_stored_key(const struct sb_field *field);

/* One field. `item` is the entity or the rule. */

static inline bool sb_field_is_amount(const struct sb_field *field)
{
    return field->type >= SB_FIELD_NUMBER && field->type <= SB_FIELD_DURATION;
}

/* An amount as users write it: exact, in the largest unit that allows that. Returns out. */
char *sb_field_format(const struct sb_field *field, uint64_t amount, char out[SB_UNIT_TEXT]);

/* Secrets are not masked. NULL if it has no value of its own. */
json_t *sb_field_get(const struct sb_field *field, const void *item);

/* Takes any value that the member can hold, also one that sb_field_check would refuse. */
enum sb_status sb_field_put(const struct sb_field *field, void *item, const json_t *value,
                            struct sb_error *err);

/* SB_INVALID if an amount is out of its range, a text is too long, or a choice is unknown. */
enum sb_status sb_field_check(const struct sb_field *field, const json_t *value,
                              struct sb_error *err);

/* The default as a user would type it, or else in words; or "" for none. It may be put in `amount`.
 */
const char *sb_field_describe_default(const struct sb_field *field, char amount[SB_UNIT_TEXT]);

/* Whether the request that changes an existing entity cannot set it. */
static inline bool sb_field_is_only_for_creation(const struct sb_field *field)
{
    return (field->flags & (SB_FIELD_FIXED | SB_FIELD_INITIAL | SB_FIELD_WITH_TOKEN)) != 0;
}

/* False if it is empty by default. */
bool sb_field_has_default(const struct sb_field *field);

/* The value of a field that the request for a new entity leaves out; or NULL if it is empty.
 * Without a context, it is the plain default. */
json_t *sb_field_default(const struct sb_field *field, const struct sb_field_context *context,
                         const json_t *request);

/* The default that depends on nothing, even if it is empty. It is what a body leaves out. */
json_t *sb_field_plain_default(const struct sb_field *field);

/* Whether an entity with these values has the field at all. */
bool sb_field_applies(const struct sb_field *field, const json_t *values);

/* All the fields of an item. */

/* Gives a zeroed item the defaults that depend on nothing. */
void sb_fields_init(const struct sb_field *fields, void *item);

/* Makes an item whose bytes were copied from another the owner of what it points to. */
void sb_fields_retain(const struct sb_field *fields, void *item);

/* Frees and zeroes the members whose fields have all of the flags, which may be none. */
void sb_fields_clear(const struct sb_field *fields, void *item, unsigned flags);

/* Whether the fields that have any of the flags have the same values in both. */
bool sb_fields_agree(const struct sb_field *fields, const void *a, const void *b, unsigned flags);

/* The fields that are shown, with secrets masked and texts made printable. */
json_t *sb_fields_view(const struct sb_field *fields, const void *item);

/* Values. */

/* Borrowed. NULL if the object has no such string. */
const char *sb_fields_text(const json_t *values, const char *name);

/* Does nothing if the text is NULL. */
void sb_fields_set_text(json_t *values, const char *name, const char *text);

/* Takes the white space off the ends of a text, and makes an absent one empty. */
void sb_fields_trim(json_t *values, const char *name);

/* A record with a name and one other text, which is left out if it is NULL. */
json_t *sb_record_new(const char *name, const char *key, const char *text);

json_t *sb_strings_to_json(const struct sb_strings *strings);

/* The strings of an array; or with a name, that text of each record, which is "" if it has none. */
struct sb_strings sb_strings_from_json(const json_t *array, const char *name);

#endif
