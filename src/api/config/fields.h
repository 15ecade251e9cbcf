/* fields.h - the keys that a configuration has for each kind of entity.
 *
 * They are the fields of routing/model/field.h that appear in YAML, a few that only a configuration
 * has, and a subscription's options. Between the file and the routing table, an entity is an entry:
 * a JSON object with its "name", and a value for each field that is not empty. A value is a string
 * in its one usual spelling, an array of strings, an object of strings, or an array of entries.
 * Entries hold secrets. Nothing in this folder does I/O.
 */
#ifndef SB_API_CONFIG_FIELDS_H
#define SB_API_CONFIG_FIELDS_H

#include <jansson.h>

#include "routing/change/change.h"
#include "routing/model/options.h"

/* Beside the flags of a field: it is an option of an output. */
enum { SB_CONFIG_OPTION = 1 << 30 };

struct sb_config_shape {
    const char *noun, *section;
    enum sb_kind kind;
    bool has_credentials; /* The keys "id" and "token-hashes". */
    bool may_dangle;      /* The key SB_CONFIG_DANGLING. */
};

/* A join token is a short-lived secret, so a configuration has only the kinds before it. */
enum { SB_CONFIG_KINDS = SB_JOIN_TOKEN };

/* What a kind relies on comes before it. */
extern const struct sb_config_shape sb_config_shapes[SB_CONFIG_KINDS], sb_config_rule_shape;

/* False past the last. */
bool sb_config_field(const struct sb_config_shape *shape, size_t index, struct sb_field *out);

#define SB_CONFIG_EACH(field, shape)                                                               \
    for (size_t index_ = 0; sb_config_field(shape, index_, &(field)); index_++)

#define SB_CONFIG_ROOT "root" /* The key for what a configuration calls the root. */
#define SB_CONFIG_DANGLING                                                                         \
    "dangling" /* The field that excuses an entry from sb_config_resolve.                          \
                */
#define SB_CONFIG_FILE_SUFFIX "-file"

/* The option that a field with SB_CONFIG_OPTION stands for. */
const struct sb_option *sb_config_option(const struct sb_field *field);

/* Judges one text by itself. */
enum sb_status sb_config_check(enum sb_kind kind, const struct sb_field *field, const char *text,
                               struct sb_error *err);

/* Whether all that the field names exists, and admits the entity. `at` gives the table and the
 * root's name, here and in the rest of this folder. */
enum sb_status sb_config_resolve(struct sb_change *at, const struct sb_entity *entity,
                                 const struct sb_field *field, struct sb_error *err);

/* Empty if the entry has no such string. */
const char *sb_config_text(const json_t *entry, const char *key);

bool sb_config_has_item(const json_t *list, const json_t *item);

#endif
