#include "cli/commands/event_lines.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands/entity.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    stopping = signal_number;
}

/* Without SA_RESTART, so that a wait ends at once. */
const volatile sig_atomic_t *sb_event_lines_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESETHAND};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return &stopping;
}

static void write_event(struct sb_buf *out, const struct sb__Event *event, enum sb_event_line style)
{
    bool shows_occurred = style == SB_LINE_WITH_OCCURRED && event->Occurred;

    if (style == SB_LINE_AS_JSON) {
        sb_json_printable(out, sb_view_bytes(&event->CloudEvent));
    } else {
        sb_text_printable(out, sb_bytes_of(shows_occurred ? event->Occurred : event->Time));
        sb_buf_putc(out, ' ');
        sb_text_printable(out, sb_bytes_of(event->Path));
        sb_buf_putc(out, ' ');
        sb_text_printable(out, sb_view_bytes(&event->Payload));
    }
    sb_buf_putc(out, '\n');
}

enum sb_status sb_event_lines_print(const struct sb__Event *events, int count,
                                    enum sb_event_line style, struct sb_error *err)
{
    enum sb_status status = SB_OK;
    struct sb_buf lines = {0};

    for (int i = 0; i < count; i++)
        write_event(&lines, &events[i], style);
    if (fwrite(sb_buf_text(&lines), 1, lines.len, stdout) != lines.len || fflush(stdout) != 0) {
        if (errno == EPIPE)
            stopping = SIGPIPE;
        status = sb_fail(err, SB_IO, "cannot write to standard output: %m");
        clearerr(stdout);
    }
    sb_buf_free(&lines);
    return status;
}

struct sb_flag sb_filter_flag(const char *name)
{
    return sb_field_flag(sb_field_named(sb_fields_of(SB_SUBSCRIPTION), name));
}

void sb_add_filter_flags(const struct sb_command *command, struct sb_flags *flags)
{
    const struct sb_flag where = sb_filter_flag("where"), xpath = sb_filter_flag("xpath");

    sb_flags_add(flags, &where);
    sb_flags_add(flags, &xpath);
}
