#include "api/platform/masked.h"

#include "base/url_secrets.h"
#include "routing/model/capability.h"

/* As a path, a value in a query, a password, a user or a header. Other text may match too, and then
 * costs only the question. */
static bool has_mask(const void *text, size_t len)
{
    static const char *const forms[] = {"/" SB_MASK, "=" SB_MASK,  "?" SB_MASK,
                                        SB_MASK "@", ": " SB_MASK, ":" SB_MASK "<"};

    for (size_t i = 0; len && i < SB_COUNT(forms); i++)
        if (memmem(text, len, forms[i], strlen(forms[i])))
            return true;
    return false;
}

static bool file_has_mask(const struct xsd__base64Binary *file)
{
    return has_mask(file->__ptr, (size_t)file->__size);
}

static bool configuration_has_mask(const struct sb__ApplyRequest *request)
{
    for (int i = 0; i < request->__sizeFile; i++)
        if (file_has_mask(&request->File[i].Contents))
            return true;
    return file_has_mask(&request->Document);
}

bool sb_masked_needs_check(const struct sb_call *call, const void *request)
{
    if (!call->operation->changes || call->root_reads_masks ||
        sb_live_is_root(call->api->setup.live))
        return false;
    if (call->operation->signature == &sb_ApplyConfiguration)
        return configuration_has_mask(request);
    return has_mask(call->rpc->body.data, call->rpc->body.len);
}

static void on_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;

    if (reply->error.status == SB_OK) {
        call->root_reads_masks = true;
        sb_call_restart(call);
        return;
    }
    call->failure = reply->error;
    if (reply->error.status == SB_UNSUPPORTED)
        sb_error_set(
            &call->failure, SB_INVALID,
            "a node above this one runs an older version, and the root might store " SB_MASK
            " in place of a secret; give the whole URL");
    sb_call_reply(call);
}

void sb_masked_check(void *arg)
{
    struct sb_call *call = arg;

    sb_api_send(call->api, sb_rpc_begin(call->api, SB_RPC_ROOT_CAPABILITY, SB_CAN_READ_MASKS),
                on_answer, call);
}
