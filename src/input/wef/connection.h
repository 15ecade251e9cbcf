/* connection.h - what lies between HTTP and a Windows machine's SOAP messages: signing in, sealing,
 * compression and UTF-16.
 *
 * With Kerberos a machine signs in once for each connection, and only bodies that are sealed for
 * that connection are read. Call these functions on the exchange's loop.
 */
#ifndef SB_INPUT_WEF_CONNECTION_H
#define SB_INPUT_WEF_CONNECTION_H

#include "input/wef/listener.h"

enum { SB_WEF_MACHINE_MAX = 255 }; /* Bytes of a name. */

/* Who has sent a request. The texts last until it is answered. */
struct sb_wef_sender {
    const char *machine; /* A Kerberos principal, or the common name in a certificate. */
    const char *issuer;  /* The thumbprint of that certificate's authority; or NULL. */
};

/* Returns false if the request has no message from a machine that is signed in, and has then
 * answered it. Otherwise the exchange's body is now that message, in UTF-8. */
bool sb_wef_receive(struct sb_wef_listener *listener, struct sb_exchange *exchange,
                    struct sb_wef_sender *sender);

/* Answers with a SOAP message, which is given in UTF-8; or with 204 if that is empty. */
void sb_wef_answer(struct sb_exchange *exchange, struct sb_bytes message);

/* Answers with the status that fits the error, and counts the refusal. `machine` may be NULL. */
void sb_wef_refuse(struct sb_wef_listener *listener, struct sb_exchange *exchange,
                   const char *machine, const struct sb_error *err);

/* For the listener's sb_http_handler. */
enum sb_auth_state sb_wef_recognise(void *listener, const struct sb_exchange *exchange,
                                    struct sb_bytes start);
void sb_wef_free_connection(void *state);

#endif
