/* refusal_counter.h - keeps a flood of similar refusals out of the audit trail, by counting them.
 * No I/O and no clock.
 *
 * The first refusal of a kind is reported at once. Those that follow are reported as one summary,
 * after SB_REFUSALS_FIRST and then after each SB_REFUSALS_LATER, so the counts add up to the
 * refusals. Past a limit for each address, and one for all addresses, further kinds are counted
 * together. Unauthenticated callers are counted apart from known ones, so they cannot hide what
 * those do.
 */
#ifndef SB_BASE_REFUSAL_COUNTER_H
#define SB_BASE_REFUSAL_COUNTER_H

#include "base/audit.h"
#include "base/clock.h"

#define SB_REFUSALS_FIRST (10 * SB_SECOND)
#define SB_REFUSALS_LATER (60 * SB_SECOND)

enum { SB_REFUSALS_PER_ADDRESS = 20, SB_REFUSALS_MAX = 100 };

struct sb_counted_refusal {
    struct sb_audit_action by;
    const char *cause, *reason;
    uint64_t count;
    int64_t span; /* Of a summary: how long ago the first that it counts was. */
};

/* Zeroed is empty. */
struct sb_refusal_counter {
    struct sb_list unauthenticated, known;
};

typedef void sb_refusal_reporter(void *arg, const struct sb_counted_refusal *counted);

void sb_refusal_counter_add(struct sb_refusal_counter *counter,
                            const struct sb_counted_refusal *refusal, int64_t now,
                            sb_refusal_reporter *report, void *arg);

/* Tells the summaries that are due. With `all`, tells the rest too, and leaves nothing to free. */
void sb_refusal_counter_review(struct sb_refusal_counter *counter, int64_t now, bool all,
                               sb_refusal_reporter *report, void *arg);

#endif
