/* endpoint.c - serves POST /soap/platform: takes the request out of its SOAP envelope, runs it as
 * an RPC, and puts the response in an envelope. */
#include "api/platform/operations.h"
#include "api/rpc/from_http.h"
#include "base/text.h"
#include "input/http/http.h"

static void answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_http_rpc *call = arg;

    if (reply->error.status == SB_OK)
        sb_http_wrap(call->exchange, call->version, reply->body);
    else
        sb_http_rpc_refuse(call, &reply->error);
    sb_http_rpc_free(call);
}

static bool carries_files(const char *name)
{
    const struct sb_operation *operation = NULL;
    struct sb_error unknown;

    return sb_operation_find(name, &operation, &unknown) == SB_OK && operation->uploads;
}

static enum sb_status unwrap(struct sb_http_rpc *call, struct sb_error *err)
{
    struct sb_rpc *rpc = &call->rpc;
    struct sb_envelope envelope = {0};
    enum sb_status status = sb_http_unwrap(call->exchange, SB_PLATFORM_UPLOAD_MAX, &call->version,
                                           &envelope, &rpc->body, &call->signin, err);

    sb_text_copy(rpc->subject, sizeof rpc->subject, sb_bytes_of(envelope.body_name));
    SB_TRY(status);
    if (sb_exchange_request(call->exchange)->body.len > SB_PLATFORM_REQUEST_MAX &&
        !carries_files(rpc->subject))
        return sb_fail(err, SB_TOO_LARGE, "a request to %s may have at most %zu bytes",
                       SB_PLATFORM_PATH, SB_PLATFORM_REQUEST_MAX);
    if (strcmp(envelope.body_ns, SB_NS_PLATFORM) == 0)
        return SB_OK;
    return sb_fail(err, SB_INVALID,
                   "unknown operation \"{%s}%s\"; those served here are in the namespace %s",
                   envelope.body_ns, envelope.body_name, SB_NS_PLATFORM);
}

void sb_api_platform(struct sb_api *api, struct sb_exchange *exchange)
{
    struct sb_http_rpc *call = sb_http_rpc_new(api, exchange, SB_RPC_PLATFORM, answer);
    struct sb_error err;

    if (unwrap(call, &err) == SB_OK)
        sb_http_rpc_submit(call);
    else
        sb_rpc_end(answer, call, &err);
}
