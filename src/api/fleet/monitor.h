/* monitor.h - regularly sums up how this node and the links to its children are doing, and gives
 * the summaries to the tree, which carries them toward the root. The same samples go into
 * the node's history. Control loop only.
 */
#ifndef SB_API_FLEET_MONITOR_H
#define SB_API_FLEET_MONITOR_H

#include "api/context.h"

struct sb_fleet_monitor *sb_fleet_monitor_new(struct sb_api *api);
void sb_fleet_monitor_start(struct sb_fleet_monitor *monitor);
void sb_fleet_monitor_free(struct sb_fleet_monitor *monitor);

/* After the routing table has changed. */
void sb_fleet_monitor_note_change(struct sb_fleet_monitor *monitor);

/* Brings the summaries up to date now, from a report of the whole bus. */
void sb_fleet_monitor_update(struct sb_fleet_monitor *monitor, const struct sb_report *report);

#endif
