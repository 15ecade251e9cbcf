#include "bus/report/report.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/admit/quota.h"
#include "bus/dispatch/family.h"
#include "bus/queue/eviction.h"

void sb_report_free(struct sb_report *report)
{
    free(report->topics);
    free(report->subscriptions);
    free(report->predecessors);
    free(report->links);
    for (size_t i = 0; i < report->meter_count; i++)
        free(report->meters[i].channels);
    free(report->meters);
    *report = (struct sb_report){0};
}

static void add_topic(struct sb_report *out, const struct sb_bus *bus,
                      const struct sb_bus_topic *topic)
{
    if (!topic || !topic->entity || topic->adopter || topic->id == SB_UPLINK_DEAD_LETTERS)
        return;
    if (topic->entity->name[0] == '_' && topic->channels.count == 0)
        return;

    struct sb_topic_report report = {.id = topic->id,
                                     .accepted = topic->account->accepted,
                                     .unmatched = topic->account->unmatched,
                                     .refused = topic->account->refused,
                                     .used = topic->stored,
                                     .pinned = sb_space_backlog(bus, sb_space_topic_scope(topic)),
                                     .quota = sb_quota_limit(bus, topic)};
    memcpy(report.name, topic->entity->name, sizeof report.name);
    SB_LIST_EACH (link, &topic->inherited) {
        const struct sb_account *account = SB_OWNER(link, struct sb_bus_topic, in_adopter)->account;

        report.accepted += account->accepted;
        report.unmatched += account->unmatched;
        report.refused += account->refused;
    }
    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        report.tiers[channel->tier].events += channel->extent.next - channel->extent.first;
        report.tiers[channel->tier].bytes += channel->extent.bytes;
    }
    SB_PUSH(out->topics, out->topic_count, report);
}

static int64_t next_attempt(const struct sb_consumer *consumer)
{
    int64_t at = SB_MAX(sb_timer_pending(consumer->timer) ? consumer->wake_at : 0,
                        consumer->rate ? consumer->paced_until : 0);
    int64_t wait = at - sb_steady_time();

    return wait > 0 && !consumer->paused ? sb_wall_time() + wait : 0;
}

static void add_member(struct sb_subscription_report *report, const struct sb_consumer *member)
{
    bool has_backlog = false;

    SB_LIST_EACH (link, &member->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        has_backlog |= reader->cursor < reader->end;
        if (reader->replays && !reader->catches_up)
            report->replaying += reader->end - reader->cursor;
    }

    int64_t at = has_backlog ? next_attempt(member) : 0;
    if (at && (!report->next_attempt || at < report->next_attempt))
        report->next_attempt = at;
}

static struct sb_subscription_report describe(const struct sb_consumer *consumer)
{
    struct sb_subscription_report report = {
        .id = consumer->entity->id, .rate = consumer->rate, .reported = consumer->reported};
    struct sb_health_facts facts;
    struct sb_buf reason = {0};

    memcpy(report.name, consumer->entity->name, sizeof report.name);
    sb_family_measure(consumer, &report.counters, &facts);
    report.dead_letters = facts.dead_letters;
    report.oldest = facts.oldest;
    if (facts.last_error)
        sb_text_summary(report.last_error, sizeof report.last_error, sb_bytes_of(facts.last_error));
    report.health = sb_health_judge(&consumer->family->history, &facts, sb_steady_time(), &reason);
    sb_text_summary(report.reason, sizeof report.reason, sb_bytes_of(sb_buf_text(&reason)));
    sb_buf_free(&reason);
    SB_LIST_EACH (link, &consumer->family->members)
        if (sb_family_includes(consumer, sb_family_member(link)))
            add_member(&report, sb_family_member(link));
    return report;
}

/* `apart` lists it apart if another includes it, so that sums count each event once. */
static void add_subscription(struct sb_report *out, const struct sb_consumer *consumer, bool apart)
{
    if (!consumer || (consumer->kind != SB_CONSUMER_LINK && !sb_consumer_delivers_here(consumer)))
        return;

    struct sb_subscription_report report = describe(consumer);
    if (consumer->kind == SB_CONSUMER_LINK)
        SB_PUSH(out->links, out->link_count, report);
    else if (apart && sb_family_head(consumer->family) != consumer)
        SB_PUSH(out->predecessors, out->predecessor_count, report);
    else
        SB_PUSH(out->subscriptions, out->subscription_count, report);
}

static void add_tier(struct sb_report *out, const struct sb_bus *bus, enum sb_tier_kind tier)
{
    struct sb_error err;

    out->tiers[tier].available = sb_tier_writer_check(bus->tier_writers[tier], &err) == SB_OK;
    if (!out->tiers[tier].available)
        sb_text_summary(out->tiers[tier].error, sizeof out->tiers[tier].error,
                        sb_bytes_of(err.text));
    out->tiers[tier].damage = sb_damage_so_far(tier);
    out->tiers[tier].bytes = bus->stored[tier];
    SB_MAP_EACH (entry, &bus->channels[tier]) {
        const struct sb_channel *channel = sb_map_value(entry);

        out->tiers[tier].events += channel->extent.next - channel->extent.first;
    }
}

static int topics_by_name(const void *a, const void *b)
{
    return strcmp(((const struct sb_topic_report *)a)->name,
                  ((const struct sb_topic_report *)b)->name);
}

static int subscriptions_by_name(const void *a, const void *b)
{
    return strcmp(((const struct sb_subscription_report *)a)->name,
                  ((const struct sb_subscription_report *)b)->name);
}

void sb_report_make(const struct sb_bus *bus, uint64_t only, struct sb_report *out)
{
    uint64_t overhead = sb_space_on_disk(bus, bus->overhead);

    *out = (struct sb_report){.disk_used = sb_space_on_disk(bus, bus->stored) + overhead,
                              .disk_limit = bus->disk_limit + overhead};
    for (int tier = 0; tier < SB_TIERS; tier++)
        add_tier(out, bus, tier);
    if (only) {
        add_topic(out, bus, sb_map_get(&bus->topics, &only, sizeof only));
        add_subscription(out, sb_map_get(&bus->consumers, &only, sizeof only), false);
        return;
    }
    out->disk_pinned = sb_space_backlog(bus, sb_space_disk_scope(bus, NULL));
    SB_MAP_EACH (entry, &bus->topics)
        add_topic(out, bus, sb_map_value(entry));
    SB_MAP_EACH (entry, &bus->consumers)
        add_subscription(out, sb_map_value(entry), true);
    if (out->topic_count)
        qsort(out->topics, out->topic_count, sizeof *out->topics, topics_by_name);
    if (out->subscription_count)
        qsort(out->subscriptions, out->subscription_count, sizeof *out->subscriptions,
              subscriptions_by_name);
    if (out->link_count)
        qsort(out->links, out->link_count, sizeof *out->links, subscriptions_by_name);
    sb_metering_report(bus, out);
}
