/* children.h - a parent's side of its children's polls.
 *
 * Each child keeps one long poll open. The poll is held until there is something to answer it with:
 * changes to the routing table, RPCs, or notice that events are waiting. routing/tree/matrix.h
 * decides which changes a child needs. A child counts as connected while a poll is held, and for a
 * few seconds after one is answered. But a held poll proves nothing about a link that has gone
 * silent, so a child that has not been heard for SB_LOST_SECONDS is shown as disconnected.
 *
 * Threads: every call and callback is on the control loop.
 */
#ifndef SB_TREE_SYNC_CHILDREN_H
#define SB_TREE_SYNC_CHILDREN_H

#include "tree/child_request.h"
#include "tree/sync/attachments.h"

struct sb_children;

/* Everything is borrowed. */
struct sb_children_setup {
    struct sb_loop *loop;
    struct sb_live *live;
    uint64_t session; /* Of this process. */
    struct sb_matrix *matrix;
    struct sb_links *links;
    struct sb_reports *reports;
    struct sb_parent *parent; /* NULL on the root. */
    struct sb_attachments *attachments;
    struct sb_fleet *fleet;
    const char *data; /* This node's data folder. */
};

struct sb_children *sb_children_new(const struct sb_children_setup *setup);
void sb_children_stop(struct sb_children *children); /* Fails the polls and the RPCs. */
void sb_children_free(struct sb_children *children);

/* The operations Poll and Answer. Each takes over the request. */
void sb_children_serve_poll(struct sb_children *children, struct sb_child_request *request,
                            const struct rt__PollRequest *message);
void sb_children_serve_rpc_reply(struct sb_children *children, struct sb_child_request *request,
                                 const struct rt__AnswerRequest *message);

/* The RPC must last until `finish`, which runs once, perhaps before this returns. */
void sb_children_send_rpc(struct sb_children *children, const struct sb_entity *entity,
                          const struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

/* Tells a child that events are waiting for it to pull. */
void sb_children_notify(struct sb_children *children, uint64_t id);

/* Call after these entities have been put in the table. It disconnects each child whose token they
 * end or that has attached elsewhere, and schedules the updates. */
void sb_children_on_change(struct sb_children *children, const struct sb_entities *changed);

/* Soon answers every held poll for which there is something new. */
void sb_children_schedule_updates(struct sb_children *children);

/* On the root. They go out with its address. */
void sb_children_announce_authorities(struct sb_children *children, const char *fingerprints);

bool sb_children_are_cut_off(const struct sb_children *children); /* From the root. */
void sb_children_note_heartbeat(struct sb_children *children, uint64_t id);
void sb_children_count_lookup(struct sb_children *children, uint64_t id);
struct sb_contact sb_children_contact(struct sb_children *children, uint64_t id);

#endif
