/* status.h - the state and counters of one listener or source, for `status` and the metrics.
 *
 * The counters start at zero when the listener or source starts.
 */
#ifndef SB_INPUT_STATUS_H
#define SB_INPUT_STATUS_H

#include "routing/model/entity.h"

struct sb_input_status {
    const char *kind;                 /* The name of a listener's input, or "source". */
    const char *name;                 /* A listener's is its URL, with the port that was bound. */
    const char *path;                 /* Where its events go. */
    const char *state;                /* "healthy", or one word for what it waits for. */
    const char *error;                /* The last one; or empty. */
    const char *principal, *priority; /* Those that a listener's URL gives its events; or NULL. */
    uint64_t accepted;
    uint64_t dropped; /* Events that were sent to it and lost. */
    uint64_t refused; /* Senders that it refused. */
    uint64_t connections;
    uint64_t logs, unread_bytes; /* For a source that follows files. */
    uint64_t spilled;            /* The bytes in its spill files. */
    int64_t last_event;          /* Wall time; 0 for none yet. */
    struct sb_strings policies;  /* For a source that Windows machines send to. */
};

/* The status is valid only during the call. */
typedef void sb_input_status_visitor(void *arg, const struct sb_input_status *status);

#endif
