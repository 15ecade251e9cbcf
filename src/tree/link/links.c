#include "tree/link/links.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "tree/link/downlink.h"
#include "tree/link/push_pull.h"
#include "tree/link/uplink.h"

struct sb_links {
    struct sb_sink sink; /* Comes first, so that a pointer to it is one to the whole. */
    struct sb_loop *loop;
    struct sb_bus *bus;
    ZSTD_CCtx *compressor;
    struct sb_link_counter_table counters;
    struct sb_link_sender sender;
    struct sb_link_receiver *receiver;
    struct sb_uplink *uplink;
    struct sb_downlinks *downlinks;
};

/* A delivery on its way to the links' thread. */
struct posted_delivery {
    struct sb_links *links;
    struct sb_delivery *delivery;
};

static void route_delivery(void *arg)
{
    struct posted_delivery *posted_delivery = arg;
    struct sb_links *links = posted_delivery->links;
    uint64_t link = posted_delivery->delivery->subscription->id;
    struct sb_list parts = {0};

    sb_link_transfer_begin(&links->sender, posted_delivery->delivery, &parts);
    if (link == SB_UPLINK)
        sb_uplink_send(links->uplink, &parts);
    else
        sb_downlinks_send(links->downlinks, link, &parts);
    free(posted_delivery);
}

static void send_delivery(struct sb_sink *sink, struct sb_delivery *delivery)
{
    struct posted_delivery *posted_delivery = SB_NEW(struct posted_delivery);

    *posted_delivery = (struct posted_delivery){(struct sb_links *)sink, delivery};
    sb_loop_post(posted_delivery->links->loop, &delivery->task, route_delivery, posted_delivery);
}

/* A call on its way to the links' thread. */
struct call {
    struct sb_links *links;
    void (*run)(const struct call *call);
    uint64_t child, session;
    unsigned version;
    struct sb_error error;
    struct sb_done done;
    struct sb_exchange *exchange;
    const struct sb_entity *entity;
    char *text;
    char *authorities;
    const struct sb_pinning *pinning;
};

static void run_call(void *arg)
{
    struct call *call = arg;

    call->run(call);
    sb_entity_unref(call->entity);
    free(call->text);
    free(call);
}

static void post(struct call arguments)
{
    struct call *call = SB_NEW(struct call);

    *call = arguments;
    sb_loop_call(call->links->loop, run_call, call);
}

static void set_parent_status(const struct call *call)
{
    struct sb_links *links = call->links;

    sb_uplink_set_status(links->uplink, &call->error);
    if (call->error.status == SB_OK)
        sb_bus_wake(links->bus, SB_UPLINK);
}

void sb_links_set_parent_status(struct sb_links *links, const struct sb_error *error)
{
    post((struct call){links, set_parent_status, .error = error ? *error : (struct sb_error){0}});
}

static void set_parent_version(const struct call *call)
{
    sb_uplink_set_version(call->links->uplink, call->version);
}

void sb_links_set_parent_version(struct sb_links *links, unsigned version)
{
    post((struct call){links, set_parent_version, .version = version});
}

static void reconnect(const struct call *call)
{
    sb_uplink_reconnect(call->links->uplink);
}

void sb_links_reconnect(struct sb_links *links)
{
    post((struct call){links, .run = reconnect});
}

static void set_parent_url(const struct call *call)
{
    sb_uplink_set_url(call->links->uplink, call->text);
}

void sb_links_set_parent_url(struct sb_links *links, const char *url)
{
    post((struct call){links, set_parent_url, .text = sb_strdup(url)});
}

static void set_token(const struct call *call)
{
    sb_uplink_set_token(call->links->uplink, call->text);
}

void sb_links_set_token(struct sb_links *links, const char *token)
{
    post((struct call){links, set_token, .text = sb_strdup(token)});
}

static void set_trust(const struct call *call)
{
    sb_uplink_set_trust(call->links->uplink, call->authorities, call->pinning);
}

void sb_links_set_trust(struct sb_links *links, const char *authorities,
                        const struct sb_pinning *pinning)
{
    post((struct call){links, set_trust, .authorities = authorities ? sb_strdup(authorities) : NULL,
                       .pinning = pinning});
}

static void pull(const struct call *call)
{
    sb_uplink_pull(call->links->uplink);
}

void sb_links_pull(struct sb_links *links)
{
    post((struct call){links, .run = pull});
}

static void set_child_session(const struct call *call)
{
    if (call->session)
        sb_link_counter_table_set_session(&call->links->counters, call->child, call->session);
    if (sb_downlinks_set_session(call->links->downlinks, call->child, call->session, call->version))
        sb_bus_wake(call->links->bus, call->child);
}

void sb_links_set_child_session(struct sb_links *links, uint64_t child, uint64_t session,
                                unsigned version)
{
    post((struct call){links, set_child_session, .child = child, .session = session,
                       .version = version});
}

static void serve(const struct call *call)
{
    sb_downlinks_serve(call->links->downlinks, call->exchange, call->entity, call->session);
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

    sb_downlinks_stop(links->downlinks);
    sb_uplink_stop(links->uplink);
    sb_link_receiver_stop(links->receiver, call->done);
}

void sb_links_stop(struct sb_links *links, struct sb_done done)
{
    post((struct call){links, stop, .done = done});
}

static void abort_pushes(const struct call *call)
{
    sb_uplink_abort(call->links->uplink);
}

void sb_links_abort_pushes(struct sb_links *links)
{
    post((struct call){links, .run = abort_pushes});
}

struct sb_links *sb_links_new(const struct sb_links_setup *setup)
{
    struct sb_links *links = SB_NEW(struct sb_links);

    links->sink.send = send_delivery;
    links->loop = sb_loop_new("links");
    links->compressor = ZSTD_createCCtx();
    SB_ASSERT(links->compressor);
    sb_link_counter_table_init(&links->counters);
    links->sender = (struct sb_link_sender){.table = sb_live_table(setup->live),
                                            .counters = &links->counters,
                                            .node = setup->parent ? setup->name : NULL};
    links->receiver = sb_link_receiver_new(links->loop, setup->live, &links->counters);
    links->uplink = sb_uplink_new(&(struct sb_uplink_setup){
        .loop = links->loop,
        .url = setup->parent,
        .token = setup->token,
        .session = setup->session,
        .compressor = links->compressor,
        .receiver = links->receiver,
        .on_failure = {setup->control, setup->on_uplink_failure, setup->arg},
        .on_silence = {setup->control, setup->on_uplink_silence, setup->arg}});
    links->downlinks = sb_downlinks_new(
        &(struct sb_downlinks_setup){links->loop, setup->control, links->compressor,
                                     links->receiver, setup->on_events_waiting, setup->arg});
    return links;
}

struct sb_sink *sb_links_sink(struct sb_links *links)
{
    return &links->sink;
}

struct sb_link_counter_table *sb_links_counter_table(struct sb_links *links)
{
    return &links->counters;
}

void sb_links_start(struct sb_links *links, struct sb_bus *bus)
{
    links->bus = bus;
    sb_link_receiver_start(links->receiver, bus);
    sb_loop_start(links->loop);
}

void sb_links_stop_thread(struct sb_links *links)
{
    sb_loop_stop(links->loop);
}

void sb_links_free(struct sb_links *links)
{
    sb_loop_drain(links->loop);
    sb_uplink_free(links->uplink);
    sb_downlinks_free(links->downlinks);
    sb_link_receiver_free(links->receiver);

    sb_link_counter_table_free(&links->counters);
    ZSTD_freeCCtx(links->compressor);
    sb_loop_free(links->loop);
    free(links);
}
