/* operations.h - finds a platform operation by its name, and declares the handlers of them all.
 * Both follow from wire/operation_list.h. */
#ifndef SB_API_PLATFORM_OPERATIONS_H
#define SB_API_PLATFORM_OPERATIONS_H

#include "api/platform/call.h"

/* By the name of the request's element. SB_INVALID if there is none. */
enum sb_status sb_operation_find(const char *name, const struct sb_operation **out,
                                 struct sb_error *err);

/* Declares each function that a row names. */
#define SB_OPERATION(name, request, response, who, rank, flags, place, run, reply, description)    \
    sb_place_step place;                                                                           \
    sb_run_step run;                                                                               \
    sb_reply_step reply;
#include "wire/operation_list.h"

/* configuration.c: adds to the change what applying the request would commit. Fails with its first
 * mistake. */
enum sb_status sb_plan_configuration(struct sb_call *call, struct sb_change *change,
                                     const struct sb__ApplyRequest *request, struct sb_error *err);

#endif
