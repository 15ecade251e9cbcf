/* body_unpack.c - an entity's fields, from JSON.
 *
 * A newer version may have written a value that this one cannot read. The field then keeps its
 * default, the problem is noted, and reading goes on.
 */
#include "base/alloc.h"
#include "base/text.h"
#include "routing/model/destination.h"
#include "routing/transform/rules.h"
#include "table/body_fields.h"

struct reader {
    const json_t *object;
    struct sb_error *problem; /* Keeps the first. */
};

static void note(struct reader in, const struct sb_error *err)
{
    if (in.problem->status == SB_OK)
        *in.problem = *err;
}

static void need(struct reader in, const char *key, bool sound)
{
    if (!sound && in.problem->status == SB_OK)
        sb_error_set(in.problem, SB_INVALID, "\"%s\" is missing or wrong", key);
}

static struct reader within(struct reader in, const json_t *object)
{
    return (struct reader){object, in.problem};
}

static uint64_t get_number(struct reader in, const char *key, uint64_t otherwise)
{
    const json_t *value = json_object_get(in.object, key);

    need(in, key, json_is_integer(value));
    return json_is_integer(value) ? (uint64_t)json_integer_value(value) : otherwise;
}

/* From 1 to `most`. */
static uint64_t get_count(struct reader in, const char *key, uint64_t most)
{
    uint64_t count = get_number(in, key, 1);

    need(in, key, count >= 1 && count <= most);
    return SB_MAX(1, SB_MIN(count, most));
}

static const char *get_text(struct reader in, const char *key)
{
    const char *text = json_string_value(json_object_get(in.object, key));

    need(in, key, text != NULL);
    return text ? text : "";
}

/* NULL in place of an empty one. */
static char *get_copy(struct reader in, const char *key)
{
    const char *text = get_text(in, key);

    return text[0] ? sb_strdup(text) : NULL;
}

static void copy_text(struct reader in, const char *key, char *out, size_t size)
{
    need(in, key, sb_text_copy(out, size, sb_bytes_of(get_text(in, key))));
}

static bool is_set(struct reader in, const char *key)
{
    return json_is_true(json_object_get(in.object, key));
}

static int get_choice(struct reader in, const char *key, const char *const *names, int otherwise)
{
    struct sb_error err;
    int choice = 0;

    if (sb_text_choose(key, get_text(in, key), names, &choice, &err) == SB_OK)
        return choice;
    note(in, &err);
    return otherwise;
}

static struct sb_strings get_strings(struct reader in, const char *key)
{
    const json_t *array = json_object_get(in.object, key);
    struct sb_strings strings = {0};

    need(in, key, json_is_array(array));
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));

        need(in, key, text != NULL);
        if (text)
            sb_strings_add(&strings, text);
    }
    return strings;
}

static void get_tokens(struct reader in, struct sb_tokens *out)
{
    const json_t *tokens = json_object_get(in.object, "tokens");
    const json_t *items = json_object_get(tokens, "items");

    need(in, "tokens", json_is_array(items) && json_array_size(items) <= SB_TOKENS_MAX);
    for (; out->count < SB_MIN(json_array_size(items), SB_TOKENS_MAX); out->count++) {
        struct reader item = within(in, json_array_get(items, out->count));
        struct sb_token *token = &out->items[out->count];

        copy_text(item, "hash", token->hash, sizeof token->hash);
        token->expires = (int64_t)get_number(item, "expires", 1);
    }
    out->lifetime = get_number(within(in, tokens), "lifetime", 0);
}

static void unpack_rule(struct reader in, struct sb_rules *rules)
{
    struct sb_strings keep = get_strings(in, "keep");
    struct sb_rule_words words = {.keep = &keep};
    struct sb_rule rule = {0};
    struct sb_error err;

    copy_text(in, "name", rule.name, sizeof rule.name);
    words.where = get_text(in, "where");
    words.xpath = get_text(in, "xpath");
    words.priority = get_text(in, "priority");
    if (sb_rule_set(&rule, &words, &err) == SB_OK) {
        SB_PUSH(rules->items, rules->count, rule);
    } else {
        sb_error_wrap(&err, "rule \"%s\"", rule.name);
        note(in, &err);
        sb_filter_unref(rule.filter);
    }
    sb_strings_free(&keep);
}

static uint64_t get_quota(struct reader in)
{
    uint64_t quota = get_number(in, "quota", SB_BODY_QUOTA_NONE);

    if (quota == SB_BODY_QUOTA_NONE)
        return SB_QUOTA_NONE;
    return quota == SB_BODY_QUOTA_10_GIB ? 10 * SB_GIB : quota;
}

static void unpack_topic(struct reader in, struct sb_topic *topic)
{
    const json_t *rules = json_object_get(in.object, "rules");
    struct sb_error err;

    topic->tier = get_choice(in, "tier", sb_tier_names, topic->tier);
    topic->publishers = get_strings(in, "publishers");
    topic->subscribers = get_strings(in, "subscribers");
    topic->former_publishers = get_strings(in, "former_publishers");
    topic->retention = get_number(in, "retention", topic->retention);
    topic->quota = get_quota(in);
    topic->weight = get_count(in, "weight", SB_WEIGHT_MAX);
    topic->holds = get_strings(in, "holds");
    for (size_t i = 0; i < json_array_size(rules); i++)
        unpack_rule(within(in, json_array_get(rules, i)), &topic->rules);

    const char *schema = get_text(in, "schema");
    if (schema[0] && sb_xsd_compile(schema, &topic->xsd, &err) != SB_OK)
        note(in, &err);
}

static void unpack_options(struct reader in, struct sb_subscription *sub)
{
    struct sb_strings names = {0}, values = {0};
    struct sb_error err;

    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const char *name = sb_output_option(i)->name;
        const char *text = json_string_value(json_object_get(in.object, name));

        if (text) {
            sb_strings_add(&names, name);
            sb_strings_add(&values, text);
        }
    }
    if (sb_destination_set_options(sub, &names, &values, &err) != SB_OK)
        note(in, &err);
    sb_strings_free(&names);
    sb_strings_free(&values);
}

static void unpack_destination(struct reader in, struct sb_subscription *sub)
{
    sub->url = get_copy(in, "url");
    sub->format = get_choice(in, "format", sb_format_names, sub->format);
    sub->batch = (uint32_t)get_count(in, "batch", SB_BATCH_MAX);
    sub->reference = get_copy(in, "reference");
    sub->soap12 = is_set(in, "soap12");
    sub->unwrapped = is_set(in, "unwrapped");
    sub->leased = is_set(in, "leased");
    sub->headers = get_strings(in, "headers");
    unpack_options(within(in, json_object_get(in.object, "options")), sub);
}

/* What cannot be read is taken to match everything, so that no event misses its home. */
static void unpack_selection(struct reader in, struct sb_subscription *sub)
{
    struct sb_error err;

    if (sb_expression_parse(get_text(in, "expression"), &sub->expression, &err) != SB_OK) {
        note(in, &err);
        SB_ASSERT(sb_expression_parse("*//.", &sub->expression, &err) == SB_OK);
    }

    const char *where = get_text(in, "where"), *xpath = get_text(in, "xpath");
    if (sb_filter_compile(where, xpath, &sub->filter, &err) != SB_OK)
        note(in, &err);
}

static void unpack_subscription(struct reader in, struct sb_subscription *sub)
{
    unpack_selection(in, sub);
    sub->owner = get_number(in, "owner", 0);
    copy_text(in, "owner_name", sub->owner_name, sizeof sub->owner_name);
    sub->owner_role = get_choice(in, "owner_role", sb_role_names, SB_ROLE_PLAIN);
    sub->family = get_number(in, "family", sub->family);
    sub->since = get_number(in, "since", 0);
    sub->until = get_number(in, "until", 0);
    if (json_object_get(in.object, "created"))
        sub->created = (int64_t)get_number(in, "created", 0);
    copy_text(in, "home", sub->home, sizeof sub->home);
    sub->tier = get_choice(in, "tier", sb_tier_names, sub->tier);
    sub->on_full = get_choice(in, "on_full", sb_on_full_names, SB_BLOCK);
    sub->suspended = is_set(in, "suspended");
    sub->tail_subscription = is_set(in, "beacon");
}

static void unpack_principal(struct reader in, struct sb_principal *principal)
{
    principal->role = get_choice(in, "role", sb_role_names, SB_ROLE_PLAIN);
    principal->certificates = get_strings(in, "certificates");
    get_tokens(in, &principal->tokens);
}

static void unpack_service(struct reader in, struct reader at_home, struct sb_service *service)
{
    service->actions = get_strings(in, "actions");
    service->callers = get_strings(in, "callers");
    copy_text(in, "node", service->node, sizeof service->node);
    service->timeout = get_number(in, "timeout", service->timeout);
    service->urls = get_strings(at_home, "urls");
    if (service->urls.count && service->urls.count != service->actions.count) {
        need(at_home, "urls", false);
        sb_strings_free(&service->urls);
    }
}

static void unpack_node(struct reader in, struct sb_node *node)
{
    node->trusted = is_set(in, "trusted");
    node->seal = get_number(in, "seal", 0);
    copy_text(in, "parent", node->parent, sizeof node->parent);
    get_tokens(in, &node->tokens);
    node->settings = get_strings(in, "settings");
    if (json_object_get(in.object, "former_nodes"))
        node->former_nodes = get_strings(in, "former_nodes");
    copy_text(in, "refusal", node->refusal, sizeof node->refusal);
}

static void unpack_producer(struct reader in, struct sb_producer *producer)
{
    struct reader secrets = within(in, json_object_get(in.object, SB_BODY_SECRETS));

    for (int which = 0; which <= SB_PRODUCER_TOKEN; which++)
        sb_producer_set(producer, which, get_text(in, sb_producer_text_names[which]));
    if (json_object_get(secrets.object, "ca"))
        sb_producer_set(producer, SB_PRODUCER_CA, get_text(secrets, "ca"));
    producer->mode = get_choice(in, "mode", sb_source_mode_names, 0);
    producer->protocol = get_choice(in, "protocol", sb_source_protocol_names, 0);
    producer->auth = get_choice(in, "auth", sb_source_auth_names, 0);
    producer->lease = get_number(in, "lease", SB_SOURCE_LEASE_DEFAULT);
}

static void unpack_source(struct reader in, struct reader at_home, struct sb_source *source)
{
    source->path = sb_strdup(get_text(in, "path"));
    copy_text(in, "home", source->home, sizeof source->home);
    copy_text(in, "publisher", source->publisher, sizeof source->publisher);
    source->priority = get_choice(in, "priority", sb_priority_names, SB_NORMAL);
    get_tokens(in, &source->tokens);
    unpack_producer(at_home, &source->producer);
}

void sb_body_unpack(const json_t *body, struct sb_entity *entity,
                    struct sb_error problems[SB_SCOPES])
{
    struct reader in = {body, &problems[SB_EVERYWHERE]}, at_home = {body, &problems[SB_AT_HOME]};

    switch (entity->kind) {
    case SB_TOPIC:
        unpack_topic(in, &entity->topic);
        break;
    case SB_SUBSCRIPTION:
        unpack_subscription(in, &entity->subscription);
        unpack_destination(at_home, &entity->subscription);
        break;
    case SB_PRINCIPAL:
        unpack_principal(in, &entity->principal);
        break;
    case SB_SERVICE:
        unpack_service(in, at_home, &entity->service);
        break;
    case SB_NODE:
        unpack_node(in, &entity->node);
        break;
    case SB_SOURCE:
        unpack_source(in, at_home, &entity->source);
        break;
    case SB_UNKNOWN_KIND:
        break;
    }
}
