/* sd_notify.h - tells a service manager, such as systemd, that the node is ready or stopping. */
#ifndef SB_NODE_SD_NOTIFY_H
#define SB_NODE_SD_NOTIFY_H

/* Sends "READY=1" or the like to $NOTIFY_SOCKET, if that is set. Never waits. A failure is only
 * logged. */
void sb_sd_notify(const char *state);

#endif
