/* recorder.h - adds the bus's reports to the node's history, and keeps it in the data folder.
 *
 * The file is replaced when a period ends and when the node stops, so a crash costs the history
 * at most one period. Control loop only.
 */
#ifndef SB_API_HISTORY_RECORDER_H
#define SB_API_HISTORY_RECORDER_H

#include "api/context.h"
#include "api/history/history.h"

/* The saved history, or else an empty one. */
struct sb_history *sb_history_load(const char *folder);

/* Logs a failure. */
void sb_history_save(const struct sb_history *history, const char *folder);

/* `report` is of the whole bus. */
void sb_history_record(const struct sb_api *api, const struct sb_report *report);

#endif
