/* protocol.h - the versions and the time limits of the protocol between a child node and its
 * parent. docs/internals/protocol.md describes the protocol.
 */
#ifndef SB_TREE_PROTOCOL_H
#define SB_TREE_PROTOCOL_H

/* The versions of the protocol that this program speaks. Each release keeps the one before it, so
 * that a tree can be upgraded one node at a time. */
enum { SB_PROTOCOL_OLDEST = 1, SB_PROTOCOL_NEWEST = 3 };

/* The first version that has each feature. */
enum { SB_PROTOCOL_BUNDLES = 2, SB_PROTOCOL_HEARTBEATS = 2 };
enum { SB_PROTOCOL_RECORD_PARTS = 3, SB_PROTOCOL_CUSTODY = 3, SB_PROTOCOL_ATTACHMENTS = 3 };
enum { SB_PROTOCOL_CHILD_HEARTBEATS = 3, SB_PROTOCOL_HEALTH = 3 };

/* A parent that holds a request sends something this often, and a child waits this long for it. */
enum { SB_HEARTBEAT_SECONDS = 7, SB_SILENCE_SECONDS = 10 };

/* A child makes itself heard this often, and its parent takes it for lost after this long. A child
 * with a fallback does so every SB_HEARTBEAT_SECONDS, which leaves it time to attach there first.
 */
enum { SB_CHILD_HEARTBEAT_SECONDS = 20, SB_LOST_SECONDS = 26 };

/* The longest that a parent holds a poll. It is long because an idle child costs one poll in this
 * time. */
enum { SB_POLL_SECONDS = 300 };

/* What a child's request is: an operation of the WSDL, a push or a pull, or a heartbeat. */
enum sb_request_kind { SB_REQUEST_SOAP, SB_REQUEST_EVENTS, SB_REQUEST_HEARTBEAT };

#endif
