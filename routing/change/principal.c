/* principal.c - making and deleting principals, and giving them roles. */
#include <string.h>

#include "base/text.h"
#include "routing/access/assertion.h"
#include "routing/change/steps.h"

bool sb_change_is_admin(const struct sb_entity *entity)
{
    return entity->kind == SB_PRINCIPAL && strcmp(entity->name, SB_ADMIN) == 0;
}

void sb_change_edit_subscriptions(struct sb_change *change, uint64_t owner)
{
    struct sb_entities all = sb_table_list(change->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->subscription.owner == owner)
            sb_change_add(change, sb_entity_copy(all.items[i]));
    sb_entities_free(&all);
}

static enum sb_status set_fields(struct sb_principal *principal,
                                 const struct sb_principal_request *request, struct sb_error *err)
{
    int role = (int)principal->role;

    if (request->role)
        SB_TRY_FIELD(err, "Role",
                     sb_text_choose("role", request->role, sb_given_role_names, &role, err));
    principal->role = (enum sb_role)role;
    if (request->certificates)
        SB_TRY_FIELD(err, "Certificates",
                     sb_certificates_set(&principal->certificates, request->certificates, err));
    return SB_OK;
}

enum sb_status sb_change_create_principal(struct sb_change *change,
                                          const struct sb_principal_request *request, char *token,
                                          struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_create(change, SB_PRINCIPAL, request->name, &entity, err));
    SB_TRY(set_fields(&entity->principal, request, err));
    return sb_change_issue_token(
        change, entity, (struct sb_token_terms){.lifetime = request->lifetime}, token, err);
}

/* Nodes that lack the principal go by the role that its subscriptions carry. */
static void pass_on_role(struct sb_change *change, const struct sb_entity *owner, enum sb_role old)
{
    size_t first = change->count;

    sb_change_edit_subscriptions(change, owner->id);
    for (size_t i = first; i < change->count; i++)
        change->entities[i]->subscription.owner_role = owner->principal.role;
    if (old == SB_ROLE_ADMINISTRATOR && change->count > first)
        sb_change_hint(change, "its subscriptions now get only the topics that list it, and drop "
                               "what is queued from others");
    if (old == SB_ROLE_PLAIN)
        sb_change_hint(change,
                       "it now signs in only at the root and at trusted nodes; if its token "
                       "has been used elsewhere, rotate it");
}

enum sb_status sb_change_set_principal(struct sb_change *change,
                                       const struct sb_principal_request *request,
                                       struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_PRINCIPAL, request->name, &entity, err));
    if (request->lifetime)
        return sb_fail(err, SB_INVALID, "only a new token can be given a lifetime");

    enum sb_role old = entity->principal.role;
    SB_TRY(set_fields(&entity->principal, request, err));
    if (sb_change_is_admin(entity) && entity->principal.certificates.count)
        return sb_fail(err, SB_FORBIDDEN,
                       "\"admin\" cannot be revoked, so it takes no certificate; give one to "
                       "another administrator");
    if (entity->principal.role == old)
        return SB_OK;
    if (sb_change_is_admin(entity))
        return sb_fail_field(err, "Role", SB_FORBIDDEN,
                             "the principal \"admin\" is always an administrator");
    pass_on_role(change, entity, old);
    return SB_OK;
}

/* ACLs hold names, so they would admit whoever is given this name next. */
static void hint_at_acls(struct sb_change *change, const char *name)
{
    struct sb_entities all = sb_table_list(change->table, SB_TOPIC);

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_topic *topic = &all.items[i]->topic;

        if (sb_strings_contain(&topic->publishers, name) ||
            sb_strings_contain(&topic->subscribers, name))
            sb_change_hint(change,
                           "topic \"%s\" still lists \"%s\", and would admit a new principal of "
                           "that name",
                           all.items[i]->name, name);
    }
    sb_entities_free(&all);
}

enum sb_status sb_change_delete_principal(struct sb_change *change, const char *name,
                                          struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_PRINCIPAL, name, err));
    if (sb_change_is_admin(change->subject))
        return sb_fail(err, SB_FORBIDDEN, "the principal \"admin\" cannot be deleted");

    /* Subscriptions go first, so that none is ever without its owner. */
    sb_change_remove_subscriptions(change, change->subject->id, "");
    hint_at_acls(change, name);
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}
