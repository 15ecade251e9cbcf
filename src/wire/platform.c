#include "wire/platform.h"

#include <stddef.h>

#include "wire/signature.h"

#define IF_STAMP(T) offsetof(struct sb__##T, IfStamp)
#define DISCARD(T) offsetof(struct sb__##T, Discard)
#define NONE(T) SB_NO_MEMBER

#define SB_REQUEST(T, required, stamp, discard)                                                    \
    SB_MESSAGE_TYPE(type_##T, sb__##T, required, stamp(T), discard(T))
#include "wire/operation_list.h"

/* A newer node may say more than we know. But a request is done in full or not at all. */
#define SB_OPERATION(name, request, response, ...)                                                 \
    SB_PLAIN_MESSAGE_TYPE(type_##name##Response, sb__##response)                                   \
    const struct sb_signature sb_##name = {                                                        \
        {false, #name, &type_##request, false},                                                    \
        {false, #name "Response", &type_##name##Response, true}};
#include "wire/operation_list.h"
