/* access_rule.h - who may call each SOAP operation and each HTTP route.
 *
 * The platform's operations have their rows in src/wire/operation_list.h, and all else in
 * access_rule.c. What has no row is refused. A row that admits a caller is only the first check:
 * ACLs and ownership are judged once it is known what the request is about.
 */
#ifndef SB_ROUTING_ACCESS_ACCESS_RULE_H
#define SB_ROUTING_ACCESS_ACCESS_RULE_H

#include "routing/model/entity.h"

enum sb_interface {
    SB_INTERFACE_PLATFORM,
    SB_INTERFACE_BROKER,
    SB_INTERFACE_ROUTING,
    SB_INTERFACE_HTTP
};

enum sb_who {
    SB_ANYONE,       /* Needs no credential. */
    SB_BY_OPERATION, /* A route to a SOAP service, whose operations have rows of their own. */
    SB_BY_SECRET,    /* Whoever has a source's URL, a join token or a site's key. */
    SB_CHILDREN,     /* With a node's token. */
    SB_PRINCIPALS,   /* Any, as far as the ACLs allow. */
    SB_OWNER_OR,     /* The owner of what it is about, or a principal of the row's rank. */
    SB_ONLY          /* A principal of the row's rank. */
};

/* Each includes those after it. */
enum sb_rank {
    SB_VIEWERS = 1,
    SB_OPERATORS,
    SB_ADMINISTRATORS, /* Of the tree; or of a child, for what happens on that child alone. */
    SB_TREE_ADMINISTRATORS,
    SB_NOBODY
};

struct sb_access_rule {
    enum sb_interface interface;
    const char *name; /* For a route, "METHOD /path". */
    enum sb_who who;
    enum sb_rank rank; /* That may do it to what is another's. */
    bool audited;      /* When it succeeds. A refusal always is. */
};

/* SB_FORBIDDEN if there is no such row. */
enum sb_status sb_access_rule_find(enum sb_interface interface, const char *name,
                                   const struct sb_access_rule **out, struct sb_error *err);

/* Finds the row, and asks whether it admits the principal or node that has signed in. */
enum sb_status sb_access_check(enum sb_interface interface, const char *name,
                               const struct sb_entity *caller, const struct sb_access_rule **out,
                               struct sb_error *err);

/* The same, for a row that the caller has in hand. */
enum sb_status sb_access_rule_admit(const struct sb_access_rule *rule,
                                    const struct sb_entity *caller, struct sb_error *err);

bool sb_has_rank(const struct sb_entity *principal, enum sb_rank rank);

/* SB_FORBIDDEN without it. `what` ends the sentence "only an operator may". */
enum sb_status sb_need_rank(const struct sb_entity *principal, enum sb_rank rank, const char *what,
                            struct sb_error *err);

#endif
