/* reply.h - parses the SOAP reply of a producer, such as a camera. It does no I/O.
 *
 * Devices are careless with XML. So elements are recognised by their local names, and the mistakes
 * that repair.h describes are corrected first.
 */
#ifndef SB_INPUT_ONVIF_REPLY_H
#define SB_INPUT_ONVIF_REPLY_H

#include "input/onvif/messages.h"

enum { SB_FAULT_TEXT = 1536 }; /* How much of a fault is kept. */

/* Zeroed is empty. Times are the producer's own, and 0 if it gave none. */
struct sb_producer_reply {
    char name[128];               /* Of the Body's element. */
    int64_t now, ends;            /* Its clock, and when the subscription ends by that. */
    struct sb_buf address;        /* Of the event service, the subscription or the pull point. */
    struct sb_buf headers;        /* That address's reference parameters, for a SOAP Header. */
    struct sb_buf device_address; /* Of ONVIF's device service. */
    struct sb_messages messages;

    /* Of a Fault: its codes, reasons and details, and the limits that those name. */
    struct sb_buf fault;
    int64_t earliest_end, latest_end;
    bool has_max_timeout;
    unsigned max_timeout, max_messages; /* Seconds; and 0 for none. */
};

/* After a failure, *out has what came before the mistake, and every message. type may be NULL. */
enum sb_status sb_producer_reply_read(struct sb_bytes body, const char *type,
                                      struct sb_producer_reply *out, struct sb_error *err);
void sb_producer_reply_free(struct sb_producer_reply *parsed);

#endif
