#include "routing/model/irregular_fields.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "routing/model/destination.h"
#include "routing/model/field_body.h"
#include "routing/model/group.h"
#include "routing/model/table.h"
#include "routing/transform/actions.h"

/* Filters. */

static json_t *get_where(const struct sb_field *field, const void *member)
{
    return json_string_nocheck(sb_filter_where(*(const struct sb_filter *const *)member));
}

static json_t *get_xpath(const struct sb_field *field, const void *member)
{
    return json_string_nocheck(sb_filter_xpath(*(const struct sb_filter *const *)member));
}

static enum sb_status replace_filter(const struct sb_filter **filter, const char *where,
                                     const char *xpath, struct sb_error *err)
{
    const struct sb_filter *compiled = NULL;

    if (strcmp(where, sb_filter_where(*filter)) == 0 &&
        strcmp(xpath, sb_filter_xpath(*filter)) == 0)
        return SB_OK;
    SB_TRY(sb_filter_compile(where, xpath, &compiled, err));
    sb_filter_unref(*filter);
    *filter = compiled;
    return SB_OK;
}

static enum sb_status put_where(const struct sb_field *field, void *member, const json_t *value,
                                struct sb_error *err)
{
    const struct sb_filter **filter = member;

    return replace_filter(filter, json_string_value(value), sb_filter_xpath(*filter), err);
}

static enum sb_status put_xpath(const struct sb_field *field, void *member, const json_t *value,
                                struct sb_error *err)
{
    const struct sb_filter **filter = member;

    return replace_filter(filter, sb_filter_where(*filter), json_string_value(value), err);
}

static void retain_filter(void *member)
{
    sb_filter_ref(*(const struct sb_filter **)member);
}

static void release_filter(void *member)
{
    sb_filter_unref(*(const struct sb_filter **)member);
}

const struct sb_field_accessor sb_where_accessor = {get_where, put_where, retain_filter,
                                                    release_filter};
const struct sb_field_accessor sb_xpath_accessor = {get_xpath, put_xpath};

/* Expressions. */

static json_t *get_expression(const struct sb_field *field, const void *member)
{
    return json_string_nocheck(sb_expression_text(*(struct sb_expression *const *)member));
}

static void release_expression(void *member)
{
    sb_expression_free(*(struct sb_expression **)member);
}

static enum sb_status put_expression(const struct sb_field *field, void *member,
                                     const json_t *value, struct sb_error *err)
{
    struct sb_expression *parsed = NULL;

    SB_TRY(sb_expression_parse(json_string_value(value), &parsed, err));
    release_expression(member);
    *(struct sb_expression **)member = parsed;
    return SB_OK;
}

static void retain_expression(void *member)
{
    struct sb_expression **expression = member;
    struct sb_error err;

    if (*expression)
        SB_ASSERT(sb_expression_parse(sb_expression_text(*expression), expression, &err) == SB_OK);
}

const struct sb_field_accessor sb_expression_accessor = {get_expression, put_expression,
                                                         retain_expression, release_expression};

/* Schemas. */

static json_t *get_xsd(const struct sb_field *field, const void *member)
{
    return json_string_nocheck(sb_xsd_text(*(const struct sb_xsd *const *)member));
}

static void retain_xsd(void *member)
{
    sb_xsd_ref(*(const struct sb_xsd **)member);
}

static void release_xsd(void *member)
{
    sb_xsd_unref(*(const struct sb_xsd **)member);
}

static enum sb_status put_xsd(const struct sb_field *field, void *member, const json_t *value,
                              struct sb_error *err)
{
    const struct sb_xsd **xsd = member;

    sb_xsd_unref(*xsd);
    *xsd = NULL;
    return json_string_length(value) ? sb_xsd_compile(json_string_value(value), xsd, err) : SB_OK;
}

const struct sb_field_accessor sb_xsd_accessor = {get_xsd, put_xsd, retain_xsd, release_xsd};

json_t *sb_compute_schema_bytes(const void *item)
{
    const struct sb_entity *entity = item;

    return json_integer((json_int_t)strlen(sb_xsd_text(entity->topic.xsd)));
}

/* Roles. One of them is stored and shown, and yet cannot be chosen. */

static json_t *get_role(const struct sb_field *field, const void *member)
{
    return json_string(sb_role_names[*(const enum sb_role *)member]);
}

static enum sb_status put_role(const struct sb_field *field, void *member, const json_t *value,
                               struct sb_error *err)
{
    int role = 0;

    SB_TRY(sb_text_choose("role", json_string_value(value), sb_role_names, &role, err));
    *(enum sb_role *)member = (enum sb_role)role;
    return SB_OK;
}

const struct sb_field_accessor sb_role_accessor = {get_role, put_role};

/* Tokens. */

static json_t *get_tokens(const struct sb_field *field, const void *member)
{
    const struct sb_tokens *tokens = member;
    json_t *items = json_array();

    for (size_t i = 0; i < tokens->count; i++)
        json_array_append_new(items, json_pack("{ss sI}", "hash", tokens->items[i].hash, "expires",
                                               (json_int_t)tokens->items[i].expires));
    return json_pack("{so sI}", "items", items, "lifetime", (json_int_t)tokens->lifetime);
}

/* A token that cannot be read has expired. */
static enum sb_status put_tokens(const struct sb_field *field, void *member, const json_t *value,
                                 struct sb_error *err)
{
    const json_t *items = json_object_get(value, "items");
    const json_t *lifetime = json_object_get(value, "lifetime");
    bool sound = json_is_array(items) && json_array_size(items) <= SB_TOKENS_MAX &&
                 json_is_integer(lifetime);
    struct sb_tokens *tokens = member;

    tokens->lifetime = (uint64_t)json_integer_value(lifetime);
    tokens->count = SB_MIN(json_array_size(items), SB_TOKENS_MAX);
    for (size_t i = 0; i < tokens->count; i++) {
        struct sb_token *token = &tokens->items[i];
        const char *hash = "";
        json_int_t expires = 1;

        sound &= json_unpack(json_array_get(items, i), "{ss sI}", "hash", &hash, "expires",
                             &expires) == 0;
        sound &= sb_text_copy(token->hash, sizeof token->hash, sb_bytes_of(hash));
        token->expires = expires;
    }
    return sound ? SB_OK : sb_fail(err, SB_INVALID, "\"tokens\" is missing or wrong");
}

const struct sb_field_accessor sb_tokens_accessor = {get_tokens, put_tokens};

json_t *sb_compute_tokens(const void *item)
{
    enum { ID_DIGITS = 8 };
    const struct sb_entity *holder = item;
    const struct sb_tokens *tokens = sb_tokens_of(holder);
    char time[SB_TIME_TEXT];

    if (holder->partial)
        return NULL;

    json_t *list = json_array();
    for (const struct sb_token *token = tokens->items; token < tokens->items + tokens->count;
         token++)
        json_array_append_new(
            list, json_pack("{so ss}", "id", json_sprintf("%.*s", ID_DIGITS, token->hash),
                            "expires", token->expires ? sb_time_format(token->expires, time) : ""));
    return json_pack("{so sI}", "token-info", list, "lifetime", (json_int_t)tokens->lifetime);
}

/* Options. */

static json_t *get_options(const struct sb_field *field, const void *member)
{
    const struct sb_options *options = *(const struct sb_options *const *)member;
    json_t *object = json_object();

    for (size_t i = 0; i < sb_options_count(options); i++)
        sb_fields_set_text(object, sb_options_at(options, i)->option->name,
                           sb_options_at(options, i)->text);
    return object;
}

/* The URL and the format, which say what options there are, come earlier in the table. */
static enum sb_status put_options(const struct sb_field *field, void *member, const json_t *value,
                                  struct sb_error *err)
{
    struct sb_entity *entity = (void *)((char *)member - field->offset);
    struct sb_strings names = {0}, values = {0};

    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const char *name = sb_output_option(i)->name, *text = sb_fields_text(value, name);

        if (text) {
            sb_strings_add(&names, name);
            sb_strings_add(&values, text);
        }
    }

    enum sb_status status = sb_destination_set_options(&entity->subscription, &names, &values, err);
    sb_strings_free(&names);
    sb_strings_free(&values);
    return status;
}

static void retain_options(void *member)
{
    sb_options_ref(*(const struct sb_options **)member);
}

static void release_options(void *member)
{
    sb_options_unref(*(const struct sb_options **)member);
}

const struct sb_field_accessor sb_options_accessor = {get_options, put_options, retain_options,
                                                      release_options};

json_t *sb_compute_options(const void *item)
{
    const struct sb_options *options = ((const struct sb_entity *)item)->subscription.options;
    json_t *list = json_array();

    for (size_t i = 0; i < sb_options_count(options); i++) {
        const struct sb_option_value *value = sb_options_at(options, i);
        struct sb_buf shown = {0};

        sb_option_add_shown(&shown, value->option, value->text);
        json_array_append_new(list,
                              sb_record_new(value->option->name, "value", sb_buf_text(&shown)));
        sb_buf_free(&shown);
    }
    return list;
}

/* Rules. */

static json_t *each_rule(const struct sb_rules *rules,
                         json_t *(*convert)(const struct sb_field *fields, const void *item))
{
    json_t *array = json_array();

    for (size_t i = 0; i < rules->count; i++)
        json_array_append_new(array, convert(sb_rule_fields, &rules->items[i]));
    return array;
}

static json_t *get_rules(const struct sb_field *field, const void *member)
{
    return each_rule(member, sb_fields_save);
}

json_t *sb_compute_rules(const void *item)
{
    return each_rule(&((const struct sb_entity *)item)->topic.rules, sb_fields_view);
}

/* Leaves out each rule that cannot be read, and tells of the first. */
static enum sb_status put_rules(const struct sb_field *field, void *member, const json_t *value,
                                struct sb_error *err)
{
    struct sb_rules *rules = member;
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < json_array_size(value); i++) {
        struct sb_error problems[SB_SCOPES] = {0}, *problem = &problems[SB_EVERYWHERE];
        struct sb_rule rule = {0};

        sb_fields_init(sb_rule_fields, &rule);
        sb_fields_load(sb_rule_fields, &rule, json_array_get(value, i), problems);
        if (problem->status == SB_OK && sb_rule_compile(&rule, problem) == SB_OK) {
            SB_PUSH(rules->items, rules->count, rule);
            continue;
        }
        if (status == SB_OK) {
            *err = *problem;
            status = sb_error_wrap(err, "rule \"%s\"", rule.name);
        }
        sb_fields_clear(sb_rule_fields, &rule, 0);
    }
    return status;
}

static void retain_rules(void *member)
{
    *(struct sb_rules *)member = sb_rules_copy(member);
}

static void release_rules(void *member)
{
    sb_rules_free(member);
}

const struct sb_field_accessor sb_rules_accessor = {get_rules, put_rules, retain_rules,
                                                    release_rules};

/* A rule's compiled actions have no value of their own. They are only shared and freed. */

static void retain_actions(void *member)
{
    sb_actions_ref(*(const struct sb_actions **)member);
}

static void release_actions(void *member)
{
    sb_actions_unref(*(const struct sb_actions **)member);
}

const struct sb_field_accessor sb_rule_actions_accessor = {.retain = retain_actions,
                                                           .release = release_actions};

/* Nor have a service's. */

static void retain_service_actions(void *member)
{
    sb_service_actions_ref(*(const struct sb_service_actions **)member);
}

static void release_service_actions(void *member)
{
    sb_service_actions_unref(*(const struct sb_service_actions **)member);
}

const struct sb_field_accessor sb_service_actions_accessor = {.retain = retain_service_actions,
                                                              .release = release_service_actions};

/* The member of these two is the whole rule. */

static json_t *get_priority(const struct sb_field *field, const void *rule)
{
    return json_string(sb_rule_priority(rule));
}

static enum sb_status put_priority(const struct sb_field *field, void *member, const json_t *value,
                                   struct sb_error *err)
{
    struct sb_rule *rule = member;
    int priority = (int)rule->priority;

    rule->sets_priority = json_string_length(value) > 0;
    if (rule->sets_priority)
        SB_TRY(
            sb_text_choose(field->name, json_string_value(value), field->choices, &priority, err));
    rule->priority = (enum sb_priority)priority;
    return SB_OK;
}

const struct sb_field_accessor sb_rule_priority_accessor = {get_priority, put_priority};

static json_t *get_keep(const struct sb_field *field, const void *rule)
{
    struct sb_strings tiers = sb_rule_keep(rule);
    json_t *list = sb_strings_to_json(&tiers);

    sb_strings_free(&tiers);
    return list;
}

static enum sb_status put_keep(const struct sb_field *field, void *member, const json_t *value,
                               struct sb_error *err)
{
    const char *const tiers[] = {sb_tier_names[SB_TRANSIENT], sb_tier_names[SB_DURABLE],
                                 sb_tier_names[SB_PERSISTENT], NULL};
    struct sb_rule *rule = member;
    int tier = 0;

    if (!json_is_array(value))
        return sb_fail(err, SB_INVALID, "\"keep\" is missing or wrong");
    rule->keep = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *name = json_string_value(json_array_get(value, i));

        SB_TRY(sb_text_choose("tier", name ? name : "", tiers, &tier, err));
        rule->keep |= 1U << tier;
    }
    return SB_OK;
}

const struct sb_field_accessor sb_rule_keep_accessor = {get_keep, put_keep};

/* Other values that are computed. */

json_t *sb_compute_name(const void *item)
{
    return json_string_nocheck(((const struct sb_entity *)item)->name);
}

json_t *sb_compute_id(const void *item)
{
    return json_sprintf("%016" PRIx64, ((const struct sb_entity *)item)->id);
}

json_t *sb_compute_stamp(const void *item)
{
    const struct sb_entity *entity = item;

    return json_pack("{so sI}", "epoch", json_sprintf("%016" PRIx64, entity->stamp.epoch),
                     "counter", (json_int_t)entity->stamp.counter);
}

json_t *sb_compute_actions(const void *item)
{
    const struct sb_service *service = &((const struct sb_entity *)item)->service;
    json_t *list = json_array();

    for (size_t i = 0; i < service->actions.count; i++)
        json_array_append_new(list,
                              sb_record_new(service->actions.items[i], "url",
                                            service->urls.count ? service->urls.items[i] : NULL));
    return list;
}

json_t *sb_compute_draining(const void *item)
{
    return ((const struct sb_entity *)item)->subscription.until ? json_true() : NULL;
}

json_t *sb_compute_attached_to(const void *item)
{
    const struct sb_entity *node = item;
    const char *name = sb_node_attached_to(node);

    if (strcmp(name, node->node.parent) == 0)
        return NULL;
    return json_string(name[0] ? name : SB_NAMELESS_ROOT);
}

static json_t *acl_as_given(const struct sb_strings *acl)
{
    json_t *entries = json_array();

    for (size_t i = 0; i < acl->count; i++)
        if (!sb_group_entry_member(acl->items[i]))
            json_array_append_new(entries, json_string(acl->items[i]));
    return entries;
}

json_t *sb_compute_publishers(const void *item)
{
    return acl_as_given(&((const struct sb_entity *)item)->topic.publishers);
}

json_t *sb_compute_subscribers(const void *item)
{
    return acl_as_given(&((const struct sb_entity *)item)->topic.subscribers);
}

json_t *sb_compute_callers(const void *item)
{
    return acl_as_given(&((const struct sb_entity *)item)->service.callers);
}

json_t *sb_compute_inherited(const void *item)
{
    const struct sb_child_node *node = &((const struct sb_entity *)item)->node;
    const char *group = sb_node_inherits_from(item, "fallback");
    json_t *values = json_array();

    if (group)
        json_array_append_new(values,
                              json_sprintf("fallback=%s (group:%s)", node->fallback, group));
    for (size_t i = 0; i < node->inherited.count; i++)
        if ((group = sb_node_inherits_from(item, node->inherited.items[i])))
            json_array_append_new(values,
                                  json_sprintf("%s (group:%s)", node->inherited.items[i], group));
    return values;
}

json_t *sb_compute_header_names(const void *item)
{
    const struct sb_entity *entity = item;
    const struct sb_strings *headers =
        entity->kind == SB_SERVICE ? &entity->service.headers : &entity->subscription.headers;
    json_t *list = json_array();

    for (size_t i = 0; i < headers->count; i++)
        json_array_append_new(
            list, json_stringn_nocheck(headers->items[i], strcspn(headers->items[i], ":")));
    return list;
}

/* Defaults. */

json_t *sb_default_node(const struct sb_field_context *context, const json_t *request)
{
    return json_string(context->node);
}

json_t *sb_default_caller(const struct sb_field_context *context, const json_t *request)
{
    return json_string(context->caller);
}

json_t *sb_default_on_full(const struct sb_field_context *context, const json_t *request)
{
    const char *name = sb_fields_text(request, "owner");
    const struct sb_entity *owner =
        sb_table_find(context->table, SB_PRINCIPAL, name ? name : context->caller);
    bool blocks = owner && owner->principal.role == SB_ROLE_ADMINISTRATOR;

    sb_entity_unref(owner);
    return json_string(sb_on_full_names[blocks ? SB_BLOCK : SB_SKIP]);
}

/* YAML gives each option under its own name, and a request has a list of them. */
static unsigned default_format(const json_t *request)
{
    const json_t *options = json_object_get(request, "options");
    const char *url = sb_fields_text(request, "url");
    struct sb_strings names = {0};

    for (size_t i = 0; i < sb_output_option_count(); i++)
        if (json_object_get(request, sb_output_option(i)->name))
            sb_strings_add(&names, sb_output_option(i)->name);
    for (size_t i = 0; i < json_array_size(options); i++)
        if (sb_text_trim(sb_bytes_of(sb_fields_text(json_array_get(options, i), "value"))).len)
            sb_strings_add(&names, sb_fields_text(json_array_get(options, i), "name"));

    unsigned format = sb_destination_default_format(url ? url : "", 0, &names);
    sb_strings_free(&names);
    return format;
}

json_t *sb_default_format(const struct sb_field_context *context, const json_t *request)
{
    return json_string(sb_format_names[default_format(request)]);
}

json_t *sb_default_batch(const struct sb_field_context *context, const json_t *request)
{
    const char *name = sb_fields_text(request, "format");
    struct sb_error unknown;
    int format = 0;

    if (!name || sb_text_choose("format", name, sb_format_names, &format, &unknown) != SB_OK)
        format = (int)default_format(request);
    return json_integer(sb_destination_default_batch((unsigned)format));
}

json_t *sb_default_protocol(const struct sb_field_context *context, const json_t *request)
{
    bool is_onvif = strcasestr(sb_fields_text(request, "url"), "/onvif") != NULL;

    return json_string(sb_source_protocol_names[is_onvif ? SB_ONVIF : SB_PLAIN_WSN]);
}
