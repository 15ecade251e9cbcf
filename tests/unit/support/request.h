/* request.h - writes the request for a change in one expression, as in
 *
 *     REQUEST(GIVE("name", "auth"), GIVE("retention", 60), GIVE("publishers", LIST("a", "b")))
 *
 * A value is a string, an integer, a bool, a struct sb_strings * or new JSON. A NULL string is left
 * out. A request lasts until 255 more have been made.
 */
#ifndef SB_TEST_REQUEST_H
#define SB_TEST_REQUEST_H

#include "routing/model/field.h"

struct given {
    const char *name;
    json_t *value;
};

#define REQUEST(...) request_of((struct given[]){__VA_ARGS__, {0}})

/* clang-format off */
#define GIVE(name, ...) {name, AS_JSON((__VA_ARGS__))}
#define AS_JSON(value)                                                                             \
    _Generic((value),                                                                              \
             char *: json_string_nocheck, const char *: json_string_nocheck,                       \
             struct sb_strings *: sb_strings_to_json,                                              \
             const struct sb_strings *: sb_strings_to_json,                                        \
             bool: boolean_as_json, json_t *: json_as_json, default: json_integer)(value)
/* clang-format on */

#define LIST(...)                                                                                  \
    (&(struct sb_strings){(char *[]){__VA_ARGS__},                                                 \
                          sizeof((char *[]){__VA_ARGS__}) / sizeof(char *)})

static inline json_t *boolean_as_json(bool value)
{
    return json_boolean(value);
}

static inline json_t *json_as_json(json_t *value)
{
    return value;
}

static inline json_t *actions_of(const struct sb_strings *names, const struct sb_strings *urls)
{
    json_t *actions = json_array();

    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(actions, sb_record_new(names->items[i], "url", urls->items[i]));
    return actions;
}

static inline const json_t *request_of(const struct given *given)
{
    static json_t *recent[256];
    static size_t count;
    json_t **request = &recent[count++ % SB_COUNT(recent)];

    json_decref(*request);
    *request = json_object();
    for (; given->name; given++)
        if (given->value)
            json_object_set_new(*request, given->name, given->value);
    return *request;
}

#endif
