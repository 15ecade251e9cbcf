#include "cli/follow/logset.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "cli/follow/logscan.h"
#include "cli/follow/open_files.h"

struct sb_bookmark *sb_logset_add(struct sb_logset *set, struct sb_logfile *file,
                                  struct sb_logname *name, enum sb_bookmark_kind kind)
{
    struct sb_bookmark *mark = SB_NEW(struct sb_bookmark);

    mark->kind = kind;
    mark->live = name->live;
    sb_bookmark_attach(mark, file, name->path);
    SB_PUSH(set->marks, set->count, mark);
    name->taken = set->changed = true;
    return mark;
}

void sb_logset_remove(struct sb_logset *set, size_t index)
{
    struct sb_bookmark *mark = set->marks[index];

    if (is_plain(mark) && mark->kind == SB_BOOKMARK_READING && mark->status.deleted) {
        if (!sb_close_deleted(mark->file))
            warn("%s is deleted, but another process still has it open; any lines that it writes "
                 "after line %" PRIu64 " may not be published, so have it reopen its log",
                 mark->path, mark->place.lines);
        mark->file = NULL;
    }
    sb_bookmark_free(mark);
    memmove(set->marks + index, set->marks + index + 1,
            (--set->count - index) * sizeof(struct sb_bookmark *));
    set->changed = true;
}

void sb_logset_free(struct sb_logset *set)
{
    while (set->count)
        sb_logset_remove(set, set->count - 1);
    free(set->marks);
    sb_lognames_free(&set->names);
    sb_strings_free(&set->unreadable);
}

struct sb_logfile *sb_logscan_open(struct sb_logscan *scan, const struct sb_logname *name)
{
    struct sb_logfile *file = sb_logfile_open(name->path, name->live);

    if (file && sb_file_is_same(&file->status, &name->status))
        return file;
    if (file || errno == ENOENT) {
        scan->unsettled = true;
    } else if (!is_recent(name->status.made, SECOND) && /* Its owner may be about to be set. */
               !sb_strings_contain(&scan->set->unreadable, name->path) &&
               (name->live || name->status.written > scan->set->horizon)) {
        warn("cannot read %s: %s; its lines are not published until it can be read", name->path,
             strerror(errno));
        sb_strings_add(&scan->set->unreadable, name->path);
    }
    sb_logfile_close(file);
    return NULL;
}

/* The end of a scan. */

static const struct sb_logname *live_name(const struct sb_logscan *scan)
{
    const struct sb_listing *listing = &scan->listing;

    return listing->count && listing->items[listing->count - 1].live
               ? &listing->items[listing->count - 1]
               : NULL;
}

/* Returns the file that was live, if it has been deleted since the last scan. */
static const struct sb_bookmark *note_live(struct sb_logscan *scan)
{
    const struct sb_logname *live = live_name(scan);
    const struct sb_bookmark *deleted = NULL;

    for (size_t i = 0; i < scan->set->count; i++) {
        struct sb_bookmark *mark = scan->set->marks[i];
        bool is_live = live && sb_file_is_same(&mark->status, &live->status);

        if (mark->live && !is_live) {
            sb_logset_note_move(scan->set,
                                mark); /* It may have moved since the start of the scan. */
            deleted = mark->status.deleted ? mark : deleted;
        }
        if (is_live && mark->kind != SB_BOOKMARK_READING) /* A link has been pointed at a copy. */
            mark->kind = SB_BOOKMARK_READING;
        scan->set->changed |= mark->live != is_live;
        mark->live = is_live;
    }
    return deleted;
}

static void note_target(struct sb_logscan *scan)
{
    struct sb_lognames *names = &scan->set->names;
    const struct sb_logname *live = live_name(scan);
    struct sb_listing between = {0};

    if (!live)
        return;
    if (names->target && strcmp(names->target, live->path) != 0)
        sb_lognames_between(names, live->path, &between);
    for (size_t i = 0; i < between.count; i++) {
        const struct sb_logname *name = &between.items[i];
        bool known = name->status.written <= names->target_written;

        for (size_t j = 0; j < scan->set->count; j++)
            known |= sb_file_is_same(&scan->set->marks[j]->status, &name->status);
        if (!known)
            warn("%s leads to another file now; if it led to %s meanwhile, those lines were not "
                 "published",
                 names->path, name->path);
    }
    sb_listing_free(&between);
    free(names->target);
    names->target = sb_strdup(live->path);
    names->target_written = live->status.written;
}

static bool comes_before(const struct sb_bookmark *a, const struct sb_bookmark *b)
{
    if (a->live != b->live)
        return b->live;

    int by_date = sb_lognames_compare_dates(a->path, b->path);
    return by_date ? by_date < 0 : a->status.written < b->status.written;
}

/* Stable, since files may share a tick of the clock. */
static void sort_marks(struct sb_logset *set)
{
    for (size_t i = 1; i < set->count; i++) {
        struct sb_bookmark *mark = set->marks[i];
        size_t at = i;

        for (; at > 0 && comes_before(mark, set->marks[at - 1]); at--)
            set->marks[at] = set->marks[at - 1];
        set->marks[at] = mark;
    }
}

bool sb_logset_is_finished(const struct sb_logset *set, const struct sb_bookmark *mark)
{
    if (!is_plain(mark))
        return true;
    if (mark->live || is_recent(mark->status.written, SECOND))
        return false;

    /* While the new file is empty, the writer may not have heard of the rotation. */
    for (size_t i = set->count; i-- > 0 && set->marks[i] != mark;)
        if (set->marks[i]->status.size && set->marks[i]->kind < SB_BOOKMARK_COPY)
            return true;
    return false;
}

/* Searching every process is slow, so a writer that was seen counts for a minute. */
static bool has_writer(struct sb_bookmark *mark)
{
    if (mark->writer_seen && sb_steady_time() - mark->writer_seen < 60 * SB_SECOND)
        return true;

    struct sb_logfile *file = sb_open_through_writer(&mark->status);
    mark->writer_seen = file ? sb_steady_time() : 0;
    sb_logfile_close(file);
    return mark->writer_seen != 0;
}

/* A deleted file takes space for as long as it is open. */
static void forget_finished(struct sb_logscan *scan)
{
    struct sb_logset *set = scan->set;

    for (size_t i = set->count; i-- > 0;) {
        struct sb_bookmark *mark = set->marks[i];

        if (mark->status.deleted && !sb_bookmark_has_unread(mark) &&
            (mark->kind != SB_BOOKMARK_READING ||
             (!is_recent(mark->status.changed, MINUTE) && sb_logset_is_finished(set, mark) &&
              !has_writer(mark))))
            sb_logset_remove(set, i);
    }
    while (set->count > FILES_KEPT && !sb_bookmark_has_unread(set->marks[0]) &&
           set->marks[0]->status.written < set->marks[set->count - 2]->status.written) {
        struct sb_bookmark *oldest = set->marks[0];

        /* One that is listed is read again if it is written to. */
        if (!oldest->status.deleted && !sb_listing_has(&scan->listing, &oldest->status) &&
            has_writer(oldest))
            warn("%s is no longer followed, but its writer still has it open; any lines after line "
                 "%" PRIu64 " will not be published",
                 oldest->path, oldest->place.lines);
        set->horizon = SB_MAX(set->horizon, oldest->status.written);
        sb_logset_remove(set, 0);
    }
}

static void finish(struct sb_logscan *scan)
{
    struct sb_logset *set = scan->set;
    const struct sb_bookmark *deleted = note_live(scan);

    sb_logscan_take_open_files(scan);

    sb_logscan_admit_all(scan);
    sort_marks(set);
    if (deleted && !deleted->copied && !scan->postponed && (scan->found_rotated || has_paused(set)))
        warn(
            "%s was rotated and deleted while the follower was waiting; it is read to its end, but "
            "any later file that was deleted too was not published",
            set->names.path);
    if (scan->unsettled)
        return;
    if (!scan->postponed)
        note_target(scan);
    sb_logscan_report_rewrite(scan);
    forget_finished(scan);
    set->left = 0;
    set->scanned = sb_steady_time();
}

enum sb_status sb_logset_scan(struct sb_logset *set, bool *settled, struct sb_error *err)
{
    struct sb_logscan scan = {.set = set};

    sb_logset_check_unread(set);

    /* Before the listing, which then has the copy of any file that is seen to be truncated. */
    sb_logset_refresh(set);

    enum sb_status status = sb_lognames_list(&set->names, &scan.listing, err);
    if (status == SB_OK) {
        sb_logscan_take_open_files(&scan);
        sb_logscan_find_files(&scan);
        sb_logscan_give_up_on_missing(&scan);
        if (!scan.unsettled)
            finish(&scan);
    }
    *settled = !scan.unsettled;
    sb_listing_free(&scan.listing);
    return status;
}

enum sb_status sb_logset_begin(struct sb_logset *set, struct sb_error *err)
{
    struct sb_listing listing = {0};
    enum sb_status status = sb_lognames_list(&set->names, &listing, err);
    int64_t now = sb_wall_time() * 1000;

    /* By the files' own times where there are any, since a server's clock may not be ours. */
    set->horizon = listing.count ? 0 : now - SECOND;
    for (size_t i = 0; i < listing.count; i++)
        set->horizon =
            SB_MAX(set->horizon, listing.items[i].status.written - listing.items[i].live);

    /* Or one file with a wrong time would hide every file until then. */
    if (set->horizon > now) {
        struct sb_logscan scan = {.set = set};

        for (size_t i = listing.count; i-- > 0 && set->count < FILES_KEPT;)
            if (!listing.items[i].live)
                sb_logscan_admit_old(&scan, &listing.items[i]);
        set->horizon = now - SECOND;
    }
    sb_listing_free(&listing);
    return status;
}
