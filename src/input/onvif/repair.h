/* repair.h - corrects the mistakes that devices make in XML, so that a parser can read it.
 *
 * These functions never fail, change nothing that is well-formed, and do no I/O.
 */
#ifndef SB_INPUT_ONVIF_REPAIR_H
#define SB_INPUT_ONVIF_REPAIR_H

#include "base/buf.h"

/* Appends the XML with each bare '&' escaped, and each byte that XML cannot carry as \xNN. */
void sb_repair_characters(struct sb_buf *out, struct sb_bytes xml);

/* Appends the namespace declarations that are in scope at the end of this start of a document. */
void sb_repair_scope(struct sb_buf *out, struct sb_bytes start);

/* Appends the XML inside one more element. That has the declarations in `scope`, and one for each
 * prefix that is used but not declared. Empty and repeated declarations are left out. */
void sb_repair_namespaces(struct sb_buf *out, struct sb_bytes scope, struct sb_bytes xml);

#endif
