#include "routing/access/access_rule.h"

#include <stdio.h>
#include <string.h>

enum { QUIET, AUDITED };

/* Nothing that an operator or a viewer may do reads an event, loses one, or sends it elsewhere. */
static const struct sb_access_rule rules[] = {
    {SB_INTERFACE_BROKER, "Notify", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_BROKER, "GetCurrentMessage", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_BROKER, "Subscribe", SB_PRINCIPALS, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "CreatePullPoint", SB_PRINCIPALS, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "RegisterPublisher", SB_PRINCIPALS, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "PauseSubscription", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_BROKER, "ResumeSubscription", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_BROKER, "Renew", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "Unsubscribe", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "DestroyPullPoint", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "DestroyRegistration", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_BROKER, "GetMessages", SB_OWNER_OR, SB_ADMINISTRATORS, QUIET},

    {SB_INTERFACE_ROUTING, "Poll", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_ROUTING, "Lookup", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_ROUTING, "Run", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_ROUTING, "Answer", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_ROUTING, "Locate", SB_CHILDREN, SB_NOBODY, QUIET},

    {SB_INTERFACE_HTTP, "POST /topics/*", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "POST /services/*", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "GET /services/*", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "GET /subscriptions/*", SB_OWNER_OR, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "POST /subscriptions/*", SB_OWNER_OR, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "GET /metrics", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_HTTP, "POST /in/*", SB_BY_SECRET, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /sign-on/*", SB_BY_SECRET, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/routing/join", SB_BY_SECRET, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/routing/push", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /soap/routing/calls", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/routing/pull", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /soap/routing/alive", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/platform", SB_BY_OPERATION, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/broker", SB_BY_OPERATION, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/broker/*", SB_BY_OPERATION, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/routing", SB_BY_OPERATION, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /soap/*", SB_ANYONE, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /healthz", SB_ANYONE, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /readyz", SB_ANYONE, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /generation", SB_ANYONE, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /console/*", SB_ANYONE, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "GET /", SB_ANYONE, SB_NOBODY, QUIET},
};

enum sb_status sb_access_rule_find(enum sb_interface interface, const char *name,
                                   const struct sb_access_rule **out, struct sb_error *err)
{
    for (*out = rules; *out < rules + SB_COUNT(rules); ++*out)
        if ((*out)->interface == interface && strcmp((*out)->name, name) == 0)
            return SB_OK;
    *out = NULL;
    return sb_fail(err, SB_FORBIDDEN, "nobody may call %s, which has no access rule", name);
}

enum sb_status sb_access_check(enum sb_interface interface, const char *name,
                               const struct sb_entity *caller, const struct sb_access_rule **out,
                               struct sb_error *err)
{
    SB_TRY(sb_access_rule_find(interface, name, out, err));
    return sb_access_rule_admit(*out, caller, err);
}

enum sb_status sb_access_rule_admit(const struct sb_access_rule *rule,
                                    const struct sb_entity *caller, struct sb_error *err)
{
    char what[2 * SB_NAME_MAX];

    if (caller->kind != (rule->who == SB_CHILDREN ? SB_NODE : SB_PRINCIPAL))
        return sb_fail(err, SB_FORBIDDEN, "a %s may not call %s", sb_kind_names[caller->kind],
                       rule->name);
    if (rule->who != SB_ONLY)
        return SB_OK;
    snprintf(what, sizeof what, "call %s", rule->name);
    return sb_need_rank(caller, rule->rank, what, err);
}

bool sb_has_rank(const struct sb_entity *principal, enum sb_rank rank)
{
    static const unsigned ranks[] = {[SB_ROLE_PLAIN] = 0,
                                     [SB_ROLE_VIEWER] = SB_VIEWERS,
                                     [SB_ROLE_OPERATOR] = SB_OPERATORS,
                                     [SB_ROLE_LOCAL] = SB_ADMINISTRATORS,
                                     [SB_ROLE_ADMINISTRATOR] = SB_TREE_ADMINISTRATORS};

    return ranks[principal->principal.role] >= rank;
}

enum sb_status sb_need_rank(const struct sb_entity *principal, enum sb_rank rank, const char *what,
                            struct sb_error *err)
{
    static const char *const holders[] = {[SB_VIEWERS] = "an administrator, operator or viewer",
                                          [SB_OPERATORS] = "an administrator or operator",
                                          [SB_ADMINISTRATORS] = "an administrator",
                                          [SB_TREE_ADMINISTRATORS] = "an administrator of the tree",
                                          [SB_NOBODY] = "its owner"};

    if (sb_has_rank(principal, rank))
        return SB_OK;
    return sb_fail(err, SB_FORBIDDEN, "only %s may %s, and \"%s\" is not one", holders[rank], what,
                   principal->name);
}
