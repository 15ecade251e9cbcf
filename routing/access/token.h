/* token.h - the secrets that principals, nodes and sources sign in with.
 *
 * A token is "sb_ID_SECRET": its principal's id, so that a node which lacks the principal knows
 * what to ask for, and 192 random bits. A node's token goes on with "_NAME", so that a new node
 * knows its name before it has reached its parent. Only the hash is kept.
 */
#ifndef SB_ROUTING_ACCESS_TOKEN_H
#define SB_ROUTING_ACCESS_TOKEN_H

#include "routing/model/entity.h"

#define SB_TOKEN_TEXT (sizeof "sb___" + 16 + 48 + SB_NAME_MAX)

enum { SB_HASH_TEXT = 2 * SB_HASH_SIZE + 1 };

/* SHA-256, in lower-case hex. */
void sb_token_hash(const char *token, char out[SB_HASH_TEXT]);
bool sb_is_hash(const char *text);

/* `node` is NULL unless the holder is a node. */
void sb_token_make(uint64_t id, const char *node, struct sb_random *random,
                   char token[SB_TOKEN_TEXT]);

/* Makes a token that never expires, and adds its hash to its holder, which must have space for it
 * and not be shared yet. */
void sb_token_issue(struct sb_entity *holder, struct sb_random *random, char token[SB_TOKEN_TEXT]);

/* The id that the token carries, or 0 if it does not have a token's form. */
uint64_t sb_token_principal(const char *token);

/* The name in a node's token, or NULL for any other. */
const char *sb_token_node(const char *token);

/* Writes stars over every token in the text, even one that is cut short. */
void sb_token_mask(char *text);

/* What the holder keeps of the token, even if it has expired; or NULL. Compares in constant time.
 */
const struct sb_token *sb_token_find(const struct sb_entity *holder, const char *token);
const struct sb_token *sb_token_by_hash(const struct sb_entity *holder, const char *hash);

/* NULL if the holder has none. */
static inline const struct sb_token *sb_token_latest(const struct sb_entity *holder)
{
    const struct sb_tokens *tokens = sb_tokens_of(holder);

    return tokens->count ? &tokens->items[tokens->count - 1] : NULL;
}

static inline bool sb_token_has_expired(const struct sb_token *token, int64_t now)
{
    return token->expires && token->expires <= now;
}

/* For tokens that never expire: those of sources, and those in admin.token. */
static inline bool sb_token_matches(const struct sb_entity *holder, const char *token)
{
    const struct sb_token *found = sb_token_find(holder, token);

    return found && !found->expires;
}

#endif
