/* journal.h - the file whose sync acknowledges every durable event.
 *
 * The journal is written in generations, which take turns in two files. A generation opens with a
 * snapshot of the catalog, and then holds every write since. Only the newest generation is ever
 * read, so a new one may begin only when the segments hold, synced, all that the old one does.
 *
 * Each group of frames starts on a block of its own, so that a torn write cannot reach bytes that
 * were already acknowledged. After any failure, only close is allowed.
 */
#ifndef SB_STORE_JOURNAL_JOURNAL_H
#define SB_STORE_JOURNAL_JOURNAL_H

#include "store/journal/frame.h"

#define SB_JOURNAL_MAGIC "SBJOURNL"

extern const char *const sb_journal_files[2];

struct sb_journal {
    struct sb_frame_file files[2];
    uint64_t sizes[2];
    uint64_t generation;       /* 0 if no generation has been found or begun. */
    uint64_t generation_bytes; /* How long a generation should be, beyond its snapshot. */
    uint64_t generation_start; /* Where the snapshot ends. */
    uint64_t at;               /* Where the next group goes. */
    uint64_t number;           /* Of the last frame added. */
    uint64_t synced;           /* Of the last frame synced. */
    bool in_snapshot;
    bool damaged;        /* So the generation that was found may not tell all that has happened. */
    struct sb_buf group; /* The frames that the next commit writes. */
};

/* Opens or makes the files, and finds the newest generation. It must be closed even if this fails.
 */
enum sb_status sb_journal_open(struct sb_journal *journal, struct sb_disk *disk,
                               uint64_t generation_bytes, struct sb_error *err);
void sb_journal_close(struct sb_journal *journal);

/* Gives `take` each frame of the newest generation. Damage is reported unless `quiet`. */
enum sb_status sb_journal_replay(struct sb_journal *journal, bool quiet,
                                 enum sb_status (*take)(void *arg, const struct sb_frame *frame,
                                                        struct sb_error *err),
                                 void *arg, struct sb_error *err);

/* Starts a generation. What is added until the next commit is its snapshot, and the old generation
 * stays the newest until that commit. */
void sb_journal_begin_generation(struct sb_journal *journal, uint64_t salt);

/* Whether the generation has space for about this many bytes more. A fresh generation always has.
 */
bool sb_journal_has_space(const struct sb_journal *journal, uint64_t bytes);

/* To add a frame: begin it, append its body to journal->group, and end it. sb_journal_body
 * completes *frame with that body and its checksum, and returns where its head goes, so that the
 * same bytes can be sealed for a segment first. */
size_t sb_journal_begin_frame(struct sb_journal *journal);
char *sb_journal_body(struct sb_journal *journal, size_t start, struct sb_frame *frame);
void sb_journal_end_frame(struct sb_journal *journal, size_t start, struct sb_frame frame);

/* Writes and syncs the group. After SB_OK it survives a power cut. */
enum sb_status sb_journal_commit(struct sb_journal *journal, struct sb_error *err);

/* The most that the files take, or will soon take, on the disk. */
uint64_t sb_journal_footprint(const struct sb_journal *journal);

#endif
