#include "cli/follow/bookmark.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "base/text.h"

#define DIGESTED 4096

void sb_bookmark_free(struct sb_bookmark *mark)
{
    sb_logfile_close(mark->file);
    free(mark->path);
    free(mark);
}

void sb_bookmark_attach(struct sb_bookmark *mark, struct sb_logfile *file, const char *path)
{
    char *copy = sb_strdup(path);

    sb_logfile_close(mark->file);
    free(mark->path);
    mark->file = file;
    mark->path = copy;
    mark->status = file->status;
    mark->missed = false;
}

/* False if the file is shorter than that. */
static bool digest_before(struct sb_logfile *file, uint64_t offset,
                          char digest[2 * SB_HASH_SIZE + 1])
{
    unsigned char bytes[DIGESTED], hash[SB_HASH_SIZE];
    size_t len = SB_MIN(offset, DIGESTED);

    if (sb_logfile_read(file, bytes, len, offset - len) != (ssize_t)len)
        return false;
    sb_sha256(bytes, len, hash);
    sb_text_hex(digest, hash, sizeof hash);
    digest[2 * sizeof hash] = '\0';
    return true;
}

/* How many bytes of the head the file has; or -1 if it has others. */
static ssize_t match_head(const struct sb_bookmark *mark, struct sb_logfile *file)
{
    char head[SB_BOOKMARK_HEAD];
    ssize_t len = sb_logfile_read(file, head, mark->head_len, 0);

    return len >= 0 && memcmp(head, mark->head, (size_t)len) == 0 ? len : -1;
}

static void read_head(struct sb_bookmark *mark, uint64_t most)
{
    ssize_t len = sb_logfile_read(mark->file, mark->head, SB_MIN(most, sizeof mark->head), 0);

    mark->head_len = len > 0 ? (size_t)len : 0;
}

bool sb_bookmark_is_in(const struct sb_bookmark *mark, struct sb_logfile *file)
{
    char digest[sizeof mark->digest];

    return match_head(mark, file) == (ssize_t)mark->head_len &&
           (mark->place.offset == 0 ||
            (digest_before(file, mark->place.offset, digest) && strcmp(digest, mark->digest) == 0));
}

bool sb_bookmark_is_beyond(const struct sb_bookmark *mark, struct sb_logfile *file)
{
    return match_head(mark, file) > 0 && sb_logfile_length(file) < mark->place.offset;
}

bool sb_bookmark_has_unread(const struct sb_bookmark *mark)
{
    if (mark->padded_size && mark->padded_size == mark->status.size && !mark->live)
        return false;
    return mark->kind == SB_BOOKMARK_READING &&
           (mark->status.size != mark->place.offset ||
            (mark->file && mark->file->format != SB_LOGFILE_PLAIN));
}

void sb_bookmark_skip(struct sb_bookmark *mark)
{
    read_head(mark, SB_BOOKMARK_HEAD);
    mark->place = (struct sb_text_stream_place){.offset = sb_logfile_length(mark->file)};
    mark->head_len = SB_MIN(mark->head_len, mark->place.offset);
    if (digest_before(mark->file, mark->place.offset, mark->digest))
        return;

    /* It ends with reserved zeros, so only reading can find the end of its text. */
    struct sb_error ignored;
    sb_bookmark_count_lines(mark, &ignored);
}

/* The text of a file, from one offset to another. */
struct range {
    struct sb_logfile *file;
    uint64_t at, end;
};

static ssize_t read_range(void *source, void *to, size_t len)
{
    struct range *range = source;
    ssize_t got = sb_logfile_read(range->file, to, SB_MIN(len, range->end - range->at), range->at);

    range->at += got > 0 ? (uint64_t)got : 0;
    return got;
}

enum sb_status sb_bookmark_count_lines(struct sb_bookmark *mark, struct sb_error *err)
{
    if (mark->place.offset == 0 || mark->place.encoding != SB_ENCODING_UNKNOWN)
        return SB_OK;

    struct range range = {mark->file, 0, mark->place.offset};
    struct sb_text_stream text_stream = {.read = read_range, .source = &range, .growing = true};
    enum sb_status status = SB_OK;

    for (bool news = true; news && status == SB_OK;) {
        status = sb_text_stream_fill(&text_stream, 0, &news, err);

        struct sb_bytes text = sb_text_stream_text(&text_stream);
        const char *last = text.len ? memrchr(text.data, '\n', text.len) : NULL;
        if (last || text.len > SB_PAYLOAD_MAX)
            sb_text_stream_take(&text_stream, last ? (size_t)(last + 1 - text.data) : text.len);
    }

    /* If the file was truncated meanwhile, the next scan needs the bookmark as it was. */
    if (status == SB_OK && (!mark->digest[0] || sb_bookmark_is_in(mark, mark->file)) &&
        digest_before(mark->file, text_stream.place.offset, mark->digest)) {
        mark->place = text_stream.place;
        mark->head_len = SB_MIN(mark->head_len, mark->place.offset);
    }
    sb_text_stream_free(&text_stream);
    return status;
}

enum sb_status sb_bookmark_read(struct sb_bookmark *mark, const char *name, bool finished,
                                enum sb_input_type *type, struct sb_input_body *body,
                                struct sb_error *err)
{
    SB_TRY(sb_bookmark_count_lines(mark, err));

    struct sb_logfile *file = mark->file;
    struct sb_bookmark before = *mark;

    /* Taken first, so that it shows a truncation even of a file of which nothing was read. */
    if (before.head_len < sizeof before.head && sb_bookmark_is_in(mark, file))
        read_head(&before, SB_BOOKMARK_HEAD);

    struct range range = {file, mark->place.offset, UINT64_MAX};
    struct sb_input input = {.text_stream = {.place = mark->place,
                                             .growing = !finished,
                                             .read = read_range,
                                             .source = &range},
                             .name = name,
                             .type = *type,
                             .is_log = true};
    enum sb_status status = sb_input_next(&input, body, err);
    struct sb_bookmark after = before;

    /* An odd last byte of UTF-16 has been counted as a whole character. */
    after.place = input.text_stream.place;
    after.place.offset = SB_MIN(after.place.offset, range.at);
    after.place.mid_line &= !input.text_stream.ended;
    after.head_len = SB_MIN(after.head_len, after.place.offset);
    if (status == SB_OK && after.place.offset > mark->place.offset &&
        digest_before(file, after.place.offset, after.digest) &&
        (file->format != SB_LOGFILE_PLAIN ||
         (sb_bookmark_is_in(&before, file) && sb_bookmark_is_in(mark, file)))) {
        *mark = after;
        mark->written_when_read =
            mark->status.size == mark->place.offset ? mark->status.written : 0;
        mark->status.size = file->format == SB_LOGFILE_PLAIN
                                ? SB_MAX(mark->status.size, mark->place.offset)
                                : mark->status.size;
        *type = input.type;
    } else {
        body->events = 0;
        if (finished && range.at == mark->place.offset && file->format == SB_LOGFILE_PLAIN)
            mark->padded_size = mark->status.size;
    }
    sb_input_free(&input);
    return status;
}
