#include "table/deleted_subscription.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/alloc.h"

#define KEY "took"
#define LAYOUT "{ss ss ss sI sI sI}"

static json_t *pack(const struct sb_subscription *from)
{
    return json_pack(LAYOUT, "expression", sb_expression_text(from->expression), "where",
                     sb_filter_where(from->filter), "xpath", sb_filter_xpath(from->filter),
                     "family", (json_int_t)from->family, "since", (json_int_t)from->since, "until",
                     (json_int_t)from->until);
}

/* If they cannot be read, the tombstone stays without an expression. */
static void unpack(json_t *fields, struct sb_subscription *to)
{
    const char *expression = NULL, *where = NULL, *xpath = NULL;
    json_int_t family = 0, since = 0, until = 0;
    struct sb_error err;

    if (json_unpack(fields, LAYOUT, "expression", &expression, "where", &where, "xpath", &xpath,
                    "family", &family, "since", &since, "until", &until) != 0 ||
        sb_filter_compile(where, xpath, &to->filter, &err) != SB_OK ||
        sb_expression_parse(expression, &to->expression, &err) != SB_OK)
        return;
    to->family = (uint64_t)family;
    to->since = (uint64_t)since;
    to->until = (uint64_t)until;
}

static bool has_fields(const struct sb_entity *entity)
{
    return entity && entity->kind == SB_SUBSCRIPTION && entity->subscription.expression;
}

const struct sb_entity *sb_deleted_subscription_merge(const struct sb_entity *sent,
                                                      const struct sb_entity *held)
{
    if (!sent->deleted || sent->kind != SB_SUBSCRIPTION || has_fields(sent) || !has_fields(held))
        return sb_entity_ref(sent);

    struct sb_entity *merged = sb_entity_copy(sent);
    json_t *fields = pack(&held->subscription);

    unpack(fields, &merged->subscription);
    json_decref(fields);
    return merged;
}

static void write_body(json_t *body, struct sb_buf *out)
{
    char *text = json_dumps(body, JSON_COMPACT | JSON_ENSURE_ASCII);

    SB_ASSERT(text);
    sb_buf_puts(out, text);
    free(text);
}

enum sb_status sb_row_body_encode(const struct sb_entity *entity, struct sb_buf *out,
                                  struct sb_error *err)
{
    size_t start = out->len;

    SB_TRY(sb_body_encode(entity, out, err));
    if (!entity->deleted || !has_fields(entity))
        return SB_OK;

    json_t *body = json_loadb(out->data + start, out->len - start, 0, NULL);
    json_object_set_new(body, KEY, pack(&entity->subscription));
    out->len = start;
    write_body(body, out);
    json_decref(body);
    return SB_OK;
}

enum sb_status sb_row_body_decode(const struct sb_encoded_entity *entry, struct sb_entity **out,
                                  struct sb_error *err)
{
    json_t *body = entry->deleted ? json_loadb(entry->body.data, entry->body.len, 0, NULL) : NULL;
    json_t *fields = json_incref(json_object_get(body, KEY));
    struct sb_encoded_entity plain = *entry;
    struct sb_buf text = {0};

    if (fields) {
        json_object_del(body, KEY);
        write_body(body, &text);
        plain.body = sb_buf_bytes(&text);
    }

    enum sb_status status = sb_body_decode(&plain, out, err);
    if (status == SB_OK && fields && (*out)->kind == SB_SUBSCRIPTION)
        unpack(fields, &(*out)->subscription);
    sb_buf_free(&text);
    json_decref(fields);
    json_decref(body);
    return status;
}
