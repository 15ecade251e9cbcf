/* tree_sim.h - a tree of nodes in one thread, on a simulated clock and network.
 *
 * Each node runs the real machines of routing/, and drives them as src/tree and bus/admit/import.c
 * do. All that happens follows from the seed. A broken promise fails the test, and names the seed.
 */
#ifndef SB_TREE_SIM_H
#define SB_TREE_SIM_H

#include "base/alloc.h"
#include "routing/tree/matrix.h"
#include "routing/tree/misses.h"
#include "routing/tree/position.h"
#include "routing/tree/predecessors.h"
#include "tests/unit/support/unit.h"

/* Nodes beyond the founders are leaves that are added and deleted while the tree runs. */
enum { SIM_NODES = 200, SIM_FOUNDERS = 190 };

/* How many names there are of each kind. Few, so that they are often deleted and used again. Those
 * numbered below SIM_PERMANENT exist from the start, and are never deleted. */
enum { SIM_TOPICS = 12, SIM_SUBSCRIPTIONS = 10, SIM_PRINCIPALS = 6, SIM_SERVICES = 4 };
enum { SIM_PERMANENT = 2, SIM_ADMIN = 1 /* An id. */ };

struct sim_node;
struct sim_call;

typedef void sim_action(struct sim_node *node, void *arg);

/* One event in one node's log, from which it crosses at most one link. */
struct sim_record {
    uint64_t incarnation;
    struct sim_node *target, *next_hop;
    struct sim_record *source;   /* In the log that it came from; or NULL. */
    struct sim_record *previous; /* In this log, for the same link; or NULL. */
    bool taken;                  /* By some machine at the link's other end. */
};

struct sim_storage {
    struct sb_entities stored;    /* The table, while the node is down. */
    struct sb_entities collected; /* For the checks: the tombstones that a root has collected. */
    struct sim_record **log;      /* Number 1 is at index 0. */
    size_t log_count;
    struct sb_high_water_marks marks;
    size_t cursors[SIM_NODES]; /* By peer: how many records it is known not to need. */
};

/* What a parent knows of a child, as in tree/sync/children.c. */
struct sim_child {
    struct sim_call *poll; /* That waits, or NULL. */
    int64_t wait_ends;
};

/* One end of a link: a reader of this node's log, and a barrier for the peer's. */
struct sim_link {
    struct sim_node *peer;
    struct sb_sequencer sequencer;
    size_t cursor, scan;
    struct sb_list in_flight;
    bool halted, resting;

    struct sb_barrier barrier;
    struct sb_list arrivals;
};

/* What a restart loses. */
struct sim_process {
    uint64_t session, incarnation;
    struct sb_table *table;
    struct sb_matrix *matrix;
    bool review_due;
    struct sim_child children[SIM_NODES];
    struct sim_link *links; /* To the parent if there is one, and to each child. */
    size_t link_count;

    struct sb_stamp stamp; /* These four are the root's. */
    bool renewed;
    uint64_t last_id;
    struct sb_drain_checks drain_checks;

    struct sb_subset *subset; /* The rest is a child's. */
    struct sb_misses misses;
    struct sb_list unsent; /* Lookups that wait for contact. */
    uint64_t latest;
    bool connected, awaiting_response;
    int64_t poll_at; /* Or 0. */
};

struct sim_node {
    struct sim *sim;
    size_t index;
    char name[8];
    uint64_t id; /* 0 for the root, and until it is added. */
    bool deleted;
    struct sim_node *parent;
    struct sb_strings pins;
    int64_t cut_until; /* From its parent. */

    struct sim_storage disk;
    struct sb_entities old_table; /* From a child's backup. */
    struct sim_process *process;  /* NULL while it is down. */
    uint64_t life;                /* Rises each time that it stops. */

    /* For the checks. */
    bool ever_trusted;
    uint64_t highest_counter; /* That it has ever stored. */
    bool has_use_for[SIM_TOPICS];
};

/* What has happened, so that a test can tell that its story was told. */
enum sim_count {
    SIM_LOST,
    SIM_REPEATED,
    SIM_LATE,
    SIM_RESTARTS,
    SIM_REPLACEMENTS,
    SIM_RESTORES,
    SIM_EPOCHS,
    SIM_CHANGES,
    SIM_ENTRIES,
    SIM_TOMBSTONES,
    SIM_COLLECTED,
    SIM_FROM_RANGES,
    SIM_CHILD_RESTORES,
    SIM_DRAINED,
    SIM_MERGED,
    SIM_ORPHANS,
    SIM_PARTIAL_COPIES,
    SIM_NAME_PROBES,
    SIM_SHARED_LOOKUPS,
    SIM_RELAYED_LOOKUPS,
    SIM_LINK_HOPS,
    SIM_RESENT_EVENTS,
    SIM_HELD_BATCHES,
    SIM_COUNTS
};

struct sim {
    uint64_t seed;
    struct dice dice;
    int64_t now;
    unsigned fault_rate; /* Of each kind of fault, in a hundred. */
    struct sim_node nodes[SIM_NODES];
    struct sim_storage *backup; /* Of the root, or NULL. */
    uint64_t counts[SIM_COUNTS];
    struct sb_map ever_deleted, ever_collected; /* Ids, at any node and before any restore. */
    size_t lookups_owed; /* Answers that sim_check_lookups still waits for. */

    struct sim_task *agenda; /* A heap. */
    size_t agenda_count;
    uint64_t tasks_made;
    struct sim_kept *kept;
    size_t kept_count;
};

/* tree_sim_network.c */

/* A request. The members that do not apply to its kind are zero. */
struct sim_call {
    struct sim_node *from, *to;
    uint64_t life; /* The caller's. */
    int64_t wait;  /* How long the other end may keep it. */
    sim_action *serve;

    /* Is called once with `first`, be it for a time-out; and again for any repeated or late one. */
    void (*answered)(struct sim_call *call, enum sb_status status, const struct sb_update *update,
                     bool first);
    bool over;
    struct sb_list_node link; /* The caller's own. */

    struct sb_poll poll;
    struct sb_lookup_key key;
    struct sim_batch *batch;
};

uint64_t sim_roll(struct sim *sim, uint64_t sides);
bool sim_fault(struct sim *sim);

/* Zeroed memory that lasts as long as the simulation. `clear` may be NULL. */
void *sim_alloc(struct sim *sim, size_t size, void (*clear)(void *memory)) SB_NEVER_NULL;

/* The action is dropped if the node stops first. */
void sim_after(struct sim_node *node, int64_t delay, sim_action *action, void *arg);
void sim_run(struct sim *sim, int64_t duration);
void sim_network_free(struct sim *sim);

struct sim_call *sim_call_new(struct sim_node *from, struct sim_node *to) SB_NEVER_NULL;
void sim_send(struct sim_call *call);

/* Takes over the update, which may be NULL. A lookup's answer is an update with only entries. */
void sim_answer(struct sim_call *call, enum sb_status status, struct sb_update *update);

/* tree_sim_node.c */

struct sim *sim_new(uint64_t seed);
void sim_free(struct sim *sim);

void sim_start(struct sim_node *node);
void sim_stop(struct sim_node *node);

/* These are for a node that is down. */
void sim_storage_clear(struct sim_storage *disk);
struct sim_storage sim_storage_copy(const struct sim_storage *disk);

bool sim_within(const struct sim_node *top, const struct sim_node *node);

/* Borrowed from the node's table; or NULL. */
const struct sb_entity *sim_get(const struct sim_node *node, uint64_t id);
const struct sb_entity *sim_named(const struct sim_node *node, enum sb_kind kind, const char *name);

/* tree_sim_polls.c */

/* Stores what the parent has sent, and frees it. False if the disk failed. */
bool sim_store(struct sim_node *node, struct sb_entities *entities);
void sim_on_change(struct sim_node *node, const struct sb_entities *changed);
void sim_review_parent(struct sim_node *node);
void sim_poll_at_once(struct sim_node *node);

/* tree_sim_lookups.c */

typedef void sim_found(struct sim_node *node, const struct sb_lookup_key *key,
                       enum sb_status status, void *arg);
void sim_find(struct sim_node *node, const struct sb_lookup_key *key, sim_found *then, void *arg);

/* Sends or fails the lookups that wait for contact with the parent. */
void sim_release_lookups(struct sim_node *node, bool reached);

/* tree_sim_links.c */

void sim_links_start(struct sim_node *node);
void sim_publish(struct sim_node *node, struct sim_node *target, size_t count);

/* tree_sim_root.c */

struct sb_lookup_key sim_key(enum sb_kind kind, uint64_t number);
void sim_found_tree(struct sim *sim);
void sim_change(struct sim *sim);
void sim_renew(struct sim_node *root);
void sim_commit(struct sim_node *root, struct sb_entity **entities, size_t count);
void sim_retire(struct sim *sim, struct sb_retirement retirement);

/* Gives an existing subscription a filter that it has not had. */
void sim_edit_filter(struct sim *sim, const char *name);

/* Says that the node, and so each above it, has a use for the topic. */
void sim_use_topic(struct sim_node *node, const char *name);

/* tree_sim_deletions.c */

void sim_collect(struct sim_node *node);
void sim_run_drain_checks(struct sim *sim);

/* tree_sim_checks.c */

/* As things happen. */
void sim_check_entry(const struct sim_node *node, const struct sb_entity *entry);
void sim_check_taking(const struct sim_node *node, const struct sim_record *record);
sim_found sim_check_answer;

/* Once all is quiet. */
void sim_check_tables(struct sim *sim);
void sim_check_family(const struct sim *sim, const char *name, size_t most_predecessors);
void sim_check_lookups(struct sim *sim);
void sim_check_links(const struct sim *sim);

_Noreturn void sim_fail(const struct sim_node *node, const char *format, ...) SB_PRINTF(2, 3);

#endif
