/* The line is first sorted into the command's words, operands and flags. Only then is the command
 * known, which says what flags are allowed and how to read their values. */
#include "cli/framework/invocation.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/escape.h"

/* A flag as it stands on the line. */
struct flag_argument {
    struct sb_bytes name;
    char *text; /* NULL for a switch. */
};

struct sorted_line {
    struct sb_command_match match;
    struct flag_argument *flags;
    size_t flag_count;
};

void sb_invocation_free(struct sb_invocation *invocation)
{
    for (size_t i = 0; i < invocation->flags.count; i++)
        sb_strings_free(&invocation->values[i].items);
    free(invocation->values);
    free(invocation->flags.items);
    free(invocation->operands);
}

/* NULL if the command has no such flag. */
static struct sb_flag_value *find_value(const struct sb_invocation *invocation,
                                        struct sb_bytes name)
{
    const struct sb_flag *flag = sb_flags_find(&invocation->flags, name);

    return flag ? &invocation->values[flag - invocation->flags.items] : NULL;
}

const struct sb_flag_value *sb_flag_value(const struct sb_invocation *invocation,
                                          const struct sb_flag *flag)
{
    static const struct sb_flag_value not_given;
    const struct sb_flag_value *value = find_value(invocation, sb_bytes_of(flag->name));

    return value ? value : &not_given;
}

int64_t *sb_flag_number(const struct sb_invocation *invocation, const struct sb_flag *flag)
{
    struct sb_flag_value *value = find_value(invocation, sb_bytes_of(flag->name));

    return value && value->text && value->text[0] ? &value->number : NULL;
}

char *sb_operand(const struct sb_invocation *invocation, size_t index)
{
    return index < invocation->operand_count ? invocation->operands[index] : NULL;
}

static enum sb_status unknown_flag(const struct sb_command *command, struct sb_bytes name,
                                   struct sb_error *err)
{
    char word[SB_FLAG_NAME_SIZE];
    struct sb_closest closest = {.word = word};
    struct sb_flags flags = {0};

    sb_text_copy(word, sizeof word, name);
    if (command)
        sb_command_add_flags(command, &flags);
    sb_command_add_common_flags(command, &flags);
    for (size_t i = 0; i < flags.count; i++)
        sb_closest_offer(&closest, flags.items[i].name);
    if (closest.best)
        sb_error_set(err, SB_INVALID, "unknown flag \"%s\"; closest is \"%s\"", word, closest.best);
    else
        sb_error_set(err, SB_INVALID, "unknown flag \"%s\"", word);
    free(flags.items);
    return SB_INVALID;
}

/* Takes the flag at argv[*at], and moves *at to its value if that is the next argument. */
static enum sb_status sort_flag(const struct sb_command *commands, struct sorted_line *line,
                                int argc, char **argv, int *at, struct sb_error *err)
{
    const char *argument = strcmp(argv[*at], "-h") == 0 ? sb_help_flag.name : argv[*at];
    char *equals = strchr(argv[*at], '=');
    struct flag_argument sorted = {{argument, strcspn(argument, "=")}, equals ? equals + 1 : NULL};
    struct sb_flag flag;

    if (!sb_commands_find_flag(commands, line->match.command, sorted.name, &flag))
        return unknown_flag(line->match.command, sorted.name, err);
    if (flag.type == SB_FLAG_SWITCH && equals)
        return sb_fail(err, SB_INVALID, "%s takes no value", flag.name);
    if (flag.type != SB_FLAG_SWITCH && !equals) {
        if (*at + 1 == argc || strncmp(argv[*at + 1], "--", 2) == 0)
            return sb_fail(err, SB_INVALID, "%s needs a value: %s", flag.name,
                           sb_flag_value_name(&flag));
        sorted.text = argv[++*at];
    }
    SB_PUSH(line->flags, line->flag_count, sorted);
    return SB_OK;
}

static enum sb_status sort(struct sb_invocation *invocation, struct sorted_line *line, int argc,
                           char **argv, struct sb_error *err)
{
    bool flags_ended = false;

    for (int at = 0; at < argc; at++) {
        bool is_flag = !flags_ended && argv[at][0] == '-' && argv[at][1] != '\0';

        if (is_flag && strcmp(argv[at], "--") == 0)
            flags_ended = true;
        else if (is_flag)
            SB_TRY(sort_flag(invocation->commands, line, argc, argv, &at, err));
        else if (!line->match.command)
            SB_TRY(sb_command_match_word(invocation->commands, &line->match, argv[at], err));
        else
            SB_PUSH(invocation->operands, invocation->operand_count, argv[at]);
    }
    return SB_OK;
}

/* Skips the flags that the command does not have, so that --help works beside them. */
static enum sb_status read_values(struct sb_invocation *invocation, const struct sorted_line *line,
                                  struct sb_error *err)
{
    for (size_t i = 0; i < line->flag_count; i++) {
        const struct flag_argument *argument = &line->flags[i];
        const struct sb_flag *flag = sb_flags_find(&invocation->flags, argument->name);
        struct sb_flag_value *value = find_value(invocation, argument->name);

        if (!flag)
            continue;
        if ((flag->type == SB_FLAG_SWITCH) != !argument->text)
            return sb_fail(err, SB_INVALID, "put %s after the command", flag->name);
        value->given = true;
        if (argument->text)
            SB_TRY(sb_flag_parse(flag, argument->text, value, err));
    }
    return SB_OK;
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

/* The first own_flags of the invocation's flags are the command's own. */
static enum sb_status check_line(struct sb_invocation *invocation, const struct sorted_line *line,
                                 size_t own_flags, struct sb_error *err)
{
    const struct sb_command *command = invocation->command;
    size_t optional = 0;

    if (command->run_with_settings)
        return sb_fail(err, SB_INVALID, "\"%s\" must come before its flags", command->name);
    for (size_t i = 0; i < line->flag_count; i++)
        if (!find_value(invocation, line->flags[i].name))
            return sb_fail(err, SB_INVALID, "this command has no flag %.*s",
                           (int)line->flags[i].name.len, line->flags[i].name.data);
    for (size_t i = 0; i < own_flags; i++) {
        const struct sb_flag *flag = &invocation->flags.items[i];
        struct sb_flag_value *value = &invocation->values[i];

        if (value->given)
            optional++;
        else if (flag->required)
            return sb_fail(err, SB_INVALID, "%s is missing", flag->name);
        else if (flag->default_value)
            SB_ASSERT(sb_flag_parse(flag, (char *)flag->default_value, value, err) == SB_OK);
    }
    SB_TRY(check_operands(invocation, &optional, err));
    if (command->check)
        SB_TRY(command->check(invocation, err));
    if (command->if_no_change && !optional)
        return sb_fail(err, SB_INVALID, "%s", command->if_no_change);
    return SB_OK;
}

static enum sb_status read_sorted(struct sb_invocation *invocation, const struct sorted_line *line,
                                  struct sb_error *err)
{
    if (invocation->command)
        sb_command_add_flags(invocation->command, &invocation->flags);

    /* Every command accepts all the common flags, so that a wrapper script can always give them. */
    size_t own_flags = invocation->flags.count;
    sb_command_add_common_flags(NULL, &invocation->flags);
    invocation->values = sb_calloc(invocation->flags.count, sizeof *invocation->values);
    find_value(invocation, sb_bytes_of(sb_help_flag.name))->given = line->match.help;

    SB_TRY(read_values(invocation, line, err));
    if (sb_flag_given(invocation, &sb_help_flag) || sb_flag_given(invocation, &sb_version_flag))
        return SB_OK;
    if (!invocation->command)
        return sb_fail(err, SB_INVALID, "a command is missing");
    return check_line(invocation, line, own_flags, err);
}

enum sb_status sb_invocation_read(struct sb_invocation *invocation, int argc, char **argv,
                                  struct sb_error *err)
{
    struct sorted_line line = {0};
    enum sb_status status = sort(invocation, &line, argc, argv, err);

    invocation->command = line.match.command;
    invocation->group = line.match.group;
    if (status == SB_OK)
        status = read_sorted(invocation, &line, err);
    free(line.flags);
    return status;
}
