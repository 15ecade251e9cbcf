/* fields.h - the one table of what a configuration says about each kind of entity.
 *
 * Reading, writing, comparing and changing all follow from it. In between, an entity is an entry:
 * a JSON object with its "name", and a value for each field that is not empty. A value is a string
 * in its one usual spelling, an array of strings, an object of strings, or an array of entries.
 * Entries hold secrets. Nothing in this folder does I/O.
 */
#ifndef SB_API_CONFIG_FIELDS_H
#define SB_API_CONFIG_FIELDS_H

#include <jansson.h>

#include "routing/change/change.h"

enum sb_config_type {
    SB_CONFIG_TEXT,
    SB_CONFIG_CHOICE,
    SB_CONFIG_BOOLEAN,
    SB_CONFIG_NUMBER,
    SB_CONFIG_SIZE,
    SB_CONFIG_DURATION,
    SB_CONFIG_LIST,
    SB_CONFIG_PAIRS,
    SB_CONFIG_RULES
};

enum {
    SB_CONFIG_REQUIRED = 1 << 0,
    SB_CONFIG_FILED = 1 << 1,    /* KEY-file may name a file that holds it. */
    SB_CONFIG_SECRET = 1 << 2,   /* Only such a file may. */
    SB_CONFIG_VERBATIM = 1 << 3, /* Spaces at its ends count. */
    SB_CONFIG_FIXED = 1 << 4,    /* It cannot change. */
    SB_CONFIG_INITIAL = 1 << 5,  /* Never compared, so that an old file undoes no revocation. */
    SB_CONFIG_KEPT = 1 << 6,     /* Only pruning takes an item away. */
    SB_CONFIG_NODE = 1 << 7,     /* It names a node. */
    SB_CONFIG_ACL = 1 << 8,
    SB_CONFIG_PRODUCER = 1 << 9, /* Only a source with a URL has it. */
    SB_CONFIG_OPTION = 1 << 10   /* One of routing/model/options.h. */
};

enum sb_config_storage {
    SB_IN_NOTHING,
    SB_IN_CHARS,
    SB_IN_POINTER,
    SB_IN_BOOL,
    SB_IN_32_BITS,
    SB_IN_64_BITS,
    SB_IN_STRINGS
};

/* `at` gives these functions the table and the root's name. They return new references, or NULL. */
struct sb_config_field {
    const char *key;
    enum sb_config_type type;
    unsigned flags;
    const char *const *choices;

    /* Its value in an entity or a rule: a member, or else a function's result. */
    enum sb_config_storage storage;
    size_t member;
    json_t *(*get)(struct sb_change *at, const void *item);
    size_t request_member; /* In the kind's request of routing/change/change.h; or 0. */

    /* Its value when it is left out: fixed, or depending on the rest. */
    const char *usual;
    const char *(*find_usual)(struct sb_change *at, const json_t *entry);

    /* Any of these may be NULL. They judge one text by itself, say whether a URL holds a secret,
     * and ask whether all that the field names exists and admits the entity. */
    enum sb_status (*check)(const char *text, struct sb_error *err);
    bool (*hides)(const char *text);
    enum sb_status (*resolves)(struct sb_change *at, const struct sb_entity *entity,
                               const json_t *value, struct sb_error *err);
};

struct sb_config_shape {
    const char *noun, *section;
    enum sb_kind kind;
    const struct sb_config_field *fields;
    size_t count;
    bool has_options;
};

/* What a kind relies on comes before it. */
extern const struct sb_config_shape sb_config_shapes[SB_KINDS], sb_config_rule_shape;

/* False past the last. */
bool sb_config_field(const struct sb_config_shape *shape, size_t index,
                     struct sb_config_field *out);

#define SB_CONFIG_EACH(field, shape)                                                               \
    for (size_t index_ = 0; sb_config_field(shape, index_, &(field)); index_++)

#define SB_CONFIG_ROOT "root"         /* The key for what a configuration calls the root. */
#define SB_CONFIG_DANGLING "dangling" /* The field that excuses an entry from `resolves`. */
#define SB_CONFIG_FILE_SUFFIX "-file"

/* Empty if the entry has no such string. */
const char *sb_config_text(const json_t *entry, const char *key);

json_t *sb_config_list(const struct sb_strings *strings);
bool sb_config_has_item(const json_t *list, const json_t *item);

#endif
