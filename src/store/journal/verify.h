/* verify.h - checks the durable tier's folder, and changes nothing in it.
 *
 * It runs the tier's own recovery with every write held back, and reads every event with the
 * tier's own reader. So it finds what a node would, at its start or later. No node may be running
 * on the folder.
 */
#ifndef SB_STORE_JOURNAL_VERIFY_H
#define SB_STORE_JOURNAL_VERIFY_H

#include "store/journal/damage_report.h"

struct sb_durable_totals {
    uint64_t logs, segments;
    uint64_t events;   /* That a node would be able to read, */
    uint64_t restored; /* and how many of those it would first take from the journal. */
    uint64_t lost;
    uint64_t damage_reports[SB_DAMAGE_REPORT_KINDS];
};

/* Gives each damage report to `listener`, once. SB_OK means that the check ran, whatever it found.
 * It ends early with SB_IO if a file cannot be read, and with SB_UNSUPPORTED after a report of a
 * newer format. The disk may come from sb_disk_open_to_read. */
enum sb_status sb_durable_verify(struct sb_disk *disk, sb_damage_report_listener *listener,
                                 void *arg, struct sb_durable_totals *totals, struct sb_error *err);

#endif
