/* window.h - flow control for a link between nodes: how many bytes of one priority may be sent and
 * not yet acknowledged.
 *
 * The window follows the rate at which acknowledgements come, so that a request waits only a second
 * or two for the line. On a thin line, events then arrive steadily, and heartbeats and urgent
 * events do not queue behind a backlog. Sizes are of uncompressed records. No I/O and no clock.
 */
#ifndef SB_TREE_LINK_WINDOW_H
#define SB_TREE_LINK_WINDOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed is ready. */
struct sb_send_window {
    size_t limit; /* 0 until the first acknowledgement. */
    size_t bytes_in_flight, requests_in_flight;
    uint64_t bytes_answered;
    int64_t latency; /* What even a small request takes, if that has proved to matter. */
};

/* One request in flight. */
struct sb_send_window_request {
    size_t bytes;
    uint64_t answered_before;
    int64_t sent_at;
};

/* The most that one request should carry. */
size_t sb_send_window_request_size(const struct sb_send_window *window);

/* The bytes that may be sent now. If none are in flight, any size may be. */
size_t sb_send_window_available(const struct sb_send_window *window);

struct sb_send_window_request sb_send_window_begin(struct sb_send_window *window, size_t bytes,
                                                   int64_t now);
void sb_send_window_finish(struct sb_send_window *window, struct sb_send_window_request use,
                           bool answered, int64_t now);

#endif
