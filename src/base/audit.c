#include "base/audit.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/refusal_counter.h"
#include "base/text.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *this_node = "";
static struct sb_list waiting;
static struct sb_done watcher;
static struct sb_refusal_counter counter;
static uint64_t bytes_held, lost;

static void put_text(json_t *record, const char *key, const char *text)
{
    char printable[sizeof(struct sb_error)];

    if (!text || !text[0])
        return;
    sb_text_summary(printable, sizeof printable, sb_bytes_of(text));
    json_object_set_new(record, key, json_string(printable));
}

static json_t *new_record(const char *kind, const struct sb_audit_action *by)
{
    json_t *record = json_object();
    char time[SB_TIME_TEXT];

    put_text(record, "kind", kind);
    put_text(record, "time", sb_time_format(sb_wall_time(), time));
    put_text(record, "node", this_node);
    put_text(record, "who", by->who);
    put_text(record, "role", by->role);
    put_text(record, "claims", by->resembles);
    put_text(record, "address", by->address);
    put_text(record, "at", by->at && strcmp(by->at, this_node) != 0 ? by->at : NULL);
    put_text(record, "action", by->action);
    return record;
}

/* These three need the lock. */

static void enqueue(struct sb_audit_entry entry)
{
    struct sb_audit_entry *copy = SB_NEW(struct sb_audit_entry);

    *copy = entry;
    if (waiting.count == 0)
        sb_done_call(watcher);
    sb_list_append(&waiting, &copy->link);
}

static void post(json_t *record, uint64_t space)
{
    struct sb_audit_entry entry = {.text = json_dumps(record, JSON_COMPACT)};

    SB_ASSERT(entry.text);
    json_decref(record);
    if (bytes_held + strlen(entry.text) <= space) {
        bytes_held += strlen(entry.text);
        enqueue(entry);
        return;
    }
    lost++;
    sb_audit_log(&entry);
    free(entry.text);
}

static void post_refusal(void *arg, const struct sb_counted_refusal *counted)
{
    json_t *record = new_record("refusal", &counted->by);
    char time[SB_TIME_TEXT];

    put_text(record, "cause", counted->cause);
    put_text(record, "reason", counted->reason);
    json_object_set_new(record, "count", json_integer((json_int_t)counted->count));
    if (counted->span)
        put_text(record, "since", sb_time_format(sb_wall_time() - counted->span, time));
    post(record, SB_AUDIT_QUEUE_MAX / 4);
}

static bool fits_an_event(const json_t *record)
{
    return json_dumpb(record, NULL, 0, JSON_COMPACT) < SB_PAYLOAD_MAX - SB_KIB;
}

/* Leaves out what has not changed, and then if need be all of `before` and `after`. */
static void abridge(json_t *record)
{
    json_t *before = json_object_get(record, "before"), *after = json_object_get(record, "after");

    for (void *at = json_object_iter(before), *next; at; at = next) {
        const char *key = json_object_iter_key(at);

        next = json_object_iter_next(before, at);
        if (json_equal(json_object_iter_value(at), json_object_get(after, key))) {
            json_object_del(after, key);
            json_object_del(before, key);
        }
    }
    if (!fits_an_event(record)) {
        json_object_del(record, "before");
        json_object_del(record, "after");
    }
    json_object_set_new(record, "abridged", json_true());
}

void sb_audit_change(const struct sb_audit_action *by, json_t *facts)
{
    json_t *record = new_record("change", by);

    SB_ASSERT(json_object_update_new(record, facts) == 0);
    if (!fits_an_event(record))
        abridge(record);
    pthread_mutex_lock(&lock);
    post(record, SB_AUDIT_QUEUE_MAX);
    pthread_mutex_unlock(&lock);
}

void sb_audit_refusal(const struct sb_audit_action *by, const struct sb_error *why)
{
    const char *cause = why->status == SB_FORBIDDEN         ? "forbidden"
                        : why->status == SB_UNAUTHENTICATED ? "unauthenticated"
                                                            : "throttled";

    pthread_mutex_lock(&lock);
    sb_refusal_counter_add(&counter,
                           &(struct sb_counted_refusal){*by, cause, why->text, .count = 1},
                           sb_steady_time(), post_refusal, NULL);
    pthread_mutex_unlock(&lock);
}

void sb_audit_await(struct sb_done done)
{
    pthread_mutex_lock(&lock);
    if (watcher.loop)
        enqueue((struct sb_audit_entry){.waiter = done});
    else
        sb_done_call(done);
    pthread_mutex_unlock(&lock);
}

void sb_audit_open(const char *node)
{
    this_node = node;
}

void sb_audit_watch(struct sb_done ready)
{
    pthread_mutex_lock(&lock);
    watcher = ready;
    if (waiting.count)
        sb_done_call(watcher);
    pthread_mutex_unlock(&lock);
}

void sb_audit_review(bool all)
{
    pthread_mutex_lock(&lock);
    sb_refusal_counter_review(&counter, sb_steady_time(), all, post_refusal, NULL);
    if (lost && bytes_held < SB_AUDIT_QUEUE_MAX / 8) {
        json_t *record = new_record("loss", &(struct sb_audit_action){0});

        json_object_set_new(record, "count", json_integer((json_int_t)lost));
        lost = 0;
        post(record, SB_AUDIT_QUEUE_MAX);
    }
    pthread_mutex_unlock(&lock);
}

void sb_audit_take(struct sb_list *out)
{
    pthread_mutex_lock(&lock);
    while (waiting.count)
        sb_list_append(out, waiting.first);
    pthread_mutex_unlock(&lock);
}

void sb_audit_log(struct sb_audit_entry *entry)
{
    if (entry->text && !entry->logged)
        sb_log(SB_ERROR, "not stored on _audit: %s", entry->text);
    entry->logged = true;
}

void sb_audit_end(struct sb_audit_entry *entry)
{
    pthread_mutex_lock(&lock);
    bytes_held -= entry->text ? strlen(entry->text) : 0;
    pthread_mutex_unlock(&lock);
    sb_list_remove(&entry->link);
    sb_done_call(entry->waiter);
    free(entry->text);
    free(entry);
}
