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

/* A family's state on one topic. It is kept only while there is something to publish or to
 * remember. */
struct topic_state {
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
    struct sb_map topics; /* Each topic's state, by its name. */
};

/* One family's review. */
struct review {
    struct sb_consumer *head;
    struct sb_health_facts facts;
    enum sb_health state;
    int64_t now;
};

static bool is_announced(const struct sb_bus_topic *topic)
{
    return topic->entity && topic->entity->name[0] != '_';
}

static bool reads(const struct sb_consumer *consumer, const struct sb_bus_topic *topic)
{
    return is_announced(topic) && sb_topic_is_read_by(topic, consumer);
}

typedef void topic_visitor(void *arg, const struct sb_bus_topic *topic);

/* Visits the topics that a subscription reads here. */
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

static struct topic_state *topic_state_of(struct sb_family *family, const char *topic)
{
    struct topic_state *topic_state = sb_map_get(&family->announced->topics, topic, strlen(topic));

    if (!topic_state) {
        topic_state = SB_NEW(struct topic_state);
        sb_text_copy(topic_state->topic, sizeof topic_state->topic, sb_bytes_of(topic));
        sb_map_put(&family->announced->topics, topic, strlen(topic), topic_state);
    }
    return topic_state;
}

static void mark_affected(void *family, const struct sb_bus_topic *topic)
{
    topic_state_of(family, topic->entity->name)->is_affected = true;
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

    if (!is_announced(topic))
        return;

    const char *name = topic->entity->name;
    bool affected = is_affected(reader, state);
    if (!affected && !reader->unannounced.dead_lettered && !reader->unannounced.dropped &&
        !sb_map_get(&family->announced->topics, name, strlen(name)))
        return;

    struct topic_state *topic_state = topic_state_of(family, name);
    topic_state->is_affected |= affected;
    topic_state->queued += sb_family_backlog(reader);
    topic_state->age = SB_MAX(topic_state->age, sb_reader_age(reader, sb_wall_time()));
    topic_state->dead_lettered.unpublished += reader->unannounced.dead_lettered;
    topic_state->dropped.unpublished += reader->unannounced.dropped;
    sb_reader_mark_announced(reader);
}

static json_t *describe(const struct review *review, const struct topic_state *topic_state,
                        const char *state, bool with_error)
{
    return json_pack("{ss ss ss sI sI ss*}", "kind", sb_consumer_noun(review->head), "name",
                     review->head->entity->name, "state", state, "queued",
                     (json_int_t)topic_state->queued, "oldest_seconds",
                     (json_int_t)(topic_state->age / SB_SECOND), "error",
                     with_error ? review->facts.last_error : NULL);
}

static void publish_count(const struct review *review, struct topic_state *topic_state,
                          struct loss_count *count)
{
    bool is_dead = count == &topic_state->dead_lettered;

    if (!count->unpublished || review->now < count->quiet_until)
        return;

    json_t *facts = describe(review, topic_state, is_dead ? "dead-letter" : "drop", is_dead);
    json_object_set_new(facts, "count", json_integer((json_int_t)count->unpublished));
    sb_notice_post(SB_STATUS_TOPIC, topic_state->topic, facts);
    *count = (struct loss_count){.quiet_until = review->now + COUNT_INTERVAL};
}

/* One topic's subscribers are not told the names of other topics. */
static const char *unless_another(const char *topic, const struct topic_state *topic_state)
{
    return topic && strcmp(topic, topic_state->topic) != 0 ? "" : topic;
}

static void publish_state(const struct review *review, struct topic_state *topic_state)
{
    json_t *event = describe(review, topic_state, sb_health_names[review->state],
                             review->state != SB_HEALTHY && review->head->failing);
    struct sb_health_facts facts = review->facts;
    struct sb_buf reason = {0};

    facts.missing_topic = unless_another(facts.missing_topic, topic_state);
    facts.denied_topic = unless_another(facts.denied_topic, topic_state);
    sb_family_judge(review->head->family, &facts, review->now, &reason);
    if (reason.len)
        json_object_set_new(event, "reason", json_string(sb_buf_text(&reason)));
    sb_buf_free(&reason);
    sb_notice_post(SB_STATUS_TOPIC, topic_state->topic, event);
    topic_state->published = review->state;
}

/* Returns whether the topic's state is still needed. */
static bool publish(const struct review *review, struct topic_state *topic_state, bool may_change)
{
    publish_count(review, topic_state, &topic_state->dead_lettered);
    publish_count(review, topic_state, &topic_state->dropped);
    if (may_change && topic_state->published != review->state &&
        (topic_state->is_affected || topic_state->published != SB_HEALTHY))
        publish_state(review, topic_state);
    topic_state->is_affected = false;
    topic_state->queued = 0;
    topic_state->age = 0;
    return topic_state->published != SB_HEALTHY ||
           review->now < topic_state->dead_lettered.quiet_until ||
           review->now < topic_state->dropped.quiet_until;
}

static void mark_lost_topic(struct sb_family *family, const char *topic)
{
    if (topic) /* A wildcard that is denied everything names none. */
        topic_state_of(family, topic[0] ? topic : SB_NODE_ITSELF)->is_affected = true;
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
        struct topic_state *topic_state = sb_map_value(entry);

        if (!publish(review, topic_state, may_change))
            free(sb_map_remove(&family->announced->topics, topic_state->topic,
                               strlen(topic_state->topic)));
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
        else /* A later listener is then told of all that is wrong. */
            forget_topics(family);
        if (watched && sb_controls_take_report(review.head))
            pass_on_report(review.head);
    }
}

void sb_announce_command(struct sb_consumer *consumer, const struct sb_control_command *command)
{
    static const char *const names[] = {"pause", "resume", "rate", "seek"};
    json_t *facts = json_pack("{ss ss ss}", "command", names[command->kind], "subscription",
                              consumer->entity->name, "by", command->by);
    char time[SB_TIME_TEXT];

    if (command->kind == SB_CONTROL_COMMAND_RATE)
        json_object_set_new(facts, "events_per_hour", json_integer((json_int_t)command->rate));
    if (command->kind == SB_CONTROL_COMMAND_SEEK)
        json_object_set_new(facts, "since", json_string(sb_time_format(command->since, time)));
    if (command->kind == SB_CONTROL_COMMAND_SEEK && command->until < INT64_MAX)
        json_object_set_new(facts, "until", json_string(sb_time_format(command->until, time)));
    announce_on_topics(consumer, SB_CONTROL_TOPIC, facts);
    json_decref(facts);
}
