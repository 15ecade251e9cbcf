/* state.h - what belongs to the links' thread, for the files that run on it. */
#ifndef SB_TREE_LINK_STATE_H
#define SB_TREE_LINK_STATE_H

#include "base/clock.h"
#include "net/client/http_client.h"
#include "tree/link/inspect.h"
#include "tree/link/links.h"
#include "tree/link/send_queue.h"
#include "tree/messages.h"
#include "wire/routing.h"

#define SB_PUSH_PATH SB_ROUTING_PATH "/push"
#define SB_PULL_PATH SB_ROUTING_PATH "/pull"
#define SB_SESSION_HEADER "Signalbox-Session"
#define SB_BATCH_TYPE "application/vnd.signalbox.batch"

/* A child has this many pulls open at most, each in a slot. A parent holds each for as long as it
 * may be silent, but one of the first version for longer. */
enum { SB_SLOTS = 8, SB_PULL_SECONDS = SB_HEARTBEAT_SECONDS, SB_PULL_SECONDS_FIRST = 10 };

/* About what HTTP adds to a batch, beside the URL and our own headers. Budgets count it. */
enum { SB_PUSH_FRAMING = 90, SB_PULLED_FRAMING = 125 };

/* A pull is: slot, the ticket of the slot's last batch or 0, and if not all of that was stored, why
 * or a bundle's receipt. Its answer is empty, or: ticket, whether more wait, and the batch. */
enum { SB_PULL_TICKET = 1, SB_PULL_HEAD = 9, SB_PULLED_MORE = 8, SB_PULLED_HEAD = 9 };

struct sb_puller {
    struct sb_links *links;
    enum { SB_IDLE, SB_ASKING, SB_STORING, SB_RESTING } state;
    struct sb_buf request;
    unsigned failures;
    struct sb_timer *timer;
};

struct sb_links {
    struct sb_sink sink;
    struct sb_links_setup setup;
    struct sb_loop *loop;
    struct sb_bus *bus;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct sb_link_counter_table counter_table;
    struct sb_link_sender link_sender;
    size_t intakes;
    bool stopped;
    struct sb_done when_stopped;

    struct sb_http_client *push_http_client, *pull_http_client;
    struct sb_buf push_url, pull_url, headers;
    struct sb_dial dial;
    char *authorities;              /* The dial's. */
    struct sb_error parent_trouble; /* SB_OK while it is connected. */
    unsigned parent_version;
    struct sb_send_queue pushes;
    struct sb_timer *push_timer; /* Lets the deliveries that were granted together share a push. */
    struct sb_puller pullers[SB_SLOTS];

    struct sb_map downlinks; /* By the child's id. */
};

/* uplink.c: this node as a child. */
void sb_uplink_open(struct sb_links *links);
void sb_uplink_aim(struct sb_links *links, const char *url);
void sb_uplink_send(struct sb_links *links, struct sb_list *parts);
void sb_uplink_reconnect(struct sb_links *links);
void sb_uplink_pull(struct sb_links *links);
void sb_uplink_resume(struct sb_links *links);
void sb_uplink_stop(struct sb_links *links);
void sb_uplink_close(struct sb_links *links);

/* downlink.c: this node as a parent. Both requests are answered in any case. */
void sb_downlink_send(struct sb_links *links, uint64_t child, struct sb_list *parts);
void sb_downlink_meet(struct sb_links *links, uint64_t child, uint64_t session, unsigned version);
void sb_downlink_serve(struct sb_links *links, struct sb_exchange *exchange,
                       const struct sb_entity *child, uint64_t session);
void sb_downlinks_stop(struct sb_links *links);

/* receiver.c: stores a batch from a child, or for NULL from the parent. */
struct sb_link_receive_result {
    struct sb_error error;   /* The first reason why a packet was not stored. */
    struct sb_error refusal; /* Likewise, for a single event. */
    struct sb_buf receipt;   /* Empty if the error is all that there is to say. */
};

/* Called later. The result lasts for the call. */
typedef void sb_link_receive_done(void *arg, struct sb_link_receive_result *result);
void sb_link_receive(struct sb_links *links, struct sb_bytes wire, const struct sb_entity *child,
                     sb_link_receive_done *done, void *arg);

#endif
