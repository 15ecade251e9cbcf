#include "api/config/request.h"

#include <stdlib.h>

#include "base/text.h"
#include "routing/access/token.h"

#define HEX "0123456789abcdef"

struct enacting {
    struct sb_change *change;
    const struct sb_entity *old;
    const json_t *edits;
    struct sb_settings_judge judge;
    char token[SB_TOKEN_TEXT]; /* Nobody is told it. */
};

/* The reader has checked it. */
static int64_t amount_of(enum sb_field_type type, const char *text)
{
    struct sb_error ignored = {0};
    uint64_t amount = 0;

    (type == SB_FIELD_DURATION ? sb_duration_parse : sb_size_limit_parse)(text, &amount, &ignored);
    return (int64_t)amount;
}

static json_t *request_from(const struct sb_config_shape *shape, const json_t *entry);

static json_t *value_from(const struct sb_field *field, json_t *spelled)
{
    const char *text = json_string_value(spelled);

    if (field->type == SB_FIELD_BOOLEAN)
        return json_boolean(strcmp(text, "true") == 0);
    if (sb_field_is_amount(field))
        return json_integer(amount_of(field->type, text));
    if (text && field->accessor == &sb_strings_accessor) {
        struct sb_strings lines = {0};

        sb_strings_split(&lines, text, '\n');

        json_t *list = sb_strings_to_json(&lines);
        sb_strings_free(&lines);
        return list;
    }
    if (!field->members && !(field->flags & SB_FIELD_MAPPING))
        return json_incref(spelled);

    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(spelled); i++)
        json_array_append_new(items,
                              request_from(&sb_config_rule_shape, json_array_get(spelled, i)));
    for (void *at = json_object_iter(spelled); at; at = json_object_iter_next(spelled, at)) {
        const char *name = json_object_iter_key(at);
        const char *value = json_string_value(json_object_iter_value(at));

        json_array_append_new(items, field->members ? sb_record_new(name, "url", value)
                                                    : json_sprintf("%s=%s", name, value));
    }
    return items;
}

/* The tokens' lifetime is left out, since a request could only give it to a new entity. */
static json_t *request_from(const struct sb_config_shape *shape, const json_t *entry)
{
    json_t *request = json_pack("{ss}", "name", sb_config_text(entry, "name"));
    json_t *options = json_array();
    struct sb_field field;

    SB_CONFIG_EACH (field, shape) {
        json_t *spelled = json_object_get(entry, field.name);

        if (spelled && field.flags & SB_CONFIG_OPTION)
            json_array_append_new(options,
                                  sb_record_new(field.name, "value", json_string_value(spelled)));
        else if (spelled && field.accessor)
            json_object_set_new(request, field.name, value_from(&field, spelled));
    }
    if (json_array_size(options))
        json_object_set(request, "options", options);
    json_decref(options);
    json_object_del(request, "token-lifetime");
    return request;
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
    return sb_change_set_lifetime(enacting->change, amount_of(SB_FIELD_DURATION, lifetime), err);
}

/* What each kind needs beyond the table. */

static enum sb_status put_principal(struct enacting *enacting, json_t *request,
                                    struct sb_error *err)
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

/* A request names each setting or label that it takes back. */
static void take_back(const struct enacting *enacting, const char *key,
                      const struct sb_strings *pairs, json_t *request)
{
    const json_t *wanted = json_object_get(enacting->edits, key);

    for (size_t i = 0; wanted && i < pairs->count; i++) {
        const char *old = pairs->items[i];
        size_t len = strcspn(old, "=");

        if (!json_object_getn(wanted, old, len))
            json_array_append_new(json_object_get(request, key), json_stringn(old, len + 1));
    }
}

static enum sb_status put_node(struct enacting *enacting, json_t *request, struct sb_error *err)
{
    if (enacting->old) {
        take_back(enacting, "settings", &enacting->old->node.settings, request);
        take_back(enacting, "labels", &enacting->old->node.labels, request);
    }
    SB_TRY(enacting->old ? sb_change_set_node(enacting->change, request, err)
                         : sb_change_add_node(enacting->change, request, enacting->token, err));
    SB_TRY(enacting->judge.check(enacting->judge.arg, enacting->change, request, err));
    return set_credentials(enacting, err);
}

static enum sb_status put_group(struct enacting *enacting, json_t *request, struct sb_error *err)
{
    if (enacting->old)
        take_back(enacting, "settings", &enacting->old->group.settings, request);
    SB_TRY(enacting->old ? sb_change_set_group(enacting->change, request, err)
                         : sb_change_create_group(enacting->change, request, err));
    return enacting->judge.check(enacting->judge.arg, enacting->change, request, err);
}

static enum sb_status put_topic(struct enacting *enacting, json_t *request, struct sb_error *err)
{
    return enacting->old ? sb_change_set_topic(enacting->change, request, err)
                         : sb_change_create_topic(enacting->change, request, err);
}

static enum sb_status put_service(struct enacting *enacting, json_t *request, struct sb_error *err)
{
    return enacting->old ? sb_change_set_service(enacting->change, request, err)
                         : sb_change_create_service(enacting->change, request, err);
}

static enum sb_status put_subscription(struct enacting *enacting, json_t *request,
                                       struct sb_error *err)
{
    return enacting->old ? sb_change_set_subscription(enacting->change, request, err)
                         : sb_change_subscribe(enacting->change, request, err);
}

static enum sb_status put_source(struct enacting *enacting, json_t *request, struct sb_error *err)
{
    const char *url = sb_fields_text(request, "url");

    if (enacting->old && url && (!url[0] || !enacting->old->source.producer.texts[SB_PRODUCER_URL]))
        return sb_fail(err, SB_CONFLICT,
                       "a source cannot gain or lose its producer; give it another name");
    if (enacting->old)
        return sb_change_set_source(enacting->change, request, err);
    SB_TRY(sb_change_create_source(enacting->change, request, enacting->token, err));
    return url ? SB_OK : inherit(enacting, err);
}

static const struct {
    enum sb_status (*put)(struct enacting *enacting, json_t *request, struct sb_error *err);
    enum sb_status (*remove)(struct sb_change *change, const char *name, struct sb_error *err);
} kinds[SB_CONFIG_KINDS] = {[SB_PRINCIPAL] = {put_principal, sb_change_delete_principal},
                            [SB_GROUP] = {put_group, sb_change_delete_group},
                            [SB_NODE] = {put_node, sb_change_delete_node},
                            [SB_TOPIC] = {put_topic, sb_change_delete_topic},
                            [SB_SERVICE] = {put_service, sb_change_delete_service},
                            [SB_SUBSCRIPTION] = {put_subscription, sb_change_unsubscribe},
                            [SB_SOURCE] = {put_source, sb_change_delete_source}};

enum sb_status sb_config_request(struct sb_change *change, const struct sb_config_shape *shape,
                                 const struct sb_entity *old, const json_t *edits,
                                 struct sb_settings_judge judge, struct sb_error *err)
{
    struct enacting enacting = {change, old, edits, .judge = judge};
    json_t *request = request_from(shape, edits);
    enum sb_status status = kinds[shape->kind].put(&enacting, request, err);

    json_decref(request);
    return status;
}

enum sb_status sb_config_remove(struct sb_change *change, enum sb_kind kind, const char *name,
                                struct sb_error *err)
{
    return kinds[kind].remove(change, name, err);
}
