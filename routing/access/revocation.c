#include "routing/access/revocation.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/access/token.h"

static uint64_t hash_start(const char *hash)
{
    char digits[2 * sizeof(uint64_t) + 1];

    sb_text_copy(digits, sizeof digits, sb_bytes_of(hash));
    return strtoull(digits, NULL, 16);
}

static struct sb_revocation *find(const struct sb_revocations *list, uint64_t token)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].token == token)
            return &list->items[i];
    return NULL;
}

static bool has_token(const struct sb_entity *holder, uint64_t token)
{
    const struct sb_tokens *tokens = sb_tokens_of(holder);

    for (size_t i = 0; i < tokens->count; i++)
        if (hash_start(tokens->items[i].hash) == token)
            return true;
    return false;
}

/* The oldest, of those that do not hold back a token at present. */
static void forget_one(struct sb_entity *holder)
{
    struct sb_revocations *list = &holder->revoked;
    size_t at = 0;

    while (at + 1 < list->count && has_token(holder, list->items[at].token))
        at++;
    memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof *list->items);
}

static void add(struct sb_entity *holder, uint64_t token, int64_t until)
{
    struct sb_revocation *known = find(&holder->revoked, token);

    if (known) {
        known->until = SB_MIN(known->until, until);
        return;
    }
    if (holder->revoked.count == SB_REVOCATIONS_MAX)
        forget_one(holder);
    SB_PUSH(holder->revoked.items, holder->revoked.count, (struct sb_revocation){token, until});
}

static bool outlasts(const struct sb_token *token, int64_t until)
{
    return !token->expires || token->expires > until;
}

void sb_revocations_record(struct sb_entity *next, const struct sb_entity *previous, int64_t now)
{
    const struct sb_tokens *before = sb_tokens_of(previous);

    for (size_t i = 0; i < before->count; i++) {
        const struct sb_token *token = &before->items[i];
        const struct sb_token *kept = sb_token_by_hash(next, token->hash);

        if (!kept && !sb_token_has_expired(token, now))
            add(next, hash_start(token->hash), 0);
        else if (kept && kept->expires && outlasts(token, kept->expires))
            add(next, hash_start(token->hash), kept->expires);
    }
    if (previous->kind == SB_NODE && previous->node.key[0] &&
        (next->deleted || next->node.joined_with[0]) &&
        strcmp(previous->node.key, next->node.key) != 0)
        add(next, hash_start(previous->node.key), 0);
}

bool sb_revocations_list(const struct sb_entity *node, const char *key)
{
    return find(&node->revoked, hash_start(key)) != NULL;
}

void sb_revocations_inherit(struct sb_entity *next, const struct sb_entity *previous)
{
    struct sb_revocations own = next->revoked;

    /* The earlier ones go in first, so that they are the first to be forgotten. */
    next->revoked = (struct sb_revocations){0};
    for (size_t i = 0; i < previous->revoked.count; i++)
        add(next, previous->revoked.items[i].token, previous->revoked.items[i].until);
    for (size_t i = 0; i < own.count; i++) {
        add(next, own.items[i].token, own.items[i].until);
        find(&next->revoked, own.items[i].token)->returned = own.items[i].returned;
    }
    free(own.items);
}

void sb_revocations_enforce(struct sb_entity *entity)
{
    if (sb_tokens_of(entity)->count == 0)
        return;

    struct sb_tokens *tokens = (struct sb_tokens *)sb_tokens_of(entity);
    size_t kept = 0;

    for (size_t i = 0; i < tokens->count; i++) {
        struct sb_token token = tokens->items[i];
        struct sb_revocation *revocation = find(&entity->revoked, hash_start(token.hash));

        if (revocation && outlasts(&token, revocation->until)) {
            revocation->returned = true;
            token.expires = revocation->until;
        }
        if (!revocation || revocation->until)
            tokens->items[kept++] = token;
    }
    tokens->count = kept;
}

/* In another epoch, a token may be missing only because the root's backup is older than it. */
static bool follows(const struct sb_entity *sent, const struct sb_entity *held)
{
    return sent->stamp.epoch == held->stamp.epoch && sent->stamp.counter > held->stamp.counter &&
           !sent->partial;
}

static bool has_returned_token(const struct sb_entity *entity)
{
    for (size_t i = 0; i < entity->revoked.count; i++)
        if (entity->revoked.items[i].returned)
            return true;
    return false;
}

/* Revoking a principal also took its certificates away, and the restore has brought them back. */
static void keep_only_held_certificates(struct sb_principal *merged,
                                        const struct sb_principal *held)
{
    struct sb_strings sent = merged->certificates;

    merged->certificates = (struct sb_strings){0};
    for (size_t i = 0; i < sent.count; i++)
        if (sb_strings_contain(&held->certificates, sent.items[i]))
            sb_strings_add(&merged->certificates, sent.items[i]);
    sb_strings_free(&sent);
}

const struct sb_entity *sb_revocations_merge(const struct sb_entity *sent,
                                             const struct sb_entity *held, int64_t now)
{
    if (!held || (!held->revoked.count && !sb_tokens_of(held)->count))
        return sb_entity_ref(sent);

    struct sb_entity *merged = sb_entity_copy(sent);

    sb_revocations_inherit(merged, held);
    if (follows(sent, held))
        sb_revocations_record(merged, held, now);
    sb_revocations_enforce(merged);
    if (merged->kind == SB_PRINCIPAL && held->kind == SB_PRINCIPAL && has_returned_token(merged))
        keep_only_held_certificates(&merged->principal, &held->principal);
    return merged;
}

bool sb_revocation_is_undone(const struct sb_revocation *revocation, const struct sb_entity *holder,
                             int64_t now)
{
    const struct sb_revocation *own = find(&holder->revoked, revocation->token);
    const struct sb_tokens *tokens = sb_tokens_of(holder);

    for (size_t i = 0; i < tokens->count; i++)
        if (hash_start(tokens->items[i].hash) == revocation->token &&
            outlasts(&tokens->items[i], SB_MAX(revocation->until, now)))
            return true;
    return own && own->returned;
}
