#include "routing/tree/legacy.h"

#include <stdlib.h>

#include "routing/access/acl.h"
#include "routing/model/capability.h"
#include "routing/model/field_body.h"
#include "routing/model/group.h"
#include "routing/transform/rules.h"

/* No revision that a root draws has this bit. */
#define REDUCED (UINT64_C(1) << 63)

/* The node shows this name where the publishers were. */
#define UPGRADE_HINT "_upgrade-this-node"

static const char schema_of_nothing[] = "<schema xmlns='http://www.w3.org/2001/XMLSchema'>"
                                        "<element name='" UPGRADE_HINT "' abstract='true'/>"
                                        "</schema>";

static bool needs_capability(const struct sb_entity *entity, enum sb_scope scope)
{
    struct sb_strings required = sb_entity_requires(entity, scope);
    bool needs = required.count || sb_entity_unsupported(entity, scope);

    sb_strings_free(&required);
    return needs;
}

/* A parent still takes the events of former publishers from its children. No list binds an
 * administrator, whom the schema refuses. */
static void close_topic(struct sb_topic *topic)
{
    struct sb_strings listed = topic->publishers;
    struct sb_error err;

    topic->publishers = (struct sb_strings){0};
    sb_strings_add(&topic->publishers, UPGRADE_HINT);
    for (size_t i = 0; i < listed.count; i++)
        sb_strings_add(sb_acl_node(listed.items[i]) ? &topic->publishers
                                                    : &topic->former_publishers,
                       listed.items[i]);
    sb_strings_free(&listed);
    sb_rules_free(&topic->rules);
    sb_xsd_unref(topic->xsd);
    SB_ASSERT(sb_xsd_compile(schema_of_nothing, &topic->xsd, &err) == SB_OK);
}

static void drop_added_settings(struct sb_strings *settings)
{
    struct sb_strings known = {0};

    for (size_t i = 0; i < settings->count; i++)
        if (!sb_setting_is_addition(settings->items[i]))
            sb_strings_add(&known, settings->items[i]);
    sb_strings_free(settings);
    *settings = known;
}

/* The node would take a group's entries for principals. The group's own entry becomes a node too,
 * so that the ACL still lists nodes if the group is empty, and admits the group as a home. */
static void list_groups_as_nodes(struct sb_strings *acl)
{
    for (size_t i = 0; i < acl->count; i++) {
        struct sb_buf entry = {0};

        if (!sb_group_named(acl->items[i]))
            continue;
        sb_buf_printf(&entry, "node:%s", sb_acl_node(acl->items[i]));
        free(acl->items[i]);
        acl->items[i] = sb_buf_text(&entry);
    }
}

static void resolve_groups(struct sb_entity *copy)
{
    for (const struct sb_field *field = sb_fields_of(copy->kind); field->name; field++)
        if (field->flags & SB_FIELD_ACL)
            list_groups_as_nodes((void *)((char *)copy + field->offset));
    if (copy->kind == SB_NODE) {
        struct sb_strings settings = sb_node_settings(copy);

        sb_strings_free(&copy->node.settings);
        copy->node.settings = settings;
    }
}

/* A copy without tokens is marked as partial, so that no node takes them for revoked. */
static void fail_closed(struct sb_entity *copy, bool everywhere)
{
    switch (copy->kind) {
    case SB_TOPIC:
        close_topic(&copy->topic);
        break;
    case SB_SUBSCRIPTION:
        sb_subscription_disable(copy);
        if (everywhere) {
            sb_filter_unref(copy->subscription.filter);
            copy->subscription.filter = NULL;
        }
        break;
    case SB_SERVICE:
        sb_strings_free(&copy->service.urls);
        if (everywhere)
            sb_strings_free(&copy->service.actions);
        else if (copy->service.actions.count == 0) /* By which it forwards a newer node's calls. */
            sb_strings_add(&copy->service.actions, SB_ANY_ACTION);
        break;
    case SB_PRINCIPAL:
    case SB_SOURCE:
        copy->partial = true;
        sb_fields_clear(sb_fields_of(copy->kind), copy, SB_FIELD_WITHHELD);
        break;
    case SB_NODE: /* It must stay connected, to be given the whole of its entity later. */
        drop_added_settings(&copy->node.settings);
        break;
    case SB_GROUP:
    case SB_JOIN_TOKEN:
    case SB_UNKNOWN_KIND:
        break;
    }
}

const struct sb_entity *sb_legacy_copy(const struct sb_entity *entity)
{
    if (entity->kind == SB_UNKNOWN_KIND)
        return NULL;
    if (!sb_entity_is_extended(entity))
        return sb_entity_ref(entity);

    struct sb_entity *copy = sb_entity_copy(entity);
    bool everywhere = needs_capability(entity, SB_EVERYWHERE);

    resolve_groups(copy);
    if (!entity->deleted && (everywhere || needs_capability(entity, SB_AT_HOME)))
        fail_closed(copy, everywhere);
    copy->revision |= REDUCED;
    sb_received_free(copy->received);
    copy->received = NULL;
    free(copy->revoked.items);
    copy->revoked = (struct sb_revocations){0};
    if (copy->kind == SB_NODE && !copy->deleted)
        copy->node.attachment = (struct sb_attachment){0};
    sb_entity_drop_additions(copy);
    return copy;
}

void sb_legacy_convert(struct sb_entities *entities)
{
    size_t kept = 0;

    for (size_t i = 0; i < entities->count; i++) {
        const struct sb_entity *copy = sb_legacy_copy(entities->items[i]);

        sb_entity_unref(entities->items[i]);
        if (copy)
            entities->items[kept++] = copy;
    }
    entities->count = kept;
}

uint64_t sb_legacy_true_revision(uint64_t revision)
{
    return revision & ~REDUCED;
}
