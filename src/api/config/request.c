#include "api/config/request.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/access/token.h"
#include "routing/model/destination.h"

#define HEX "0123456789abcdef"

struct enacting {
    struct sb_change *change;
    const struct sb_entity *old;
    const json_t *edits;
    struct sb_settings_judge judge;
    char token[SB_TOKEN_TEXT]; /* Nobody is told it. */

    /* What the requests point to. */
    struct sb_strings **lists;
    void **blocks;
    size_t list_count, block_count;
};

static void *allocate(struct enacting *enacting, size_t count, size_t size)
{
    SB_PUSH(enacting->blocks, enacting->block_count, sb_calloc(count + 1, size));
    return enacting->blocks[enacting->block_count - 1];
}

static struct sb_strings *new_list(struct enacting *enacting)
{
    SB_PUSH(enacting->lists, enacting->list_count, SB_NEW(struct sb_strings));
    return enacting->lists[enacting->list_count - 1];
}

/* The reader has checked it. */
static uint64_t amount_of(enum sb_config_type type, const char *text)
{
    struct sb_error ignored = {0};
    uint64_t amount = 0;

    (type == SB_CONFIG_DURATION ? sb_duration_parse : sb_size_limit_parse)(text, &amount, &ignored);
    return amount;
}

/* Sets the members of the request that the table names. Each kind's starts with its name. */
static void fill(struct enacting *enacting, const struct sb_config_shape *shape,
                 const json_t *edits, void *request)
{
    struct sb_config_field field;

    *(const char **)request = sb_config_text(edits, "name");
    SB_CONFIG_EACH (field, shape) {
        const json_t *value = json_object_get(edits, field.key);
        void *member = (char *)request + field.request_member;

        if (!value || !field.request_member)
            continue;
        if (field.type == SB_CONFIG_LIST) {
            struct sb_strings *list = new_list(enacting);

            for (size_t i = 0; i < json_array_size(value); i++)
                sb_strings_add(list, json_string_value(json_array_get(value, i)));
            *(const struct sb_strings **)member = list;
        } else if (field.type == SB_CONFIG_TEXT || field.type == SB_CONFIG_CHOICE) {
            *(const char **)member = json_string_value(value);
        } else {
            int64_t *amount = allocate(enacting, 1, sizeof *amount);

            *amount = (int64_t)amount_of(field.type, json_string_value(value));
            *(const int64_t **)member = amount;
        }
    }
}

static bool is_true(const struct enacting *enacting, const char *key)
{
    return strcmp(sb_config_text(enacting->edits, key), "true") == 0;
}

/* Credentials. */

static enum sb_status read_hash(const char *text, struct sb_token *out, struct sb_error *err)
{
    static const char until[] = " until ";
    const char *rest = text + strspn(text, HEX);

    if ((size_t)(rest - text) != sizeof out->hash - 1 ||
        (rest[0] && strncmp(rest, until, strlen(until)) != 0))
        return sb_fail(err, SB_INVALID,
                       "a token's hash is 64 hexadecimal digits, and perhaps \"until TIME\"");
    sb_text_copy(out->hash, sizeof out->hash, sb_bytes_of(text));
    return rest[0] ? sb_moment_parse(rest + strlen(until), 0, &out->expires, err) : SB_OK;
}

static enum sb_status inherit(struct enacting *enacting, struct sb_error *err)
{
    const json_t *hashes = json_object_get(enacting->edits, "token-hashes");
    const char *id = sb_config_text(enacting->edits, "id");
    struct sb_tokens tokens = {.count = json_array_size(hashes)};

    if (id[0] && (strlen(id) != 16 || strspn(id, HEX) != 16))
        return sb_fail(err, SB_INVALID, "an id is 16 hexadecimal digits");
    if (tokens.count && !id[0])
        return sb_fail(err, SB_INVALID, "token-hashes need the id that their tokens carry");
    if (tokens.count > SB_TOKENS_MAX)
        return sb_fail(err, SB_INVALID, "it may have at most %d tokens", SB_TOKENS_MAX);
    for (size_t i = 0; i < tokens.count; i++)
        SB_TRY(read_hash(json_string_value(json_array_get(hashes, i)), &tokens.items[i], err));
    return sb_change_inherit(enacting->change, strtoull(id, NULL, 16), &tokens, err);
}

static enum sb_status set_credentials(struct enacting *enacting, struct sb_error *err)
{
    const char *lifetime = sb_config_text(enacting->edits, "token-lifetime");

    if (!enacting->old)
        SB_TRY(inherit(enacting, err));
    if (!lifetime[0])
        return SB_OK;
    return sb_change_set_lifetime(enacting->change,
                                  (int64_t)amount_of(SB_CONFIG_DURATION, lifetime), err);
}

/* What each kind needs beyond the table. */

static enum sb_status put_principal(struct enacting *enacting, void *request, struct sb_error *err)
{
    const struct sb_principal *old = enacting->old ? &enacting->old->principal : NULL;

    if (old && !old->tokens.count && !old->certificates.count &&
        json_array_size(json_object_get(enacting->edits, "certificates")))
        return sb_fail(err, SB_CONFLICT,
                       "it has no credential, as after being revoked, so a file cannot let it in; "
                       "use \"signalbox principal set %s --certificates\"",
                       enacting->old->name);
    SB_TRY(enacting->old
               ? sb_change_set_principal(enacting->change, request, err)
               : sb_change_create_principal(enacting->change, request, enacting->token, err));
    return set_credentials(enacting, err);
}

/* A request names each setting that it takes back. */
static const struct sb_strings *pushed_settings(struct enacting *enacting)
{
    json_t *wanted = json_object_get(enacting->edits, "settings");
    struct sb_strings *settings = new_list(enacting);
    struct sb_buf setting = {0};

    for (size_t i = 0; wanted && enacting->old && i < enacting->old->node.settings.count; i++) {
        const char *old = enacting->old->node.settings.items[i];
        size_t len = strcspn(old, "=");

        if (!json_object_getn(wanted, old, len))
            SB_PUSH(settings->items, settings->count, sb_strndup(old, len + 1));
    }
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        setting.len = 0;
        sb_buf_printf(&setting, "%s=%s", json_object_iter_key(at),
                      json_string_value(json_object_iter_value(at)));
        sb_strings_add(settings, sb_buf_text(&setting));
    }
    sb_buf_free(&setting);
    return settings;
}

static enum sb_status put_node(struct enacting *enacting, void *filled, struct sb_error *err)
{
    struct sb_node_request request = *(struct sb_node_request *)filled;
    bool trusted = is_true(enacting, "trusted");

    request.trusted = json_object_get(enacting->edits, "trusted") ? &trusted : NULL;
    request.settings = pushed_settings(enacting);
    SB_TRY(enacting->old ? sb_change_set_node(enacting->change, &request, err)
                         : sb_change_add_node(enacting->change, &request, enacting->token, err));
    SB_TRY(enacting->judge.check(enacting->judge.arg, enacting->change, request.settings, err));
    return set_credentials(enacting, err);
}

static enum sb_status put_topic(struct enacting *enacting, void *request, struct sb_error *err)
{
    const json_t *rules = json_object_get(enacting->edits, "rules");
    size_t count = json_array_size(rules);
    struct sb_rule_request *wanted = allocate(enacting, count, sizeof *wanted);

    SB_TRY(enacting->old ? sb_change_set_topic(enacting->change, request, err)
                         : sb_change_create_topic(enacting->change, request, err));
    for (size_t i = 0; i < count; i++) {
        fill(enacting, &sb_config_rule_shape, json_array_get(rules, i), &wanted[i]);
        wanted[i].name = sb_config_text(json_array_get(rules, i), "name");
    }
    return rules ? sb_change_replace_rules(enacting->change, wanted, count, err) : SB_OK;
}

static enum sb_status put_service(struct enacting *enacting, void *filled, struct sb_error *err)
{
    struct sb_service_request *request = filled;
    json_t *wanted = json_object_get(enacting->edits, "actions");
    struct sb_strings *actions = new_list(enacting), *urls = new_list(enacting);

    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        sb_strings_add(actions, json_object_iter_key(at));
        sb_strings_add(urls, json_string_value(json_object_iter_value(at)));
    }
    request->actions = wanted ? actions : NULL;
    request->urls = urls;
    return enacting->old ? sb_change_set_service(enacting->change, request, err)
                         : sb_change_create_service(enacting->change, request, err);
}

static enum sb_status put_subscription(struct enacting *enacting, void *filled,
                                       struct sb_error *err)
{
    struct sb_subscription_request *request = filled;
    struct sb_strings *names = new_list(enacting), *values = new_list(enacting);
    struct sb_strings *headers = new_list(enacting);

    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const char *name = sb_output_option(i)->name;

        if (!json_object_get(enacting->edits, name))
            continue;
        sb_strings_add(names, name);
        sb_strings_add(values, sb_config_text(enacting->edits, name));
    }
    request->option_names = *names;
    request->option_values = *values;
    sb_strings_split(headers, sb_config_text(enacting->edits, "header"), '\n');
    request->headers = json_object_get(enacting->edits, "header") ? headers : NULL;
    if (enacting->old)
        return sb_change_set_subscription(enacting->change, request, err);
    request->soap12 = is_true(enacting, "soap12");
    request->unwrapped = is_true(enacting, "unwrapped");
    request->suspended = is_true(enacting, "suspended");
    return sb_change_subscribe(enacting->change, request, err);
}

static enum sb_status put_source(struct enacting *enacting, void *filled, struct sb_error *err)
{
    const struct sb_source_request *request = filled;
    const char *url = request->texts[SB_PRODUCER_URL];

    if (enacting->old && url && (!url[0] || !enacting->old->source.producer.texts[SB_PRODUCER_URL]))
        return sb_fail(err, SB_CONFLICT,
                       "a source cannot gain or lose its producer; give it another name");
    if (enacting->old)
        return sb_change_set_source(enacting->change, request, err);
    SB_TRY(sb_change_create_source(enacting->change, request, enacting->token, err));
    return url ? SB_OK : inherit(enacting, err);
}

static const struct {
    enum sb_status (*put)(struct enacting *enacting, void *request, struct sb_error *err);
    enum sb_status (*remove)(struct sb_change *change, const char *name, struct sb_error *err);
    size_t request_size;
} kinds[SB_KINDS] = {
    [SB_PRINCIPAL] = {put_principal, sb_change_delete_principal,
                      sizeof(struct sb_principal_request)},
    [SB_NODE] = {put_node, sb_change_delete_node, sizeof(struct sb_node_request)},
    [SB_TOPIC] = {put_topic, sb_change_delete_topic, sizeof(struct sb_topic_request)},
    [SB_SERVICE] = {put_service, sb_change_delete_service, sizeof(struct sb_service_request)},
    [SB_SUBSCRIPTION] = {put_subscription, sb_change_unsubscribe,
                         sizeof(struct sb_subscription_request)},
    [SB_SOURCE] = {put_source, sb_change_delete_source, sizeof(struct sb_source_request)}};

enum sb_status sb_config_request(struct sb_change *change, const struct sb_config_shape *shape,
                                 const struct sb_entity *old, const json_t *edits,
                                 struct sb_settings_judge judge, struct sb_error *err)
{
    struct enacting enacting = {change, old, edits, .judge = judge};
    void *request = allocate(&enacting, 1, kinds[shape->kind].request_size);

    fill(&enacting, shape, edits, request);

    enum sb_status status = kinds[shape->kind].put(&enacting, request, err);
    for (size_t i = 0; i < enacting.list_count; i++) {
        sb_strings_free(enacting.lists[i]);
        free(enacting.lists[i]);
    }
    for (size_t i = 0; i < enacting.block_count; i++)
        free(enacting.blocks[i]);
    free(enacting.lists);
    free(enacting.blocks);
    return status;
}

enum sb_status sb_config_remove(struct sb_change *change, enum sb_kind kind, const char *name,
                                struct sb_error *err)
{
    return kinds[kind].remove(change, name, err);
}
