#include "cli/commands/list.h"

#include "base/alloc.h"

/* Each row names an array, sb_NAME_commands, that one file defines. */
/* clang-format off */
#define COMMAND_FILES(X) \
    X(serve) \
    X(topic) \
    X(rule) \
    X(subscription) \
    X(replay) \
    X(publish) \
    X(tail) \
    X(search) \
    X(dead_letter) \
    X(sender) \
    X(source) \
    X(principal) \
    X(service) \
    X(node) \
    X(group) \
    X(join_token) \
    X(cert) \
    X(configuration) \
    X(maintenance) \
    X(explain) \
    X(matrix) \
    X(status) \
    X(history) \
    X(reference) \
    X(complete)
/* clang-format on */

#define DECLARE(name) extern const struct sb_command sb_##name##_commands[];
#define LIST(name) sb_##name##_commands,

COMMAND_FILES(DECLARE)

struct sb_command *sb_command_list(void)
{
    static const struct sb_command *const arrays[] = {COMMAND_FILES(LIST)};
    struct sb_command *all = NULL;
    size_t count = 0;

    for (size_t i = 0; i < SB_COUNT(arrays); i++)
        for (const struct sb_command *command = arrays[i]; command->name; command++)
            SB_PUSH(all, count, *command);
    SB_PUSH(all, count, (struct sb_command){0});
    return all;
}
