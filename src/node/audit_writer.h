/* audit_writer.h - stores the node's audit records on _audit, in the order posted.
 *
 * What cannot be stored goes to the log at once, and is tried again every second. Meanwhile nobody
 * waits for it, so a full disk or a database that is away stops no command. Control loop only.
 */
#ifndef SB_NODE_AUDIT_WRITER_H
#define SB_NODE_AUDIT_WRITER_H

#include "bus/bus.h"

struct sb_audit_writer;

struct sb_audit_writer *sb_audit_writer_new(struct sb_loop *loop, struct sb_bus *bus);

/* Done once all is stored, the summaries of refusals too, or an attempt has failed. */
void sb_audit_writer_stop(struct sb_audit_writer *audit_writer, struct sb_done done);

/* Logs whatever has not been stored. Accepts NULL. */
void sb_audit_writer_free(struct sb_audit_writer *audit_writer);

#endif
