/* queue_checks.c - finds the subscriptions and links that hold events up, and what limits them. */
#include <inttypes.h>
#include <stdio.h>

#include "api/fleet/checks.h"
#include "api/fleet/problems.h"
#include "base/clock.h"
#include "base/units.h"

/* A link is behind once its oldest event has waited this long. */
#define BEHIND_AGE (5 * SB_SECOND)

static const char *events_wait(uint64_t count)
{
    return count == 1 ? "event waits" : "events wait";
}

/* `link` is empty for the node's own meter. NULL unless the meter has a budget. */
static const struct sb_meter_report *find_budget(const struct sb_report *report, const char *link)
{
    for (size_t i = 0; i < report->meter_count; i++)
        if (strcmp(report->meters[i].link, link) == 0)
            return report->meters[i].budget ? &report->meters[i] : NULL;
    return NULL;
}

void sb_check_dead_letters(const struct sb_subscription_report *queue, struct sb_node_problems *out)
{
    if (queue->dead_letters)
        sb_node_problems_add(
            out,
            SB_WARNING_PROBLEM("dead-letters", queue->name,
                               "see why they were refused, then retry or drop them",
                               "dead-letters retry"),
            "\"%s\" has %" PRIu64 " dead letter%s", queue->name, queue->dead_letters,
            queue->dead_letters == 1 ? "" : "s");
}

/* Subscriptions */

struct verdict {
    const char *summary, *remedy, *fixes;
    bool is_critical;
};

/* The states that are left out have problems of another kind. */
static const struct verdict by_state[SB_NEEDS_UPGRADE + 1] = {
    [SB_LAGGING] = {"is falling behind", "speed up its receiver", "edit"},
    [SB_DROPPING] = {"is dropping events",
                     "speed up its receiver, or raise the limit that drops events", "edit", true},
    [SB_NO_TOPIC] = {"lacks a topic", "create the topic, or change the expression", "edit", true},
    [SB_DENIED] = {"is denied", "add its owner and its home to the topic's subscribers", "topics",
                   true},
    [SB_STALLED] = {"gets no answer", "find out why its receiver hangs", "test edit", true},
    [SB_RETRYING] = {"cannot deliver", "fix its receiver or its URL; a test shows each step",
                     "test edit", true},
    [SB_PAUSED] = {"is paused", "resume it", "resume"},
    [SB_SUSPENDED] = {"is suspended", "check its receiver, and reinstate it", "edit reinstate",
                      true}};

const char *sb_subscription_remedy(enum sb_health state)
{
    return by_state[state].remedy;
}

/* Whether the receiver's answer may be about an event, and not about the receiver. */
static bool may_blame_event(const char *error)
{
    static const char *const answers[] = {"HTTP 400", "HTTP 403", "HTTP 422", "HTTP 500"};

    for (size_t i = 0; i < SB_COUNT(answers); i++)
        if (strstr(error, answers[i]))
            return true;
    return false;
}

static struct verdict judge_subscription(const struct sb_report *report,
                                         const struct sb_subscription_report *queue)
{
    struct verdict verdict = by_state[queue->health];

    if (queue->health == SB_RETRYING && may_blame_event(queue->last_error))
        verdict.fixes = "test edit bury";
    if (queue->health == SB_LAGGING && queue->rate)
        return (struct verdict){verdict.summary, "raise its rate", "rate"};
    if (queue->health == SB_LAGGING && find_budget(report, ""))
        return (struct verdict){verdict.summary, "raise bandwidth, or speed up its receiver",
                                "bandwidth"};
    return verdict;
}

void sb_check_subscription(const struct sb_report *report,
                           const struct sb_subscription_report *queue, struct sb_node_problems *out)
{
    struct verdict verdict = judge_subscription(report, queue);
    uint64_t queued = queue->counters.queued;
    char waiting[48] = "";

    if (queued)
        snprintf(waiting, sizeof waiting, ", and %" PRIu64 " %s", queued, events_wait(queued));
    if (verdict.summary && (queue->health != SB_PAUSED || queued))
        sb_node_problems_add(out,
                             (struct sb_problem_text){"subscription", queue->name, verdict.remedy,
                                                      verdict.fixes, verdict.is_critical},
                             "subscription \"%s\" %s%s: %s", queue->name, verdict.summary, waiting,
                             queue->reason);
    sb_check_dead_letters(queue, out);
}

/* Links */

/* Of the link's budget and the node's, the one that is more used; or NULL if neither is set. */
static const struct sb_meter_report *find_bottleneck(const struct sb_report *report,
                                                     const char *link)
{
    const struct sb_meter_report *own = find_budget(report, link), *node = find_budget(report, "");

    if (!own || !node)
        return own ? own : node;
    return node->used / (double)node->budget > own->used / (double)own->budget ? node : own;
}

/* The problem is the child's, whichever end sends. */
static struct sb_problem_text explain_link(const struct sb_report *report,
                                           const struct sb_subscription_report *queue,
                                           struct sb_buf *cause)
{
    const struct sb_meter_report *meter = find_bottleneck(report, queue->name);
    bool is_up = queue->id == SB_UPLINK;
    char budget[SB_UNIT_TEXT], used[SB_UNIT_TEXT];

    if (queue->health == SB_RETRYING) {
        sb_buf_puts(cause, queue->reason);
        return SB_WARNING_PROBLEM("backlog", queue->name,
                                  "fix the cause at the other end; the link retries by itself");
    }
    if (!meter) {
        sb_buf_puts(cause, "no budget limits them, so the line is too slow or is catching up");
        return SB_WARNING_PROBLEM("backlog", queue->name,
                                  "if this lasts, send less across the link, or get a faster line");
    }

    const char *own = is_up ? "uplink-bandwidth" : "downlink-bandwidth";
    const char *setting = meter->link[0] ? own : "bandwidth";
    bool is_parents = !is_up && !meter->link[0];

    sb_buf_printf(cause, "%s %s is %s a second, of which %s was used lately",
                  is_parents ? "the parent's" : "its", setting,
                  sb_size_format(meter->budget, budget),
                  sb_size_format((uint64_t)meter->used, used));
    return SB_WARNING_PROBLEM("backlog", queue->name,
                              "raise that budget if it is used up, or send less across the link",
                              is_parents ? "parent-bandwidth" : setting);
}

void sb_check_link(const struct sb_report *report, const struct sb_subscription_report *queue,
                   struct sb_node_problems *out)
{
    uint64_t queued = queue->counters.queued;
    struct sb_buf cause = {0};

    if (!queued || (queue->health == SB_HEALTHY && queue->oldest < BEHIND_AGE))
        return;

    struct sb_problem_text text = explain_link(report, queue, &cause);
    sb_node_problems_add(out, text,
                         "its link %s its parent is %" PRId64 " s behind, and %" PRIu64 " %s: %s",
                         queue->id == SB_UPLINK ? "to" : "from", queue->oldest / SB_SECOND, queued,
                         events_wait(queued), sb_buf_text(&cause));
    sb_buf_free(&cause);
}
