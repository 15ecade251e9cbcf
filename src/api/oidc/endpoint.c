/* endpoint.c - serves POST /sign-on/STEP, by running the step as an RPC. See sign_on.h. */
#include "api/rpc/from_http.h"
#include "api/rpc/kinds.h"
#include "base/text.h"
#include "input/http/http.h"

enum { REQUEST_MAX = 16 * 1024 };

static void answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_http_rpc *call = arg;
    struct sb_buf body = {0};

    if (reply->error.status != SB_OK) {
        sb_http_rpc_refuse(call, &reply->error);
    } else if (reply->body.len == 0) {
        sb_exchange_answer(call->exchange, 204, NULL, NULL);
    } else {
        sb_buf_add(&body, reply->body.data, reply->body.len);
        sb_exchange_answer(call->exchange, 200, "application/json", &body);
    }
    sb_http_rpc_free(call);
}

static enum sb_status read_request(struct sb_http_rpc *call, const char *step, struct sb_error *err)
{
    const struct sb_request *request = sb_exchange_request(call->exchange);

    if (request->refusal)
        return (*err = *request->refusal).status;
    if (request->body.len > REQUEST_MAX)
        return sb_fail(err, SB_TOO_LARGE, "a request to sign on may have at most %d bytes",
                       REQUEST_MAX);
    if (!sb_utf8_valid(request->body))
        return sb_fail(err, SB_INVALID, "the request is not UTF-8");
    sb_text_summary(call->rpc.subject, sizeof call->rpc.subject, sb_bytes_of(step));
    sb_buf_add(&call->rpc.body, request->body.data, request->body.len);
    return SB_OK;
}

void sb_api_sign_on(struct sb_api *api, struct sb_exchange *exchange, const char *step)
{
    bool is_end = strcmp(step, "end") == 0;
    struct sb_http_rpc *call =
        sb_http_rpc_new(api, exchange, is_end ? SB_RPC_SIGN_OUT : SB_RPC_SIGN_ON, answer);
    struct sb_error err;

    call->version = SB_NOT_SOAP;
    call->signin.address = call->rpc.address;
    sb_exchange_set_header(exchange, "Cache-Control", "no-store");
    if (read_request(call, step, &err) != SB_OK ||
        (is_end && sb_http_credential(exchange, NULL, &call->signin, &err) != SB_OK))
        sb_rpc_end(answer, call, &err);
    else if (is_end)
        sb_http_rpc_submit(call);
    else
        sb_http_rpc_submit_anonymous(call);
}
