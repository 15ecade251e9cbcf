#include "cli/framework/progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/framework/print.h"

#define INTERVAL (100 * SB_MILLISECOND)

static bool enabled;
static int width; /* Of what is shown. */
static int64_t shown_at;

void sb_progress_enable(void)
{
    enabled = isatty(STDERR_FILENO);
}

static bool is_due(void)
{
    return enabled && (!width || sb_steady_time() - shown_at >= INTERVAL);
}

void sb_progress_print(const char *format, ...)
{
    va_list args;

    if (!is_due())
        return;
    sb_progress_erase();
    va_start(args, format);
    width = vfprintf(stderr, format, args);
    va_end(args);
    shown_at = sb_steady_time();
}

void sb_progress_show(int64_t events, uint64_t offset, uint64_t size)
{
    char done[SB_UNIT_TEXT], all[SB_UNIT_TEXT], share[2 * SB_UNIT_TEXT] = "";

    if (events == 0 || !is_due())
        return;
    if (size && offset <= size)
        snprintf(share, sizeof share, " of %s (%" PRIu64 "%%)", sb_size_format(size, all),
                 offset * 100 / size);
    sb_progress_print("%" PRId64 " event%s, %s%s", events, sb_plural(events),
                      sb_size_format(offset, done), share);
}

void sb_progress_erase(void)
{
    if (width > 0)
        fprintf(stderr, "\r%*s\r", width, "");
    width = 0;
}
