/* reply.h - writes what a collector says to a Windows machine: its subscriptions, and Acks.
 *
 * The elements, their order and their prefixes are those of Microsoft's own collector. The text is
 * UTF-8. No I/O.
 */
#ifndef SB_INPUT_WEF_REPLY_H
#define SB_INPUT_WEF_REPLY_H

#include "input/wef/message.h"
#include "routing/model/entity.h"

/* How one machine reaches the node. */
struct sb_wef_endpoint {
    const char *host;   /* And any port, as in a Host header. */
    const char *issuer; /* The thumbprint of its certificate's authority; or NULL for Kerberos. */
};

/* Appends the source as one of a machine's subscriptions. Its version changes only when something
 * else in it than the bookmark does. The bookmark is NULL if the machine has none yet. */
void sb_wef_write_subscription(struct sb_buf *out, const struct sb_entity *source,
                               struct sb_wef_endpoint endpoint, const char *bookmark);

/* The id of the source whose subscription has this path in its address; or 0. */
uint64_t sb_wef_source_of_path(const char *path);

void sb_wef_write_enumeration(struct sb_buf *out, const struct sb_wef_message *request,
                              struct sb_bytes subscriptions);
void sb_wef_write_ack(struct sb_buf *out, const struct sb_wef_message *request);

#endif
