/* command.h - describes a command of the signalbox program.
 *
 * Each file of commands exports an array of these descriptions, and list.c names the arrays.
 * Parsing, usage errors, help, the man page and completion all follow from them.
 */
#ifndef SB_CLI_FRAMEWORK_COMMAND_H
#define SB_CLI_FRAMEWORK_COMMAND_H

#include "cli/framework/flag.h"

struct sb_invocation;

typedef enum sb_status sb_command_run(struct sb_invocation *invocation, struct sb_error *err);

#define SB_FLAGS(...) ((const struct sb_flag *const[]){__VA_ARGS__, NULL})

/* An array of commands ends with one that has no name. Commands that share a name form a group, and
 * must be next to each other. */
struct sb_command {
    const char *name, *verb; /* "topic" and "create"; "status" and NULL. */
    const char *operands;    /* "NAME [URL]", "PATH [FILE...]". Parsing follows this too. */
    const char *summary;
    sb_command_run *run;

    const struct sb_flag *const *flags; /* SB_FLAGS(...), or NULL. */

    /* Adds the flags that come from tables, which help shows first. May be NULL. */
    void (*add_flags)(const struct sb_command *command, struct sb_flags *flags);

    const char *note;                     /* More text for its help. */
    void (*add_note)(struct sb_buf *out); /* Appends a part of that which comes from a table. */

    /* If set, the command needs a flag or an optional operand, and this is the error. */
    const char *if_no_change;
    sb_command_run *check; /* If set, it checks the flags together. A failure is a usage error. */
    bool offline;          /* It calls no node, and is given no client. */

    /* In place of `run`, for a command whose flags are a node's settings, which it reads itself. */
    int (*run_with_settings)(int argc, char **argv);
};

/* The command that the words of a line have named so far. Starts zeroed. */
struct sb_command_match {
    const char *group;                /* The command's name, even before its verb. */
    const struct sb_command *command; /* NULL until the words are complete. */
    bool help;                        /* The first word was "help". */
};

/* The flags that say how to reach the node, and the others that every command accepts. */
extern const struct sb_flag sb_url_flag, sb_token_file_flag, sb_tls_ca_flag, sb_tls_cert_flag,
    sb_tls_key_flag, sb_json_flag, sb_help_flag, sb_version_flag;

/* A command that lists this flag has its calls carried out by the node that the flag names. */
extern const struct sb_flag sb_node_flag;

/* Adds the command's own flags. */
void sb_command_add_flags(const struct sb_command *command, struct sb_flags *flags);

/* Adds the common flags that have an effect on the command. For NULL, adds them all. */
void sb_command_add_common_flags(const struct sb_command *command, struct sb_flags *flags);

/* Takes the next word, while match->command is NULL. An error suggests the closest command. */
enum sb_status sb_command_match_word(const struct sb_command *commands,
                                     struct sb_command_match *match, const char *word,
                                     struct sb_error *err);

/* Finds a flag by name: that of `command` (which may be NULL) if it has one, or else that of any
 * command. Flags may come before the command's words, so a parser needs this to skip a value. */
bool sb_commands_find_flag(const struct sb_command *commands, const struct sb_command *command,
                           struct sb_bytes name, struct sb_flag *out);

/* These append "topic create NAME", and the whole note, which may be empty. */
void sb_command_write_usage(struct sb_buf *out, const struct sb_command *command);
void sb_command_write_note(struct sb_buf *out, const struct sb_command *command);

#endif
