/* foreign.h - recognises other protocols that are sent to a syslog port by mistake. No I/O. */
#ifndef SB_INPUT_SYSLOG_FOREIGN_H
#define SB_INPUT_SYSLOG_FOREIGN_H

#include "base/buf.h"

/* Given a datagram or the start of a stream: what it is and what to do, in words that follow "it
 * sent". NULL if it may be syslog, as whatever starts with a PRI is. */
const char *sb_syslog_foreign(struct sb_bytes start);

#endif
