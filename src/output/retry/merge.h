/* merge.h - one request from the attempts that wait, and each member's part of the answer. No I/O.
 *
 * The attempts are of one subscription and priority. Often a request has only one member. An
 * attempt that is looking for a rejected event goes alone, and so after a rejection they all do,
 * until each has cleared what it had sent.
 */
#ifndef SB_OUTPUT_RETRY_MERGE_H
#define SB_OUTPUT_RETRY_MERGE_H

#include "base/list.h"
#include "output/retry/attempt.h"

struct sb_merge_member {
    struct sb_list_node link;
    struct sb_delivery *delivery;
    struct sb_delivery_attempt *attempt;
    size_t count; /* Its events in the request. */
};

struct sb_merge_time {
    int64_t wall, steady;
};

/* Encodes a request from the head of `waiting`, and moves those who are in it to `members`. Those
 * whose attempts are over move to `over`. False if none had anything to send. */
bool sb_merge_encode(struct sb_list *waiting, struct sb_list *members, struct sb_list *over,
                     struct sb_merge_time now, struct sb_encoded_request *request);

void sb_merge_hear(const struct sb_list *members, const struct sb_answer *answer,
                   int64_t steady_time);

#endif
