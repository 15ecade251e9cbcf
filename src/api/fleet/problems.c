#include "api/fleet/problems.h"

#include <inttypes.h>

#include "api/oidc/sign_on.h"
#include "base/clock.h"
#include "base/units.h"
#include "routing/access/token.h"

/* Events that pass through a healthy queue more quickly than this are no backlog. Counting them
 * would have every busy node report all the time. */
#define BACKLOG_AGE (2 * SB_SECOND)

/* A loss is over in a moment, and must last as a problem until an alert has fired. */
#define DROP_TIME (600 * SB_SECOND)

#define WARNING(kind, subject, remedy) ((struct sb_problem_text){kind, subject, remedy, false})
#define CRITICAL(kind, subject, remedy) ((struct sb_problem_text){kind, subject, remedy, true})

static uint64_t backlog_of(const struct sb_subscription_report *queue)
{
    return queue->health != SB_HEALTHY || queue->oldest >= BACKLOG_AGE ? queue->counters.queued : 0;
}

/* The node itself */

/* Delivered events are evicted as needed, so only the pinned ones count. */
static bool is_filling(uint64_t pinned, uint64_t limit)
{
    return pinned > limit / 4 * 3;
}

static void check_storage(const struct sb_api *api, const struct sb_report *report,
                          struct sb_node_problems *out)
{
    char size[SB_UNIT_TEXT];
    struct sb_error unready;
    bool has_tiers = true;

    for (int tier = 0; tier < SB_TIERS; tier++) {
        has_tiers &= report->tiers[tier].available;
        if (!report->tiers[tier].available)
            sb_node_problems_add(
                out, CRITICAL("tier", sb_tier_names[tier], "repair its disk or its database"),
                "the %s tier is unavailable: %s", sb_tier_names[tier], report->tiers[tier].error);
    }

    bool refuses = has_tiers && sb_bus_check_ready(api->setup.bus, &unready) != SB_OK;
    if (is_filling(report->disk_pinned, report->disk_limit))
        sb_node_problems_add(
            out,
            (struct sb_problem_text){
                "disk", NULL, "clear the backlog, free some space, or raise disk-limit", refuses},
            "undelivered and held events take over three quarters of its disk limit of %s",
            sb_size_format(report->disk_limit, size));
    else if (refuses)
        sb_node_problems_add(out, CRITICAL("not-ready", NULL, "see its status and its log"),
                             "it refuses publishers: %s", unready.text);
}

static void check_sign_on(const struct sb_api *api, struct sb_node_problems *out)
{
    const char *error = sb_sign_on_status(api->sign_on).error;

    if (error)
        sb_node_problems_add(
            out, WARNING("sign-on", NULL, "check the provider, and the root's oidc- settings"),
            "single sign-on does not work: %s", error);
}

static void check_quota(const struct sb_topic_report *topic, struct sb_node_problems *out)
{
    char size[SB_UNIT_TEXT];

    if (is_filling(topic->pinned, topic->quota))
        sb_node_problems_add(
            out, WARNING("quota", topic->name, "clear the topic's backlog, or raise its quota"),
            "undelivered and held events of topic \"%s\" take over three quarters of its %s",
            topic->name, sb_size_format(topic->quota, size));
}

static void check_certificate(void *arg, const struct sb_expiry *expiry)
{
    struct sb_self_health *self = arg;
    enum sb_term_state state = sb_term_state(expiry->term, sb_wall_time());
    char time[SB_TIME_TEXT];

    if (!self->certificate_expires || expiry->term.until < self->certificate_expires)
        self->certificate_expires = expiry->term.until;
    if (state != SB_TERM_VALID)
        sb_node_problems_add(&self->problems,
                             (struct sb_problem_text){"certificate", expiry->file,
                                                      "renew it, and send the node SIGHUP",
                                                      state != SB_TERM_EXPIRING},
                             "the certificate in %s is %s; it ends at %s", expiry->file,
                             sb_term_state_names[state], sb_time_format(expiry->term.until, time));
}

static void check_input(void *problems, const struct sb_input_status *input)
{
    if (strcmp(input->state, "healthy") != 0)
        sb_node_problems_add(
            problems, WARNING("input", input->name, "fix the cause; the input retries by itself"),
            "the %s %s takes no events: %s", input->kind, input->name,
            input->error[0] ? input->error : input->state);
}

static void check_table(const struct sb_api *api, struct sb_node_problems *out)
{
    struct sb_subtree subtree = sb_tree_subtree(api->setup.tree);
    struct sb_entities unsupported = sb_support_gather_unsupported(&subtree);

    if (unsupported.count) {
        const struct sb_entity *first = unsupported.items[0];

        sb_node_problems_add(
            out, CRITICAL("upgrade", NULL, "upgrade the node"),
            "it must be upgraded for the %s \"%s\"%s; until then, %s", sb_entity_kind_name(first),
            first->name, unsupported.count > 1 ? " and others" : "", sb_support_consequence(first));
    }
    sb_entities_free(&unsupported);
}

static void check_dead_letters(const struct sb_subscription_report *queue,
                               struct sb_node_problems *out)
{
    if (queue->dead_letters)
        sb_node_problems_add(out,
                             WARNING("dead-letters", queue->name,
                                     "see why with dead-letters list, then retry or drop them"),
                             "\"%s\" has %" PRIu64 " dead letter%s", queue->name,
                             queue->dead_letters, queue->dead_letters == 1 ? "" : "s");
}

static void check_subscription(const struct sb_subscription_report *queue,
                               struct sb_node_problems *out)
{
    static const struct {
        const char *remedy;
        bool is_critical;
    } by_state[SB_NEEDS_UPGRADE + 1] = {
        [SB_LAGGING] = {"raise its rate or the bandwidth, or speed up its receiver"},
        [SB_DROPPING] = {"speed up its receiver, or raise the limit that drops events", true},
        [SB_NO_TOPIC] = {"create the topic, or change the expression", true},
        [SB_DENIED] = {"add its owner and its home to the topic's subscribers", true},
        [SB_STALLED] = {"find out why its receiver hangs", true},
        [SB_RETRYING] = {"fix its receiver or its URL; subscription test shows each step", true},
        [SB_PAUSED] = {"resume it"},
        [SB_SUSPENDED] = {"check its receiver, and reinstate it", true}};

    if (by_state[queue->health].remedy && (queue->health != SB_PAUSED || queue->counters.queued))
        sb_node_problems_add(out,
                             (struct sb_problem_text){"subscription", queue->name,
                                                      by_state[queue->health].remedy,
                                                      by_state[queue->health].is_critical},
                             "subscription \"%s\" is %s: %s", queue->name,
                             sb_health_names[queue->health], queue->reason);
    check_dead_letters(queue, out);
}

/* For a link that is connected. */
static void check_link(const struct sb_subscription_report *queue, const char *direction,
                       struct sb_node_problems *out)
{
    const char *remedy = queue->health == SB_LAGGING
                             ? "raise the link's bandwidth, or send less across it"
                             : "fix the cause at the other end; the link retries by itself";

    if (queue->health != SB_HEALTHY && queue->counters.queued)
        sb_node_problems_add(out, WARNING("backlog", queue->name, remedy),
                             "events %s its parent are held up: %s", direction, queue->reason);
}

static void check_uplink(const struct sb_api *api, const struct sb_subscription_report *uplink,
                         struct sb_self_health *self)
{
    self->backlog += backlog_of(uplink);
    if (sb_tree_parent(api->setup.tree).connected)
        check_link(uplink, "for", &self->problems);
    check_dead_letters(uplink, &self->problems);
}

static bool serves_a_tail(const struct sb_subscription_report *queue)
{
    return strncmp(queue->name, SB_TAIL_SUBSCRIPTION_PREFIX, strlen(SB_TAIL_SUBSCRIPTION_PREFIX)) ==
           0;
}

static void count_input_drops(void *total, const struct sb_input_status *input)
{
    *(uint64_t *)total += input->dropped;
}

/* The total falls when a subscription or an input goes. */
static void check_drops(const struct sb_api *api, const struct sb_report *report,
                        struct sb_drop_history *drops, struct sb_node_problems *out)
{
    int64_t now = sb_steady_time();
    uint64_t total = 0;

    for (size_t i = 0; i < report->subscription_count; i++)
        if (!serves_a_tail(&report->subscriptions[i]))
            total += report->subscriptions[i].counters.dropped;
    for (size_t i = 0; i < report->link_count; i++)
        total += report->links[i].counters.dropped;
    if (api->setup.inputs)
        api->setup.inputs(api->setup.inputs_arg, count_input_drops, &total);
    if (now >= drops->until)
        drops->recent = 0;
    if (total > drops->total) {
        drops->recent += total - drops->total;
        drops->until = now + DROP_TIME;
    }
    drops->total = total;
    if (drops->recent)
        sb_node_problems_add(out, CRITICAL("dropped", NULL, "see where with status --node"),
                             "it has dropped %" PRIu64 " event%s recently", drops->recent,
                             drops->recent == 1 ? "" : "s");
}

/* The problems that may come in numbers are last, since the list has a limit. */
struct sb_self_health sb_judge_self(const struct sb_api *api, const struct sb_report *report,
                                    struct sb_drop_history *drops)
{
    const struct sb_api_setup *setup = &api->setup;
    struct sb_self_health self = {.is_known = true,
                                  .version = PACKAGE_VERSION,
                                  .disk_used = report->disk_used,
                                  .disk_pinned = report->disk_pinned,
                                  .disk_limit = report->disk_limit};

    check_storage(api, report, &self.problems);
    setup->expiries(setup->expiries_arg, check_certificate, &self);
    check_table(api, &self.problems);
    check_sign_on(api, &self.problems);
    check_drops(api, report, drops, &self.problems);
    for (size_t i = 0; i < report->link_count; i++)
        if (report->links[i].id == SB_UPLINK)
            check_uplink(api, &report->links[i], &self);
    for (size_t i = 0; i < report->subscription_count; i++) {
        const struct sb_subscription_report *queue = &report->subscriptions[i];

        if (serves_a_tail(queue))
            continue;
        self.backlog += backlog_of(queue);
        check_subscription(queue, &self.problems);
    }
    if (setup->inputs)
        setup->inputs(setup->inputs_arg, check_input, &self.problems);
    if (!is_filling(report->disk_pinned, report->disk_limit))
        for (size_t i = 0; i < report->topic_count; i++)
            check_quota(&report->topics[i], &self.problems);
    return self;
}

/* A child, as its parent sees it */

static bool has_live_token(const struct sb_entity *node, int64_t now)
{
    for (size_t i = 0; i < node->node.tokens.count; i++)
        if (!sb_token_has_expired(&node->node.tokens.items[i], now))
            return true;
    return false;
}

static void explain_disconnection(const struct sb_entity *child, const struct sb_contact *contact,
                                  struct sb_node_problems *out)
{
    int64_t now = sb_wall_time();
    const struct sb_token *used =
        contact->token ? sb_token_by_hash(child, contact->token->hash) : NULL;

    if (!has_live_token(child, now))
        sb_node_problems_add(out,
                             CRITICAL("disconnected", "token",
                                      "make a token with node rotate, and restart it with that"),
                             "it has no valid token");
    else if (contact->token && (!used || sb_token_has_expired(used, now)))
        sb_node_problems_add(out, CRITICAL("disconnected", NULL, "restart it with its new token"),
                             "its token has been replaced");
    else if (contact->error_status == SB_UNSUPPORTED)
        sb_node_problems_add(out, CRITICAL("disconnected", NULL, "upgrade the older node"), "%s",
                             contact->error);
    else
        sb_node_problems_add(
            out, CRITICAL("disconnected", NULL, "see that it runs, and can reach its parent"), "%s",
            contact->heard_at ? "its parent no longer hears it"
                              : "it has not been heard since its parent started");
}

struct sb_link_health sb_judge_link(const struct sb_api *api, const struct sb_entity *child,
                                    const struct sb_subscription_report *queue)
{
    struct sb_contact contact = sb_tree_child(api->setup.tree, child->id);
    struct sb_link_health link = {.is_known = true,
                                  .is_connected = contact.connected,
                                  .protocol = contact.version,
                                  .heard_at = contact.heard_at};

    if (!contact.connected) {
        explain_disconnection(child, &contact, &link.problems);
        link.waiting = queue ? queue->counters.queued : 0;
        return link;
    }
    link.token_expires = contact.token->expires;
    if (contact.error_status == SB_CONFLICT)
        sb_node_problems_add(&link.problems,
                             CRITICAL("duplicate", NULL,
                                      "stop one process, or give it a name and a token of its own"),
                             "%.*s", (int)strcspn(contact.error, ";"), contact.error);
    if (queue) {
        link.waiting = backlog_of(queue);
        check_link(queue, "from", &link.problems);
    }
    return link;
}

/* Any node, as an ancestor sees it */

static const char *name_or_root(const char *name, const char *root)
{
    return name[0] ? name : root;
}

static bool is_with_own_parent(const struct sb_entity *node)
{
    return strcmp(sb_node_attached_to(node), node->node.parent) == 0;
}

bool sb_node_is_on_fallback(const struct sb_entity *node, const char *root)
{
    return !is_with_own_parent(node) &&
           strcmp(name_or_root(sb_node_attached_to(node), root), node->node.fallback) == 0;
}

bool sb_node_is_moving(const struct sb_entity *node, const char *root)
{
    return !is_with_own_parent(node) && !sb_node_is_on_fallback(node, root);
}

void sb_judge_entity(const struct sb_entity *node, const char *root, struct sb_node_problems *out)
{
    const char *parent = name_or_root(node->node.parent, root);
    const char *in_use = name_or_root(sb_node_attached_to(node), root);

    if (sb_node_is_on_fallback(node, root))
        sb_node_problems_add(
            out, WARNING("fallback", in_use, "bring its parent back, or move it with node set"),
            "it uses its fallback \"%s\" in place of its parent \"%s\"", in_use, parent);
    if (sb_node_is_moving(node, root))
        sb_node_problems_add(
            out, WARNING("moving", parent, "see that it can reach its new parent's address"),
            "it is moving from \"%s\" to \"%s\"", in_use, parent);
    if (node->node.refusal[0])
        sb_node_problems_add(out, WARNING("settings", NULL, "push settings that it can apply"),
                             "it rolled its settings back: %s", node->node.refusal);
}

void sb_judge_token(const struct sb_token_expiry *expiry, struct sb_node_problems *out)
{
    const char *remedy = expiry->is_replaced
                             ? "restart it with its new token"
                             : "make a token with node rotate, and restart it with that";
    char time[SB_TIME_TEXT];

    if (expiry->state == SB_TERM_EXPIRING)
        sb_node_problems_add(out, WARNING("token", NULL, remedy), "its token expires at %s",
                             sb_time_format(expiry->expires, time));
}

void sb_judge_unreachable(const char *ancestor, struct sb_node_problems *out)
{
    sb_node_problems_add(out,
                         WARNING("unreachable", ancestor, "bring that node back, or move this one"),
                         "it lies below node \"%s\", which is disconnected", ancestor);
}

void sb_judge_uplink(struct sb_contact parent, struct sb_node_problems *out)
{
    if (!parent.connected)
        sb_node_problems_add(
            out, CRITICAL("disconnected", NULL, "see that its parent runs, and can be reached"),
            "%s", parent.error[0] ? parent.error : "its parent has not answered yet");
}
