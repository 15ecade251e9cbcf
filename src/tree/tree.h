/* tree.h - this node's place in the tree of nodes: its parent, its children, and the links that
 * carry events to and from them. This is the only header of src/tree that the rest of the program
 * needs.
 *
 * Only a child opens connections. It keeps one long poll open to its parent, which brings it
 * changes to the routing table, RPCs, and notice that events are waiting. sync/ has the polls, rpc/
 * the RPCs, and link/ the events.
 *
 * Threads: every call and callback is on the control loop, except where said otherwise.
 */
#ifndef SB_TREE_TREE_H
#define SB_TREE_TREE_H

#include "net/client/dial.h"
#include "net/http/server.h"
#include "routing/tree/fleet.h"
#include "routing/tree/support.h"
#include "table/live.h"
#include "tree/contact.h"
#include "tree/link/counters.h"
#include "tree/protocol.h"
#include "tree/rpc/rpc.h"

struct sb_tree;

struct sb_tree_setup {
    struct sb_loop *loop;
    struct sb_live *live;
    const char *name;
    const char *data;                /* Its data folder. */
    const char *address;             /* Where children reach it. */
    const struct sb_strings *parent; /* The URLs of its processes. NULL on the root. */
    const char *token;
    const _Atomic int64_t *leader_lease; /* As in sb_bus_setup. */

    /* Runs an RPC that has arrived. It lasts until `finish`, which must be called once. */
    void (*serve)(void *arg, struct sb_rpc *rpc, sb_rpc_finish *finish, void *finish_arg);

    /* The parent has rejected a node that has never joined, and waiting will not help. */
    void (*rejected)(void *arg, const struct sb_error *why);
    void *arg;
    struct sb_done token_refused; /* By a parent. It may be left zero. */
};

/* Everything in setup is borrowed. */
struct sb_tree *sb_tree_new(const struct sb_tree_setup *setup);
struct sb_sink *sb_tree_sink(struct sb_tree *tree);
void sb_tree_start(struct sb_tree *tree, struct sb_bus *bus);

/* Which certificates a child accepts from its parent from now on. Copies `authorities`, which is
 * PEM or NULL. */
void sb_tree_set_trust(struct sb_tree *tree, const char *authorities,
                       const struct sb_pinning *pinning);

/* On the root: tells every node these fingerprints. See sync/root_address.h. */
void sb_tree_announce_authorities(struct sb_tree *tree, const char *fingerprints);

/* Call when the text of the setup's token has been replaced by another token of this node. */
void sb_tree_on_new_token(struct sb_tree *tree);

/* On a child: the URL of a node above it, and how to connect. Turn 0 gives the parent in use, and
 * further turns go round the other nodes that it knows. Do not keep either. */
const char *sb_tree_way_up(const struct sb_tree *tree, unsigned turn, struct sb_dial *dial);

/* Ends the polls and the RPCs. Done once no batch is coming in; comes before the bus drains.
 * Batches still go up to the parent, until sb_tree_abort_pushes. */
void sb_tree_stop(struct sb_tree *tree, struct sb_done done);
void sb_tree_abort_pushes(struct sb_tree *tree);

/* Ends its thread, once the bus is drained. These accept NULL. */
void sb_tree_stop_thread(struct sb_tree *tree);
void sb_tree_free(struct sb_tree *tree);

/* The callbacks `changed` and `fetch` of sb_live_setup. */
void sb_tree_on_change(struct sb_tree *tree, const struct sb_entities *changed);
void sb_tree_fetch(struct sb_tree *tree, const struct sb_lookup_key *key, struct sb_error *result,
                   struct sb_done done);

/* Deletes the orphans from this node's table, but for topics that keep a hold. `done` as for
 * sb_live_commit. */
enum sb_status sb_tree_drop_orphans(struct sb_tree *tree, uint64_t *count, struct sb_done done,
                                    struct sb_error *err);

/* Topics, and "service:NAME", that this node must hold before they are first used. */
void sb_tree_pin(struct sb_tree *tree, const struct sb_strings *pins);

/* Serves a child's request to /soap/routing, or to a path below it. On the exchange's loop. */
void sb_tree_serve(struct sb_tree *tree, struct sb_exchange *exchange, enum sb_request_kind kind);

/* The RPC must last until `finish`, which runs once, perhaps before these return. The entity is the
 * child's. */
void sb_tree_send_up(struct sb_tree *tree, const struct sb_rpc *rpc, sb_rpc_finish *finish,
                     void *arg);
void sb_tree_send_down(struct sb_tree *tree, const struct sb_entity *entity,
                       const struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

/* The child that is the named node or lies above it, as a new reference; or NULL. */
const struct sb_entity *sb_tree_toward(const struct sb_tree *tree, const char *name);

/* True of a root, and of a child that has ever reached its parent. From any thread. */
bool sb_tree_has_joined(const struct sb_tree *tree);

const char *sb_tree_address(const struct sb_tree *tree); /* Where children reach this node. */

const char *sb_tree_root_name(const struct sb_tree *tree); /* Empty until it is known. */

/* On the root: the data folder that the node last reported; or NULL. Do not keep it. */
const char *sb_tree_data_folder(const struct sb_tree *tree, const char *node);

/* Those that are attached here, sorted by name. */
struct sb_entities sb_tree_children(const struct sb_tree *tree);

/* The URL of the parent's routing service, and how to connect to it. Do not keep either. */
const char *sb_tree_parent_url(const struct sb_tree *tree, struct sb_dial *dial);

struct sb_contact sb_tree_parent(const struct sb_tree *tree);
struct sb_contact sb_tree_child(struct sb_tree *tree, uint64_t id);

/* The bus knows only of sends that have failed. This makes its report of a link that is down say so
 * too. Returns that link's contact. */
struct sb_contact sb_tree_complete_report(struct sb_tree *tree,
                                          struct sb_subscription_report *link);

struct sb_link_counters sb_tree_link_counters(const struct sb_tree *tree, uint64_t link);
struct sb_matrix *sb_tree_matrix(const struct sb_tree *tree);
struct sb_fleet *sb_tree_fleet(const struct sb_tree *tree);
struct sb_subtree sb_tree_subtree(const struct sb_tree *tree);

#endif
