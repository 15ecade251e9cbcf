#include "cli/follow/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"

#define FORMAT 2

static enum sb_status choose_path(char out[PATH_MAX], const char *log, const char *topic,
                                  struct sb_error *err)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    bool has_state = state && state[0];
    unsigned char hash[SB_HASH_SIZE];
    struct sb_buf text = {0};
    char digits[17] = "";

    if (!has_state && !(home && home[0]))
        return sb_fail(err, SB_INVALID, "HOME is not set, so --follow needs --state-file");
    sb_buf_printf(&text, "%s\n%s", log, topic);
    sb_sha256(text.data, text.len, hash);
    sb_text_hex(digits, hash, sizeof digits / 2);
    sb_buf_free(&text);
    snprintf(out, PATH_MAX, "%s%s/signalbox/follow/%.100s-%s", has_state ? state : home,
             has_state ? "" : "/.local/state", strrchr(log, '/') + 1, digits);
    return SB_OK;
}

static enum sb_status lock(struct sb_checkpoint *checkpoint, struct sb_error *err)
{
    char path[PATH_MAX + sizeof ".lock"];

    snprintf(path, sizeof path, "%s", checkpoint->path);
    SB_TRY(sb_file_make_folder(dirname(path), err));

    /* Not on the state file itself, which each save replaces. */
    snprintf(path, sizeof path, "%s.lock", checkpoint->path);
    checkpoint->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (checkpoint->lock >= 0 && flock(checkpoint->lock, LOCK_EX | LOCK_NB) == 0)
        return SB_OK;
    if (errno == EWOULDBLOCK)
        return sb_fail(err, SB_CONFLICT, "another follower is using %s", checkpoint->path);
    return sb_fail(err, SB_IO, "cannot lock %s: %m", path);
}

static bool has_stored(const char *path)
{
    json_t *head = json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL);
    bool has = json_integer_value(json_object_get(head, "format")) == 1;

    json_decref(head);
    return has;
}

/* In format 1, the name of the user's state file came from the folder that a link led to. */
static enum sb_status take_over_stored(const struct sb_checkpoint *checkpoint,
                                       const struct sb_logset *log, const char *topic,
                                       struct sb_error *err)
{
    struct sb_checkpoint old = {.lock = -1};
    char *resolved = sb_lognames_resolve_folder(&log->names);
    enum sb_status status = choose_path(old.path, resolved, topic, err);

    if (status == SB_OK && access(checkpoint->path, F_OK) != 0 && has_stored(old.path)) {
        status = lock(&old, err);
        if (status == SB_OK && rename(old.path, checkpoint->path) != 0)
            status = sb_fail(err, SB_IO, "cannot rename %s: %m", old.path);
    }
    sb_checkpoint_close(&old);
    free(resolved);
    return status;
}

enum sb_status sb_checkpoint_open(struct sb_checkpoint *checkpoint, const char *path,
                                  const struct sb_logset *log, const char *topic,
                                  struct sb_error *err)
{
    if (!path)
        SB_TRY(choose_path(checkpoint->path, log->names.path, topic, err));
    else if (!sb_text_copy(checkpoint->path, PATH_MAX - NAME_MAX, sb_bytes_of(path)))
        return sb_fail(err, SB_TOO_LARGE, "the path of the state file is too long");
    SB_TRY(lock(checkpoint, err));
    return path ? SB_OK : take_over_stored(checkpoint, log, topic, err);
}

void sb_checkpoint_close(struct sb_checkpoint *checkpoint)
{
    if (checkpoint->lock >= 0)
        close(checkpoint->lock);
    sb_input_body_free(&checkpoint->body);
}

/* A path is any bytes, and a JSON string is not. */
static json_t *describe_path(const char *path)
{
    struct sb_buf text = {0};

    sb_text_printable(&text, sb_bytes_of(path));

    json_t *string = json_string(sb_buf_text(&text));
    sb_buf_free(&text);
    return string;
}

/* For bytes that must come back as they were: a string, or else an array of their base64. */
static json_t *describe_bytes(struct sb_bytes bytes)
{
    struct sb_buf text = {0};

    if (sb_utf8_valid(bytes) && !memchr(bytes.data, '\0', bytes.len))
        return json_stringn(bytes.data, bytes.len);
    sb_text_base64(&text, bytes);

    json_t *array = json_pack("[s]", sb_buf_text(&text));
    sb_buf_free(&text);
    return array;
}

static bool read_bytes(const json_t *value, struct sb_buf *out)
{
    const char *base64 = json_string_value(json_array_get(value, 0));

    if (base64)
        return sb_text_unbase64(out, sb_bytes_of(base64));
    if (json_is_string(value))
        sb_buf_puts(out, json_string_value(value));
    return json_is_string(value);
}

/* The caller frees *path, after a failure too. */
static bool read_path(const json_t *value, char **path)
{
    struct sb_buf text = {0};
    bool sound = read_bytes(value, &text);

    *path = sb_buf_text(&text);
    return sound && text.len < PATH_MAX && text.data[0] == '/';
}

/* The members that both formats have. */
static bool read_position(json_t *object, struct sb_bookmark *bookmark)
{
    json_int_t inode = 0, offset = 0, lines = 0;
    int mid_line = 0, encoding = 0, line_end = 0;
    const char *digest = NULL;

    if (json_unpack(object, "{sI sI sI sb si si ss}", "inode", &inode, "offset", &offset, "lines",
                    &lines, "mid_line", &mid_line, "encoding", &encoding, "line_end", &line_end,
                    "digest", &digest) != 0 ||
        offset < 0 || (unsigned)encoding > SB_ENCODING_16BE || (unsigned)line_end > SB_LINE_END_CR)
        return false;
    bookmark->status.inode = (uint64_t)inode;
    bookmark->position =
        (struct sb_text_position){(uint64_t)offset, (uint64_t)lines, mid_line,
                                  (enum sb_encoding)encoding, (enum sb_line_end)line_end};
    return sb_text_copy(bookmark->digest, sizeof bookmark->digest, sb_bytes_of(digest));
}

static struct sb_bookmark *add_bookmark(struct sb_logset *log)
{
    SB_PUSH(log->bookmarks, log->count, SB_NEW(struct sb_bookmark));
    return log->bookmarks[log->count - 1];
}

static bool read_bookmark(json_t *object, struct sb_bookmark *bookmark)
{
    json_int_t size = 0, created = 0, written = 0;
    json_t *path = NULL, *head = NULL;
    int kind = 0, live = 0;
    struct sb_buf bytes = {0};
    bool sound =
        json_unpack(object, "{so so si sb sI sI sI}", "path", &path, "head", &head, "kind", &kind,
                    "live", &live, "size", &size, "made", &created, "written", &written) == 0 &&
        (unsigned)kind <= SB_BOOKMARK_SKIPPED && written > INT64_MIN / 2 &&
        written < INT64_MAX / 2 && read_position(object, bookmark) &&
        read_path(path, &bookmark->path) && read_bytes(head, &bytes) &&
        bytes.len <= sizeof bookmark->head;

    if (sound) {
        bookmark->kind = (enum sb_bookmark_kind)kind;
        bookmark->live = live;
        bookmark->status.size = (uint64_t)size;
        bookmark->status.created = created;
        bookmark->status.written = written;
        bookmark->written_when_read =
            json_integer_value(json_object_get(object, "written_when_read"));
        bookmark->head_len = bytes.len;
        memcpy(bookmark->head, sb_buf_text(&bytes), bytes.len);
    }
    sb_buf_free(&bytes);
    return sound;
}

static json_t *describe_bookmark(const struct sb_bookmark *bookmark)
{
    const struct sb_text_position *position = &bookmark->position;
    const struct sb_file_status *status = &bookmark->status;

    return json_pack(
        "{so si sb sI sI sI sI sI sI sb si si so ss sI}", "path",
        describe_bytes(sb_bytes_of(bookmark->path)), "kind", bookmark->kind, "live", bookmark->live,
        "inode", (json_int_t)status->inode, "size", (json_int_t)status->size, "made",
        (json_int_t)status->created, "written", (json_int_t)status->written, "offset",
        (json_int_t)position->offset, "lines", (json_int_t)position->lines, "mid_line",
        position->mid_line, "encoding", position->encoding, "line_end", position->line_end, "head",
        describe_bytes((struct sb_bytes){bookmark->head, bookmark->head_len}), "digest",
        bookmark->digest, "written_when_read", (json_int_t)bookmark->written_when_read);
}

static bool read_log(json_t *object, struct sb_logset *log)
{
    struct sb_lognames *names = &log->names;
    json_t *files = NULL, *patterns = NULL, *target = NULL;
    json_int_t ignore_until = 0, finished_inode = 0, target_written = 0;
    bool sound = json_unpack(object, "{so so so sI sI sI}", "files", &files, "patterns", &patterns,
                             "target", &target, "target_written", &target_written, "horizon",
                             &ignore_until, "left", &finished_inode) == 0 &&
                 json_is_array(files) &&
                 (json_is_null(target) || read_path(target, &names->target));

    log->ignore_until = ignore_until;
    log->reported_copytruncate = json_is_true(json_object_get(object, "reported_copytruncate"));
    log->finished_inode = (uint64_t)finished_inode;
    names->target_written = target_written;
    for (size_t i = 0; sound && i < json_array_size(files); i++)
        sound = read_bookmark(json_array_get(files, i), add_bookmark(log));
    for (size_t i = 0; sound && i < json_array_size(patterns); i++) {
        char *pattern = NULL;

        sound = read_path(json_array_get(patterns, i), &pattern);
        SB_PUSH(names->patterns.items, names->patterns.count, pattern);
    }
    return sound;
}

static json_t *describe_log(const struct sb_logset *log)
{
    const struct sb_lognames *names = &log->names;
    json_t *files = json_array(), *patterns = json_array();

    for (size_t i = 0; i < log->count; i++)
        json_array_append_new(files, describe_bookmark(log->bookmarks[i]));
    for (size_t i = 0; i < names->patterns.count; i++)
        json_array_append_new(patterns, describe_bytes(sb_bytes_of(names->patterns.items[i])));
    return json_pack("{so so so sI sI sI sb}", "files", files, "patterns", patterns, "target",
                     names->target ? describe_bytes(sb_bytes_of(names->target)) : json_null(),
                     "target_written", (json_int_t)names->target_written, "horizon",
                     (json_int_t)log->ignore_until, "left", (json_int_t)log->finished_inode,
                     "reported_copytruncate", log->reported_copytruncate);
}

/* Format 1 has one bookmark, and has read every file that was written before its horizon. */
static bool read_log_of_stored(json_t *object, const json_t *file, struct sb_logset *log)
{
    struct sb_bookmark read = {.live = true};
    json_int_t written = 0, finished_inode = 0;

    if (!read_position(object, &read) ||
        json_unpack(object, "{s{sI sI}}", "horizon", "written", &written, "left",
                    &finished_inode) != 0 ||
        !read_path(file, &log->names.target))
        return false;
    log->ignore_until = log->names.target_written = read.status.written = written;
    log->finished_inode = (uint64_t)finished_inode;
    if (read.status.inode) {
        read.status.size = read.position.offset;
        read.path = sb_strdup(log->names.target);
        *add_bookmark(log) = read;
    }
    return true;
}

/* Null is SB_INPUT_UNKNOWN. */
static bool read_type(const json_t *name, enum sb_input_type *type)
{
    struct sb_error ignored;
    int index = SB_INPUT_UNKNOWN;

    if (json_is_string(name))
        sb_text_choose("type", json_string_value(name), sb_input_type_names, &index, &ignored);
    *type = (enum sb_input_type)index;
    return json_is_null(name) || *type == SB_INPUT_NDJSON || *type == SB_INPUT_TEXT;
}

static bool read_body(json_t *object, struct sb_bytes bytes, struct sb_checkpoint *checkpoint)
{
    struct sb_input_body *body = &checkpoint->body;
    json_int_t size = 0, events = 0, first_line = 0;
    const char *key = NULL;
    json_t *type = NULL;
    int malformed = 0;

    if (json_is_null(object))
        return bytes.len == 0;
    if (json_unpack(object, "{ss so sb sI sI sI}", "key", &key, "type", &type, "malformed",
                    &malformed, "events", &events, "first_line", &first_line, "size", &size) != 0 ||
        (size_t)size != bytes.len || json_is_null(type) || !read_type(type, &body->type))
        return false;
    body->events = (uint64_t)events;
    body->first_line = (uint64_t)first_line;
    body->malformed.status = malformed ? SB_INVALID : SB_OK;
    SB_PUSH(body->matches, body->match_count, (struct sb_line_match){1, body->first_line});
    sb_buf_add(&body->bytes, bytes.data, bytes.len);
    return sb_text_copy(checkpoint->key, sizeof checkpoint->key, sb_bytes_of(key));
}

static json_t *describe_body(const struct sb_checkpoint *checkpoint)
{
    const struct sb_input_body *body = &checkpoint->body;

    if (body->events == 0)
        return json_null();
    return json_pack("{ss ss sb sI sI sI}", "key", checkpoint->key, "type",
                     sb_input_type_names[body->type], "malformed", body->malformed.status != SB_OK,
                     "events", (json_int_t)body->events, "first_line", (json_int_t)body->first_line,
                     "size", (json_int_t)body->bytes.len);
}

static bool is_path(const json_t *described, const char *path)
{
    json_t *wanted = describe_path(path);
    bool same = json_equal(described, wanted);

    json_decref(wanted);
    return same;
}

/* The same log may be named with or without a link to its folder. Format 1 holds only where that
 * link led, and it may have moved since. */
static bool is_for(const struct sb_logset *log, const json_t *file, json_int_t format)
{
    const struct sb_lognames *names = &log->names;
    char *resolved = sb_lognames_resolve_folder(names);
    bool is_linked = strcmp(resolved, names->path) != 0;
    bool same = is_path(file, names->path) || is_path(file, resolved) ||
                (names->target && strcmp(names->target, resolved) == 0) ||
                (format == 1 && is_linked && names->target &&
                 strcmp(strrchr(names->target, '/'), strrchr(resolved, '/')) == 0);

    free(resolved);
    return same;
}

static enum sb_status read_state(const json_t *head, struct sb_bytes rest,
                                 struct sb_checkpoint *checkpoint, struct sb_logset *log,
                                 struct sb_error *err)
{
    json_int_t format = json_integer_value(json_object_get(head, "format"));
    const json_t *file = json_object_get(head, "file");
    json_t *read = json_object_get(head, "read");

    if (format > FORMAT)
        return sb_fail(err, SB_UNSUPPORTED,
                       "the state file %s has format %lld, and this version reads only up to %d",
                       checkpoint->path, format, FORMAT);
    if (format < 1 || !json_is_string(file) ||
        !read_type(json_object_get(head, "type"), &checkpoint->type) ||
        !(format == 1 ? read_log_of_stored(read, file, log) : read_log(read, log)) ||
        !read_body(json_object_get(head, "sending"), rest, checkpoint))
        return sb_fail(err, SB_CORRUPT,
                       "%s is corrupt, or is not a state file; without it, --follow starts afresh",
                       checkpoint->path);
    if (!is_for(log, file, format))
        return sb_fail(err, SB_CONFLICT, "the state file %s is for %s; give each log its own",
                       checkpoint->path, json_string_value(file));
    return SB_OK;
}

enum sb_status sb_checkpoint_load(struct sb_checkpoint *checkpoint, struct sb_logset *log,
                                  struct sb_error *err)
{
    struct sb_buf contents = {0};
    enum sb_status status = sb_file_read(checkpoint->path, SB_REQUEST_MAX, &contents, err);

    if (status == SB_OK) {
        struct sb_bytes rest = sb_buf_bytes(&contents), line;

        sb_text_split(&rest, '\n', &line);

        json_t *head = json_loadb(line.data, line.len, 0, NULL);
        status = read_state(head, rest, checkpoint, log, err);
        json_decref(head);
    }
    sb_buf_free(&contents);
    return status;
}

enum sb_status sb_checkpoint_save(const struct sb_checkpoint *checkpoint,
                                  const struct sb_logset *log, struct sb_error *err)
{
    json_t *head =
        json_pack("{si so ss? so so}", "format", FORMAT, "file", describe_path(log->names.path),
                  "type", sb_input_type_names[checkpoint->type], "read", describe_log(log),
                  "sending", describe_body(checkpoint));
    char *line = json_dumps(head, JSON_COMPACT), *folder = sb_strdup(checkpoint->path);
    const char *slash = strrchr(checkpoint->path, '/');
    struct sb_buf contents = {0};

    SB_ASSERT(line);
    sb_buf_printf(&contents, "%s\n", line);
    if (checkpoint->body.events)
        sb_buf_add(&contents, checkpoint->body.bytes.data, checkpoint->body.bytes.len);

    enum sb_status status = sb_file_replace(dirname(folder), slash ? slash + 1 : checkpoint->path,
                                            sb_buf_bytes(&contents), err);
    sb_buf_free(&contents);
    free(folder);
    free(line);
    json_decref(head);
    return status;
}
