#include "routing/access/token.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { SECRET_SIZE = 24, PLAIN_LENGTH = 68, HASH_DIGITS = 2 * SB_HASH_SIZE };

void sb_token_hash(const char *token, char out[SB_HASH_TEXT])
{
    unsigned char hash[SB_HASH_SIZE];

    sb_sha256(token, strlen(token), hash);
    sb_text_hex(out, hash, sizeof hash);
    out[HASH_DIGITS] = '\0';
}

bool sb_is_hash(const char *text)
{
    return strlen(text) == HASH_DIGITS && strspn(text, "0123456789abcdef") == HASH_DIGITS;
}

void sb_token_make(uint64_t id, const char *node, struct sb_random *random,
                   char token[SB_TOKEN_TEXT])
{
    unsigned char secret[SECRET_SIZE];
    char digits[2 * SECRET_SIZE + 1] = "";

    random->fill(random, secret, sizeof secret);
    sb_text_hex(digits, secret, sizeof secret);
    snprintf(token, SB_TOKEN_TEXT, "sb_%016" PRIx64 "_%s%s%s", id, digits, node ? "_" : "",
             node ? node : "");
}

void sb_token_issue(struct sb_entity *holder, struct sb_random *random, char token[SB_TOKEN_TEXT])
{
    struct sb_tokens *tokens = (struct sb_tokens *)sb_tokens_of(holder);

    SB_ASSERT(tokens->count < SB_TOKENS_MAX);
    sb_token_make(holder->id, holder->kind == SB_NODE ? holder->name : NULL, random, token);
    tokens->items[tokens->count] = (struct sb_token){0};
    sb_token_hash(token, tokens->items[tokens->count++].hash);
}

uint64_t sb_token_principal(const char *token)
{
    size_t len = strlen(token);

    if (len < PLAIN_LENGTH || len >= SB_TOKEN_TEXT || strncmp(token, "sb_", 3) != 0 ||
        (len > PLAIN_LENGTH && token[PLAIN_LENGTH] != '_'))
        return 0;
    return strtoull(token + 3, NULL, 16);
}

const char *sb_token_node(const char *token)
{
    return sb_token_principal(token) && token[PLAIN_LENGTH] ? token + PLAIN_LENGTH + 1 : NULL;
}

void sb_token_mask(char *text)
{
    for (char *at = text; (at = strstr(at, "sb_"));)
        while (isalnum((unsigned char)*at) || *at == '_' || *at == '-')
            *at++ = '*';
}

const struct sb_token *sb_token_by_hash(const struct sb_entity *holder, const char *hash)
{
    const struct sb_tokens *tokens = sb_tokens_of(holder);
    const struct sb_token *found = NULL;

    for (size_t i = 0; i < tokens->count; i++)
        if (CRYPTO_memcmp(tokens->items[i].hash, hash, HASH_DIGITS) == 0)
            found = &tokens->items[i];
    return found;
}

const struct sb_token *sb_token_find(const struct sb_entity *holder, const char *token)
{
    char hash[HASH_DIGITS + 1];

    sb_token_hash(token, hash);
    return sb_token_by_hash(holder, hash);
}
