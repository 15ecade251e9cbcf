/* sd_notify.h - tells a service manager, such as systemd, how the node stands. */
#ifndef SB_NODE_SD_NOTIFY_H
#define SB_NODE_SD_NOTIFY_H

/* Sends "READY=1" or the like to $NOTIFY_SOCKET, if that is set. Never waits. A failure is logged,
 * and costs only the notice. */
void sb_sd_notify(const char *state);

#endif
