/* message.h - reads a WS-Management message from a Windows machine that forwards its events.
 *
 * The specifications are DSP0226 and MS-WSMV. Only what a collector acts on is kept. No I/O.
 */
#ifndef SB_INPUT_WEF_MESSAGE_H
#define SB_INPUT_WEF_MESSAGE_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/units.h"

#define SB_WSMAN_SOAP "http://www.w3.org/2003/05/soap-envelope"
#define SB_WSMAN_ADDRESSING "http://schemas.xmlsoap.org/ws/2004/08/addressing"
#define SB_WSMAN_EVENTING "http://schemas.xmlsoap.org/ws/2004/08/eventing"
#define SB_WSMAN_ENUMERATION "http://schemas.xmlsoap.org/ws/2004/09/enumeration"
#define SB_WSMAN_DMTF "http://schemas.dmtf.org/wbem/wsman/1/wsman" /* The stem of several URIs. */
#define SB_WSMAN_MICROSOFT "http://schemas.microsoft.com/wbem/wsman/1" /* The same. */

#define SB_WEF_BOOKMARK_MAX (64 * SB_KIB)
#define SB_WEF_ID_MAX 256

enum sb_wef_action {
    SB_WEF_ENUMERATE, /* It asks for its subscriptions. */
    SB_WEF_END,       /* It has finished asking. */
    SB_WEF_EVENTS,
    SB_WEF_HEARTBEAT,
    SB_WEF_DROPPED_EVENTS, /* It has left out events that fit in no message. */
    SB_WEF_SUBSCRIPTION_END
};

/* Zeroed is ready to read into. A text that the message lacks is empty. */
struct sb_wef_message {
    enum sb_wef_action action;
    struct sb_buf message_id, operation_id;
    bool wants_ack;
    struct sb_buf bookmark; /* An XML element that stands alone. */
    struct sb_buf events;   /* The text of each, with a NUL after it. */
    struct sb_buf detail;   /* Why a subscription ended. */
    size_t dropped;         /* The events that the machine says it has left out. */
};

/* The message must be freed whatever the result. */
enum sb_status sb_wef_message_read(struct sb_bytes utf8, struct sb_wef_message *out,
                                   struct sb_error *err);
void sb_wef_message_free(struct sb_wef_message *message);

#endif
