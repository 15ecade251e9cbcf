/* status.h - what a syslog listener or a source says of itself. Counts run from the start. */
#ifndef SB_INPUT_STATUS_H
#define SB_INPUT_STATUS_H

#include "routing/model/entity.h"

struct sb_input_status {
    const char *kind;                 /* "syslog" or "source". */
    const char *name;                 /* A listener's is its URL, with the port that was bound. */
    const char *path;                 /* Where its events go. */
    const char *state;                /* "healthy", or one word for what it waits for. */
    const char *error;                /* The last one; or empty. */
    const char *principal, *priority; /* With which a listener publishes. NULL for a source. */
    uint64_t accepted;
    uint64_t dropped; /* Events that were sent to it, and lost. */
    uint64_t refused; /* Senders that were turned away. */
    uint64_t connections;
    int64_t last_event; /* Wall time; 0 for none yet. */
};

/* The input lasts for the call. */
typedef void sb_input_status_visitor(void *arg, const struct sb_input_status *inlet);

#endif
