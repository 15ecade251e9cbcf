/* links.h - carries events over the links between this node and its parent and children. To the bus
 * it is one sink, which takes the deliveries for every link.
 *
 * A child pushes batches up to its parent (uplink.h), and pulls the parent's batches down
 * (downlink.h). A batch is acknowledged once the other node has stored it (receiver.h), and is
 * otherwise sent again. bus/admit/import.h drops the events that arrive twice.
 *
 * Threads: the work is done on a thread of its own, the links' thread. These calls are for the
 * control loop, except where said otherwise.
 */
#ifndef SB_TREE_LINK_LINKS_H
#define SB_TREE_LINK_LINKS_H

#include "bus/dispatch/sink.h"
#include "net/client/dial.h"
#include "net/http/server.h"
#include "table/live.h"
#include "tree/link/counters.h"

struct sb_links;

struct sb_links_setup {
    struct sb_loop *control;
    struct sb_live *live;
    const char *name;
    const char *parent, *token; /* NULL on the root. */
    uint64_t session;

    /* On the control loop. */
    void (*on_events_waiting)(void *arg, uint64_t child); /* For a child that is not pulling. */
    void (*on_uplink_failure)(void *arg);                 /* The parent did not answer. */
    void (*on_uplink_silence)(void *arg); /* A connection to the parent has gone silent. */
    void *arg;
};

struct sb_links *sb_links_new(const struct sb_links_setup *setup);
struct sb_sink *sb_links_sink(struct sb_links *links);
struct sb_link_counter_table *sb_links_counter_table(struct sb_links *links);
void sb_links_start(struct sb_links *links, struct sb_bus *bus);

/* As the calls of tree.h with the same names. */
void sb_links_set_trust(struct sb_links *links, const char *authorities,
                        const struct sb_pinning *pinning);
void sb_links_stop(struct sb_links *links, struct sb_done done);
void sb_links_abort_pushes(struct sb_links *links);
void sb_links_stop_thread(struct sb_links *links);
void sb_links_free(struct sb_links *links);

/* Why the parent cannot be reached, or NULL now that it is connected. */
void sb_links_set_parent_status(struct sb_links *links, const struct sb_error *error);

void sb_links_set_parent_version(struct sb_links *links, unsigned version); /* Of the protocol. */

/* The connections to the parent may be dead, so new ones replace them. */
void sb_links_reconnect(struct sb_links *links);

/* The parent is now at this URL. It counts as not connected until
 * sb_links_set_parent_status says otherwise.
 */
void sb_links_set_token(struct sb_links *links, const char *token);
void sb_links_set_parent_url(struct sb_links *links, const char *url);

/* The parent has said that batches wait. */
void sb_links_pull(struct sb_links *links);

/* The process that now has a child's name, or 0 if the child has gone; and its protocol. */
void sb_links_set_child_session(struct sb_links *links, uint64_t child, uint64_t session,
                                unsigned version);

/* Serves a child's push or pull. On the exchange's loop. */
void sb_links_serve(struct sb_links *links, struct sb_exchange *exchange,
                    const struct sb_entity *child);

#endif
