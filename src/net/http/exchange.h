/* exchange.h - one HTTP request, whole, and its answer, which may be given at any later time. */
#ifndef SB_NET_HTTP_EXCHANGE_H
#define SB_NET_HTTP_EXCHANGE_H

#include "base/buf.h"
#include "base/loop.h"

struct sb_exchange;

/* Valid until the exchange is answered. Only the exchange's own loop may look at its headers or its
 * query, or replace its body; any thread may read these fields. */
struct sb_request {
    const char *method;
    const char *path; /* Percent-decoded, without the query. */
    const char *peer; /* The sender's address, without a port. A trusted proxy may have named it. */
    struct sb_bytes body;
    struct sb_loop *loop;
    const struct sb_error *refusal; /* If set, the body is over a limit or was not kept. */
    bool is_forwarded;              /* A trusted proxy has named the sender in a header. */
    bool proxy_had_tls;             /* A trusted proxy says that the sender reached it by TLS. */
};

const struct sb_request *sb_exchange_request(const struct sb_exchange *exchange);

/* NULL if the request lacks it. */
const char *sb_exchange_header(const struct sb_exchange *exchange, const char *name);
struct sb_bytes sb_exchange_fields(const struct sb_exchange *exchange); /* As sb_head_fields. */
bool sb_exchange_has_query(const struct sb_exchange *exchange, const char *key);

/* Appends the decoded value of the first such parameter in the query. False if there is none. */
bool sb_exchange_query(const struct sb_exchange *exchange, const char *key, struct sb_buf *value);

struct sb_subject;

/* What the sender's certificate shows, once that is verified. SB_NOT_FOUND if it showed none, and
 * SB_UNAUTHENTICATED if it is not good. Only on the exchange's loop. */
enum sb_status sb_exchange_certificate(const struct sb_exchange *exchange,
                                       const struct sb_subject **subject, struct sb_error *err);

/* What the handler keeps from one request of a connection to the next, which is NULL at first.
 * Setting it frees the old state. Only on the exchange's loop. */
void *sb_exchange_connection_state(const struct sb_exchange *exchange);
void sb_exchange_set_connection_state(struct sb_exchange *exchange, void *state);

typedef enum sb_status sb_header_visitor(void *arg, const char *name, const char *value,
                                         struct sb_error *err);

/* Visits the headers in order, until the visitor fails. */
enum sb_status sb_exchange_each_header(const struct sb_exchange *exchange, sb_header_visitor *visit,
                                       void *arg, struct sb_error *err);

/* Takes over *body as the request's, and leaves it empty. SB_UNAVAILABLE if the server holds too
 * much already, and then the request has no body. */
enum sb_status sb_exchange_replace_body(struct sb_exchange *exchange, struct sb_buf *body,
                                        struct sb_error *err);

/* From any thread: whether the sender is known to have hung up. It must still be answered. */
bool sb_exchange_is_abandoned(const struct sb_exchange *exchange);

/* Adds a header to the coming answer. Copies both. */
void sb_exchange_set_header(struct sb_exchange *exchange, const char *name, const char *value);

/* Has the connection close before the coming answer seems complete. It is for refusing a sender
 * that ignores the status, and retries only after a failed transfer. */
void sb_exchange_cut_short(struct sb_exchange *exchange);

/* Answers, exactly once, from any thread. Takes over *body, which is left empty; it and
 * content_type may be NULL. */
void sb_exchange_answer(struct sb_exchange *exchange, unsigned status, const char *content_type,
                        struct sb_buf *body);

struct sb_socket;

/* `socket` is NULL if the connection has ended first. */
typedef void sb_upgrade_done(void *arg, const struct sb_socket *socket);

/* On the exchange's loop, in place of an answer. Answers 101, and then gives the connection away.
 * The sender must wait for that answer before it sends more. */
void sb_exchange_upgrade(struct sb_exchange *exchange, const char *protocol, sb_upgrade_done *done,
                         void *arg);

/* Shows the sender that its connection still works, with one space ahead of the answer's body. The
 * answer then has status 200 and this type, whatever is given later. If the sender's host stops
 * acknowledging heartbeats, the exchange becomes abandoned. From the thread that will answer,
 * which is not the exchange's own. The type must last. */
void sb_exchange_send_heartbeat(struct sb_exchange *exchange, const char *content_type);

/* The usual words for a status, such as "Not Found". */
const char *sb_http_reason(unsigned status);

#endif
