/* prefix_cache.h - what a format writes before an event's payload, copied from the event before.
 *
 * The events of one publish mostly differ only in their ids and payloads, and describing one costs
 * far more than copying its payload.
 */
#ifndef SB_OUTPUT_FORMAT_PREFIX_CACHE_H
#define SB_OUTPUT_FORMAT_PREFIX_CACHE_H

#include "event/event.h"

/* Zeroed is ready. It holds no other memory, so it can be a thread's own. */
struct sb_prefix_cache {
    size_t len; /* 0 if there is none. */
    size_t id_at;
    struct sb_event model; /* Its texts lie in `texts`. */
    char texts[512], head[2048];
};

/* Appends text that depends on nothing but the event, less its payload, and that holds its id once.
 * Returns where in `out` that is. */
typedef size_t sb_head_writer(struct sb_buf *out, const struct sb_event *event);

/* Appends what `write` would. A prefix cache is for one writer. */
void sb_prefix_cache_write(struct sb_prefix_cache *prefix_cache, sb_head_writer *write,
                           struct sb_buf *out, const struct sb_event *event);

#endif
