/* https.h - TLS for the HTTP server.
 *
 * A connection keeps the keys that it began with, so they can be replaced without breaking any.
 * A client need not show a certificate. One that does has proved that it holds the key, and nothing
 * more until sb_https_session_client has checked it.
 */
#ifndef SB_NET_TLS_HTTPS_H
#define SB_NET_TLS_HTTPS_H

#include <sys/types.h>

#include "net/tls/keys.h"

/* The keys that are in force. Any thread may use it. */
struct sb_https;

struct sb_https *sb_https_new(void);
void sb_https_free(struct sb_https *https); /* After its sessions. Accepts NULL. */

/* Copies the keys, which must have a chain. A failure changes nothing. */
enum sb_status sb_https_set_keys(struct sb_https *https, const struct sb_keys *keys,
                                 struct sb_error *err);

/* One connection's TLS. It belongs to the connection's loop. */
struct sb_https_session;

/* Borrows the socket, which must not block. */
struct sb_https_session *sb_https_session_new(struct sb_https *https, int fd);
void sb_https_session_free(struct sb_https_session *session); /* Accepts NULL. */

enum sb_https_stage { SB_HTTPS_READING, SB_HTTPS_WRITING, SB_HTTPS_ESTABLISHED, SB_HTTPS_FAILED };

/* Takes the handshake as far as it can go, and says what it waits for. */
enum sb_https_stage sb_https_session_handshake(struct sb_https_session *session);

/* These return a count, 0 if the socket is not ready, or -1 if the session is over. A send that
 * gave 0 must be repeated, starting with the same bytes. */
ssize_t sb_https_session_receive(struct sb_https_session *session, char *into, size_t len);
ssize_t sb_https_session_send(struct sb_https_session *session, struct sb_bytes bytes);

/* Whether it has taken bytes from the socket that it has yet to give or use. */
bool sb_https_session_has_input(const struct sb_https_session *session);

/* Tells the client that nothing follows, if that need not wait. */
void sb_https_session_end(struct sb_https_session *session);

struct sb_subject {
    char name[SB_SUBJECT_TEXT], fingerprint[SB_FINGERPRINT_TEXT];
    char issuer_thumbprint[SB_THUMBPRINT_TEXT];
};

/* What the client's certificate shows, which lasts until the next call. The authorities and the
 * time are those of now, however old the connection is. SB_NOT_FOUND if the client showed none, and
 * SB_UNAUTHENTICATED if it is not good. */
enum sb_status sb_https_session_client(struct sb_https_session *session,
                                       const struct sb_subject **subject, struct sb_error *err);

#endif
