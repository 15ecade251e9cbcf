/* header.h - what a syslog message says of itself: RFC 5424, RFC 3164, or what routers make of it.
 *
 * No message is a mistake. A field that is missing, or cannot be told from the text, is left out.
 * No I/O.
 */
#ifndef SB_INPUT_SYSLOG_HEADER_H
#define SB_INPUT_SYSLOG_HEADER_H

#include "input/syslog/framing.h"

/* Appends the event's attributes, all of which XML can carry. `sender` stands in for the host,
 * unless it is NULL. */
void sb_syslog_attributes(struct sb_syslog_message message, const char *sender,
                          struct sb_buf *attributes);

#endif
