/* arguments.c - reads a command line by the tables in command.c.
 *
 * Flags may come anywhere, so the line is first sorted into flags and words. The words then give
 * the command, and the command says which flags are allowed. Errors never quote a flag's value
 * unless it is a number or a choice, since it may be a secret.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/framework/command.h"
#include "content/escape.h"

void sb_invocation_free(struct sb_invocation *invocation)
{
    for (int id = 0; id < SB_FLAG_COUNT; id++)
        sb_strings_free(&invocation->flags[id].items);
    free(invocation->operands);
}

int64_t *sb_flag_number(struct sb_invocation *invocation, enum sb_flag_id id)
{
    struct sb_flag_value *value = &invocation->flags[id];

    return value->given && value->text[0] ? &value->number : NULL;
}

static enum sb_status read_value(const struct sb_flag *flag, struct sb_flag_value *value,
                                 struct sb_error *err)
{
    uint64_t number = 0;
    int index = 0;

    if (flag->kind != SB_FILE_NAME && !sb_xml_can_carry(sb_bytes_of(value->text)))
        return sb_fail(err, SB_INVALID, "it holds a control character, or is not UTF-8");
    if (flag->clears && !value->text[0])
        return SB_OK;
    switch (flag->kind) {
    case SB_CHOICE:
        SB_TRY(sb_text_choose("value", value->text, flag->choices, &index, err));
        number = (uint64_t)index;
        break;
    case SB_NUMBER:
        SB_TRY(sb_count_parse(value->text, 1, flag->most, &number, err));
        break;
    case SB_SIZE:
        SB_TRY(sb_size_parse(value->text, &number, err));
        break;
    case SB_SIZE_LIMIT:
        SB_TRY(sb_size_limit_parse(value->text, &number, err));
        break;
    case SB_DURATION:
        SB_TRY(sb_duration_parse_strictly(value->text, &number, err));
        break;
    case SB_COMMA_LIST:
    case SB_REPEATED:
        sb_strings_split(&value->items, value->text, flag->kind == SB_COMMA_LIST ? ',' : '\0');
        break;
    default:
        break;
    }
    value->number = (int64_t)number;
    return SB_OK;
}

static struct sb_bytes flag_name(const char *argument)
{
    return (struct sb_bytes){argument, strcspn(argument, "=")};
}

/* SB_FLAG_COUNT if there is none. */
static enum sb_flag_id find_flag(const char *argument)
{
    enum sb_flag_id id = 0;

    if (strcmp(argument, "-h") == 0)
        return SB_FLAG_HELP;
    while (id < SB_FLAG_COUNT && !sb_text_equals(flag_name(argument), sb_flags[id].name))
        id++;
    return id;
}

/* Reads the flag at argv[*at], and moves *at to its value if that is the next argument. */
static enum sb_status read_flag(struct sb_invocation *invocation, enum sb_flag_id id, int argc,
                                char **argv, int *at, struct sb_error *err)
{
    const struct sb_flag *flag = &sb_flags[id];
    struct sb_flag_value *value = &invocation->flags[id];
    char *equals = strchr(argv[*at], '=');
    const char *earlier = value->text;

    value->given = true;
    if (flag->kind == SB_SWITCH)
        return equals ? sb_fail(err, SB_INVALID, "%s takes no value", flag->name) : SB_OK;
    if (!equals && (*at + 1 == argc || strncmp(argv[*at + 1], "--", 2) == 0))
        return sb_fail(err, SB_INVALID, "%s needs a value: %s", flag->name, flag->value);
    value->text = equals ? equals + 1 : argv[++*at];

    /* The earlier value would be lost. A wrapper's default --url is there to be overridden. */
    if (earlier && strcmp(earlier, value->text) != 0 && flag->kind != SB_COMMA_LIST &&
        flag->kind != SB_REPEATED && !sb_flags_have(SB_COMMON_FLAGS, id))
        return sb_fail(err, SB_INVALID, "%s is given twice; %s", flag->name,
                       id == SB_FLAG_WHERE || id == SB_FLAG_XPATH
                           ? "give it once, and join the conditions with \"and\" or \"or\""
                           : "give it once");
    return read_value(flag, value, err) == SB_OK ? SB_OK : sb_error_wrap(err, "%s", flag->name);
}

/* Stops at a flag that no command has, and sets *stranger: what follows may be its value. */
static enum sb_status sort(struct sb_invocation *invocation, int argc, char **argv,
                           const char **stranger, struct sb_error *err)
{
    bool only_words = false;

    for (int at = 0; at < argc && !*stranger; at++) {
        if (only_words || argv[at][0] != '-' || argv[at][1] == '\0')
            SB_PUSH(invocation->operands, invocation->operand_count, argv[at]);
        else if (strcmp(argv[at], "--") == 0)
            only_words = true;
        else if (find_flag(argv[at]) == SB_FLAG_COUNT)
            *stranger = argv[at];
        else
            SB_TRY(read_flag(invocation, find_flag(argv[at]), argc, argv, &at, err));
    }
    return SB_OK;
}

/* Removes the first operand. NULL if there is none. */
static const char *take_word(struct sb_invocation *invocation)
{
    if (invocation->operand_count == 0)
        return NULL;

    const char *word = invocation->operands[0];
    invocation->operand_count--;
    memmove(invocation->operands, invocation->operands + 1,
            invocation->operand_count * sizeof *invocation->operands);
    return word;
}

static enum sb_status unknown(const char *what, const struct sb_closest *closest,
                              struct sb_error *err)
{
    if (closest->best)
        return sb_fail(err, SB_INVALID, "unknown %s \"%.80s\"; closest is \"%s\"", what,
                       closest->word, closest->best);
    return sb_fail(err, SB_INVALID, "unknown %s \"%.80s\"", what, closest->word);
}

/* Succeeds without a command if the words run out. */
static enum sb_status find_command(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb_closest closest = {.word = take_word(invocation)};
    const struct sb_command *command = sb_commands;

    if (closest.word && strcmp(closest.word, "help") == 0) {
        invocation->flags[SB_FLAG_HELP].given = true;
        closest.word = take_word(invocation);
    }
    if (!closest.word)
        return SB_OK;
    for (; command->name && strcmp(command->name, closest.word) != 0; command++)
        sb_closest_offer(&closest, command->name);
    if (!command->name)
        return unknown("command", &closest, err);

    invocation->group = command->name;
    if (!command->verb) {
        invocation->command = command;
        return SB_OK;
    }
    closest = (struct sb_closest){.word = take_word(invocation)};
    if (!closest.word)
        return SB_OK;
    for (; command->name && strcmp(command->name, invocation->group) == 0; command++) {
        if (strcmp(command->verb, closest.word) == 0) {
            invocation->command = command;
            return SB_OK;
        }
        sb_closest_offer(&closest, command->verb);
    }
    return unknown("command", &closest, err);
}

static enum sb_status refuse_flag(const struct sb_command *command, const char *argument,
                                  struct sb_error *err)
{
    sb_flag_set allowed = SB_COMMON_FLAGS | (command ? command->flags : SB_WITH(VERSION));
    char name[64];
    struct sb_closest closest = {.word = name};

    sb_text_copy(name, sizeof name, flag_name(argument));
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++)
        if (sb_flags_have(allowed, id))
            sb_closest_offer(&closest, sb_flags[id].name);
    return unknown("flag", &closest, err);
}

/* Matches the operands to the command's description of them. */
static enum sb_status check_operands(const struct sb_invocation *invocation, size_t *optional,
                                     struct sb_error *err)
{
    struct sb_bytes rest = sb_bytes_of(invocation->command->operands), name;
    size_t at = 0;

    for (; sb_text_split(&rest, ' ', &name) && name.len; at++) {
        bool required = name.data[0] != '[';

        if (memmem(name.data, name.len, "...]", 4) ||
            (at == invocation->operand_count && !required))
            return SB_OK;
        if (at == invocation->operand_count)
            return sb_fail(err, SB_INVALID, "%.*s is missing", (int)name.len, name.data);
        if (!sb_xml_can_carry(sb_bytes_of(invocation->operands[at])))
            return sb_fail(err, SB_INVALID, "%.*s holds a control character, or is not UTF-8",
                           (int)name.len, name.data);
        *optional += required ? 0 : 1;
    }
    if (at < invocation->operand_count)
        return sb_fail(err, SB_INVALID,
                       "too many arguments; put quotes around any that has a space or a '*'");
    return SB_OK;
}

static enum sb_status check_line(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb_command *command = invocation->command;
    size_t optional = 0;

    if (command->run_alone)
        return sb_fail(err, SB_INVALID, "\"%s\" must come before its flags", command->name);
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++) {
        if (!invocation->flags[id].given && sb_flags_have(command->needs, id))
            return sb_fail(err, SB_INVALID, "%s is missing", sb_flags[id].name);
        if (!invocation->flags[id].given || sb_flags_have(SB_COMMON_FLAGS, id))
            continue;
        if (!sb_flags_have(command->flags, id))
            return sb_fail(err, SB_INVALID, "this command has no flag %s", sb_flags[id].name);
        optional++;
    }
    SB_TRY(check_operands(invocation, &optional, err));
    if (command->check)
        SB_TRY(command->check(invocation, err));
    return command->idle && !optional ? sb_fail(err, SB_INVALID, "%s", command->idle) : SB_OK;
}

enum sb_status sb_invocation_read(struct sb_invocation *invocation, int argc, char **argv,
                                  struct sb_error *err)
{
    const char *stranger = NULL;
    enum sb_status sorted = sort(invocation, argc, argv, &stranger, err);

    /* A mistyped command explains its flags' errors, so it is reported first. */
    SB_TRY(find_command(invocation, err));
    SB_TRY(sorted);
    if (stranger)
        return refuse_flag(invocation->command, stranger, err);
    if (invocation->flags[SB_FLAG_HELP].given || invocation->flags[SB_FLAG_VERSION].given)
        return SB_OK;
    if (!invocation->command)
        return sb_fail(err, SB_INVALID, "a command is missing");
    return check_line(invocation, err);
}
