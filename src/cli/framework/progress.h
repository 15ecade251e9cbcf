/* progress.h - a progress line on standard error, which is overwritten as the work goes on.
 *
 * It appears only on a terminal. Erase it before printing anything else.
 */
#ifndef SB_CLI_FRAMEWORK_PROGRESS_H
#define SB_CLI_FRAMEWORK_PROGRESS_H

#include <stdint.h>

#include "base/error.h"

/* Until this is called, the others do nothing. */
void sb_progress_enable(void);

/* At most a few times a second. */
void sb_progress_print(const char *format, ...) SB_PRINTF(1, 2);

/* The same for publishing. size is the input's, or 0 if that is unknown. */
void sb_progress_show(int64_t events, uint64_t offset, uint64_t size);

void sb_progress_erase(void);

#endif
