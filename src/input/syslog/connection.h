/* connection.h - reads a listener's connections into their queues, on the listener's loop.
 *
 * A connection is read only while there is space for its messages, so a sender that must wait is
 * held back by TCP itself. Each has a small share that the others cannot take.
 *
 * While a full topic has space only for urgent messages, a connection is read ahead in order to
 * find them. The listeners divide max-buffered equally for that.
 */
#ifndef SB_INPUT_SYSLOG_CONNECTION_H
#define SB_INPUT_SYSLOG_CONNECTION_H

#include "input/syslog/state.h"

struct sb_syslog_connections;

struct sb_syslog_connections *sb_syslog_connections_new(struct sb_listener *listener);

/* Takes over the socket, and its count in net/connection_counter.h. */
void sb_syslog_connections_add(struct sb_syslog_connections *all, int fd,
                               const struct sockaddr *sender);

/* Each reads what has arrived, and ends. Free them once their queues have closed. */
void sb_syslog_connections_close(struct sb_syslog_connections *all);
void sb_syslog_connections_free(struct sb_syslog_connections *all);

#endif
