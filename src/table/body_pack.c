/* body_pack.c - an entity's fields, as JSON. */
#include "routing/model/options.h"
#include "routing/transform/rules.h"
#include "table/body_fields.h"

/* NULL, which fails the json_pack that it is given to, if one of them is not UTF-8. */
static json_t *pack_strings(const struct sb_strings *strings)
{
    json_t *array = json_array();

    for (size_t i = 0; i < strings->count; i++) {
        if (json_array_append_new(array, json_string(strings->items[i])) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *pack_tokens(const struct sb_tokens *tokens)
{
    json_t *items = json_array();

    for (size_t i = 0; i < tokens->count; i++)
        json_array_append_new(items, json_pack("{ss sI}", "hash", tokens->items[i].hash, "expires",
                                               (json_int_t)tokens->items[i].expires));
    return json_pack("{so sI}", "items", items, "lifetime", (json_int_t)tokens->lifetime);
}

static json_t *pack_rules(const struct sb_rules *rules)
{
    json_t *array = json_array();

    for (size_t i = 0; i < rules->count; i++) {
        const struct sb_rule *rule = &rules->items[i];
        struct sb_strings keep = sb_rule_keep(rule);

        json_array_append_new(
            array, json_pack("{ss ss ss ss so}", "name", rule->name, "where",
                             sb_filter_where(rule->filter), "xpath", sb_filter_xpath(rule->filter),
                             "priority", sb_rule_priority(rule), "keep", pack_strings(&keep)));
        sb_strings_free(&keep);
    }
    return array;
}

static json_int_t pack_quota(uint64_t quota)
{
    if (quota == SB_QUOTA_NONE)
        return SB_BODY_QUOTA_NONE;
    return (json_int_t)(quota == SB_BODY_QUOTA_NONE ? SB_BODY_QUOTA_10_GIB : quota);
}

static json_t *pack_topic(const struct sb_topic *topic)
{
    /* clang-format off */
    return json_pack("{ss so so sI sI so sI so ss so}",
                     "tier", sb_tier_names[topic->tier],
                     "publishers", pack_strings(&topic->publishers),
                     "subscribers", pack_strings(&topic->subscribers),
                     "retention", (json_int_t)topic->retention,
                     "quota", pack_quota(topic->quota),
                     "former_publishers", pack_strings(&topic->former_publishers),
                     "weight", (json_int_t)topic->weight,
                     "rules", pack_rules(&topic->rules),
                     "schema", sb_xsd_text(topic->xsd),
                     "holds", pack_strings(&topic->holds));
    /* clang-format on */
}

static json_t *pack_options(const struct sb_options *options)
{
    json_t *object = json_object();

    for (size_t i = 0; i < sb_options_count(options); i++) {
        const struct sb_option_value *value = sb_options_at(options, i);

        if (json_object_set_new(object, value->option->name, json_string(value->text)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *pack_subscription(const struct sb_subscription *sub)
{
    /* clang-format off */
    json_t *body = json_pack("{sb ss ss ss sI ss ss sI sI sI sb ss ss ss ss ss sI sb sb sb ss so so}",
                             "suspended", sub->suspended,
                             "expression", sb_expression_text(sub->expression),
                             "where", sb_filter_where(sub->filter),
                             "xpath", sb_filter_xpath(sub->filter),
                             "owner", (json_int_t)sub->owner,
                             "owner_name", sub->owner_name,
                             "owner_role", sb_role_names[sub->owner_role],
                             "family", (json_int_t)sub->family,
                             "since", (json_int_t)sub->since,
                             "until", (json_int_t)sub->until,
                             "beacon", sub->tail_subscription,
                             "home", sub->home,
                             "tier", sb_tier_names[sub->tier],
                             "on_full", sb_on_full_names[sub->on_full],
                             "url", sub->url ? sub->url : "",
                             "format", sb_format_names[sub->format],
                             "batch", (json_int_t)sub->batch,
                             "soap12", sub->soap12,
                             "unwrapped", sub->unwrapped,
                             "leased", sub->leased,
                             "reference", sub->reference ? sub->reference : "",
                             "headers", pack_strings(&sub->headers),
                             "options", pack_options(sub->options));
    /* clang-format on */
    if (body && sub->created)
        json_object_set_new(body, "created", json_integer(sub->created));
    return body;
}

static json_t *pack_principal(const struct sb_principal *principal)
{
    return json_pack("{ss so so}", "role", sb_role_names[principal->role], "tokens",
                     pack_tokens(&principal->tokens), "certificates",
                     pack_strings(&principal->certificates));
}

static json_t *pack_service(const struct sb_service *service)
{
    return json_pack("{so so so ss sI}", "actions", pack_strings(&service->actions), "urls",
                     pack_strings(&service->urls), "callers", pack_strings(&service->callers),
                     "node", service->node, "timeout", (json_int_t)service->timeout);
}

static json_t *pack_node(const struct sb_node *node)
{
    json_t *body =
        json_pack("{sI ss sb so so ss}", "seal", (json_int_t)node->seal, "parent", node->parent,
                  "trusted", node->trusted, "tokens", pack_tokens(&node->tokens), "settings",
                  pack_strings(&node->settings), "refusal", node->refusal);

    if (body && node->former_nodes.count)
        json_object_set_new(body, "former_nodes", pack_strings(&node->former_nodes));
    return body;
}

/* Takes over both. NULL if the value is. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *pack_source(const struct sb_source *source)
{
    const struct sb_producer *producer = &source->producer;

    /* clang-format off */
    json_t *body = json_pack("{ss ss ss ss so ss ss ss sI}",
                             "path", source->path,
                             "home", source->home,
                             "publisher", source->publisher,
                             "priority", sb_priority_names[source->priority],
                             "tokens", pack_tokens(&source->tokens),
                             "mode", sb_source_mode_names[producer->mode],
                             "protocol", sb_source_protocol_names[producer->protocol],
                             "auth", sb_source_auth_names[producer->auth],
                             "lease", (json_int_t)producer->lease);
    /* clang-format on */
    for (int which = 0; body && which <= SB_PRODUCER_TOKEN; which++)
        body = with(body, sb_producer_text_names[which],
                    json_string(sb_producer_text(producer, which)));
    if (body && producer->texts[SB_PRODUCER_CA])
        body =
            with(body, SB_BODY_SECRETS, json_pack("{ss}", "ca", producer->texts[SB_PRODUCER_CA]));
    return body;
}

json_t *sb_body_pack(const struct sb_entity *entity)
{
    if (entity->deleted)
        return json_object();
    switch (entity->kind) {
    case SB_TOPIC:
        return pack_topic(&entity->topic);
    case SB_SUBSCRIPTION:
        return pack_subscription(&entity->subscription);
    case SB_PRINCIPAL:
        return pack_principal(&entity->principal);
    case SB_SERVICE:
        return pack_service(&entity->service);
    case SB_NODE:
        return pack_node(&entity->node);
    case SB_SOURCE:
        return pack_source(&entity->source);
    case SB_UNKNOWN_KIND:
        break;
    }
    return json_object();
}
