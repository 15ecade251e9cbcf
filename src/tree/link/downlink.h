/* downlink.h - a parent's end of the links to its children. It stores the batches of events that
 * each child pushes, and answers each child's pulls with the batches that wait for it.
 *
 * A child has a link only while one of its processes is connected, as its polls show. A batch that
 * the child does not fetch or acknowledge in time goes back to the bus, to be sent again.
 *
 * Threads: all calls are on the links' thread.
 */
#ifndef SB_TREE_LINK_DOWNLINK_H
#define SB_TREE_LINK_DOWNLINK_H

#include "net/http/server.h"
#include "tree/link/receiver.h"
#include "tree/link/transfer.h"

struct sb_downlinks;

/* Everything is borrowed. */
struct sb_downlinks_setup {
    struct sb_loop *loop, *control;
    ZSTD_CCtx *compressor;
    struct sb_link_receiver *receiver;

    /* On the control loop: batches wait for a child that is not pulling. */
    void (*on_events_waiting)(void *arg, uint64_t child);
    void *arg;
};

struct sb_downlinks *sb_downlinks_new(const struct sb_downlinks_setup *setup);
void sb_downlinks_stop(struct sb_downlinks *downlinks); /* Ends every link, and makes no more. */
void sb_downlinks_free(struct sb_downlinks *downlinks);

/* Says which process of a child is connected, or with session 0 that none is. True if the child now
 * has a link. */
bool sb_downlinks_set_session(struct sb_downlinks *downlinks, uint64_t child, uint64_t session,
                              unsigned version);

void sb_downlinks_send(struct sb_downlinks *downlinks, uint64_t child, struct sb_list *parts);

/* Serves a push or a pull. The exchange is answered in any case. */
void sb_downlinks_serve(struct sb_downlinks *downlinks, struct sb_exchange *exchange,
                        const struct sb_entity *child, uint64_t session);

#endif
