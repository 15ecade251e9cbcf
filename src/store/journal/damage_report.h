/* damage_report.h - what is wrong with one of the durable tier's files, and who is told.
 *
 * Recovery, reading and the offline check all report through here. Unless the disk has a listener,
 * a torn write is only logged, and damage goes to store/damage.h.
 */
#ifndef SB_STORE_JOURNAL_DAMAGE_REPORT_H
#define SB_STORE_JOURNAL_DAMAGE_REPORT_H

#include "store/journal/disk.h"

enum sb_damage_report_kind {
    SB_FOUND_TORN,      /* A write that was cut short. Harmless: recovery mends it. */
    SB_FOUND_CORRUPT,   /* Bytes that had been synced are wrong. */
    SB_FOUND_TRUNCATED, /* The file is shorter than it was. */
    SB_FOUND_MISSING,
    SB_FOUND_NEWER, /* Its format is a later one, so the folder is refused. */
    SB_DAMAGE_REPORT_KINDS
};

/* The strings last only for the call that is given it. */
struct sb_damage_report {
    enum sb_damage_report_kind kind;
    const char *file; /* Its name within the folder. */
    uint64_t offset;  /* Where the trouble starts. */
    uint64_t lost;    /* Events. No event is counted by two findings. */
    const char *text; /* All of it as one line, which starts with the file's path. */
};

/* Makes the finding's text from its file and these words, and reports it. */
void sb_found(const struct sb_disk *disk, struct sb_damage_report damage_report, const char *format,
              ...) __attribute__((format(printf, 3, 4)));

/* Reports that events `first` to `next` - 1 cannot be read. */
void sb_found_loss(const struct sb_disk *disk, struct sb_damage_report damage_report,
                   uint64_t first, uint64_t next);

#endif
