/* wrong_protocol.h - recognises other protocols that are sent to a syslog port by mistake. It does
 * no I/O.
 */
#ifndef SB_INPUT_SYSLOG_WRONG_PROTOCOL_H
#define SB_INPUT_SYSLOG_WRONG_PROTOCOL_H

#include "base/buf.h"

/* Takes a datagram or the start of a stream. Returns what it is and what to do, in words that
 * follow "it sent". Returns NULL if it may be syslog, which anything that starts with a PRI is. */
const char *sb_syslog_wrong_protocol(struct sb_bytes start);

#endif
