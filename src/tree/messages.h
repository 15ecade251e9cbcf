/* messages.h - the node's own values as those of wsdl/routing.wsdl, and back.
 *
 * What is written borrows from its source, or lives in the codec. What is read is a copy.
 */
#ifndef SB_TREE_MESSAGES_H
#define SB_TREE_MESSAGES_H

#include "routing/tree/poll.h"
#include "tree/rpc/rpc.h"
#include "wire/routing.h"

/* The versions of the protocol that this program speaks. Each release keeps the one before it, so
 * that a tree can be upgraded one node at a time. */
enum { SB_PROTOCOL_OLDEST = 1, SB_PROTOCOL_NEWEST = 2 };

/* The versions that brought these. */
enum { SB_PROTOCOL_BUNDLES = 2, SB_PROTOCOL_HEARTBEATS = 2 };

/* A parent that holds a request sends something this often, and a child waits this long for it. */
enum { SB_HEARTBEAT_SECONDS = 7, SB_SILENCE_SECONDS = 10 };

/* NULL for false, which is left out. */
enum xsd__boolean *sb_flag_write(bool value);
bool sb_flag_read(const enum xsd__boolean *value);

struct rt__Entry *sb_entries_write(struct sb_codec *codec, const struct sb_entities *entities,
                                   int *count);
enum sb_status sb_entries_read(const struct rt__Entry *entries, int count, struct sb_entities *out,
                               struct sb_error *err);

struct rt__PollRequest sb_poll_write(struct sb_codec *codec, const struct sb_poll *poll);
enum sb_status sb_poll_read(const struct rt__PollRequest *request, struct sb_poll *out,
                            struct sb_error *err);

struct rt__Update sb_update_write(struct sb_codec *codec, const struct sb_update *update);
enum sb_status sb_update_read(const struct rt__Update *response, struct sb_update *out,
                              struct sb_error *err);

/* Going up, an RPC carries its token; going down, its caller. */
struct rt__Errand sb_rpc_write(struct sb_codec *codec, const struct sb_rpc *rpc, bool up);
void sb_rpc_read(const struct rt__Errand *message, bool from_parent, struct sb_rpc *out);

struct rt__Reply sb_rpc_reply_write(struct sb_codec *codec, const struct sb_rpc_reply *reply);
struct sb_rpc_reply sb_rpc_reply_read(const struct rt__Reply *message); /* Borrows. */

#endif
