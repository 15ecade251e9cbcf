#include "tree/link/window.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/limits.h"

#define LIMIT_FIRST (32 * SB_KIB)
#define LIMIT_MIN (8 * SB_KIB)
#define LIMIT_MAX (16 * SB_MIB)

/* How long a request should take, beyond twice the latency. */
#define QUEUE_TIME (1500 * SB_MILLISECOND)
#define LATENCY_MAX (3 * SB_SECOND)

enum { REQUESTS_MAX = 8, GROWTH_MAX = 8 };

static size_t limit_of(const struct sb_send_window *window)
{
    return window->limit ? window->limit : LIMIT_FIRST;
}

/* With two in flight, the line stays busy while an acknowledgement comes back. */
size_t sb_send_window_request_size(const struct sb_send_window *window)
{
    return limit_of(window) / 2;
}

size_t sb_send_window_available(const struct sb_send_window *window)
{
    if (window->requests_in_flight == 0)
        return SIZE_MAX;
    if (window->requests_in_flight == REQUESTS_MAX)
        return 0;
    return limit_of(window) - SB_MIN(limit_of(window), window->bytes_in_flight);
}

struct sb_send_window_request sb_send_window_begin(struct sb_send_window *window, size_t bytes,
                                                   int64_t now)
{
    window->bytes_in_flight += bytes;
    window->requests_in_flight++;
    return (struct sb_send_window_request){bytes, window->bytes_answered, now};
}

void sb_send_window_finish(struct sb_send_window *window, struct sb_send_window_request use,
                           bool answered, int64_t now)
{
    int64_t took = SB_MAX(now - use.sent_at, 1);
    size_t limit = limit_of(window);

    window->bytes_in_flight -= use.bytes;
    window->requests_in_flight--;
    if (!answered) {
        window->limit = SB_MIN(limit, LIMIT_FIRST);
        return;
    }
    window->bytes_answered += use.bytes;

    /* If the smallest window is slow too, the cause is distance or the receiver's disk. */
    window->latency = SB_MIN(took, limit == LIMIT_MIN ? LATENCY_MAX : window->latency);

    int64_t target = 2 * window->latency + QUEUE_TIME;
    double growth = SB_MIN((double)target / (double)took, GROWTH_MAX);
    double carried = (double)(window->bytes_answered - use.answered_before);
    size_t fits = (size_t)SB_MAX(SB_MIN(carried * growth, LIMIT_MAX), LIMIT_MIN);

    /* A quick request shows only that the line carries at least so much. It does not show much
     * more, since a shaped line lets a short burst through at full speed. */
    window->limit = took > target ? SB_MIN(limit, fits) : SB_MAX(limit, fits);
}
