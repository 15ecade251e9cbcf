/* catalog.h - the durable tier's index in memory: each log's segments, cursors and marks, and how
 * the journal's frames encode them.
 *
 * The catalog only saves time. All of it can be rebuilt from the segments, except the cursors, and
 * the marks and receipts of events that have been removed. Nothing here touches a file or a lock.
 */
#ifndef SB_STORE_JOURNAL_CATALOG_H
#define SB_STORE_JOURNAL_CATALOG_H

#include "base/map.h"
#include "store/journal/frame.h"
#include "store/tier.h"

struct sb_segment {
    uint64_t first, next;          /* Its events. A gap may follow, where events were lost. */
    uint64_t size;                 /* Where its last frame ends. */
    uint64_t bytes;                /* Of its records. */
    int64_t oldest, newest;        /* The oldest is 0 if the first release wrote the segment. */
    struct sb_time_range occurred; /* As in sb_log_span. */
    uint64_t salt;
    uint64_t found_size; /* During recovery: the file's size plus one, or 0 if there is no file. */
};

/* Takes in the times of these records, before they are counted in the segment's bytes. */
void sb_segment_take_times(struct sb_segment *segment, struct sb_bytes records);

struct sb_durable_log {
    struct sb_log_key key;
    uint64_t first;
    uint64_t bytes;
    uint64_t readable;  /* Events before this one have been synced. */
    uint64_t journaled; /* The generation holds those from this one on, and a recovery may rewrite
                           them. */
    struct sb_segment *segments; /* In order. Only the last is written, or can be unsynced. */
    size_t segment_count;
    struct sb_map cursors; /* Reader id to struct sb_cursor. */
    struct sb_high_water_marks marks;
    bool dropped;

    /* The last segment, as its writer sees it. */
    struct sb_frame_file tail;
    uint64_t synced_size, synced_next, writeback_size;
    int64_t begun_at, written_at; /* Steady time. */
    bool sealed;                  /* It is damaged, so the next append starts another. */
    struct sb_list_node open_link, unsynced_link;

    /* The group that is being written: appends that are counted above, but in no frame yet. */
    const struct sb_write **staged;
    size_t staged_count, staged_bytes;
    struct sb_list_node touched_link;
};

/* Zeroed is empty. */
struct sb_catalog {
    struct sb_map logs;
    struct sb_receipts receipts;
    uint64_t framing; /* The segments' sizes, less their records. */
};

struct sb_durable_log *sb_catalog_find(const struct sb_catalog *catalog,
                                       const struct sb_log_key *key);

/* Finds the log, or makes it. */
struct sb_durable_log *sb_catalog_log(struct sb_catalog *catalog, const struct sb_log_key *key);
void sb_catalog_remove(struct sb_catalog *catalog, struct sb_durable_log *log);
void sb_catalog_free(struct sb_catalog *catalog);
void sb_catalog_list(const struct sb_catalog *catalog, struct sb_inventory *out);

struct sb_segment *sb_log_last(const struct sb_durable_log *log); /* NULL if it has none. */
uint64_t sb_log_next(const struct sb_durable_log *log);
struct sb_extent sb_log_extent(const struct sb_durable_log *log);

/* The index of the first segment that starts after event `number`, or the count. */
size_t sb_log_search(const struct sb_durable_log *log, uint64_t number);

/* Finds the segment that starts at `first`, or inserts an empty one. */
struct sb_segment *sb_log_segment(struct sb_durable_log *log, uint64_t first);
void sb_log_set_cursor(struct sb_durable_log *log, struct sb_cursor cursor);

/* A frame of events starts with this, in the journal and in a segment alike. */
struct sb_events_head {
    struct sb_log_key key;
    uint64_t incarnation, first;
    uint32_t count;
    int64_t newest;

    /* Marks and then receipts lie between the head and the records, so a tear takes them all. */
    uint32_t mark_count, receipt_bytes;
};

#define SB_EVENTS_HEAD 56
#define SB_MARK_SIZE 32

void sb_events_head_add(struct sb_buf *body, const struct sb_events_head *head);
void sb_high_water_mark_add(struct sb_buf *body, struct sb_high_water_mark mark);

/* Whether a body has the form that its type calls for, which all that reads one may then assume. */
bool sb_frame_suits_journal(const struct sb_frame *frame);
bool sb_frame_suits_segment(const struct sb_frame *frame);

/* Returns the frame's records. */
struct sb_bytes sb_events_head_read(struct sb_bytes body, struct sb_events_head *head);

/* For recovery, which meets receipts in any order and more than once, and sorts them at its end. */
void sb_catalog_take_receipts(struct sb_catalog *catalog, struct sb_bytes stored);

/* Takes in the marks and receipts of one of the log's frames of events. */
void sb_catalog_take_frame(struct sb_catalog *catalog, struct sb_durable_log *log,
                           struct sb_bytes body);

/* A frame of notes is a row of facts about logs, each of the same size. */
#define SB_NOTE_SIZE 72

void sb_note_first(struct sb_buf *notes, const struct sb_durable_log *log);
void sb_note_dropped(struct sb_buf *notes, const struct sb_durable_log *log);
void sb_note_cursor(struct sb_buf *notes, const struct sb_log_key *key, struct sb_cursor cursor);

/* Notes all that a snapshot needs. */
void sb_note_log(struct sb_buf *notes, const struct sb_durable_log *log);
void sb_notes_apply(struct sb_catalog *catalog, struct sb_bytes notes);

#endif
