#include "bus/senders/silence.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/notice.h"
#include "bus/context.h"
#include "bus/senders/monitor.h"
#include "routing/model/subchannel.h"

/* A silent sender is asked about less and less often, since each question visits every node. */
#define CHECK_PERIOD_MIN (2 * SB_SECOND)
#define CHECK_PERIOD_MAX (3600 * SB_SECOND)

/* How long a topic counts as full after it has refused a sender. */
#define FULL_TIME (60 * SB_SECOND)

/* Questions and answers. They give ages and not times, since the nodes' clocks may differ. */

static int64_t age_in(const json_t *object, const char *key)
{
    return SB_MIN(SB_MAX(json_integer_value(json_object_get(object, key)), 0), SB_ROOT_TIME_MAX);
}

static struct sb_known_sender *find_named(const struct sb_sender_table *table, const json_t *object)
{
    const char *topic_name = json_string_value(json_object_get(object, "topic"));
    const char *name = json_string_value(json_object_get(object, "name"));
    const struct sb_topic_senders *topic =
        topic_name && name ? sb_map_get(&table->topics, topic_name, strlen(topic_name)) : NULL;

    return topic ? sb_sender_find(topic, name) : NULL;
}

static void add_overdue(const struct sb_sender_table *table, const struct sb_topic_senders *topic,
                        json_t *out)
{
    int64_t now = sb_wall_time();

    SB_LIST_EACH (link, &topic->senders) {
        const struct sb_known_sender *sender = SB_OWNER(link, struct sb_known_sender, in_topic);

        if (json_array_size(out) == SB_SILENCE_BATCH_MAX)
            return;
        if (sb_sender_is_overdue(table, sender) && sender->check_at <= table->now)
            json_array_append_new(
                out, json_pack("{ss ss sI sI}", "topic", topic->name, "name", sender->name,
                               "first_age", (json_int_t)(now - sender->activity.first), "last_age",
                               (json_int_t)(now - sender->activity.last)));
    }
}

json_t *sb_senders_find_overdue(struct sb_bus *bus)
{
    const struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);
    json_t *overdue = json_array();

    if (!table)
        return overdue;
    SB_MAP_EACH (entry, &table->topics) {
        const struct sb_topic_senders *topic = sb_map_value(entry);

        if (topic->silent_after)
            add_overdue(table, topic, overdue);
    }
    sb_sender_monitor_unlock(bus->sender_monitor);
    return overdue;
}

void sb_senders_find_moved(struct sb_bus *bus, const json_t *overdue, json_t *moved)
{
    int64_t now = sb_wall_time();
    const struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);

    if (!table)
        return;
    for (size_t i = 0; i < SB_MIN(json_array_size(overdue), SB_SILENCE_BATCH_MAX); i++) {
        const json_t *asked = json_array_get(overdue, i);
        const struct sb_known_sender *sender = find_named(table, asked);

        if (sender && sb_sender_has_moved_here(sender, now - age_in(asked, "first_age"),
                                               now - age_in(asked, "last_age")))
            json_array_append_new(moved, json_pack("{ss ss ss}", "topic", sender->topic->name,
                                                   "name", sender->name, "node", bus->setup.node));
    }
    sb_sender_monitor_unlock(bus->sender_monitor);
}

static void remove_moved(struct sb_sender_table *table, const json_t *moved)
{
    struct sb_known_sender *sender = find_named(table, moved);
    const char *node = json_string_value(json_object_get(moved, "node"));

    if (!sender || !node || !sb_sender_is_overdue(table, sender))
        return;
    sb_log(SB_INFO, "sender \"%s\" of topic \"%s\" has moved to node \"%s\"", sender->name,
           sender->topic->name, node);
    if (sender->is_announced)
        sb_sender_post_state(sender, "healthy", node);
    sb_sender_remove(table, sender);
}

static void mark_silent(const struct sb_sender_table *table, struct sb_known_sender *sender)
{
    if (!sender || !sb_sender_is_overdue(table, sender))
        return;

    int64_t wait = (sb_wall_time() - sender->activity.last) / 4;
    sender->check_at = table->now + SB_MIN(SB_MAX(wait, CHECK_PERIOD_MIN), CHECK_PERIOD_MAX);
    if (!sender->is_silent)
        sb_sender_mark_changed(sender);
    sender->is_silent = true;
}

void sb_senders_settle(struct sb_bus *bus, const json_t *overdue, const json_t *moved)
{
    struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);

    if (!table)
        return;
    for (size_t i = 0; i < json_array_size(moved); i++)
        remove_moved(table, json_array_get(moved, i));
    for (size_t i = 0; i < json_array_size(overdue); i++)
        mark_silent(table, find_named(table, json_array_get(overdue, i)));
    sb_sender_monitor_unlock(bus->sender_monitor);
}

/* Status events */

void sb_sender_post_state(const struct sb_known_sender *sender, const char *state,
                          const char *moved_to)
{
    char last[SB_TIME_TEXT];

    sb_notice_post(SB_STATUS_TOPIC, sender->topic->name,
                   json_pack("{ss ss ss ss ss*}", "kind", "sender", "name", sender->name, "state",
                             state, "last_heard", sb_time_format(sender->activity.last, last),
                             "moved_to", moved_to));
}

static void announce_fullness(const struct sb_sender_table *table, struct sb_topic_senders *topic)
{
    topic->is_full &= table->now - topic->untracked_at < FULL_TIME;
    if (topic->is_full == topic->is_announced_full)
        return;
    topic->is_announced_full = topic->is_full;
    if (topic->is_full)
        sb_log(SB_WARNING,
               "new senders of topic \"%s\" are not tracked, because a node tracks at most %d for "
               "a topic and %d in all; \"signalbox sender forget\" makes space",
               topic->name, SB_TOPIC_SENDERS_MAX, SB_NODE_SENDERS_MAX);
    sb_notice_post(
        SB_STATUS_TOPIC, topic->name,
        json_pack("{ss ss}", "kind", "senders", "state", topic->is_full ? "full" : "healthy"));
}

void sb_senders_announce(struct sb_bus *bus)
{
    const struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);
    size_t posted = 0;

    if (!table)
        return;
    SB_MAP_EACH (entry, &table->topics) {
        struct sb_topic_senders *topic = sb_map_value(entry);

        announce_fullness(table, topic);
        SB_LIST_EACH (link, &topic->senders) {
            struct sb_known_sender *sender = SB_OWNER(link, struct sb_known_sender, in_topic);

            if (sender->is_silent == sender->is_announced || posted++ >= SB_SILENCE_BATCH_MAX)
                continue;
            sb_sender_post_state(sender, sender->is_silent ? "silent" : "healthy", NULL);
            sender->is_announced = sender->is_silent;
            sb_sender_mark_changed(sender);
        }
    }
    sb_sender_monitor_unlock(bus->sender_monitor);
}
