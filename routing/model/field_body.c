#include "routing/model/field_body.h"

static bool is_addition(const struct sb_field *field)
{
    return field->flags & SB_FIELD_STORED && !(field->flags & SB_FIELD_ALWAYS_STORED);
}

static bool goes_in_secrets(const struct sb_field *field)
{
    return is_addition(field) && field->flags & SB_FIELD_WITHHELD;
}

static bool applies(const struct sb_field *field, const struct sb_entity *entity)
{
    return !(field->flags & SB_FIELD_NEEDS_URL) || entity->source.producer.texts[SB_PRODUCER_URL];
}

static json_t *get(const struct sb_field *field, const void *item)
{
    return field->accessor->get(field, (const char *)item + field->offset);
}

static bool is_in_body(const struct sb_field *field, const void *item)
{
    if (!is_addition(field))
        return field->flags & SB_FIELD_STORED;
    if (!applies(field, item))
        return false;

    json_t *value = get(field, item), *fallback = sb_field_plain_default(field);
    bool differs = !json_equal(value, fallback);

    json_decref(value);
    json_decref(fallback);
    return differs;
}

static void reset(const struct sb_field *field, void *item)
{
    json_t *fallback = sb_field_plain_default(field);
    struct sb_error err;

    SB_ASSERT(sb_field_put(field, item, fallback, &err) == SB_OK);
    json_decref(fallback);
}

bool sb_entity_has_additions(const struct sb_entity *entity)
{
    for (const struct sb_field *field = sb_fields_of(entity->kind); field->name; field++)
        if (is_addition(field) && is_in_body(field, entity))
            return true;
    return false;
}

void sb_entity_drop_additions(struct sb_entity *entity)
{
    for (const struct sb_field *field = sb_fields_of(entity->kind); field->name; field++)
        if (is_addition(field) && is_in_body(field, entity))
            reset(field, entity);
}

json_t *sb_fields_save(const struct sb_field *fields, const void *item)
{
    json_t *body = json_object(), *secrets = json_object();

    for (const struct sb_field *field = fields; field->name; field++)
        if (is_in_body(field, item))
            json_object_set_new(goes_in_secrets(field) ? secrets : body,
                                sb_field_stored_key(field).text, get(field, item));
    if (json_object_size(secrets))
        json_object_set(body, SB_BODY_SECRETS, secrets);
    json_decref(secrets);
    return body;
}

static enum sb_status load(const struct sb_field *field, void *item, const json_t *body,
                           struct sb_error *err)
{
    const json_t *holder = goes_in_secrets(field) ? json_object_get(body, SB_BODY_SECRETS) : body;
    const json_t *value = json_object_get(holder, sb_field_stored_key(field).text);

    if (!value && is_addition(field)) {
        if (applies(field, item))
            reset(field, item);
        return SB_OK;
    }

    /* Arrays and divisions rely on a count's range. Any size or duration can be honoured. */
    if (field->type == SB_FIELD_NUMBER)
        SB_TRY(sb_field_check(field, value, err));
    return sb_field_put(field, item, value, err);
}

void sb_fields_load(const struct sb_field *fields, void *item, const json_t *body,
                    struct sb_error problems[SB_SCOPES])
{
    struct sb_error err;

    for (const struct sb_field *field = fields; field->name; field++) {
        struct sb_error *problem =
            &problems[field->flags & SB_FIELD_AT_HOME ? SB_AT_HOME : SB_EVERYWHERE];

        if (field->flags & SB_FIELD_STORED && load(field, item, body, &err) != SB_OK &&
            problem->status == SB_OK)
            *problem = err;
    }
}
