/* log.h - lines for the operator, on standard error. Any thread may log.
 *
 * A message is always one line, of plain text or one JSON object: control characters in it are
 * escaped, so users' text may be passed as it is. Secrets may not.
 */
#ifndef SB_BASE_LOG_H
#define SB_BASE_LOG_H

#include "base/error.h"

enum sb_log_level { SB_DEBUG, SB_INFO, SB_WARNING, SB_ERROR };

/* Indexed by level, with NULL at the end. */
extern const char *const sb_log_level_names[];

enum sb_log_format { SB_LOG_TEXT, SB_LOG_JSON };

extern const char *const sb_log_format_names[];

void sb_log_set_format(enum sb_log_format format);
void sb_log_set_level(enum sb_log_level least);
void sb_log(enum sb_log_level level, const char *format, ...) SB_PRINTF(2, 3);

#endif
