/* logset_find.c - keeps each bookmark with its file, and reports those whose files are gone. */
#include <inttypes.h>

#include "base/alloc.h"
#include "cli/follow/logscan.h"
#include "cli/follow/open_files.h"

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
        bool moved = sb_file_has_inode_of(&name->status, &mark->status) &&
                     (mark->place.offset || mark->status.made);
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

void sb_logset_note_move(struct sb_logset *set, struct sb_bookmark *mark)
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
    sb_logset_note_move(set, mark);
    mark->status = *now;
    return true;
}

void sb_logset_refresh(struct sb_logset *set)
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
            sb_logset_remove(set, i);
    }
}

void sb_logscan_take_open_files(struct sb_logscan *scan)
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
        return sb_file_has_inode_of(status, &mark->status) &&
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

static bool is_still_live(const struct sb_logset *set, const struct sb_bookmark *mark)
{
    struct sb_file_status now;

    return sb_file_examine(set->names.path, &now) && sb_file_has_inode_of(&now, &mark->status);
}

static void give_file(struct sb_logset *set, struct sb_bookmark *mark, struct sb_logfile *file,
                      const struct sb_logname *name, enum likeness likeness)
{
    if (likeness == COPY && name->live)
        warn("%s was replaced by a file that starts with the same %" PRIu64
             " lines; those are not published again",
             name->path, mark->place.lines);
    if (likeness != SAME_FILE && mark->live && !name->live && is_still_live(set, mark))
        sb_logset_report_copytruncate(set);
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

static void find_in_listing(struct sb_logscan *scan, struct sb_bookmark *mark,
                            enum likeness likeness)
{
    for (size_t i = 0; i < scan->listing.count && !mark->file; i++) {
        struct sb_logname *name = &scan->listing.items[i];
        struct sb_bookmark *copy = copy_at(scan->set, name);

        if ((name->taken && !copy) || !may_hold(scan->set, mark, name, likeness))
            continue;

        /* Only once the search elsewhere has failed, since a new log may start as the last did. */
        if (likeness == COPY && name->live && !mark->missed)
            continue;

        struct sb_logfile *file = sb_logscan_open(scan, name);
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
static void find_in_place(struct sb_logscan *scan, struct sb_bookmark *mark)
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

/* It was deleted, but its writer may have added lines that no copy has. */
static void find_through_writer(struct sb_logset *set, struct sb_bookmark *mark)
{
    struct sb_logfile *file = sb_open_through_writer(&mark->status);

    if (file && file->status.deleted && sb_bookmark_is_in(mark, file))
        give_file(set, mark, file, &(struct sb_logname){.path = mark->path}, SAME_FILE);
    else
        sb_logfile_close(file);
}

void sb_logscan_find_files(struct sb_logscan *scan)
{
    struct sb_logset *set = scan->set;

    for (enum likeness likeness = SAME_FILE; likeness <= SHORTER_COPY; likeness++) {
        for (size_t i = 0; i < set->count; i++) {
            struct sb_bookmark *mark = set->marks[i];

            find_in_listing(scan, mark, likeness);
            if (!mark->file && likeness == SAME_FILE && mark->kind < SB_BOOKMARK_COPY)
                find_in_place(scan, mark);
            if (!mark->file && likeness == SAME_FILE && mark->kind == SB_BOOKMARK_READING &&
                !set->scanned && !mark->missed)
                find_through_writer(set, mark);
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

static bool may_have_lost_lines(const struct sb_logscan *scan, const struct sb_bookmark *mark,
                                const struct sb_bookmark *latest)
{
    if (sb_bookmark_has_unread(mark))
        return true;
    if (mark == latest)
        return mark->live || scan->found_rotated;
    return mark->live && (!latest || !scan->found_rotated);
}

/* A listing may miss a file that is being renamed, so one is given up only after two scans. */
void sb_logscan_give_up_on_missing(struct sb_logscan *scan)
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
                sb_logset_add(set, file, name, SB_BOOKMARK_SKIPPED);
            else
                sb_logfile_close(file);
        }
        sb_logset_remove(set, i);
    }
}
