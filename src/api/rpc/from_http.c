#include "api/rpc/from_http.h"

#include <stdlib.h>

#include "api/rpc/send.h"
#include "base/text.h"
#include "input/http/http.h"

struct sb_http_rpc *sb_http_rpc_new(struct sb_api *api, struct sb_exchange *exchange,
                                    const char *kind, sb_rpc_finish *answer)
{
    struct sb_http_rpc *call = SB_NEW(struct sb_http_rpc);

    *call = (struct sb_http_rpc){.api = api,
                                 .exchange = exchange,
                                 .signin.kind = SB_PRINCIPAL,
                                 .rpc = sb_rpc_begin(api, kind, ""),
                                 .answer = answer};
    sb_text_copy(call->rpc.address, sizeof call->rpc.address,
                 sb_bytes_of(sb_exchange_request(exchange)->peer));
    return call;
}

void sb_http_rpc_refuse(struct sb_http_rpc *call, const struct sb_error *err)
{
    sb_signin_audit(&call->signin, sb_rpc_action(&call->rpc), NULL, err);
    sb_http_refuse(call->exchange, call->version, err);
}

void sb_http_rpc_free(struct sb_http_rpc *call)
{
    sb_rpc_free(&call->rpc);
    free(call);
}

static void on_control_loop(void *arg)
{
    struct sb_http_rpc *call = arg;

    sb_api_serve(call->api, &call->rpc, call->answer, call);
}

void sb_http_rpc_submit_anonymous(struct sb_http_rpc *call)
{
    sb_loop_call(call->api->setup.loop, on_control_loop, call);
}

static void on_signed_in(void *arg)
{
    struct sb_http_rpc *call = arg;

    call->rpc.caller = call->signin.caller;
    memcpy(call->rpc.token, call->signin.token, sizeof call->rpc.token);
    if (call->rpc.caller)
        sb_loop_call(call->api->setup.loop, on_control_loop, call);
    else
        sb_rpc_end(call->answer, call, &call->signin.error);
}

void sb_http_rpc_submit(struct sb_http_rpc *call)
{
    sb_signin(call->api->setup.live, &call->signin,
              (struct sb_done){sb_exchange_request(call->exchange)->loop, on_signed_in, call});
}
