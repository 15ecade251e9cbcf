#include "node/status_publisher.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/notice.h"
#include "base/text.h"
#include "bus/admit/accept.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"

struct sb_status_publisher {
    struct sb_loop *loop;
    struct sb_bus *bus;
    const char *node;
    struct sb_entity *principal;
    struct sb_timer *timer;

    struct sb_publish *publish;   /* Under way. */
    uint64_t lost, lost_reported; /* Since the start. */
    uint64_t lost_in_publish;     /* The count that the publish under way reports. */
    bool stopped;
    struct sb_done when_stopped;
};

static void add(struct sb_status_publisher *publisher, const char *path, json_t *facts)
{
    struct sb_bytes subject = sb_subchannel_subject(path);
    char topic[SB_NAME_MAX + 1];
    struct sb_error err;

    sb_text_copy(topic, sizeof topic, sb_path_topic(path));
    if (!sb_bus_is_watched(publisher->bus, topic))
        return;
    json_object_set_new(facts, "node", json_string(publisher->node));
    if (subject.len)
        json_object_set_new(facts, "topic", json_stringn(subject.data, subject.len));

    char *text = json_dumps(facts, JSON_COMPACT);
    SB_ASSERT(text);
    if (sb_publish_add(
            publisher->publish,
            &(struct sb_event){.path = path, .type = SB_JSON, .payload = sb_bytes_of(text)},
            &err) != SB_OK)
        publisher->lost++;
    free(text);
}

static void add_waiting(struct sb_status_publisher *publisher)
{
    struct sb_list notices = {0};

    publisher->lost += sb_notices_take(&notices);
    SB_LIST_EACH (link, &notices) {
        const struct sb_notice *notice = SB_OWNER(link, struct sb_notice, link);

        add(publisher, notice->path, notice->facts);
    }
    sb_notices_free(&notices);
    publisher->lost_in_publish = publisher->lost;
    if (publisher->lost == publisher->lost_reported)
        return;

    json_t *facts = json_pack("{ss ss sI}", "kind", "notices", "state", "drop", "count",
                              (json_int_t)(publisher->lost - publisher->lost_reported));
    add(publisher, SB_STATUS_TOPIC "/" SB_NODE_ITSELF, facts);
    json_decref(facts);
}

static void on_published(void *arg)
{
    struct sb_status_publisher *publisher = arg;
    size_t count = sb_publish_count(publisher->publish);
    enum sb_tier_kind tier;
    struct sb_error err;
    bool stored = sb_publish_result(publisher->publish, &tier, &err) == SB_OK;

    sb_publish_free(publisher->publish);
    publisher->publish = NULL;
    if (!stored && publisher->lost == publisher->lost_reported)
        sb_log(SB_WARNING, "status events are being lost: %s", err.text);
    if (stored)
        publisher->lost_reported = publisher->lost_in_publish;
    else
        publisher->lost +=
            count - SB_MIN(count, (size_t)(publisher->lost_in_publish > publisher->lost_reported));
    if (publisher->stopped)
        sb_done_call(publisher->when_stopped);
    else
        sb_timer_set(publisher->timer, stored ? 0 : SB_SECOND);
}

static void publish_waiting(void *arg)
{
    struct sb_status_publisher *publisher = arg;

    if (publisher->publish || publisher->stopped)
        return;
    publisher->publish = sb_publish_new();
    add_waiting(publisher);
    if (sb_publish_count(publisher->publish) == 0) {
        sb_publish_free(publisher->publish);
        publisher->publish = NULL;
        return;
    }

    /* Every bus has the sub-channels, so there is nothing to resolve. */
    sb_accept(
        publisher->bus, publisher->publish,
        &(struct sb_publisher){
            .principal = publisher->principal, .sender = "", .priority = SB_HIGH, .is_node = true},
        (struct sb_resolver){0}, (struct sb_done){publisher->loop, on_published, publisher});
}

struct sb_status_publisher *sb_status_publisher_new(struct sb_loop *loop, struct sb_bus *bus,
                                                    const char *node)
{
    struct sb_status_publisher *publisher = SB_NEW(struct sb_status_publisher);

    *publisher =
        (struct sb_status_publisher){.loop = loop,
                                     .bus = bus,
                                     .node = node,
                                     .principal = sb_entity_new(SB_PRINCIPAL, 0, SB_NODE_ITSELF),
                                     .timer = sb_timer_new(loop, publish_waiting, publisher)};
    sb_notices_watch((struct sb_done){loop, publish_waiting, publisher});
    return publisher;
}

void sb_status_publisher_stop(struct sb_status_publisher *publisher, struct sb_done done)
{
    sb_notices_watch((struct sb_done){0});
    publish_waiting(publisher);
    publisher->stopped = true;
    publisher->when_stopped = done;
    if (!publisher->publish)
        sb_done_call(done);
}

void sb_status_publisher_free(struct sb_status_publisher *publisher)
{
    struct sb_list notices = {0};

    sb_notices_take(&notices);
    sb_notices_free(&notices);
    if (!publisher)
        return;
    sb_timer_free(publisher->timer);
    sb_entity_unref(publisher->principal);
    free(publisher);
}
