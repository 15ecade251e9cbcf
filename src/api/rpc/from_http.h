/* from_http.h - turns an HTTP request into an RPC: signs its sender in, and then runs it.
 *
 * The request is read and its sender signed in on the exchange's loop. The RPC then runs on the
 * control loop. Platform operations and calls of services arrive this way.
 */
#ifndef SB_API_RPC_FROM_HTTP_H
#define SB_API_RPC_FROM_HTTP_H

#include "api/context.h"
#include "table/signin.h"
#include "wire/envelope.h"

struct sb_http_rpc {
    struct sb_api *api;
    struct sb_exchange *exchange;
    enum sb_soap_version version;
    struct sb_signin signin;
    struct sb_rpc rpc;
    sb_rpc_finish *answer; /* Is given this struct, answers the exchange, and frees the struct. */
};

struct sb_http_rpc *sb_http_rpc_new(struct sb_api *api, struct sb_exchange *exchange,
                                    const char *kind, sb_rpc_finish *answer);

/* Once the credential and the RPC's subject and body are filled in. `answer` then runs once. */
void sb_http_rpc_submit(struct sb_http_rpc *call);

/* The same for an RPC that has no caller, and whose body carries its own proof. */
void sb_http_rpc_submit_anonymous(struct sb_http_rpc *call);

/* Answers the exchange with the error, and records a refusal on _audit. */
void sb_http_rpc_refuse(struct sb_http_rpc *call, const struct sb_error *err);
void sb_http_rpc_free(struct sb_http_rpc *call);

#endif
