/* format.h - how events become a body, and what the receiver's reply says of them. Each format is
 * one small file behind this table. No I/O. */
#ifndef SB_OUTPUT_FORMAT_FORMAT_H
#define SB_OUTPUT_FORMAT_FORMAT_H

#include "event/event.h"
#include "net/http/headers.h"
#include "output/answer.h"
#include "routing/model/options.h"

struct sb_format {
    bool single;        /* One event a POST. */
    bool retries_alone; /* After a failure, one event goes first, by itself. */
    bool itemises;      /* The reply speaks of each event, so it grows with the POST. */

    /* Appends what the URL's path lacks, given that path. May be NULL. */
    void (*complete_path)(struct sb_buf *url, struct sb_bytes path);

    /* Appends the POST's headers, each ended by a NUL, given its first event. */
    void (*headers)(struct sb_buf *headers, const struct sb_subscription *to,
                    const struct sb_event *first);

    /* The body is begin, then add for each event, then end. begin and end may be NULL. */
    void (*begin)(struct sb_buf *body, const struct sb_subscription *to);
    void (*add)(struct sb_buf *body, const struct sb_subscription *to,
                const struct sb_event *event);
    void (*end)(struct sb_buf *body);

    /* Whether what add wrote for one event is more than the receiver takes. May be NULL. */
    bool (*is_oversized)(const struct sb_subscription *to, struct sb_bytes written);

    /* Corrects what the status alone has made of a reply to `count` events. May be NULL. */
    void (*read)(const struct sb_reply *reply, const struct sb_subscription *from, size_t count,
                 struct sb_answer *answer);
};

extern const struct sb_format sb_ndjson_format, sb_signed_ndjson_format, sb_soap_format,
    sb_unwrapped_format, sb_raw_format, sb_cloudevents_format, sb_splunk_format,
    sb_opensearch_format, sb_template_format, sb_syslog_format;

const struct sb_format *sb_format_of(const struct sb_subscription *subscription);

/* Parts of the format soap: a wsnt:NotificationMessage, which needs the prefixes wsnt and wsa in
 * scope, and the one element that its Message holds. */
void sb_soap_add_message(struct sb_buf *body, const struct sb_event *event);
void sb_soap_add_payload(struct sb_buf *body, const struct sb_event *event);

#endif
