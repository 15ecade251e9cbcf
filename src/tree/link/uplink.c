#include "tree/link/uplink.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/admit/import.h"
#include "bus/dispatch/backoff.h"
#include "net/client/http_client.h"
#include "tree/link/push_pull.h"
#include "tree/link/send_queue.h"
#include "wire/envelope.h"

struct slot {
    struct sb_uplink *uplink;
    enum { IDLE, PULLING, STORING, BACKING_OFF } state;
    struct sb_buf request; /* The body of its next pull. */
    unsigned failures;
    struct sb_timer *timer;
};

struct sb_uplink {
    struct sb_uplink_setup setup;
    struct sb_http_client *push_client, *pull_client;
    struct sb_buf push_url, pull_url, headers;
    struct sb_dial dial;
    char *authorities;      /* The dial's. */
    struct sb_error status; /* SB_OK while the parent is connected. */
    unsigned parent_version;
    struct sb_send_queue pushes;
    struct sb_timer *push_timer; /* Lets the deliveries that were granted together share a push. */
    struct slot slots[SB_SLOTS];
    bool stopped;
};

static void report_failure(struct sb_uplink *uplink, const struct sb_reply *reply,
                           struct sb_error *err)
{
    struct sb_fault fault;
    bool is_fault = sb_fault_read(reply->body, &fault);

    if (is_fault)
        sb_error_set(err, SB_UNAVAILABLE, "the parent says: %s", fault.reason);
    else if (reply->status && reply->whole)
        sb_error_set(err, SB_UNAVAILABLE, "the parent answered HTTP %u", reply->status);
    else
        sb_error_set(err, SB_UNAVAILABLE, "no answer from the parent: %s", reply->error);

    /* A conflict means that the parent has lost track of this process. */
    if (!uplink->stopped && (!is_fault || sb_cause_status(fault.cause) == SB_CONFLICT))
        sb_done_call(reply->went_silent ? uplink->setup.on_silence : uplink->setup.on_failure);
}

/* A proxy's own 200 must not pass for an acknowledgement. */
static bool is_from_a_node(const struct sb_reply *reply)
{
    return reply->status == 200 && reply->whole && reply->type &&
           strcmp(reply->type, SB_BATCH_TYPE) == 0;
}

/* Pushes */

struct push {
    struct sb_uplink *uplink;
    struct sb_link_batch *batch;
    struct sb_buf body;
};

static void on_push_response(void *arg, const struct sb_reply *reply)
{
    struct push *push = arg;
    struct sb_error err;

    if (is_from_a_node(reply)) {
        sb_link_batch_settle(push->batch, reply->body);
    } else {
        report_failure(push->uplink, reply, &err);
        (reply->status ? sb_link_batch_refuse : sb_link_batch_fail)(push->batch, err.text);
    }
    sb_timer_set(push->uplink->push_timer, 0);
    sb_buf_free(&push->body);
    free(push);
}

static bool start_push(struct sb_uplink *uplink)
{
    size_t framing = uplink->push_url.len + uplink->headers.len + SB_PUSH_FRAMING;
    struct sb_buf body = {0};
    struct sb_link_batch *batch =
        sb_send_queue_take(&uplink->pushes, SB_LOW, uplink->setup.compressor, framing, &body);

    if (!batch)
        return false;

    struct push *push = SB_NEW(struct push);
    *push = (struct push){uplink, batch, body};
    sb_http_client_send(
        uplink->push_client,
        &(struct sb_post){.url = sb_buf_text(&uplink->push_url),
                          .headers = sb_buf_bytes(&uplink->headers),
                          .body = sb_buf_bytes(&push->body),
                          .done = on_push_response,
                          .arg = push,
                          .dial = uplink->dial,
                          .reply_max = SB_PACKET_MAX,
                          /* So that a refusal after the parent's own wait still arrives. */
                          .silence_seconds = SB_IMPORT_TIMEOUT_SECONDS + 1});
    return true;
}

static void start_pushes(void *uplink)
{
    while (start_push(uplink))
        continue;
}

static void make_dead_letters(struct sb_link_part *part)
{
    struct sb_buf all = {0};
    struct sb_error reason;

    for (uint32_t i = 0; i < part->packet.count; i++)
        sb_put32(sb_buf_zeros(&all, sizeof i), i);
    sb_error_set(&reason, SB_NOT_FOUND, "topic \"%s\" was deleted before they could be sent on",
                 part->packet.name);
    sb_link_part_settle(part, sb_buf_bytes(&all), 404, sb_bytes_of(reason.text));
    sb_buf_free(&all);
}

void sb_uplink_send(struct sb_uplink *uplink, struct sb_list *parts)
{
    SB_LIST_EACH (item, parts) {
        struct sb_link_part *part = SB_OWNER(item, struct sb_link_part, in_list);
        const struct sb_route *route = part->delivery->route;

        if (route && route->topic->deleted)
            make_dead_letters(part);
        else if (uplink->status.status != SB_OK) /* Its text is empty until the first poll ends. */
            sb_link_part_fail(part, uplink->status.text);
    }
    sb_send_queue_add(&uplink->pushes, parts);
    sb_timer_set(uplink->push_timer, 0);
}

/* Pulls */

static void on_pull_response(void *arg, const struct sb_reply *reply);

static void send_pull(void *arg)
{
    struct slot *slot = arg;
    struct sb_uplink *uplink = slot->uplink;

    if (uplink->stopped)
        return;
    slot->state = PULLING;
    sb_timer_cancel(slot->timer);
    sb_http_client_send(uplink->pull_client,
                        &(struct sb_post){.url = sb_buf_text(&uplink->pull_url),
                                          .headers = sb_buf_bytes(&uplink->headers),
                                          .body = sb_buf_bytes(&slot->request),
                                          .done = on_pull_response,
                                          .arg = slot,
                                          .dial = uplink->dial,
                                          .reply_max = SB_PULLED_HEAD + SB_PACKET_MAX,
                                          .silence_seconds = SB_SILENCE_SECONDS,
                                          .wait = uplink->parent_version < SB_PROTOCOL_HEARTBEATS
                                                      ? SB_PULL_SECONDS_VERSION_1
                                                      : 0});
}

static void set_acked_batch(struct slot *slot, uint64_t batch_id)
{
    slot->request.len = SB_PULL_HEAD;
    sb_put64(slot->request.data + SB_PULL_BATCH_ID, batch_id);
}

static void on_stored(void *arg, struct sb_link_receive_result *result)
{
    struct slot *slot = arg;

    if (result->error.status != SB_OK && result->ack.len)
        sb_buf_add(&slot->request, result->ack.data, result->ack.len);
    else if (result->error.status != SB_OK)
        sb_buf_printf(&slot->request, "the child says: %s", result->error.text);
    send_pull(slot);
}

static struct slot *find_slot(struct sb_uplink *uplink, unsigned state)
{
    for (size_t i = 0; i < SB_SLOTS; i++)
        if (uplink->slots[i].state == state)
            return &uplink->slots[i];
    return NULL;
}

static void on_pull_response(void *arg, const struct sb_reply *reply)
{
    struct slot *slot = arg;
    struct sb_uplink *uplink = slot->uplink;
    struct sb_bytes body = reply->body;
    struct sb_error err;

    /* The parent may have sent this slot a batch, and learns of its loss only from the next pull.
     */
    if (!is_from_a_node(reply)) {
        report_failure(uplink, reply, &err);
        slot->state = BACKING_OFF;
        if (!uplink->stopped)
            sb_timer_set(slot->timer, sb_backoff(++slot->failures, 0));
        return;
    }
    slot->failures = 0;
    if (body.len <= SB_PULLED_HEAD) {
        set_acked_batch(slot, 0);
        slot->state = IDLE;
        return;
    }
    set_acked_batch(slot, sb_get64(body.data));
    slot->state = STORING;
    sb_link_receive(uplink->setup.receiver,
                    (struct sb_bytes){body.data + SB_PULLED_HEAD, body.len - SB_PULLED_HEAD}, NULL,
                    on_stored, slot);
    if (body.data[SB_PULLED_MORE] || !find_slot(uplink, PULLING))
        sb_uplink_pull(uplink);
}

static void retry_pulls(struct sb_uplink *uplink)
{
    for (size_t i = 0; i < SB_SLOTS; i++)
        if (uplink->slots[i].state == BACKING_OFF)
            send_pull(&uplink->slots[i]);
}

void sb_uplink_pull(struct sb_uplink *uplink)
{
    struct slot *idle = find_slot(uplink, IDLE);

    retry_pulls(uplink);
    if (idle)
        send_pull(idle);
}

/* Connecting and stopping */

void sb_uplink_set_status(struct sb_uplink *uplink, const struct sb_error *status)
{
    uplink->status = *status;
    if (status->status == SB_OK)
        retry_pulls(uplink);
    else
        sb_send_queue_fail(&uplink->pushes, status->text);
}

void sb_uplink_set_version(struct sb_uplink *uplink, unsigned version)
{
    uplink->parent_version = version;
    uplink->pushes.version = version;
}

void sb_uplink_set_trust(struct sb_uplink *uplink, char *authorities,
                         const struct sb_pinning *pinning)
{
    free(uplink->authorities);
    uplink->authorities = authorities;
    uplink->dial = (struct sb_dial){.ca = authorities, .pinning = pinning};
}

void sb_uplink_reconnect(struct sb_uplink *uplink)
{
    sb_http_client_distrust_connections(uplink->push_client);
    sb_http_client_distrust_connections(uplink->pull_client);
}

static void set_urls(struct sb_uplink *uplink, const char *url)
{
    uplink->push_url.len = uplink->pull_url.len = 0;
    sb_buf_printf(&uplink->push_url, "%s" SB_PUSH_PATH, url);
    sb_buf_printf(&uplink->pull_url, "%s" SB_PULL_PATH, url);
}

static void fail_pushes(struct sb_uplink *uplink, const char *why)
{
    sb_error_set(&uplink->status, SB_UNAVAILABLE, "%s", why);
    sb_send_queue_fail(&uplink->pushes, why);
    sb_http_client_abort(uplink->push_client, why);
}

void sb_uplink_set_url(struct sb_uplink *uplink, const char *url)
{
    static const char why[] = "another process has become the parent";

    sb_uplink_reconnect(uplink); /* The old connections were verified for another name. */
    set_urls(uplink, url);
    fail_pushes(uplink, why);
    sb_http_client_abort(uplink->pull_client, why);
}

void sb_uplink_set_token(struct sb_uplink *uplink, const char *token)
{
    uplink->headers.len = 0;
    sb_header_add(&uplink->headers, "Content-Type", SB_BATCH_TYPE);
    sb_buf_printf(&uplink->headers, "Authorization: Bearer %s%c", token, '\0');
    sb_buf_printf(&uplink->headers, SB_SESSION_HEADER ": %" PRIu64 "%c", uplink->setup.session,
                  '\0');
}

struct sb_uplink *sb_uplink_new(const struct sb_uplink_setup *setup)
{
    struct sb_uplink *uplink = SB_NEW(struct sb_uplink);

    uplink->setup = *setup;
    uplink->status.status = SB_UNAVAILABLE;
    uplink->push_client = sb_http_client_new(setup->loop);
    uplink->pull_client = sb_http_client_new(setup->loop);
    uplink->push_timer = sb_timer_new(setup->loop, start_pushes, uplink);
    for (size_t i = 0; i < SB_SLOTS; i++) {
        struct slot *slot = &uplink->slots[i];

        slot->uplink = uplink;
        slot->timer = sb_timer_new(setup->loop, send_pull, slot);
        *sb_buf_zeros(&slot->request, SB_PULL_HEAD) = (char)i;
    }
    if (!setup->url)
        return uplink;
    set_urls(uplink, setup->url);
    sb_uplink_set_token(uplink, setup->token);
    return uplink;
}

void sb_uplink_stop(struct sb_uplink *uplink)
{
    uplink->stopped = true;
    sb_http_client_abort(uplink->pull_client, "the node is stopping");
}

void sb_uplink_abort(struct sb_uplink *uplink)
{
    fail_pushes(uplink, "the node is stopping");
}

void sb_uplink_free(struct sb_uplink *uplink)
{
    for (size_t i = 0; i < SB_SLOTS; i++) {
        sb_timer_free(uplink->slots[i].timer);
        sb_buf_free(&uplink->slots[i].request);
    }
    sb_timer_free(uplink->push_timer);
    sb_http_client_free(uplink->push_client);
    sb_http_client_free(uplink->pull_client);
    sb_buf_free(&uplink->push_url);
    sb_buf_free(&uplink->pull_url);
    sb_buf_free(&uplink->headers);
    free(uplink->authorities);
    free(uplink);
}
