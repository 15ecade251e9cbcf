#include "bus/report/measure.h"

#include <string.h>

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pull_credit.h"
#include "routing/access/acl.h"
#include "routing/model/capability.h"
#include "routing/model/group.h"

static struct sb_health_history *history_of(struct sb_family *family)
{
    if (!family->health)
        family->health = SB_NEW(struct sb_health_history);
    return family->health;
}

/* Returns how many of the events that it has yet to read are its successor's. */
static uint64_t measure_readers(const struct sb_consumer *consumer, struct sb_counters *own,
                                struct sb_health_facts *facts)
{
    int64_t now = sb_wall_time();
    uint64_t foreign = 0;
    bool failing = false, awaits_answer = false;

    SB_LIST_EACH (link, &consumer->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);
        uint64_t backlog = sb_family_backlog(reader);

        own->queued += reader->end - reader->cursor;
        foreign += reader->end - reader->cursor - backlog;
        facts->dead_letters += sb_reader_dead_letters(reader);
        if (backlog)
            facts->oldest = SB_MAX(facts->oldest, sb_reader_age(reader, now));
        failing |= reader->backoff->failures > 0;
        awaits_answer |= reader->inflight.count > (reader->reading ? 1 : 0);
    }
    if (awaits_answer && sb_consumer_is_pushed(consumer))
        facts->unanswered =
            SB_MAX(facts->unanswered,
                   sb_steady_time() - consumer->sending->pooled.waiting_for_answer_since);

    /* A link that works again has no more to say of the outage. */
    bool is_over = consumer->kind == SB_CONSUMER_LINK && consumer->is_retried && !failing;

    if (consumer->last_error[0] && !is_over && (failing || !facts->last_error))
        facts->last_error = consumer->last_error;
    facts->failing |= failing;
    return foreign;
}

static void note_halt(const struct sb_consumer *consumer, struct sb_health_facts *facts)
{
    facts->paused = consumer->controls->paused;
    facts->suspended = consumer->entity->subscription.suspended;
    facts->unsupported = sb_entity_unsupported(consumer->entity, SB_EVERYWHERE);
    if (!facts->unsupported)
        facts->unsupported = sb_entity_unsupported(consumer->entity, SB_AT_HOME);
}

static void measure_member(const struct sb_consumer *member, struct sb_counters *sum,
                           struct sb_health_facts *facts)
{
    struct sb_counters own = member->counters;
    uint64_t foreign = measure_readers(member, &own, facts);

    /* A predecessor also reads its successor's events, which must not be queued twice. So they
     * count as offered to it only once it has passed them. */
    foreign = SB_MIN(foreign, own.offered);
    own.offered -= foreign;
    own.queued -= foreign;
    own.unconfirmed = sb_custody_count(member);
    sb_counters_add(sum, &own);

    facts->linger = SB_MAX(facts->linger, member->sending->linger);
    facts->is_slow |= member->sending->pooled.speed == SB_POOL_SLOW;
    if (own.queued && sb_consumer_is_halted(member) && !facts->paused && !facts->suspended) {
        note_halt(member, facts);
        facts->halted_predecessor = member->entity->name;
    }
}

/* With the home `origin`, an ACL that lists nodes only chooses where it runs. */
static void note_denial(const struct sb_consumer *consumer, const struct sb_bus_topic *topic,
                        const char *name, struct sb_health_facts *facts)
{
    const char *home = consumer->entity->subscription.home;
    const char *node = sb_group_named(home) ? home : consumer->bus->setup.node;
    bool admits_node = sb_acl_admits_node(&topic->entity->topic.subscribers, node);

    if (!admits_node && strcmp(home, SB_ORIGIN) == 0)
        return;
    facts->denied_topic = name;
    facts->denied_node = admits_node ? NULL : node;
}

/* A wildcard asks only for the topics that admit it, so it is denied only if none does. */
static void check_wildcard(const struct sb_consumer *consumer, struct sb_health_facts *facts)
{
    const struct sb_bus_topic *denied = NULL;

    SB_MAP_EACH (entry, &consumer->bus->topics->by_name) {
        const struct sb_bus_topic *topic = sb_map_value(entry);

        if (sb_topic_is_read_by(topic, consumer))
            return;
        if (sb_expression_covers(consumer->entity->subscription.expression, topic->entity->name))
            denied = topic;
    }
    if (denied)
        note_denial(consumer, denied, "", facts);
}

static void note_root_report(const struct sb_consumer *consumer, struct sb_health_facts *facts)
{
    enum sb_topic_problem problem = consumer->entity->topic_problem;

    if (problem == SB_TOPIC_MISSING && !facts->missing_topic)
        facts->missing_topic = "";
    if (problem > SB_TOPIC_MISSING && !facts->denied_topic) {
        facts->denied_topic = "";
        facts->denied_node = problem == SB_HOME_DENIED ? consumer->bus->setup.node : NULL;
    }
}

/* The root holds every topic. A child holds those that are named by the subscriptions homed there,
 * and relies on the root's report for the others. */
static void check_topics(const struct sb_consumer *consumer, struct sb_health_facts *facts)
{
    const struct sb_bus *bus = consumer->bus;
    const struct sb_subscription *spec = &consumer->entity->subscription;
    bool holds_named = !bus->setup.has_parent || strcmp(spec->home, SB_ORIGIN) != 0;
    const char *name;

    for (unsigned i = 0; (name = sb_expression_topic(spec->expression, i)); i++) {
        const struct sb_bus_topic *topic = sb_topic_named(bus, name);

        if (!sb_expression_covers(spec->expression, name)) /* It is named under a sub-channel. */
            continue;
        if (!topic && holds_named)
            facts->missing_topic = name;
        else if (topic && !sb_topic_is_read_by(topic, consumer))
            note_denial(consumer, topic, name, facts);
    }
    if (bus->setup.has_parent)
        note_root_report(consumer, facts);
    else if (sb_expression_is_open(spec->expression) && !consumer->readers.count &&
             !facts->denied_topic)
        check_wildcard(consumer, facts);
}

void sb_family_measure(const struct sb_consumer *consumer, struct sb_counters *counters,
                       struct sb_health_facts *facts)
{
    struct sb_family *family = consumer->family;
    bool is_head = sb_family_head(family) == consumer, is_link = consumer->kind == SB_CONSUMER_LINK;

    *counters = is_head ? family->retired : (struct sb_counters){0};
    *facts = (struct sb_health_facts){
        .is_link = is_link,
        .is_pulled = !is_link && !sb_consumer_is_pushed(consumer),
        .has_rate = consumer->rate_limit->rate > 0,
        .has_budget = (consumer->bus->meter->budget && sb_consumer_is_metered(consumer)) ||
                      (consumer->meter && consumer->meter->budget),
        .drop_cause = family->drop_cause};
    note_halt(consumer, facts);
    measure_member(consumer, counters, facts);
    SB_LIST_EACH (link, &family->members)
        if (is_head && sb_family_member(link) != consumer)
            measure_member(sb_family_member(link), counters, facts);
    if (!is_link && !consumer->entity->subscription.until)
        check_topics(consumer, facts);

    facts->queued = counters->queued;
    facts->dead_lettered = counters->dead_lettered;
    facts->dropped = counters->dropped;
    facts->settled =
        counters->delivered + counters->filtered + counters->dead_lettered + counters->dropped;
    if (is_head)
        sb_health_observe(history_of(family), facts, sb_steady_time());
}

enum sb_health sb_family_judge(struct sb_family *family, const struct sb_health_facts *facts,
                               int64_t now, struct sb_buf *reason)
{
    return sb_health_judge(history_of(family), facts, now, reason);
}
