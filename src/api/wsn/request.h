/* request.h - the body of a WS-Notification request other than Notify, read with no I/O.
 *
 * One struct serves every operation, since they share their few parts. Extensions in other
 * namespaces are skipped, but never a filter or a policy: that would change what was asked for.
 */
#ifndef SB_API_WSN_REQUEST_H
#define SB_API_WSN_REQUEST_H

#include "routing/model/entity.h"
#include "wire/envelope.h"

#define SB_NS_WSNBR "http://docs.oasis-open.org/wsn/br-2"

#define SB_WSN_REQUEST_MAX (64 * SB_KIB)
#define SB_WSN_REFERENCE_MAX (16 * SB_KIB) /* A consumer's reference parameters, as headers. */
#define SB_WSN_TOPICS_MAX 100              /* Of a registration. */

/* Which of the specification's faults an error is. Zeroed is none. */
struct sb_wsn_fault {
    const char *name;     /* With the prefix wsnt, wsn-br or wsrf-r. */
    struct sb_buf detail; /* The elements that its type adds. */
};

/* Starts zeroed. Texts are trimmed. */
struct sb_wsn_request {
    struct sb_buf consumer;   /* The address. */
    struct sb_buf reference;  /* Its reference parameters, ready to be sent as headers. */
    struct sb_strings topics; /* Each is a valid expression. */
    struct sb_buf xpath;      /* All the MessageContent filters in one. */
    struct sb_buf time;       /* Empty if it is nil, or not given. */
    bool has_time, raw, demand;
    bool has_maximum;
    uint64_t maximum;
};

/* charset is the transport's, or NULL. After a failure, *fault may say which it is. */
enum sb_status sb_wsn_request_read(struct sb_bytes message, const char *charset,
                                   struct sb_wsn_request *request, struct sb_wsn_fault *fault,
                                   struct sb_error *err);
void sb_wsn_request_free(struct sb_wsn_request *request);

/* Names the fault if status is a failure, and returns status. */
static inline enum sb_status sb_wsn_blame(struct sb_wsn_fault *fault, const char *name,
                                          enum sb_status status)
{
    if (status != SB_OK)
        fault->name = name;
    return status;
}

#endif
