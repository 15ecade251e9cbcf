/* audit_diff.h - what the services record on _audit of the changes that they make. Control loop
 * only.
 *
 * "Before" and "after" are what `show` prints, and come from the same code. So they have every
 * field that it has, and no secret.
 */
#ifndef SB_API_AUDIT_DIFF_H
#define SB_API_AUDIT_DIFF_H

#include "api/state.h"
#include "base/audit.h"

/* Borrows from the RPC. With no caller, the node where it began is who did it. */
struct sb_audit_action sb_audit_diff_audit_action(const struct sb_rpc *rpc, const char *action);

/* Takes over `before` and `after`, which may be NULL. So may `entity` and `name`. */
json_t *sb_audit_diff_facts(const char *entity, const char *name, json_t *before, json_t *after);

/* As sb_live_commit, and records each entity that it changes. */
enum sb_status sb_audit_diff_commit(struct sb_api *api, const struct sb_change *change,
                                    const struct sb_audit_action *audit_action, struct sb_done done,
                                    struct sb_error *err);

/* For a change that is not to the routing table. A watch notes how a topic, a subscription or a
 * link stands before the calls to the bus that follow. */
struct sb_audit_watch_entry;

struct sb_audit_watch_entry *sb_audit_diff_watch(struct sb_api *api, uint64_t id);
void sb_audit_diff_unwatch(
    struct sb_audit_watch_entry *watch); /* If nothing was changed. Accepts NULL. */

/* Takes over the facts, and the watch, which gives their `before` and `after` unless it is NULL.
 * The audit action's texts must last until `done`, which is as for sb_audit_await. */
void sb_audit_diff_record(struct sb_audit_watch_entry *watch,
                          const struct sb_audit_action *audit_action, json_t *facts,
                          struct sb_done done);

#endif
