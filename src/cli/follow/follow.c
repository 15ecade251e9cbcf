#include "cli/follow/follow.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/follow/checkpoint.h"
#include "cli/framework/print.h"
#include "cli/framework/progress.h"

#define POLL_INTERVAL (200 * SB_MILLISECOND)
#define LINE_END_WAIT (2 * SB_SECOND) /* How long a rotated file's half line holds up the rest. */

struct follower {
    const struct sb_follow_options *options;
    struct sb_sender *sender;
    struct sb_logset log;
    struct sb_checkpoint state;
    uint64_t offset; /* In the file that was last read. */
};

static enum sb_status save(struct follower *follower, struct sb_error *err)
{
    follower->log.changed = false;
    return sb_checkpoint_save(&follower->state, &follower->log, err);
}

static void report_malformed(const struct follower *follower, const char *path)
{
    const struct sb_input_body *body = &follower->state.body;
    char others[64] = "";

    if (body->last_line > body->first_line)
        snprintf(others, sizeof others, ", as is each up to line %" PRIu64, body->last_line);
    sb_progress_erase();
    sb_print_remark("signalbox", "%s: line %" PRIu64 ": %s; it is sent as text to %s/malformed%s",
                    path, body->first_line, body->malformed.text, follower->options->topic, others);
}

static enum sb_status send_body(struct follower *follower, bool resumed, struct sb_error *err)
{
    struct sb_checkpoint *state = &follower->state;
    enum sb_status status = sb_sender_send(follower->sender, &state->body, state->key, err);

    /* Keys are random, so the node can know this one only from having stored this body. */
    if (status == SB_CONFLICT && resumed) {
        sb_print_remark("signalbox", "the last request before the restart was stored under another "
                                     "path or priority, and is not sent again");
    } else if (status != SB_OK) {
        const struct sb_error cause = *err;

        if (sb_sender_stopping)
            return SB_OK;
        return sb_fail(err, cause.status,
                       "%.100s: %.280s (%" PRId64 " accepted before that; the next start goes on "
                       "from line %" PRIu64 ")",
                       follower->options->file, cause.text, follower->sender->accepted,
                       state->body.first_line);
    }
    state->body.events = 0;
    follower->log.changed = true;
    return SB_OK;
}

static void finish_compressed(struct follower *follower, struct sb_bookmark *bookmark)
{
    if (bookmark->file->damaged) {
        sb_progress_erase();
        sb_print_remark("signalbox",
                        "%s is damaged or cut short; any lines after line %" PRIu64
                        " were not published",
                        bookmark->path, bookmark->position.lines);
    }
    bookmark->kind = SB_BOOKMARK_FINISHED;
    sb_logfile_release(bookmark->file);
    follower->log.changed = true;
}

/* Sends the file's next body. *moved is false if it had no whole line. */
static enum sb_status send_from(struct follower *follower, struct sb_bookmark *bookmark,
                                bool *moved, struct sb_error *err)
{
    struct sb_checkpoint *state = &follower->state;
    uint64_t offset = bookmark->position.offset;

    if (sb_bookmark_read(bookmark, follower->log.names.path,
                         sb_logset_is_finished(&follower->log, bookmark), &state->type,
                         &state->body, err) != SB_OK)
        return sb_error_wrap(err, "%s", bookmark->path);
    follower->offset = bookmark->position.offset;
    *moved = bookmark->position.offset != offset || state->body.events;
    follower->log.changed |= *moved;
    if (!*moved && bookmark->file->format != SB_LOGFILE_PLAIN)
        finish_compressed(follower, bookmark);
    if (state->body.events == 0)
        return SB_OK;

    if (state->body.malformed.status != SB_OK)
        report_malformed(follower, bookmark->path);
    sb_sender_make_key(state->key);
    SB_TRY(save(follower, err));
    return send_body(follower, false, err);
}

/* So that a rotated file's last line comes before the next file's first, even if it has no end. */
static bool holds_up_later_files(struct sb_bookmark *bookmark)
{
    if (bookmark->live || !sb_bookmark_has_unread(bookmark))
        return false;
    if (!bookmark->waiting_since)
        bookmark->waiting_since = sb_steady_time();
    return sb_steady_time() - bookmark->waiting_since < LINE_END_WAIT;
}

/* Sends one body from the oldest file that has one, or else sets *idle. */
static enum sb_status step(struct follower *follower, bool *idle, struct sb_error *err)
{
    struct sb_logset *log = &follower->log;
    bool stable = false, moved = false;

    SB_TRY(sb_logset_scan(log, &stable, err));
    for (size_t i = 0; stable && !moved && i < log->count; i++) {
        if (sb_bookmark_has_unread(log->bookmarks[i]))
            SB_TRY(send_from(follower, log->bookmarks[i], &moved, err));
        if (!moved && holds_up_later_files(log->bookmarks[i]))
            break;
    }
    *idle = !moved;
    return SB_OK;
}

static enum sb_status begin(struct follower *follower, struct sb_error *err)
{
    struct sb_logset *log = &follower->log;

    SB_TRY(sb_logset_begin(log, err));
    for (bool stable = false; !stable;)
        SB_TRY(sb_logset_scan(log, &stable, err));

    struct sb_bookmark *last = log->count ? log->bookmarks[log->count - 1] : NULL;
    if (follower->options->from_end && last && last->live) {
        sb_bookmark_skip(last);
        SB_TRY(sb_bookmark_count_lines(last, err));
    }
    return save(follower, err);
}

static enum sb_status start(struct follower *follower, struct sb_error *err)
{
    const struct sb_follow_options *options = follower->options;
    struct sb_logset *log = &follower->log;

    SB_TRY(sb_lognames_init(&log->names, options->file, err));
    if (access(log->names.path, R_OK) != 0 && errno != ENOENT)
        return sb_fail(err, SB_IO, "cannot read %s: %m", log->names.path);
    SB_TRY(sb_checkpoint_open(&follower->state, options->state_file, log, options->topic, err));

    enum sb_status status = sb_checkpoint_load(&follower->state, log, err);
    if (options->type != SB_INPUT_UNKNOWN)
        follower->state.type = options->type;
    return status == SB_NOT_FOUND ? begin(follower, err) : status;
}

static enum sb_status run(struct follower *follower, struct sb_error *err)
{
    SB_TRY(start(follower, err));
    if (access(follower->log.names.path, F_OK) != 0)
        sb_print_remark("signalbox", "waiting for %s to appear", follower->log.names.path);
    if (sb_lognames_is_dated(&follower->log.names))
        sb_print_remark("signalbox",
                        "files with later dates than %s will not be published; to follow them all, "
                        "give the name without its date",
                        follower->options->file);
    if (follower->state.body.events)
        SB_TRY(send_body(follower, true, err));

    while (!sb_sender_stopping) {
        bool idle = false;

        SB_TRY(step(follower, &idle, err));
        sb_progress_show(follower->sender->accepted, follower->offset, 0);

        /* The node forgets keys in time, so an accepted body must not stay in the state file. */
        if (idle && follower->log.changed)
            SB_TRY(save(follower, err));
        if (idle)
            sb_sender_pause(POLL_INTERVAL);
    }
    return follower->log.changed ? save(follower, err) : SB_OK;
}

enum sb_status sb_follow(struct sb_sender *sender, const struct sb_follow_options *options,
                         struct sb_error *err)
{
    struct follower follower = {
        .options = options, .sender = sender, .state = {.lock = -1, .type = SB_INPUT_UNKNOWN}};
    enum sb_status status = run(&follower, err);

    sb_checkpoint_close(&follower.state);
    sb_logset_free(&follower.log);
    return status;
}
