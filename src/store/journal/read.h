/* read.h - reads events from one segment file. Every frame's checksum is checked, so no wrong byte
 * gets through.
 */
#ifndef SB_STORE_JOURNAL_READ_H
#define SB_STORE_JOURNAL_READ_H

#include "store/journal/catalog.h"

/* What may be read of a segment. */
struct sb_readable {
    struct sb_segment segment;
    uint64_t until;           /* The event after the last. */
    uint64_t journaled;       /* From this event on, the journal has them too. */
    struct sb_segment behind; /* The one to evict as it is begun; or zeroed. */
};

/* Fills read->run, which is empty and starts at the first event wanted. Events that are damaged
 * are reported, and run.first moves past them; if the run stays empty, it ends up at `until`.
 * SB_CORRUPT instead if the journal has some of them. SB_NOT_FOUND if the file is not there. */
enum sb_status sb_segment_read(struct sb_disk *disk, const struct sb_readable *readable,
                               struct sb_read *read, struct sb_error *err);

/* The same, for a segment whose file is gone for good. */
enum sb_status sb_segment_skip_missing(struct sb_disk *disk, const struct sb_readable *readable,
                                       struct sb_read *read, struct sb_error *err);

/* Reports the loss of a segment whose file should be there. */
void sb_segment_report_missing(struct sb_disk *disk, const struct sb_log_key *key,
                               const struct sb_segment *segment);

#endif
