#include "routing/model/capability.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "routing/model/options.h"

static bool has_revocations(const struct sb_entity *entity)
{
    return entity->revoked.count > 0;
}

static bool has_source_ca(const struct sb_entity *entity)
{
    return entity->kind == SB_SOURCE && entity->source.producer.texts[SB_PRODUCER_CA];
}

static bool has_creation_time(const struct sb_entity *entity)
{
    return entity->kind == SB_SUBSCRIPTION && entity->subscription.created;
}

static bool has_former_nodes(const struct sb_entity *entity)
{
    return entity->kind == SB_NODE && entity->node.former_nodes.count;
}

/* The names are sent and stored, so they are fixed. */
static const struct capability {
    const char *name;
    bool (*is_used_by)(const struct sb_entity *entity); /* NULL if no entity uses it. */
    bool required;                                      /* Else an older node may ignore it. */
    enum sb_scope scope;
} capabilities[] = {
    {SB_CAN_FORWARD},
    {SB_CAN_READ_MASKS},
    {"revocations", has_revocations},
    {"catch-up", has_creation_time},
    {"former-nodes", has_former_nodes},
    {"source-ca", has_source_ca, true, SB_AT_HOME},
};

static bool is_used(const struct capability *capability, const struct sb_entity *entity)
{
    return capability->is_used_by && capability->is_used_by(entity);
}

struct sb_strings sb_capabilities(void)
{
    struct sb_strings names = {0};

    for (size_t i = 0; i < SB_COUNT(capabilities); i++)
        sb_strings_add(&names, capabilities[i].name);
    return names;
}

bool sb_capability_is_known(const char *name)
{
    for (size_t i = 0; i < SB_COUNT(capabilities); i++)
        if (strcmp(capabilities[i].name, name) == 0)
            return true;
    return false;
}

struct sb_strings sb_entity_requires(const struct sb_entity *entity, enum sb_scope scope)
{
    struct sb_strings names = {0};

    if (entity->received)
        return sb_strings_copy(&entity->received->required[scope]);
    for (size_t i = 0; i < SB_COUNT(capabilities); i++)
        if (capabilities[i].required && capabilities[i].scope == scope &&
            is_used(&capabilities[i], entity))
            sb_strings_add(&names, capabilities[i].name);
    return names;
}

bool sb_entity_is_extended(const struct sb_entity *entity)
{
    bool extended = entity->received != NULL;

    for (size_t i = 0; i < SB_COUNT(capabilities) && !extended; i++)
        extended = is_used(&capabilities[i], entity);
    return extended;
}

enum sb_status sb_entity_need_support(const struct sb_entity *entity, enum sb_scope scope,
                                      struct sb_error *err)
{
    const char *why = sb_entity_unsupported(entity, SB_EVERYWHERE);

    if (!why)
        why = sb_entity_unsupported(entity, scope);
    if (!why)
        return SB_OK;
    return sb_fail(err, SB_UNAVAILABLE,
                   "this node must be upgraded before it can use %s \"%s\": %s",
                   sb_entity_kind_name(entity), entity->name, why);
}

void sb_subscription_disable(struct sb_subscription *subscription, bool partial)
{
    free(subscription->url);
    free(subscription->reference);
    sb_strings_free(&subscription->headers);
    sb_options_unref(subscription->options);
    subscription->options = NULL;
    subscription->reference = NULL;
    subscription->format = SB_FORMAT_NDJSON;

    /* Without a URL, its home would keep no events for it. */
    subscription->url = partial || subscription->tail_subscription ? NULL : sb_strdup(SB_PULL);
    subscription->suspended |= subscription->url != NULL;
}
