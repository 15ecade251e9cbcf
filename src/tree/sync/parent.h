/* parent.h - a child's polls of its parent, which keep the child's routing table up to date and
 * show whether the parent is connected.
 *
 * One poll is always under way, unless the last one failed. When the child has something to report,
 * it sends a new poll at once, and the parent ends the previous one. Only the latest poll decides
 * whether the parent counts as connected. routing/tree/subset.h decides what to report and to
 * store.
 *
 * The parent sends heartbeats while it holds a poll. If any connection to the parent goes silent,
 * all of them are replaced, since a router that forgets one has usually forgotten the others too.
 * The child sends heartbeats too, so that the parent can tell when the link has gone silent.
 *
 * Threads: every call and callback is on the control loop.
 */
#ifndef SB_TREE_SYNC_PARENT_H
#define SB_TREE_SYNC_PARENT_H

#include "routing/tree/fleet.h"
#include "tree/contact.h"
#include "tree/link/links.h"
#include "tree/parent_client.h"
#include "tree/rpc/rpc.h"
#include "tree/sync/reports.h"
#include "tree/sync/root_address.h"

struct sb_parent;

/* Everything is borrowed. */
struct sb_parent_setup {
    struct sb_loop *loop;
    struct sb_live *live;
    const char *name, *token;            /* This node's. */
    const char *data;                    /* Its data folder. */
    const struct sb_strings *urls;       /* Of the configured parent's processes. */
    const _Atomic int64_t *leader_lease; /* As in sb_bus_setup. */
    struct sb_subset *subset;
    struct sb_links *links;
    struct sb_reports *reports;
    struct sb_fleet *fleet;
    struct sb_rpc_handler rpc_handler;

    /* The way to the root has broken or works again, or the root has another address. */
    void (*on_upstream_change)(void *arg);
    void (*on_connection_change)(void *arg); /* Or an update has come. */
    void (*on_subset_change)(void *arg);     /* An update has changed more than the table shows. */

    /* The parent has refused a poll, and trying again will not help. */
    void (*on_rejected)(void *arg, const struct sb_error *why);
    void *arg;
    struct sb_done on_token_refused;
};

/* A parent answers SB_FULL in place of SB_UNAUTHENTICATED after many wrong tokens. */
static inline bool sb_parent_is_token_refusal(const struct sb_error *err)
{
    return err->status == SB_UNAUTHENTICATED || err->status == SB_FULL;
}

struct sb_parent *sb_parent_new(const struct sb_parent_setup *setup);
void sb_parent_start(struct sb_parent *parent, struct sb_bus *bus);
void sb_parent_stop(struct sb_parent *parent); /* Fails every request and every waiter. */
void sb_parent_free(struct sb_parent *parent); /* Accepts NULL. */

/* Copies `authorities`, which is PEM or NULL. */
void sb_parent_set_trust(struct sb_parent *parent, const char *authorities,
                         const struct sb_pinning *pinning);

/* Turns to the node of that name at that URL, or with NULL to the configured parent. */
void sb_parent_switch(struct sb_parent *parent, const char *url, const char *name);

/* How to connect to the node of that name, or with "" to the configured parent. It lasts until the
 * trust is next set. */
struct sb_dial sb_parent_dial(struct sb_parent *parent, const char *name);

/* Of the configured parent's active process. */
const char *sb_parent_configured_url(const struct sb_parent *parent);

struct sb_parent_connection {
    bool is_up, went_silent;
    const char
        *parent; /* That last answered: "" for the root, or NULL if there has been no other. */
};

struct sb_parent_connection sb_parent_connection(const struct sb_parent *parent);

/* The number rises with each change of the address, and is 0 while that is unknown. */
const struct sb_root_address *sb_parent_root_address(const struct sb_parent *parent);
unsigned sb_parent_root_address_number(const struct sb_parent *parent);

/* Polls soon, if the subset has changes that no poll has carried. Accepts NULL. */
void sb_parent_report_changes(struct sb_parent *parent);

/* Polls now, if the parent lacks some node's latest summary. */
void sb_parent_report_health(struct sb_parent *parent);

/* Another request has failed, so polls now to find out whether the parent is still there. */
void sb_parent_check_connection(struct sb_parent *parent);

/* A connection has gone silent, so replaces them all. */
void sb_parent_reconnect(struct sb_parent *parent);

/* Runs once, perhaps at once. The result is SB_OK, or says why the parent cannot be reached. */
typedef void sb_parent_ready(void *arg, const struct sb_error *result);
void sb_parent_when_connected(struct sb_parent *parent, sb_parent_ready *then, void *arg);

/* Waits until the table has every change that the parent has now. */
void sb_parent_when_current(struct sb_parent *parent, sb_parent_ready *then, void *arg);

/* Call only from an sb_parent_ready that got SB_OK. */
void sb_parent_send(struct sb_parent *parent, struct sb_codec *codec, const void *message,
                    struct sb_parent_call call);

/* Stores entities from the parent, and frees the list. `done` is as for sb_live_commit. */
enum sb_status sb_parent_store(struct sb_parent *parent, struct sb_entities *entities,
                               struct sb_done done, struct sb_error *err);

const char *sb_parent_routing_url(const struct sb_parent *parent, struct sb_dial *dial);
void sb_parent_count_lookup(struct sb_parent *parent);
struct sb_contact sb_parent_contact(const struct sb_parent *parent);
struct sb_upstream sb_parent_upstream(const struct sb_parent *parent);
const char *sb_parent_node_name(const struct sb_parent *parent); /* The child's own. */

#endif
