/* descriptions.h - describes the node's fields, outputs and settings to the console, as JSON.
 *
 * The console draws its forms from this, so a new row in any of those tables appears in them with
 * no change to the console. It holds no data of the node's, and so no secret. Only the console of
 * the same program reads it; src/console/types.d.ts has its shape.
 */
#ifndef SB_NODE_DESCRIPTIONS_H
#define SB_NODE_DESCRIPTIONS_H

#include "base/buf.h"

void sb_descriptions_write(struct sb_buf *out);

#endif
