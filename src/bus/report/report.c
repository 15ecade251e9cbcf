#include "bus/report/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/metering.h"
#include "bus/queue/family.h"
#include "bus/queue/replay.h"
#include "bus/report/measure.h"
#include "bus/space/disk_limit.h"
#include "bus/space/eviction.h"
#include "bus/space/quota.h"
#include "routing/model/fallback.h"

enum { SHARES_REPORTED = 100 };

void sb_report_free(struct sb_report *report)
{
    for (size_t i = 0; i < report->topic_count; i++)
        free(report->topics[i].rules);
    free(report->topics);
    free(report->subscriptions);
    free(report->predecessors);
    free(report->links);
    for (size_t i = 0; i < report->meter_count; i++)
        free(report->meters[i].channels);
    free(report->meters);
    *report = (struct sb_report){0};
}

static void add_rules(struct sb_topic_report *report, const struct sb_route *route)
{
    const struct sb_rules *rules = &route->topic->topic.rules;

    for (size_t i = 0; i < rules->count; i++) {
        struct sb_rule_report rule;

        memcpy(rule.name, rules->items[i].name, sizeof rule.name);
        for (int counter = 0; counter < SB_RULE_COUNTERS; counter++)
            rule.counts[counter] = route->rule_accounts[i].counters->values[counter];
        SB_PUSH(report->rules, report->rule_count, rule);
    }
}

static void add_counters(struct sb_topic_report *report, const struct sb_account *account)
{
    report->accepted += account->accepted;
    report->unmatched += account->unmatched;
    report->refused += account->refused;
    report->dropped += account->dropped;
    report->throttled += account->throttled;
    report->routed += account->routed;
    report->summaries += account->summaries;
}

static void add_topic(struct sb_report *out, const struct sb_bus *bus,
                      const struct sb_bus_topic *topic)
{
    if (!topic || !topic->entity || topic->takeover.adopter || topic->id == SB_UPLINK_DEAD_LETTERS)
        return;
    if (topic->entity->name[0] == '_' && topic->channels.count == 0)
        return;

    struct sb_topic_report report = {.id = topic->id,
                                     .used = topic->stored,
                                     .pinned = sb_space_backlog(bus, sb_space_topic_scope(topic)),
                                     .quota = sb_quota_limit(bus, topic),
                                     .is_full = sb_quota_is_full(topic),
                                     .is_limited_by_disk = sb_quota_is_limited_by_disk(bus, topic)};
    memcpy(report.name, topic->entity->name, sizeof report.name);
    add_counters(&report, topic->account);
    SB_LIST_EACH (link, &topic->takeover.inherited)
        add_counters(&report, SB_OWNER(link, struct sb_bus_topic, takeover.in_adopter)->account);
    if (topic->route)
        add_rules(&report, topic->route);
    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        report.tiers[channel->tier].events += channel->extent.next - channel->extent.first;
        report.tiers[channel->tier].bytes += channel->extent.bytes;
    }
    SB_PUSH(out->topics, out->topic_count, report);
}

static int64_t next_attempt(const struct sb_consumer *consumer)
{
    int64_t at = SB_MAX(sb_timer_pending(consumer->backoff->timer) ? consumer->backoff->wake_at : 0,
                        consumer->rate_limit->rate ? consumer->rate_limit->next_send_at : 0);
    int64_t wait = at - sb_steady_time();

    return wait > 0 && !consumer->controls->paused ? sb_wall_time() + wait : 0;
}

static void add_member(struct sb_subscription_report *report, const struct sb_consumer *member)
{
    bool has_backlog = false;

    SB_LIST_EACH (link, &member->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        has_backlog |= reader->cursor < reader->end;
    }
    report->replaying += sb_replay_left(member);

    int64_t at = has_backlog ? next_attempt(member) : 0;
    if (at && (!report->next_attempt || at < report->next_attempt))
        report->next_attempt = at;
}

static void add_url_in_use(struct sb_subscription_report *report,
                           const struct sb_consumer *consumer)
{
    const struct sb_subscription *to = &consumer->entity->subscription;
    struct sb_buf url = {0};

    if (!sb_fallback_count(to))
        return;
    report->fallback = consumer->sending->receiver.url.in_use;
    sb_endpoint_mask(&url, sb_fallback_url(to, report->fallback));
    sb_text_summary(report->url_in_use, sizeof report->url_in_use, sb_buf_bytes(&url));
    sb_buf_free(&url);
}

static struct sb_subscription_report describe(const struct sb_consumer *consumer)
{
    struct sb_subscription_report report = {.id = consumer->entity->id,
                                            .rate = consumer->rate_limit->rate,
                                            .reported = consumer->controls->reported};
    struct sb_health_facts facts;
    struct sb_buf reason = {0};

    memcpy(report.name, consumer->entity->name, sizeof report.name);
    sb_family_measure(consumer, &report.counters, &facts);
    report.dead_letters = facts.dead_letters;
    report.oldest = facts.oldest;
    add_url_in_use(&report, consumer);
    if (facts.last_error)
        sb_text_summary(report.last_error, sizeof report.last_error, sb_bytes_of(facts.last_error));
    report.health = sb_family_judge(consumer->family, &facts, sb_steady_time(), &reason);
    sb_text_summary(report.reason, sizeof report.reason, sb_bytes_of(sb_buf_text(&reason)));
    sb_buf_free(&reason);
    SB_LIST_EACH (link, &consumer->family->members)
        if (sb_family_includes(consumer, sb_family_member(link)))
            add_member(&report, sb_family_member(link));
    return report;
}

/* With `apart`, a consumer that another includes is listed among the predecessors, so that sums
 * count each event once. */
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
    out->tiers[tier].bytes = bus->channels->stored[tier];
    SB_MAP_EACH (entry, &bus->channels->by_key[tier]) {
        const struct sb_channel *channel = sb_map_value(entry);

        out->tiers[tier].events += channel->extent.next - channel->extent.first;
    }
}

static void add_to(struct sb_share_report *sum, const struct sb_flow *flow)
{
    sum->share += flow->share;
    sum->used += flow->load.drain;
    sum->arriving += flow->load.arrival;
    sum->backlog += flow->load.backlog;
    sum->age = SB_MAX(sum->age, flow->load.age);
}

static int largest_first(const void *a, const void *b)
{
    const struct sb_share_report *left = a, *right = b;

    return (left->share < right->share) - (left->share > right->share);
}

static void report_meter(struct sb_report *out, const struct sb_meter *meter, const char *link)
{
    struct sb_meter_report report = {.budget = meter->budget,
                                     .used = meter->used,
                                     .cause = meter->cause,
                                     .reason = meter->reason,
                                     .since_division = sb_steady_time() - meter->divided_at};

    sb_text_copy(report.link, sizeof report.link, sb_bytes_of(link));
    memcpy(report.divisions, meter->divisions, sizeof report.divisions);
    for (int tier = 0; tier < SB_TIERS; tier++)
        report.tiers[tier].tier = tier;
    SB_LIST_EACH (item, &meter->flows) {
        struct sb_flow *flow = SB_OWNER(item, struct sb_flow, link);
        const struct sb_channel *channel = link[0] ? SB_OWNER(flow, struct sb_reader, flow)->channel
                                                   : SB_OWNER(flow, struct sb_channel, flow);
        const struct sb_route *route = channel->topic->route;
        struct sb_share_report share = {.tier = flow->load.tier, .priority = flow->load.priority};

        sb_text_copy(share.topic, sizeof share.topic,
                     sb_bytes_of(route ? route->topic->name : link));
        add_to(&share, flow);
        add_to(&report.tiers[share.tier], flow);
        SB_PUSH(report.channels, report.channel_count, share);
    }
    if (report.channel_count)
        qsort(report.channels, report.channel_count, sizeof *report.channels, largest_first);
    report.channel_count = SB_MIN(report.channel_count, SHARES_REPORTED);
    SB_PUSH(out->meters, out->meter_count, report);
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
    uint64_t overhead = sb_disk_overhead(bus), setting = bus->disk_limit->setting;

    *out = (struct sb_report){
        .disk_used = sb_sum_on_disk(bus, bus->channels->stored) + overhead,
        .disk_limit = SB_MIN(bus->disk_limit->bytes + overhead, setting ? setting : UINT64_MAX)};
    for (int tier = 0; tier < SB_TIERS; tier++)
        add_tier(out, bus, tier);
    if (only) {
        add_topic(out, bus, sb_topic_find(bus, only));
        add_subscription(out, sb_consumer_find(bus, only), false);
        return;
    }
    out->disk_pinned = sb_space_backlog(bus, sb_space_disk_scope(bus, NULL));
    SB_MAP_EACH (entry, &bus->topics->by_id)
        add_topic(out, bus, sb_map_value(entry));
    SB_MAP_EACH (entry, &bus->consumers->by_id)
        add_subscription(out, sb_map_value(entry), true);
    if (out->topic_count)
        qsort(out->topics, out->topic_count, sizeof *out->topics, topics_by_name);
    if (out->subscription_count)
        qsort(out->subscriptions, out->subscription_count, sizeof *out->subscriptions,
              subscriptions_by_name);
    if (out->link_count)
        qsort(out->links, out->link_count, sizeof *out->links, subscriptions_by_name);
    report_meter(out, bus->meter, "");
    for (size_t i = 0; i < out->link_count; i++)
        report_meter(out, sb_consumer_find(bus, out->links[i].id)->meter, out->links[i].name);
}
