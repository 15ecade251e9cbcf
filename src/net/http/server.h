/* server.h - HTTP in. The rest of the program sees whole requests, and answers when it likes.
 *
 * Connections are spread over the loops given. The handler runs on a connection's loop, once the
 * whole body has arrived, and must not block. A connection carries one exchange at a time.
 */
#ifndef SB_NET_HTTP_SERVER_H
#define SB_NET_HTTP_SERVER_H

#include "net/http/exchange.h"
#include "routing/model/entity.h"

struct sb_https;
struct sb_server;
struct sb_server_port;

/* Who sends a request, as far as can be told at once. Unauthenticated senders share a quarter of
 * max-buffered. A child carries what was accepted elsewhere, so no setting refuses its body as
 * large or slow. */
enum sb_auth_state { SB_FROM_UNAUTHENTICATED, SB_FROM_KNOWN, SB_FROM_CHILD };

/* How the connections to a socket are served. */
struct sb_http_handler {
    void (*handle)(void *arg, struct sb_exchange *exchange);

    /* Asked only of a request that is about to meet a limit, with the start of its body. */
    enum sb_auth_state (*recognise)(void *arg, const struct sb_exchange *exchange,
                                    struct sb_bytes start);
    void *arg;
    struct sb_https *https;        /* Borrowed. With it, they speak TLS and nothing else. */
    _Atomic uint64_t *connections; /* Counts those that are open; or NULL. */

    /* On its loop: frees what sb_exchange_set_connection_state was given. NULL if that is unused.
     */
    void (*free_connection_state)(void *state);
};

struct sb_server_setup {
    const char *listen;     /* HOST:PORT; port 0 picks a free one. */
    struct sb_loop **loops; /* Borrowed, and not yet running. */
    size_t loop_count;
    struct sb_http_handler handler;
    bool allow_plaintext; /* Without this or TLS, an address beyond loopback is refused. */
};

/* What the server says to an address, if it has neither of those. Looks nothing up. */
enum sb_status sb_server_check_plaintext(const char *address, struct sb_error *err);

/* Binds the address. Requests are served once the loops run. */
enum sb_status sb_server_open(const struct sb_server_setup *setup, struct sb_server **out,
                              struct sb_error *err);

/* "http://HOST:PORT" or https, with the port that was bound. */
const char *sb_server_url(const struct sb_server *server);

/* Listens on these addresses as well, in place of those given last time: on all of them, or with
 * no change. For one thread alone, and not once the server drains. May wait on DNS. */
enum sb_status sb_server_also_listen(struct sb_server *server, char *const *addresses, size_t count,
                                     struct sb_error *err);

/* Adds each HOST:PORT that is bound. For that same thread. */
void sb_server_addresses(const struct sb_server *server, struct sb_strings *out);

/* On the given loop: serves a socket that the caller has bound, with a handler of its own. The
 * socket stays the caller's. Its connections share the server's loops and limits. */
struct sb_server_port *sb_server_attach(struct sb_server *server, struct sb_loop *loop, int fd,
                                        const struct sb_http_handler *handler);

/* On that loop: stops using the socket at once, and closes the port's connections, each after any
 * answer that it is owed. Then frees the port, and is done. */
void sb_server_detach(struct sb_server_port *port, struct sb_done done);

/* Stops listening and refuses new requests. Done once every exchange has been answered. */
void sb_server_drain(struct sb_server *server, struct sb_done done);

/* After the loops have stopped. Accepts NULL. */
void sb_server_free(struct sb_server *server);

#endif
