/* damage_report.h - reports of what is wrong with one of the durable tier's files.
 *
 * Recovery, reading and `signalbox verify` all report through here. If the disk has a listener, it
 * gets every report. Otherwise a torn write is only logged, and real damage goes to store/damage.h.
 */
#ifndef SB_STORE_JOURNAL_DAMAGE_REPORT_H
#define SB_STORE_JOURNAL_DAMAGE_REPORT_H

#include "store/journal/disk.h"

enum sb_damage_report_kind {
    SB_DAMAGE_TORN,      /* A write that was cut short. Harmless: recovery repairs it. */
    SB_DAMAGE_CORRUPT,   /* Bytes that had been synced are wrong. */
    SB_DAMAGE_TRUNCATED, /* The file is shorter than it was. */
    SB_DAMAGE_MISSING,
    SB_DAMAGE_NEWER, /* Its format is a later one, so the folder is refused. */
    SB_DAMAGE_REPORT_KINDS
};

/* The strings last only for the call that is given it. */
struct sb_damage_report {
    enum sb_damage_report_kind kind;
    const char *file; /* Its name within the folder. */
    uint64_t offset;  /* Where the damage starts. */
    uint64_t lost;    /* Events. No event is counted by two reports. */
    const char *text; /* All of it as one line, which starts with the file's path. */
};

/* Makes the report's text from its file and these words, and reports it. */
void sb_report_damage(const struct sb_disk *disk, struct sb_damage_report report,
                      const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Reports that events `first` to `next` - 1 cannot be read. */
void sb_report_loss(const struct sb_disk *disk, struct sb_damage_report report, uint64_t first,
                    uint64_t next);

#endif
