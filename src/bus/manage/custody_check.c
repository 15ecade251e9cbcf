#include "bus/manage/custody_check.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/admit/import.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/deletions.h"
#include "bus/queue/reader.h"

struct call {
    struct sb_bus *bus;
    struct sb_custody_checks *checks;
    struct sb_custody_check *check, own_check;
    struct sb_done done;
};

static void post(void (*run)(void *call), struct call arguments)
{
    struct call *call = SB_NEW(struct call);

    *call = arguments;
    sb_loop_call(call->bus->loop, run, call);
}

static void finish(struct call *call)
{
    sb_done_call(call->done);
    free(call);
}

/* Asking */

static void begin_checks(void *arg)
{
    struct call *call = arg;
    struct sb_custody_checks *checks = call->checks;
    struct sb_custody_check check;

    SB_MAP_EACH (entry, &call->bus->consumers->by_id) {
        struct sb_consumer *link = sb_map_value(entry);
        bool is_urgent = link->entity->id == checks->urgent;

        if (link->custody.records.count == 0)
            checks->urgent_is_confirmed |=
                is_urgent && !link->sending->count[SB_NORMAL] && !link->sending->count[SB_HIGH];
        else if (sb_custody_begin_check(link, is_urgent, &check))
            SB_PUSH(checks->items, checks->count, check);
    }
    finish(call);
}

void sb_bus_begin_custody_checks(struct sb_bus *bus, struct sb_custody_checks *checks,
                                 struct sb_done done)
{
    post(begin_checks, (struct call){bus, checks, .done = done});
}

static void end_check(void *arg)
{
    struct call *call = arg;
    struct sb_consumer *link = sb_consumer_find(call->bus, call->own_check.link);

    if (link && !call->bus->draining && sb_custody_end_check(link, &call->own_check)) {
        sb_backoff_wake(link);
        sb_dispatch(call->bus);
    }
    free(call->own_check.queries);
    finish(call);
}

void sb_bus_end_custody_check(struct sb_bus *bus, struct sb_custody_check check)
{
    post(end_check, (struct call){bus, .own_check = check});
}

/* Answering */

/* Events never go back by the link that they came by, and nothing is promised to a tail. */
static uint64_t passed_in(const struct sb_channel *channel, uint64_t link)
{
    uint64_t needed =
        SB_MIN(sb_catch_up_first_needed(channel, false), sb_redirects_first_unsent(channel, false));
    uint64_t passed = SB_MIN(channel->extent.next, needed);

    SB_LIST_EACH (item, &channel->readers) {
        const struct sb_reader *reader = SB_OWNER(item, struct sb_reader, in_channel);

        if (reader->kind != SB_READER_REPLAY && reader->consumer->kind != SB_CONSUMER_ATTACHED &&
            reader->consumer->entity->id != link)
            passed = SB_MIN(passed, SB_MAX(reader->cursor, reader->floor));
    }
    return passed;
}

/* Deferred events, and those in an orphan's logs, have no position in the topic's own logs. */
static bool holds_events_apart(const struct sb_bus_topic *topic, enum sb_priority priority,
                               uint64_t link)
{
    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        bool is_apart =
            channel->key.dead_for ? sb_log_is_deferred(&channel->key) : channel->topic != topic;

        if (is_apart && channel->tier != SB_TRANSIENT && channel->key.priority == priority &&
            passed_in(channel, link) < channel->extent.next)
            return true;
    }
    return false;
}

/* The topic that the link's receiver would store the events in now; or NULL. */
static const struct sb_bus_topic *topic_for(const struct sb_bus *bus,
                                            const struct sb_custody_query *query)
{
    const struct sb_bus_topic *topic = sb_topic_find(bus, query->topic);

    if (topic && topic->entity)
        return topic->takeover.adopter ? topic->takeover.adopter : topic;
    return sb_is_deleted(bus, query->topic) ? NULL : sb_topic_named(bus, query->name);
}

static enum sb_custody_verdict answer(const struct sb_bus *bus, uint64_t link,
                                      struct sb_custody_query *query)
{
    const struct sb_bus_topic *topic = topic_for(bus, query);
    enum sb_tier_kind own = sb_tier_used(query->tier, bus->setup.leader_lease != NULL);

    if (!topic && sb_is_deleted(bus, query->topic))
        return SB_CUSTODY_RELEASED;
    if (!bus->channels->marks_known[own])
        return SB_CUSTODY_UNKNOWN;
    if (!topic || !sb_imports_have_reached(topic, own, query->priority, query->last))
        return SB_CUSTODY_LOST;

    const struct sb_log_key key = {.topic = topic->id, .priority = query->priority};
    bool is_held_up = holds_events_apart(topic, query->priority, link);

    for (int i = 0; i < SB_STORED_TIERS; i++) {
        const struct sb_channel *channel = sb_channel_find(bus, SB_DURABLE + i, &key);

        if (!bus->channels->inventoried[SB_DURABLE + i])
            return SB_CUSTODY_UNKNOWN;
        query->ends[i] = channel ? channel->extent.next : 1;
        query->passed[i] = is_held_up ? 0 : channel ? passed_in(channel, link) : 1;
    }
    return SB_CUSTODY_HELD;
}

static void answer_check(void *arg)
{
    struct call *call = arg;
    struct sb_custody_check *check = call->check;
    struct sb_consumer *link = sb_consumer_find(call->bus, check->link);

    if (link && check->count == 0)
        sb_custody_hurry(link);
    for (size_t i = 0; i < check->count; i++)
        check->queries[i].verdict = answer(call->bus, check->link, &check->queries[i]);
    finish(call);
}

void sb_bus_answer_custody_check(struct sb_bus *bus, struct sb_custody_check *check,
                                 struct sb_done done)
{
    post(answer_check, (struct call){bus, .check = check, .done = done});
}
