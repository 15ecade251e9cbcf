/* header.h - reads the header of a syslog message into attributes. It does no I/O.
 *
 * It reads RFC 5424, RFC 3164, and the variants that routers and firewalls send. No message is
 * refused. A field that is missing, or that cannot be told from the text, is left out.
 */
#ifndef SB_INPUT_SYSLOG_HEADER_H
#define SB_INPUT_SYSLOG_HEADER_H

#include "input/syslog/framing.h"

/* Appends the event's attributes, all of which XML can carry. `sender` stands in for the host,
 * unless it is NULL. */
void sb_syslog_attributes(struct sb_syslog_message message, const char *sender,
                          struct sb_buf *attributes);

#endif
