/* entry.h - an entity as an entry, by the table of fields.h. Results are new references. */
#ifndef SB_API_CONFIG_ENTRY_H
#define SB_API_CONFIG_ENTRY_H

#include "api/config/fields.h"

/* An entity or a rule, complete. */
json_t *sb_config_describe(struct sb_change *at, const struct sb_config_shape *shape,
                           const void *item, const char *name);

/* The value that the field has if the entry leaves it out; or NULL. */
json_t *sb_config_usual(struct sb_change *at, const struct sb_field *field, const json_t *entry);

/* Adds the usual value of each field that is left out. */
void sb_config_complete(struct sb_change *at, const struct sb_config_shape *shape, json_t *entry);

/* Takes over the value, and leaves it out if it is NULL or empty. */
void sb_config_put(json_t *entry, const char *key, json_t *value);

/* As an entry holds it. */
json_t *sb_config_amount(const struct sb_field *field, uint64_t amount);

/* Whether the entry has a value for the field that must not be shown. */
bool sb_config_is_secret(const struct sb_field *field, const json_t *entry);

/* Appends the name that an export gives to the file of a secret. It is never a name that somebody
 * else chose, or a subscriber could have an administrator's files sent to it. */
void sb_config_file_name(struct sb_buf *out, const struct sb_config_shape *shape, const char *name,
                         const char *key);

/* False for what looks after itself: "admin", people, and subscriptions that are leased, drain or
 * serve a tail. These are neither exported nor pruned. */
bool sb_config_covers(const struct sb_entity *entity);

/* Puts `to` wherever the entry names the node `from`, and returns how often that was. */
size_t sb_config_rename_node(const struct sb_config_shape *shape, json_t *entry, const char *from,
                             const char *to);

#endif
