/* seen.h - remembers the ids of the events that a replay has dealt with, so that it sends an event
 * once however many nodes hold it, and whenever each of them answers.
 *
 * The ids are in the node's database. A row has those of one page and one origin, with the times
 * that they span. So looking up a page reads few rows, and memory does not grow with the replay.
 */
#ifndef SB_API_REPLAY_SEEN_H
#define SB_API_REPLAY_SEEN_H

#include "event/event.h"
#include "store/sql/sql.h"

struct sb_replay_event {
    struct sb_event event;
    bool was_seen;
};

/* The events of one page. Zeroed is empty, and free(items) frees it. */
struct sb_replay_events {
    struct sb_replay_event *items;
    size_t count;
};

/* Sets `was_seen` in each event that has been remembered. */
enum sb_status sb_replay_seen_find(struct sb_sql *sql, uint64_t subscription,
                                   struct sb_replay_events *events, struct sb_error *err);

/* Remembers the others. */
enum sb_status sb_replay_seen_add(struct sb_sql *sql, uint64_t subscription,
                                  struct sb_replay_events *events, struct sb_error *err);

enum sb_status sb_replay_seen_forget(struct sb_sql *sql, uint64_t subscription,
                                     struct sb_error *err);

#endif
