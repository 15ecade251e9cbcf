#include "api/config/fields.h"

#include <inttypes.h>

#include "api/config/entry.h"
#include "api/platform/url.h"
#include "base/clock.h"
#include "base/text.h"
#include "content/xml/xml.h"
#include "routing/access/acl.h"
#include "routing/access/token.h"
#include "routing/match/path.h"
#include "routing/model/destination.h"

const char *sb_config_text(const json_t *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(entry, key));

    return text ? text : "";
}

json_t *sb_config_list(const struct sb_strings *strings)
{
    json_t *list = json_array();

    for (size_t i = 0; i < strings->count; i++)
        json_array_append_new(list, json_string(strings->items[i]));
    return list;
}

bool sb_config_has_item(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

static bool exists(const struct sb_change *at, enum sb_kind kind, const char *name)
{
    const struct sb_entity *entity = sb_table_find(at->table, kind, name);

    sb_entity_unref(entity);
    return entity || (kind == SB_NODE && strcmp(name, at->self) == 0);
}

/* Values that are not simply a member. */

static json_t *get_id(struct sb_change *at, const void *item)
{
    const struct sb_entity *entity = item;

    /* The home makes up a producer's secret anew, and tells it. */
    if (entity->kind == SB_SOURCE && entity->source.producer.texts[SB_PRODUCER_URL])
        return NULL;
    return json_sprintf("%016" PRIx64, entity->id);
}

static json_t *get_hashes(struct sb_change *at, const void *item)
{
    const struct sb_entity *entity = item;
    const struct sb_tokens *tokens = sb_tokens_of(entity);
    char time[SB_TIME_TEXT];

    if (entity->kind == SB_SOURCE && entity->source.producer.texts[SB_PRODUCER_URL])
        return NULL;

    json_t *list = json_array();
    for (const struct sb_token *token = tokens->items; token < tokens->items + tokens->count;
         token++)
        json_array_append_new(list, token->expires
                                        ? json_sprintf("%s until %s", token->hash,
                                                       sb_time_format(token->expires, time))
                                        : json_string(token->hash));
    return list;
}

static json_t *get_settings(struct sb_change *at, const void *item)
{
    const struct sb_strings *settings = &((const struct sb_entity *)item)->node.settings;
    json_t *pairs = json_object();

    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i];
        size_t len = strcspn(setting, "=");

        json_object_setn_new(pairs, setting, len, json_string(setting + len + 1));
    }
    return pairs;
}

static json_t *get_schema(struct sb_change *at, const void *item)
{
    return json_string(sb_xsd_text(((const struct sb_entity *)item)->topic.xsd));
}

static json_t *get_rules(struct sb_change *at, const void *item)
{
    const struct sb_rules *rules = &((const struct sb_entity *)item)->topic.rules;
    json_t *list = json_array();

    for (const struct sb_rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        json_array_append_new(list,
                              sb_config_describe(at, &sb_config_rule_shape, rule, rule->name));
    return list;
}

static json_t *get_rule_where(struct sb_change *at, const void *item)
{
    return json_string(sb_filter_where(((const struct sb_rule *)item)->filter));
}

static json_t *get_rule_xpath(struct sb_change *at, const void *item)
{
    return json_string(sb_filter_xpath(((const struct sb_rule *)item)->filter));
}

static json_t *get_rule_priority(struct sb_change *at, const void *item)
{
    return json_string(sb_rule_priority(item));
}

static json_t *get_rule_keep(struct sb_change *at, const void *item)
{
    struct sb_strings keep = sb_rule_keep(item);
    json_t *list = sb_config_list(&keep);

    sb_strings_free(&keep);
    return list;
}

static json_t *get_actions(struct sb_change *at, const void *item)
{
    const struct sb_service *service = &((const struct sb_entity *)item)->service;
    json_t *pairs = json_object();

    for (size_t i = 0; i < service->urls.count; i++)
        json_object_set_new(pairs, service->actions.items[i], json_string(service->urls.items[i]));
    return pairs;
}

static const struct sb_subscription *wish_of(const void *item)
{
    return &((const struct sb_entity *)item)->subscription;
}

static json_t *get_expression(struct sb_change *at, const void *item)
{
    return json_string(sb_expression_text(wish_of(item)->expression));
}

static json_t *get_where(struct sb_change *at, const void *item)
{
    return json_string(sb_filter_where(wish_of(item)->filter));
}

static json_t *get_xpath(struct sb_change *at, const void *item)
{
    return json_string(sb_filter_xpath(wish_of(item)->filter));
}

static json_t *get_headers(struct sb_change *at, const void *item)
{
    const struct sb_strings *headers = &wish_of(item)->headers;
    struct sb_buf lines = {0};

    for (size_t i = 0; i < headers->count; i++)
        sb_buf_printf(&lines, "%s\n", headers->items[i]);

    json_t *text = json_string(sb_buf_text(&lines));
    sb_buf_free(&lines);
    return text;
}

/* Usual values that depend on others. */

static const char *the_root(struct sb_change *at, const json_t *entry)
{
    return at->self;
}

static const char *usual_format(struct sb_change *at, const json_t *entry)
{
    struct sb_strings options = {0};

    for (size_t i = 0; i < sb_output_option_count(); i++)
        if (json_object_get(entry, sb_output_option(i)->name))
            sb_strings_add(&options, sb_output_option(i)->name);

    unsigned format = sb_destination_default_format(sb_config_text(entry, "url"), 0, &options);
    sb_strings_free(&options);
    return sb_format_names[format];
}

static const char *usual_on_full(struct sb_change *at, const json_t *entry)
{
    const char *name = sb_config_text(entry, "owner");
    const struct sb_entity *owner =
        sb_table_find(at->table, SB_PRINCIPAL, name[0] ? name : SB_ADMIN);
    bool blocks = owner && owner->principal.role == SB_ROLE_ADMINISTRATOR;

    sb_entity_unref(owner);
    return sb_on_full_names[blocks ? SB_BLOCK : SB_SKIP];
}

static const char *usual_protocol(struct sb_change *at, const json_t *entry)
{
    return sb_source_protocol_names[strcasestr(sb_config_text(entry, "url"), "/onvif")
                                        ? SB_ONVIF
                                        : SB_PLAIN_WSN];
}

/* Checks of one text. */

static enum sb_status check_filter(const char *where, const char *xpath, struct sb_error *err)
{
    const struct sb_filter *filter = NULL;
    enum sb_status status = sb_filter_compile(where, xpath, &filter, err);

    sb_filter_unref(filter);
    return status;
}

static enum sb_status check_where(const char *text, struct sb_error *err)
{
    return check_filter(text, NULL, err);
}

static enum sb_status check_xpath(const char *text, struct sb_error *err)
{
    return check_filter(NULL, text, err);
}

static enum sb_status check_expression(const char *text, struct sb_error *err)
{
    struct sb_expression *expression = NULL;
    enum sb_status status = sb_expression_parse(text, &expression, err);

    sb_expression_free(expression);
    return status;
}

static enum sb_status skip_element(void *arg, struct sb_xml *xml,
                                   const struct sb_xml_element *element, struct sb_error *err)
{
    return SB_OK;
}

/* It goes into each envelope as it is. */
static enum sb_status check_reference(const char *text, struct sb_error *err)
{
    static const struct sb_xml_handler handler = {.start = skip_element};
    struct sb_buf header = {0};

    sb_buf_printf(&header, "<Header>%s</Header>", text);

    bool sound = sb_xml_parse(sb_buf_bytes(&header), &handler, err) == SB_OK;
    sb_buf_free(&header);
    return sound ? SB_OK : sb_fail(err, SB_INVALID, "it must be XML elements that stand alone");
}

/* Secrets in URLs: whatever `show` would mask. */

static bool url_hides(const char *url)
{
    return !sb_endpoint_is_shown_as(url, url);
}

/* What a field names. */

static enum sb_status acl_resolves(struct sb_change *at, const struct sb_entity *entity,
                                   const json_t *value, struct sb_error *err)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *name = json_string_value(json_array_get(value, i)), *node = sb_acl_node(name);
        enum sb_kind kind = node ? SB_NODE : SB_PRINCIPAL;

        if (!exists(at, kind, node ? node : name))
            return sb_table_unknown(at->table, kind, node ? node : name, true, err);
    }
    return SB_OK;
}

static enum sb_status expression_resolves(struct sb_change *at, const struct sb_entity *entity,
                                          const json_t *value, struct sb_error *err)
{
    return sb_change_check_reader(at, &entity->subscription, err);
}

static enum sb_status path_resolves(struct sb_change *at, const struct sb_entity *entity,
                                    const json_t *value, struct sb_error *err)
{
    char topic[SB_PATH_MAX + 1];

    sb_text_copy(topic, sizeof topic, sb_path_topic(entity->source.path));
    return exists(at, SB_TOPIC, topic) ? SB_OK
                                       : sb_table_unknown(at->table, SB_TOPIC, topic, true, err);
}

static enum sb_status publisher_resolves(struct sb_change *at, const struct sb_entity *entity,
                                         const json_t *value, struct sb_error *err)
{
    return path_resolves(at, entity, value, err) == SB_OK
               ? sb_change_check_publisher(at, &entity->source, err)
               : SB_OK;
}

/* The table. */

/* clang-format off */
#define IN(path)                                                                                   \
    .member = offsetof(struct sb_entity, path),                                                    \
    .storage = _Generic(&((struct sb_entity *)0)->path,                                            \
                        char (*)[SB_NAME_MAX + 1]: SB_IN_CHARS,                                    \
                        char **: SB_IN_POINTER,                                                    \
                        bool *: SB_IN_BOOL,                                                        \
                        uint32_t *: SB_IN_32_BITS,                                                 \
                        uint64_t *: SB_IN_64_BITS,                                                 \
                        struct sb_strings *: SB_IN_STRINGS)
#define TO(kind, path) .request_member = offsetof(struct sb_##kind##_request, path)
#define BOTH(kind, path) IN(kind.path), TO(kind, path)
#define PRODUCER_TEXT(which) IN(source.producer.texts[which]), TO(source, texts[which])

#define TEXT(key, flags) key, SB_CONFIG_TEXT, flags
#define CHOICE(key, flags, names) key, SB_CONFIG_CHOICE, flags, names
#define SWITCH(key, flags) key, SB_CONFIG_BOOLEAN, flags, .usual = "false"
#define AMOUNT(key, type, text) key, SB_CONFIG_##type, .usual = text
#define LIST(key, flags) key, SB_CONFIG_LIST, flags
#define ACL(key) LIST(key, SB_CONFIG_ACL), .resolves = acl_resolves
#define SECRET (SB_CONFIG_FILED | SB_CONFIG_SECRET)

#define DANGLING {SWITCH(SB_CONFIG_DANGLING, SB_CONFIG_INITIAL)}
#define IDENTITY {TEXT("id", SB_CONFIG_INITIAL), .get = get_id},                                   \
                 {LIST("token-hashes", SB_CONFIG_INITIAL), .get = get_hashes}

static const struct sb_config_field principal_fields[] = {
    {CHOICE("role", 0, sb_given_role_names), BOTH(principal, role), .usual = "plain"},
    {LIST("certificates", 0), BOTH(principal, certificates)},
    {AMOUNT("token-lifetime", DURATION, "0s"), IN(principal.tokens.lifetime)},
    IDENTITY};

static const struct sb_config_field node_fields[] = {
    {TEXT("parent", SB_CONFIG_NODE | SB_CONFIG_FIXED), BOTH(node, parent), .find_usual = the_root},
    {SWITCH("trusted", 0), IN(node.trusted)},
    {"settings", SB_CONFIG_PAIRS, .get = get_settings},
    {AMOUNT("token-lifetime", DURATION, "0s"), IN(node.tokens.lifetime)},
    IDENTITY};

static const struct sb_config_field topic_fields[] = {
    {CHOICE("tier", 0, sb_tier_names), BOTH(topic, tier), .usual = "auto"},
    {ACL("publishers"), BOTH(topic, publishers)},
    {ACL("subscribers"), BOTH(topic, subscribers)},
    {AMOUNT("retention", DURATION, "1d"), BOTH(topic, retention)},
    {AMOUNT("quota", SIZE, "off"), BOTH(topic, quota)},
    {AMOUNT("weight", NUMBER, "1"), BOTH(topic, weight)},
    {LIST("holds", SB_CONFIG_KEPT), BOTH(topic, holds)},
    {"rules", SB_CONFIG_RULES, .get = get_rules},
    {TEXT("schema", SB_CONFIG_FILED), .get = get_schema, TO(topic, schema)},
    DANGLING};

static const struct sb_config_field rule_fields[] = {
    {TEXT("where", 0), .get = get_rule_where, TO(rule, words.where), .check = check_where},
    {TEXT("xpath", 0), .get = get_rule_xpath, TO(rule, words.xpath), .check = check_xpath},
    {CHOICE("priority", 0, sb_priority_names), .get = get_rule_priority, TO(rule, words.priority)},
    {LIST("keep", 0), .get = get_rule_keep, TO(rule, words.keep)}};

static const struct sb_config_field service_fields[] = {
    {"actions", SB_CONFIG_PAIRS, SB_CONFIG_REQUIRED | SB_CONFIG_FILED, .get = get_actions,
     .check = sb_url_check, .hides = url_hides},
    {ACL("callers"), BOTH(service, callers)},
    {TEXT("node", SB_CONFIG_NODE), BOTH(service, node)},
    {AMOUNT("timeout", DURATION, "30s"), BOTH(service, timeout)},
    DANGLING};

static const struct sb_config_field subscription_fields[] = {
    {TEXT("expression", SB_CONFIG_REQUIRED), .get = get_expression, TO(subscription, expression),
     .check = check_expression, .resolves = expression_resolves},
    {TEXT("where", 0), .get = get_where, TO(subscription, where), .check = check_where},
    {TEXT("xpath", 0), .get = get_xpath, TO(subscription, xpath), .check = check_xpath},
    {TEXT("url", SB_CONFIG_REQUIRED | SB_CONFIG_FILED), BOTH(subscription, url),
     .check = sb_url_check_destination, .hides = url_hides},
    {CHOICE("format", 0, sb_format_names), BOTH(subscription, format), .find_usual = usual_format},
    {TEXT("owner", SB_CONFIG_FIXED), IN(subscription.owner_name), TO(subscription, owner),
     .usual = SB_ADMIN},
    {TEXT("home", SB_CONFIG_NODE), BOTH(subscription, home), .find_usual = the_root},
    {CHOICE("tier", 0, sb_tier_names), BOTH(subscription, tier), .usual = "auto"},
    {CHOICE("on-full", 0, sb_on_full_names), BOTH(subscription, on_full),
     .find_usual = usual_on_full},
    {AMOUNT("batch", NUMBER, "1000"), BOTH(subscription, batch)},
    {TEXT("header", SECRET), .get = get_headers},
    {SWITCH("soap12", SB_CONFIG_FIXED), IN(subscription.soap12)},
    {SWITCH("unwrapped", SB_CONFIG_FIXED), IN(subscription.unwrapped)},
    {TEXT("reference", SECRET | SB_CONFIG_FIXED), BOTH(subscription, reference),
     .check = check_reference},
    {SWITCH("suspended", SB_CONFIG_INITIAL), IN(subscription.suspended)},
    DANGLING};

static const struct sb_config_field source_fields[] = {
    {TEXT("path", SB_CONFIG_REQUIRED), BOTH(source, path), .resolves = path_resolves},
    {TEXT("publisher", 0), BOTH(source, publisher), .usual = SB_ADMIN,
     .resolves = publisher_resolves},
    {TEXT("home", SB_CONFIG_NODE), BOTH(source, home), .find_usual = the_root},
    {CHOICE("priority", 0, sb_priority_names), BOTH(source, priority), .usual = "normal"},
    {TEXT("url", SB_CONFIG_FILED), PRODUCER_TEXT(SB_PRODUCER_URL), .check = sb_url_check_producer,
     .hides = url_hides},
    {CHOICE("protocol", SB_CONFIG_PRODUCER, sb_source_protocol_names),
     IN(source.producer.protocol), TO(source, protocol), .find_usual = usual_protocol},
    {CHOICE("mode", SB_CONFIG_PRODUCER, sb_source_mode_names), IN(source.producer.mode),
     TO(source, mode), .usual = "pull"},
    {TEXT("expression", 0), PRODUCER_TEXT(SB_PRODUCER_TOPICS)},
    {TEXT("username", SB_CONFIG_VERBATIM), PRODUCER_TEXT(SB_PRODUCER_USERNAME)},
    {TEXT("password", SECRET | SB_CONFIG_VERBATIM), PRODUCER_TEXT(SB_PRODUCER_PASSWORD)},
    {TEXT("ca", SECRET), PRODUCER_TEXT(SB_PRODUCER_CA)},
    {CHOICE("auth", SB_CONFIG_PRODUCER, sb_source_auth_names), IN(source.producer.auth),
     TO(source, auth), .usual = "digest"},
    {TEXT("callback", SB_CONFIG_FILED), PRODUCER_TEXT(SB_PRODUCER_CALLBACK),
     .check = sb_url_check_producer, .hides = url_hides},
    {AMOUNT("lease", DURATION, "1m"), .flags = SB_CONFIG_PRODUCER, IN(source.producer.lease),
     TO(source, lease)},
    IDENTITY,
    DANGLING};

#define SHAPE(noun, kind)                                                                          \
    #noun, #noun "s", kind, .fields = noun##_fields, .count = SB_COUNT(noun##_fields)
/* clang-format on */

const struct sb_config_shape sb_config_rule_shape = {SHAPE(rule, SB_TOPIC)};
const struct sb_config_shape sb_config_shapes[SB_KINDS] = {
    {SHAPE(principal, SB_PRINCIPAL)},
    {SHAPE(node, SB_NODE)},
    {SHAPE(topic, SB_TOPIC)},
    {SHAPE(service, SB_SERVICE)},
    {SHAPE(subscription, SB_SUBSCRIPTION), .has_options = true},
    {SHAPE(source, SB_SOURCE)}};

bool sb_config_field(const struct sb_config_shape *shape, size_t index, struct sb_config_field *out)
{
    if (index < shape->count) {
        *out = shape->fields[index];
        return true;
    }
    if (!shape->has_options || index - shape->count >= sb_output_option_count())
        return false;

    const struct sb_option *option = sb_output_option(index - shape->count);
    *out = (struct sb_config_field){
        TEXT(option->name, SB_CONFIG_OPTION | (sb_option_is_file(option) ? SECRET : 0)),
        .member = index - shape->count};
    if (option->type == SB_OPTION_URL) {
        out->flags |= SB_CONFIG_FILED;
        out->check = option->check;
        out->hides = url_hides;
    }
    return true;
}
