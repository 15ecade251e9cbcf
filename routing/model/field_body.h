/* field_body.h - the stored fields of an entity or a rule, to and from the JSON object of its body.
 *
 * A newer version may have written a value that this one cannot read. The field then keeps its
 * default, the problem is noted, and reading goes on.
 */
#ifndef SB_ROUTING_MODEL_FIELD_BODY_H
#define SB_ROUTING_MODEL_FIELD_BODY_H

#include "routing/model/field.h"

/* The key of the object that holds every withheld field that the first release does not have. */
#define SB_BODY_SECRETS "secrets"

json_t *sb_fields_save(const struct sb_field *fields, const void *item);

/* Fills in a new item. For each scope, `problems` gets the first reason why a field could not be
 * read, unless it has one already. */
void sb_fields_load(const struct sb_field *fields, void *item, const json_t *body,
                    struct sb_error problems[SB_SCOPES]);

/* Whether an entity's body has a field that the first release does not know. */
bool sb_entity_has_additions(const struct sb_entity *entity);

/* Gives each such field of an unshared entity its default. */
void sb_entity_drop_additions(struct sb_entity *entity);

#endif
