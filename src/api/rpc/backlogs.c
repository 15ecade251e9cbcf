#include "api/rpc/backlogs.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/rpc/send.h"
#include "base/text.h"
#include "bus/admit/fence.h"
#include "bus/manage/backlog.h"
#include "routing/tree/topology.h"

/* A node waits a little less than its parent, so that the one that is silent is the one named. */
enum { WAIT_SECONDS_MIN = 4 };

/* So that the sentence fits in an error. */
enum { NAMES_MAX = 3, NAMES_BYTES = 60, REASON_BYTES = 80 };

/* The RPC's body */

static void write_losses(struct sb_buf *out, const struct sb_losses *losses,
                         struct sb_backlog_pass pass)
{
    json_t *list = json_array();

    for (const struct sb_loss *loss = losses->items; loss < losses->items + losses->count; loss++)
        json_array_append_new(list, json_pack("[IIs]", (json_int_t)loss->subscription,
                                              (json_int_t)loss->topic, loss->node));

    json_t *body = json_pack("{sb sI so}", "parents_first", pass.parents_first, "fence",
                             (json_int_t)pass.fence, "losses", list);
    char *text = json_dumps(body, JSON_COMPACT);
    sb_buf_puts(out, text);
    free(text);
    json_decref(body);
}

static bool read_losses(const struct sb_buf *in, struct sb_losses *losses,
                        struct sb_backlog_pass *pass)
{
    json_t *body = json_loadb(in->data, in->len, 0, NULL), *list = NULL;
    json_int_t fence = 0, subscription = 0, topic = 0;
    int parents_first = 0;
    const char *node = "";
    bool valid = json_unpack(body, "{sb sI so}", "parents_first", &parents_first, "fence", &fence,
                             "losses", &list) == 0;

    *pass = (struct sb_backlog_pass){parents_first != 0, (uint64_t)fence};
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        valid = json_unpack(json_array_get(list, i), "[IIs]", &subscription, &topic, &node) == 0;

        struct sb_loss loss = {(uint64_t)subscription, (uint64_t)topic, ""};
        sb_text_copy(loss.node, sizeof loss.node, sb_bytes_of(node));
        SB_PUSH(losses->items, losses->count, loss);
    }
    json_decref(body);
    return valid;
}

/* One node's part in a pass */

struct part {
    struct sb_api *api;
    struct sb_rpc *rpc;
    struct sb_losses losses;
    struct sb_backlog_pass pass;
    struct sb_backlog own;
    size_t pending;   /* Children. */
    json_t *findings; /* An object for each node that holds events, or cannot tell. */
    sb_rpc_finish *finish;
    void *arg;
};

struct child_request {
    struct part *part;
    char child[SB_NAME_MAX + 1];
};

static void end_part(struct part *part)
{
    char *text = json_dumps(part->findings, JSON_COMPACT);

    part->finish(part->arg, &(struct sb_rpc_reply){.body = sb_bytes_of(text)});
    free(text);
    json_decref(part->findings);
    sb_losses_free(&part->losses);
    free(part);
}

static void note_unknown(struct part *part, const char *node, const char *reason)
{
    json_array_append_new(part->findings, json_pack("{ss ss}", "node", node, "unknown", reason));
}

static void count_here(struct part *part);

static void end_child_request(struct part *part)
{
    if (--part->pending)
        return;
    if (part->pass.parents_first)
        end_part(part);
    else
        count_here(part);
}

static void on_child_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct child_request *child_request = arg;
    enum sb_status status = reply->error.status;
    json_t *findings =
        status == SB_OK ? json_loadb(reply->body.data, reply->body.len, 0, NULL) : NULL;

    if (json_array_extend(child_request->part->findings, findings) != 0)
        note_unknown(child_request->part, child_request->child,
                     status == SB_UNSUPPORTED   ? "it runs an older version, which cannot count"
                     : status == SB_UNAVAILABLE ? "it is not connected"
                                                : "it did not answer");
    json_decref(findings);
    end_child_request(child_request->part);
    free(child_request);
}

static bool concerns(const struct part *part, const char *child)
{
    for (size_t i = 0; i < part->losses.count; i++) {
        const char *node = part->losses.items[i].node;

        if (!node[0] || sb_topology_within(part->api->table, child, node))
            return true;
    }
    return false;
}

static void ask_children(struct part *part)
{
    struct sb_tree *tree = part->api->setup.tree;
    struct sb_entities children = sb_tree_children(tree);

    part->pending = 1;
    for (size_t i = 0; i < children.count; i++) {
        if (!concerns(part, children.items[i]->name))
            continue;

        struct child_request *child_request = SB_NEW(struct child_request);
        child_request->part = part;
        memcpy(child_request->child, children.items[i]->name, sizeof child_request->child);
        part->pending++;
        sb_tree_send_down(tree, children.items[i], part->rpc, on_child_answer, child_request);
    }
    sb_entities_free(&children);
    end_child_request(part);
}

static void on_counted(void *arg)
{
    struct part *part = arg;
    const struct sb_backlog *own = &part->own;
    const char *node = part->api->setup.node;

    if (own->error.status != SB_OK)
        note_unknown(part, node, own->error.text);
    else if (own->events || own->unread || own->dead_letters)
        json_array_append_new(part->findings,
                              json_pack("{ss sI sI sI}", "node", node, "events",
                                        (json_int_t)own->events, "unread", (json_int_t)own->unread,
                                        "dead_letters", (json_int_t)own->dead_letters));
    if (part->pass.parents_first)
        ask_children(part);
    else
        end_part(part);
}

static void count_here(struct part *part)
{
    const struct sb_api_setup *setup = &part->api->setup;

    if (part->api->stopped) {
        note_unknown(part, setup->node, "it is stopping");
        end_part(part);
        return;
    }
    sb_bus_count_backlog(setup->bus, &part->losses, part->pass.fence != 0, &part->own,
                         (struct sb_done){setup->loop, on_counted, part});
}

void sb_run_backlog(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct part *part = SB_NEW(struct part);

    *part = (struct part){
        .api = api, .rpc = rpc, .findings = json_array(), .finish = finish, .arg = arg};
    if (!read_losses(&rpc->body, &part->losses, &part->pass)) {
        note_unknown(part, api->setup.node, "it cannot read the question");
        end_part(part);
        return;
    }
    if (rpc->seconds > WAIT_SECONDS_MIN)
        rpc->seconds--;
    if (part->pass.fence)
        sb_bus_raise_fence(api->setup.bus, part->pass.fence, &part->losses);
    if (part->pass.parents_first)
        count_here(part);
    else
        ask_children(part);
}

void sb_backlogs_count(struct sb_api *api, const struct sb_losses *losses,
                       struct sb_backlog_pass pass, sb_rpc_finish *finish, void *arg)
{
    struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_BACKLOG, "");

    write_losses(&rpc.body, losses, pass);
    sb_api_send(api, rpc, finish, arg);
}

/* Fences. The RPC's subject is the id. */

struct lifting {
    size_t pending;
    sb_rpc_finish *finish;
    void *arg;
};

static void on_lifted(void *arg, const struct sb_rpc_reply *reply)
{
    struct lifting *lifting = arg;

    if (--lifting->pending)
        return;
    sb_rpc_end(lifting->finish, lifting->arg, NULL);
    free(lifting);
}

void sb_run_lift_fence(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_entities children = sb_tree_children(api->setup.tree);
    struct lifting *lifting = SB_NEW(struct lifting);

    *lifting = (struct lifting){children.count + 1, finish, arg};
    sb_bus_lift_fence(api->setup.bus, strtoull(rpc->subject, NULL, 10));
    for (size_t i = 0; i < children.count; i++)
        sb_tree_send_down(api->setup.tree, children.items[i], rpc, on_lifted, lifting);
    sb_entities_free(&children);
    on_lifted(lifting, NULL);
}

void sb_backlogs_lift_fence(struct sb_api *api, uint64_t fence)
{
    char id[24];

    snprintf(id, sizeof id, "%" PRIu64, fence);
    if (!api->stopped)
        sb_api_send(api, sb_rpc_begin(api, SB_RPC_LIFT_FENCE, id), NULL, NULL);
}

/* The findings, in words. A child wrote them, so none is taken on trust. */

static uint64_t number_in(const json_t *finding, const char *key)
{
    return (uint64_t)SB_MAX(json_integer_value(json_object_get(finding, key)), 0);
}

static void add_text(struct sb_buf *out, const json_t *finding, const char *key)
{
    const char *text = json_string_value(json_object_get(finding, key));
    char summary[REASON_BYTES];

    sb_text_summary(summary, sizeof summary, sb_bytes_of(text ? text : "?"));
    sb_buf_puts(out, summary);
}

static void describe_held(struct sb_buf *out, const json_t *findings)
{
    uint64_t total = 0, unread = 0, dead = 0;
    size_t holders = 0, named = 0;
    struct sb_buf names = {0};

    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        uint64_t held = number_in(finding, "events") + number_in(finding, "unread") +
                        number_in(finding, "dead_letters");

        if (held == 0)
            continue;
        total += held;
        unread += number_in(finding, "unread");
        dead += number_in(finding, "dead_letters");
        if (holders++ >= NAMES_MAX || names.len > NAMES_BYTES)
            continue;
        sb_buf_printf(&names, "%s%" PRIu64 " at node \"", named++ ? ", " : "", held);
        add_text(&names, finding, "node");
        sb_buf_putc(&names, '"');
    }
    if (holders) {
        sb_buf_printf(out, "this would discard %s%" PRIu64 " undelivered event%s",
                      unread ? "up to " : "", total, total == 1 ? "" : "s");
        if (dead)
            sb_buf_printf(out, ", including %" PRIu64 " dead letter%s", dead, dead == 1 ? "" : "s");
        sb_buf_printf(out, " (%s%s)", sb_buf_text(&names), holders > named ? ", ..." : "");
    }
    sb_buf_free(&names);
}

static void describe_unknown(struct sb_buf *out, const json_t *findings, bool some_are_held)
{
    size_t unknown = 0;

    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);

        if (!json_object_get(finding, "unknown") || unknown++)
            continue;
        sb_buf_puts(out, some_are_held ? ", and perhaps more: node \""
                                       : "this may discard undelivered events: node \"");
        add_text(out, finding, "node");
        sb_buf_puts(out, "\" cannot be asked, because ");
        add_text(out, finding, "unknown");
    }
    if (unknown > 1)
        sb_buf_printf(out, " (nor can %zu other node%s)", unknown - 1, unknown == 2 ? "" : "s");
}

void sb_backlogs_describe(struct sb_buf *out, struct sb_bytes reply)
{
    json_t *findings = json_loadb(reply.data, reply.len, 0, NULL);
    size_t start = out->len;

    describe_held(out, findings);
    describe_unknown(out, findings, out->len > start);
    json_decref(findings);
}
