/* notify.h - reads XML into events. Each message of a WS-Notification Notify is one event, and so
 * is any other document.
 */
#ifndef SB_INPUT_WSN_NOTIFY_H
#define SB_INPUT_WSN_NOTIFY_H

#include "bus/admit/accept.h"
#include "wire/envelope.h"

/* With no base, the document must be an envelope with a Notify whose messages name their topics.
 * With one, topics go beneath it and may be left out; and anything that is not a Notify is one
 * event on the base, as the element in its envelope or else as the whole document.
 * charset is the transport's, or NULL. */
enum sb_status sb_notify_read(struct sb_bytes document, const char *charset, const char *base,
                              struct sb_envelope *envelope, struct sb_publish *publish,
                              struct sb_error *err);

#endif
