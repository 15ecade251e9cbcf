/* read.h - events back out of one segment. Checks every frame, so no wrong byte gets through. */
#ifndef SB_DURABLE_READ_H
#define SB_DURABLE_READ_H

#include "store/durable/catalog.h"

/* Fills read->run, which is empty and starts at the first event wanted, with events of the segment
 * before `until`. Events that are damaged are reported, and run.first moves past them; if the run
 * stays empty, it ends up at `until`. SB_NOT_FOUND if the file is not there. */
enum sb_status sb_segment_read(struct sb_disk *disk, const struct sb_segment *segment,
                               uint64_t until, struct sb_read *read, struct sb_error *err);

/* Reports the loss of a segment whose file should be there. */
void sb_segment_found_missing(struct sb_disk *disk, const struct sb_log_key *key,
                              const struct sb_segment *segment);

#endif
