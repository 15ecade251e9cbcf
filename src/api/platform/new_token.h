/* new_token.h - the state of a call that makes a token, from the change to the response.
 *
 * The routing table keeps only a digest, so the response is the one time that the token is shown.
 * Its text is wiped when the call ends.
 */
#ifndef SB_API_NEW_TOKEN_H
#define SB_API_NEW_TOKEN_H

#include "api/platform/call.h"

struct sb_new_token {
    char text[SB_TOKEN_TEXT];
    char url[SB_URL_MAX + 1]; /* Of the node where it is to be used. Empty if that is not known. */
    char *data_folder;        /* Of a node whose token is replaced, or empty; else NULL. */
};

/* Makes the call's state on first use. */
struct sb_new_token *sb_new_token_of(struct sb_call *call) SB_NEVER_NULL;

/* NULL unless the call has made a token. */
struct sb_new_token *sb_new_token_find(const struct sb_call *call);

/* The token as a join token for that parent, or with "" for any. It lasts as long as the codec. */
char *sb_new_token_as_join_token(struct sb_call *call, const char *parent);

/* Asks that node for the token's `url`, and then goes on with sb_call_reply. */
void sb_new_token_ask_url(struct sb_call *call, const char *node);

#endif
