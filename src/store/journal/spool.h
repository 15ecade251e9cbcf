/* spool.h - the state of the durable tier while its files are open, shared by the files of this
 * folder.
 *
 * A spool lasts from one recovery until the next. The writer's thread owns it. The reader's thread
 * looks only at the catalog's map, and at each log's first, readable, journaled and segments; the
 * writer changes those under *lock.
 */
#ifndef SB_STORE_JOURNAL_SPOOL_H
#define SB_STORE_JOURNAL_SPOOL_H

#include <pthread.h>

#include "store/journal/catalog.h"
#include "store/journal/durable.h"
#include "store/journal/journal.h"

struct sb_spool {
    struct sb_durable_setup setup;
    pthread_mutex_t *lock;
    uint64_t incarnation;
    struct sb_catalog catalog;
    struct sb_journal journal;
    struct sb_list open_logs;     /* Whose tail is open, least recently written first. */
    struct sb_list unsynced_logs; /* Whose tail holds what only the journal has synced. */
    bool folder_changed;
    struct sb_error
        read_error;    /* That the reader has met, and a recovery would repair. Under *lock. */
    uint64_t restored; /* Events that recovery took from the journal. */
};

/* recover.c: the two halves of recovery. The first fills an empty spool from the files, and cuts
 * what is torn. The second puts back what only the journal has, and begins a generation. */
enum sb_status sb_spool_scan(struct sb_spool *spool, struct sb_error *err);
enum sb_status sb_spool_restore(struct sb_spool *spool, struct sb_error *err);

/* durable.c: leaves only the catalog. */
void sb_spool_close_files(struct sb_spool *spool);

/* commit.c: the tier's write. */
enum sb_status sb_spool_write(struct sb_spool *spool, struct sb_write *writes,
                              struct sb_error *err);

/* commit.c: syncs the segments, which frees the journal, and begins a generation. */
enum sb_status sb_spool_checkpoint(struct sb_spool *spool, struct sb_error *err);

#endif
