/* join_client.h - one attempt of a node to get a new token and certificate from the root.
 *
 * Joining and renewing are the same attempt. The first request tells the node its id and the
 * revision of its entity, and adds the node if it is new. The node then makes a token, and the
 * second request puts that in force. Either request may be repeated, so an attempt that fails at
 * any point is simply made again. Control loop only.
 */
#ifndef SB_NODE_JOIN_CLIENT_H
#define SB_NODE_JOIN_CLIENT_H

#include "net/client/http_client.h"
#include "wire/join_message.h"

struct sb_join_attempt;

/* Lasts for the callback. */
struct sb_join_outcome {
    struct sb_error error;
    const struct sb_join_answer *answer; /* NULL after an error. */
    const char *token;                   /* The new one, if the answer is a renewal. */
};

struct sb_join_attempt_setup {
    struct sb_loop *loop;
    const char *url;      /* Of a parent. It is copied, */
    struct sb_dial dial;  /* and so are these authorities. The pinning is borrowed. */
    EVP_PKEY *key;        /* Borrowed. */
    bool only_if_refused; /* A token that the root still accepts is not renewed. */

    /* Runs once, unless the attempt is freed first. It must not free the attempt. */
    void (*done)(void *arg, const struct sb_join_outcome *outcome);
    void *arg;
};

/* Takes over the request, which has no new token. */
struct sb_join_attempt *sb_join_attempt_start(const struct sb_join_attempt_setup *setup,
                                              struct sb_join_request request);
void sb_join_attempt_free(struct sb_join_attempt *attempt); /* Accepts NULL. */

#endif
