/* links.c - the links' thread, and the calls that other threads post to it. */
#include "tree/link/links.h"

#include <stdlib.h>

#include "base/text.h"
#include "routing/access/token.h"
#include "tree/link/state.h"

struct handover {
    struct sb_links *links;
    struct sb_delivery *delivery;
};

static void ship(void *arg)
{
    struct handover *handover = arg;
    struct sb_links *links = handover->links;
    uint64_t link = handover->delivery->subscription->id;
    struct sb_list parts = {0};

    sb_link_delivery_begin(&links->link_sender, handover->delivery, &parts);
    if (link == SB_UPLINK)
        sb_uplink_send(links, &parts);
    else
        sb_downlink_send(links, link, &parts);
    free(handover);
}

static void send_delivery(struct sb_sink *sink, struct sb_delivery *delivery)
{
    struct handover *handover = SB_NEW(struct handover);

    *handover = (struct handover){(struct sb_links *)sink, delivery};
    sb_loop_post(handover->links->loop, &delivery->task, ship, handover);
}

/* A call on its way to the links' thread. */
struct call {
    struct sb_links *links;
    void (*run)(const struct call *call);
    uint64_t child, session;
    unsigned version;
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
    if (call->trouble.status != SB_OK) {
        sb_send_queue_fail(&links->pushes, call->trouble.text);
        return;
    }
    sb_uplink_resume(links);
    sb_bus_wake(links->bus, SB_UPLINK);
}

void sb_links_set_parent(struct sb_links *links, const struct sb_error *trouble)
{
    post((struct call){links, set_parent, .trouble = trouble ? *trouble : (struct sb_error){0}});
}

static void set_parent_version(const struct call *call)
{
    call->links->parent_version = call->version;
    call->links->pushes.bundles = call->version >= SB_PROTOCOL_BUNDLES;
}

void sb_links_set_parent_version(struct sb_links *links, unsigned version)
{
    post((struct call){links, set_parent_version, .version = version});
}

static void reconnect(const struct call *call)
{
    sb_uplink_reconnect(call->links);
}

void sb_links_reconnect(struct sb_links *links)
{
    post((struct call){links, .run = reconnect});
}

static void follow(const struct call *call)
{
    struct sb_links *links = call->links;

    sb_error_set(&links->parent_trouble, SB_UNAVAILABLE, "the parent has moved to another process");
    sb_uplink_aim(links, call->url);
    sb_send_queue_fail(&links->pushes, links->parent_trouble.text);
    sb_http_client_abort(links->push_http_client, links->parent_trouble.text);
    sb_http_client_abort(links->pull_http_client, links->parent_trouble.text);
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
        sb_link_counter_table_meet(&call->links->counter_table, call->child, call->session);
    sb_downlink_meet(call->links, call->child, call->session, call->version);
}

void sb_links_meet(struct sb_links *links, uint64_t child, uint64_t session, unsigned version)
{
    post((struct call){links, meet, .child = child, .session = session, .version = version});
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
    sb_send_queue_fail(&links->pushes, links->parent_trouble.text);
    sb_http_client_abort(links->push_http_client, links->parent_trouble.text);
}

void sb_links_give_up(struct sb_links *links)
{
    post((struct call){links, .run = give_up});
}

struct sb_links *sb_links_new(const struct sb_links_setup *setup)
{
    struct sb_links *links = SB_NEW(struct sb_links);

    links->sink.send = send_delivery;
    links->setup = *setup;
    links->loop = sb_loop_new("links");
    links->compressor = ZSTD_createCCtx();
    links->decompressor = ZSTD_createDCtx();
    SB_ASSERT(links->compressor && links->decompressor);
    sb_link_counter_table_init(&links->counter_table);
    links->link_sender =
        (struct sb_link_sender){.table = sb_live_table(setup->live),
                                .counter_table = &links->counter_table,
                                .node = setup->parent ? sb_token_node(setup->token) : NULL};
    sb_uplink_open(links);
    return links;
}

struct sb_sink *sb_links_sink(struct sb_links *links)
{
    return &links->sink;
}

struct sb_link_counter_table *sb_links_counter_table(struct sb_links *links)
{
    return &links->counter_table;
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

    sb_link_counter_table_free(&links->counter_table);
    ZSTD_freeCCtx(links->compressor);
    ZSTD_freeDCtx(links->decompressor);
    sb_loop_free(links->loop);
    free(links->authorities);
    free(links);
}
