/* body_fields.h - the keys of a body that are particular to each kind of entity, for body.c. */
#ifndef SB_TABLE_BODY_FIELDS_H
#define SB_TABLE_BODY_FIELDS_H

#include "routing/model/field_body.h"

json_t *sb_body_pack(const struct sb_entity *entity);

/* Fills in as much of a new entity as can be read, which is always enough to route by it. For each
 * scope, `problems` gets the first reason why something could not be read. */
void sb_body_unpack(const json_t *body, struct sb_entity *entity,
                    struct sb_error problems[SB_SCOPES]);

/* The first release wrote 10 GiB for a topic with no quota set, and needs a number in every body.
 * So that number means none, and a quota that was set to it is written as one byte more. */
#define SB_BODY_QUOTA_NONE (10 * SB_GIB)
#define SB_BODY_QUOTA_10_GIB (10 * SB_GIB + 1)

#endif
