#include "bus/senders/listing.h"

#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "bus/context.h"
#include "bus/senders/monitor.h"
#include "bus/senders/silence.h"

struct selection {
    struct sb_known_sender **items;
    size_t count;
};

static bool is_silent(const struct sb_known_sender *sender)
{
    return sender->is_silent && sender->topic->silent_after;
}

static bool is_selected(const struct sb_known_sender *sender, const struct sb_sender_filter *filter)
{
    return (!filter->name[0] || strcasecmp(sender->name, filter->name) == 0) &&
           (strcasestr(sender->name, filter->containing) ||
            strcasestr(sender->address, filter->containing)) &&
           (!filter->only_silent || is_silent(sender));
}

static struct selection select_senders(const struct sb_sender_table *table,
                                       const struct sb_sender_filter *filter)
{
    struct selection selection = {0};

    SB_MAP_EACH (entry, &table->topics) {
        const struct sb_topic_senders *topic = sb_map_value(entry);

        if (filter->topic[0] && strcmp(topic->name, filter->topic) != 0)
            continue;
        SB_LIST_EACH (link, &topic->senders) {
            struct sb_known_sender *sender = SB_OWNER(link, struct sb_known_sender, in_topic);

            if (is_selected(sender, filter))
                SB_PUSH(selection.items, selection.count, sender);
        }
    }
    return selection;
}

static int compare(const void *a, const void *b)
{
    const struct sb_known_sender *left = *(struct sb_known_sender *const *)a;
    const struct sb_known_sender *right = *(struct sb_known_sender *const *)b;
    int order = is_silent(right) - is_silent(left);

    order = order ? order : strcasecmp(left->topic->name, right->topic->name);
    return order ? order : strcasecmp(left->name, right->name);
}

static json_t *describe(const struct sb_bus *bus, const struct sb_sender_table *table,
                        struct sb_known_sender *sender)
{
    const struct sb_activity *activity = &sender->activity;
    const char *state = is_silent(sender) ? "silent" : "healthy";
    char first[SB_TIME_TEXT], last[SB_TIME_TEXT];

    return json_pack("{ss ss ss ss ss ss ss sI sI so*}", "topic", sender->topic->name, "name",
                     sender->name, "node", bus->setup.node, "address", sender->address, "state",
                     sender->topic->silent_after ? state : "unwatched", "first_heard",
                     sb_time_format(activity->first, first), "last_heard",
                     sb_time_format(activity->last, last), "events", (json_int_t)activity->events,
                     "events_per_hour", (json_int_t)sb_sender_events_per_hour(table, sender),
                     "skew_seconds",
                     activity->has_skew ? json_integer(activity->skew / SB_SECOND) : NULL);
}

static enum sb_status not_loaded(struct sb_error *err)
{
    return sb_fail(err, SB_UNAVAILABLE, "the tier that holds its senders is unavailable");
}

enum sb_status sb_senders_list(struct sb_bus *bus, const struct sb_sender_filter *filter,
                               size_t limit, json_t *out, uint64_t *count, struct sb_error *err)
{
    const struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);

    if (!table)
        return not_loaded(err);

    struct selection selection = select_senders(table, filter);
    if (selection.count)
        qsort(selection.items, selection.count, sizeof(struct sb_known_sender *), compare);
    for (size_t i = 0; i < SB_MIN(selection.count, limit); i++)
        json_array_append_new(out, describe(bus, table, selection.items[i]));
    sb_sender_monitor_unlock(bus->sender_monitor);
    *count = selection.count;
    free(selection.items);
    return SB_OK;
}

enum sb_status sb_senders_forget(struct sb_bus *bus, const struct sb_sender_filter *filter,
                                 uint64_t *count, struct sb_done done, struct sb_error *err)
{
    struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);

    if (!table)
        return not_loaded(err);

    struct selection selection = select_senders(table, filter);
    for (size_t i = 0, announced = 0; i < selection.count; i++) {
        if (selection.items[i]->is_announced && announced++ < SB_SILENCE_BATCH_MAX)
            sb_sender_post_state(selection.items[i], "forgotten", NULL);
        sb_sender_remove(table, selection.items[i]);
    }
    sb_sender_monitor_unlock(bus->sender_monitor);
    sb_sender_monitor_save(bus->sender_monitor, done);
    *count = selection.count;
    free(selection.items);
    return SB_OK;
}

void sb_senders_visit_counts(struct sb_bus *bus, sb_sender_counts_visitor *visit, void *arg)
{
    const struct sb_sender_table *table = sb_sender_monitor_lock(bus->sender_monitor);

    if (!table)
        return;
    SB_MAP_EACH (entry, &table->topics) {
        const struct sb_topic_senders *topic = sb_map_value(entry);
        struct sb_sender_counts counts = {topic->name, topic->senders.count, 0, topic->untracked,
                                          topic->is_full};

        SB_LIST_EACH (link, &topic->senders)
            counts.silent += is_silent(SB_OWNER(link, struct sb_known_sender, in_topic));
        visit(arg, &counts);
    }
    sb_sender_monitor_unlock(bus->sender_monitor);
}
