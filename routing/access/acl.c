#include "routing/access/acl.h"

#include "routing/access/access_rule.h"
#include "routing/match/path.h"
#include "routing/model/capability.h"
#include "routing/model/group.h"
#include "routing/model/subchannel.h"

const char *sb_acl_node(const char *entry)
{
    static const char prefix[] = "node:";

    if (sb_group_named(entry))
        return sb_group_entry_member(entry) ? sb_group_entry_member(entry) : entry;
    return strncmp(entry, prefix, strlen(prefix)) == 0 ? entry + strlen(prefix) : NULL;
}

const char *sb_acl_name(const char *entry, enum sb_kind *kind)
{
    const char *group = sb_group_named(entry), *node = sb_acl_node(entry);

    *kind = group ? SB_GROUP : node ? SB_NODE : SB_PRINCIPAL;
    return group ? group : node ? node : entry;
}

enum sb_status sb_acl_check(const struct sb_strings *acl, struct sb_error *err)
{
    if (acl->count > SB_ACL_MAX)
        return sb_fail(err, SB_INVALID, "an ACL may have at most %d entries", SB_ACL_MAX);
    for (size_t i = 0; i < acl->count; i++) {
        enum sb_kind kind;
        const char *name = sb_acl_name(acl->items[i], &kind);

        SB_TRY(sb_name_check(sb_kind_names[kind], name, err));
    }
    return SB_OK;
}

bool sb_acl_admits_principal(const struct sb_strings *acl, const struct sb_entity *principal)
{
    return principal->principal.role == SB_ROLE_ADMINISTRATOR ||
           sb_strings_contain(acl, principal->name);
}

bool sb_acl_admits_node(const struct sb_strings *acl, const char *node)
{
    bool lists_nodes = false;

    for (size_t i = 0; i < acl->count; i++) {
        const char *listed = sb_acl_node(acl->items[i]);

        if (listed && strcmp(listed, node) == 0)
            return true;
        lists_nodes |= listed != NULL;
    }
    return !lists_nodes;
}

bool sb_acl_admits_owner(const struct sb_entity *topic, const struct sb_entity *subscription)
{
    return subscription->subscription.owner_role == SB_ROLE_ADMINISTRATOR ||
           sb_strings_contain(&topic->topic.subscribers, subscription->subscription.owner_name);
}

bool sb_acl_admits_subscription(const struct sb_entity *topic, const struct sb_entity *subscription,
                                const char *node)
{
    return sb_acl_admits_owner(topic, subscription) &&
           sb_acl_admits_node(&topic->topic.subscribers, node);
}

static enum sb_status admit(const struct sb_strings *acl, const char *list,
                            const struct sb_entity *guarded, const struct sb_entity *principal,
                            const char *node, struct sb_error *err)
{
    const char *kind = sb_kind_names[guarded->kind];

    if (principal->principal.role == SB_ROLE_LOCAL)
        return sb_fail(err, SB_FORBIDDEN,
                       "this node's admin.token governs only the node; use the token of one of "
                       "the %s of %s \"%s\"",
                       list, kind, guarded->name);
    if (!sb_acl_admits_principal(acl, principal))
        return sb_fail(err, SB_FORBIDDEN, "\"%s\" is not among the %s of %s \"%s\"",
                       principal->name, list, kind, guarded->name);
    if (node && !sb_acl_admits_node(acl, node))
        return sb_fail(err, SB_FORBIDDEN, "the %s of %s \"%s\" list nodes, but not %s%s", list,
                       kind, guarded->name, sb_group_named(node) ? "" : "node:", node);
    return SB_OK;
}

enum sb_status sb_acl_may_call(const struct sb_entity *service, const struct sb_entity *principal,
                               const char *node, struct sb_error *err)
{
    SB_TRY(admit(&service->service.callers, "callers", service, principal, node, err));
    return sb_entity_need_support(service, SB_EVERYWHERE, err);
}

enum sb_status sb_acl_may_publish(const struct sb_entity *topic, const struct sb_entity *principal,
                                  const char *node, struct sb_error *err)
{
    SB_TRY(admit(&topic->topic.publishers, "publishers", topic, principal, node, err));
    SB_TRY(sb_entity_need_support(principal, SB_AT_HOME, err));
    return sb_entity_need_support(topic, SB_AT_HOME, err);
}

enum sb_status sb_acl_may_subscribe(const struct sb_entity *topic,
                                    const struct sb_entity *principal, const char *node,
                                    struct sb_error *err)
{
    return admit(&topic->topic.subscribers, "subscribers", topic, principal, node, err);
}

enum sb_status sb_acl_may_read_subchannels(const struct sb_expression *expression,
                                           const struct sb_entity *principal, struct sb_error *err)
{
    if (sb_expression_covers(expression, SB_AUDIT_TOPIC))
        SB_TRY(sb_need_rank(principal, SB_ADMINISTRATORS, "read " SB_AUDIT_TOPIC, err));
    if (sb_expression_names_the_node(expression))
        SB_TRY(
            sb_need_rank(principal, SB_VIEWERS, "read " SB_STATUS_TOPIC "/" SB_NODE_ITSELF, err));
    return SB_OK;
}
