/* event_lines.h - what the commands that print a stream of events share: a line for each event, and
 * stopping cleanly when a signal comes or nobody reads the lines any more.
 */
#ifndef SB_CLI_EVENT_LINES_H
#define SB_CLI_EVENT_LINES_H

#include <signal.h>

#include "cli/framework/flag.h"
#include "wire/platform.h"

enum sb_event_line { SB_LINE_WITH_TIME, SB_LINE_WITH_OCCURRED, SB_LINE_AS_JSON };

/* Returns a flag that is set to the signal once the command should stop. A second signal ends the
 * process. */
const volatile sig_atomic_t *sb_event_lines_catch_signals(void);

/* A closed pipe, as after `| head`, fails and also sets that flag to SIGPIPE. */
enum sb_status sb_event_lines_print(const struct sb__Event *events, int count,
                                    enum sb_event_line style, struct sb_error *err);

/* The flag for a subscription's field "where" or "xpath", which these commands take too. */
struct sb_flag sb_filter_flag(const char *name);

struct sb_command;
void sb_add_filter_flags(const struct sb_command *command, struct sb_flags *flags);

#endif
