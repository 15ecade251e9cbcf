/* plan.h - the one change that makes the root's table what a configuration says.
 *
 * Each entry is tried on a copy of the table, by the same code as a command's change. What comes
 * out as it was is left out, so it keeps its stamp.
 */
#ifndef SB_API_CONFIG_PLAN_H
#define SB_API_CONFIG_PLAN_H

#include "api/config/reader.h"
#include "api/config/request.h"

/* Fills the change, unless it adds to the configuration's mistakes; there must be none yet. Returns
 * what differs, with no secret: [{action, kind, name, fields: [{name, before, after}]}]. */
json_t *sb_config_plan(struct sb_change *change, struct sb_config *config, bool prune,
                       struct sb_settings_judge judge);

#endif
