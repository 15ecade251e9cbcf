#include "cli/commands/serve_command.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/framework/print.h"
#include "routing/match/path.h"

/* The name of the file that standard output goes to, if a shell would take it as it is. */
static void name_token_file(const char *holder, char name[PATH_MAX])
{
    char path[PATH_MAX] = "";
    struct sb_error ignored;
    struct stat file;

    if (fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink &&
        readlink("/proc/self/fd/1", path, sizeof path - 1) > 0 &&
        sb_name_check("file", basename(path), &ignored) == SB_OK)
        snprintf(name, PATH_MAX, "%s", basename(path));
    else
        snprintf(name, PATH_MAX, "%s.token", holder);
}

/* The node's command reads NAME.token, and only the client can know of another name. */
void sb_print_serve_command(const char *command, const char *name, const char *place)
{
    static const char flag[] = " --token-file ";
    const char *at = command ? strstr(command, flag) : NULL;
    char file[PATH_MAX];

    if (!at) {
        sb_print_remark("hint", "the root is too old to give the command that starts the node; "
                                "see \"signalbox serve --help\"");
        return;
    }
    at += strlen(flag);
    name_token_file(name, file);
    sb_print_remark("hint", "put the token in %s at %s, and run there:", file, place);
    sb_print_remark(NULL, "%.*s%s%s", (int)(at - command), command, file, at + strcspn(at, " "));
}
