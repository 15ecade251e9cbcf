/* uplink.c - a child's end of its link: it pushes batches up, and pulls them down.
 *
 * Pulls are open only while batches come, so that an idle link costs nothing but its poll. A slot's
 * next pull is also the receipt for its last batch.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "bus/admit/import.h"
#include "bus/dispatch/backoff.h"
#include "tree/link/state.h"
#include "wire/envelope.h"

static void explain(struct sb_links *links, const struct sb_reply *reply, struct sb_error *err)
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
    if (!links->stopped && (!is_fault || sb_cause_status(fault.cause) == SB_CONFLICT))
        sb_loop_call(links->setup.control,
                     reply->went_silent ? links->setup.reconnect : links->setup.doubt,
                     links->setup.arg);
}

/* A proxy's own 200 must not pass for a receipt. */
static bool is_from_a_node(const struct sb_reply *reply)
{
    return reply->status == 200 && reply->whole && reply->type &&
           strcmp(reply->type, SB_BATCH_TYPE) == 0;
}

/* Pushes */

struct push {
    struct sb_links *links;
    struct sb_link_batch *batch;
    struct sb_buf body;
};

static void on_receipt(void *arg, const struct sb_reply *reply)
{
    struct push *push = arg;
    struct sb_error err;

    if (is_from_a_node(reply)) {
        sb_link_batch_settle(push->batch, reply->body);
    } else {
        explain(push->links, reply, &err);
        (reply->status ? sb_link_batch_refuse : sb_link_batch_lose)(push->batch, err.text);
    }
    sb_timer_set(push->links->push_timer, 0);
    sb_buf_free(&push->body);
    free(push);
}

static bool start_push(struct sb_links *links)
{
    size_t framing = links->push_url.len + links->headers.len + SB_PUSH_FRAMING;
    struct sb_buf body = {0};
    struct sb_link_batch *batch =
        sb_send_queue_take(&links->pushes, SB_LOW, links->compressor, framing, &body);

    if (!batch)
        return false;

    struct push *push = SB_NEW(struct push);
    *push = (struct push){links, batch, body};
    sb_http_client_send(
        links->push_http_client,
        &(struct sb_post){.url = sb_buf_text(&links->push_url),
                          .headers = sb_buf_bytes(&links->headers),
                          .body = sb_buf_bytes(&push->body),
                          .done = on_receipt,
                          .arg = push,
                          .dial = links->dial,
                          .reply_max = SB_PACKET_MAX,
                          /* So that a refusal after the parent's own wait is heard. */
                          .silence_seconds = SB_IMPORT_PATIENCE_SECONDS + 1});
    return true;
}

static void start_pushes(void *links)
{
    while (start_push(links))
        continue;
}

static void bury(struct sb_link_part *part)
{
    struct sb_buf all = {0};
    struct sb_error reason;

    for (uint32_t i = 0; i < part->packet.count; i++)
        sb_put32(sb_buf_zeros(&all, sizeof i), i);
    sb_error_set(&reason, SB_NOT_FOUND, "topic \"%s\" was deleted before they could be sent on",
                 part->packet.name);
    sb_part_settle(part, sb_buf_bytes(&all), 404, sb_bytes_of(reason.text));
    sb_buf_free(&all);
}

void sb_uplink_send(struct sb_links *links, struct sb_list *parts)
{
    SB_LIST_EACH (link, parts) {
        struct sb_link_part *part = SB_OWNER(link, struct sb_link_part, link);
        const struct sb_route *route = part->delivery->route;

        if (route && route->topic->deleted)
            bury(part);
        else if (links->parent_trouble.status != SB_OK) /* No words while the first poll is out. */
            sb_part_fail(part, links->parent_trouble.text);
    }
    sb_send_queue_add(&links->pushes, parts);
    sb_timer_set(links->push_timer, 0);
}

/* Pulls */

static void on_pulled(void *arg, const struct sb_reply *reply);

static void ask(void *arg)
{
    struct sb_puller *puller = arg;
    struct sb_links *links = puller->links;

    if (links->stopped)
        return;
    puller->state = SB_ASKING;
    sb_timer_cancel(puller->timer);
    sb_http_client_send(links->pull_http_client,
                        &(struct sb_post){.url = sb_buf_text(&links->pull_url),
                                          .headers = sb_buf_bytes(&links->headers),
                                          .body = sb_buf_bytes(&puller->request),
                                          .done = on_pulled,
                                          .arg = puller,
                                          .dial = links->dial,
                                          .reply_max = SB_PULLED_HEAD + SB_PACKET_MAX,
                                          .silence_seconds = SB_SILENCE_SECONDS,
                                          .wait = links->parent_version < SB_PROTOCOL_HEARTBEATS
                                                      ? SB_PULL_SECONDS_FIRST
                                                      : 0});
}

static void set_receipt(struct sb_puller *puller, uint64_t ticket)
{
    puller->request.len = SB_PULL_HEAD;
    sb_put64(puller->request.data + SB_PULL_TICKET, ticket);
}

static void on_stored(void *arg, struct sb_link_receive_result *result)
{
    struct sb_puller *puller = arg;

    if (result->error.status != SB_OK && result->receipt.len)
        sb_buf_add(&puller->request, result->receipt.data, result->receipt.len);
    else if (result->error.status != SB_OK)
        sb_buf_printf(&puller->request, "the child says: %s", result->error.text);
    ask(puller);
}

static struct sb_puller *puller_that_is(struct sb_links *links, unsigned state)
{
    for (size_t i = 0; i < SB_SLOTS; i++)
        if (links->pullers[i].state == state)
            return &links->pullers[i];
    return NULL;
}

static void on_pulled(void *arg, const struct sb_reply *reply)
{
    struct sb_puller *puller = arg;
    struct sb_links *links = puller->links;
    struct sb_bytes body = reply->body;
    struct sb_error err;

    /* The parent may have lent this slot a batch, and learns of its loss only from the next pull.
     */
    if (!is_from_a_node(reply)) {
        explain(links, reply, &err);
        puller->state = SB_RESTING;
        if (!links->stopped)
            sb_timer_set(puller->timer, sb_backoff(++puller->failures, 0));
        return;
    }
    puller->failures = 0;
    if (body.len <= SB_PULLED_HEAD) {
        set_receipt(puller, 0);
        puller->state = SB_IDLE;
        return;
    }
    set_receipt(puller, sb_get64(body.data));
    puller->state = SB_STORING;
    sb_link_receive(links, (struct sb_bytes){body.data + SB_PULLED_HEAD, body.len - SB_PULLED_HEAD},
                    NULL, on_stored, puller);
    if (body.data[SB_PULLED_MORE] || !puller_that_is(links, SB_ASKING))
        sb_uplink_pull(links);
}

void sb_uplink_pull(struct sb_links *links)
{
    struct sb_puller *idle = puller_that_is(links, SB_IDLE);

    sb_uplink_resume(links);
    if (idle)
        ask(idle);
}

void sb_uplink_resume(struct sb_links *links)
{
    for (size_t i = 0; i < SB_SLOTS; i++)
        if (links->pullers[i].state == SB_RESTING)
            ask(&links->pullers[i]);
}

/* Life */

void sb_uplink_reconnect(struct sb_links *links)
{
    sb_http_client_distrust_connections(links->push_http_client);
    sb_http_client_distrust_connections(links->pull_http_client);
}

void sb_uplink_aim(struct sb_links *links, const char *url)
{
    links->push_url.len = links->pull_url.len = 0;
    sb_buf_printf(&links->push_url, "%s" SB_PUSH_PATH, url);
    sb_buf_printf(&links->pull_url, "%s" SB_PULL_PATH, url);
}

void sb_uplink_open(struct sb_links *links)
{
    const struct sb_links_setup *setup = &links->setup;

    links->parent_trouble.status = SB_UNAVAILABLE;
    links->push_http_client = sb_http_client_new(links->loop);
    links->pull_http_client = sb_http_client_new(links->loop);
    links->push_timer = sb_timer_new(links->loop, start_pushes, links);
    for (size_t i = 0; i < SB_SLOTS; i++) {
        struct sb_puller *puller = &links->pullers[i];

        puller->links = links;
        puller->timer = sb_timer_new(links->loop, ask, puller);
        *sb_buf_zeros(&puller->request, SB_PULL_HEAD) = (char)i;
    }
    if (!setup->parent)
        return;
    sb_uplink_aim(links, setup->parent);
    sb_header_add(&links->headers, "Content-Type", SB_BATCH_TYPE);
    sb_buf_printf(&links->headers, "Authorization: Bearer %s%c", setup->token, '\0');
    sb_buf_printf(&links->headers, SB_SESSION_HEADER ": %" PRIu64 "%c", setup->session, '\0');
}

void sb_uplink_stop(struct sb_links *links)
{
    sb_http_client_abort(links->pull_http_client, "the node is stopping");
}

void sb_uplink_close(struct sb_links *links)
{
    for (size_t i = 0; i < SB_SLOTS; i++) {
        sb_timer_free(links->pullers[i].timer);
        sb_buf_free(&links->pullers[i].request);
    }
    sb_timer_free(links->push_timer);
    sb_http_client_free(links->push_http_client);
    sb_http_client_free(links->pull_http_client);
    sb_buf_free(&links->push_url);
    sb_buf_free(&links->pull_url);
    sb_buf_free(&links->headers);
}
