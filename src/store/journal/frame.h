/* frame.h - the form that the journal and the segments share: a header, then checked frames.
 *
 * A frame's checksum covers its file's random salt and its own offset. So neither what an earlier
 * generation left behind nor a payload that imitates a frame can pass for one, and a reader that
 * meets damage may simply search on for the next frame.
 */
#ifndef SB_STORE_JOURNAL_FRAME_H
#define SB_STORE_JOURNAL_FRAME_H

#include "base/buf.h"
#include "store/journal/damage_report.h"

#define SB_FILE_NAME 80

struct sb_frame;

/* An open file of frames. Every failure names it. */
struct sb_frame_file {
    struct sb_disk *disk;
    bool (*is_well_formed)(const struct sb_frame *frame); /* One that is not counts as damaged. */
    int file;                                             /* -1 while closed. */
    uint64_t salt;
    char name[SB_FILE_NAME];
};

enum sb_status sb_frame_file_open(struct sb_frame_file *frames, bool create, struct sb_error *err);
void sb_frame_file_close(struct sb_frame_file *frames); /* Harmless if it is closed. */
enum sb_status sb_frame_file_read(const struct sb_frame_file *frames, uint64_t at, size_t len,
                                  struct sb_buf *out, struct sb_error *err); /* Appends to out. */
enum sb_status sb_frame_file_write(const struct sb_frame_file *frames, uint64_t at,
                                   struct sb_bytes data, struct sb_error *err);
enum sb_status sb_frame_file_truncate(const struct sb_frame_file *frames, uint64_t size,
                                      struct sb_error *err);
enum sb_status sb_frame_file_sync(const struct sb_frame_file *frames, struct sb_error *err);

/* The header is stored twice, so that one bad byte does not cost the whole file. */
#define SB_HEADER_SIZE 64

/* magic has eight bytes. number is the journal's generation, or the segment's first event. */
enum sb_status sb_header_write(const struct sb_frame_file *frames, const char *magic,
                               uint64_t number, struct sb_error *err);

/* Sets the salt, and *number, which is 0 if no copy is sound. SB_UNSUPPORTED for a newer format. */
enum sb_status sb_header_read(struct sb_frame_file *frames, const char *magic, uint64_t *number,
                              struct sb_error *err);

enum sb_frame_type { SB_FRAME_EVENTS = 1, SB_FRAME_NOTES = 2, SB_FRAME_RECEIPTS = 3 };

#define SB_FRAME_HEAD 40
#define SB_FRAME_BODY_MAX (2U << 20)

struct sb_frame {
    enum sb_frame_type type;
    uint64_t number; /* In a segment, of its first event. The journal numbers its frames. */
    uint32_t count;  /* How many numbers it takes up. */
    uint64_t synced; /* The last number that its file had synced when it was written. */
    struct sb_bytes body;
    uint32_t body_crc;
    uint64_t offset;
};

uint32_t sb_crc32c(struct sb_bytes data);

/* Writes the frame's SB_FRAME_HEAD bytes, which the body must follow in the file. */
void sb_frame_seal(const struct sb_frame *frame, uint64_t salt, char *head);

/* Walks the sound frames between two offsets. Set framed, at and limit, and zero the rest. */
struct sb_frame_scan {
    const struct sb_frame_file *frames;
    uint64_t at, limit;
    bool passed_garbage; /* Went past bytes that were neither a frame nor padding. */
    bool bad_body;       /* Went past a frame whose head was sound and whose body was not. */
    bool cut_short;      /* Ended within a frame. */
    struct sb_buf window;
    uint64_t window_at;
};

/* SB_NOT_FOUND at the end, with err untouched. The body lasts until the next call. */
enum sb_status sb_frame_scan_next(struct sb_frame_scan *scan, struct sb_frame *frame,
                                  struct sb_error *err);
void sb_frame_scan_free(struct sb_frame_scan *scan);

/* Goes over a file that a crash may have left half-written. A missing frame that a later one says
 * was synced is corruption, which is reported and passed. Any other is a torn write, and ends the
 * replay: nothing after it was ever acknowledged. */
struct sb_frame_replay {
    const struct sb_frame_file *frames;
    uint64_t at;     /* Where to start. Afterwards, the end of the last frame taken. */
    uint64_t next;   /* The number expected there. */
    uint64_t synced; /* The last number known to be synced, whatever the frames say. */
    bool quiet;      /* Corruption is not to be reported here. */
    enum sb_status (*take)(void *arg, const struct sb_frame *frame, struct sb_error *err);
    void *arg;

    bool corrupt; /* Afterwards: it has passed some corruption. */
    bool torn;    /* Afterwards: frames or parts of frames lie beyond `at`. */
    bool garbage; /* Afterwards: so do bytes that no write cut short would have left. */
};

enum sb_status sb_frame_replay_run(struct sb_frame_replay *replay, struct sb_error *err);

static inline uint64_t sb_block_up(uint64_t offset)
{
    return (offset + SB_DISK_BLOCK - 1) / SB_DISK_BLOCK * SB_DISK_BLOCK;
}

#endif
