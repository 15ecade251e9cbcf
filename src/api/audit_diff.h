/* audit_diff.h - records each change on the _audit topic, with how things stood before and after
 * it.
 *
 * "Before" and "after" are what the `show` commands print, and come from the same code. So they
 * have every field that those have, and no secret. Control loop only.
 */
#ifndef SB_API_AUDIT_DIFF_H
#define SB_API_AUDIT_DIFF_H

#include "api/context.h"
#include "base/audit.h"

/* Borrows from the RPC. With no caller, the node where it began is who did it. */
struct sb_audit_action sb_rpc_audit_action(const struct sb_rpc *rpc, const char *action);

/* Takes over `before` and `after`, which may be NULL. So may `entity` and `name`. */
json_t *sb_audit_diff_facts(const char *entity, const char *name, json_t *before, json_t *after);

/* As sb_live_commit, and records each entity that it changes. */
enum sb_status sb_audit_diff_commit(struct sb_api *api, const struct sb_change *change,
                                    const struct sb_audit_action *action, struct sb_done done,
                                    struct sb_error *err);

/* For a change that is not to the routing table, such as a pause. It compares the status of a
 * topic, a subscription or a link before and after. Begin it before telling the bus to make the
 * change. */
struct sb_status_diff;

struct sb_status_diff *sb_status_diff_begin(struct sb_api *api, uint64_t id);

/* Frees it, if nothing was changed. Accepts NULL. */
void sb_status_diff_cancel(struct sb_status_diff *status_diff);

/* Takes over the facts, and the status diff, which gives their `before` and `after` unless it is
 * NULL. The action's texts must last until `done`, which is as for sb_audit_await. */
void sb_audit_diff_record(struct sb_status_diff *status_diff, const struct sb_audit_action *action,
                          json_t *facts, struct sb_done done);

#endif
