/* rule_throttle.h - what one throttling rule remembers on this node: for each key, how many events
 * have passed lately, and how many repeats it has held back.
 *
 * A key's first event passes, and opens a period. Further events pass until the rule's number is
 * reached, and the rest are repeats. The first repeat is kept, to become the summary once the
 * period is over. A publish may yet be refused, so an event is first judged and later settled: a
 * refused event gives its place back, and only the repeats of a stored publish are counted.
 *
 * An event that there is no memory for passes. Any thread may make these calls. They do no I/O, and
 * read no clock.
 */
#ifndef SB_BUS_RULE_THROTTLE_H
#define SB_BUS_RULE_THROTTLE_H

#include "base/list.h"
#include "event/event.h"
#include "routing/transform/actions.h"

#define SB_THROTTLE_KEYS_MAX 10000          /* Of one rule. */
#define SB_THROTTLE_BYTES_MAX (64 * SB_MIB) /* Of all the rules of a node. */

#define SB_ATTR_THROTTLED "throttled"

struct sb_rule_throttle;

/* What one tier holds of a period. */
struct sb_saved_count {
    uint64_t repeats;
    uint32_t slot; /* 0 until it is saved there. */
    bool has_record, is_in_doubt;
};

/* One key's period. Outside this module, it may be read once it has been collected. The holder of
 * a repeat's unsettled verdict may read `repeat`, and add to `repeats`. */
struct sb_throttle_period {
    struct sb_list_node link;
    _Atomic uint64_t *memory;
    unsigned char key[SB_HASH_SIZE];
    int64_t end;
    uint64_t passed, unsettled;
    _Atomic uint64_t repeats;
    struct sb_buf repeat; /* The record of the first, with the copies that rules have asked for. */

    /* These belong to admit/saved_periods.h. */
    struct sb_saved_count saved[SB_TIERS];
    bool has_slot;
};

/* `memory` counts the bytes of all the throttles that share it, and must outlast them. */
struct sb_rule_throttle *sb_rule_throttle_new(struct sb_throttle_rate rate,
                                              _Atomic uint64_t *memory);
struct sb_rule_throttle *sb_rule_throttle_ref(struct sb_rule_throttle *throttle);
void sb_rule_throttle_unref(struct sb_rule_throttle *throttle); /* Accepts NULL. */

/* Whether the caller has the only reference, and no period is open. */
bool sb_rule_throttle_is_unused(struct sb_rule_throttle *throttle);

struct sb_throttle_verdict {
    struct sb_throttle_period *period; /* NULL if the event passes for lack of memory. */
    bool is_repeat;
};

/* An event that an earlier attempt has stored must stay what it was then. */
enum sb_throttle_demand { SB_THROTTLE_DECIDES, SB_THROTTLE_MUST_PASS, SB_THROTTLE_MUST_REPEAT };

/* Events of different priorities never share a period, so a routine event cannot hold back an
 * urgent one. An event that must pass takes a place even if none is left. */
struct sb_throttle_verdict sb_rule_throttle_judge(struct sb_rule_throttle *throttle,
                                                  const unsigned char key[SB_HASH_SIZE],
                                                  const struct sb_event *event,
                                                  enum sb_throttle_demand demand, int64_t now);

/* Gives a repeat the attribute `throttled`, if that fits. The attributes are then in `buffer`. */
void sb_rule_throttle_mark(struct sb_event *event, struct sb_buf *buffer);

/* Each verdict that has a period must be settled. This does so for `count` equal ones. */
void sb_rule_throttle_settle(struct sb_rule_throttle *throttle, struct sb_throttle_verdict verdict,
                             uint64_t count, bool stored);

/* Ends the settled periods that are over, and moves those with repeats or a slot to `out`. */
void sb_rule_throttle_collect(struct sb_rule_throttle *throttle, int64_t now, struct sb_list *out);

/* A period that is over, and in no list. Takes the buffer. */
struct sb_throttle_period *sb_throttle_period_restore(struct sb_buf repeat, uint64_t repeats,
                                                      _Atomic uint64_t *memory);
void sb_throttle_period_free(struct sb_throttle_period *period);

#endif
