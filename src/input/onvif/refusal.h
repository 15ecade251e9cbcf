/* refusal.h - decides from a producer's reply whether a request succeeded, and if not, why. It does
 * no I/O.
 */
#ifndef SB_INPUT_ONVIF_REFUSAL_H
#define SB_INPUT_ONVIF_REFUSAL_H

#include "input/onvif/reply.h"
#include "net/client/http_client.h"

enum sb_refusal {
    SB_NOT_REFUSED,
    SB_NO_REPLY, /* None came, or the producer is busy. */
    SB_PASSWORD_REFUSED,
    SB_VERSION_REFUSED, /* That of SOAP. */
    SB_NO_SUCH_PATH,
    SB_NO_SUCH_OPERATION,
    SB_SENDER_FAULT,
    SB_OTHER_REFUSAL
};

/* Reads the reply into *parsed. Unless it is the operation's response, appends all that it says to
 * `why`. */
enum sb_refusal sb_refusal_of(const struct sb_reply *reply, const char *operation,
                              struct sb_producer_reply *parsed, struct sb_buf *why);

#endif
