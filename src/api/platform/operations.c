#include "api/platform/operations.h"

#include "base/text.h"

enum { QUIET = 0, AUDITED = 1, CHANGE = 2, SLOW = 4, UPLOAD = 8 };

static const struct sb_operation operations[] = {
#define SB_OPERATION(name, request, response, who, rank, flags, where, run_step, reply_step,       \
                     description)                                                                  \
    {.signature = &sb_##name,                                                                      \
     .access_rule = {SB_INTERFACE_PLATFORM, #name, who, rank,                                      \
                     ((flags) & (AUDITED | CHANGE)) != 0},                                         \
     .changes = ((flags)&CHANGE) != 0,                                                             \
     .uploads = ((flags)&UPLOAD) != 0,                                                             \
     .seconds = (flags) & (CHANGE | SLOW) ? SB_CHANGE_SECONDS : SB_ASK_SECONDS,                    \
     .place = (where),                                                                             \
     .run = (run_step),                                                                            \
     .reply = (reply_step)},
#include "wire/operation_list.h"
};

enum sb_status sb_operation_find(const char *name, const struct sb_operation **out,
                                 struct sb_error *err)
{
    struct sb_closest closest = {.word = name};

    for (size_t i = 0; i < SB_COUNT(operations); i++) {
        const char *known = operations[i].signature->request.name;

        if (strcmp(known, name) == 0) {
            *out = &operations[i];
            return SB_OK;
        }
        sb_closest_offer(&closest, known);
    }
    if (closest.best)
        return sb_fail(err, SB_INVALID, "unknown operation \"%s\"; closest is \"%s\"", name,
                       closest.best);
    return sb_fail(err, SB_INVALID,
                   "unknown operation \"%s\"; " SB_PLATFORM_PATH "?wsdl lists them", name);
}

/* What many operations share. */

const char *sb_place_here(struct sb_call *call, const void *request)
{
    return NULL;
}

const char *sb_place_root(struct sb_call *call, const void *request)
{
    return "";
}

const char *sb_place_asked(struct sb_call *call, const void *request)
{
    struct sb__PlaceRequest start; /* Its type may extend this one. */

    memcpy(&start, request, sizeof start);
    return start.At;
}

const char *sb_place_asked_with_name(struct sb_call *call, const void *request)
{
    return ((const struct sb__NameAtRequest *)request)->At;
}

enum sb_status sb_op_nothing(struct sb_call *call, const void *request, struct sb_error *err)
{
    sb_done_call(call->done);
    return SB_OK;
}

enum sb_status sb_reply_hints(struct sb_call *call, void *response, struct sb_error *err)
{
    return SB_OK;
}
