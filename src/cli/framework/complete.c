/* complete.c - signalbox complete: lists what may come next on a command line.
 *
 * The shells' scripts in packaging/ only pass the words here, so they never go out of date. No node
 * is called. When nothing is printed, the shell offers file names.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/framework/invocation.h"
#include "node/setting_table.h"

/* What the finished words of a line say. */
struct line {
    const struct sb_command *commands;
    struct sb_command_match match;
    const char *pending; /* The last of them, if it is a flag that needs a value. */
};

/* The first prefix_len bytes of `typed` come before the word. */
static void offer(const char *typed, size_t prefix_len, const char *word)
{
    if (strncmp(word, typed + prefix_len, strlen(typed) - prefix_len) == 0)
        printf("%.*s%s\n", (int)prefix_len, typed, word);
}

static bool takes_settings(const struct line *line)
{
    return line->match.command && line->match.command->run_with_settings;
}

static void add_settings(struct sb_flags *flags)
{
    struct sb_setting setting;

    for (size_t i = 0; sb_setting_at(i, &setting); i++) {
        struct sb_flag flag = {.type = setting.value[0] ? SB_FLAG_TEXT : SB_FLAG_SWITCH,
                               .choices = setting.choices};

        snprintf(flag.name, sizeof flag.name, "--%s", setting.name);
        if (!setting.only_pushed)
            sb_flags_add(flags, &flag);
    }
}

/* The caller frees the items. */
static struct sb_flags flags_of(const struct line *line)
{
    struct sb_flags flags = {0};

    if (takes_settings(line))
        add_settings(&flags);
    if (line->match.command)
        sb_command_add_flags(line->match.command, &flags);
    sb_command_add_common_flags(line->match.command, &flags);
    return flags;
}

/* An unknown flag is taken to be a switch. */
static struct sb_flag find_flag(const struct line *line, struct sb_bytes name)
{
    struct sb_flags flags = flags_of(line);
    const struct sb_flag *own = sb_flags_find(&flags, name);
    struct sb_flag flag = {0};

    if (own)
        flag = *own;
    else
        sb_commands_find_flag(line->commands, NULL, name, &flag);
    free(flags.items);
    return flag;
}

/* Fails if the words name no command. */
static enum sb_status read_line(struct line *line, int count, char **words, struct sb_error *err)
{
    for (int at = 0; at < count; at++) {
        if (line->pending)
            line->pending = NULL;
        else if (words[at][0] != '-' && !line->match.command)
            SB_TRY(sb_command_match_word(line->commands, &line->match, words[at], err));
        else if (find_flag(line, sb_bytes_of(words[at])).type != SB_FLAG_SWITCH)
            line->pending = words[at];
    }
    return SB_OK;
}

static void offer_values(const struct line *line, struct sb_bytes name, const char *typed,
                         size_t prefix_len)
{
    const char *const *choices = find_flag(line, name).choices;

    for (size_t i = 0; choices && choices[i]; i++)
        offer(typed, prefix_len, choices[i]);
}

static void offer_flags(const struct line *line, const char *typed)
{
    struct sb_flags flags = flags_of(line);

    for (size_t i = 0; i < flags.count; i++)
        offer(typed, 0, flags.items[i].name);
    free(flags.items);
}

static void offer_commands(const struct line *line, const char *typed)
{
    const char *group = line->match.group, *previous = "";

    for (const struct sb_command *command = line->commands; command->name; command++) {
        if (group && strcmp(command->name, group) == 0)
            offer(typed, 0, command->verb);
        else if (!group && strcmp(command->name, previous) != 0)
            offer(typed, 0, command->name);
        previous = command->name;
    }
    if (!group)
        offer(typed, 0, "help");
}

static enum sb_status complete(struct sb_invocation *invocation, struct sb_error *err)
{
    int finished = (int)invocation->operand_count - 1;
    const char *typed = finished < 0 ? "" : invocation->operands[finished];
    struct line line = {.commands = invocation->commands};
    size_t name_len = strcspn(typed, "=");

    if (read_line(&line, finished, invocation->operands, &(struct sb_error){0}) != SB_OK)
        return SB_OK;
    if (line.pending)
        offer_values(&line, sb_bytes_of(line.pending), typed, 0);
    else if (typed[0] == '-' && typed[name_len])
        offer_values(&line, (struct sb_bytes){typed, name_len}, typed, name_len + 1);
    else if (typed[0] == '-')
        offer_flags(&line, typed);
    else if (!line.match.command)
        offer_commands(&line, typed);
    return SB_OK;
}

const struct sb_command sb_complete_commands[] = {
    {"complete", NULL, "[WORD...]", "list the ways to finish the last word, for a shell", complete,
     .note = "Put -- before the words.", .offline = true},
    {0}};
