#include "bus/report.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/quota.h"
#include "bus/room.h"

const char *const sb_health_names[] = {"healthy", "retrying", "paused", "suspended", NULL};

void sb_report_free(struct sb_report *report)
{
    free(report->topics);
    free(report->subscriptions);
    free(report->links);
    for (size_t i = 0; i < report->meter_count; i++)
        free(report->meters[i].channels);
    free(report->meters);
    *report = (struct sb_report){0};
}

static void add_topic(struct sb_report *out, const struct sb_bus *bus,
                      const struct sb_bus_topic *topic)
{
    if (!topic || !topic->entity || topic->heir || topic->id == SB_STRAYS)
        return;
    if (topic->entity->name[0] == '_' && topic->channels.count == 0)
        return;

    struct sb_topic_report report = {.id = topic->id,
                                     .accepted = topic->account->accepted,
                                     .unmatched = topic->account->unmatched,
                                     .refused = topic->account->refused,
                                     .used = topic->stored,
                                     .pinned = sb_room_backlog(bus, sb_room_topic_scope(topic)),
                                     .quota = sb_quota_limit(bus, topic)};
    memcpy(report.name, topic->entity->name, sizeof report.name);
    SB_LIST_EACH (link, &topic->inherited) {
        const struct sb_account *account = SB_OWNER(link, struct sb_bus_topic, in_heir)->account;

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

static int64_t next_attempt(const struct sb_feed *feed)
{
    int64_t at = SB_MAX(sb_timer_pending(feed->timer) ? feed->wake_at : 0,
                        feed->rate ? feed->paced_until : 0);
    int64_t wait = at - sb_steady_time();

    return wait > 0 && !feed->paused ? sb_wall_time() + wait : 0;
}

static void add_subscription(struct sb_report *out, const struct sb_feed *feed)
{
    if (!feed || (feed->kind != SB_FEED_LINK && !sb_feed_delivers_here(feed)))
        return;

    struct sb_subscription_report report = {.id = feed->entity->id,
                                            .counters = feed->counters,
                                            .rate = feed->rate,
                                            .reported = feed->reported};
    memcpy(report.name, feed->entity->name, sizeof report.name);
    memcpy(report.last_error, feed->last_error, sizeof report.last_error);
    SB_LIST_EACH (link, &feed->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_feed);

        report.counters.queued += reader->end - reader->cursor;
        if (reader->replays && !sb_reader_catches_up(reader))
            report.replaying += reader->end - reader->cursor;
        report.dead_letters += sb_reader_waiting(reader);
        report.oldest = SB_MAX(report.oldest, sb_reader_age(reader, sb_wall_time()));
        if (reader->failures)
            report.health = SB_RETRYING;
    }
    if (report.counters.queued)
        report.next_attempt = next_attempt(feed);
    if (feed->paused)
        report.health = SB_PAUSED;
    if (feed->entity->subscription.suspended)
        report.health = SB_SUSPENDED;
    if (feed->kind == SB_FEED_LINK)
        SB_PUSH(out->links, out->link_count, report);
    else
        SB_PUSH(out->subscriptions, out->subscription_count, report);
}

static void add_tier(struct sb_report *out, const struct sb_bus *bus, enum sb_tier_kind tier)
{
    struct sb_error err;

    out->tiers[tier].available = sb_keeper_check(bus->keepers[tier], &err) == SB_OK;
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
    uint64_t overhead = sb_room_on_disk(bus, bus->overhead);

    *out = (struct sb_report){.disk_used = sb_room_on_disk(bus, bus->stored) + overhead,
                              .disk_limit = bus->disk_limit + overhead};
    for (int tier = 0; tier < SB_TIERS; tier++)
        add_tier(out, bus, tier);
    if (only) {
        add_topic(out, bus, sb_map_get(&bus->topics, &only, sizeof only));
        add_subscription(out, sb_map_get(&bus->feeds, &only, sizeof only));
        return;
    }
    out->disk_pinned = sb_room_backlog(bus, sb_room_disk_scope(bus, NULL));
    SB_MAP_EACH (entry, &bus->topics)
        add_topic(out, bus, sb_map_value(entry));
    SB_MAP_EACH (entry, &bus->feeds)
        add_subscription(out, sb_map_value(entry));
    if (out->topic_count)
        qsort(out->topics, out->topic_count, sizeof *out->topics, topics_by_name);
    if (out->subscription_count)
        qsort(out->subscriptions, out->subscription_count, sizeof *out->subscriptions,
              subscriptions_by_name);
    if (out->link_count)
        qsort(out->links, out->link_count, sizeof *out->links, subscriptions_by_name);
    sb_metering_report(bus, out);
}
