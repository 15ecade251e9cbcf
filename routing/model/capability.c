#include "routing/model/capability.h"

#include "base/alloc.h"
#include "routing/model/destination.h"
#include "routing/model/field_body.h"
#include "routing/model/group.h"

static bool has_revocations(const struct sb_entity *entity)
{
    return entity->revoked.count > 0;
}

static bool has_source_ca(const struct sb_entity *entity)
{
    return entity->kind == SB_SOURCE && entity->source.producer.texts[SB_PRODUCER_CA];
}

static bool follows_files(const struct sb_entity *entity)
{
    return entity->kind == SB_SOURCE &&
           sb_source_glob(entity->source.producer.texts[SB_PRODUCER_URL]);
}

static bool is_for_windows(const struct sb_entity *entity)
{
    return entity->kind == SB_SOURCE &&
           sb_url_has_scheme(entity->source.producer.texts[SB_PRODUCER_URL], SB_WEF_URL);
}

static bool has_creation_time(const struct sb_entity *entity)
{
    return entity->kind == SB_SUBSCRIPTION && entity->subscription.created;
}

static bool has_second_parent(const struct sb_entity *entity)
{
    return entity->kind == SB_NODE && (entity->node.fallback[0] || entity->node.attachment.serial);
}

static bool has_former_nodes(const struct sb_entity *entity)
{
    return entity->kind == SB_NODE && entity->node.former_nodes.count;
}

bool sb_setting_is_addition(const char *setting)
{
    return strncmp(setting, "input=", strlen("input=")) == 0;
}

static bool has_added_setting(const struct sb_strings *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        if (sb_setting_is_addition(settings->items[i]))
            return true;
    return false;
}

static bool has_http_inputs(const struct sb_entity *entity)
{
    return entity->kind == SB_NODE && (has_added_setting(&entity->node.settings) ||
                                       has_added_setting(&entity->node.inherited));
}

static bool names_group(const struct sb_strings *acl)
{
    for (size_t i = 0; i < acl->count; i++)
        if (sb_group_named(acl->items[i]))
            return true;
    return false;
}

static bool has_group_in_acl(const struct sb_entity *entity)
{
    if (entity->kind == SB_TOPIC)
        return names_group(&entity->topic.publishers) || names_group(&entity->topic.subscribers);
    return entity->kind == SB_SERVICE && names_group(&entity->service.callers);
}

static bool has_group_as_home(const struct sb_entity *entity)
{
    return (entity->kind == SB_SUBSCRIPTION && sb_group_named(entity->subscription.home)) ||
           (entity->kind == SB_SOURCE && sb_group_named(entity->source.home));
}

static bool has_condition_on_fields(const struct sb_entity *entity)
{
    for (size_t i = 0; entity->kind == SB_TOPIC && i < entity->topic.rules.count; i++)
        if (sb_filter_needs_fields(entity->topic.rules.items[i].filter))
            return true;
    return entity->kind == SB_SUBSCRIPTION && sb_filter_needs_fields(entity->subscription.filter);
}

static bool has_rule_actions(const struct sb_entity *entity)
{
    return entity->kind == SB_TOPIC && sb_rules_have_actions(&entity->topic.rules);
}

static bool has_service_options(const struct sb_entity *entity)
{
    return entity->kind == SB_SERVICE &&
           (sb_entity_has_additions(entity) ||
            sb_strings_contain(&entity->service.actions, SB_ANY_ACTION));
}

static bool has_index_period(const struct sb_entity *entity)
{
    return entity->kind == SB_SUBSCRIPTION &&
           sb_options_find(entity->subscription.options, "index-period");
}

static bool has_wsdl(const struct sb_entity *entity)
{
    return entity->kind == SB_SERVICE && entity->service.wsdl;
}

/* The names are sent and stored, so they are fixed. An output names its own in its descriptor. */
static const struct capability {
    const char *name;
    bool (*is_used_by)(const struct sb_entity *entity); /* NULL if no entity uses it. */
    bool required;                                      /* Else an older node may ignore it. */
    enum sb_scope scope;
} capabilities[] = {
    {SB_CAN_FORWARD},
    {SB_CAN_READ_MASKS},
    {SB_CAN_FILL_VALUES},
    {"index-period", has_index_period},
    {"revocations", has_revocations},
    {"catch-up", has_creation_time},
    {"former-nodes", has_former_nodes},
    {SB_CAN_CHANGE_PARENTS, has_second_parent},
    {"group-acls", has_group_in_acl},
    {"group-homes", has_group_as_home, true, SB_AT_HOME},
    {"http-inputs", has_http_inputs, true, SB_AT_HOME},
    {SB_CAN_USE_FIELDS, has_condition_on_fields, true, SB_EVERYWHERE},
    {SB_CAN_RUN_ACTIONS, has_rule_actions, true, SB_AT_HOME},
    {"service-options", has_service_options, true, SB_AT_HOME},
    {"service-wsdl", has_wsdl, true, SB_EVERYWHERE},
    {"source-ca", has_source_ca, true, SB_AT_HOME},
    {"source-file", follows_files, true, SB_AT_HOME},
    {"source-wef", is_for_windows, true, SB_AT_HOME},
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
    sb_outputs_add_capabilities(&names);
    return names;
}

bool sb_capability_is_known(const char *name)
{
    struct sb_strings names = sb_capabilities();
    bool is_known = sb_strings_contain(&names, name);

    sb_strings_free(&names);
    return is_known;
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
    if (scope == SB_AT_HOME && entity->kind == SB_SUBSCRIPTION)
        sb_outputs_add_requirements(&names, &entity->subscription);
    if (scope == SB_AT_HOME && entity->kind == SB_SOURCE &&
        sb_url_has_scheme(entity->source.producer.texts[SB_PRODUCER_URL], SB_KAFKA_SCHEMES))
        sb_strings_add(&names, SB_CAN_USE_KAFKA);
    return names;
}

bool sb_entity_is_extended(const struct sb_entity *entity)
{
    struct sb_strings at_home = sb_entity_requires(entity, SB_AT_HOME);
    bool extended = entity->received || at_home.count || sb_entity_has_additions(entity);

    sb_strings_free(&at_home);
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

void sb_subscription_disable(struct sb_entity *entity)
{
    struct sb_subscription *subscription = &entity->subscription;

    sb_fields_clear(sb_fields_of(SB_SUBSCRIPTION), entity, SB_FIELD_WITHHELD);
    subscription->format = 0;

    /* Without a URL, its home would keep no events for it. */
    subscription->url =
        entity->partial || subscription->tail_subscription ? NULL : sb_strdup(SB_PULL);
    subscription->suspended |= subscription->url != NULL;
}
