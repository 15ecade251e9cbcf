/* space_checks.c - finds the storage that is unavailable, filling or full, and names the limit. */
#include "api/fleet/checks.h"
#include "base/units.h"

#define DISK_REMEDY "clear the backlog, free some space, or raise disk-limit"
#define QUOTA_REMEDY "clear the topic's backlog, or raise its quota"

/* Delivered events are evicted as needed, so only the pinned ones count. */
static bool is_filling(uint64_t pinned, uint64_t limit)
{
    return pinned > limit / 4 * 3;
}

static const char *extent(bool is_full)
{
    return is_full ? "have reached" : "take over three quarters of";
}

static bool check_tiers(const struct sb_report *report, struct sb_node_problems *out)
{
    bool has_all = true;

    for (int tier = 0; tier < SB_TIERS; tier++) {
        has_all &= report->tiers[tier].available;
        if (!report->tiers[tier].available)
            sb_node_problems_add(
                out,
                SB_CRITICAL_PROBLEM("tier", sb_tier_names[tier], "repair its disk or its database"),
                "the %s tier is unavailable: %s", sb_tier_names[tier], report->tiers[tier].error);
    }
    return has_all;
}

static void check_topic(const struct sb_topic_report *topic, struct sb_node_problems *out)
{
    char size[SB_UNIT_TEXT];

    if (!topic->is_full && !is_filling(topic->pinned, topic->quota))
        return;
    if (topic->is_limited_by_disk)
        sb_node_problems_add(
            out,
            (struct sb_problem_text){"disk", topic->name, DISK_REMEDY, "disk-limit",
                                     topic->is_full},
            "the disk is short of space for topic \"%s\": undelivered and held events %s the "
            "topic's share",
            topic->name, extent(topic->is_full));
    else
        sb_node_problems_add(
            out,
            (struct sb_problem_text){"quota", topic->name, QUOTA_REMEDY, "quota", topic->is_full},
            "topic \"%s\" is short of space: undelivered and held events %s its quota of %s",
            topic->name, extent(topic->is_full), sb_size_format(topic->quota, size));
}

void sb_check_space(const struct sb_api *api, const struct sb_report *report,
                    struct sb_node_problems *out)
{
    char size[SB_UNIT_TEXT];
    struct sb_error unready;
    bool refuses =
        check_tiers(report, out) && sb_bus_check_ready(api->setup.bus, &unready) != SB_OK;
    bool disk_is_filling = is_filling(report->disk_pinned, report->disk_limit);

    if (disk_is_filling)
        sb_node_problems_add(
            out, (struct sb_problem_text){"disk", NULL, DISK_REMEDY, "disk-limit", refuses},
            "the disk is short of space: undelivered and held events %s its limit of %s",
            extent(refuses), sb_size_format(report->disk_limit, size));
    else if (refuses)
        sb_node_problems_add(out,
                             SB_CRITICAL_PROBLEM("not-ready", NULL, "see its status and its log"),
                             "it refuses publishers: %s", unready.text);

    /* A topic is listed beside the disk only if it adds that events are being refused. */
    for (size_t i = 0; i < report->topic_count; i++)
        if (!disk_is_filling || (report->topics[i].is_full && !refuses))
            check_topic(&report->topics[i], out);
}
