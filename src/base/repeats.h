/* repeats.h - refusals that are alike, told once and then counted. No I/O and no clock.
 *
 * The first of a kind is told at once. Those that follow are told as one, after SB_REPEATS_FIRST
 * and then after each SB_REPEATS_LATER. The counts told add up to the refusals. An address with too
 * many kinds has the rest counted together, and so have all addresses once there are too many in
 * all. Strangers are reckoned apart from known callers, so that they cannot hide what those do.
 */
#ifndef SB_BASE_REPEATS_H
#define SB_BASE_REPEATS_H

#include "base/audit.h"
#include "base/clock.h"

#define SB_REPEATS_FIRST (10 * SB_SECOND)
#define SB_REPEATS_LATER (60 * SB_SECOND)

enum { SB_REPEATS_PER_ADDRESS = 20, SB_REPEATS_MAX = 100 };

struct sb_repeat {
    struct sb_audit_action audit_action;
    const char *cause, *reason;
    uint64_t count;
    int64_t span; /* Of a summary: how long ago the first that it counts was. */
};

/* Zeroed is empty. */
struct sb_repeats {
    struct sb_list strangers, known;
};

typedef void sb_repeat_teller(void *arg, const struct sb_repeat *repeat);

void sb_repeats_add(struct sb_repeats *repeats, const struct sb_repeat *refusal, int64_t now,
                    sb_repeat_teller *tell, void *arg);

/* Tells the summaries that are due. With `all`, tells the rest too, and leaves nothing to free. */
void sb_repeats_review(struct sb_repeats *repeats, int64_t now, bool all, sb_repeat_teller *tell,
                       void *arg);

#endif
