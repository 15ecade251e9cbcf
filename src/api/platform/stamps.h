/* stamps.h - reads a request's IfStamp, which makes a change fail if somebody else has changed the
 * entity since the caller read it.
 */
#ifndef SB_API_PLATFORM_STAMPS_H
#define SB_API_PLATFORM_STAMPS_H

#include "api/platform/call.h"

/* Gives call->change the request's IfStamp, if it has one. That lasts as long as call->codec. */
enum sb_status sb_call_expect_stamp(struct sb_call *call, const void *request,
                                    struct sb_error *err);

#endif
