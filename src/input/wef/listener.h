/* listener.h - the port to which Windows machines forward events, and the keys that it uses.
 *
 * With ca=FILE it speaks TLS, and machines show certificates. With keytab=FILE it speaks plain
 * HTTP, and Kerberos encrypts each body. The node's own HTTP server serves the socket, so the
 * limits on connections and buffers apply, and requests arrive on any ingress loop.
 */
#ifndef SB_INPUT_WEF_LISTENER_H
#define SB_INPUT_WEF_LISTENER_H

#include "input/listener/listener.h"
#include "input/wef/kerberos.h"
#include "net/http/server.h"

struct sb_wef_listener {
    struct sb_listener *base;
    struct sb_https *https;   /* Either this is NULL, */
    struct sb_keytab *keytab; /* or this. */
    struct sb_server_port *port;
    struct sb_buf host; /* The name in its certificate or keytab. It belongs to the control loop. */
};

extern const struct sb_option *const sb_wef_listener_options[];

/* For its sb_listener_ops. */
enum sb_status sb_wef_listener_check(const struct sb_listener_spec *spec,
                                     struct sb_listener_host host, struct sb_error *err);
enum sb_status sb_wef_listener_open(struct sb_listener *base, struct sb_error *err);
void sb_wef_listener_reload(struct sb_listener *base);
void sb_wef_listener_stop(struct sb_listener *base, struct sb_done done);
void sb_wef_listener_free(struct sb_listener *base);

/* On the control loop: adds each value of the group policy "Configure target Subscription Manager"
 * that leads a machine to one of the node's listeners. */
void sb_wef_add_policies(const struct sb_input_context *context, struct sb_strings *policies);

#endif
