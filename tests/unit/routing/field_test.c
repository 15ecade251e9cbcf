/* What every row of the tables of fields must satisfy, and how a field that is added is stored. */
#include <stdlib.h>

#include "routing/model/field_body.h"
#include "tests/unit/support/unit.h"

/* An item of an imagined later version. */
struct item {
    uint64_t old_count, new_count;
    char *new_secret;
};

#define MEMBER(name, how)                                                                          \
    .accessor = &(how), .offset = offsetof(struct item, name), .size = sizeof((struct item){0}.name)

static const struct sb_field item_fields[] = {
    {"old-count", SB_FIELD_NUMBER, SB_FIELD_STORED | SB_FIELD_ALWAYS_STORED,
     MEMBER(old_count, sb_integer_accessor), .default_value = 1},
    {"new-count", SB_FIELD_NUMBER, SB_FIELD_STORED | SB_FIELD_SHOWN,
     MEMBER(new_count, sb_integer_accessor), .default_value = 5, .min = 0, .max = 9},
    {"new-secret", SB_FIELD_STRING,
     SB_FIELD_STORED | SB_FIELD_SHOWN | SB_FIELD_MASKED | SB_FIELD_WITHHELD | SB_FIELD_AT_HOME,
     MEMBER(new_secret, sb_string_accessor)},
    {0}};

/* Takes over the value. */
static void assert_json(json_t *value, const char *expected)
{
    char *text = json_dumps(value, JSON_COMPACT);

    assert_string_equal(text, expected);
    free(text);
    json_decref(value);
}

static struct item load(const char *text, struct sb_error problems[SB_SCOPES])
{
    json_t *body = json_loads(text, 0, NULL);
    struct item item = {0};

    sb_fields_init(item_fields, &item);
    sb_fields_load(item_fields, &item, body, problems);
    json_decref(body);
    return item;
}

static void an_added_field_changes_no_body_until_it_is_set(void **state)
{
    struct sb_error problems[SB_SCOPES] = {0};
    struct item item = load("{\"old_count\":1}", problems);

    assert_int_equal(problems[SB_EVERYWHERE].status, SB_OK);
    assert_int_equal(item.new_count, 5);
    assert_json(sb_fields_save(item_fields, &item), "{\"old_count\":1}");
    item.new_count = 0;
    assert_json(sb_fields_save(item_fields, &item), "{\"old_count\":1,\"new_count\":0}");
}

static void an_added_secret_is_kept_apart_masked_and_withheld(void **state)
{
    static const char body[] = "{\"old_count\":1,\"secrets\":{\"new_secret\":\"hunter2\"}}";
    struct sb_error problems[SB_SCOPES] = {0};
    struct item item = load(body, problems);

    assert_json(sb_fields_save(item_fields, &item), body);
    assert_json(sb_fields_view(item_fields, &item), "{\"new-count\":5,\"new-secret\":\"***\"}");
    sb_fields_clear(item_fields, &item, SB_FIELD_WITHHELD);
    assert_json(sb_fields_save(item_fields, &item), "{\"old_count\":1}");
}

static void a_value_that_cannot_be_read_keeps_its_default_and_is_noted_in_its_scope(void **state)
{
    struct sb_error problems[SB_SCOPES] = {0};
    struct item item =
        load("{\"old_count\":2,\"new_count\":10,\"secrets\":{\"new_secret\":7}}", problems);

    assert_int_equal(item.old_count, 2);
    assert_int_equal(item.new_count, 5);
    assert_string_equal(problems[SB_EVERYWHERE].text, "the new-count must be from 0 to 9");
    assert_string_equal(problems[SB_AT_HOME].text, "\"new_secret\" is missing or wrong");
}

static void other_names_follow_from_the_name_and_the_type(void **state)
{
    const struct sb_field field = {"max-age", SB_FIELD_DURATION};

    assert_string_equal(sb_field_element(&field).text, "MaxAgeSeconds");
    assert_string_equal(sb_field_json_key(&field).text, "max_age_seconds");
    assert_string_equal(sb_field_stored_key(&field).text, "max_age");
}

static bool share_a_name(const struct sb_field *a, const struct sb_field *b, unsigned place,
                         struct sb_field_name (*name)(const struct sb_field *field))
{
    return a->flags & place && b->flags & place && strcmp(name(a).text, name(b).text) == 0;
}

/* What is wrong with the row; or NULL. */
static const char *fault_of(const struct sb_field *field)
{
    for (const struct sb_field *other = field + 1; other->name; other++)
        if (strcmp(field->name, other->name) == 0 ||
            share_a_name(field, other, SB_FIELD_STORED, sb_field_stored_key) ||
            share_a_name(field, other, SB_FIELD_SHOWN, sb_field_json_key) ||
            share_a_name(field, other, SB_FIELD_GIVEN | SB_FIELD_SHOWN, sb_field_element))
            return "a later row has one of its names";
    if (field->flags & SB_FIELD_STORED && !field->accessor)
        return "it is stored, and has no member";
    if (field->flags & SB_FIELD_MASKED && !(field->flags & SB_FIELD_WITHHELD))
        return "it is a secret, and every node is sent it";
    if ((field->type == SB_FIELD_CHOICE) != (field->choices != NULL))
        return "a choice, and nothing else, has choices";
    if (field->default_value && field->accessor != &sb_integer_accessor)
        return "only a number, a boolean or a choice has a default value";
    if (sb_field_is_amount(field) && field->flags & SB_FIELD_GIVEN &&
        !(field->flags & SB_FIELD_CUSTOM) && !field->max)
        return "users give it, and it has no maximum";
    if (sb_field_is_amount(field) && field->max &&
        (field->default_value < field->min || field->default_value > field->max))
        return "its default is out of its range";
    return NULL;
}

static void every_row_is_sound(void **state)
{
    for (int kind = 0; kind <= SB_KINDS; kind++)
        for (const struct sb_field *field = kind < SB_KINDS ? sb_fields_of(kind) : sb_rule_fields;
             field->name; field++)
            if (fault_of(field))
                fail_msg("%s \"%s\": %s", kind < SB_KINDS ? sb_kind_names[kind] : "rule",
                         field->name, fault_of(field));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_added_field_changes_no_body_until_it_is_set),
        cmocka_unit_test(an_added_secret_is_kept_apart_masked_and_withheld),
        cmocka_unit_test(a_value_that_cannot_be_read_keeps_its_default_and_is_noted_in_its_scope),
        cmocka_unit_test(other_names_follow_from_the_name_and_the_type),
        cmocka_unit_test(every_row_is_sound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
