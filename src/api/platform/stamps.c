#include "api/platform/stamps.h"

#include <stdlib.h>

#include "api/platform/values.h"

enum sb_status sb_call_expect_stamp(struct sb_call *call, const void *request, struct sb_error *err)
{
    size_t offset = call->operation->signature->request.type->if_stamp;
    const struct sb__Stamp *in = offset == SB_NO_MEMBER
                                     ? NULL
                                     : *(struct sb__Stamp *const *)((const char *)request + offset);
    struct sb_stamp *stamp = NULL;

    if (!in)
        return SB_OK;
    if (!in->Epoch || strspn(in->Epoch, "0123456789abcdef") != 16 || in->Epoch[16])
        return sb_fail_field(
            err, "IfStamp", SB_INVALID,
            "the Epoch of IfStamp must be the 16 digits that the entity's Stamp has");
    *SB_VALUE_NEW(call->codec, stamp, 1) =
        (struct sb_stamp){strtoull(in->Epoch, NULL, 16), (uint64_t)in->Counter};
    call->change.if_stamp = stamp;
    return SB_OK;
}
