/* main.c - the program: a node for `serve`, and for most other commands a client of one. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/client/client.h"
#include "cli/commands/list.h"
#include "cli/framework/help.h"
#include "cli/framework/print.h"
#include "output/outputs.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

static enum sb_status open_client(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb_target_flags flags = {.url = sb_flag_text(invocation, &sb_url_flag),
                                    .token_file = sb_flag_text(invocation, &sb_token_file_flag),
                                    .tls = {sb_flag_text(invocation, &sb_tls_cert_flag),
                                            sb_flag_text(invocation, &sb_tls_key_flag),
                                            sb_flag_text(invocation, &sb_tls_ca_flag)}};

    SB_TRY(sb_client_open(flags, &invocation->client, err));
    sb_client_set_node(invocation->client, sb_flag_text(invocation, &sb_node_flag));
    return SB_OK;
}

static int run_command(struct sb_invocation *invocation)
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
    return status == SB_OK ? EXIT_DONE : EXIT_FAILED;
}

static int run_invocation(struct sb_invocation *invocation)
{
    const struct sb_command *command = invocation->command;

    if (sb_flag_given(invocation, &sb_version_flag))
        puts("signalbox " PACKAGE_VERSION);
    else if (!sb_flag_given(invocation, &sb_help_flag))
        return run_command(invocation);
    else if (command && command->run_with_settings)
        return command->run_with_settings(1, (char *[]){"--help", NULL});
    else
        sb_help_print(invocation);
    return EXIT_DONE;
}

/* argv starts after the program's name. */
static int run_line(const struct sb_command *commands, int argc, char **argv)
{
    struct sb_invocation invocation = {.commands = commands};
    struct sb_error err;
    int status = EXIT_USAGE;

    for (const struct sb_command *command = commands; argc > 0 && command->name; command++)
        if (command->run_with_settings && strcmp(argv[0], command->name) == 0)
            return command->run_with_settings(argc - 1, argv + 1);

    if (sb_invocation_read(&invocation, argc, argv, &err) == SB_OK) {
        status = run_invocation(&invocation);
    } else {
        sb_print_remark("signalbox", "%s", err.text);
        sb_help_print_usage(&invocation);
    }
    sb_invocation_free(&invocation);
    return status;
}

int main(int argc, char **argv)
{
    struct sb_command *commands = sb_command_list();

    /* Every write is checked where it is made. */
    signal(SIGPIPE, SIG_IGN);
    sb_outputs_register();

    int status = run_line(commands, argc - 1, argv + 1);
    free(commands);
    return status;
}
