#include "cli/framework/progress.h"

#include <inttypes.h>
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

void sb_progress_show(int64_t events, uint64_t offset, uint64_t size)
{
    char done[SB_UNIT_TEXT], all[SB_UNIT_TEXT], share[2 * SB_UNIT_TEXT] = "";

    if (!enabled || events == 0 || (width && sb_steady_time() - shown_at < INTERVAL))
        return;
    if (size && offset <= size)
        snprintf(share, sizeof share, " of %s (%" PRIu64 "%%)", sb_size_format(size, all),
                 offset * 100 / size);
    sb_progress_erase();
    width = fprintf(stderr, "%" PRId64 " event%s, %s%s", events, sb_plural(events),
                    sb_size_format(offset, done), share);
    shown_at = sb_steady_time();
}

void sb_progress_erase(void)
{
    if (width > 0)
        fprintf(stderr, "\r%*s\r", width, "");
    width = 0;
}
