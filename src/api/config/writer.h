/* writer.h - the root's table as YAML, with the name of a file in place of each secret.
 *
 * The same table always gives the same text, and usual values are left out.
 */
#ifndef SB_API_CONFIG_WRITER_H
#define SB_API_CONFIG_WRITER_H

#include "routing/change/change.h"

/* Appends the text to out, and the names of the files to `files`. */
void sb_config_write(struct sb_change *at, struct sb_buf *out, struct sb_strings *files);

#endif
