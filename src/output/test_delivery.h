/* test_delivery.h - the test of a subscription: one marked event, and the story of how far it got.
 * No I/O.
 */
#ifndef SB_OUTPUT_TEST_DELIVERY_H
#define SB_OUTPUT_TEST_DELIVERY_H

#include "output/answer.h"
#include "output/format/encode.h"

/* Less than a call across the tree waits for its reply. */
enum { SB_TEST_DELIVERY_SECONDS = 25, SB_TEST_DELIVERY_STEPS = 5 };

struct sb_test_delivery_step {
    const char *name;
    bool passed;
    char detail[SB_WORDS_TEXT + 64]; /* Printable. */
};

struct sb_test_delivery {
    char event[SB_ID_TEXT];
    struct sb_test_delivery_step steps[SB_TEST_DELIVERY_STEPS]; /* Up to the one that failed. */
    size_t step_count;
    const char *advice; /* What to change; NULL if the event was delivered. */
};

/* Makes the event, as published by `by` on `node`. */
void sb_test_delivery_pack(struct sb_test_delivery *test_delivery,
                           const struct sb_entity *subscription, const char *node, const char *by,
                           struct sb_encoded_request *encoded);

/* For a transport's `explain_test`. The name is static. */
void sb_test_delivery_add_step(struct sb_test_delivery *test_delivery, const char *name,
                               bool passed, const char *format, ...) SB_PRINTF(4, 5);

/* Fills in the steps and the advice. */
void sb_test_delivery_judge(struct sb_test_delivery *test_delivery,
                            const struct sb_subscription *to, const struct sb_answer *answer);

#endif
