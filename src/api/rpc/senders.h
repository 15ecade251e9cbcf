/* senders.h - asks a node and all those below it about their senders, and joins their answers.
 *
 * docs/internals/protocol.md describes the questions and the answer. An answer names each node that
 * could not be asked. Control loop only.
 */
#ifndef SB_API_RPC_SENDERS_H
#define SB_API_RPC_SENDERS_H

#include "api/context.h"
#include "bus/senders/listing.h"

enum { SB_SENDERS_LISTED_DEFAULT = 1000, SB_SENDERS_LISTED_MAX = 10000 };

/* These two start at this node. The reply never fails. */
void sb_senders_list_below(struct sb_api *api, const struct sb_sender_filter *filter, size_t limit,
                           sb_rpc_finish *finish, void *arg);
void sb_senders_forget_below(struct sb_api *api, const struct sb_sender_filter *filter,
                             sb_rpc_finish *finish, void *arg);

/* Asks every other node of the tree which of these senders have moved to it. The reply fails if the
 * root cannot be reached. */
void sb_senders_locate(struct sb_api *api, json_t *overdue, sb_rpc_finish *finish, void *arg);

/* Of an object in an answer. Another node wrote it, so what is missing reads as "" or as 0. */
const char *sb_senders_text(const json_t *object, const char *key);
int64_t sb_senders_number(const json_t *object, const char *key);

#endif
