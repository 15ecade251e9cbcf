#include "cli/logset.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/print.h"
#include "cli/progress.h"

/* In nanoseconds, as the times of files are. */
#define SECOND (SB_SECOND * 1000)
#define MINUTE (60 * SECOND)

#define PAUSE (2 * SB_SECOND) /* Between scans: long enough for a file to come and go unseen. */

enum { FILES_KEPT = 64, FILES_MAX = 128, COMPARED = 4096 };

#define warn(...) (sb_progress_erase(), sb_print_remark("signalbox", __VA_ARGS__))

struct scan {
    struct sb_logset *set;
    struct sb_listing listing; /* A name is taken once it has a bookmark. */
    bool unsettled;            /* The files changed under the scan, or one is still being sought. */
    bool postponed;            /* A file is left for a later scan. */
    bool found_rotated;        /* There is a rotated file that has not been seen before. */
};

static bool is_recent(int64_t time, int64_t span)
{
    return llabs(sb_wall_time() * 1000 - time) < span;
}

static bool is_plain(const struct sb_bookmark *mark)
{
    return mark->file && mark->file->format == SB_LOGFILE_PLAIN;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static struct sb_bookmark *add_mark(struct sb_logset *set, struct sb_logfile *file,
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

static void remove_mark(struct sb_logset *set, size_t index)
{
    sb_bookmark_free(set->marks[index]);
    memmove(set->marks + index, set->marks + index + 1,
            (--set->count - index) * sizeof(struct sb_bookmark *));
    set->changed = true;
}

void sb_logset_free(struct sb_logset *set)
{
    while (set->count)
        remove_mark(set, set->count - 1);
    free(set->marks);
    sb_lognames_free(&set->names);
    sb_strings_free(&set->unreadable);
}

/* NULL if it is no longer the file that was listed, or cannot be read. */
static struct sb_logfile *open_listed(struct scan *scan, const struct sb_logname *name)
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

/* Files that are open. */

/* The log has gone to a name that may not be all there is to learn, such as app.log.Monday. */
static void report_lookalikes(const struct sb_logset *set, const struct sb_bookmark *mark,
                              const char *moved_to)
{
    struct sb_listing nearby = {0}, own = {0};
    struct sb_error ignored;

    sb_lognames_list(&set->names, &own, &ignored);
    sb_listing_add(&own, moved_to);
    sb_lognames_search(moved_to, &nearby);
    for (size_t i = 0; i < nearby.count; i++) {
        const struct sb_logname *name = &nearby.items[i];
        size_t count = own.count;

        if (name->status.made < mark->status.written ||
            !sb_lognames_share_stem(mark->path, name->path))
            continue;
        sb_listing_add(&own, name->path);
        if (own.count > count)
            warn("%s may be a rotated file of %s, but its name does not show that, so it is not "
                 "published",
                 name->path, set->names.path);
    }
    sb_listing_free(&nearby);
    sb_listing_free(&own);
}

static void learn(struct sb_logset *set, const struct sb_bookmark *mark, const char *moved_to)
{
    if (!sb_lognames_learn(&set->names, mark->path, moved_to))
        return;
    set->changed = true;
    report_lookalikes(set, mark, moved_to);
}

static bool has_inode_of(const struct sb_bookmark *mark, const struct sb_file_status *status)
{
    return status->inode == mark->status.inode &&
           (!status->made || !mark->status.made || status->made == mark->status.made);
}

/* Another log may start with the same few lines, so those count only with a fitting name. */
static bool may_be_copy(const struct sb_bookmark *mark, const struct sb_logname *name)
{
    return mark->place.offset && sb_lognames_share_stem(mark->path, name->path) &&
           name->status.written > mark->status.written - MINUTE &&
           (mark->place.offset >= SB_BOOKMARK_HEAD ||
            sb_lognames_is_rotated(mark->path, name->path));
}

/* If the live file has gone to another folder or name, the next listing has it. */
static bool search_nearby(struct sb_logset *set, struct sb_bookmark *mark)
{
    struct sb_listing nearby = {0};
    bool found = false;

    sb_lognames_search(mark->path, &nearby);
    for (size_t i = 0; i < nearby.count && !found; i++) {
        const struct sb_logname *name = &nearby.items[i];
        bool moved = has_inode_of(mark, &name->status) && (mark->place.offset || mark->status.made);
        struct sb_logfile *file =
            (moved || may_be_copy(mark, name)) && strcmp(name->path, mark->path) != 0
                ? sb_logfile_open(name->path, false)
                : NULL;

        found = file &&
                (sb_bookmark_is_in(mark, file) || (sb_lognames_is_rotated(mark->path, name->path) &&
                                                   sb_bookmark_is_beyond(mark, file)));
        if (found)
            learn(set, mark, name->path);
        sb_logfile_close(file);
    }
    sb_listing_free(&nearby);
    return found;
}

static void set_path(struct sb_logset *set, struct sb_bookmark *mark, const char *path)
{
    if (strcmp(path, mark->path) == 0)
        return;
    free(mark->path);
    mark->path = sb_strdup(path);
    set->changed = true;
}

static bool has_paused(const struct sb_logset *set)
{
    return sb_steady_time() - set->scanned > PAUSE;
}

static void note_move(struct sb_logset *set, struct sb_bookmark *mark)
{
    char *path = sb_logfile_path(mark->file);
    struct sb_file_status named;

    if (path && mark->live && strcmp(path, mark->path) != 0)
        learn(set, mark, path);
    if (path)
        set_path(set, mark, path);

    /* The log's name was a hard link, and has been given to another file. */
    if (!path && mark->live &&
        !(sb_file_examine(mark->path, &named) && sb_file_is_same(&named, &mark->status)) &&
        !search_nearby(set, mark) && has_paused(set)) {
        warn("%s is another file now; any file that it was in between was not published",
             mark->path);
        set->scanned = sb_steady_time();
    }
    free(path);
}

/* False if the file no longer holds the bookmark. */
static bool refresh(struct sb_logset *set, struct sb_bookmark *mark)
{
    const struct sb_file_status *now = &mark->file->status, *then = &mark->status;

    if (!sb_logfile_refresh(mark->file))
        return false;
    if (!mark->live && now->changed == then->changed && now->size == then->size)
        return true;
    if (is_plain(mark) && mark->kind == SB_BOOKMARK_READING ? !sb_bookmark_is_in(mark, mark->file)
                                                            : now->size != then->size)
        return false;
    if (mark->live && now->deleted && !then->deleted)
        search_nearby(set, mark);
    note_move(set, mark);
    mark->status = *now;
    return true;
}

static void refresh_all(struct sb_logset *set)
{
    for (size_t i = set->count; i-- > 0;) {
        struct sb_bookmark *mark = set->marks[i];

        if (!mark->file || refresh(set, mark))
            continue;
        sb_logfile_close(mark->file);
        mark->file = NULL;
        /* A copy that has grown is judged again. */
        for (size_t j = 0; mark->kind >= SB_BOOKMARK_COPY && j < set->count; j++)
            set->marks[j]->copied = false;
        if (mark->kind >= SB_BOOKMARK_COPY)
            remove_mark(set, i);
    }
}

static void take_open_files(struct scan *scan)
{
    for (size_t i = 0; i < scan->listing.count; i++) {
        struct sb_logname *name = &scan->listing.items[i];

        for (size_t j = 0; j < scan->set->count; j++) {
            struct sb_bookmark *mark = scan->set->marks[j];

            if (!mark->file || !sb_file_is_same(&mark->status, &name->status))
                continue;
            name->taken = true;
            if (!mark->live)
                set_path(scan->set, mark, name->path);
        }
    }
}

/* Bookmarks that have no file: after a start, or a truncation. */

enum likeness {
    SAME_FILE,
    COPY,
    SHORTER_COPY /* Lines were written and read between the copy and the truncation. */
};

/* Whether a file is worth opening, to see if it holds the bookmark. */
static bool may_hold(const struct sb_logset *set, const struct sb_bookmark *mark,
                     const struct sb_logname *name, enum likeness likeness)
{
    const struct sb_file_status *status = &name->status;

    if (likeness == SAME_FILE)
        return has_inode_of(mark, status) &&
               (mark->kind == SB_BOOKMARK_READING || status->size == mark->status.size);
    if (mark->place.offset == 0)
        return false;
    if (likeness == SHORTER_COPY)
        return !name->live && (mark->live || mark->place.offset >= SB_BOOKMARK_HEAD) &&
               status->written > SB_MAX(set->horizon, mark->status.written - MINUTE) &&
               status->written < mark->status.written + SECOND;

    /* Two short files may well have the same text. Some compressors keep only whole seconds. */
    if (mark->live)
        return status->written > set->horizon || status->written == set->horizon / SECOND * SECOND;
    return !name->live &&
           (mark->place.offset >= SB_BOOKMARK_HEAD || starts_with(name->path, mark->path) ||
            status->written == mark->status.written ||
            status->written == mark->status.written / SECOND * SECOND);
}

static bool holds(const struct sb_bookmark *mark, struct sb_logfile *file, enum likeness likeness)
{
    if (likeness == SAME_FILE && mark->kind != SB_BOOKMARK_READING)
        return true;
    return likeness == SHORTER_COPY ? sb_bookmark_is_beyond(mark, file)
                                    : sb_bookmark_is_in(mark, file);
}

static void give_file(struct sb_logset *set, struct sb_bookmark *mark, struct sb_logfile *file,
                      const struct sb_logname *name, enum likeness likeness)
{
    if (likeness == COPY && name->live)
        warn("%s was replaced by a file that starts with the same %" PRIu64
             " lines; those are not published again",
             name->path, mark->place.lines);
    sb_bookmark_attach(mark, file, name->path);
    if (likeness != SAME_FILE)
        mark->kind = SB_BOOKMARK_READING;
    if (likeness == SHORTER_COPY)
        sb_bookmark_skip(mark);
    sb_logfile_release(file);
    set->changed = true;
}

/* The bookmark that notes this file as a copy, or NULL. */
static struct sb_bookmark *copy_at(const struct sb_logset *set, const struct sb_logname *name)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->marks[i]->kind == SB_BOOKMARK_COPY && set->marks[i]->file &&
            sb_file_is_same(&set->marks[i]->status, &name->status))
            return set->marks[i];
    return NULL;
}

static void find_in_listing(struct scan *scan, struct sb_bookmark *mark, enum likeness likeness)
{
    for (size_t i = 0; i < scan->listing.count && !mark->file; i++) {
        struct sb_logname *name = &scan->listing.items[i];
        struct sb_bookmark *copy = copy_at(scan->set, name);

        if ((name->taken && !copy) || !may_hold(scan->set, mark, name, likeness))
            continue;

        /* Only once the search elsewhere has failed, since a new log may start as the last did. */
        if (likeness == COPY && name->live && !mark->missed)
            continue;

        struct sb_logfile *file = open_listed(scan, name);
        if (!file || !holds(mark, file, likeness)) {
            sb_logfile_close(file);
            continue;
        }
        if (copy) { /* It is forgotten with the other bookmarks that have no file. */
            sb_logfile_close(copy->file);
            copy->file = NULL;
        }
        give_file(scan->set, mark, file, name, likeness);
        name->taken = true;
    }
}

/* A link may have moved on, and left the file where it was. */
static void find_in_place(struct scan *scan, struct sb_bookmark *mark)
{
    struct sb_logname name = {.path = mark->path};
    struct sb_logfile *file = sb_logfile_open(mark->path, mark->live);

    if (file)
        name.status = file->status;
    if (file && may_hold(scan->set, mark, &name, SAME_FILE) && holds(mark, file, SAME_FILE))
        give_file(scan->set, mark, file, &name, SAME_FILE);
    else
        sb_logfile_close(file);
}

static void find_files(struct scan *scan)
{
    struct sb_logset *set = scan->set;

    for (enum likeness likeness = SAME_FILE; likeness <= SHORTER_COPY; likeness++) {
        for (size_t i = 0; i < set->count; i++) {
            struct sb_bookmark *mark = set->marks[i];

            find_in_listing(scan, mark, likeness);
            if (!mark->file && likeness == SAME_FILE && mark->kind < SB_BOOKMARK_COPY)
                find_in_place(scan, mark);
        }
    }
    for (size_t i = 0; i < scan->listing.count; i++) {
        const struct sb_logname *name = &scan->listing.items[i];

        scan->found_rotated |= !name->taken && !name->live && name->status.written > set->horizon;
    }
}

/* Rotation deletes the oldest files first. So nothing is missing while the latest file of which
 * anything was read is still there. */
static const struct sb_bookmark *latest_read(const struct sb_logset *set)
{
    for (size_t i = set->count; i-- > 0;)
        if (set->marks[i]->place.offset)
            return set->marks[i];
    return NULL;
}

static bool may_have_lost_lines(const struct scan *scan, const struct sb_bookmark *mark,
                                const struct sb_bookmark *latest)
{
    if (sb_bookmark_has_unread(mark))
        return true;
    if (mark == latest)
        return mark->live || scan->found_rotated;
    return mark->live && (!latest || !scan->found_rotated);
}

/* A listing may miss a file that is being renamed, so one is given up only after two scans. */
static void give_up_on_missing(struct scan *scan)
{
    struct sb_logset *set = scan->set;

    for (size_t i = 0; i < set->count; i++) {
        struct sb_bookmark *mark = set->marks[i];

        if (mark->file || mark->missed || mark->kind >= SB_BOOKMARK_COPY)
            continue;
        if (mark->live)
            search_nearby(set, mark);
        mark->missed = scan->unsettled = true;
    }
    if (scan->unsettled)
        return;

    const struct sb_bookmark *latest = latest_read(set);
    for (size_t i = 0; i < set->count; i++) {
        const struct sb_bookmark *mark = set->marks[i];

        if (!mark->file && may_have_lost_lines(scan, mark, latest))
            warn("%s was truncated or removed, and no copy of it was found; any lines after line "
                 "%" PRIu64 " were not published",
                 mark->path, mark->place.lines);
    }
    for (size_t i = set->count; i-- > 0;) {
        struct sb_bookmark *mark = set->marks[i];

        if (mark->file)
            continue;
        for (size_t j = 0; j < scan->listing.count && !mark->live; j++) {
            struct sb_logname *name = &scan->listing.items[j];
            struct sb_logfile *file = !name->taken && name->status.written == mark->status.written
                                          ? sb_logfile_open(name->path, false)
                                          : NULL;

            /* It was compressed in a way that cannot be read, and kept its time. */
            if (file && file->format == SB_LOGFILE_UNSUPPORTED)
                add_mark(set, file, name, SB_BOOKMARK_SKIPPED);
            else
                sb_logfile_close(file);
        }
        remove_mark(set, i);
    }
}

/* Files that have no bookmark. */

static bool agree_at(struct sb_logfile *copy, struct sb_logfile *original, uint64_t offset)
{
    char ours[COMPARED], theirs[COMPARED];
    ssize_t len = sb_logfile_read(copy, ours, sizeof ours, offset);

    return len > 0 && sb_logfile_read(original, theirs, (size_t)len, offset) == len &&
           memcmp(ours, theirs, (size_t)len) == 0;
}

enum verdict { IS_NEW, IS_COPY, TOO_SOON };

/* Text alone does not make a copy, since a job may write the same lines each day. The original
 * must be one that rotation copies: the live file, or one that is compressed and then deleted. */
static enum verdict compare(const struct sb_bookmark *mark, struct sb_logfile *file,
                            const char *path)
{
    const struct sb_file_status *own = &file->status, *other = &mark->status;
    bool is_fresh = is_recent(own->changed, SECOND);
    bool is_successor =
        !mark->copied && (other->deleted || (file->format != SB_LOGFILE_PLAIN && !mark->live &&
                                             starts_with(path, mark->path)));

    if (!is_plain(mark) || mark->kind != SB_BOOKMARK_READING)
        return IS_NEW;
    if (file->format == SB_LOGFILE_UNSUPPORTED)
        return is_successor ? IS_COPY : IS_NEW;
    if (!agree_at(file, mark->file, 0))
        return IS_NEW;
    if (is_fresh && file->format != SB_LOGFILE_PLAIN)
        return TOO_SOON;

    uint64_t length = sb_logfile_length(file);
    if (!agree_at(file, mark->file, length - SB_MIN(length, COMPARED)))
        return IS_NEW;
    if (is_successor)
        return IS_COPY;
    if (!mark->live)
        return is_fresh ? TOO_SOON : IS_NEW;
    if (own->written <= other->made || (own->made && own->made <= other->made))
        return IS_NEW;

    /* Written since the copy and yet no longer: it was truncated, and given the same lines. */
    if (length == other->size && other->written > own->written)
        return is_recent(other->written, SECOND) ? TOO_SOON : IS_NEW;
    return IS_COPY;
}

static enum verdict judge(struct sb_logset *set, struct sb_logfile *file, const char *path)
{
    bool is_fresh = is_recent(file->status.changed, SECOND);
    enum verdict verdict = IS_NEW;
    char first;

    if (file->status.size == 0 || (is_fresh && sb_logfile_read(file, &first, 1, 0) != 1))
        return TOO_SOON;
    for (size_t i = 0; i < set->count; i++) {
        enum verdict own = compare(set->marks[i], file, path);

        if (own == IS_COPY) {
            set->marks[i]->copied = true;
            return IS_COPY;
        }
        verdict = SB_MAX(verdict, own);
    }
    return verdict;
}

/* A copy of a file that was truncated during the scan would pass for a new one. */
static bool is_live_intact(const struct sb_logset *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->marks[i]->live && !sb_bookmark_is_in(set->marks[i], set->marks[i]->file))
            return false;
    return true;
}

static void admit(struct scan *scan, struct sb_logname *name, struct sb_logfile *file)
{
    struct sb_logset *set = scan->set;
    enum verdict verdict = judge(set, file, name->path);

    sb_logfile_release(file);
    scan->unsettled |= verdict == IS_NEW && !is_live_intact(set);
    if (verdict == TOO_SOON || scan->unsettled) {
        scan->postponed |= file->status.size > 0;
        sb_logfile_close(file);
    } else if (file->format != SB_LOGFILE_UNSUPPORTED) {
        add_mark(set, file, name, verdict == IS_COPY ? SB_BOOKMARK_COPY : SB_BOOKMARK_READING);
    } else {
        if (verdict == IS_NEW)
            warn("%s may hold lines that were not published: only gzip and zstd are read, so "
                 "unpack it and publish it",
                 name->path);
        add_mark(set, file, name, SB_BOOKMARK_SKIPPED);
    }
}

/* A file that was unpacked or restored, or was written while the clock was wrong. */
static void report_if_backdated(const struct sb_logset *set, const struct sb_logname *name)
{
    const struct sb_file_status *status = &name->status;

    if (!set->names.target || status->made <= SB_MAX(set->horizon, set->names.target_written))
        return;
    for (size_t i = 0; i < set->count; i++)
        if (set->marks[i]->status.written / SECOND == status->written / SECOND)
            return;
    warn("%s is a new file, but its time is that of old lines, so it is not published", name->path);
}

/* Its writer may still have it open, so what it gains from now on is read. */
static void admit_old(struct scan *scan, struct sb_logname *name)
{
    struct sb_logfile *file = open_listed(scan, name);

    if (file)
        report_if_backdated(scan->set, name);
    if (file && file->format == SB_LOGFILE_PLAIN)
        sb_bookmark_skip(add_mark(scan->set, file, name, SB_BOOKMARK_READING));
    else if (file)
        add_mark(scan->set, file, name, SB_BOOKMARK_SKIPPED);
}

static bool is_old(const struct sb_logset *set, const struct sb_logname *name)
{
    return !name->live && (name->status.written <= set->horizon || name->status.inode == set->left);
}

/* Originals come before what may be their copies: the live file, plain files, and then the rest. */
static void admit_all(struct scan *scan)
{
    struct sb_logset *set = scan->set;
    struct sb_logname *names = scan->listing.items;
    size_t count = scan->listing.count;

    if (count && names[count - 1].live && !names[count - 1].taken) {
        struct sb_logfile *file = open_listed(scan, &names[count - 1]);

        if (file)
            add_mark(set, file, &names[count - 1], SB_BOOKMARK_READING);
    }
    for (size_t i = count; i-- > 0 && set->count < FILES_KEPT;)
        if (!names[i].taken && is_old(set, &names[i]))
            admit_old(scan, &names[i]);

    size_t end = 0;
    for (size_t wanted = set->count; end < count && wanted < FILES_MAX; end++)
        wanted += !names[end].taken && !is_old(set, &names[end]);
    scan->postponed |= end < count;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < end && !scan->unsettled; i++) {
            if (names[i].taken || names[i].live || is_old(set, &names[i]))
                continue;

            struct sb_logfile *file = open_listed(scan, &names[i]);
            if (file && (file->format == SB_LOGFILE_PLAIN) == (pass == 0))
                admit(scan, &names[i], file);
            else
                sb_logfile_close(file);
        }
    }
}

/* The end of a scan. */

static const struct sb_logname *live_name(const struct scan *scan)
{
    const struct sb_listing *listing = &scan->listing;

    return listing->count && listing->items[listing->count - 1].live
               ? &listing->items[listing->count - 1]
               : NULL;
}

/* Returns the file that was live, if it has been deleted since the last scan. */
static const struct sb_bookmark *note_live(struct scan *scan)
{
    const struct sb_logname *live = live_name(scan);
    const struct sb_bookmark *deleted = NULL;

    for (size_t i = 0; i < scan->set->count; i++) {
        struct sb_bookmark *mark = scan->set->marks[i];
        bool is_live = live && sb_file_is_same(&mark->status, &live->status);

        if (mark->live && !is_live) {
            note_move(scan->set, mark); /* It may have moved since the start of the scan. */
            deleted = mark->status.deleted ? mark : deleted;
        }
        if (is_live && mark->kind != SB_BOOKMARK_READING) /* A link has been pointed at a copy. */
            mark->kind = SB_BOOKMARK_READING;
        scan->set->changed |= mark->live != is_live;
        mark->live = is_live;
    }
    return deleted;
}

static void note_target(struct scan *scan)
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

/* A deleted file takes space for as long as it is open. */
static void forget_finished(struct sb_logset *set)
{
    for (size_t i = set->count; i-- > 0;) {
        const struct sb_bookmark *mark = set->marks[i];

        if (mark->status.deleted && !sb_bookmark_has_unread(mark) &&
            (mark->kind != SB_BOOKMARK_READING ||
             (!is_recent(mark->status.changed, MINUTE) && sb_logset_is_finished(set, mark))))
            remove_mark(set, i);
    }
    while (set->count > FILES_KEPT && !sb_bookmark_has_unread(set->marks[0]) &&
           set->marks[0]->status.written < set->marks[set->count - 2]->status.written) {
        set->horizon = SB_MAX(set->horizon, set->marks[0]->status.written);
        remove_mark(set, 0);
    }
}

static void finish(struct scan *scan)
{
    struct sb_logset *set = scan->set;
    const struct sb_bookmark *deleted = note_live(scan);

    take_open_files(scan);

    admit_all(scan);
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
    forget_finished(set);
    set->left = 0;
    set->scanned = sb_steady_time();
}

enum sb_status sb_logset_scan(struct sb_logset *set, bool *settled, struct sb_error *err)
{
    struct scan scan = {.set = set};

    /* Before the listing, which then has the copy of any file that is seen to be truncated. */
    refresh_all(set);

    enum sb_status status = sb_lognames_list(&set->names, &scan.listing, err);
    if (status == SB_OK) {
        take_open_files(&scan);
        find_files(&scan);
        give_up_on_missing(&scan);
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
        struct scan scan = {.set = set};

        for (size_t i = listing.count; i-- > 0 && set->count < FILES_KEPT;)
            if (!listing.items[i].live)
                admit_old(&scan, &listing.items[i]);
        set->horizon = now - SECOND;
    }
    sb_listing_free(&listing);
    return status;
}
