/* segment.h - the files that hold one log's events, for reading and for keeping.
 *
 * A segment is written as events arrive, but synced only at a checkpoint or when the next one is
 * begun; until then the journal answers for it. So only a log's last segment can be torn. An append
 * after a sync skips to a fresh block, and a torn write cannot reach what the journal has let go.
 */
#ifndef SB_STORE_JOURNAL_SEGMENT_H
#define SB_STORE_JOURNAL_SEGMENT_H

#include "store/journal/spool.h"

#define SB_SEGMENT_MAGIC "SBSEGMNT"

/* The segment's file, not yet open. */
struct sb_frame_file sb_segment_file(struct sb_disk *disk, const struct sb_log_key *key,
                                     const struct sb_segment *segment);

/* False if name is not a segment's. */
bool sb_segment_parse_name(const char *name, struct sb_log_key *key, uint64_t *first);

/* Only so many segments stay in the page cache, behind the writer and behind each reader. A long
 * backlog would else fill the machine's memory, and each new page costs more than one used again.
 */
enum { SB_SEGMENTS_CACHED = 4 };

void sb_segment_evict(struct sb_disk *disk, const struct sb_log_key *key,
                      const struct sb_segment *segment);

/* Syncs the log's last segment, and begins another with event `first`. */
enum sb_status sb_segment_begin(struct sb_spool *spool, struct sb_durable_log *log, uint64_t first,
                                struct sb_error *err);

/* Counts events into the last segment, ahead of the frame that will hold them. */
void sb_segment_count(struct sb_spool *spool, struct sb_durable_log *log, uint32_t events,
                      struct sb_bytes records);

/* Appends a frame of counted events. It is sealed here, at `head`, just before its body. */
enum sb_status sb_segment_append(struct sb_spool *spool, struct sb_durable_log *log,
                                 struct sb_frame frame, char *head, struct sb_error *err);

/* Takes the first `count` segments out of the log. Their files stay. */
void sb_segment_forget(struct sb_spool *spool, struct sb_durable_log *log, size_t count);

/* Removes the file, if it is there. */
enum sb_status sb_segment_remove(struct sb_spool *spool, const struct sb_frame_file *file,
                                 struct sb_error *err);

/* Syncs every segment that needs it, and the folder. */
enum sb_status sb_segments_sync(struct sb_spool *spool, struct sb_error *err);

/* Closes the segments last written before a steady time. */
void sb_segments_close_idle(struct sb_spool *spool, int64_t before);

#endif
