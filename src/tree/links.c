/* links.c - the links' thread, and a parcel's way from the bus to a link and back. */
#include "tree/links.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "routing/token.h"
#include "tree/link_state.h"

static void end_shipment(struct sb_shipment *shipment)
{
    sb_parcel_return(shipment->parcel);
    sb_list_remove(&shipment->link);
    sb_packet_free(&shipment->packet);
    sb_buf_free(&shipment->wire);
    free(shipment);
}

void sb_shipment_fail(struct sb_shipment *shipment, const char *why)
{
    struct sb_outcome *outcome = &shipment->parcel->outcome;

    outcome->verdict = SB_BACK_OFF;
    sb_text_summary(outcome->error, sizeof outcome->error, sb_bytes_of(why));
    end_shipment(shipment);
}

void sb_shipment_settle(struct sb_shipment *shipment, struct sb_bytes refused, unsigned status,
                        const char *reason)
{
    struct sb_outcome *outcome = &shipment->parcel->outcome;
    struct sb_bytes records = sb_buf_bytes(&shipment->packet.records);
    struct sb_buf dead = {0};
    struct sb_event event;

    outcome->settled = shipment->packet.end.next;
    outcome->delivered = shipment->packet.count;
    for (uint32_t i = 0; refused.len >= sizeof i && sb_event_decode(&records, &event); i++) {
        if (sb_get32(refused.data) != i)
            continue;
        refused = (struct sb_bytes){refused.data + sizeof i, refused.len - sizeof i};
        sb_dead_letter_add(&dead, &event, status, reason);
        outcome->delivered--;
        if (dead.len >= SB_BATCH_BYTES)
            SB_PUSH(outcome->dead, outcome->dead_count, sb_batch_new(&dead));
    }
    if (dead.len)
        SB_PUSH(outcome->dead, outcome->dead_count, sb_batch_new(&dead));
    if (outcome->dead_count)
        snprintf(outcome->error, sizeof outcome->error, "made dead letters: %s", reason);
    sb_logbook_add(&shipment->links->logbook, shipment->parcel->subscription->id,
                   (struct sb_crossings){.sent = outcome->delivered});
    end_shipment(shipment);
}

static void ship(void *arg)
{
    struct sb_shipment *shipment = arg;
    struct sb_parcel *parcel = shipment->parcel;
    const struct sb_links_setup *setup = &shipment->links->setup;
    bool upward = parcel->subscription->id == SB_UPLINK;

    sb_packet_gather(&shipment->packet, parcel, sb_live_table(setup->live),
                     upward ? sb_token_node(setup->token) : NULL);
    if (parcel->recalled)
        end_shipment(shipment);
    else if (shipment->packet.count == 0)
        sb_shipment_settle(shipment, sb_bytes_of(""), 0, "");
    else if (upward)
        sb_uplink_send(shipment);
    else
        sb_downlink_send(shipment);
}

static void send_parcel(struct sb_outlet *outlet, struct sb_parcel *parcel)
{
    struct sb_shipment *shipment = SB_NEW(struct sb_shipment);

    shipment->links = (struct sb_links *)outlet;
    shipment->parcel = parcel;
    sb_loop_post(shipment->links->loop, &parcel->task, ship, shipment);
}

/* A call on its way to the links' thread. */
struct call {
    struct sb_links *links;
    void (*run)(const struct call *call);
    uint64_t child, session;
    struct sb_error trouble;
    struct sb_done done;
    struct sb_exchange *exchange;
    const struct sb_entity *entity;
    const char *url;
    char *authorities;
    const struct sb_pinning *pinning;
};

static void run_call(void *arg)
{
    struct call *call = arg;

    call->run(call);
    sb_entity_unref(call->entity);
    free(call);
}

static void post(struct call arguments)
{
    struct call *call = SB_NEW(struct call);

    *call = arguments;
    sb_loop_call(call->links->loop, run_call, call);
}

static void set_parent(const struct call *call)
{
    struct sb_links *links = call->links;

    links->parent_trouble = call->trouble;
    if (call->trouble.status != SB_OK)
        return;
    sb_uplink_resume(links);
    sb_bus_wake(links->bus, SB_UPLINK);
}

void sb_links_set_parent(struct sb_links *links, const struct sb_error *trouble)
{
    post((struct call){links, set_parent, .trouble = trouble ? *trouble : (struct sb_error){0}});
}

static void follow(const struct call *call)
{
    struct sb_links *links = call->links;

    sb_error_set(&links->parent_trouble, SB_UNAVAILABLE, "the parent has moved to another process");
    sb_uplink_aim(links, call->url);
    sb_poster_abort(links->push_poster, links->parent_trouble.text);
    sb_poster_abort(links->pull_poster, links->parent_trouble.text);
}

void sb_links_follow(struct sb_links *links, const char *url)
{
    post((struct call){links, follow, .url = url});
}

static void set_trust(const struct call *call)
{
    struct sb_links *links = call->links;

    free(links->authorities);
    links->authorities = call->authorities;
    links->dial = (struct sb_dial){.ca = links->authorities, .pinning = call->pinning};
}

void sb_links_set_trust(struct sb_links *links, const char *authorities,
                        const struct sb_pinning *pinning)
{
    post((struct call){links, set_trust, .authorities = authorities ? sb_strdup(authorities) : NULL,
                       .pinning = pinning});
}

static void pull(const struct call *call)
{
    sb_uplink_pull(call->links);
}

void sb_links_pull(struct sb_links *links)
{
    post((struct call){links, .run = pull});
}

static void meet(const struct call *call)
{
    if (call->session)
        sb_logbook_meet(&call->links->logbook, call->child, call->session);
    sb_downlink_meet(call->links, call->child, call->session);
}

void sb_links_meet(struct sb_links *links, uint64_t child, uint64_t session)
{
    post((struct call){links, meet, .child = child, .session = session});
}

static void serve(const struct call *call)
{
    sb_downlink_serve(call->links, call->exchange, call->entity, call->session);
}

void sb_links_serve(struct sb_links *links, struct sb_exchange *exchange,
                    const struct sb_entity *child)
{
    const char *session = sb_exchange_header(exchange, SB_SESSION_HEADER);

    post((struct call){links, serve, .session = session ? strtoull(session, NULL, 10) : 0,
                       .exchange = exchange, .entity = sb_entity_ref(child)});
}

static void stop(const struct call *call)
{
    struct sb_links *links = call->links;

    links->stopped = true;
    links->when_stopped = call->done;
    sb_downlinks_stop(links);
    sb_uplink_stop(links);
    if (links->intakes == 0)
        sb_done_call(call->done);
}

void sb_links_stop(struct sb_links *links, struct sb_done done)
{
    post((struct call){links, stop, .done = done});
}

static void give_up(const struct call *call)
{
    struct sb_links *links = call->links;

    sb_error_set(&links->parent_trouble, SB_UNAVAILABLE, "the node is stopping");
    sb_poster_abort(links->push_poster, links->parent_trouble.text);
}

void sb_links_give_up(struct sb_links *links)
{
    post((struct call){links, .run = give_up});
}

struct sb_links *sb_links_new(const struct sb_links_setup *setup)
{
    struct sb_links *links = SB_NEW(struct sb_links);

    links->outlet.send = send_parcel;
    links->setup = *setup;
    links->loop = sb_loop_new("links");
    links->compressor = ZSTD_createCCtx();
    links->decompressor = ZSTD_createDCtx();
    SB_ASSERT(links->compressor && links->decompressor);
    sb_logbook_init(&links->logbook);
    sb_uplink_open(links);
    return links;
}

struct sb_outlet *sb_links_outlet(struct sb_links *links)
{
    return &links->outlet;
}

struct sb_logbook *sb_links_logbook(struct sb_links *links)
{
    return &links->logbook;
}

void sb_links_start(struct sb_links *links, struct sb_bus *bus)
{
    links->bus = bus;
    sb_loop_start(links->loop);
}

void sb_links_halt(struct sb_links *links)
{
    sb_loop_stop(links->loop);
}

void sb_links_free(struct sb_links *links)
{
    sb_loop_drain(links->loop);
    sb_uplink_close(links);
    sb_logbook_free(&links->logbook);
    ZSTD_freeCCtx(links->compressor);
    ZSTD_freeDCtx(links->decompressor);
    sb_loop_free(links->loop);
    free(links->authorities);
    free(links);
}
