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

    struct sb_publish *publish; /* Under way. */
    uint64_t lost, lost_told;   /* Since the start. */
    uint64_t lost_in_publish;   /* What that publish says of them. */
    bool stopped;
    struct sb_done when_stopped;
};

static void add(struct sb_status_publisher *status_publisher, const char *path, json_t *facts)
{
    struct sb_bytes subject = sb_subchannel_subject(path);
    char topic[SB_NAME_MAX + 1];
    struct sb_error err;

    sb_text_copy(topic, sizeof topic, sb_path_topic(path));
    if (!sb_bus_is_watched(status_publisher->bus, topic))
        return;
    json_object_set_new(facts, "node", json_string(status_publisher->node));
    if (subject.len)
        json_object_set_new(facts, "topic", json_stringn(subject.data, subject.len));

    char *text = json_dumps(facts, JSON_COMPACT);
    SB_ASSERT(text);
    if (sb_publish_add(
            status_publisher->publish,
            &(struct sb_event){.path = path, .type = SB_JSON, .payload = sb_bytes_of(text)},
            &err) != SB_OK)
        status_publisher->lost++;
    free(text);
}

static void add_waiting(struct sb_status_publisher *status_publisher)
{
    struct sb_list notices = {0};

    status_publisher->lost += sb_notices_take(&notices);
    SB_LIST_EACH (link, &notices) {
        const struct sb_notice *notice = SB_OWNER(link, struct sb_notice, link);

        add(status_publisher, notice->path, notice->facts);
    }
    sb_notices_free(&notices);
    status_publisher->lost_in_publish = status_publisher->lost;
    if (status_publisher->lost == status_publisher->lost_told)
        return;

    json_t *facts = json_pack("{ss ss sI}", "kind", "notices", "state", "drop", "count",
                              (json_int_t)(status_publisher->lost - status_publisher->lost_told));
    add(status_publisher, SB_STATUS_TOPIC "/" SB_NODE_ITSELF, facts);
    json_decref(facts);
}

static void on_published(void *arg)
{
    struct sb_status_publisher *status_publisher = arg;
    size_t count = sb_publish_count(status_publisher->publish);
    enum sb_tier_kind tier;
    struct sb_error err;
    bool stored = sb_publish_result(status_publisher->publish, &tier, &err) == SB_OK;

    sb_publish_free(status_publisher->publish);
    status_publisher->publish = NULL;
    if (!stored && status_publisher->lost == status_publisher->lost_told)
        sb_log(SB_WARNING, "status events are being lost: %s", err.text);
    if (stored)
        status_publisher->lost_told = status_publisher->lost_in_publish;
    else
        status_publisher->lost += count - SB_MIN(count, (size_t)(status_publisher->lost_in_publish >
                                                                 status_publisher->lost_told));
    if (status_publisher->stopped)
        sb_done_call(status_publisher->when_stopped);
    else
        sb_timer_set(status_publisher->timer, stored ? 0 : SB_SECOND);
}

static void publish_waiting(void *arg)
{
    struct sb_status_publisher *status_publisher = arg;

    if (status_publisher->publish || status_publisher->stopped)
        return;
    status_publisher->publish = sb_publish_new();
    add_waiting(status_publisher);
    if (sb_publish_count(status_publisher->publish) == 0) {
        sb_publish_free(status_publisher->publish);
        status_publisher->publish = NULL;
        return;
    }

    /* Every bus has the sub-channels, so there is nothing to resolve. */
    sb_accept(status_publisher->bus, status_publisher->publish,
              &(struct sb_publisher){.principal = status_publisher->principal,
                                     .sender = "",
                                     .priority = SB_HIGH,
                                     .is_node = true},
              (struct sb_resolver){0},
              (struct sb_done){status_publisher->loop, on_published, status_publisher});
}

struct sb_status_publisher *sb_status_publisher_new(struct sb_loop *loop, struct sb_bus *bus,
                                                    const char *node)
{
    struct sb_status_publisher *status_publisher = SB_NEW(struct sb_status_publisher);

    *status_publisher = (struct sb_status_publisher){
        .loop = loop,
        .bus = bus,
        .node = node,
        .principal = sb_entity_new(SB_PRINCIPAL, 0, SB_NODE_ITSELF),
        .timer = sb_timer_new(loop, publish_waiting, status_publisher)};
    sb_notices_watch((struct sb_done){loop, publish_waiting, status_publisher});
    return status_publisher;
}

void sb_status_publisher_stop(struct sb_status_publisher *status_publisher, struct sb_done done)
{
    sb_notices_watch((struct sb_done){0});
    publish_waiting(status_publisher);
    status_publisher->stopped = true;
    status_publisher->when_stopped = done;
    if (!status_publisher->publish)
        sb_done_call(done);
}

void sb_status_publisher_free(struct sb_status_publisher *status_publisher)
{
    struct sb_list notices = {0};

    sb_notices_take(&notices);
    sb_notices_free(&notices);
    if (!status_publisher)
        return;
    sb_timer_free(status_publisher->timer);
    sb_entity_unref(status_publisher->principal);
    free(status_publisher);
}
