/* snapshot.h - a consistent copy of the durable tier's files, taken for a backup while the node
 * runs.
 *
 * A snapshot is a state that a crash could have left, so ordinary recovery opens it. It has every
 * event that was acknowledged before it was taken, unless the node had removed that already. The
 * node never waits for it. The files are held open, so they keep their space on the disk until they
 * are copied.
 */
#ifndef SB_MAINTENANCE_SNAPSHOT_H
#define SB_MAINTENANCE_SNAPSHOT_H

#include "base/map.h"
#include "maintenance/staging.h"
#include "store/journal/disk.h"

/* Zeroed is empty. */
struct sb_tier_snapshot {
    struct sb_disk *disk;
    struct sb_buf journals[2];
    struct sb_map segments; /* By name. */
    unsigned attempt;
};

/* `data` is the data folder. Taking it again moves it to the present. */
enum sb_status sb_tier_snapshot_take(struct sb_tier_snapshot *snapshot, const char *data,
                                     struct sb_error *err);

/* Once only. A snapshot that was never taken gives a tier with nothing in it. */
enum sb_status sb_tier_snapshot_copy(struct sb_tier_snapshot *snapshot, struct sb_staging *to,
                                     struct sb_error *err);
void sb_tier_snapshot_free(struct sb_tier_snapshot *snapshot);

#endif
