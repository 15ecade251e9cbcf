/* destination.h - a subscription that events can be packed for. */
#ifndef SB_TEST_DESTINATION_H
#define SB_TEST_DESTINATION_H

#include "base/alloc.h"
#include "routing/model/options.h"

static inline struct sb_entity *new_destination_of(const char *expression,
                                                   enum sb_format_kind format)
{
    struct sb_entity *entity = sb_entity_new(SB_SUBSCRIPTION, 1, "s");
    struct sb_error err;

    entity->subscription.url = sb_strdup("http://receiver");
    entity->subscription.format = format;
    SB_ASSERT(sb_expression_parse(expression, &entity->subscription.expression, &err) == SB_OK);
    return entity;
}

static inline struct sb_entity *new_destination(enum sb_format_kind format)
{
    return new_destination_of("auth", format);
}

static inline enum sb_status set_option(struct sb_entity *entity, enum sb_option option,
                                        const char *value, struct sb_error *err)
{
    struct sb_strings names = {0}, values = {0};

    sb_strings_add(&names, sb_option_name(option));
    sb_strings_add(&values, value);

    enum sb_status status = sb_options_edit(&entity->subscription.options, &names, &values, err);
    sb_strings_free(&names);
    sb_strings_free(&values);
    return status;
}

#endif
