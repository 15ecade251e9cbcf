#include "api/platform/stamps.h"

#include <stddef.h>
#include <stdlib.h>

#include "api/platform/values.h"

/* Each type of request that has an IfStamp, by one of the operations that take it. */
static const struct {
    const struct sb_signature *like;
    size_t offset;
} types[] = {
    {&sb_DeleteService, offsetof(struct sb__NameRequest, IfStamp)},
    {&sb_DeleteTopic, offsetof(struct sb__DeleteRequest, IfStamp)},
    {&sb_SetTopic, offsetof(struct sb__TopicRequest, IfStamp)},
    {&sb_SetRule, offsetof(struct sb__RuleRequest, IfStamp)},
    {&sb_DeleteRule, offsetof(struct sb__TopicPartRequest, IfStamp)},
    {&sb_SetSubscription, offsetof(struct sb__SubscriptionRequest, IfStamp)},
    {&sb_SetPrincipal, offsetof(struct sb__PrincipalRequest, IfStamp)},
    {&sb_SetService, offsetof(struct sb__ServiceRequest, IfStamp)},
    {&sb_SetSource, offsetof(struct sb__SourceRequest, IfStamp)},
    {&sb_SetNode, offsetof(struct sb__NodeRequest, IfStamp)},
};

static const struct sb__Stamp *given(const struct sb_message_type *type, const void *request)
{
    for (size_t i = 0; i < SB_COUNT(types); i++)
        if (types[i].like->request.type == type)
            return *(struct sb__Stamp *const *)((const char *)request + types[i].offset);
    return NULL;
}

enum sb_status sb_call_expect_stamp(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__Stamp *in = given(call->operation->signature->request.type, request);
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
