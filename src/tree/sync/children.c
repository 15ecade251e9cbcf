#include "tree/sync/children.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "tree/health_message.h"
#include "tree/rpc/child_queue.h"
#include "tree/sync/known_children.h"

/* A child polls again as soon as it is answered. One that takes longer than this has gone. */
#define NEXT_POLL_TIMEOUT (10 * SB_SECOND)

/* A second process with a child's name tries again every few seconds, for as long as it runs. */
#define DUPLICATE_TIME (30 * SB_SECOND)

struct sb_children {
    struct sb_children_setup setup;
    struct sb_table *table;
    struct sb_map by_id; /* The children that have polled. */
    struct sb_known_children *known;
    struct sb_timer *update_timer;
    uint64_t last_rpc_id;
    bool started_epoch; /* This process has found that the root was restored. */

    /* On the root. */
    char authorities[SB_ROOT_AUTHORITIES_TEXT];
    unsigned announcements;
};

struct child {
    struct sb_children *children;
    const struct sb_entity *entity;
    uint64_t session;
    struct sb_token token; /* That its session came with. */
    struct sb_timer *token_timer;
    struct sb_child_request *poll; /* That waits, or NULL. */
    struct sb_timer *timer;        /* Ends the wait. */
    struct sb_timer *heartbeat_timer;
    int64_t expected_until;                 /* Steady time, while none waits. */
    int64_t polled_at;                      /* Steady time. */
    int64_t heard_at;                       /* Steady time, of any sign of life; or 0. */
    uint64_t crossed;                       /* Events, when they were last counted. */
    int64_t error_at;                       /* Steady time. */
    bool events_waiting;                    /* And the child has not been told. */
    bool reports_cut_off, believes_cut_off; /* By its latest poll. */
    unsigned told_root_address;             /* Its number, when the child was last told; or 0. */
    struct sb_rpc_queue rpcs;
    struct sb_contact contact;
    struct sb_error error;
};

static struct child *find(const struct sb_children *children, uint64_t id)
{
    return sb_map_get(&children->by_id, &id, sizeof id);
}

static void note_heard(struct child *child)
{
    child->heard_at = sb_steady_time();
    child->contact.heard_at = sb_wall_time();
}

/* RPCs */

void sb_children_serve_rpc_reply(struct sb_children *children, struct sb_child_request *request,
                                 const struct rt__AnswerRequest *message)
{
    struct child *child = find(children, request->signin.caller->id);
    struct sb_rpc_reply reply = sb_rpc_reply_read(message->Reply);
    struct sb_codec *codec = sb_codec_new();

    if (child)
        sb_rpc_queue_finish(&child->rpcs, message->Ticket, &reply);
    sb_child_request_answer(request, codec,
                            sb_codec_alloc(codec, 1, sb_Answer.response.type->size));
    sb_codec_free(codec);
}

/* Polls */

static void refuse_poll(struct child *child, const char *why)
{
    struct sb_error err;

    sb_error_set(&err, SB_UNAVAILABLE, "%s", why);
    if (child->poll)
        sb_child_request_refuse(child->poll, &err);
    child->poll = NULL;
}

static bool is_connected(struct child *child)
{
    if (child->poll && sb_exchange_is_abandoned(child->poll->exchange)) {
        refuse_poll(child, "the poll was abandoned");
        child->expected_until = 0;
        sb_matrix_release_name(child->children->setup.matrix, child->entity->id);
    }
    return child->poll || sb_steady_time() < child->expected_until;
}

bool sb_children_are_cut_off(const struct sb_children *children)
{
    return children->setup.parent && sb_parent_upstream(children->setup.parent).cut_off;
}

/* Goes by what the child says in its poll. It may have ignored the last response as out of date. */
static bool has_stale_cut_off_state(const struct child *child)
{
    return child->reports_cut_off &&
           child->believes_cut_off != sb_children_are_cut_off(child->children);
}

static unsigned root_address_number(const struct sb_children *children)
{
    const struct sb_parent *parent = children->setup.parent;

    return parent ? sb_parent_root_address_number(parent) : 1 + children->announcements;
}

static bool lacks_root_address(const struct child *child)
{
    return child->contact.version >= SB_PROTOCOL_ATTACHMENTS &&
           child->told_root_address != root_address_number(child->children);
}

static void tell_root_address(struct child *child, struct rt__Update *response)
{
    const struct sb_parent *parent = child->children->setup.parent;
    const struct sb_node_report *own = sb_reports_subtree(child->children->setup.reports).self;

    response->RootName = (char *)(parent ? sb_parent_root_address(parent)->name : own->name);
    response->RootAddress = parent ? (char *)sb_parent_root_address(parent)->url : own->address;
    response->RootAuthorities =
        parent ? (char *)sb_parent_root_address(parent)->authorities : child->children->authorities;
    child->told_root_address = root_address_number(child->children);
}

static void send_update(struct child *child, struct sb_child_request *request,
                        const struct sb_update *update)
{
    struct sb_codec *codec = sb_codec_new();
    struct rt__Update response = sb_update_write(codec, update);
    struct rt__Attachment attachment =
        sb_attachment_write(child->entity->id, &child->entity->node.attachment);
    const struct sb_parent *parent = child->children->setup.parent;
    int64_t session = (int64_t)child->children->setup.session;
    int64_t root_time = child->polled_at + (parent ? sb_parent_upstream(parent).root_clock
                                                   : sb_wall_time() - sb_steady_time());

    response.CutOff = sb_flag_write(sb_children_are_cut_off(child->children));
    response.RootTime = &root_time;
    response.Version = child->contact.version;
    response.Session = &session;
    response.Known =
        sb_flag_write(sb_known_children_has(child->children->known, child->entity->id));
    response.Attachment = attachment.Serial ? &attachment : NULL;
    if (lacks_root_address(child))
        tell_root_address(child, &response);
    if (update->base && !update->more) {
        response.Events = sb_flag_write(child->events_waiting);
        child->events_waiting = false;
        sb_rpc_queue_write(&child->rpcs, codec, &response);
    }
    child->contact.entries += update->entries.count;
    child->expected_until = sb_steady_time() + NEXT_POLL_TIMEOUT;
    sb_child_request_answer(request, codec, &response);
    sb_codec_free(codec);
}

static void answer_poll(struct child *child, bool even_if_empty)
{
    struct sb_update update;

    if (!is_connected(child) || !child->poll)
        return;
    if (sb_matrix_update(child->children->setup.matrix, child->entity, &update) || even_if_empty ||
        child->events_waiting || child->rpcs.unsent.count || has_stale_cut_off_state(child) ||
        lacks_root_address(child)) {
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

static void send_updates(void *arg)
{
    struct sb_children *children = arg;

    sb_loop_cork();
    SB_MAP_EACH (entry, &children->by_id)
        answer_poll(sb_map_value(entry), false);
    sb_loop_uncork();
    sb_parent_report_changes(children->setup.parent);
}

static void check_token(void *arg);

static struct child *child_for(struct sb_children *children, const struct sb_entity *entity)
{
    struct child *child = find(children, entity->id);

    if (!child) {
        child = SB_NEW(struct child);
        child->children = children;
        child->rpcs.loop = children->setup.loop;
        child->timer = sb_timer_new(children->setup.loop, on_wait_over, child);
        child->heartbeat_timer = sb_timer_new(children->setup.loop, send_heartbeat, child);
        child->token_timer = sb_timer_new(children->setup.loop, check_token, child);
        child->contact.error = child->error.text;
        sb_map_put(&children->by_id, &entity->id, sizeof entity->id, child);
    }
    sb_entity_ref(entity);
    sb_entity_unref(child->entity);
    child->entity = entity;
    sb_text_copy(child->rpcs.child, sizeof child->rpcs.child, sb_bytes_of(entity->name));
    return child;
}

static void set_error(struct child *child, const struct sb_error *err)
{
    if (err->status != child->error.status)
        sb_log(SB_ERROR, "%s", err->text);
    child->error = *err;
    child->error_at = sb_steady_time();
}

static enum sb_status choose_version(struct child *child, const struct rt__PollRequest *message,
                                     struct sb_error *err)
{
    int64_t version = SB_MIN(message->Newest, SB_PROTOCOL_NEWEST);

    if (version >= SB_MAX(message->Oldest, SB_PROTOCOL_OLDEST)) {
        child->contact.version = (unsigned)version;
        return SB_OK;
    }
    sb_error_set(
        err, SB_UNSUPPORTED,
        "node \"%s\" speaks versions %lld to %lld of the protocol, and its parent %d to %d; "
        "upgrade the older",
        child->entity->name, (long long)message->Oldest, (long long)message->Newest,
        SB_PROTOCOL_OLDEST, SB_PROTOCOL_NEWEST);
    set_error(child, err);
    return SB_UNSUPPORTED;
}

static enum sb_status reject_poll(struct child *child, enum sb_poll_result result,
                                  const char *address, struct sb_error *err)
{
    const char *name = child->entity->name;

    if (result == SB_POLL_SUPERSEDED)
        return sb_fail(
            err, SB_UNAVAILABLE,
            "this poll came twice or late, so a connection broke on the way; poll again");
    answer_poll(child, true);
    if (result == SB_POLL_PROBING)
        return sb_fail(err, SB_UNAVAILABLE, "waiting to see if another process is still \"%s\"",
                       name);
    sb_error_set(err, SB_CONFLICT,
                 "two live processes have the name \"%s\", and the second, at %s, is turned away; "
                 "stop one, or give it a name and a token of its own",
                 name, address);
    set_error(child, err);
    return SB_CONFLICT;
}

/* A restore takes a restart, so one new epoch in each process is enough. The limit also stops a
 * child from forcing new epochs without end. */
static void check_for_restore(struct sb_children *children, const struct sb_entity *child,
                              const struct sb_poll *poll)
{
    struct sb_live *live = children->setup.live;
    struct sb_error err;

    if (children->setup.parent || children->started_epoch ||
        !sb_matrix_shows_restore(children->table, sb_live_stamp(live).epoch, poll))
        return;
    sb_log(SB_WARNING,
           "node \"%s\" holds changes that this root lacks, so it must have been restored; "
           "starting a new epoch",
           child->name);
    children->started_epoch = sb_live_start_epoch(live, &err) == SB_OK;
    if (!children->started_epoch)
        sb_log(SB_ERROR, "cannot start a new epoch: %s", err.text);
}

static void ask_for_higher_attempt(struct sb_child_request *request, const struct sb_entity *node)
{
    struct sb_codec *codec = sb_codec_new();
    struct rt__Attachment attachment = sb_attachment_write(node->id, &node->node.attachment);

    sb_child_request_answer(request, codec,
                            &(struct rt__Update){.Version = SB_PROTOCOL_ATTACHMENTS,
                                                 .Attachment = &attachment,
                                                 .Elsewhere = sb_flag_write(true)});
    sb_codec_free(codec);
}

/* SB_CONFLICT if it has answered the request. */
static enum sb_status admit(struct sb_children *children, struct sb_child_request *request,
                            const struct rt__PollRequest *message, struct sb_error *err)
{
    const struct sb_entity *node = sb_table_get(children->table, request->signin.caller->id);
    uint64_t attempt = message->Attempt ? (uint64_t)SB_MAX(*message->Attempt, 0) : 0;
    enum sb_status status = sb_attachments_admit(children->setup.attachments, node,
                                                 message->Attempt ? &attempt : NULL, err);

    if (status == SB_CONFLICT)
        ask_for_higher_attempt(request, node);
    sb_entity_unref(node);
    return status;
}

static void receive_summaries(struct child *child, const struct rt__PollRequest *message)
{
    for (int i = 0; i < SB_MIN(message->__sizeHealth, SB_POLL_SUMMARIES_MAX); i++) {
        struct sb_node_health health = sb_node_health_read(&message->Health[i]);

        sb_fleet_receive(child->children->setup.fleet, child->entity, &health);
        sb_node_health_free(&health);
    }
}

/* A child that sends no heartbeats is heard only when it polls. */
static int64_t longest_hold(const struct child *child)
{
    return child->contact.version >= SB_PROTOCOL_CHILD_HEARTBEATS ? SB_POLL_SECONDS
                                                                  : SB_CHILD_HEARTBEAT_SECONDS;
}

static enum sb_status receive_poll(struct sb_children *children, struct sb_child_request *request,
                                   const struct rt__PollRequest *message, struct sb_poll *poll,
                                   struct sb_error *err)
{
    /* It signed in on another thread, and the table may have changed since. */
    SB_TRY(sb_signin_recheck(children->table, request->signin.caller, request->signin.token, err));

    enum sb_status status = admit(children, request, message, err);
    if (status != SB_OK)
        return status == SB_CONFLICT ? SB_OK : status;

    const struct sb_entity *entity = sb_table_get(children->table, request->signin.caller->id);
    struct child *child = child_for(children, entity);

    sb_entity_unref(entity);
    SB_TRY(choose_version(child, message, err));
    SB_TRY(sb_poll_read(message, poll, err));

    bool was_connected = is_connected(child);
    enum sb_poll_result result =
        sb_matrix_receive_poll(children->setup.matrix, child->entity, poll, sb_steady_time());
    if (result != SB_POLL_ACCEPTED && result != SB_POLL_NEEDS_FULL_REPORT)
        return reject_poll(child, result, sb_exchange_request(request->exchange)->peer, err);

    refuse_poll(child, poll->session == child->session
                           ? "the node has sent its next poll, which replaces this one"
                           : "another process has connected under this node's name");
    note_heard(child);
    child->polled_at = sb_steady_time();
    child->reports_cut_off = message->CutOff != NULL;
    child->believes_cut_off = sb_flag_read(message->CutOff);
    child->token = *sb_token_find(child->entity, request->signin.token);
    if (child->token.expires)
        sb_timer_set(child->token_timer, 0);
    if (poll->session != child->session) {
        sb_log(SB_INFO, "node \"%s\" has connected, from %s", child->entity->name,
               sb_exchange_request(request->exchange)->peer);
        child->session = poll->session;
        child->error = (struct sb_error){0};
        sb_rpc_queue_fail_sent(&child->rpcs);
    }
    if (!was_connected || message->Wait == 0 || poll->base == 0)
        sb_links_set_child_session(children->setup.links, child->entity->id, child->session,
                                   child->contact.version);
    if (result == SB_POLL_NEEDS_FULL_REPORT) {
        send_update(child, request, &(struct sb_update){0});
        return SB_OK;
    }
    if (poll->base == 0)
        child->told_root_address = 0;
    sb_known_children_note_poll(children->known, child->entity->id, poll);
    check_for_restore(children, child->entity, poll);
    sb_attachments_receive(children->setup.attachments, child->entity, poll);
    if (poll->nodes)
        sb_reports_receive(children->setup.reports, child->entity->name, poll->nodes);
    receive_summaries(child, message);
    child->poll = request;
    sb_timer_set(child->timer, SB_MAX(0, SB_MIN(message->Wait, longest_hold(child))) * SB_SECOND);
    if (message->Wait > SB_HEARTBEAT_SECONDS)
        sb_timer_set(child->heartbeat_timer, SB_HEARTBEAT_SECONDS * SB_SECOND);
    else
        sb_timer_cancel(child->heartbeat_timer);
    answer_poll(child, poll->base == 0 || message->Wait == 0);
    sb_parent_report_changes(children->setup.parent);
    return SB_OK;
}

void sb_children_serve_poll(struct sb_children *children, struct sb_child_request *request,
                            const struct rt__PollRequest *message)
{
    struct sb_poll poll = {0};
    struct sb_error err;

    if (receive_poll(children, request, message, &poll, &err) != SB_OK)
        sb_child_request_refuse(request, &err);
    sb_poll_free(&poll);
}

void sb_children_notify(struct sb_children *children, uint64_t id)
{
    struct child *child = find(children, id);

    if (!child || !is_connected(child)) {
        sb_links_set_child_session(children->setup.links, id, 0, 0);
        return;
    }
    child->events_waiting = true;
    answer_poll(child, false);
}

void sb_children_send_rpc(struct sb_children *children, const struct sb_entity *entity,
                          const struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct child *child = find(children, entity->id);
    struct sb_error err;

    if (!child || !is_connected(child) || sb_rpc_queue_is_full(&child->rpcs)) {
        sb_error_set(&err, SB_UNAVAILABLE, "node \"%s\" is %s", entity->name,
                     child && is_connected(child) ? "too busy" : "not connected");
        sb_rpc_end(finish, arg, &err);
        return;
    }

    sb_rpc_queue_add(&child->rpcs, (int64_t)++children->last_rpc_id, rpc, finish, arg);
    answer_poll(child, false);
}

/* Disconnecting */

static void disconnect(struct child *child, const char *why)
{
    child->session = 0;
    child->expected_until = 0;
    sb_links_set_child_session(child->children->setup.links, child->entity->id, 0, 0);
    refuse_poll(child, why);
    sb_rpc_queue_fail_all(&child->rpcs);
}

static void remove_child(struct child *child, const char *why)
{
    sb_map_remove(&child->children->by_id, &child->entity->id, sizeof child->entity->id);
    disconnect(child, why);
    sb_timer_free(child->timer);
    sb_timer_free(child->heartbeat_timer);
    sb_timer_free(child->token_timer);
    sb_entity_unref(child->entity);
    free(child);
}

/* Ends the child's poll and its link, once the token that they came with is no longer valid.
 * When the child was last heard is still of interest, unless it has been deleted. */
static void check_token(void *arg)
{
    static const char why[] = "this node's token has expired, or been revoked";
    struct child *child = arg;
    const struct sb_token *token = sb_token_by_hash(child->entity, child->token.hash);
    int64_t now = sb_wall_time();

    if (child->entity->deleted) {
        remove_child(child, why);
        return;
    }
    if (!child->session)
        return;
    if (!token || sb_token_has_expired(token, now)) {
        sb_matrix_release_name(child->children->setup.matrix, child->entity->id);
        disconnect(child, why);
        sb_error_set(&child->error, SB_UNAUTHENTICATED,
                     "its token has expired, or been replaced or revoked");
    } else if (token->expires) {
        sb_timer_set(child->token_timer, SB_MIN(token->expires - now, 60 * SB_SECOND));
    }
}

void sb_children_schedule_updates(struct sb_children *children)
{
    sb_timer_set(children->update_timer, 0);
}

void sb_children_announce_authorities(struct sb_children *children, const char *fingerprints)
{
    sb_text_copy(children->authorities, sizeof children->authorities, sb_bytes_of(fingerprints));
    children->announcements++;
    sb_children_schedule_updates(children);
}

void sb_children_on_change(struct sb_children *children, const struct sb_entities *changed)
{
    for (size_t i = 0; i < changed->count; i++) {
        const struct sb_entity *node = changed->items[i];
        struct child *child = find(children, node->id);
        bool is_elsewhere = node->kind == SB_NODE && !node->deleted &&
                            !sb_attachments_is_child(children->setup.attachments, node);

        if (is_elsewhere)
            sb_matrix_forget(children->setup.matrix, node->id);
        if (child && is_elsewhere)
            remove_child(child, "this node has been attached to another parent");
        else if (child)
            check_token(child_for(children, node));
    }
    sb_children_schedule_updates(children);
}

void sb_children_stop(struct sb_children *children)
{
    SB_MAP_EACH (entry, &children->by_id)
        remove_child(sb_map_value(entry), "the parent is stopping");
    sb_map_free(&children->by_id);
}

struct sb_children *sb_children_new(const struct sb_children_setup *setup)
{
    struct sb_children *children = SB_NEW(struct sb_children);

    children->setup = *setup;
    children->table = sb_live_table(setup->live);
    children->known = sb_known_children_open(setup->loop, children->table, setup->data);
    children->update_timer = sb_timer_new(setup->loop, send_updates, children);

    /* Starts at random, so that a reply to an earlier process matches no RPC of this one. */
    children->last_rpc_id = setup->session / 2;
    return children;
}

void sb_children_free(struct sb_children *children)
{
    sb_known_children_close(children->known);
    sb_timer_free(children->update_timer);
    free(children);
}

void sb_children_count_lookup(struct sb_children *children, uint64_t id)
{
    struct child *child = find(children, id);

    if (child)
        child->contact.lookups++;
}

void sb_children_note_heartbeat(struct sb_children *children, uint64_t id)
{
    struct child *child = find(children, id);

    if (child && is_connected(child))
        note_heard(child);
}

/* On a crowded line, a heartbeat may be late although events cross. */
static void note_crossings(struct child *child)
{
    struct sb_link_counters counters = sb_link_counter_table_read(
        sb_links_counter_table(child->children->setup.links), child->entity->id);
    uint64_t crossed = counters.sent + counters.received + counters.repeated;

    if (crossed > child->crossed && child->poll)
        note_heard(child);
    child->crossed = crossed;
}

struct sb_contact sb_children_contact(struct sb_children *children, uint64_t id)
{
    struct child *child = find(children, id);

    if (!child)
        return (struct sb_contact){.error = ""};
    note_crossings(child);

    int64_t now = sb_steady_time();
    if (child->error.status == SB_CONFLICT && now - child->error_at > DUPLICATE_TIME)
        child->error = (struct sb_error){0};
    child->contact.silence = now - child->heard_at;
    child->contact.connected =
        is_connected(child) && child->contact.silence < SB_LOST_SECONDS * SB_SECOND;
    child->contact.error_status = child->error.status;
    child->contact.token = child->heard_at ? &child->token : NULL;
    return child->contact;
}
