/* body_fields.h - the keys of a body that are particular to each kind of entity, for body.c. */
#ifndef SB_BODY_FIELDS_H
#define SB_BODY_FIELDS_H

#include <jansson.h>

#include "routing/entity.h"

/* NULL if a text is not UTF-8. */
json_t *sb_body_pack(const struct sb_entity *entity);

/* Fills in as much of a new entity as can be read, which is always enough to route by it. For each
 * scope, `problems` gets the first reason why something could not be read. */
void sb_body_unpack(const json_t *body, struct sb_entity *entity,
                    struct sb_error problems[SB_SCOPES]);

#endif
