/* complete.c - signalbox complete: what may come next on a command line, from the tables.
 *
 * The shells' scripts in packaging/ only pass the words here, so they never go out of date. No node
 * is called. When nothing is printed, the shell offers file names.
 */
#include <stdio.h>

#include "base/text.h"
#include "cli/framework/command.h"
#include "node/setting_table.h"

/* What the finished words of a line say. */
struct line {
    const char *group;
    const struct sb_command *command;
    bool lost;           /* They name no command that there is. */
    const char *pending; /* The last of them, if it is a flag that needs a value. */
};

/* `typed` includes the prefix. */
static void offer(const char *typed, struct sb_bytes prefix, const char *word)
{
    if (strncmp(word, typed + prefix.len, strlen(typed) - prefix.len) == 0)
        printf("%.*s%s\n", (int)prefix.len, prefix.data, word);
}

static const struct sb_flag *find_flag(struct sb_bytes name)
{
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++)
        if (sb_text_equals(name, sb_flags[id].name))
            return &sb_flags[id];
    return NULL;
}

static bool takes_settings(const struct line *line)
{
    return line->command && line->command->run_alone;
}

static bool needs_value(const struct line *line, const char *word)
{
    const struct sb_flag *flag = find_flag(sb_bytes_of(word));
    struct sb_setting setting;

    if (!takes_settings(line))
        return flag && flag->kind != SB_SWITCH;
    for (size_t i = 0; strncmp(word, "--", 2) == 0 && sb_setting_at(i, &setting); i++)
        if (strcmp(word + 2, setting.name) == 0)
            return setting.value[0] != '\0';
    return false;
}

static void read_word(struct line *line, const char *word)
{
    if (line->command || line->lost || (!line->group && strcmp(word, "help") == 0))
        return;
    for (const struct sb_command *command = sb_commands; command->name; command++) {
        if (strcmp(command->name, line->group ? line->group : word) != 0 ||
            (line->group && strcmp(command->verb, word) != 0))
            continue;
        line->command = line->group || !command->verb ? command : NULL;
        line->group = command->name;
        return;
    }
    line->lost = true;
}

static struct line read_line(int count, char **words)
{
    struct line line = {0};

    for (int at = 0; at < count; at++) {
        if (line.pending)
            line.pending = NULL;
        else if (words[at][0] != '-')
            read_word(&line, words[at]);
        else if (needs_value(&line, words[at]))
            line.pending = words[at];
    }
    return line;
}

static void offer_values(const struct line *line, struct sb_bytes name, const char *typed,
                         size_t prefix)
{
    const struct sb_flag *flag = find_flag(name);
    const char *const *choices = flag && !takes_settings(line) ? flag->choices : NULL;

    if (sb_text_equals(name, "--log-level"))
        choices = sb_log_level_names;
    else if (sb_text_equals(name, "--log-format"))
        choices = sb_log_format_names;
    for (size_t i = 0; choices && choices[i]; i++)
        offer(typed, (struct sb_bytes){typed, prefix}, choices[i]);
}

static void offer_flags(const struct line *line, const char *typed)
{
    sb_flag_set flags =
        line->command ? sb_command_flags(line->command) : SB_COMMON_FLAGS | SB_WITH(VERSION);
    struct sb_setting setting;
    char name[80];

    for (size_t i = 0; takes_settings(line) && sb_setting_at(i, &setting); i++) {
        snprintf(name, sizeof name, "--%s", setting.name);
        if (!setting.only_pushed)
            offer(typed, sb_bytes_of(""), name);
    }
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++)
        if (sb_flags_have(flags, id))
            offer(typed, sb_bytes_of(""), sb_flags[id].name);
}

static void offer_commands(const char *group, const char *typed)
{
    for (const struct sb_command *command = sb_commands; command->name; command++) {
        if (group && strcmp(command->name, group) == 0)
            offer(typed, sb_bytes_of(""), command->verb);
        else if (!group && (command == sb_commands || strcmp(command[-1].name, command->name) != 0))
            offer(typed, sb_bytes_of(""), command->name);
    }
    if (!group)
        offer(typed, sb_bytes_of(""), "help");
}

enum sb_status sb_complete(struct sb_invocation *invocation, struct sb_error *err)
{
    int finished = (int)invocation->operand_count - 1;
    const char *typed = finished < 0 ? "" : invocation->operands[finished];
    struct line line = read_line(finished, invocation->operands);
    size_t name = strcspn(typed, "=");

    if (line.lost)
        return SB_OK;
    if (line.pending)
        offer_values(&line, sb_bytes_of(line.pending), typed, 0);
    else if (typed[0] == '-' && typed[name])
        offer_values(&line, (struct sb_bytes){typed, name}, typed, name + 1);
    else if (typed[0] == '-')
        offer_flags(&line, typed);
    else if (!line.command)
        offer_commands(line.group, typed);
    return SB_OK;
}
