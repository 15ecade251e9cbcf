/* health_message.h - converts a node's summary (routing/tree/node_health.h) to the element that
 * carries it in a poll, and back.
 */
#ifndef SB_TREE_HEALTH_MESSAGE_H
#define SB_TREE_HEALTH_MESSAGE_H

#include "routing/tree/node_health.h"
#include "wire/routing.h"

/* The result borrows from both. */
struct rt__NodeHealth sb_node_health_write(struct sb_codec *codec,
                                           const struct sb_node_health *health);

/* Keeps only what is sound and within the limits. The caller frees the result. */
struct sb_node_health sb_node_health_read(const struct rt__NodeHealth *message);

#endif
