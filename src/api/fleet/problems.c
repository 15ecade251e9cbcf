#include "api/fleet/problems.h"

#include <inttypes.h>

#include "api/fleet/checks.h"
#include "api/oidc/sign_on.h"
#include "api/replay/replays.h"
#include "base/clock.h"
#include "bus/senders/listing.h"
#include "routing/access/token.h"

/* Events that pass through a healthy queue more quickly than this are no backlog. Counting them
 * would have every busy node report all the time. */
#define BACKLOG_AGE (2 * SB_SECOND)

/* A loss is over in a moment, and must last as a problem until an alert has fired. */
#define DROP_TIME (600 * SB_SECOND)

#define NEW_TOKEN "rotate its token, and restart it with the new one"

static uint64_t backlog_of(const struct sb_subscription_report *queue)
{
    return queue->health != SB_HEALTHY || queue->oldest >= BACKLOG_AGE ? queue->counters.queued : 0;
}

/* The node itself */

static void check_sign_on(const struct sb_api *api, struct sb_node_problems *out)
{
    const char *error = sb_sign_on_status(api->sign_on).error;

    if (error)
        sb_node_problems_add(
            out,
            SB_WARNING_PROBLEM("sign-on", NULL,
                               "check the provider, and the root's oidc- settings"),
            "single sign-on does not work: %s", error);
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
                                                      .is_critical = state != SB_TERM_EXPIRING},
                             "the certificate in %s is %s; it ends at %s", expiry->file,
                             sb_term_state_names[state], sb_time_format(expiry->term.until, time));
}

static void check_input(void *problems, const struct sb_input_status *input)
{
    const char *fixes = strcmp(input->kind, "source") == 0 ? "sources" : NULL;

    if (strcmp(input->state, "healthy") != 0)
        sb_node_problems_add(problems,
                             SB_WARNING_PROBLEM("input", input->name,
                                                "fix the cause; the input retries by itself",
                                                fixes),
                             "the %s %s takes no events: %s", input->kind, input->name,
                             input->error[0] ? input->error : input->state);
}

static void check_senders(void *problems, const struct sb_sender_counts *counts)
{
    if (counts->is_full)
        sb_node_problems_add(problems,
                             SB_WARNING_PROBLEM("untracked", counts->topic,
                                                "forget the senders that are retired", "senders"),
                             "it has too many senders to track those of topic \"%s\"",
                             counts->topic);
    if (counts->silent)
        sb_node_problems_add(
            problems,
            SB_WARNING_PROBLEM("silent", counts->topic,
                               "check each silent sender, or forget those that are gone",
                               "senders"),
            "topic \"%s\" has %" PRIu64 " silent sender%s, of %" PRIu64, counts->topic,
            counts->silent, counts->silent == 1 ? "" : "s", counts->known);
}

static void check_renewal(const struct sb_renewal_status *renewal, struct sb_node_problems *out)
{
    if (renewal && renewal->error.text[0])
        sb_node_problems_add(
            out, SB_WARNING_PROBLEM("renewal", NULL, "fix the cause; the node retries by itself"),
            "it cannot renew its token: %s", renewal->error.text);
}

static void check_uplink(const struct sb_api *api, const struct sb_report *report,
                         const struct sb_subscription_report *uplink, struct sb_self_health *self)
{
    self->backlog += backlog_of(uplink);
    if (sb_tree_parent(api->setup.tree).connected)
        sb_check_link(report, uplink, &self->problems);
    sb_check_dead_letters(uplink, &self->problems);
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
        sb_node_problems_add(out,
                             SB_CRITICAL_PROBLEM("dropped", NULL, "see where in the node's status"),
                             "it has dropped %" PRIu64 " event%s recently", drops->recent,
                             drops->recent == 1 ? "" : "s");
}

struct sb_self_health sb_judge_self(const struct sb_api *api, const struct sb_report *report,
                                    struct sb_drop_history *drops)
{
    const struct sb_api_setup *setup = &api->setup;
    struct sb_self_health self = {.is_known = true,
                                  .version = PACKAGE_VERSION,
                                  .disk_used = report->disk_used,
                                  .disk_pinned = report->disk_pinned,
                                  .disk_limit = report->disk_limit};

    sb_check_space(api, report, &self.problems);
    setup->expiries(setup->expiries_arg, check_certificate, &self);
    check_renewal(setup->renewal, &self.problems);
    sb_check_table(api, &self.problems);
    check_sign_on(api, &self.problems);
    check_drops(api, report, drops, &self.problems);
    for (size_t i = 0; i < report->link_count; i++)
        if (report->links[i].id == SB_UPLINK)
            check_uplink(api, report, &report->links[i], &self);
    for (size_t i = 0; i < report->subscription_count; i++) {
        const struct sb_subscription_report *queue = &report->subscriptions[i];

        if (serves_a_tail(queue))
            continue;
        self.backlog += backlog_of(queue);
        sb_check_subscription(report, queue, &self.problems);
    }
    sb_replays_check(api->replays, &self.problems);
    if (setup->inputs)
        setup->inputs(setup->inputs_arg, check_input, &self.problems);
    sb_senders_visit_counts(setup->bus, check_senders, &self.problems);
    sb_node_problems_trim(&self.problems);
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
        sb_node_problems_add(out, SB_CRITICAL_PROBLEM("disconnected", "token", NEW_TOKEN, "token"),
                             "it has no valid token");
    else if (!child->node.key[0] && contact->token && (!used || sb_token_has_expired(used, now)))
        sb_node_problems_add(
            out, SB_CRITICAL_PROBLEM("disconnected", NULL, "restart it with its new token"),
            "its token has been replaced");
    else if (contact->error_status == SB_UNSUPPORTED)
        sb_node_problems_add(out,
                             SB_CRITICAL_PROBLEM("disconnected", NULL, "upgrade the older node"),
                             "%s", contact->error);
    else
        sb_node_problems_add(
            out,
            SB_CRITICAL_PROBLEM("disconnected", NULL, "see that it runs, and can reach its parent"),
            "%s",
            contact->heard_at ? "its parent no longer hears it"
                              : "it has not been heard since its parent started");
}

struct sb_link_health sb_judge_link(const struct sb_api *api, const struct sb_entity *child,
                                    const struct sb_report *report,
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
        sb_node_problems_add(
            &link.problems,
            SB_CRITICAL_PROBLEM("duplicate", NULL,
                                "stop one process, or give it a name and a token of its own"),
            "%.*s", (int)strcspn(contact.error, ";"), contact.error);
    if (queue) {
        link.waiting = backlog_of(queue);
        sb_check_link(report, queue, &link.problems);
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
            out,
            SB_WARNING_PROBLEM("fallback", in_use, "bring its parent back, or give it another"),
            "it uses its fallback \"%s\" in place of its parent \"%s\"", in_use, parent);
    if (sb_node_is_moving(node, root))
        sb_node_problems_add(
            out,
            SB_WARNING_PROBLEM("moving", parent, "see that it can reach its new parent's address"),
            "it is moving from \"%s\" to \"%s\"", in_use, parent);
    if (node->node.refusal[0])
        sb_node_problems_add(
            out,
            SB_WARNING_PROBLEM("settings", NULL, "push settings that it can apply", "settings"),
            "it rolled its settings back: %s", node->node.refusal);
}

void sb_judge_token(const struct sb_token_expiry *expiry, struct sb_node_problems *out)
{
    const char *remedy = expiry->is_replaced ? "restart it with its new token" : NEW_TOKEN;
    const char *fixes = expiry->is_replaced ? NULL : "token";
    char time[SB_TIME_TEXT];

    if (expiry->state == SB_TERM_EXPIRING)
        sb_node_problems_add(out, SB_WARNING_PROBLEM("token", NULL, remedy, fixes),
                             "its token expires at %s", sb_time_format(expiry->expires, time));
}

void sb_judge_unreachable(const char *ancestor, struct sb_node_problems *out)
{
    sb_node_problems_add(
        out, SB_WARNING_PROBLEM("unreachable", ancestor, "bring that node back, or move this one"),
        "it lies below node \"%s\", which is disconnected", ancestor);
}

void sb_judge_uplink(struct sb_contact parent, struct sb_node_problems *out)
{
    if (!parent.connected)
        sb_node_problems_add(out,
                             SB_CRITICAL_PROBLEM("disconnected", NULL,
                                                 "see that its parent runs, and can be reached"),
                             "%s",
                             parent.error[0] ? parent.error : "its parent has not answered yet");
}
