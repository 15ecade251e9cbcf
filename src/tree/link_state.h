/* link_state.h - what belongs to the links' thread, for the files that run on it. */
#ifndef SB_LINK_STATE_H
#define SB_LINK_STATE_H

#include "base/clock.h"
#include "net/poster.h"
#include "tree/inspect.h"
#include "tree/links.h"
#include "wire/routing.h"

#define SB_PUSH_PATH SB_ROUTING_PATH "/push"
#define SB_PULL_PATH SB_ROUTING_PATH "/pull"
#define SB_SESSION_HEADER "Signalbox-Session"
#define SB_BATCH_TYPE "application/vnd.signalbox.batch"

/* A child has this many pulls open at most, each in a slot, and each waits this long for a batch.
 */
enum { SB_SLOTS = 8, SB_PULL_SECONDS = 10 };

/* About what HTTP adds to a batch, beside the URL and our own headers. Budgets count it. */
enum { SB_PUSH_FRAMING = 90, SB_PULLED_FRAMING = 125 };

/* A pull is: slot, the ticket of the slot's last batch or 0, and why that was not stored, if so.
 * Its answer is empty, or: ticket, whether more wait, and the batch. */
enum { SB_PULL_TICKET = 1, SB_PULL_HEAD = 9, SB_PULLED_MORE = 8, SB_PULLED_HEAD = 9 };

struct sb_puller {
    struct sb_links *links;
    enum { SB_IDLE, SB_ASKING, SB_STORING, SB_RESTING } state;
    struct sb_buf request;
    unsigned failures;
    struct sb_timer *timer;
};

struct sb_links {
    struct sb_outlet outlet;
    struct sb_links_setup setup;
    struct sb_loop *loop;
    struct sb_bus *bus;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct sb_logbook logbook;
    size_t intakes;
    bool stopped;
    struct sb_done when_stopped;

    struct sb_poster *push_poster, *pull_poster;
    struct sb_buf push_url, pull_url, headers;
    struct sb_dial dial;
    char *authorities;              /* The dial's. */
    struct sb_error parent_trouble; /* SB_OK while it is connected. */
    struct sb_puller pullers[SB_SLOTS];

    struct sb_map downlinks; /* By the child's id. */
};

/* links.c: a parcel on its way across a link. It has at least one event to send. */
struct sb_shipment {
    struct sb_links *links;
    struct sb_parcel *parcel;
    struct sb_packet packet;
    struct sb_buf wire;
    struct sb_link link;
};

/* Each returns the parcel, and frees the shipment. */
void sb_shipment_fail(struct sb_shipment *shipment, const char *why);

/* `refused` holds indexes, as in sb_refusals, of the events that become dead letters. */
void sb_shipment_settle(struct sb_shipment *shipment, struct sb_bytes refused, unsigned status,
                        const char *reason);

/* uplink.c: this node as a child. */
void sb_uplink_open(struct sb_links *links);
void sb_uplink_aim(struct sb_links *links, const char *url);
void sb_uplink_send(struct sb_shipment *shipment);
void sb_uplink_pull(struct sb_links *links);
void sb_uplink_resume(struct sb_links *links);
void sb_uplink_stop(struct sb_links *links);
void sb_uplink_close(struct sb_links *links);

/* downlink.c: this node as a parent. Both requests are answered in any case. */
void sb_downlink_send(struct sb_shipment *shipment);
void sb_downlink_meet(struct sb_links *links, uint64_t child, uint64_t session);
void sb_downlink_serve(struct sb_links *links, struct sb_exchange *exchange,
                       const struct sb_entity *child, uint64_t session);
void sb_downlinks_stop(struct sb_links *links);

/* intake.c: stores a batch from a child, or for NULL from the parent. `done` is called later. */
typedef void sb_intake_done(void *arg, const struct sb_error *result,
                            const struct sb_refusals *refusals);
void sb_intake(struct sb_links *links, struct sb_bytes wire, const struct sb_entity *child,
               sb_intake_done *done, void *arg);

#endif
