/* acl.h - access control lists, which say who may publish to a topic, subscribe to it or call a
 * service, and on which nodes.
 *
 * An ACL lists principals by name, and may list nodes as "node:NAME" or "group:NAME". It admits the
 * principals listed, and administrators. If it lists nodes, it admits them only on those nodes.
 * Wherever a node is asked about here, a home of the form "group:NAME" may stand for it.
 */
#ifndef SB_ROUTING_ACCESS_ACL_H
#define SB_ROUTING_ACCESS_ACL_H

#include "routing/model/entity.h"

/* Checks the number of entries and the spelling of each. */
enum sb_status sb_acl_check(const struct sb_strings *acl, struct sb_error *err);

/* The node or the "group:NAME" that an entry admits, or NULL if it names a principal. */
const char *sb_acl_node(const char *entry);

/* The name in an entry that a user has given, and what kind of entity has that name. */
const char *sb_acl_name(const char *entry, enum sb_kind *kind);

bool sb_acl_admits_principal(const struct sb_strings *acl, const struct sb_entity *principal);
bool sb_acl_admits_node(const struct sb_strings *acl, const char *node);

/* Whether the topic admits the subscription's owner; and also on the node that would deliver it. */
bool sb_acl_admits_owner(const struct sb_entity *topic, const struct sb_entity *subscription);
bool sb_acl_admits_subscription(const struct sb_entity *topic, const struct sb_entity *subscription,
                                const char *node);

/* SB_FORBIDDEN, with the reason, unless the principal may do this on the node. For a NULL node,
 * only the principal is judged. */
enum sb_status sb_acl_may_call(const struct sb_entity *service, const struct sb_entity *principal,
                               const char *node, struct sb_error *err);
enum sb_status sb_acl_may_publish(const struct sb_entity *topic, const struct sb_entity *principal,
                                  const char *node, struct sb_error *err);
enum sb_status sb_acl_may_subscribe(const struct sb_entity *topic,
                                    const struct sb_entity *principal, const char *node,
                                    struct sb_error *err);

/* The same for what no topic's ACL guards: _audit, and what a node says of itself. */
enum sb_status sb_acl_may_read_subchannels(const struct sb_expression *expression,
                                           const struct sb_entity *principal, struct sb_error *err);

#endif
