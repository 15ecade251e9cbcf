/* principal.c - making and deleting principals, and giving them roles. */
#include <string.h>

#include "routing/access/assertion.h"
#include "routing/change/steps.h"

bool sb_change_is_admin(const struct sb_entity *entity)
{
    return entity->kind == SB_PRINCIPAL && strcmp(entity->name, SB_ADMIN) == 0;
}

void sb_change_edit_subscriptions(struct sb_change *change, uint64_t owner)
{
    struct sb_entities all = sb_table_owned_by(change->table, owner);

    for (size_t i = 0; i < all.count; i++)
        sb_change_add(change, sb_entity_copy(all.items[i]));
    sb_entities_free(&all);
}

static enum sb_status set_fields(struct sb_change *change, struct sb_entity *entity,
                                 const json_t *request, struct sb_error *err)
{
    const json_t *certificates = json_object_get(request, "certificates");

    SB_TRY(sb_change_edit_fields(change, entity, request, err));
    if (!certificates)
        return SB_OK;

    struct sb_strings given = sb_strings_from_json(certificates, NULL);
    enum sb_status status = sb_certificates_set(&entity->principal.certificates, &given, err);

    sb_strings_free(&given);
    return status == SB_OK ? SB_OK : sb_error_blame(err, "Certificates");
}

enum sb_status sb_change_create_principal(struct sb_change *change, const json_t *request,
                                          char *token, struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_create(change, SB_PRINCIPAL, sb_request_name(request), &entity, err));
    sb_change_set_defaults(change, entity, request);
    SB_TRY(set_fields(change, entity, request, err));
    return sb_change_issue_first_token(change, entity, request, token, err);
}

void sb_change_pass_on_role(struct sb_change *change, const struct sb_entity *owner,
                            enum sb_role old)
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

enum sb_status sb_change_set_principal(struct sb_change *change, const json_t *request,
                                       struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_PRINCIPAL, sb_request_name(request), &entity, err));
    if (sb_is_person(entity))
        return sb_fail(err, SB_CONFLICT,
                       "\"%s\" uses single sign-on, so its role follows from the setting oidc-role",
                       entity->name);
    if (json_object_get(request, "token-lifetime"))
        return sb_fail(err, SB_INVALID, "only a new token can be given a lifetime");

    enum sb_role old = entity->principal.role;
    SB_TRY(set_fields(change, entity, request, err));
    if (sb_change_is_admin(entity) && entity->principal.certificates.count)
        return sb_fail(err, SB_FORBIDDEN,
                       "\"admin\" cannot be revoked, so it takes no certificate; give one to "
                       "another administrator");
    if (entity->principal.role == old)
        return SB_OK;
    if (sb_change_is_admin(entity))
        return sb_fail_field(err, "Role", SB_FORBIDDEN,
                             "the principal \"admin\" is always an administrator");
    sb_change_pass_on_role(change, entity, old);
    return SB_OK;
}

/* ACLs hold names, so they would admit whoever is given this name next. */
static void hint_at_acls(struct sb_change *change, const char *name)
{
    struct sb_entities all = sb_table_listing(change->table, name);

    for (size_t i = 0; i < all.count; i++)
        sb_change_hint(change,
                       "topic \"%s\" still lists \"%s\", and would admit a new principal of that "
                       "name",
                       all.items[i]->name, name);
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
