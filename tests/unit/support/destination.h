/* destination.h - a subscription to an HTTP receiver that events can be encoded for. */
#ifndef SB_TEST_DESTINATION_H
#define SB_TEST_DESTINATION_H

#include "base/alloc.h"
#include "base/text.h"
#include "output/outputs.h"
#include "routing/model/destination.h"

static inline struct sb_entity *new_destination_of(const char *expression, const char *format)
{
    struct sb_entity *entity = sb_entity_new(SB_SUBSCRIPTION, 1, "s");
    struct sb_error err;
    int index = 0;

    if (!sb_transport_info(0))
        sb_outputs_register();
    SB_ASSERT(sb_text_choose("format", format, sb_format_names, &index, &err) == SB_OK);
    entity->subscription.url = sb_strdup("http://receiver");
    entity->subscription.format = (unsigned)index;
    SB_ASSERT(sb_expression_parse(expression, &entity->subscription.expression, &err) == SB_OK);
    return entity;
}

static inline struct sb_entity *new_destination(const char *format)
{
    return new_destination_of("auth", format);
}

/* The row of its format's option. */
static inline const struct sb_option *option_of(const struct sb_entity *entity, const char *name)
{
    return sb_option_named(sb_format_info(entity->subscription.format)->options, name);
}

/* Parses the value, but does not check it against the rest of the subscription. */
static inline enum sb_status set_option(struct sb_entity *entity, const char *name,
                                        const char *value, struct sb_error *err)
{
    const struct sb_options *old = entity->subscription.options;
    struct sb_strings names = {0}, values = {0};

    sb_strings_add(&names, name);
    sb_strings_add(&values, value);
    for (size_t i = 0; i < sb_options_count(old); i++) {
        if (strcmp(sb_options_at(old, i)->option->name, name) != 0) {
            sb_strings_add(&names, sb_options_at(old, i)->option->name);
            sb_strings_add(&values, sb_options_at(old, i)->text);
        }
    }

    enum sb_status status = sb_destination_set_options(&entity->subscription, &names, &values, err);
    sb_strings_free(&names);
    sb_strings_free(&values);
    return status;
}

#endif
