/* cut.h - the durable tier's files as they were at one moment, taken from under a running node.
 *
 * A cut is a state that a crash could have left, so ordinary recovery opens a copy of it. It has
 * every event that was acknowledged before it was taken, unless the node had removed that already.
 * The node is not asked and never waits. Its files are held open, so they keep their room on the
 * disk until they are copied.
 */
#ifndef SB_UPKEEP_CUT_H
#define SB_UPKEEP_CUT_H

#include "base/map.h"
#include "store/durable/disk.h"
#include "upkeep/draft.h"

/* Zeroed is empty. */
struct sb_tier_cut {
    struct sb_disk *disk;
    struct sb_buf journals[2];
    struct sb_map segments; /* By name. */
    unsigned attempt;
};

/* `data` is the data folder. Taking it again moves it to the present. */
enum sb_status sb_tier_cut_take(struct sb_tier_cut *cut, const char *data, struct sb_error *err);

/* Once only. A cut that was never taken gives a tier with nothing in it. */
enum sb_status sb_tier_cut_copy(struct sb_tier_cut *cut, struct sb_draft *to, struct sb_error *err);
void sb_tier_cut_free(struct sb_tier_cut *cut);

#endif
