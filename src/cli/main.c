/* main.c - the program: a node for `serve`, and for most other commands a client of one. */
#include <signal.h>
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/framework/command.h"
#include "cli/framework/print.h"

static enum sb_status open_client(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb_flag_value *flags = invocation->flags;
    struct sb_key_files tls = {flags[SB_FLAG_TLS_CERT].text, flags[SB_FLAG_TLS_KEY].text,
                               flags[SB_FLAG_TLS_CA].text};

    SB_TRY(sb_client_open(
        (struct sb_target_flags){flags[SB_FLAG_URL].text, flags[SB_FLAG_TOKEN_FILE].text, tls},
        &invocation->client, err));
    sb_client_ask_at(invocation->client, flags[SB_FLAG_NODE].text);
    return SB_OK;
}

static int run(struct sb_invocation *invocation)
{
    struct sb_error err = {0};
    enum sb_status status = invocation->command->offline ? SB_OK : open_client(invocation, &err);

    if (status == SB_OK)
        status = invocation->command->run(invocation, &err);
    sb_client_close(invocation->client);

    /* A token that could not be written must not pass for success. */
    if (status == SB_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = sb_fail(&err, SB_IO, "cannot write to standard output");
    if (status != SB_OK)
        sb_print_remark("signalbox", "%s", err.text);
    return status == SB_OK ? SB_EXIT_DONE : SB_EXIT_FAILED;
}

static int obey(struct sb_invocation *invocation)
{
    const struct sb_command *command = invocation->command;

    if (invocation->flags[SB_FLAG_VERSION].given)
        puts("signalbox " PACKAGE_VERSION);
    else if (!invocation->flags[SB_FLAG_HELP].given)
        return run(invocation);
    else if (command && command->run_alone)
        return command->run_alone(1, (char *[]){"--help", NULL});
    else
        sb_help_print(invocation);
    return SB_EXIT_DONE;
}

int main(int argc, char **argv)
{
    struct sb_invocation invocation = {0};
    struct sb_error err;
    int status = SB_EXIT_USAGE;

    /* Every write is checked where it is made. */
    signal(SIGPIPE, SIG_IGN);

    for (const struct sb_command *command = sb_commands; argc > 1 && command->name; command++)
        if (command->run_alone && strcmp(argv[1], command->name) == 0)
            return command->run_alone(argc - 2, argv + 2);

    if (sb_invocation_read(&invocation, argc - 1, argv + 1, &err) == SB_OK) {
        status = obey(&invocation);
    } else {
        sb_print_remark("signalbox", "%s", err.text);
        sb_help_remind(&invocation);
    }
    sb_invocation_free(&invocation);
    return status;
}
