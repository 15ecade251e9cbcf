/* children.c - the children's polls, each kept waiting until there is something to answer with. */
#include <stdlib.h>

#include "base/log.h"
#include "tree/state.h"

/* A child polls again as soon as it is answered. One that takes longer than this has gone. */
#define RETURN_TIME (10 * SB_SECOND)

enum { RPCS_MAX = 1024 };          /* Under way to one child. */
#define RPC_BYTES_MAX (8 * SB_MIB) /* In one update, unless it holds only one. */

struct child {
    struct sb_tree *tree;
    const struct sb_entity *entity;
    uint64_t session;
    struct sb_token token; /* That its session came with. */
    struct sb_timer *token_timer;
    struct sb_child_request *poll; /* That waits, or NULL. */
    struct sb_timer *timer;        /* Ends the wait. */
    struct sb_timer *heartbeat_timer;
    int64_t expected_until; /* Steady time, while none waits. */
    int64_t polled_at;      /* Steady time. */
    bool ring;
    bool reports_cut_off, believes_cut_off; /* By its latest poll. */
    struct sb_list unsent, sent;            /* RPCs. */
    struct sb_contact contact;
    struct sb_error trouble;
};

struct descent {
    struct child *child;
    int64_t ticket;
    const struct sb_rpc *rpc;
    sb_rpc_finish *finish;
    void *arg;
    struct sb_timer *timer;
    struct sb_list_node link;
};

static struct child *find(const struct sb_tree *tree, uint64_t id)
{
    return sb_map_get(&tree->children, &id, sizeof id);
}

/* RPCs */

static void end_descent(struct descent *descent, const struct sb_rpc_reply *reply)
{
    sb_list_remove(&descent->link);
    sb_timer_free(descent->timer);
    descent->finish(descent->arg, reply);
    free(descent);
}

static void fail_descent(void *arg)
{
    struct descent *descent = arg;
    const struct child *child = descent->child;
    struct sb_rpc_reply reply = {.body = sb_bytes_of("")};

    if (descent->link.list == &child->sent)
        sb_error_set(&reply.error, SB_NO_ANSWER,
                     "the outcome is unknown, with no answer from node \"%s\"",
                     child->entity->name);
    else
        sb_error_set(&reply.error, SB_UNAVAILABLE, "node \"%s\" is not connected",
                     child->entity->name);
    end_descent(descent, &reply);
}

static void fail_descents(struct sb_list *descents)
{
    size_t left = descents->count; /* A failure's callback may add another. */

    SB_LIST_EACH (link, descents) {
        if (left-- == 0)
            break;
        fail_descent(SB_OWNER(link, struct descent, link));
    }
}

static void add_rpcs(struct child *child, struct sb_codec *codec, struct rt__Update *response)
{
    size_t bytes = 0;

    response->Errand = sb_codec_alloc(codec, child->unsent.count, sizeof *response->Errand);
    SB_LIST_EACH (link, &child->unsent) {
        struct descent *descent = SB_OWNER(link, struct descent, link);
        struct rt__Errand *message = &response->Errand[response->__sizeErrand];

        bytes += descent->rpc->body.len;
        if (response->__sizeErrand && bytes > RPC_BYTES_MAX)
            break;
        *message = sb_rpc_write(codec, descent->rpc, false);
        message->Ticket = &descent->ticket;
        response->__sizeErrand++;
        sb_list_append(&child->sent, link);
    }
}

void sb_children_answer(struct sb_child_request *visit, const struct rt__AnswerRequest *request)
{
    const struct child *child = find(visit->tree, visit->signin.caller->id);
    struct sb_rpc_reply reply = sb_rpc_reply_read(request->Reply);
    struct sb_list_node *link = child ? child->sent.first : NULL;
    struct sb_codec *codec = sb_codec_new();

    while (link && SB_OWNER(link, struct descent, link)->ticket != request->Ticket)
        link = link->next;
    if (link)
        end_descent(SB_OWNER(link, struct descent, link), &reply);
    sb_visit_answer(visit, codec, sb_codec_alloc(codec, 1, sb_Answer.response.type->size));
    sb_codec_free(codec);
}

/* Polls */

static void refuse_poll(struct child *child, const char *why)
{
    struct sb_error err;

    sb_error_set(&err, SB_UNAVAILABLE, "%s", why);
    if (child->poll)
        sb_visit_refuse(child->poll, &err);
    child->poll = NULL;
}

static bool is_connected(struct child *child)
{
    if (child->poll && sb_exchange_is_abandoned(child->poll->exchange)) {
        refuse_poll(child, "the poll was abandoned");
        child->expected_until = 0;
        sb_matrix_vacate(child->tree->matrix, child->entity->id);
    }
    return child->poll || sb_steady_time() < child->expected_until;
}

static bool is_cut_off(const struct sb_tree *tree)
{
    return tree->parent && tree->parent->upstream.cut_off;
}

/* Its poll is believed over what it was last told, since that answer may have been overtaken. */
static bool is_mistaken_about_root(const struct child *child)
{
    return child->reports_cut_off && child->believes_cut_off != is_cut_off(child->tree);
}

static void send_update(struct child *child, struct sb_child_request *visit,
                        const struct sb_update *update)
{
    struct sb_codec *codec = sb_codec_new();
    struct rt__Update response = sb_update_write(codec, update);
    const struct sb_parent *parent = child->tree->parent;
    int64_t root_time = child->polled_at +
                        (parent ? parent->upstream.root_clock : sb_wall_time() - sb_steady_time());

    response.CutOff = sb_flag_write(is_cut_off(child->tree));
    response.RootTime = &root_time;
    response.Version = child->contact.version;
    response.Session = &child->tree->session;
    if (update->base && !update->more) {
        response.Events = sb_flag_write(child->ring);
        child->ring = false;
        add_rpcs(child, codec, &response);
    }
    child->contact.entries += update->entries.count;
    child->expected_until = sb_steady_time() + RETURN_TIME;
    sb_visit_answer(visit, codec, &response);
    sb_codec_free(codec);
}

static void answer_poll(struct child *child, bool even_with_nothing)
{
    struct sb_update update;

    if (!is_connected(child) || !child->poll)
        return;
    if (sb_matrix_update(child->tree->matrix, child->entity, &update) || even_with_nothing ||
        child->ring || child->unsent.count || is_mistaken_about_root(child)) {
        send_update(child, child->poll, &update);
        child->poll = NULL;
    }
    sb_update_free(&update);
}

static void on_wait_over(void *child)
{
    answer_poll(child, true);
}

static void send_heartbeat(void *arg)
{
    struct child *child = arg;

    if (!is_connected(child) || !child->poll || child->contact.version < SB_PROTOCOL_HEARTBEATS)
        return;
    sb_exchange_send_heartbeat(child->poll->exchange, sb_soap_content_type(child->poll->version));
    sb_timer_set(child->heartbeat_timer, SB_HEARTBEAT_SECONDS * SB_SECOND);
}

void sb_children_review(void *arg)
{
    struct sb_tree *tree = arg;

    sb_loop_cork();
    SB_MAP_EACH (entry, &tree->children)
        answer_poll(sb_map_value(entry), false);
    sb_loop_uncork();
    sb_parent_review(tree);
}

static void review_token(void *arg);

static struct child *child_for(struct sb_tree *tree, const struct sb_entity *entity)
{
    struct child *child = find(tree, entity->id);

    if (!child) {
        child = SB_NEW(struct child);
        child->tree = tree;
        child->timer = sb_timer_new(tree->setup.loop, on_wait_over, child);
        child->heartbeat_timer = sb_timer_new(tree->setup.loop, send_heartbeat, child);
        child->token_timer = sb_timer_new(tree->setup.loop, review_token, child);
        child->contact.trouble = child->trouble.text;
        sb_map_put(&tree->children, &entity->id, sizeof entity->id, child);
    }
    sb_entity_ref(entity);
    sb_entity_unref(child->entity);
    child->entity = entity;
    return child;
}

static void note_trouble(struct child *child, const struct sb_error *err)
{
    if (err->status != child->trouble.status)
        sb_log(SB_ERROR, "%s", err->text);
    child->trouble = *err;
}

static enum sb_status choose_version(struct child *child, const struct rt__PollRequest *request,
                                     struct sb_error *err)
{
    int64_t version = SB_MIN(request->Newest, SB_PROTOCOL_NEWEST);

    if (version >= SB_MAX(request->Oldest, SB_PROTOCOL_OLDEST)) {
        child->contact.version = (unsigned)version;
        return SB_OK;
    }
    sb_error_set(
        err, SB_UNSUPPORTED,
        "node \"%s\" speaks versions %lld to %lld of the protocol, and its parent %d to %d; "
        "upgrade the older",
        child->entity->name, (long long)request->Oldest, (long long)request->Newest,
        SB_PROTOCOL_OLDEST, SB_PROTOCOL_NEWEST);
    note_trouble(child, err);
    return SB_UNSUPPORTED;
}

static enum sb_status turn_away(struct child *child, enum sb_hearing hearing, const char *address,
                                struct sb_error *err)
{
    const char *name = child->entity->name;

    if (hearing == SB_OVERTAKEN)
        return sb_fail(
            err, SB_UNAVAILABLE,
            "this poll came twice or late, so a connection broke on the way; poll again");
    answer_poll(child, true);
    if (hearing == SB_PROBING)
        return sb_fail(err, SB_UNAVAILABLE, "waiting to see if another process is still \"%s\"",
                       name);
    sb_error_set(err, SB_CONFLICT,
                 "two live processes have the name \"%s\", and the second, at %s, is turned away; "
                 "stop one, or give it a name and a token of its own",
                 name, address);
    note_trouble(child, err);
    return SB_CONFLICT;
}

/* Once is enough, since a restore takes a restart; and so a child cannot keep the root at it. */
static void check_for_restore(struct sb_tree *tree, const struct sb_entity *child,
                              const struct sb_poll *poll)
{
    struct sb_live *live = tree->setup.live;
    struct sb_error err;

    if (tree->parent || tree->renewed ||
        !sb_matrix_shows_restore(tree->table, sb_live_stamp(live).epoch, poll))
        return;
    sb_log(SB_WARNING,
           "node \"%s\" holds changes that this root lacks, so it must have been restored; "
           "starting a new epoch",
           child->name);
    tree->renewed = sb_live_renew(live, &err) == SB_OK;
    if (!tree->renewed)
        sb_log(SB_ERROR, "cannot start a new epoch: %s", err.text);
}

static enum sb_status hear(struct sb_child_request *visit, const struct rt__PollRequest *request,
                           struct sb_poll *poll, struct sb_error *err)
{
    struct sb_tree *tree = visit->tree;

    /* It signed in on another thread, and the table may have changed since. */
    SB_TRY(sb_signin_recheck(tree->table, visit->signin.caller, visit->signin.token, err));

    const struct sb_entity *entity = sb_table_get(tree->table, visit->signin.caller->id);
    struct child *child = child_for(tree, entity);

    sb_entity_unref(entity);
    SB_TRY(choose_version(child, request, err));
    SB_TRY(sb_poll_read(request, poll, err));

    bool was_connected = is_connected(child);
    enum sb_hearing hearing = sb_matrix_hear(tree->matrix, child->entity, poll, sb_steady_time());
    if (hearing != SB_HEARD && hearing != SB_REPORT)
        return turn_away(child, hearing, sb_exchange_request(visit->exchange)->peer, err);

    refuse_poll(child, poll->session == child->session
                           ? "the node has sent its next poll, which replaces this one"
                           : "another process has connected under this node's name");
    child->contact.heard_at = sb_wall_time();
    child->polled_at = sb_steady_time();
    child->reports_cut_off = request->CutOff != NULL;
    child->believes_cut_off = sb_flag_read(request->CutOff);
    child->token = *sb_token_find(child->entity, visit->signin.token);
    if (child->token.expires)
        sb_timer_set(child->token_timer, 0);
    if (poll->session != child->session) {
        sb_log(SB_INFO, "node \"%s\" has connected, from %s", child->entity->name,
               sb_exchange_request(visit->exchange)->peer);
        child->session = poll->session;
        child->trouble = (struct sb_error){0};
        fail_descents(&child->sent);
    }
    if (!was_connected || request->Wait == 0 || poll->base == 0)
        sb_links_meet(tree->links, child->entity->id, child->session, child->contact.version);
    if (hearing == SB_REPORT) {
        send_update(child, visit, &(struct sb_update){0});
        return SB_OK;
    }
    check_for_restore(tree, child->entity, poll);
    if (poll->nodes)
        sb_reports_hear(tree, child->entity->name, poll->nodes);
    child->poll = visit;
    sb_timer_set(child->timer, SB_MAX(0, SB_MIN(request->Wait, SB_POLL_SECONDS)) * SB_SECOND);
    if (request->Wait > SB_HEARTBEAT_SECONDS)
        sb_timer_set(child->heartbeat_timer, SB_HEARTBEAT_SECONDS * SB_SECOND);
    else
        sb_timer_cancel(child->heartbeat_timer);
    answer_poll(child, poll->base == 0 || request->Wait == 0);
    sb_parent_review(tree);
    return SB_OK;
}

void sb_children_poll(struct sb_child_request *visit, const struct rt__PollRequest *request)
{
    struct sb_poll poll = {0};
    struct sb_error err;

    if (hear(visit, request, &poll, &err) != SB_OK)
        sb_visit_refuse(visit, &err);
    sb_poll_free(&poll);
}

void sb_children_ring(void *arg, uint64_t id)
{
    struct sb_tree *tree = arg;
    struct child *child = find(tree, id);

    if (!child || !is_connected(child)) {
        sb_links_meet(tree->links, id, 0, 0);
        return;
    }
    child->ring = true;
    answer_poll(child, false);
}

void sb_tree_send_down(struct sb_tree *tree, const struct sb_entity *entity,
                       const struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct child *child = find(tree, entity->id);
    struct sb_error err;

    if (!child || !is_connected(child) || child->unsent.count + child->sent.count >= RPCS_MAX) {
        sb_error_set(&err, SB_UNAVAILABLE, "node \"%s\" is %s", entity->name,
                     child && is_connected(child) ? "too busy" : "not connected");
        sb_rpc_end(finish, arg, &err);
        return;
    }

    struct descent *descent = SB_NEW(struct descent);
    *descent = (struct descent){.child = child,
                                .ticket = (int64_t)++tree->last_ticket,
                                .rpc = rpc,
                                .finish = finish,
                                .arg = arg,
                                .timer = sb_timer_new(tree->setup.loop, fail_descent, descent)};
    sb_timer_set(descent->timer, rpc->seconds * SB_SECOND);
    sb_list_append(&child->unsent, &descent->link);
    answer_poll(child, false);
}

/* Their coming and going */

static void remove_child(struct child *child, const char *why)
{
    sb_map_remove(&child->tree->children, &child->entity->id, sizeof child->entity->id);
    sb_links_meet(child->tree->links, child->entity->id, 0, 0);
    refuse_poll(child, why);
    fail_descents(&child->unsent);
    fail_descents(&child->sent);
    sb_timer_free(child->timer);
    sb_timer_free(child->heartbeat_timer);
    sb_timer_free(child->token_timer);
    sb_entity_unref(child->entity);
    free(child);
}

/* Ends the child's poll and its link, once the token that they came with no longer holds. */
static void review_token(void *arg)
{
    struct child *child = arg;
    const struct sb_token *token = sb_token_by_hash(child->entity, child->token.hash);
    int64_t now = sb_wall_time();

    if (!token || sb_token_has_expired(token, now)) {
        sb_matrix_vacate(child->tree->matrix, child->entity->id);
        remove_child(child, "this node's token has expired, or been revoked");
    } else if (token->expires) {
        sb_timer_set(child->token_timer, SB_MIN(token->expires - now, SB_POLL_SECONDS * SB_SECOND));
    }
}

void sb_children_note(struct sb_tree *tree, const struct sb_entities *changed)
{
    for (size_t i = 0; i < changed->count; i++)
        if (find(tree, changed->items[i]->id))
            review_token(child_for(tree, changed->items[i]));
}

void sb_children_stop(struct sb_tree *tree)
{
    SB_MAP_EACH (entry, &tree->children)
        remove_child(sb_map_value(entry), "the parent is stopping");
    sb_map_free(&tree->children);
}

void sb_children_count_lookup(struct sb_tree *tree, uint64_t id)
{
    struct child *child = find(tree, id);

    if (child)
        child->contact.lookups++;
}

struct sb_contact sb_tree_child(struct sb_tree *tree, uint64_t id)
{
    struct child *child = find(tree, id);

    if (!child)
        return (struct sb_contact){.trouble = ""};
    child->contact.connected = is_connected(child);
    return child->contact;
}
