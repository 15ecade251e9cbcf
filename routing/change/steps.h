/* steps.h - the steps that changes to every kind of routing entity are built from: finding, copying
 * and adding entities, setting their fields, and giving hints. It is private to routing/change.
 */
#ifndef SB_ROUTING_CHANGE_STEPS_H
#define SB_ROUTING_CHANGE_STEPS_H

#include "routing/change/change.h"

/* Of one sort. More would bury the rest. */
enum { SB_HINTS_MAX = 10 };

void sb_change_hint(struct sb_change *change, const char *format, ...) SB_PRINTF(2, 3);

/* NULL if there is none. Asks no permission. The result lasts as long as the change. */
const struct sb_entity *sb_change_look_up(struct sb_change *change, enum sb_kind kind,
                                          const char *name);

/* Takes over the entity, to be committed after those added so far, and returns it. */
struct sb_entity *sb_change_add(struct sb_change *change, struct sb_entity *entity);

/* The copy of the entity that the change has; it adds one if it has none yet. */
struct sb_entity *sb_change_copy_once(struct sb_change *change, const struct sb_entity *entity);

/* These add the subject, for the caller to fill in: a new entity, or a copy of the named one. */
enum sb_status sb_change_create(struct sb_change *change, enum sb_kind kind, const char *name,
                                struct sb_entity **out, struct sb_error *err);
enum sb_status sb_change_edit(struct sb_change *change, enum sb_kind kind, const char *name,
                              struct sb_entity **out, struct sb_error *err);

uint64_t sb_change_new_id(struct sb_change *change, enum sb_kind kind);
uint64_t sb_change_id_salt(struct sb_change *change); /* See routing/access/id_check.h. */

/* Gives a principal or a node a token, and ends its others as `validity` says. */
enum sb_status sb_change_issue_token(struct sb_change *change, struct sb_entity *holder,
                                     struct sb_token_validity validity, char *token,
                                     struct sb_error *err);

/* The same for a new one, with the lifetime that its request gives. */
enum sb_status sb_change_issue_first_token(struct sb_change *change, struct sb_entity *holder,
                                           const json_t *request, char *token,
                                           struct sb_error *err);

/* Whether it is "admin", whom the root itself looks after: nobody can lock the tree out. */
bool sb_change_is_admin(const struct sb_entity *entity);

/* Gives it the request's URL, options, headers and format, and checks them together. */
enum sb_status sb_change_set_destination(struct sb_change *change,
                                         struct sb_subscription *subscription,
                                         const json_t *request, struct sb_error *err);

/* Makes `successor`, which is an edited copy of `old`, an entity of its own. Returns the other. */
struct sb_entity *sb_change_split_off_predecessor(struct sb_change *change,
                                                  const struct sb_entity *old,
                                                  struct sb_entity *successor);

/* Adds a copy of each subscription that has this owner. They follow what was added before. */
void sb_change_edit_subscriptions(struct sb_change *change, uint64_t owner);

/* Call when a principal's role has changed. Nodes that lack the principal go by the role that its
 * subscriptions carry. */
void sb_change_pass_on_role(struct sb_change *change, const struct sb_entity *owner,
                            enum sb_role old);

/* Removes every subscription that has this owner; or with 0, this home. */
void sb_change_remove_subscriptions(struct sb_change *change, uint64_t owner, const char *home);

/* NULL if it has none. */
static inline const char *sb_request_name(const json_t *request)
{
    return sb_fields_text(request, "name");
}

/* Gives a new entity the defaults that depend on its request. */
void sb_change_set_defaults(struct sb_change *change, struct sb_entity *entity,
                            const json_t *request);

/* Checks and sets each field that the request gives, unless it has the flag SB_FIELD_CUSTOM or one
 * of those that are `skipped`. An error blames the field's element. */
enum sb_status sb_change_set_fields(struct sb_change *change, const struct sb_field *fields,
                                    void *item, const json_t *request, unsigned skipped,
                                    struct sb_error *err);

/* The same for an entity. If the table has it already, what is only for a new one is skipped. */
enum sb_status sb_change_edit_fields(struct sb_change *change, struct sb_entity *entity,
                                     const json_t *request, struct sb_error *err);

/* Takes an array of requests for new rules. */
enum sb_status sb_change_replace_rules(struct sb_change *change, struct sb_entity *topic,
                                       const json_t *requests, struct sb_error *err);

/* Call when a topic's rules, publishers or hash key have been set. Checks the rules as a whole, and
 * makes the hash key if they need one. */
enum sb_status sb_change_review_rules(struct sb_change *change, struct sb_entity *topic,
                                      struct sb_error *err);

/* The part of that for routes. It may add the topics that they lead to, to the change. */
enum sb_status sb_change_review_routes(struct sb_change *change, const struct sb_entity *source,
                                       struct sb_error *err);

/* SB_CONFLICT if a rule of another topic routes to this one. */
enum sb_status sb_change_need_no_routes(struct sb_change *change, const char *topic,
                                        struct sb_error *err);

/* SB_NOT_FOUND unless the name is a node's, or the root's own. */
enum sb_status sb_change_need_node(struct sb_change *change, const char *name,
                                   struct sb_error *err);

/* The same for a group's name, and for a home, which is a node or "group:NAME". */
enum sb_status sb_change_need_group(struct sb_change *change, const char *name,
                                    struct sb_error *err);
enum sb_status sb_change_need_home(struct sb_change *change, const char *home,
                                   struct sb_error *err);

/* Whether the node may use the fallback that it has been given. */
enum sb_status sb_change_check_fallback(struct sb_change *change, const struct sb_entity *entity,
                                        struct sb_error *err);

/* Call once a node that exists has been given its parent and its fallback. */
void sb_change_note_parents(struct sb_change *change, struct sb_entity *node,
                            const struct sb_entity *old);

/* Replaces a list of groups by an array of names, each of which must be a group's. */
enum sb_status sb_change_set_groups(struct sb_change *change, struct sb_strings *groups,
                                    const json_t *names, struct sb_error *err);

/* These give a node what its groups hold. A fallback that does not suit the node is passed over. */
void sb_change_inherit_settings(struct sb_change *change, struct sb_entity *member);
enum sb_status sb_change_inherit_fallback(struct sb_change *change, struct sb_entity *member,
                                          struct sb_error *err);

/* Adds the members of each group that a newly given ACL names. */
void sb_change_add_acl_members(struct sb_change *change, struct sb_strings *acl);

/* Adds the ACLs and subscriptions that differ, now that a node is new, deleted or in other groups.
 */
void sb_change_follow_membership(struct sb_change *change, const struct sb_entity *node);

/* Checks a source's settings for Windows, once they have been set from the request. */
enum sb_status sb_change_check_windows(struct sb_change *change, const struct sb_entity *entity,
                                       const json_t *request, struct sb_error *err);

#endif
