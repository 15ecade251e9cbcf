/* transports.h - carries one request to where a subscription's URL says, and brings back the
 * answer: by HTTP, to a syslog receiver, or into an archive. All calls and callbacks are on one
 * loop. */
#ifndef SB_OUTPUT_TRANSPORTS_H
#define SB_OUTPUT_TRANSPORTS_H

#include "output/answer.h"
#include "output/archive/archive.h"
#include "output/format/encode.h"

struct sb_transports;

/* Must not move until it is done. */
struct sb_outgoing_request {
    const struct sb_entity *subscription;
    enum sb_priority priority;
    struct sb_encoded_request encoded;
    bool reconnects;          /* With a new lookup too. */
    unsigned timeout_seconds; /* In place of the subscription's time-out; or 0. */
    unsigned
        test_delivery_seconds; /* For a test, which has a connection of its own, and this long. */

    /* Runs once, and never from within sb_transports_send. The answer lasts for the call. */
    void (*done)(struct sb_outgoing_request *request, const struct sb_answer *answer);

    struct sb_deposit deposit; /* The archive transport's own. */
};

struct sb_transports *sb_transports_new(struct sb_loop *loop, struct sb_archives *archives);
void sb_transports_send(struct sb_transports *transports, struct sb_outgoing_request *request);

/* Fails the request if it is on the network, and with it any that share its connection. Their
 * `done` runs within the call. */
void sb_transports_cancel(struct sb_transports *transports,
                          const struct sb_outgoing_request *request, const char *why);

/* Cuts short what is on the network, and fails all that is sent later. `why` is static. */
void sb_transports_close(struct sb_transports *transports, const char *why);
void sb_transports_free(struct sb_transports *transports); /* With no request under way. */

#endif
