#include "bus/report/announce.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/notice.h"
#include "base/text.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/control_command.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/metering.h"
#include "bus/report/health.h"
#include "bus/report/measure.h"
#include "routing/model/subchannel.h"

/* The least time between two counts of one kind of loss, for one family and topic. */
#define COUNT_INTERVAL (60 * SB_SECOND)

struct loss_count {
    uint64_t unpublished;
    int64_t quiet_until; /* Steady time. */
};

/* How a family stands with one topic. Kept only while there is something to say or to remember. */
struct standing {
    char topic[SB_NAME_MAX + 1];
    enum sb_health published;
    struct loss_count dead_lettered, dropped;

    /* As of the current review. */
    bool is_affected;
    uint64_t queued;
    int64_t age;
};

/* What has been published on _status about one family. */
struct sb_announced {
    struct sb_health_damper damper;
    struct sb_map topics; /* The topic_states, by name. */
};

/* One family's review. */
struct review {
    struct sb_consumer *head;
    struct sb_health_facts facts;
    enum sb_health state;
    int64_t now;
};

static bool is_spoken_of(const struct sb_bus_topic *topic)
{
    return topic->entity && topic->entity->name[0] != '_';
}

static bool reads(const struct sb_consumer *consumer, const struct sb_bus_topic *topic)
{
    return is_spoken_of(topic) &&
           sb_map_get(&topic->consumers, &consumer->entity->id, sizeof(uint64_t));
}

typedef void topic_visitor(void *arg, const struct sb_bus_topic *topic);

/* Those that a subscription reads here. */
static void visit_topics(const struct sb_consumer *consumer, topic_visitor *visit, void *arg)
{
    const struct sb_expression *expression = consumer->entity->subscription.expression;
    const struct sb_map *by_name = &consumer->bus->topics->by_name;
    const char *name;

    if (sb_expression_is_open(expression)) {
        SB_MAP_EACH (entry, by_name)
            if (reads(consumer, sb_map_value(entry)))
                visit(arg, sb_map_value(entry));
        return;
    }
    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        const struct sb_bus_topic *topic = sb_map_get(by_name, name, strlen(name));

        if (topic && reads(consumer, topic))
            visit(arg, topic);
    }
}

struct announcement {
    const char *subchannel;
    const json_t *facts;
};

static void announce(void *arg, const struct sb_bus_topic *topic)
{
    const struct announcement *announcement = arg;

    sb_notice_post(announcement->subchannel, topic->entity->name,
                   json_deep_copy(announcement->facts));
}

static void announce_on_topics(struct sb_consumer *consumer, const char *subchannel,
                               const json_t *facts)
{
    if (sb_directory_is_watched(&consumer->bus->directory, subchannel))
        visit_topics(consumer, announce, &(struct announcement){subchannel, facts});
}

static struct standing *standing_with(struct sb_family *family, const char *topic)
{
    struct standing *standing = sb_map_get(&family->announced->topics, topic, strlen(topic));

    if (!standing) {
        standing = SB_NEW(struct standing);
        sb_text_copy(standing->topic, sizeof standing->topic, sb_bytes_of(topic));
        sb_map_put(&family->announced->topics, topic, strlen(topic), standing);
    }
    return standing;
}

static void mark_affected(void *family, const struct sb_bus_topic *topic)
{
    standing_with(family, topic->entity->name)->is_affected = true;
}

static bool is_affected(const struct sb_reader *reader, enum sb_health state)
{
    switch (state) {
    case SB_RETRYING:
        return reader->backoff->failures > 0;
    case SB_STALLED:
        return reader->inflight.count > 0;
    case SB_DROPPING:
        return reader->unannounced.dropped > 0;
    case SB_DEAD_LETTERING:
        return reader->unannounced.dead_lettered > 0;
    default:
        return (state == SB_LAGGING || state >= SB_PAUSED) && sb_family_backlog(reader) > 0;
    }
}

static void gather(struct sb_reader *reader, enum sb_health state)
{
    const struct sb_bus_topic *topic = reader->channel->topic;
    struct sb_family *family = reader->consumer->family;

    if (!is_spoken_of(topic))
        return;

    const char *name = topic->entity->name;
    bool affected = is_affected(reader, state);
    if (!affected && !reader->unannounced.dead_lettered && !reader->unannounced.dropped &&
        !sb_map_get(&family->announced->topics, name, strlen(name)))
        return;

    struct standing *standing = standing_with(family, name);
    standing->is_affected |= affected;
    standing->queued += sb_family_backlog(reader);
    standing->age = SB_MAX(standing->age, sb_reader_age(reader, sb_wall_time()));
    standing->dead_lettered.unpublished += reader->unannounced.dead_lettered;
    standing->dropped.unpublished += reader->unannounced.dropped;
    reader->unannounced.dead_lettered = reader->unannounced.dropped = 0;
}

static json_t *describe(const struct review *review, const struct standing *standing,
                        const char *state, bool with_error)
{
    return json_pack("{ss ss ss sI sI ss*}", "kind", sb_consumer_noun(review->head), "name",
                     review->head->entity->name, "state", state, "queued",
                     (json_int_t)standing->queued, "oldest_seconds",
                     (json_int_t)(standing->age / SB_SECOND), "error",
                     with_error ? review->facts.last_error : NULL);
}

static void publish_count(const struct review *review, struct standing *standing,
                          struct loss_count *count)
{
    bool is_dead = count == &standing->dead_lettered;

    if (!count->unpublished || review->now < count->quiet_until)
        return;

    json_t *facts = describe(review, standing, is_dead ? "dead-letter" : "drop", is_dead);
    json_object_set_new(facts, "count", json_integer((json_int_t)count->unpublished));
    sb_notice_post(SB_STATUS_TOPIC, standing->topic, facts);
    *count = (struct loss_count){.quiet_until = review->now + COUNT_INTERVAL};
}

/* One topic's subscribers are not told the names of other topics. */
static const char *unless_another(const char *topic, const struct standing *standing)
{
    return topic && strcmp(topic, standing->topic) != 0 ? "" : topic;
}

static void publish_state(const struct review *review, struct standing *standing)
{
    json_t *event = describe(review, standing, sb_health_names[review->state],
                             review->state != SB_HEALTHY && review->head->failing);
    struct sb_health_facts facts = review->facts;
    struct sb_buf reason = {0};

    facts.missing_topic = unless_another(facts.missing_topic, standing);
    facts.denied_topic = unless_another(facts.denied_topic, standing);
    sb_family_judge(review->head->family, &facts, review->now, &reason);
    if (reason.len)
        json_object_set_new(event, "reason", json_string(sb_buf_text(&reason)));
    sb_buf_free(&reason);
    sb_notice_post(SB_STATUS_TOPIC, standing->topic, event);
    standing->published = review->state;
}

/* Returns whether the standing is still needed. */
static bool publish(const struct review *review, struct standing *standing, bool may_change)
{
    publish_count(review, standing, &standing->dead_lettered);
    publish_count(review, standing, &standing->dropped);
    if (may_change && standing->published != review->state &&
        (standing->is_affected || standing->published != SB_HEALTHY))
        publish_state(review, standing);
    standing->is_affected = false;
    standing->queued = 0;
    standing->age = 0;
    return standing->published != SB_HEALTHY || review->now < standing->dead_lettered.quiet_until ||
           review->now < standing->dropped.quiet_until;
}

static void mark_lost_topic(struct sb_family *family, const char *topic)
{
    if (topic) /* A wildcard that is denied everything names none. */
        standing_with(family, topic[0] ? topic : SB_NODE_ITSELF)->is_affected = true;
}

static void publish_changes(struct sb_family *family, struct review *review)
{
    review->state = sb_family_judge(family, &review->facts, review->now, NULL);

    bool may_change =
        sb_health_damp(&family->announced->damper, review->state, review->now) == review->state;
    if (review->head->kind == SB_CONSUMER_TABLE && sb_consumer_is_halted(review->head))
        visit_topics(review->head, mark_affected, family);
    mark_lost_topic(family, review->facts.missing_topic);
    mark_lost_topic(family, review->facts.denied_topic);
    SB_LIST_EACH (member, &family->members) {
        SB_LIST_EACH (link, &sb_family_member(member)->readers)
            gather(SB_OWNER(link, struct sb_reader, in_consumer), review->state);
    }
    SB_MAP_EACH (entry, &family->announced->topics) {
        struct standing *standing = sb_map_value(entry);

        if (!publish(review, standing, may_change))
            free(sb_map_remove(&family->announced->topics, standing->topic,
                               strlen(standing->topic)));
    }
}

static void pass_on_report(struct sb_consumer *consumer)
{
    json_t *facts = json_pack("{ss ss ss ss}", "kind", "subscriber", "name", consumer->entity->name,
                              "state", consumer->controls->reported.state, "detail",
                              consumer->controls->reported.detail);

    announce_on_topics(consumer, SB_STATUS_TOPIC, facts);
    json_decref(facts);
}

static void forget_topics(struct sb_family *family)
{
    SB_MAP_EACH (entry, &family->announced->topics)
        free(sb_map_value(entry));
    sb_map_free(&family->announced->topics);
}

void sb_announce_forget(struct sb_family *family)
{
    if (family->announced)
        forget_topics(family);
    free(family->announced);
}

/* The state is observed even with nobody listening, since status needs its history too. */
void sb_announce_changes(struct sb_bus *bus)
{
    bool watched = sb_directory_is_watched(&bus->directory, SB_STATUS_TOPIC);

    sb_families_collect(bus, sb_announce_forget);
    SB_MAP_EACH (entry, &bus->families->by_id) {
        struct sb_family *family = sb_map_value(entry);
        struct review review = {.head = sb_family_head(family)};
        struct sb_counters counters;

        if (!review.head)
            continue;
        if (!family->announced)
            family->announced = SB_NEW(struct sb_announced);
        sb_family_measure(review.head, &counters, &review.facts);
        review.now = sb_steady_time();
        if (watched)
            publish_changes(family, &review);
        else /* Whoever comes to listen is then told of all that is wrong. */
            forget_topics(family);
        if (watched && sb_controls_take_report(review.head))
            pass_on_report(review.head);
    }
}

void sb_announce_command(struct sb_consumer *consumer, const struct sb_control_command *order)
{
    static const char *const names[] = {"pause", "resume", "rate", "seek"};
    json_t *facts = json_pack("{ss ss ss}", "command", names[order->kind], "subscription",
                              consumer->entity->name, "by", order->by);
    char time[SB_TIME_TEXT];

    if (order->kind == SB_CONTROL_COMMAND_RATE)
        json_object_set_new(facts, "events_per_hour", json_integer((json_int_t)order->rate));
    if (order->kind == SB_CONTROL_COMMAND_SEEK)
        json_object_set_new(facts, "since", json_string(sb_time_format(order->since, time)));
    announce_on_topics(consumer, SB_CONTROL_TOPIC, facts);
    json_decref(facts);
}
