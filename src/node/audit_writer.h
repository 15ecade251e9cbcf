/* audit_writer.h - stores the node's audit records on the topic _audit, in the order in which they
 * were posted.
 *
 * A record that cannot be stored is logged at once, and retried every second. Meanwhile no caller
 * waits for it, so a full disk or an unreachable database stops no command. Call these functions on
 * the control loop.
 */
#ifndef SB_NODE_AUDIT_WRITER_H
#define SB_NODE_AUDIT_WRITER_H

#include "bus/bus.h"

struct sb_audit_writer;

struct sb_audit_writer *sb_audit_writer_new(struct sb_loop *loop, struct sb_bus *bus);

/* Done once all is stored, the summaries of refusals too, or an attempt has failed. */
void sb_audit_writer_stop(struct sb_audit_writer *writer, struct sb_done done);

/* Logs whatever has not been stored. Accepts NULL. */
void sb_audit_writer_free(struct sb_audit_writer *writer);

#endif
