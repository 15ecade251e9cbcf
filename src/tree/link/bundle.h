/* bundle.h - the format that puts several packets of events (packet.h) in one request between
 * nodes, and the acknowledgement that says what became of each packet.
 *
 * A single packet is never wrapped in a bundle, so it is the same in every version of the protocol.
 * docs/internals/protocol.md gives the layouts. No I/O.
 */
#ifndef SB_TREE_LINK_BUNDLE_H
#define SB_TREE_LINK_BUNDLE_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

enum { SB_BUNDLE_PACKETS_MAX = 256 };

/* A bundle, or its acknowledgement, is a head and then items. */
void sb_bundle_begin(struct sb_buf *out);

/* Whatever is added to `out` between these two is one item. Pass the first's result to the second.
 */
size_t sb_bundle_begin_item(struct sb_buf *out);
void sb_bundle_end_item(struct sb_buf *out, size_t start);

bool sb_is_bundle(struct sb_bytes wire);

/* The items point into the wire. After SB_OK there are at least two. */
enum sb_status sb_bundle_read(struct sb_bytes wire, struct sb_bytes items[SB_BUNDLE_PACKETS_MAX],
                              size_t *count, struct sb_error *err);

/* What the receiver did with one packet. */
struct sb_packet_ack {
    bool stored;
    struct sb_bytes refused; /* If so, except for these events: rising indexes, of 4 bytes each. */
    struct sb_bytes reason;  /* Why it was not stored, or why the first event was refused. */
};

/* A lone packet's acknowledgement can only say that it was stored. Reading borrows from the wire.
 */
void sb_packet_ack_write(struct sb_packet_ack ack, bool in_bundle, struct sb_buf *out);
bool sb_packet_ack_read(struct sb_bytes wire, bool in_bundle, struct sb_packet_ack *out);

#endif
