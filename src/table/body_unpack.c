/* body_unpack.c - an entity's fields, from JSON. */
#include "base/alloc.h"
#include "table/body_fields.h"

/* A subscription's unknown
 * on-full choice loses no event, and its unreadable expression lets none miss its home. */
void sb_body_unpack(const json_t *body, struct sb_entity *entity,
                    struct sb_error problems[SB_SCOPES])
{
    struct sb_service *service = &entity->service;
    struct sb_error err;

    if (entity->kind == SB_SUBSCRIPTION)
        entity->subscription.on_full = SB_BLOCK;
    sb_fields_load(sb_fields_of(entity->kind), entity, body, problems);
    if (entity->kind == SB_SUBSCRIPTION && !entity->subscription.expression)
        SB_ASSERT(sb_expression_parse("*//.", &entity->subscription.expression, &err) == SB_OK);
    if (entity->kind == SB_SOURCE && !entity->source.path)
        entity->source.path = sb_strdup("");
    if (entity->kind == SB_TOPIC && entity->topic.quota == SB_BODY_QUOTA_NONE)
        entity->topic.quota = SB_QUOTA_NONE;
    else if (entity->kind == SB_TOPIC && entity->topic.quota == SB_BODY_QUOTA_10_GIB)
        entity->topic.quota = SB_BODY_QUOTA_NONE;
    if (entity->kind == SB_SERVICE && service->urls.count &&
        service->urls.count != service->actions.count) {
        sb_error_set(&problems[SB_AT_HOME], SB_INVALID, "\"urls\" is missing or wrong");
        sb_strings_free(&service->urls);
    }
}
