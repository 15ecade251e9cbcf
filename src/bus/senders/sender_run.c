#include "bus/senders/sender_run.h"

#include "bus/senders/monitor.h"

void sb_sender_run_begin(struct sb_sender_run *run, struct sb_sender_monitor *monitor)
{
    run->monitor = monitor;
    run->activity.events = 0;
}

void sb_sender_run_end(struct sb_sender_run *run)
{
    if (run->activity.events)
        sb_sender_monitor_hear(run->monitor, &run->key, &run->activity);
    run->activity.events = 0;
}

static bool has_same_host(const struct sb_sender_run *run, struct sb_bytes attributes)
{
    size_t len = run->attributes_len;

    return (run->has_host ? attributes.len >= len : attributes.len == len) &&
           (len == 0 || memcmp(attributes.data, run->attributes, len) == 0);
}

/* False if the attributes are too long to keep. The run then still points into the event. */
static bool start(struct sb_sender_run *run, const struct sb_entity *topic,
                  const struct sb_entity *target, const struct sb_event *event)
{
    const char *host = sb_event_attribute(event, "host");

    /* A source that reads files or Kafka has no address, and goes by its own name. */
    const char *name = host ? host : event->sender[0] ? "" : event->publisher;

    run->key = (struct sb_sender_key){topic, target, sb_bytes_of(name), event->sender};
    run->activity = (struct sb_activity){event->time, event->time};
    run->has_host = host != NULL;

    size_t host_at = host ? (size_t)(host - event->attributes.data) : 0;
    run->attributes_len = host ? host_at + run->key.host.len + 1 : event->attributes.len;
    if (run->attributes_len > sizeof run->attributes)
        return false;
    if (run->attributes_len)
        memcpy(run->attributes, event->attributes.data, run->attributes_len);
    if (host)
        run->key.host.data = run->attributes + host_at;
    return true;
}

void sb_sender_run_add(struct sb_sender_run *run, const struct sb_entity *topic,
                       const struct sb_entity *target, const struct sb_event *event)
{
    bool may_go_on = true;

    if (!run->activity.events || run->key.topic != topic || run->key.target != target ||
        !has_same_host(run, event->attributes)) {
        sb_sender_run_end(run);
        may_go_on = start(run, topic, target, event);
    }
    run->activity.events++;
    if (event->occurred) {
        run->activity.has_skew = true;
        run->activity.skew = event->occurred - event->time;
    }
    if (!may_go_on)
        sb_sender_run_end(run);
}
