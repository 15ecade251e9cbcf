#include "node/audit_writer.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/audit.h"
#include "base/clock.h"
#include "base/log.h"
#include "bus/admit/accept.h"
#include "routing/model/subchannel.h"

/* The longest that a caller waits for its record. */
#define STORE_TIMEOUT (5 * SB_SECOND)

/* Small, so that a backlog gets into whatever space there is. */
#define BATCH_BYTES (256 * SB_KIB)

struct sb_audit_writer {
    struct sb_loop *loop;
    struct sb_bus *bus;
    struct sb_entity *principal;
    struct sb_timer *timer;

    struct sb_list backlog;
    struct sb_publish *publish; /* Under way, with the first records of the backlog. */
    int64_t began;
    bool failing, stopped;
    struct sb_done when_stopped;
};

static struct sb_audit_entry *entry_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_audit_entry, link);
}

/* Removes that many records from the backlog, and wakes whoever waits for them. */
static void finish_records(struct sb_audit_writer *writer, size_t records)
{
    SB_LIST_EACH (link, &writer->backlog) {
        if (entry_at(link)->text && records-- == 0)
            break;
        sb_audit_end(entry_at(link));
    }
}

static void release_waiters(struct sb_list *entries)
{
    SB_LIST_EACH (link, entries) {
        sb_audit_log(entry_at(link));
        if (!entry_at(link)->text)
            sb_audit_end(entry_at(link));
    }
}

static void note_failure(struct sb_audit_writer *writer, const char *why)
{
    if (!writer->failing)
        sb_log(SB_ERROR, "audit records cannot be stored for now: %s", why);
    writer->failing = true;
    release_waiters(&writer->backlog);
}

static void take_new_records(struct sb_audit_writer *writer)
{
    struct sb_list fresh = {0};

    sb_audit_take(&fresh);
    if (writer->failing)
        release_waiters(&fresh);
    while (fresh.count)
        sb_list_append(&writer->backlog, fresh.first);
    finish_records(writer, 0);
}

static void on_published(void *arg);

static void publish_backlog(struct sb_audit_writer *writer)
{
    size_t bytes = 0;
    struct sb_error err;

    if (writer->publish || writer->backlog.count == 0)
        return;
    writer->publish = sb_publish_new();
    writer->began = sb_steady_time();
    for (struct sb_list_node *link = writer->backlog.first; link && bytes < BATCH_BYTES;
         link = link->next) {
        if (!entry_at(link)->text)
            continue;

        struct sb_event event = {
            .path = SB_AUDIT_TOPIC, .type = SB_JSON, .payload = sb_bytes_of(entry_at(link)->text)};
        SB_ASSERT(sb_publish_add(writer->publish, &event, &err) == SB_OK);
        bytes += event.payload.len;
    }

    /* Every bus has the topic, so there is nothing to resolve. */
    sb_accept(
        writer->bus, writer->publish,
        &(struct sb_publisher){
            .principal = writer->principal, .sender = "", .priority = SB_HIGH, .is_node = true},
        (struct sb_resolver){0}, (struct sb_done){writer->loop, on_published, writer});
}

static void on_published(void *arg)
{
    struct sb_audit_writer *writer = arg;
    size_t count = sb_publish_count(writer->publish);
    enum sb_tier_kind tier;
    struct sb_error err;
    bool stored = sb_publish_result(writer->publish, &tier, &err) == SB_OK;

    sb_publish_free(writer->publish);
    writer->publish = NULL;
    if (stored) {
        if (writer->failing)
            sb_log(SB_INFO, "audit records are being stored again");
        writer->failing = false;
        finish_records(writer, count);
        publish_backlog(writer);
    } else {
        note_failure(writer, err.text);
    }
    if (writer->stopped && !writer->publish)
        sb_done_call(writer->when_stopped);
}

static void on_posted(void *arg)
{
    struct sb_audit_writer *writer = arg;

    if (writer->stopped)
        return;
    take_new_records(writer);
    if (!writer->failing)
        publish_backlog(writer);
}

static void tick(void *arg)
{
    struct sb_audit_writer *writer = arg;

    sb_timer_set(writer->timer, SB_SECOND);
    sb_audit_review(false);
    if (writer->publish && sb_steady_time() - writer->began > STORE_TIMEOUT)
        note_failure(writer, "the persistent tier is slow to answer");
    publish_backlog(writer);
}

struct sb_audit_writer *sb_audit_writer_new(struct sb_loop *loop, struct sb_bus *bus)
{
    struct sb_audit_writer *writer = SB_NEW(struct sb_audit_writer);

    *writer = (struct sb_audit_writer){.loop = loop,
                                       .bus = bus,
                                       .principal = sb_entity_new(SB_PRINCIPAL, 0, SB_NODE_ITSELF),
                                       .timer = sb_timer_new(loop, tick, writer)};
    sb_timer_set(writer->timer, SB_SECOND);
    sb_audit_watch((struct sb_done){loop, on_posted, writer});
    return writer;
}

void sb_audit_writer_stop(struct sb_audit_writer *writer, struct sb_done done)
{
    sb_timer_cancel(writer->timer);
    sb_audit_watch((struct sb_done){0});
    sb_audit_review(true);
    take_new_records(writer);
    publish_backlog(writer);
    writer->stopped = true;
    writer->when_stopped = done;
    if (!writer->publish)
        sb_done_call(done);
}

void sb_audit_writer_free(struct sb_audit_writer *writer)
{
    struct sb_list none = {0}, *left = writer ? &writer->backlog : &none;

    sb_audit_review(true);
    sb_audit_take(left);
    SB_LIST_EACH (link, left) {
        sb_audit_log(entry_at(link));
        sb_audit_end(entry_at(link));
    }
    if (!writer)
        return;
    sb_timer_free(writer->timer);
    sb_entity_unref(writer->principal);
    free(writer);
}
