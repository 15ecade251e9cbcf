#include "node/audit_writer.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/audit.h"
#include "base/clock.h"
#include "base/log.h"
#include "bus/admit/accept.h"
#include "routing/model/subchannel.h"

/* The longest that a caller waits for its record. */
#define PATIENCE (5 * SB_SECOND)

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

/* Ends so many records, and the waits for them. */
static void settle(struct sb_audit_writer *audit_writer, size_t records)
{
    SB_LIST_EACH (link, &audit_writer->backlog) {
        if (entry_at(link)->text && records-- == 0)
            break;
        sb_audit_end(entry_at(link));
    }
}

static void give_up_waiting(struct sb_list *entries)
{
    SB_LIST_EACH (link, entries) {
        sb_audit_log(entry_at(link));
        if (!entry_at(link)->text)
            sb_audit_end(entry_at(link));
    }
}

static void note_failure(struct sb_audit_writer *audit_writer, const char *why)
{
    if (!audit_writer->failing)
        sb_log(SB_ERROR, "audit records cannot be stored for now: %s", why);
    audit_writer->failing = true;
    give_up_waiting(&audit_writer->backlog);
}

static void gather(struct sb_audit_writer *audit_writer)
{
    struct sb_list fresh = {0};

    sb_audit_take(&fresh);
    if (audit_writer->failing)
        give_up_waiting(&fresh);
    while (fresh.count)
        sb_list_append(&audit_writer->backlog, fresh.first);
    settle(audit_writer, 0);
}

static void on_published(void *arg);

static void publish_backlog(struct sb_audit_writer *audit_writer)
{
    size_t bytes = 0;
    struct sb_error err;

    if (audit_writer->publish || audit_writer->backlog.count == 0)
        return;
    audit_writer->publish = sb_publish_new();
    audit_writer->began = sb_steady_time();
    for (struct sb_list_node *link = audit_writer->backlog.first; link && bytes < BATCH_BYTES;
         link = link->next) {
        if (!entry_at(link)->text)
            continue;

        struct sb_event event = {
            .path = SB_AUDIT_TOPIC, .type = SB_JSON, .payload = sb_bytes_of(entry_at(link)->text)};
        SB_ASSERT(sb_publish_add(audit_writer->publish, &event, &err) == SB_OK);
        bytes += event.payload.len;
    }

    /* Every bus has the topic, so there is nothing to resolve. */
    sb_accept(audit_writer->bus, audit_writer->publish,
              &(struct sb_publisher){.principal = audit_writer->principal,
                                     .sender = "",
                                     .priority = SB_HIGH,
                                     .is_node = true},
              (struct sb_resolver){0},
              (struct sb_done){audit_writer->loop, on_published, audit_writer});
}

static void on_published(void *arg)
{
    struct sb_audit_writer *audit_writer = arg;
    size_t count = sb_publish_count(audit_writer->publish);
    enum sb_tier_kind tier;
    struct sb_error err;
    bool stored = sb_publish_result(audit_writer->publish, &tier, &err) == SB_OK;

    sb_publish_free(audit_writer->publish);
    audit_writer->publish = NULL;
    if (stored) {
        if (audit_writer->failing)
            sb_log(SB_INFO, "audit records are being stored again");
        audit_writer->failing = false;
        settle(audit_writer, count);
        publish_backlog(audit_writer);
    } else {
        note_failure(audit_writer, err.text);
    }
    if (audit_writer->stopped && !audit_writer->publish)
        sb_done_call(audit_writer->when_stopped);
}

static void on_posted(void *arg)
{
    struct sb_audit_writer *audit_writer = arg;

    if (audit_writer->stopped)
        return;
    gather(audit_writer);
    if (!audit_writer->failing)
        publish_backlog(audit_writer);
}

static void tick(void *arg)
{
    struct sb_audit_writer *audit_writer = arg;

    sb_timer_set(audit_writer->timer, SB_SECOND);
    sb_audit_review(false);
    if (audit_writer->publish && sb_steady_time() - audit_writer->began > PATIENCE)
        note_failure(audit_writer, "the persistent tier is slow to answer");
    publish_backlog(audit_writer);
}

struct sb_audit_writer *sb_audit_writer_new(struct sb_loop *loop, struct sb_bus *bus)
{
    struct sb_audit_writer *audit_writer = SB_NEW(struct sb_audit_writer);

    *audit_writer =
        (struct sb_audit_writer){.loop = loop,
                                 .bus = bus,
                                 .principal = sb_entity_new(SB_PRINCIPAL, 0, SB_NODE_ITSELF),
                                 .timer = sb_timer_new(loop, tick, audit_writer)};
    sb_timer_set(audit_writer->timer, SB_SECOND);
    sb_audit_watch((struct sb_done){loop, on_posted, audit_writer});
    return audit_writer;
}

void sb_audit_writer_stop(struct sb_audit_writer *audit_writer, struct sb_done done)
{
    sb_timer_cancel(audit_writer->timer);
    sb_audit_watch((struct sb_done){0});
    sb_audit_review(true);
    gather(audit_writer);
    publish_backlog(audit_writer);
    audit_writer->stopped = true;
    audit_writer->when_stopped = done;
    if (!audit_writer->publish)
        sb_done_call(done);
}

void sb_audit_writer_free(struct sb_audit_writer *audit_writer)
{
    struct sb_list none = {0}, *left = audit_writer ? &audit_writer->backlog : &none;

    sb_audit_review(true);
    sb_audit_take(left);
    SB_LIST_EACH (link, left) {
        sb_audit_log(entry_at(link));
        sb_audit_end(entry_at(link));
    }
    if (!audit_writer)
        return;
    sb_timer_free(audit_writer->timer);
    sb_entity_unref(audit_writer->principal);
    free(audit_writer);
}
