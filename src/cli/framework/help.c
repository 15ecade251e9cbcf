#include "cli/framework/help.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { COMMAND_WIDTH = 33, HELP_COLUMN = 28, LINE_WIDTH = 100 };

static void print_usage(FILE *to, const struct sb_command *command)
{
    struct sb_buf usage = {0};

    sb_command_write_usage(&usage, command);
    fprintf(to, "usage: signalbox %s [FLAGS]\n", sb_buf_text(&usage));
    sb_buf_free(&usage);
}

/* Those of the group that the line names, or else all. */
static void print_commands(FILE *to, const struct sb_invocation *invocation)
{
    for (const struct sb_command *command = invocation->commands; command->name; command++) {
        struct sb_buf usage = {0};

        if (invocation->group && strcmp(command->name, invocation->group) != 0)
            continue;
        sb_command_write_usage(&usage, command);
        fprintf(to, "  %-*s %s\n", COMMAND_WIDTH, sb_buf_text(&usage), command->summary);
        sb_buf_free(&usage);
    }
}

/* Continues a line that has `column` characters, and starts further lines at `indent`. */
static void print_wrapped(struct sb_bytes text, int column, int indent)
{
    struct sb_bytes word;

    for (bool first = true; sb_text_split(&text, ' ', &word); first = false) {
        int start = first && column == 0 ? 0 : column + 1;

        if (first ? start > indent : start + (int)word.len > LINE_WIDTH) {
            putchar('\n');
            column = start = 0;
        }
        column += printf("%*s%.*s", SB_MAX(start, indent) - column, "", (int)word.len, word.data);
    }
    putchar('\n');
}

static void print_note(const struct sb_command *command)
{
    struct sb_buf note = {0};

    sb_command_write_note(&note, command);

    struct sb_bytes rest = sb_buf_bytes(&note), line;
    while (note.len && sb_text_split(&rest, '\n', &line))
        print_wrapped(line, 0, 0);
    if (note.len)
        putchar('\n');
    sb_buf_free(&note);
}

static void print_flags(const struct sb_command *command)
{
    struct sb_flags flags = {0};
    struct sb_buf text = {0};

    if (command)
        sb_command_add_flags(command, &flags);
    sb_command_add_common_flags(command, &flags);
    puts("Flags:");
    for (size_t i = 0; i < flags.count; i++) {
        text.len = 0;
        sb_flag_write_usage(&text, &flags.items[i]);

        int column = printf("  %s", sb_buf_text(&text));
        text.len = 0;
        sb_flag_write_help(&text, &flags.items[i]);
        print_wrapped(sb_buf_bytes(&text), column, HELP_COLUMN);
    }
    sb_buf_free(&text);
    free(flags.items);
}

void sb_help_print(const struct sb_invocation *invocation)
{
    const struct sb_command *command = invocation->command;

    if (command) {
        print_usage(stdout, command);
        printf("  %s\n\n", command->summary);
        print_note(command);
        print_flags(command);
        return;
    }
    puts("usage: signalbox COMMAND [FLAGS]\n\nCommands:");
    print_commands(stdout, invocation);
    putchar('\n');
    print_flags(NULL);
    puts("\n\"signalbox help COMMAND\" shows a command's own flags.\n"
         "Exit status: 0 done, 1 refused or failed, 2 wrong usage.");
}

void sb_help_print_usage(const struct sb_invocation *invocation)
{
    if (invocation->command) {
        print_usage(stderr, invocation->command);
        fputs("Add --help to see its flags.\n", stderr);
    } else {
        fputs("usage: signalbox COMMAND [FLAGS]\n", stderr);
        print_commands(stderr, invocation);
    }
}
