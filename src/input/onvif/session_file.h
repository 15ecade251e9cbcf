/* session_file.h - the file that lets a source go on with its subscription after a restart.
 *
 * A producer keeps a subscription, and the events that wait in it, until its lease ends. The file
 * says where the subscription is and when the lease ends. It exists only while the source is
 * subscribed. It is not synced, because a lease seldom outlasts a power cut. If it is missing,
 * damaged, out of date or for other settings, the source subscribes anew.
 */
#ifndef SB_INPUT_ONVIF_SESSION_FILE_H
#define SB_INPUT_ONVIF_SESSION_FILE_H

#include "input/onvif/session.h"

struct sb_session_file {
    struct sb_buf folder, path;
    int64_t ends_at; /* The steady time at which the saved lease ends; 0 if there is no file. */
    bool has_warned;
};

/* Resumes the session, which has just begun, if the source's file allows that. */
void sb_session_file_open(struct sb_session_file *file, const char *data_folder, uint64_t source,
                          struct sb_session *session);

/* After each reply. It writes only if the lease has changed, as it does for a new subscription. */
void sb_session_file_update(struct sb_session_file *file, const struct sb_session *session);

/* Removes the file, unless the subscription is kept for the node's next start. */
void sb_session_file_close(struct sb_session_file *file, bool keep);

#endif
