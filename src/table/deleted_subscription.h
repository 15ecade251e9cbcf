/* deleted_subscription.h - what a child remembers of a subscription that has been deleted.
 *
 * A link must not send again what it has carried for that subscription, even after a restart. So
 * the child's copy of the tombstone keeps the fields that chose the events. They are stored in its
 * row under the key `took`, and are never sent to another node.
 */
#ifndef SB_TABLE_DELETED_SUBSCRIPTION_H
#define SB_TABLE_DELETED_SUBSCRIPTION_H

#include "table/body.h"

/* A new reference to `sent`, or to a copy with those fields of `held`, which may be NULL. */
const struct sb_entity *sb_deleted_subscription_merge(const struct sb_entity *sent,
                                                      const struct sb_entity *held);

/* As sb_body_encode and sb_body_decode, for the row of any entity. */
enum sb_status sb_row_body_encode(const struct sb_entity *entity, struct sb_buf *out,
                                  struct sb_error *err);
enum sb_status sb_row_body_decode(const struct sb_encoded_entity *entry, struct sb_entity **out,
                                  struct sb_error *err);

#endif
