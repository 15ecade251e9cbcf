/* help.c - describes the commands and flags, from the tables in command.c. */
#include <stdio.h>

#include "base/buf.h"
#include "cli/framework/command.h"

enum { COMMAND_WIDTH = 33, FLAG_WIDTH = 25 };

void sb_help_command_form(struct sb_buf *out, const struct sb_command *command)
{
    sb_buf_puts(out, command->name);
    if (command->verb)
        sb_buf_printf(out, " %s", command->verb);
    if (command->operands[0])
        sb_buf_printf(out, " %s", command->operands);
}

void sb_help_flag_form(struct sb_buf *out, const struct sb_flag *flag)
{
    sb_buf_puts(out, flag->name);
    for (size_t i = 0; flag->choices && flag->choices[i]; i++)
        sb_buf_printf(out, "%c%s", i ? '|' : ' ', flag->choices[i]);
    if (flag->value && !flag->choices)
        sb_buf_printf(out, " %s", flag->value);
}

static void print_usage(FILE *to, const struct sb_command *command)
{
    struct sb_buf form = {0};

    sb_help_command_form(&form, command);
    fprintf(to, "usage: signalbox %s [FLAGS]\n", sb_buf_text(&form));
    sb_buf_free(&form);
}

/* Those of a group, or for NULL all. */
static void print_commands(FILE *to, const char *group)
{
    for (const struct sb_command *command = sb_commands; command->name; command++) {
        struct sb_buf form = {0};

        if (group && strcmp(command->name, group) != 0)
            continue;
        sb_help_command_form(&form, command);
        fprintf(to, "  %-*s %s\n", COMMAND_WIDTH, sb_buf_text(&form), command->summary);
        sb_buf_free(&form);
    }
}

static void print_flags(sb_flag_set flags)
{
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++) {
        const struct sb_flag *flag = &sb_flags[id];
        struct sb_buf form = {0};

        if (!sb_flags_have(flags, id))
            continue;
        sb_help_flag_form(&form, flag);
        if (form.len > FLAG_WIDTH)
            sb_buf_printf(&form, "\n  %*s", FLAG_WIDTH, "");
        printf("  %-*s %s\n", FLAG_WIDTH, sb_buf_text(&form), flag->help);
        sb_buf_free(&form);
    }
}

void sb_help_print(const struct sb_invocation *invocation)
{
    const struct sb_command *command = invocation->command;

    if (command) {
        print_usage(stdout, command);
        printf("  %s\n\n", command->summary);
        if (command->note)
            printf("%s\n\n", command->note);
        puts("Flags:");
        print_flags(sb_command_flags(command));
        return;
    }
    puts("usage: signalbox COMMAND [FLAGS]\n\nCommands:");
    print_commands(stdout, invocation->group);
    puts("\nFlags:");
    print_flags(SB_COMMON_FLAGS | SB_WITH(VERSION));
    puts("\n\"signalbox help COMMAND\" shows a command's own flags.\n"
         "Exit status: 0 done, 1 refused or failed, 2 wrong usage.");
}

void sb_help_remind(const struct sb_invocation *invocation)
{
    const struct sb_command *command = invocation->command;

    if (command) {
        print_usage(stderr, command);
        fputs("Add --help to see its flags.\n", stderr);
    } else {
        fputs("usage: signalbox COMMAND [FLAGS]\n", stderr);
        print_commands(stderr, invocation->group);
    }
}
