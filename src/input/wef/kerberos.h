/* kerberos.h - accepts Kerberos tickets through GSSAPI, and seals and unseals messages.
 *
 * The keys are copied from the keytab into memory, so accepting a ticket waits for no key file and
 * no KDC. There is no replay cache either. Instead, a message is only unsealed with a key that the
 * node has chosen for that one connection, so a ticket that is replayed opens nothing.
 *
 * A program that was built without GSSAPI has kerberos_absent.c, in which no keytab can be loaded.
 */
#ifndef SB_INPUT_WEF_KERBEROS_H
#define SB_INPUT_WEF_KERBEROS_H

#include "input/wef/sealed.h"

/* The keys that are in force. Any thread may use it. */
struct sb_keytab;

/* Reads the file into *keytab, which is made if it is NULL. Replaces `host` with the host name in
 * its service principal, if one has that. A failure changes nothing. It blocks on the disk. */
enum sb_status sb_keytab_load(struct sb_keytab **keytab, const char *file, struct sb_buf *host,
                              struct sb_error *err);
void sb_keytab_free(struct sb_keytab *keytab); /* Accepts NULL. */

/* The security context of one connection. */
struct sb_kerberos_context;

/* Takes the client's next token, and appends any that must go back to `reply`. *context is NULL at
 * first, and must be freed whatever the result. The client's principal is appended to `client` once
 * no further token is needed. */
enum sb_status sb_kerberos_accept(struct sb_keytab *keytab, struct sb_kerberos_context **context,
                                  struct sb_bytes token, struct sb_buf *reply,
                                  struct sb_buf *client, struct sb_error *err);
void sb_kerberos_context_free(struct sb_kerberos_context *context); /* Accepts NULL. */

/* Decrypts into the empty `message`. SB_UNAUTHENTICATED if it is forged, or out of turn. */
enum sb_status sb_kerberos_unseal(struct sb_kerberos_context *context, struct sb_sealed sealed,
                                  struct sb_buf *message, struct sb_error *err);

/* Encrypts the message where it is, and appends the header that goes with it. */
enum sb_status sb_kerberos_seal(struct sb_kerberos_context *context, struct sb_buf *message,
                                struct sb_buf *header, struct sb_error *err);

#endif
