/* state.h - the tree's state on the control loop, for the files of this folder alone. */
#ifndef SB_TREE_STATE_H
#define SB_TREE_STATE_H

#include "net/client/http_client.h"
#include "routing/tree/misses.h"
#include "table/signin.h"
#include "tree/link/links.h"
#include "tree/messages.h"
#include "tree/sync/data_folders.h"
#include "tree/sync/parent_probe.h"
#include "tree/tree.h"
#include "wire/envelope.h"

/* Long, since an idle child costs one poll in this time. */
#define SB_POLL_SECONDS 110

struct sb_parent {
    struct sb_http_client *http_client;
    struct sb_buf url, headers;
    struct sb_dial dial;
    char *authorities; /* The dial's. */
    struct sb_parent_probe *parent_probe;
    struct sb_subset *subset;
    struct sb_misses misses;
    struct sb_timer *timer; /* For the next poll. */
    uint64_t latest;        /* The number of the last poll sent. */
    bool asking;            /* That one is to be answered at once, and has not been. */
    unsigned failures;      /* In a row. */
    bool reconnecting;      /* A poll on a new connection is finding out about a silence. */
    unsigned polls_without_heartbeat; /* In a row. */
    int64_t short_polls_until;        /* Steady time. */
    struct sb_list waits;             /* For the table to be in step. */
    struct sb_error trouble;
    struct sb_contact contact;
    struct sb_upstream upstream;
};

struct sb_tree {
    struct sb_tree_setup setup;
    int64_t session;
    struct sb_table *table;
    struct sb_links *links;
    struct sb_bus *bus;
    bool stopped;

    struct sb_parent *parent; /* NULL on the root. */
    struct sb_matrix *matrix;
    struct sb_collector *collector; /* NULL unless the tree is running. */
    struct sb_map children;         /* That have polled, by id. */
    struct sb_timer *review_timer;
    uint64_t last_ticket;
    bool renewed;

    struct sb_node_reports own_report;
    struct sb_data_folders *data_folders; /* NULL on a child. */
    struct sb_map warned; /* The ids of the holders whose returned tokens have been logged. */
};

/* tree/sync/reports.c: this node's report, and those of the nodes below it. */
void sb_reports_begin(struct sb_tree *tree);
void sb_reports_note(struct sb_tree *tree, const struct sb_entities *stored); /* On a child. */
void sb_reports_hear(struct sb_tree *tree, const char *child,
                     const struct sb_node_reports *reports);
void sb_reports_free(struct sb_tree *tree);

/* tree/sync/parent.c: the polls. */
struct sb_parent *sb_parent_new(struct sb_tree *tree, uint64_t session);
void sb_parent_review(struct sb_tree *tree); /* Polls soon, if there is news for the parent. */
void sb_parent_doubt(void *arg);             /* Something else has failed, so finds out. */
void sb_parent_reconnect(void *arg);         /* A connection has gone silent. */
void sb_parent_note_heartbeats(struct sb_tree *tree, bool came); /* Of a poll that was held. */
void sb_parent_stop(struct sb_tree *tree);
void sb_parent_free(struct sb_parent *parent);

/* Runs `then` once the parent is known to be there, or with the reason why it is not. */
typedef void sb_parent_ready(void *arg, const struct sb_error *result);
void sb_parent_reach(struct sb_tree *tree, sb_parent_ready *then, void *arg);

/* The same, once the table is in step: with `fresh`, as the parent's is now or later. */
void sb_parent_await(struct sb_tree *tree, bool fresh, sb_parent_ready *then, void *arg);

/* Stores entities from the parent, and puts them in force. Frees them. */
enum sb_status sb_parent_keep(struct sb_tree *tree, struct sb_entities *entities,
                              struct sb_done done, struct sb_error *err);

/* tree/rpc/rpc.c: those that came with an update are gathered, and run once it is in force. */
void sb_arrivals_add(struct sb_tree *tree, struct sb_list *arrivals,
                     const struct rt__Errand *message);
void sb_arrivals_run(struct sb_list *arrivals);

/* tree/sync/parent_request.c: sends a request. Its response, which lasts for the callback, is NULL
 * after an error. */
struct sb_asking {
    const struct sb_signature *operation;
    unsigned wait, limit; /* As in an sb_post. */
    bool once;
    void (*done)(void *arg, const void *response, const struct sb_error *err);
    void *arg;
    bool expects_heartbeats; /* Throughout its wait. */
};

void sb_parent_ask(struct sb_tree *tree, struct sb_codec *codec, const void *message,
                   struct sb_asking asking);

/* serve.c: a request from a child, from its arrival to its answer. */
struct sb_child_request {
    struct sb_tree *tree;
    struct sb_exchange *exchange;
    enum sb_soap_version version;
    const struct sb_signature *operation;
    struct sb_buf element;
    struct sb_signin signin; /* Its caller is the child. */

    struct sb_key key;
    bool legacy; /* The child that looks it up is of the first release. */
    struct sb_error result;
    struct sb_rpc rpc;
    struct sb_signin rpc_signin;
};

/* Both free the visit. */
void sb_visit_answer(struct sb_child_request *visit, struct sb_codec *codec, const void *response);
void sb_visit_refuse(struct sb_child_request *visit, const struct sb_error *err);

/* tree/sync/children.c: their polls, and RPCs on their way down. These take over the visit. */
void sb_children_poll(struct sb_child_request *visit, const struct rt__PollRequest *request);
void sb_children_answer(struct sb_child_request *visit, const struct rt__AnswerRequest *request);
void sb_children_count_lookup(struct sb_tree *tree, uint64_t id);
void sb_children_ring(void *arg, uint64_t id); /* Events wait for it. */
void sb_children_note(struct sb_tree *tree, const struct sb_entities *changed);
void sb_children_review(void *arg); /* Answers the polls that are due anything. */
void sb_children_stop(struct sb_tree *tree);

#endif
