#include "input/syslog/spill.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "base/random.h"
#include "base/seal.h"
#include "event/event.h"
#include "input/syslog/limits.h"
#include "input/syslog/spill_key.h"

#define SEARCH_INTERVAL (500 * SB_MILLISECOND)
#define FILE_MAX (64 * SB_MIB) /* Above what a chunk can grow to when it is masked. */
#define MAGIC "SBSP"

/* A file's header, as docs/reference/formats.md describes it. */
enum {
    FORMAT_VERSION = 1,
    AT_VERSION = 4,
    AT_PRIORITY = 8,
    AT_CONSUMED = 12,
    AT_SENDER = 16,
    HEADER = 64,
    FORM_SHIFT = 30 /* In a message's prefix. */
};

/* A file's name is the listener's key, the queue and the number: each 16 hex digits and a '-'
 * between them. */
enum { NAME_FIELD = 17, NAME_SIZE = 3 * NAME_FIELD };

struct sb_spill {
    struct sb_listener *listener;
    struct sb_loop *loop;
    struct sb_buf folder;
    char key[NAME_FIELD];
    sb_spill_restore *restore;
    void *restore_arg;
    struct sb_done when_closed;
    _Atomic size_t pending; /* The memory in writes that are not done. */
    atomic_bool failed;

    /* These are under spills_lock. */
    struct sb_list_node link;
    struct sb_map owned; /* The names of its files. */

    /* These belong to its own loop. */
    struct sb_timer *search_timer;
    uint64_t searched_at; /* The value of `generation` at the last search. */
    uint64_t left;        /* The messages that it leaves to another listener. */
};

/* The spills that may own files. Only their own threads take the lock. */
static pthread_mutex_t spills_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sb_list spills;
static _Atomic uint64_t generation = 1; /* Rises when files lose their owner. */

struct job {
    struct sb_task task;
    struct sb_spill *spill;
    struct sb_spill_file file;
    struct sb_buf messages;
    size_t offset;
    bool is_last;
};

static void format_name(const struct sb_spill *spill, const struct sb_spill_file *file,
                        char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s-%016" PRIx64 "-%016" PRIx64, spill->key, file->queue,
             file->number);
}

static const char *path_of(const struct sb_spill *spill, const char *name, struct sb_buf *path)
{
    sb_buf_printf(path, "%s/%s", spill->folder.data, name);
    return sb_buf_text(path);
}

void sb_spill_add_message(struct sb_buf *messages, struct sb_syslog_message message)
{
    sb_put32(sb_buf_zeros(messages, SB_SPILL_PREFIX),
             (uint32_t)message.form << FORM_SHIFT |
                 ((uint32_t)message.text.len * 2 + message.truncated));
    sb_buf_add(messages, message.text.data, message.text.len);
}

struct sb_syslog_message sb_spill_message_at(const struct sb_buf *messages, size_t offset)
{
    const char *start = messages->data + offset;
    uint32_t prefix = sb_get32(start);

    return (struct sb_syslog_message){{start + SB_SPILL_PREFIX, prefix % (1U << FORM_SHIFT) / 2},
                                      prefix >> FORM_SHIFT,
                                      .truncated = prefix % 2};
}

static bool is_sound(struct sb_syslog_message message)
{
    struct sb_event event;

    if (message.form == SB_SYSLOG_RECORD)
        return sb_event_decode(&message.text, &event) && strlen(event.path) <= SB_PATH_MAX &&
               event.payload.len <= SB_PAYLOAD_MAX && event.attributes.len <= SB_ATTRIBUTES_MAX;
    return message.form == SB_SYSLOG_SEALED ||
           (message.form == SB_SYSLOG_TEXT && message.text.len &&
            message.text.len <= SB_PAYLOAD_MAX);
}

/* Counts the whole messages from *at, and moves *at past them. */
static size_t count_messages(const struct sb_buf *messages, size_t *at)
{
    size_t count = 0;

    for (; *at + SB_SPILL_PREFIX <= messages->len; count++) {
        struct sb_syslog_message message = sb_spill_message_at(messages, *at);
        size_t end = *at + SB_SPILL_PREFIX + message.text.len;

        if (end > messages->len || !is_sound(message))
            break;
        *at = end;
    }
    return count;
}

/* 0 if there is no such file. */
static uint64_t size_of(const char *path)
{
    struct stat found;

    return stat(path, &found) == 0 ? (uint64_t)found.st_size : 0;
}

/* Writing. */

static bool has_sealed(const struct sb_buf *messages)
{
    for (size_t at = 0; at < messages->len;) {
        struct sb_syslog_message message = sb_spill_message_at(messages, at);

        if (message.form == SB_SYSLOG_SEALED)
            return true;
        at += SB_SPILL_PREFIX + message.text.len;
    }
    return false;
}

static enum sb_status write_file(const struct job *job, const char *path, struct sb_error *err)
{
    const struct sb_input_context *context = job->spill->listener->context;
    char header[HEADER] = MAGIC;

    sb_put32(header + AT_VERSION, FORMAT_VERSION);
    sb_put32(header + AT_PRIORITY, job->file.priority);
    sb_put32(header + AT_CONSUMED, (uint32_t)job->file.consumed);
    snprintf(header + AT_SENDER, HEADER - AT_SENDER, "%s", job->file.sender);
    if (job->offset == 0)
        SB_TRY(sb_file_make_folder(job->spill->folder.data, err));

    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return sb_fail(err, SB_IO, "cannot write %s: %m", path);

    enum sb_status status = has_sealed(&job->messages)
                                ? sb_spill_key_store(context->data, context->spill_key, err)
                                : SB_OK;
    if (status == SB_OK &&
        (sb_file_write_at(fd, 0, (struct sb_bytes){header, HEADER}) != 0 ||
         sb_file_write_at(fd, HEADER + job->offset, sb_buf_bytes(&job->messages)) != 0))
        status = sb_fail(err, SB_IO, "cannot write %s: %m", path);
    close(fd);
    return status;
}

static void run_write(void *arg)
{
    struct job *job = arg;
    struct sb_spill *spill = job->spill;
    size_t at = job->file.consumed;
    size_t left = job->is_last ? count_messages(&job->messages, &at) : 0;
    char name[NAME_SIZE];
    struct sb_buf path = {0};
    struct sb_error err;

    format_name(spill, &job->file, name);
    pthread_mutex_lock(&spills_lock);
    sb_map_put(&spill->owned, name, NAME_SIZE, spill);
    pthread_mutex_unlock(&spills_lock);

    uint64_t size_before = size_of(path_of(spill, name, &path));
    if (write_file(job, path.data, &err) == SB_OK) {
        spill->left += left;
    } else {
        spill->listener->dropped += left;
        if (!atomic_exchange(&spill->failed, true))
            sb_log(SB_WARNING, "syslog %s: waiting messages are only in memory: %s",
                   spill->listener->name, err.text);
    }
    spill->listener->spilled += size_of(path.data) - size_before;
    spill->pending -= sizeof *job + job->messages.len;
    sb_buf_free(&path);
    sb_buf_free(&job->messages);
    free(job);
}

static void remove_file(struct sb_spill *spill, const char name[NAME_SIZE])
{
    struct sb_buf path = {0};

    spill->listener->spilled -= size_of(path_of(spill, name, &path));
    if (unlink(path.data) != 0 && errno != ENOENT && errno != ENOTDIR)
        sb_log(SB_WARNING, "cannot remove %s, so its messages may be stored twice: %m", path.data);
    sb_spill_key_remove_if_unused(spill->listener->context->data, spill->folder.data);
    sb_buf_free(&path);
    pthread_mutex_lock(&spills_lock);
    sb_map_remove(&spill->owned, name, NAME_SIZE);
    pthread_mutex_unlock(&spills_lock);
}

static void run_remove(void *arg)
{
    struct job *job = arg;
    char name[NAME_SIZE];

    format_name(job->spill, &job->file, name);
    remove_file(job->spill, name);
    job->spill->pending -= sizeof *job;
    free(job);
}

static void submit(void (*run)(void *arg), struct job contents)
{
    struct job *job = SB_NEW(struct job);

    *job = contents;
    job->spill->pending += sizeof *job + job->messages.len;
    sb_loop_post(job->spill->loop, &job->task, run, job);
}

void sb_spill_write(struct sb_spill *spill, const struct sb_spill_file *file,
                    struct sb_bytes messages, size_t from)
{
    struct job job = {.spill = spill, .file = *file, .offset = from};

    sb_buf_add(&job.messages, messages.data + from, messages.len - from);
    submit(run_write, job);
}

void sb_spill_leave(struct sb_spill *spill, const struct sb_spill_file *file,
                    struct sb_buf *messages)
{
    submit(run_write,
           (struct job){.spill = spill, .file = *file, .messages = *messages, .is_last = true});
    *messages = (struct sb_buf){0};
}

void sb_spill_remove(struct sb_spill *spill, const struct sb_spill_file *file)
{
    submit(run_remove, (struct job){.spill = spill, .file = *file});
}

bool sb_spill_is_ready(const struct sb_spill *spill)
{
    return !spill->failed && spill->pending < SB_SYSLOG_SPILL_PENDING;
}

void sb_spill_forget_failure(struct sb_spill *spill)
{
    spill->failed = false;
}

/* Restoring. */

struct found {
    struct sb_spill *spill;
    struct sb_spill_contents *files;
    size_t count;
};

/* Leaves in `messages` only the whole ones, since a crash may have cut the last write short. */
static enum sb_status parse(struct sb_bytes bytes, const char *path, struct sb_spill_file *file,
                            struct sb_buf *messages, struct sb_error *err)
{
    const char *header = bytes.data;

    if (bytes.len < HEADER || memcmp(header, MAGIC, AT_VERSION) != 0)
        return sb_fail(err, SB_INVALID, "%s is not a spill file", path);
    if (sb_get32(header + AT_VERSION) != FORMAT_VERSION)
        return sb_fail(err, SB_INVALID, "%s has version %" PRIu32 ", and this program reads %d",
                       path, sb_get32(header + AT_VERSION), FORMAT_VERSION);
    memcpy(file->sender, header + AT_SENDER, sizeof file->sender - 1);
    if (sb_get32(header + AT_PRIORITY) >= SB_PRIORITIES ||
        file->sender[strspn(file->sender, "0123456789abcdef.:")])
        return sb_fail(err, SB_INVALID, "%s has a damaged header", path);
    file->priority = sb_get32(header + AT_PRIORITY);
    file->consumed = sb_get32(header + AT_CONSUMED);
    sb_buf_add(messages, bytes.data + HEADER, bytes.len - HEADER);

    size_t end = file->consumed;
    count_messages(messages, &end);
    if (end < messages->len)
        sb_log(SB_WARNING, "the last %zu bytes of %s are not whole messages, and are lost",
               messages->len - end, path);
    messages->len = SB_MIN(end, messages->len);
    return SB_OK;
}

static enum sb_status check_seals(const struct sb_spill_contents *contents, const char *key,
                                  const char *path, struct sb_error *err)
{
    struct sb_buf plain = {0};
    bool opens = true;

    for (size_t at = contents->file.consumed; opens && at < contents->messages.len;) {
        struct sb_syslog_message message = sb_spill_message_at(&contents->messages, at);

        opens = message.form != SB_SYSLOG_SEALED || sb_unseal(&plain, message.text, key);
        at += SB_SPILL_PREFIX + message.text.len;
    }
    sb_buf_free(&plain);
    return opens ? SB_OK
                 : sb_fail(err, SB_INVALID,
                           "%s is damaged, or is encrypted under another key than the one "
                           "in " SB_SPILL_KEY_FILE,
                           path);
}

static bool has_owner(const char name[NAME_SIZE])
{
    SB_LIST_EACH (link, &spills)
        if (sb_map_get(&SB_OWNER(link, struct sb_spill, link)->owned, name, NAME_SIZE))
            return true;
    return false;
}

/* Takes the files for this listener that have no owner, and lists them in order. */
static void claim_files(struct sb_spill *spill, struct found *found)
{
    struct dirent **entries = NULL;

    pthread_mutex_lock(&spills_lock);
    int count = scandir(spill->folder.data, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        sb_log(SB_WARNING, "cannot list %s: %m", spill->folder.data);
    for (int i = 0; i < count; i++) {
        const char *entry = entries[i]->d_name;
        struct sb_spill_file file = {0};
        char name[NAME_SIZE];

        if (strlen(entry) == NAME_SIZE - 1) {
            file.queue = strtoull(entry + NAME_FIELD, NULL, 16);
            file.number = strtoull(entry + NAME_SIZE - NAME_FIELD, NULL, 16);
        }
        format_name(spill, &file, name);
        if (strcmp(entry, name) == 0 && !has_owner(name)) {
            sb_map_put(&spill->owned, name, NAME_SIZE, spill);
            SB_PUSH(found->files, found->count, (struct sb_spill_contents){.file = file});
        }
        free(entries[i]);
    }
    pthread_mutex_unlock(&spills_lock);
    free(entries);
}

/* False if there is nothing to restore. A file that cannot be read is left as it is. */
static bool load(struct sb_spill *spill, struct sb_spill_contents *contents)
{
    char name[NAME_SIZE];
    struct sb_buf path = {0}, bytes = {0};
    struct sb_error err;

    format_name(spill, &contents->file, name);

    enum sb_status status = sb_file_read(path_of(spill, name, &path), FILE_MAX, &bytes, &err);
    spill->listener->spilled += size_of(path.data);
    if (status == SB_OK && bytes.len)
        status = parse(sb_buf_bytes(&bytes), path.data, &contents->file, &contents->messages, &err);
    if (status == SB_OK)
        status = check_seals(contents, spill->listener->context->spill_key, path.data, &err);
    sb_buf_free(&bytes);
    sb_buf_free(&path);
    if (status != SB_OK)
        sb_log(SB_WARNING, "syslog %s: not restored: %s", spill->listener->name, err.text);
    else if (contents->file.consumed >= contents->messages.len)
        remove_file(spill, name);
    else
        return true;
    sb_buf_free(&contents->messages);
    return false;
}

/* On the listener's loop. */
static void hand_over(void *arg)
{
    struct found *found = arg;

    found->spill->restore(found->spill->restore_arg, found->files, found->count);
    for (size_t i = 0; i < found->count; i++)
        sb_buf_free(&found->files[i].messages);
    free(found->files);
    free(found);
}

static void search(void *arg)
{
    struct sb_spill *spill = arg;
    uint64_t current = generation;

    sb_timer_set(spill->search_timer, SEARCH_INTERVAL);
    if (spill->searched_at == current)
        return;
    spill->searched_at = current;

    struct found *found = SB_NEW(struct found);
    size_t loaded = 0;

    found->spill = spill;
    claim_files(spill, found);
    for (size_t i = 0; i < found->count; i++)
        if (load(spill, &found->files[i]))
            found->files[loaded++] = found->files[i];
    found->count = loaded;
    sb_loop_call(spill->listener->loop, hand_over, found);
}

/* Opening and closing. */

static void set_key(struct sb_spill *spill)
{
    const struct sb_listener_spec *spec = &spill->listener->spec;
    unsigned char hash[SB_HASH_SIZE];
    struct sb_buf text = {0};

    sb_buf_printf(&text, "%s %s %s", spec->scheme->socket_type == SOCK_DGRAM ? "udp" : "tcp",
                  spec->principal, spec->path);
    sb_sha256(text.data, text.len, hash);
    snprintf(spill->key, sizeof spill->key, "%016" PRIx64, sb_get64((const char *)hash));
    sb_buf_free(&text);
}

static void run_open(void *arg)
{
    struct sb_spill *spill = arg;

    pthread_mutex_lock(&spills_lock);
    sb_list_append(&spills, &spill->link);
    pthread_mutex_unlock(&spills_lock);
    spill->search_timer = sb_timer_new(spill->loop, search, spill);
    search(spill);
}

struct sb_spill *sb_spill_open(struct sb_listener *listener, sb_spill_restore *restore, void *arg)
{
    struct sb_spill *spill = SB_NEW(struct sb_spill);

    spill->listener = listener;
    spill->restore = restore;
    spill->restore_arg = arg;
    sb_buf_printf(&spill->folder, "%s/syslog-spill", listener->context->data);
    sb_buf_text(&spill->folder);
    set_key(spill);
    spill->loop = sb_loop_new("syslog-spill");
    sb_loop_call(spill->loop, run_open, spill);
    sb_loop_start(spill->loop);
    return spill;
}

/* One call for the whole volume, because there may be a file for each of thousands of senders. */
static void sync_files(const struct sb_spill *spill)
{
    int fd = open(spill->folder.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || syncfs(fd) != 0)
        sb_log(SB_WARNING, "cannot sync %s: %m", spill->folder.data);
    if (fd >= 0)
        close(fd);
}

static void disown_files(struct sb_spill *spill)
{
    pthread_mutex_lock(&spills_lock);
    sb_list_remove(&spill->link);
    generation++;
    pthread_mutex_unlock(&spills_lock);
    sb_map_free(&spill->owned);
}

/* On the listener's loop. The spill's thread has nothing left to do, so joining it is quick. */
static void free_spill(void *arg)
{
    struct sb_spill *spill = arg;

    sb_loop_release_wakes(); /* Or the thread would not hear that it must stop. */
    sb_loop_stop(spill->loop);
    sb_loop_free(spill->loop);
    sb_done_call(spill->when_closed);
    sb_buf_free(&spill->folder);
    free(spill);
}

static void run_close(void *arg)
{
    struct sb_spill *spill = arg;

    sb_timer_free(spill->search_timer);
    if (spill->left) {
        sync_files(spill);
        sb_log(SB_WARNING,
               "syslog %s: %" PRIu64 " messages wait in %s for a listener with the same path and "
               "principal",
               spill->listener->name, spill->left, spill->folder.data);
    }
    disown_files(spill);
    sb_loop_call(spill->listener->loop, free_spill, spill);
}

void sb_spill_close(struct sb_spill *spill, struct sb_done done)
{
    spill->when_closed = done;
    sb_loop_call(spill->loop, run_close, spill);
}
