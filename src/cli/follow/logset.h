/* logset.h - tracks the files of a rotated log. Each has a bookmark: how far it has been read.
 *
 * A scan gives each bookmark the file that holds it now: the same one under any name, or a copy,
 * which may be compressed. Any other file of the log is new, and is read from its start. Files stay
 * open after they are rotated, since their writers may go on. When in doubt, a line is read twice
 * rather than never, and lines that may be out of reach are named on standard error.
 */
#ifndef SB_CLI_FOLLOW_LOGSET_H
#define SB_CLI_FOLLOW_LOGSET_H

#include "cli/follow/bookmark.h"
#include "cli/follow/lognames.h"

/* Starts zeroed. */
struct sb_logset {
    struct sb_lognames names;
    struct sb_bookmark **bookmarks; /* In the order in which to read them. */
    size_t count;

    /* A file with no bookmark is left out unless it was written after this, in nanoseconds. */
    int64_t ignore_until;
    uint64_t
        finished_inode; /* From a state file of format 1: the inode of a file that has been read. */
    bool reported_copytruncate;

    bool changed;                 /* There is something new to save. The caller clears it. */
    int64_t scanned;              /* When the last whole scan was, on the steady clock; or 0. */
    struct sb_strings unreadable; /* Paths that have been reported. */
};

/* Names each deleted file that another process still has open. */
void sb_logset_free(struct sb_logset *set);

/* For a log that has no state: leaves out what the rotated files hold now. */
enum sb_status sb_logset_begin(struct sb_logset *set, struct sb_error *err);

/* *stable is false while a rotation is under way. Read nothing then, and scan again soon. */
enum sb_status sb_logset_scan(struct sb_logset *set, bool *stable, struct sb_error *err);

/* Whether the file has been rotated, and its writer seems to have gone on to another. */
bool sb_logset_is_finished(const struct sb_logset *set, const struct sb_bookmark *bookmark);

#endif
