/* entity_test.c - a table of fields that the client has never seen gets flags, help and requests.
 */
#include "cli/commands/entity.h"

#include <stdlib.h>

#include "tests/unit/support/unit.h"

#define GIVEN SB_FIELD_GIVEN

static const char *const colours[] = {"red", "green", NULL};

static const struct sb_field fields[] = {
    {"name", SB_FIELD_STRING, GIVEN},
    {"colour", SB_FIELD_CHOICE, GIVEN, .choices = colours, .default_value = 1,
     .help = "its colour"},
    {"max-wait", SB_FIELD_DURATION, GIVEN, .default_value = 90, .help = "how long"},
    {"buffer", SB_FIELD_SIZE, GIVEN, .max = SB_SIZE_OFF, .help = "how large"},
    {"copies", SB_FIELD_NUMBER, GIVEN, .min = 1, .max = 3, .help = "how many"},
    {"loud", SB_FIELD_BOOLEAN, GIVEN, .help = "be loud"},
    {"tags", SB_FIELD_LIST, GIVEN, .help = "its tags"},
    {"zone", SB_FIELD_STRING, GIVEN | SB_FIELD_REQUIRED | SB_FIELD_FIXED, .help = "where"},
    {"seen", SB_FIELD_NUMBER, SB_FIELD_SHOWN, .help = "how often"},
    {0}};

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, fields, flags);
}

static const struct sb_command commands[] = {
    {"lamp", "create", "NAME", "create a lamp", .add_flags = add_flags},
    {"lamp", "set", "NAME", "change a lamp", .add_flags = add_flags, .if_no_change = "no change"},
    {0}};

/* `expected` is the request as JSON, with ' for ", or else the error. */
static void expect(const char *line, const char *expected)
{
    struct sb_invocation invocation = {.commands = commands};
    struct sb_strings words = {0};
    struct sb_error error = {0};
    json_t *request = NULL;

    sb_strings_split(&words, line, ' ');
    if (sb_invocation_read(&invocation, (int)words.count, words.items, &error) == SB_OK)
        request = sb_entity_read_flags(&invocation, fields, &error);

    char *text = json_dumps(request, JSON_COMPACT);
    for (char *quote = text; quote && (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(text ? text : error.text, expected);
    free(text);
    json_decref(request);
    sb_invocation_free(&invocation);
    sb_strings_free(&words);
}

static void each_type_reaches_the_request(void **state)
{
    expect("--max-wait 2m lamp create a --zone z --colour=red --buffer 2KiB --copies 3 --loud "
           "--tags x,y --tags z",
           "{'name':'a','colour':'red','max-wait':120,'buffer':2048,'copies':3,'loud':true,"
           "'tags':['x','y','z'],'zone':'z'}");
}

static void only_what_is_given_is_sent(void **state)
{
    expect("lamp create a --zone z", "{'name':'a','zone':'z'}");
    expect("lamp set a --no-loud --tags=", "{'name':'a','loud':false,'tags':[]}");
}

static void the_row_decides_what_is_refused(void **state)
{
    expect("lamp create a", "--zone is missing");
    expect("lamp set a", "no change");
    expect("lamp set a --zone z", "this command has no flag --zone");
    expect("lamp set a --seen 1", "unknown flag \"--seen\"");
    expect("lamp set a --loud --no-loud", "give --loud or --no-loud, not both");
    expect("lamp set a --copies 4", "--copies: \"4\" is not a whole number from 1 to 3");
}

static void help_takes_each_default_from_the_row(void **state)
{
    struct sb_flags flags = {0};
    struct sb_buf help = {0};

    sb_command_add_flags(&commands[0], &flags);
    for (size_t i = 0; i < 2; i++) {
        sb_flag_write_usage(&help, &flags.items[i]);
        sb_buf_puts(&help, ": ");
        sb_flag_write_help(&help, &flags.items[i]);
        sb_buf_putc(&help, '\n');
    }
    assert_string_equal(sb_buf_text(&help), "--colour red|green: its colour (default: green)\n"
                                            "--max-wait DURATION: how long (default: 90s)\n");
    sb_buf_free(&help);
    free(flags.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_reaches_the_request),
        cmocka_unit_test(only_what_is_given_is_sent),
        cmocka_unit_test(the_row_decides_what_is_refused),
        cmocka_unit_test(help_takes_each_default_from_the_row),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
