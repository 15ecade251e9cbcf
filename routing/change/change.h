/* change.h - checks a request to change the routing table, and works out the entities to commit.
 *
 * Each call takes the table, a caller and a request, and gives either an error or the entities to
 * commit, with hints for the person who asked. Nothing here changes the table, or does I/O.
 *
 * A request is a JSON object of values, as model/field.h describes. A field that it leaves out
 * takes its default in a new entity, and stays as it is in an existing one. Requests are only
 * borrowed.
 */
#ifndef SB_ROUTING_CHANGE_CHANGE_H
#define SB_ROUTING_CHANGE_CHANGE_H

#include "base/map.h"
#include "routing/access/access_rule.h"
#include "routing/model/field.h"
#include "routing/model/table.h"
#include "routing/transform/rules.h"
#include "routing/tree/predecessors.h"

/* Serves one request. Set the members down to `random`, and zero the rest. */
struct sb_change {
    struct sb_table *table;
    const struct sb_entity *caller;

    /* Of the operation. Without one, no rank but an administrator's counts. */
    const struct sb_access_rule *access_rule;

    int64_t now;                     /* Wall time. */
    const char *node;                /* Where the request was made. */
    const char *self;                /* Where it is decided: the root, for a change. */
    uint64_t counter;                /* The first that the commit will stamp with. */
    const struct sb_stamp *if_stamp; /* What the entity must have, if not NULL. Else SB_CONFLICT. */
    uint64_t *last_id; /* For sb_next_subscription_id. With NULL, ids are not in order. */
    struct sb_random *random;
    bool lenient; /* Leaves sb_change_check_reader and sb_change_check_publisher to the caller. */
    bool terse;   /* An error suggests no other name, which takes a search of all names. */

    const struct sb_entity *subject; /* What the request is about, as it will be. */
    struct sb_entity **entities;     /* To commit together, in this order. Not yet stamped. */
    size_t count;
    struct sb_strings hints;
    struct sb_map subjects; /* In place of `subject`, if it is about many: their ids. */

    struct sb_entities held;      /* Keeps alive what was looked up. */
    struct sb_map topics, hinted; /* The ids of the topics among `entities`; the hints' texts. */
};

/* After success or failure alike. */
void sb_change_free(struct sb_change *change);

/* Questions. */

/* A child's own administrator counts. It never gets as far as a change, which only a root makes. */
bool sb_change_by_administrator(const struct sb_change *change);

/* SB_FORBIDDEN for anyone else. `what` ends the sentence "only an administrator may". */
enum sb_status sb_change_need_administrator(const struct sb_change *change, const char *what,
                                            struct sb_error *err);

/* Those of the access rule's rank may touch anything, and others their own subscriptions. */
bool sb_change_may_touch(const struct sb_change *change, const struct sb_entity *entity);

/* Makes the named entity the subject, if the caller may touch it. */
enum sb_status sb_change_find(struct sb_change *change, enum sb_kind kind, const char *name,
                              struct sb_error *err);

/* Whether the caller may read what the expression matches, by a tail where it asked. */
enum sb_status sb_change_may_read(struct sb_change *change, const struct sb_expression *expression,
                                  struct sb_error *err);

/* Whether its topics exist, and admit its owner at its home. */
enum sb_status sb_change_check_reader(struct sb_change *change,
                                      const struct sb_subscription *subscription,
                                      struct sb_error *err);

/* Whether its topic and its publisher exist, and the one admits the other at its home. */
enum sb_status sb_change_check_publisher(struct sb_change *change, const struct sb_source *source,
                                         struct sb_error *err);

/* Topics. A request's "rules", each a request for a new rule, replace all that there were. */

enum sb_status sb_change_create_topic(struct sb_change *change, const json_t *request,
                                      struct sb_error *err);
enum sb_status sb_change_set_topic(struct sb_change *change, const json_t *request,
                                   struct sb_error *err);
enum sb_status sb_change_delete_topic(struct sb_change *change, const char *name,
                                      struct sb_error *err);

/* For a NULL hold, these take the one called "hold". */
enum sb_status sb_change_add_hold(struct sb_change *change, const char *topic, const char *hold,
                                  struct sb_error *err);
enum sb_status sb_change_release_hold(struct sb_change *change, const char *topic, const char *hold,
                                      struct sb_error *err);

/* Rules. The subject is their topic. */

enum sb_status sb_change_add_rule(struct sb_change *change, const json_t *request,
                                  struct sb_error *err);
enum sb_status sb_change_set_rule(struct sb_change *change, const json_t *request,
                                  struct sb_error *err);
enum sb_status sb_change_delete_rule(struct sb_change *change, const char *topic, const char *name,
                                     struct sb_error *err);

/* Subscriptions. Whoever calls has checked the URL's form. */

/* Needs an expression and a URL. */
enum sb_status sb_change_subscribe(struct sb_change *change, const json_t *request,
                                   struct sb_error *err);

/* Needs a name. A new expression, filter, tier or home makes a successor. A URL at another host
 * needs each secret again, and keeps the reference parameters only if the request has them. */
enum sb_status sb_change_set_subscription(struct sb_change *change, const json_t *request,
                                          struct sb_error *err);
enum sb_status sb_change_unsubscribe(struct sb_change *change, const char *name,
                                     struct sb_error *err);

/* Makes the subject a subscription to test, which must not be committed: the one that the request
 * names, with its changes, or else a new one. It does not ask whether the owner may read the
 * topics. */
enum sb_status sb_change_try_subscription(struct sb_change *change, const json_t *request,
                                          struct sb_error *err);

/* Adds the subscription's predecessors, and itself, to out. */
void sb_subscription_family(struct sb_table *table, const struct sb_entity *subscription,
                            struct sb_entities *out);

/* Makes its tombstone the subject, and stamps the topics that it names. Asks no permission. */
void sb_change_remove_subscription(struct sb_change *change, const struct sb_entity *subscription);

/* Deletes a predecessor, and gives its stamps to the adopter, if any. Asks no permission.
 * SB_NOT_FOUND if either has gone, or the adopter no longer comes just before it. */
enum sb_status sb_change_retire(struct sb_change *change, struct sb_retirement retirement,
                                struct sb_error *err);

/* A tail subscription draws events to a tail on the node where the request was made. Only that node
 * may end it, and needs no caller for that. */
#define SB_TAIL_SUBSCRIPTION_PREFIX "_tail-"

/* Of one node. It is more than the limit on tails, since each ends some time after its tail. */
#define SB_TAIL_SUBSCRIPTIONS_MAX 500
enum sb_status sb_change_add_tail_subscription(struct sb_change *change, const json_t *request,
                                               struct sb_error *err);
enum sb_status sb_change_end_tail_subscription(struct sb_change *change, const char *name,
                                               struct sb_error *err);

/* For a subscription whose home is a group, and its predecessors. NULL leaves a value as it is. */
void sb_change_set_group_controls(struct sb_change *change, const char *name, const bool *paused,
                                  const uint64_t *rate);

/* Ends the suspension that revoking its owner's tokens began. */
enum sb_status sb_change_reinstate(struct sb_change *change, const char *name,
                                   struct sb_error *err);

/* The tokens of principals and nodes. `token` has space for SB_TOKEN_TEXT bytes. */

struct sb_token_validity {
    const int64_t *lifetime; /* Seconds, or 0 for ever. It holds for later tokens too. */
    const int64_t *overlap;  /* Seconds for which earlier tokens go on working. By default none. */
};

enum sb_status sb_change_replace_token(struct sb_change *change, enum sb_kind kind,
                                       const char *name, struct sb_token_validity validity,
                                       char *token, struct sb_error *err);

/* Ends all its tokens, and suspends a principal's subscriptions. With `previous`, only ends an
 * overlap. */
enum sb_status sb_change_revoke_tokens(struct sb_change *change, enum sb_kind kind,
                                       const char *name, bool previous, struct sb_error *err);

/* Gives the principal, node or source that the change has just made the id and the tokens that it
 * had under another root. With id 0, or the id of a tombstone, it gets no token. */
enum sb_status sb_change_inherit(struct sb_change *change, uint64_t id,
                                 const struct sb_tokens *tokens, struct sb_error *err);

/* Of the later tokens of the principal or node that the change has just made or changed. */
enum sb_status sb_change_set_lifetime(struct sb_change *change, int64_t seconds,
                                      struct sb_error *err);

/* Principals. */

enum sb_status sb_change_create_principal(struct sb_change *change, const json_t *request,
                                          char *token, struct sb_error *err);
enum sb_status sb_change_set_principal(struct sb_change *change, const json_t *request,
                                       struct sb_error *err);
enum sb_status sb_change_delete_principal(struct sb_change *change, const char *name,
                                          struct sb_error *err);

/* Services. Whoever calls has checked the URLs' form. */

enum sb_status sb_change_create_service(struct sb_change *change, const json_t *request,
                                        struct sb_error *err);
enum sb_status sb_change_set_service(struct sb_change *change, const json_t *request,
                                     struct sb_error *err);
enum sb_status sb_change_delete_service(struct sb_change *change, const char *name,
                                        struct sb_error *err);

/* Sources. Whoever calls has checked the URLs' form. `token` is set only for one that has no
 * producer, and only when it is new or replaced. */

enum sb_status sb_change_create_source(struct sb_change *change, const json_t *request, char *token,
                                       struct sb_error *err);
enum sb_status sb_change_set_source(struct sb_change *change, const json_t *request,
                                    struct sb_error *err);
enum sb_status sb_change_replace_source_token(struct sb_change *change, const char *name,
                                              char *token, struct sb_error *err);
enum sb_status sb_change_delete_source(struct sb_change *change, const char *name,
                                       struct sb_error *err);

/* Nodes. Whoever calls has checked the settings' names and values. */

enum sb_status sb_change_add_node(struct sb_change *change, const json_t *request, char *token,
                                  struct sb_error *err);
enum sb_status sb_change_set_node(struct sb_change *change, const json_t *request,
                                  struct sb_error *err);
enum sb_status sb_change_delete_node(struct sb_change *change, const char *name,
                                     struct sb_error *err);

/* The node where the request was made could not apply the settings of its entity with this
 * revision, and has kept `in_force`. Needs no caller. */
enum sb_status sb_change_roll_back(struct sb_change *change, uint64_t revision,
                                   const struct sb_strings *in_force, const char *reason,
                                   struct sb_error *err);

/* Groups. Whoever calls has checked the settings' names and values. A change includes the members.
 */

enum sb_status sb_change_create_group(struct sb_change *change, const json_t *request,
                                      struct sb_error *err);
enum sb_status sb_change_set_group(struct sb_change *change, const json_t *request,
                                   struct sb_error *err);
enum sb_status sb_change_delete_group(struct sb_change *change, const char *name,
                                      struct sb_error *err);

#endif
