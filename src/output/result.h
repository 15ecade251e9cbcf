/* result.h - what became of one request, in terms that are the same for every transport.
 *
 * A transport maps its protocol's replies and errors onto a result. The retry engine sees only
 * this, and decides from it whether to go on, wait, split the batch or make a dead letter.
 */
#ifndef SB_OUTPUT_RESULT_H
#define SB_OUTPUT_RESULT_H

#include "net/client/dial.h"
#include "routing/model/entity.h"

enum sb_result_kind {
    SB_RESULT_DELIVERED,
    SB_RESULT_RETRY,     /* The receiver cannot accept events now. They stay queued. */
    SB_RESULT_TOO_LARGE, /* Smaller requests follow. An event that fails alone is a dead letter. */
    SB_RESULT_REJECTED,  /* The receiver finds fault with an event, but does not say which. */
    SB_RESULT_GONE       /* It wants no more events, so the subscription is paused. */
};

/* The likely cause of a failure. Unless it is the receiver, the retry engine will in time search
 * the batch for an event that causes it. */
enum sb_blame {
    SB_BLAME_RECEIVER, /* It has seen no event, or no event can be the cause. */
    SB_BLAME_OVERLOAD, /* It says that it is busy, or it hung up. An event can cause that too. */
    SB_BLAME_SILENCE,  /* The request was sent, and no reply came in time. */
    SB_BLAME_EITHER,   /* An error that could be the receiver's or an event's. */
    SB_BLAME_EVENT
};

enum { SB_RESULT_TEXT = 1000 };

/* An event that the receiver has named as the one at fault. */
struct sb_rejection {
    size_t index;
    unsigned code;
    char text[SB_RESULT_TEXT];
};

/* The receiver has taken events, and will say later whether it has stored them. The transport owns
 * this. Whoever gets it in a result must fill it in before that call returns. */
struct sb_pending_ack {
    /* Runs once, later, on the same loop. `error` is NULL if the events are stored. */
    void (*done)(void *arg, const char *error);
    bool (*is_recalled)(void *arg); /* Whether to give up soon. May be NULL. */
    void *arg;
};

/* All but the kind may be left zero. Its texts are printable, and hold none of the subscription's
 * secrets. */
struct sb_result {
    enum sb_result_kind kind;
    char text[SB_RESULT_TEXT]; /* What the receiver said, or why there was no reply. */
    unsigned code;             /* The protocol's own number for the reply. 0 if there is none. */
    const char *advice;        /* Which setting to change, if that is known. Static. */
    struct sb_dial_trace trace;

    /* For SB_RESULT_RETRY. */
    enum sb_blame blame;
    bool timed_out;      /* Batches then become smaller. */
    int64_t retry_after; /* Microseconds, if the receiver has said when to come back. */

    /* If the receiver reports on each event: it has handled so many at the start of the request,
     * and accepted all of those but the rejections. The kind then applies to the next event, and
     * SB_RESULT_DELIVERED means that the rest may be sent at once. */
    size_t handled;
    struct sb_rejection *rejections; /* In order. */
    size_t rejection_count;
    bool accepted_some; /* Of the rejections, since it has not said which events are at fault. */

    struct sb_pending_ack *ack; /* If set, the accepted events are not delivered until it comes. */
};

/* Whether the receiver has found no fault with the request, or with any event in it. */
static inline bool sb_result_is_success(const struct sb_result *result)
{
    return result->kind == SB_RESULT_DELIVERED && result->rejection_count == 0;
}

/* Fills `text` with the message, made printable and with the secrets masked. One that does not fit
 * is cut, and ends with "...". */
void sb_result_quote(char text[SB_RESULT_TEXT], const struct sb_subscription *from,
                     struct sb_bytes message);

void sb_result_free(struct sb_result *result); /* Frees its rejections. */

#endif
