/* body_pack.c - an entity's fields, as JSON. */
#include "table/body_fields.h"

json_t *sb_body_pack(const struct sb_entity *entity)
{
    if (entity->deleted)
        return json_object();

    json_t *body = sb_fields_save(sb_fields_of(entity->kind), entity);
    if (entity->kind == SB_TOPIC && entity->topic.quota == SB_QUOTA_NONE)
        json_object_set_new(body, "quota", json_integer(SB_BODY_QUOTA_NONE));
    else if (entity->kind == SB_TOPIC && entity->topic.quota == SB_BODY_QUOTA_NONE)
        json_object_set_new(body, "quota", json_integer(SB_BODY_QUOTA_10_GIB));
    return body;
}
