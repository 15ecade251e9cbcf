#include "routing/access/access_rule.h"

#include <stdio.h>
#include <string.h>

enum { QUIET, AUDITED };

/* Nothing that an operator or a viewer may do reads an event, loses one, or sends it elsewhere. */
static const struct sb_access_rule access_rules[] = {
    {SB_INTERFACE_PLATFORM, "CreateTopic", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetTopic", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeleteTopic", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "AddHold", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReleaseHold", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "AddRule", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetRule", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeleteRule", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "PurgeTopic", SB_ONLY, SB_TREE_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ListTopics", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetTopic", SB_ONLY, SB_VIEWERS, QUIET},

    {SB_INTERFACE_PLATFORM, "CreateSubscription", SB_PRINCIPALS, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetSubscription", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeleteSubscription", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReinstateSubscription", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DropDeadLetters", SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReportStatus", SB_OWNER_OR, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_PLATFORM, "PauseSubscription", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ResumeSubscription", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetRate", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "Replay", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "RetryDeadLetters", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "BuryDeadLetters", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "TestSubscription", SB_OWNER_OR, SB_OPERATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ListSubscriptions", SB_OWNER_OR, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetSubscription", SB_OWNER_OR, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "ListDeadLetters", SB_OWNER_OR, SB_VIEWERS, QUIET},

    {SB_INTERFACE_PLATFORM, "OpenTail", SB_PRINCIPALS, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReadTail", SB_OWNER_OR, SB_NOBODY, QUIET},
    {SB_INTERFACE_PLATFORM, "CloseTail", SB_OWNER_OR, SB_NOBODY, QUIET},

    {SB_INTERFACE_PLATFORM, "CreatePrincipal", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetPrincipal", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReplaceToken", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "RevokeTokens", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeletePrincipal", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "GetCaller", SB_PRINCIPALS, SB_NOBODY, QUIET},
    {SB_INTERFACE_PLATFORM, "ListPrincipals", SB_ONLY, SB_VIEWERS, QUIET},

    {SB_INTERFACE_PLATFORM, "CreateService", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetService", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeleteService", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ListServices", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetService", SB_ONLY, SB_VIEWERS, QUIET},

    {SB_INTERFACE_PLATFORM, "CreateSource", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetSource", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReplaceSourceSecret", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeleteSource", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ListSources", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetSource", SB_ONLY, SB_VIEWERS, QUIET},

    {SB_INTERFACE_PLATFORM, "AddNode", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "SetNode", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ReplaceNodeToken", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "RevokeNodeTokens", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DeleteNode", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "DropOrphans", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ListNodes", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetNode", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetSummary", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetMatrix", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_PLATFORM, "GetStatus", SB_ONLY, SB_VIEWERS, QUIET},

    {SB_INTERFACE_PLATFORM, "ExportConfiguration", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "ApplyConfiguration", SB_ONLY, SB_ADMINISTRATORS, AUDITED},
    {SB_INTERFACE_PLATFORM, "Explain", SB_ONLY, SB_VIEWERS, QUIET},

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

    {SB_INTERFACE_HTTP, "POST /topics/*", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "POST /services/*", SB_PRINCIPALS, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "GET /subscriptions/*", SB_OWNER_OR, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "POST /subscriptions/*", SB_OWNER_OR, SB_ADMINISTRATORS, QUIET},
    {SB_INTERFACE_HTTP, "GET /metrics", SB_ONLY, SB_VIEWERS, QUIET},
    {SB_INTERFACE_HTTP, "POST /in/*", SB_BY_SECRET, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/routing/push", SB_CHILDREN, SB_NOBODY, QUIET},
    {SB_INTERFACE_HTTP, "POST /soap/routing/pull", SB_CHILDREN, SB_NOBODY, QUIET},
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
    for (*out = access_rules; *out < access_rules + SB_COUNT(access_rules); ++*out)
        if ((*out)->interface == interface && strcmp((*out)->name, name) == 0)
            return SB_OK;
    *out = NULL;
    return sb_fail(err, SB_FORBIDDEN, "nobody may call %s, which the table of permits lacks", name);
}

enum sb_status sb_access_check(enum sb_interface interface, const char *name,
                               const struct sb_entity *caller, const struct sb_access_rule **out,
                               struct sb_error *err)
{
    char what[2 * SB_NAME_MAX];

    SB_TRY(sb_access_rule_find(interface, name, out, err));
    if (caller->kind != ((*out)->who == SB_CHILDREN ? SB_NODE : SB_PRINCIPAL))
        return sb_fail(err, SB_FORBIDDEN, "a %s may not call %s", sb_kind_names[caller->kind],
                       name);
    if ((*out)->who != SB_ONLY)
        return SB_OK;
    snprintf(what, sizeof what, "call %s", name);
    return sb_need_rank(caller, (*out)->rank, what, err);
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
