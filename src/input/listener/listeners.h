/* listeners.h - the set of a node's listeners, of every input.
 *
 * The set follows the node's settings. A change is prepared first, which may fail, and is then
 * committed or cancelled as a whole. Call these functions on the control loop.
 */
#ifndef SB_INPUT_LISTENER_LISTENERS_H
#define SB_INPUT_LISTENER_LISTENERS_H

#include "input/listener/setting.h"
#include "input/status.h"
#include "net/tls/certificate.h"

struct sb_listeners;
struct sb_listener;

/* Borrows the context, and becomes its `listeners`. */
struct sb_listeners *sb_listeners_new(struct sb_input_context *context);

/* Once they have stopped, or if they never started. Accepts NULL. */
void sb_listeners_free(struct sb_listeners *listeners);

/* Prepares to have just these listeners, given a list of URLs for each listener setting. Binds the
 * new ones, and may wait on DNS. After SB_OK, commit or cancel; neither can fail. Listeners whose
 * URLs stay keep their connections. */
enum sb_status sb_listeners_prepare(struct sb_listeners *listeners,
                                    const struct sb_strings urls[SB_LISTENER_SETTINGS_MAX],
                                    struct sb_error *err);
void sb_listeners_commit(struct sb_listeners *listeners);
void sb_listeners_cancel(struct sb_listeners *listeners);

/* Has each listener read its files again, as a commit does. */
void sb_listeners_reload(struct sb_listeners *listeners);

/* Until this is called, listeners are bound but read nothing. The bus must be ready. */
void sb_listeners_start(struct sb_listeners *listeners);

/* Done once what has arrived is stored, or has had two seconds to be. */
void sb_listeners_stop(struct sb_listeners *listeners, struct sb_done done);

/* Adds the HOST:PORT of each listener whose socket is SOCK_STREAM, or SOCK_DGRAM. */
void sb_listeners_addresses(const struct sb_listeners *listeners, int socket_type,
                            struct sb_strings *out);

/* Adds each listener's topic, unless it is in the list. */
void sb_listeners_topics(const struct sb_listeners *listeners, struct sb_strings *out);

/* Calls `visit` with each open listener of the input that has this name. */
void sb_listeners_each(const struct sb_listeners *listeners, const char *input,
                       void (*visit)(void *arg, struct sb_listener *listener), void *arg);

void sb_listeners_visit(const struct sb_listeners *listeners, sb_input_status_visitor *visit,
                        void *arg);
void sb_listeners_visit_expiries(const struct sb_listeners *listeners, sb_expiry_visitor *visit,
                                 void *arg);

#endif
