/* replays.h - the replays of the subscriptions that this node delivers.
 *
 * A subscription and its predecessors have one replay at most, which is the latest. It is kept
 * after it has ended, so that its result can be shown, until the subscription is deleted or
 * replayed again. A predecessor that goes leaves its result to its successor. backfill.h runs each.
 * Control loop only.
 */
#ifndef SB_API_REPLAY_REPLAYS_H
#define SB_API_REPLAY_REPLAYS_H

#include "api/replay/backfill.h"
#include "routing/tree/node_health.h"

struct sb_replay_totals {
    uint64_t unfinished, incomplete, awaited_nodes;
};

struct sb_replays *sb_replays_new(struct sb_api *api);
void sb_replays_start(struct sb_replays *replays); /* Goes on with those that are stored. */
void sb_replays_stop(struct sb_replays *replays);
void sb_replays_free(struct sb_replays *replays);
void sb_replays_note(struct sb_replays *replays, const struct sb_entity *changed);
struct sb_replay_totals sb_replays_totals(const struct sb_replays *replays);

/* Begins a replay by a seek, in place of any other. A local one draws from no other node. `done`
 * runs once it would survive a crash, or `out` has an error. `out` counts the home's own events. */
void sb_replays_begin(struct sb_replays *replays, const struct sb_control_command *command,
                      bool is_local, struct sb_count_result *out, struct sb_done done);

/* The replay of the subscription, or of a predecessor; or NULL. */
struct sb_backfill *sb_replays_find(const struct sb_replays *replays,
                                    const struct sb_entity *subscription);

/* Adds a hint if that replay is waiting or incomplete. */
void sb_replays_hint(const struct sb_replays *replays, const struct sb_entity *subscription,
                     struct sb_strings *hints);

/* Adds a problem for each replay that is waiting or incomplete. */
void sb_replays_check(const struct sb_replays *replays, struct sb_node_problems *out);

/* Whether the subscription with this very id has a replay that has not ended. */
bool sb_replays_owe(const struct sb_api *api, uint64_t subscription);

#endif
