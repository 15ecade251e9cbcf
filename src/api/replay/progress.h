/* progress.h - what a replay covers and how far it has come at each node, and the SQL that stores
 * this at the subscription's home. docs/reference/database-schema.md describes the tables.
 */
#ifndef SB_API_REPLAY_PROGRESS_H
#define SB_API_REPLAY_PROGRESS_H

#include "base/map.h"
#include "search/match.h"
#include "store/sql/sql.h"
#include "store/tier.h"

/* These are stored, so their values are fixed. */
enum sb_replay_state {
    SB_REPLAY_RUNNING,
    SB_REPLAY_WAITING, /* For a node that does not answer. */
    SB_REPLAY_COMPLETE,
    SB_REPLAY_INCOMPLETE, /* It has ended, but some events were no longer there. */
    SB_REPLAY_CANCELLED
};

extern const char *const sb_replay_state_names[];

/* One node's part in a replay. */
struct sb_replay_node {
    char name[SB_NAME_MAX + 1];
    struct sb_match_key after; /* Its matches up to here have been dealt with. */
    uint64_t events;           /* Queued from it, because no node before it had them. */
    bool is_done;
    char missing[256]; /* Why it lacks some events; or empty. */

    /* These are not stored. */
    char error[256]; /* Why its last search failed; or empty. */
    unsigned failures;
    int64_t retry_at; /* Steady time. */
    bool is_being_read;
};

/* Where one of the home's logs ended when the replay began. */
struct sb_replay_log_end {
    uint64_t tier, topic, priority, next;
};

struct sb_replay_progress {
    uint64_t subscription;
    uint64_t family;               /* The subscription's. It is not stored. */
    int64_t since, until, started; /* `until` is INT64_MAX if none was given. */
    bool is_local;                 /* It draws from no other node. */
    enum sb_replay_state state;
    uint64_t dropped; /* Events that the home lost before it had sent them. */
    struct sb_replay_log_end *ends;
    size_t end_count;
    struct sb_map nodes; /* By name. The home is first. */
};

void sb_replay_progress_free(struct sb_replay_progress *progress); /* Frees the members. */

/* Finds the node, or adds it. */
struct sb_replay_node *sb_replay_progress_node(struct sb_replay_progress *progress,
                                               const char *name);

static inline bool sb_replay_has_ended(const struct sb_replay_progress *progress)
{
    return progress->state >= SB_REPLAY_COMPLETE;
}

/* Loads every stored replay. `find` gives the same memory whenever it is asked for one id. */
typedef struct sb_replay_progress *sb_replay_finder(void *arg, uint64_t subscription);
enum sb_status sb_replay_progress_load(struct sb_sql *sql, sb_replay_finder *find, void *arg,
                                       struct sb_error *err);

/* The first stores all but the nodes. */
enum sb_status sb_replay_progress_save(struct sb_sql *sql,
                                       const struct sb_replay_progress *progress,
                                       struct sb_error *err);
enum sb_status sb_replay_progress_save_node(struct sb_sql *sql, uint64_t subscription,
                                            const struct sb_replay_node *node,
                                            struct sb_error *err);

/* Makes the stored replay another subscription's. Call it in a transaction. */
enum sb_status sb_replay_progress_move(struct sb_sql *sql, uint64_t from, uint64_t to,
                                       struct sb_error *err);

enum sb_status sb_replay_progress_delete(struct sb_sql *sql, uint64_t subscription,
                                         struct sb_error *err);

#endif
