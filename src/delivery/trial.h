/* trial.h - the test of a subscription: one marked event, and the story of how far it got. No I/O.
 */
#ifndef SB_TRIAL_H
#define SB_TRIAL_H

#include "delivery/answer.h"
#include "delivery/encode.h"

/* Less than a call across the tree waits for its reply. */
enum { SB_TRIAL_SECONDS = 25, SB_TRIAL_STEPS = 5 };

struct sb_trial_step {
    const char *name;
    bool passed;
    char detail[SB_WORDS_TEXT + 64]; /* Printable. */
};

struct sb_trial {
    char event[SB_ID_TEXT];
    struct sb_trial_step steps[SB_TRIAL_STEPS]; /* Up to the one that failed. */
    size_t step_count;
    const char *advice; /* What to change; NULL if the event was delivered. */
};

/* Makes the event, as published by `by` on `node`. */
void sb_trial_pack(struct sb_trial *trial, const struct sb_entity *subscription, const char *node,
                   const char *by, struct sb_encoded_request *encoded);
void sb_trial_judge(struct sb_trial *trial, const struct sb_subscription *to,
                    const struct sb_answer *answer);

#endif
