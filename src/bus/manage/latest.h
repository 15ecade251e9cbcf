/* latest.h - finds the latest event that this node holds on a path.
 *
 * No index is kept for this, so it costs publishers nothing. The topic's channels are read backward
 * from their ends, each up to the limits below.
 */
#ifndef SB_BUS_LATEST_H
#define SB_BUS_LATEST_H

#include "base/buf.h"
#include "base/limits.h"
#include "base/loop.h"
#include "bus/setup.h"

#define SB_LATEST_EVENTS_MAX 10000
#define SB_LATEST_BYTES_MAX (16 * SB_MIB)

/* Starts zeroed. */
struct sb_latest {
    struct sb_error error;
    struct sb_buf record; /* Empty if none was found. Free it. */
};

/* From any thread. The path must last until `done` runs. */
void sb_bus_find_latest(struct sb_bus *bus, uint64_t topic, const char *path, struct sb_latest *out,
                        struct sb_done done);

#endif
