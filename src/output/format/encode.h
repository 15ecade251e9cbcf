/* encode.h - events made ready to leave: one POST, or one write to a syslog receiver or an archive.
 * No I/O. */
#ifndef SB_OUTPUT_FORMAT_ENCODE_H
#define SB_OUTPUT_FORMAT_ENCODE_H

#include "event/event.h"

/* Zeroed is ready, and one may be packed again and again. */
struct sb_encoded_request {
    struct sb_buf headers, body; /* As they go on the wire. */
    size_t count;
    size_t plain_len; /* Of the body, before it was compressed. */

    /* Set if its one event is more than the receiver takes, so that it must not be sent. Static. */
    const char *oversized;
};

/* Packs as many of the `most` events as fit in a body of `limit` bytes, and at least one. */
void sb_encode_request(struct sb_encoded_request *encoded, const struct sb_subscription *to,
                       const struct sb_event *events, size_t most, size_t limit);
void sb_encoded_request_free(struct sb_encoded_request *encoded);

/* Space that packing leaves for a format's closing tags. */
enum { SB_BODY_END_MAX = 64 };

#endif
