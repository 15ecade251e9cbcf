#include "cli/framework/command.h"

#include <stdlib.h>

#include "base/text.h"

/* The last value wins, so that a user can override what a wrapper script gives. */
const struct sb_flag sb_url_flag = {"--url",
                                    SB_FLAG_TEXT,
                                    "the node to call, with a URL for each of its processes",
                                    "URL,...",
                                    .default_help = "$SIGNALBOX_URL, or the local node",
                                    .last_wins = true};
const struct sb_flag sb_token_file_flag = {
    "--token-file", SB_FLAG_FILE, "the token to sign in with",
    .default_help = "$SIGNALBOX_TOKEN, or the local node's admin.token", .last_wins = true};
const struct sb_flag sb_tls_ca_flag = {
    "--tls-ca", SB_FLAG_FILE, "the certificate authorities to trust",
    .default_help = "$SIGNALBOX_TLS_CA, or the system's", .last_wins = true};
const struct sb_flag sb_tls_cert_flag = {"--tls-cert", SB_FLAG_FILE,
                                         "a client certificate to sign in with",
                                         .default_help = "$SIGNALBOX_TLS_CERT", .last_wins = true};
const struct sb_flag sb_tls_key_flag = {"--tls-key", SB_FLAG_FILE, "the key of that certificate",
                                        .default_help = "$SIGNALBOX_TLS_KEY", .last_wins = true};
const struct sb_flag sb_json_flag = {"--json", .help = "print JSON, for scripts"};
const struct sb_flag sb_help_flag = {"--help", .help = "describe the command"};
const struct sb_flag sb_version_flag = {"--version", .help = "print the version"};

const struct sb_flag sb_node_flag = {"--node", SB_FLAG_TEXT, "the node of the tree to run this on",
                                     "NODE", .default_help = "the node that is called"};

static void add_all(struct sb_flags *flags, const struct sb_flag *const *list)
{
    for (; list && *list; list++)
        sb_flags_add(flags, *list);
}

void sb_command_add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    if (command->add_flags)
        command->add_flags(command, flags);
    add_all(flags, command->flags);
}

void sb_command_add_common_flags(const struct sb_command *command, struct sb_flags *flags)
{
    bool has_settings = command && command->run_with_settings;

    if (!command || !(command->offline || has_settings))
        add_all(flags, SB_FLAGS(&sb_url_flag, &sb_token_file_flag, &sb_tls_ca_flag,
                                &sb_tls_cert_flag, &sb_tls_key_flag));
    if (!has_settings)
        sb_flags_add(flags, &sb_json_flag);
    sb_flags_add(flags, &sb_help_flag);
    if (!command)
        sb_flags_add(flags, &sb_version_flag);
}

enum sb_status sb_command_match_word(const struct sb_command *commands,
                                     struct sb_command_match *match, const char *word,
                                     struct sb_error *err)
{
    struct sb_closest closest = {.word = word};

    if (!match->group && !match->help && strcmp(word, "help") == 0) {
        match->help = true;
        return SB_OK;
    }
    for (const struct sb_command *command = commands; command->name; command++) {
        const char *expected = match->group ? command->verb : command->name;

        if (match->group && strcmp(command->name, match->group) != 0)
            continue;
        if (strcmp(word, expected) == 0) {
            match->command = match->group || !command->verb ? command : NULL;
            match->group = command->name;
            return SB_OK;
        }
        sb_closest_offer(&closest, expected);
    }
    if (closest.best)
        return sb_fail(err, SB_INVALID, "unknown command \"%.80s\"; closest is \"%s\"", word,
                       closest.best);
    return sb_fail(err, SB_INVALID, "unknown command \"%.80s\"", word);
}

bool sb_commands_find_flag(const struct sb_command *commands, const struct sb_command *command,
                           struct sb_bytes name, struct sb_flag *out)
{
    struct sb_flags flags = {0};

    if (command)
        sb_command_add_flags(command, &flags);
    sb_command_add_common_flags(NULL, &flags);

    const struct sb_flag *found = sb_flags_find(&flags, name);
    for (; !found && commands->name; commands++) {
        flags.count = 0;
        sb_command_add_flags(commands, &flags);
        found = sb_flags_find(&flags, name);
    }
    if (found)
        *out = *found;
    free(flags.items);
    return found != NULL;
}

void sb_command_write_usage(struct sb_buf *out, const struct sb_command *command)
{
    sb_buf_puts(out, command->name);
    if (command->verb)
        sb_buf_printf(out, " %s", command->verb);
    if (command->operands[0])
        sb_buf_printf(out, " %s", command->operands);
}

void sb_command_write_note(struct sb_buf *out, const struct sb_command *command)
{
    if (command->note)
        sb_buf_puts(out, command->note);
    if (command->add_note)
        command->add_note(out);
}
