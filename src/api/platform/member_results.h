/* member_results.h - adds the responses of a group's members to the root's response to the same
 * operation. Counts are summed, lists are joined, and a state is that of the first node that is not
 * healthy.
 */
#ifndef SB_API_PLATFORM_MEMBER_RESULTS_H
#define SB_API_PLATFORM_MEMBER_RESULTS_H

#include "api/platform/call.h"

struct sb_member_result {
    const char *node;
    void *response;    /* The call's codec owns it. NULL if the node gave none. */
    const char *error; /* Why it gave none. */
};

void sb_member_results_merge(struct sb_call *call, void *response,
                             const struct sb_member_result *results, size_t count);

#endif
