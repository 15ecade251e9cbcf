/* repair.h - turns the UTF-16 that Windows sends into UTF-8 that an XML parser accepts.
 *
 * Real events hold characters that XML forbids, and halves of surrogate pairs, at which a library's
 * converter would stop. A control character becomes its picture, so U+0001 becomes U+2401. Anything
 * else that is forbidden becomes U+FFFD. The same goes for a reference to one, such as "&#1;".
 * Nothing here fails, and nothing does I/O.
 */
#ifndef SB_INPUT_WEF_REPAIR_H
#define SB_INPUT_WEF_REPAIR_H

#include "base/buf.h"

/* Takes little-endian UTF-16, with or without a byte-order mark. `out` must be empty. */
void sb_wef_repair_text(struct sb_bytes utf16, struct sb_buf *out);

#endif
