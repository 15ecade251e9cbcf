/* push_pull.h - the two HTTP requests that carry events across a link. A child sends a push to give
 * its parent a batch, and a pull to get one. docs/internals/protocol.md gives the layouts.
 */
#ifndef SB_TREE_LINK_PUSH_PULL_H
#define SB_TREE_LINK_PUSH_PULL_H

#include "tree/protocol.h"
#include "wire/routing.h"

#define SB_PUSH_PATH SB_ROUTING_PATH "/push"
#define SB_PULL_PATH SB_ROUTING_PATH "/pull"
#define SB_SESSION_HEADER "Signalbox-Session"
#define SB_BATCH_TYPE "application/vnd.signalbox.batch"

/* The most pulls that a child has open. Each is in a numbered slot. */
enum { SB_SLOTS = 8 };

/* How long a parent holds a pull that it has no batch for, now and in version 1 of the protocol. */
enum { SB_PULL_SECONDS = SB_HEARTBEAT_SECONDS, SB_PULL_SECONDS_VERSION_1 = 10 };

/* About what HTTP adds to a batch, beside the URL and our own headers. Budgets count it. */
enum { SB_PUSH_FRAMING = 90, SB_PULLED_FRAMING = 125 };

/* Offsets and sizes. A pull has its slot, and the id of that slot's last batch or 0. If not all of
 * that batch was stored, the reason or the bundle's acknowledgement follows. The response is empty,
 * or has a batch's id, whether more batches wait, and the batch. */
enum { SB_PULL_BATCH_ID = 1, SB_PULL_HEAD = 9, SB_PULLED_MORE = 8, SB_PULLED_HEAD = 9 };

#endif
