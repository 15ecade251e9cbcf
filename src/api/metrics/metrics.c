#include "api/metrics/metrics.h"
#include "api/oidc/sign_on.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "api/context.h"
#include "api/fleet/monitor.h"
#include "api/fleet/overview.h"
#include "api/proxy/proxy.h"
#include "api/replay/replays.h"
#include "api/search/searches.h"
#include "api/token_expiry.h"
#include "base/clock.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "bus/senders/listing.h"
#include "routing/model/group.h"

#define OTHERS "_other"

/* What a series is about. */
enum subject {
    BUILD,
    NODE,
    TIER,
    TOPIC,
    RULE,
    SUBSCRIPTION,
    LINK,
    INPUT,
    CERTIFICATE,
    TOKEN,
    SERVICE,
    ENDPOINT,
    GROUP,
    FLEET_LINK,   /* A node of the fleet, as its ancestors know it. */
    FLEET_SELF,   /* One that has reported on itself. */
    FLEET_EXPIRY, /* One whose token or certificate ends. */
    FLEET_VERSION,
    FLEET_PROBLEM,
    SUBJECTS
};

/* Where there are two, a row's name has their values, with a '/' between. */
static const char *const labels[SUBJECTS] = {
    "version", "",      "tier", "topic",  "rule",          "subscription",
    "link",    "inlet", "file", "holder", "service",       "endpoint",
    "group",   "node",  "node", "node",   "node, version", "node, kind"};

/* One thing's figures. Each subject uses some of them. */
struct row {
    char *name;
    double up, since, cpu, memory, stamp, unsupported, returned;
    double events, bytes, pinned, limit, budget;
    double accepted, unmatched, refused, throttled, routed, summaries, failures;
    double offered, delivered, filtered, dead_lettered, dropped, expired, sent;
    double queued, oldest, dead_letters, retrying, paused, suspended, fallback;
    double healthy, lagging, stalled, denied, no_topic;
    double calls, faults, delay, median, p99;
    double connections, logs, unread, until, expiring, damage;
    double members, rolled_back;
    double disconnected, problems, moving, waiting, stale, severity;
    double unconfirmed, resent, evicted;
    double searches, searches_open, scanned, unanswered;
    double sign_ons, refused_sign_ons, sessions, sign_on_failing;
    double replays, incomplete_replays, awaited_nodes, replayed;
    double joins, renewals, refused_joins, renewal_failing;
    double senders, silent, untracked;
};

/* A gauge's kind says how it stands for several things. Counters add up. */
enum kind { COUNTER, SUM, LEAST, MOST };

#define AT(member) offsetof(struct row, member)

/* clang-format off */
#define QUEUE(subject, prefix) \
    {subject, prefix "offered_events_total", COUNTER, AT(offered), \
        "Events added to the channels that it reads."}, \
    {subject, prefix "delivered_events_total", COUNTER, AT(delivered), \
        "Events that the other end has taken."}, \
    {subject, prefix "filtered_events_total", COUNTER, AT(filtered), \
        "Offered events that did not match."}, \
    {subject, prefix "dead_lettered_events_total", COUNTER, AT(dead_lettered), \
        "Events that the other end refused permanently."}, \
    {subject, prefix "dropped_events_total", COUNTER, AT(dropped), \
        "Events that it lost: skipped, expired, purged or damaged."}, \
    {subject, prefix "sent_bytes_total", COUNTER, AT(sent), \
        "Bytes sent, as a budget counts them."}, \
    {subject, prefix "queued_events", SUM, AT(queued), "Events that wait to be sent."}, \
    {subject, prefix "oldest_event_age_seconds", MOST, AT(oldest), \
        "About how long its oldest queued event has waited."}, \
    {subject, prefix "dead_letters", SUM, AT(dead_letters), \
        "Dead letters that wait to be retried or dropped."}, \
    {subject, prefix "retrying", MOST, AT(retrying), "1 while its sends are failing."}

#define CALLS(subject, prefix, what) \
    {subject, prefix "calls_total", COUNTER, AT(calls), what}, \
    {subject, prefix "faults_total", COUNTER, AT(faults), \
        "Calls that the endpoint answered with a status of 400 or more."}, \
    {subject, prefix "failures_total", COUNTER, AT(failures), "Calls that got no response."}, \
    {subject, prefix "refusals_total", COUNTER, AT(refused), \
        "Calls that a node refused, such as for their caller or at a limit."}, \
    {subject, prefix "delay_seconds_total", COUNTER, AT(delay), \
        "The time that the calls took, apart from those refused."}, \
    {subject, prefix "median_delay_seconds", MOST, AT(median), "The median time of recent calls."}, \
    {subject, prefix "p99_delay_seconds", MOST, AT(p99), \
        "The 99th percentile of the time of recent calls."}

static const struct family {
    enum subject subject;
    const char *name;
    enum kind kind;
    size_t member;
    const char *help;
} families[] = {
    {BUILD, "signalbox_build_info", MOST, AT(up), "Always 1."},
    {NODE, "process_start_time_seconds", MOST, AT(since), "When the node started."},
    {NODE, "process_cpu_seconds_total", COUNTER, AT(cpu), "Processor time, user and system."},
    {NODE, "process_resident_memory_bytes", SUM, AT(memory), "Resident memory."},
    {NODE, "signalbox_ready", LEAST, AT(up), "1 while /readyz answers 200."},
    {NODE, "signalbox_routing_stamp", MOST, AT(stamp),
        "The counter of the latest change to the routing table that the node holds."},
    {NODE, "signalbox_unsupported_entities", SUM, AT(unsupported),
        "Entities that the node must be upgraded for."},
    {NODE, "signalbox_returned_tokens", SUM, AT(returned),
        "Principals, nodes and sources with a revoked token that a restored root honours again."},
    {NODE, "signalbox_joins_total", COUNTER, AT(joins),
        "At the root: sites that have joined with a join token."},
    {NODE, "signalbox_renewals_total", COUNTER, AT(renewals),
        "At the root: tokens issued to such sites, with their certificates."},
    {NODE, "signalbox_refused_joins_total", COUNTER, AT(refused_joins),
        "Requests to join or to renew that this node itself has refused."},
    {NODE, "signalbox_renewal_failing", MOST, AT(renewal_failing),
        "1 while this node's attempts to renew its own token fail."},
    {NODE, "signalbox_sign_ons_total", COUNTER, AT(sign_ons),
        "At the root: sessions that single sign-on has started."},
    {NODE, "signalbox_refused_sign_ons_total", COUNTER, AT(refused_sign_ons),
        "At the root: sign-ons that came back from the provider and got no session."},
    {NODE, "signalbox_sessions", SUM, AT(sessions),
        "At the root: people's sessions that have not expired or been ended."},
    {NODE, "signalbox_sign_on_failing", MOST, AT(sign_on_failing),
        "1 while the root cannot use its OpenID Connect provider."},
    {NODE, "signalbox_disk_used_bytes", SUM, AT(bytes),
        "What the node stores on its disk. Retained events may keep this near the limit."},
    {NODE, "signalbox_disk_pinned_bytes", SUM, AT(pinned),
        "About how many of the used bytes are undelivered or under a hold."},
    {NODE, "signalbox_disk_limit_bytes", SUM, AT(limit),
        "The most that the node may store, by its setting and the space on the volume."},
    {NODE, "signalbox_bandwidth_limit_bytes_per_second", SUM, AT(budget),
        "The node's budget now, or 0 for none."},
    {NODE, "signalbox_replays_unfinished", SUM, AT(replays), "Replays here that are running or waiting."},
    {NODE, "signalbox_replays_incomplete", SUM, AT(incomplete_replays),
        "Subscriptions here whose latest replay has ended without some of its events."},
    {NODE, "signalbox_replay_awaited_nodes", SUM, AT(awaited_nodes),
        "Nodes that a replay here is waiting for, counted once for each replay."},
    {NODE, "signalbox_replay_fetched_events_total", COUNTER, AT(replayed),
        "Events that replays have fetched from other nodes, and queued here."},
    {NODE, "signalbox_searches_open", SUM, AT(searches_open), "Searches that the node is taking part in."},
    {NODE, "signalbox_searches_total", COUNTER, AT(searches), "Searches that the node has taken part in."},
    {NODE, "signalbox_search_scanned_events_total", COUNTER, AT(scanned),
        "The node's stored events that searches have read."},
    {NODE, "signalbox_search_unanswered_nodes_total", COUNTER, AT(unanswered),
        "Nodes that a search could not reach from this one."},

    {TIER, "signalbox_tier_up", LEAST, AT(up), "1 while the tier takes writes."},
    {TIER, "signalbox_tier_stored_events", SUM, AT(events), "Events that the tier holds."},
    {TIER, "signalbox_tier_stored_bytes", SUM, AT(bytes), "The size of the events that the tier holds."},
    {TIER, "signalbox_tier_corruptions_total", COUNTER, AT(damage),
        "Times that damage was found in the tier's files or rows."},
    {TIER, "signalbox_tier_corrupt_events_total", COUNTER, AT(dropped),
        "Events known to be lost to damage in the tier."},

    {TOPIC, "signalbox_topic_accepted_events_total", COUNTER, AT(accepted),
        "Events accepted from publishers and links."},
    {TOPIC, "signalbox_topic_unmatched_events_total", COUNTER, AT(unmatched),
        "Accepted events that no subscription matched."},
    {TOPIC, "signalbox_topic_refused_events_total", COUNTER, AT(refused),
        "Events refused for lack of space."},
    {TOPIC, "signalbox_topic_dropped_events_total", COUNTER, AT(dropped),
        "Events that its rules dropped."},
    {TOPIC, "signalbox_topic_throttled_events_total", COUNTER, AT(throttled),
        "Events that a throttle held back from it as repeats."},
    {TOPIC, "signalbox_topic_routed_events_total", COUNTER, AT(routed),
        "Events that its rules routed to another topic."},
    {TOPIC, "signalbox_topic_summaries_total", COUNTER, AT(summaries),
        "Accepted events that are a throttle's summaries."},
    {TOPIC, "signalbox_topic_stored_events", SUM, AT(events), "Events held, in all tiers."},
    {TOPIC, "signalbox_topic_used_bytes", SUM, AT(bytes), "Bytes that count against the topic's quota."},
    {TOPIC, "signalbox_topic_pinned_bytes", SUM, AT(pinned),
        "About how many of the used bytes are undelivered or under a hold."},
    {TOPIC, "signalbox_topic_quota_bytes", SUM, AT(limit), "Its quota or, with none, its share of the disk."},
    {TOPIC, "signalbox_topic_senders", SUM, AT(senders), "Senders that this node has heard."},
    {TOPIC, "signalbox_topic_silent_senders", SUM, AT(silent),
        "Senders that have not been heard for the topic's silent-after."},
    {TOPIC, "signalbox_topic_untracked_events_total", COUNTER, AT(untracked),
        "Events of new senders that were not tracked, because there are too many senders."},

    {RULE, "signalbox_rule_matches_total", COUNTER, AT(events),
        "Events that matched the rule, which the label names as TOPIC/RULE."},
    {RULE, "signalbox_rule_failures_total", COUNTER, AT(failures),
        "Matches that did not parse, had text withheld, could not be routed or passed a full throttle."},
    {RULE, "signalbox_rule_discarded_events_total", COUNTER, AT(dropped),
        "Matches that it dropped or throttled."},
    {RULE, "signalbox_rule_saved_bytes_total", COUNTER, AT(bytes),
        "The size of the payloads that it dropped or throttled."},

    QUEUE(SUBSCRIPTION, "signalbox_subscription_"),
    {SUBSCRIPTION, "signalbox_subscription_expired_events_total", COUNTER, AT(expired),
        "The dropped events that were past its max-age."},
    {SUBSCRIPTION, "signalbox_subscription_healthy", LEAST, AT(healthy),
        "1 while its state is healthy."},
    {SUBSCRIPTION, "signalbox_subscription_lagging", MOST, AT(lagging),
        "1 while its backlog is old and is not shrinking."},
    {SUBSCRIPTION, "signalbox_subscription_stalled", MOST, AT(stalled),
        "1 while its receiver is late with an answer."},
    {SUBSCRIPTION, "signalbox_subscription_denied", MOST, AT(denied),
        "1 while a topic's ACL denies it access."},
    {SUBSCRIPTION, "signalbox_subscription_no_topic", MOST, AT(no_topic),
        "1 while a topic that it names does not exist."},
    {SUBSCRIPTION, "signalbox_subscription_fallback", MOST, AT(fallback),
        "The number of the fallback URL in use, or 0 for the subscription's own."},
    {SUBSCRIPTION, "signalbox_subscription_paused", MOST, AT(paused), "1 while it is paused."},
    {SUBSCRIPTION, "signalbox_subscription_suspended", MOST, AT(suspended),
        "1 from the revocation of its owner until it is reinstated."},

    {LINK, "signalbox_link_up", LEAST, AT(up),
        "1 while the child, or for _uplink the parent, is connected."},
    {LINK, "signalbox_link_last_heard_timestamp_seconds", LEAST, AT(since),
        "When the other end was last heard, or 0 if not since this node started."},
    {LINK, "signalbox_link_bandwidth_limit_bytes_per_second", SUM, AT(budget),
        "The budget for sending on it now, or 0 for none."},
    {LINK, "signalbox_link_received_events_total", COUNTER, AT(accepted),
        "Events that came by it and were stored, since the later of its two ends started."},
    {LINK, "signalbox_link_fallback", MOST, AT(fallback),
        "1 while its upper end is the lower one's fallback, and not its parent."},
    {LINK, "signalbox_link_unconfirmed_events", SUM, AT(unconfirmed),
        "Sent events that are kept until the other end has passed them on or delivered them."},
    {LINK, "signalbox_link_resent_events_total", COUNTER, AT(resent),
        "Unconfirmed events that it went back over, because the other end lacked them."},
    {LINK, "signalbox_link_evicted_events_total", COUNTER, AT(evicted),
        "Unconfirmed events whose copies here were removed to free space."},
    QUEUE(LINK, "signalbox_link_"),

    {INPUT, "signalbox_inlet_up", LEAST, AT(up), "1 while the listener or source is healthy."},
    {INPUT, "signalbox_inlet_accepted_events_total", COUNTER, AT(accepted), "Events taken in."},
    {INPUT, "signalbox_inlet_dropped_events_total", COUNTER, AT(dropped),
        "Events that were sent to it, and lost."},
    {INPUT, "signalbox_inlet_refused_senders_total", COUNTER, AT(refused),
        "Senders that were refused."},
    {INPUT, "signalbox_inlet_connections", SUM, AT(connections), "Connections that are open."},
    {INPUT, "signalbox_inlet_spill_bytes", SUM, AT(bytes),
        "The size of a syslog listener's spill files, whose messages wait to be stored."},
    {INPUT, "signalbox_inlet_logs", SUM, AT(logs), "Logs that the source follows."},
    {INPUT, "signalbox_inlet_unread_bytes", SUM, AT(unread),
        "Bytes in the source's files that are not stored yet."},
    {INPUT, "signalbox_inlet_last_event_timestamp_seconds", LEAST, AT(since),
        "When its last event came, or 0 if none has since the node started."},

    {CERTIFICATE, "signalbox_certificate_expiry_timestamp_seconds", LEAST, AT(until),
        "When the first of the file's certificates expires."},

    {GROUP, "signalbox_group_members", SUM, AT(members), "At the root: the nodes in the group."},
    {GROUP, "signalbox_group_rolled_back_members", SUM, AT(rolled_back),
        "At the root: the members that could not apply their last pushed settings."},

    {TOKEN, "signalbox_token_expiry_timestamp_seconds", LEAST, AT(until),
        "When the latest token of a principal or a node expires, if it ever does."},
    {TOKEN, "signalbox_token_expiring", MOST, AT(expiring),
        "1 in that token's last 30 days, or the last third of a shorter life, and after its end."},

    CALLS(SERVICE, "signalbox_service_",
        "Calls that entered at this node, or that it sent to an endpoint for another node."),
    {SERVICE, "signalbox_service_in_flight", SUM, AT(connections),
        "Calls that this node has open at the service's endpoints."},
    {SERVICE, "signalbox_service_lost_records_total", COUNTER, AT(dropped),
        "Records of calls that could not be stored."},

    CALLS(ENDPOINT, "signalbox_endpoint_",
        "Attempts at the endpoint, which the label names as SERVICE/URL."),
    {ENDPOINT, "signalbox_endpoint_up", LEAST, AT(up), "1 unless the endpoint is set aside."},

    {FLEET_LINK, "signalbox_fleet_up", LEAST, AT(up),
        "1 while the node, which is this one or any below it, is known to be connected."},
    {FLEET_LINK, "signalbox_fleet_disconnected", MOST, AT(disconnected),
        "1 while the node's parent does not hear it. The nodes below it then have 0."},
    {FLEET_LINK, "signalbox_fleet_last_heard_timestamp_seconds", LEAST, AT(since),
        "When the node was last heard, or 0 if that is not known."},
    {FLEET_LINK, "signalbox_fleet_problems", SUM, AT(problems), "How many problems the node has."},
    {FLEET_LINK, "signalbox_fleet_fallback", MOST, AT(fallback), "1 while the node uses its fallback."},
    {FLEET_LINK, "signalbox_fleet_moving", MOST, AT(moving),
        "1 while the node has yet to attach to the parent that it was moved to."},
    {FLEET_LINK, "signalbox_fleet_waiting_events", SUM, AT(waiting),
        "Events that are held up at the node's parent, on their way to it."},
    {FLEET_LINK, "signalbox_fleet_stale_entities", SUM, AT(stale),
        "Entities that a disconnected node is due."},
    {FLEET_SELF, "signalbox_fleet_backlog_events", SUM, AT(queued),
        "Events that are held up at the node, for its subscriptions or for its parent."},
    {FLEET_SELF, "signalbox_fleet_disk_used_bytes", SUM, AT(bytes), "What the node stores on its disk."},
    {FLEET_SELF, "signalbox_fleet_disk_pinned_bytes", SUM, AT(pinned),
        "About how many of the node's used bytes are undelivered or under a hold."},
    {FLEET_SELF, "signalbox_fleet_disk_limit_bytes", SUM, AT(limit), "The most that the node may store."},
    {FLEET_EXPIRY, "signalbox_fleet_expiry_timestamp_seconds", LEAST, AT(until),
        "When the first of the node's token and certificates expires."},
    {FLEET_VERSION, "signalbox_fleet_build_info", MOST, AT(up), "Always 1."},
    {FLEET_PROBLEM, "signalbox_fleet_problem", MOST, AT(severity),
        "2 while the node has a critical problem of that kind, and 1 for a warning."},
};
/* clang-format on */

bool sb_metric_at(size_t index, struct sb_metric *out)
{
    if (index >= SB_COUNT(families))
        return false;

    const struct family *family = &families[index];
    *out = (struct sb_metric){family->name, family->kind == COUNTER ? "counter" : "gauge",
                              family->help, labels[family->subject]};
    return true;
}

/* Gathering. */

struct rows {
    struct row *items;
    size_t count;
};

static void add(struct rows *rows, const char *name, struct row row)
{
    row.name = sb_strdup(name);
    SB_PUSH(rows->items, rows->count, row);
}

static double seconds(int64_t time)
{
    return (double)time / SB_SECOND;
}

/* 0 without /proc. */
static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char line[128] = "";

    if (!file)
        return 0;

    const char *second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

static void count_one(void *count, const struct sb_entity *holder, const struct sb_strings *nodes)
{
    ++*(size_t *)count;
}

static void add_node(struct rows *rows, const struct sb_api *api, const struct sb_report *report)
{
    struct sb_sign_on_status sign_on = sb_sign_on_status(api->sign_on);
    struct sb_subtree subtree = sb_tree_subtree(api->setup.tree);
    struct sb_entities unsupported = sb_support_gather_unsupported(&subtree);
    struct sb_replay_totals replays = sb_replays_totals(api->replays);
    struct sb_search_totals searches = sb_searches_totals(api->searches);
    size_t returned = 0;
    struct sb_error unready;
    struct timespec cpu = {0};

    sb_support_visit_returned(&subtree, sb_wall_time(), count_one, &returned);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    add(rows, "",
        (struct row){.up = sb_api_check_ready(api, &unready) == SB_OK,
                     .since = seconds(api->started_at),
                     .cpu = (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9,
                     .memory = resident_bytes(),
                     .stamp = (double)sb_live_stamp(api->setup.live).counter,
                     .unsupported = (double)unsupported.count,
                     .joins = (double)api->joins.admitted,
                     .renewals = (double)api->joins.renewed,
                     .refused_joins = (double)api->joins.refused,
                     .renewal_failing =
                         api->setup.renewal && api->setup.renewal->error.status != SB_OK,
                     .sign_ons = (double)sign_on.started,
                     .refused_sign_ons = (double)sign_on.refused,
                     .sessions = (double)sign_on.sessions,
                     .sign_on_failing = sign_on.error != NULL,
                     .returned = (double)returned,
                     .replays = (double)replays.unfinished,
                     .incomplete_replays = (double)replays.incomplete,
                     .awaited_nodes = (double)replays.awaited_nodes,
                     .replayed = (double)api->replayed_events,
                     .searches = (double)searches.started,
                     .searches_open = (double)searches.open,
                     .scanned = (double)searches.scanned,
                     .unanswered = (double)searches.unanswered,
                     .bytes = (double)report->disk_used,
                     .pinned = (double)report->disk_pinned,
                     .limit = (double)report->disk_limit,
                     .budget = (double)report->meters[0].budget});
    sb_entities_free(&unsupported);
}

static void add_topic(struct rows *rows, const struct sb_topic_report *topic)
{
    struct row row = {.accepted = (double)topic->accepted,
                      .unmatched = (double)topic->unmatched,
                      .refused = (double)topic->refused,
                      .dropped = (double)topic->dropped,
                      .throttled = (double)topic->throttled,
                      .routed = (double)topic->routed,
                      .summaries = (double)topic->summaries,
                      .bytes = (double)topic->used,
                      .pinned = (double)topic->pinned,
                      .limit = (double)topic->quota};

    for (int tier = 0; tier < SB_TIERS; tier++)
        row.events += (double)topic->tiers[tier].events;
    add(rows, topic->name, row);
}

static void add_rules(struct rows *rows, const struct sb_topic_report *topic)
{
    char name[2 * (SB_NAME_MAX + 1)];

    for (size_t i = 0; i < topic->rule_count; i++) {
        const uint64_t *counts = topic->rules[i].counts;

        snprintf(name, sizeof name, "%s/%s", topic->name, topic->rules[i].name);
        add(rows, name,
            (struct row){.events = (double)counts[SB_RULE_MATCHES],
                         .failures = (double)counts[SB_RULE_FAILURES],
                         .dropped = (double)counts[SB_RULE_DISCARDED],
                         .bytes = (double)counts[SB_RULE_BYTES_SAVED]});
    }
}

static struct row queue_row(const struct sb_subscription_report *queue)
{
    const struct sb_counters *counters = &queue->counters;

    return (struct row){.offered = (double)counters->offered,
                        .delivered = (double)counters->delivered,
                        .filtered = (double)counters->filtered,
                        .dead_lettered = (double)counters->dead_lettered,
                        .dropped = (double)counters->dropped,
                        .expired = (double)counters->expired,
                        .sent = (double)counters->sent_bytes,
                        .queued = (double)counters->queued,
                        .oldest = seconds(queue->oldest),
                        .dead_letters = (double)queue->dead_letters,
                        .healthy = queue->health == SB_HEALTHY,
                        .lagging = queue->health == SB_LAGGING,
                        .stalled = queue->health == SB_STALLED,
                        .denied = queue->health == SB_DENIED,
                        .no_topic = queue->health == SB_NO_TOPIC,
                        .retrying = queue->health == SB_RETRYING,
                        .fallback = queue->fallback,
                        .paused = queue->health == SB_PAUSED,
                        .suspended = queue->health == SB_SUSPENDED};
}

static void add_link(struct rows *rows, struct sb_tree *tree, struct sb_subscription_report *link,
                     const struct sb_meter_report *meter)
{
    struct sb_contact contact = sb_tree_complete_report(tree, link);
    struct row row = queue_row(link);

    row.up = contact.connected;
    row.since = seconds(contact.heard_at);
    row.accepted = (double)sb_tree_link_counters(tree, link->id).received;
    row.unconfirmed = (double)link->counters.unconfirmed;
    row.fallback = contact.is_fallback;
    row.resent = (double)link->counters.resent;
    row.evicted = (double)link->counters.evicted;
    row.budget = (double)meter->budget;
    add(rows, link->name, row);
}

static void add_input(void *rows, const struct sb_input_status *input)
{
    add(rows, input->name,
        (struct row){.up = strcmp(input->state, "healthy") == 0,
                     .accepted = (double)input->accepted,
                     .dropped = (double)input->dropped,
                     .refused = (double)input->refused,
                     .connections = (double)input->connections,
                     .logs = (double)input->logs,
                     .unread = (double)input->unread_bytes,
                     .bytes = (double)input->spilled,
                     .since = seconds(input->last_event)});
}

/* bound() joins this row with the topic's other one. */
static void add_senders(void *rows, const struct sb_sender_counts *counts)
{
    add(rows, counts->topic,
        (struct row){.senders = (double)counts->known,
                     .silent = (double)counts->silent,
                     .untracked = (double)counts->untracked});
}

static void add_certificate(void *rows, const struct sb_expiry *expiry)
{
    add(rows, expiry->file, (struct row){.until = seconds(expiry->term.until)});
}

static void add_token(void *rows, const struct sb_token_expiry *expiry)
{
    struct sb_buf name = {0};

    sb_buf_printf(&name, "%s:%s", sb_kind_names[expiry->holder->kind], expiry->holder->name);
    add(rows, sb_buf_text(&name),
        (struct row){.until = seconds(expiry->expires),
                     .expiring = expiry->state != SB_TERM_VALID});
    sb_buf_free(&name);
}

static struct row call_row(const struct sb_call_figures *figures)
{
    return (struct row){.calls = (double)figures->calls,
                        .faults = (double)figures->faults,
                        .failures = (double)figures->failures,
                        .refused = (double)figures->refusals,
                        .delay = seconds(figures->total_delay),
                        .median = seconds(figures->median_delay),
                        .p99 = seconds(figures->p99_delay)};
}

static void add_services(struct rows rows[SUBJECTS], const struct sb_api *api)
{
    struct sb_service_reports reports = sb_service_proxy_report(api->proxy);
    struct sb_buf name = {0};

    for (size_t i = 0; i < reports.count; i++) {
        const struct sb_service_report *service = &reports.items[i];
        struct row row = call_row(&service->figures);

        row.connections = (double)service->in_flight;
        row.dropped = (double)service->lost_records;
        add(&rows[SERVICE], service->name, row);
        for (size_t n = 0; n < service->endpoint_count; n++) {
            row = call_row(&service->endpoints[n].figures);
            row.up = service->endpoints[n].is_up;
            name.len = 0;
            sb_buf_printf(&name, "%s/%s", service->name, service->endpoints[n].label);
            add(&rows[ENDPOINT], sb_buf_text(&name), row);
        }
    }
    sb_buf_free(&name);
    sb_service_reports_free(&reports);
}

static void add_groups(struct rows *rows, struct sb_table *table)
{
    struct sb_entities groups = sb_table_gather(table, SB_GROUP),
                       nodes = sb_table_gather(table, SB_NODE);

    for (size_t i = 0; i < groups.count; i++) {
        struct row row = {0};

        for (size_t n = 0; n < nodes.count; n++) {
            bool is_member = sb_node_in_group(nodes.items[n], groups.items[i]->name);

            row.members += is_member;
            row.rolled_back += is_member && nodes.items[n]->node.refusal[0];
        }
        add(rows, groups.items[i]->name, row);
    }
    sb_entities_free(&nodes);
    sb_entities_free(&groups);
}

static void add_pair(struct rows *rows, const char *first, const char *second, struct row row)
{
    struct sb_buf name = {0};

    sb_buf_printf(&name, "%s/%s", first, second);
    add(rows, sb_buf_text(&name), row);
    sb_buf_free(&name);
}

static void add_fleet_node(struct rows rows[SUBJECTS], const struct sb_node_overview *node)
{
    const struct sb_self_health *self = &node->last.self;
    const char *name = node->last.name;

    add(&rows[FLEET_LINK], name,
        (struct row){.up = node->state == SB_NODE_CONNECTED,
                     .disconnected = node->state == SB_NODE_DISCONNECTED,
                     .since = seconds(node->heard_at),
                     .problems = (double)node->problems.count,
                     .fallback = node->is_on_fallback,
                     .moving = node->is_moving,
                     .waiting = (double)node->last.link.waiting,
                     .stale = (double)node->last.link.stale});
    if (self->is_known) {
        add(&rows[FLEET_SELF], name,
            (struct row){.queued = (double)self->backlog,
                         .bytes = (double)self->disk_used,
                         .pinned = (double)self->disk_pinned,
                         .limit = (double)self->disk_limit});
        add_pair(&rows[FLEET_VERSION], name, self->version, (struct row){.up = 1});
    }
    if (node->expires)
        add(&rows[FLEET_EXPIRY], name, (struct row){.until = seconds(node->expires)});
    for (size_t i = 0; i < node->problems.count; i++)
        add_pair(&rows[FLEET_PROBLEM], name, node->problems.items[i].kind,
                 (struct row){.severity = node->problems.items[i].is_critical ? 2 : 1});
}

static void add_fleet(struct rows rows[SUBJECTS], const struct sb_api *api,
                      const struct sb_report *report)
{
    sb_fleet_monitor_update(api->fleet_monitor, report);

    struct sb_fleet_overview overview = sb_fleet_overview_make(api);
    for (size_t i = 0; i < overview.count; i++)
        add_fleet_node(rows, &overview.nodes[i]);
    sb_fleet_overview_free(&overview);
}

static void gather(const struct sb_api *api, const struct sb_report *report,
                   struct rows rows[SUBJECTS])
{
    const struct sb_api_setup *setup = &api->setup;

    add(&rows[BUILD], PACKAGE_VERSION, (struct row){.up = 1});
    add_node(&rows[NODE], api, report);
    for (int tier = 0; tier < SB_TIERS; tier++)
        add(&rows[TIER], sb_tier_names[tier],
            (struct row){.up = report->tiers[tier].available,
                         .damage = (double)report->tiers[tier].damage.reports,
                         .dropped = (double)report->tiers[tier].damage.lost,
                         .events = (double)report->tiers[tier].events,
                         .bytes = (double)report->tiers[tier].bytes});
    for (size_t i = 0; i < report->topic_count; i++) {
        add_topic(&rows[TOPIC], &report->topics[i]);
        add_rules(&rows[RULE], &report->topics[i]);
    }
    sb_senders_visit_counts(setup->bus, add_senders, &rows[TOPIC]);

    /* Each tail has a new name, so they would leave series without end. */
    for (size_t i = 0; i < report->subscription_count; i++)
        if (strncmp(report->subscriptions[i].name, SB_TAIL_SUBSCRIPTION_PREFIX,
                    strlen(SB_TAIL_SUBSCRIPTION_PREFIX)) != 0)
            add(&rows[SUBSCRIPTION], report->subscriptions[i].name,
                queue_row(&report->subscriptions[i]));
    for (size_t i = 0; i < report->link_count; i++)
        add_link(&rows[LINK], setup->tree, &report->links[i], &report->meters[i + 1]);
    if (setup->inputs)
        setup->inputs(setup->inputs_arg, add_input, &rows[INPUT]);
    setup->expiries(setup->expiries_arg, add_certificate, &rows[CERTIFICATE]);
    sb_token_expiries_visit(api, add_token, &rows[TOKEN]);
    add_services(rows, api);
    add_fleet(rows, api, report);
    add_groups(&rows[GROUP], api->table);
}

/* Bounding the labels. */

static double *figure_of(struct row *row, const struct family *family)
{
    return (double *)(void *)((char *)row + family->member);
}

static void fold(enum subject subject, struct row *into, struct row *row)
{
    for (const struct family *family = families; family < families + SB_COUNT(families); family++) {
        double *all = figure_of(into, family), one = *figure_of(row, family);

        if (family->subject != subject)
            continue;
        if (family->kind == LEAST)
            *all = SB_MIN(*all, one);
        else
            *all = family->kind == MOST ? SB_MAX(*all, one) : *all + one;
    }
    free(row->name);
}

/* The node's own names come first, so that they keep their labels. */
static int by_name(const void *a, const void *b)
{
    const char *left = ((const struct row *)a)->name, *right = ((const struct row *)b)->name;
    int own = (right[0] == '_') - (left[0] == '_');

    return own ? own : strcmp(left, right);
}

/* Also joins rows of one name, such as an orphan's and its replacement's: Prometheus refuses a
 * series that comes twice. */
static void bound(enum subject subject, struct rows *rows)
{
    uint64_t most = subject == TIER ? SB_TIERS : sb_limit(SB_LIMIT_METRIC_NAMES);
    size_t kept = 0;

    if (rows->count)
        qsort(rows->items, rows->count, sizeof *rows->items, by_name);
    for (size_t i = 0; i < rows->count; i++) {
        struct row *row = &rows->items[i];

        if (kept > most || (kept && strcmp(row->name, rows->items[kept - 1].name) == 0)) {
            fold(subject, &rows->items[kept - 1], row);
            continue;
        }
        if (kept == most) {
            free(row->name);
            row->name = sb_strdup(OTHERS);
        }
        rows->items[kept++] = *row;
    }
    rows->count = kept;
}

/* Writing. */

static void write_sample(struct sb_buf *out, const struct sb_metric *metric, const char *name,
                         double value)
{
    const char *second = strchr(metric->label, ' '), *slash = second ? strchr(name, '/') : NULL;

    sb_buf_puts(out, metric->name);
    if (metric->label[0]) {
        sb_buf_printf(out, "{%.*s=", (int)strcspn(metric->label, ","), metric->label);
        sb_text_quote(out, (struct sb_bytes){name, slash ? (size_t)(slash - name) : strlen(name)});
        if (second) {
            sb_buf_printf(out, ",%s=", second + 1);
            sb_text_quote(out, sb_bytes_of(slash ? slash + 1 : OTHERS));
        }
        sb_buf_putc(out, '}');
    }
    sb_buf_printf(out, " %.16g\n", value);
}

void sb_metrics_write(const struct sb_api *api, const struct sb_report *report, struct sb_buf *out)
{
    struct rows rows[SUBJECTS] = {0};
    struct sb_metric metric;

    gather(api, report, rows);
    for (int subject = 0; subject < SUBJECTS; subject++)
        bound(subject, &rows[subject]);

    for (size_t index = 0; sb_metric_at(index, &metric); index++) {
        const struct rows *series = &rows[families[index].subject];

        if (series->count)
            sb_buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric.name, metric.help,
                          metric.name, metric.type);
        for (size_t i = 0; i < series->count; i++)
            write_sample(out, &metric, series->items[i].name,
                         *figure_of(&series->items[i], &families[index]));
    }

    for (int subject = 0; subject < SUBJECTS; subject++) {
        for (size_t i = 0; i < rows[subject].count; i++)
            free(rows[subject].items[i].name);
        free(rows[subject].items);
    }
}
