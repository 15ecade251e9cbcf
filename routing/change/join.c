#include "routing/change/join.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <openssl/crypto.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "routing/change/steps.h"

#define NAME_PLACEHOLDER "{name}"

/* Join tokens */

enum sb_status sb_change_create_join_token(struct sb_change *change, const json_t *request,
                                           char *token, struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_create(change, SB_JOIN_TOKEN, sb_request_name(request), &entity, err));
    SB_TRY(sb_change_edit_fields(change, entity, request, err));

    const struct sb_join_token *made = &entity->join_token;
    for (size_t i = 0; i < made->groups.count; i++)
        SB_TRY_FIELD(err, "Groups", sb_change_need_group(change, made->groups.items[i], err));
    return sb_change_issue_token(change, entity, (struct sb_token_validity){0}, token, err);
}

enum sb_status sb_change_delete_join_token(struct sb_change *change, const char *name,
                                           struct sb_error *err)
{
    if (strcmp(name, SB_OWN_AUTHORITY) == 0)
        return sb_table_unknown(change->table, SB_JOIN_TOKEN, name, false, err);
    SB_TRY(sb_change_find(change, SB_JOIN_TOKEN, name, err));
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}

void sb_change_add_own_authority(struct sb_change *change, const char *pem)
{
    uint64_t id = sb_change_new_id(change, SB_JOIN_TOKEN);

    sb_change_add(change, sb_entity_new(SB_JOIN_TOKEN, id, SB_OWN_AUTHORITY))
        ->join_token.authority = sb_strdup(pem);
}

/* Proofs */

/* The result lasts as long as the change. */
static const struct sb_entity *look_up_id(struct sb_change *change, uint64_t id)
{
    const struct sb_entity *entity = sb_table_get(change->table, id);

    if (entity)
        SB_PUSH(change->held.items, change->held.count, entity);
    return entity;
}

/* `holder` may be NULL. */
static enum sb_status check_proof(const struct sb_change *change, const struct sb_entity *holder,
                                  const struct sb_join_request *request, struct sb_error *err)
{
    const struct sb_token *token = holder ? sb_token_latest(holder) : NULL;
    char proof[SB_HASH_TEXT], time[SB_TIME_TEXT];

    if (token)
        sb_join_token_prove(token->hash, request->name, request->key, proof);
    if (!token || CRYPTO_memcmp(proof, request->proof, sizeof proof) != 0)
        return sb_fail(err, SB_UNAUTHENTICATED, "the join token is not valid");
    if (sb_token_has_expired(token, change->now))
        return sb_fail(err, SB_UNAUTHENTICATED, "the join token expired at %s",
                       sb_time_format(token->expires, time));
    return SB_OK;
}

static enum sb_status find_join_token(struct sb_change *change,
                                      const struct sb_join_request *request,
                                      const struct sb_entity **out, struct sb_error *err)
{
    const struct sb_entity *found = look_up_id(change, request->join_token);

    *out = found && found->kind == SB_JOIN_TOKEN ? found : NULL;
    return check_proof(change, *out, request, err);
}

/* A new node */

static enum sb_status check_admission(const struct sb_change *change,
                                      const struct sb_entity *entity, struct sb_error *err)
{
    const struct sb_join_token *token = &entity->join_token;

    if (token->uses && token->used >= token->uses)
        return sb_fail(err, SB_FORBIDDEN, "join token \"%s\" is used up: it was for %" PRIu64 " %s",
                       entity->name, token->uses, token->uses == 1 ? "site" : "sites");
    if (token->parent[0] && strcmp(token->parent, change->node) != 0)
        return sb_fail(err, SB_FORBIDDEN,
                       "join token \"%s\" is for children of \"%s\", and this is \"%s\"",
                       entity->name, token->parent, change->node);
    return SB_OK;
}

/* The join token stands for an administrator's consent. */
static enum sb_status add_as_administrator(struct sb_change *change, const char *name,
                                           const struct sb_join_token *token, struct sb_error *err)
{
    json_t *fields = json_pack("{ss ss sI}", "name", name, "parent", change->node, "token-lifetime",
                               (json_int_t)token->lifetime);
    char unused[SB_TOKEN_TEXT];

    if (token->groups.count)
        json_object_set_new(fields, "groups", sb_strings_to_json(&token->groups));
    change->caller = sb_change_look_up(change, SB_PRINCIPAL, SB_ADMIN);
    change->terse = true;

    enum sb_status status = change->caller
                                ? sb_change_add_node(change, fields, unused, err)
                                : sb_fail(err, SB_UNAVAILABLE, "the root has not started yet");
    change->caller = NULL;
    json_decref(fields);
    return status;
}

/* The site makes its own token, once it knows its node's id. */
static void set_key(struct sb_entity *node, const struct sb_join_request *request)
{
    memcpy(node->node.key, request->key, sizeof node->node.key);
    node->node.tokens.count = 0;
}

enum sb_status sb_change_refuse_revoked_key(const char *node, struct sb_error *err)
{
    return sb_fail(err, SB_FORBIDDEN,
                   "the key of node \"%s\" has been revoked; restart it with the token from "
                   "\"signalbox node rotate %s\"",
                   node, node);
}

static enum sb_status admit(struct sb_change *change, const struct sb_join_request *request,
                            struct sb_error *err)
{
    const struct sb_entity *former = look_up_id(change, request->id), *token = NULL;

    if (former && former->kind == SB_NODE && strcmp(former->name, request->name) == 0)
        return former->deleted
                   ? sb_fail(err, SB_FORBIDDEN,
                             "node \"%s\" has been deleted; to add it again, restart it "
                             "with a new join token",
                             request->name)
                   : sb_change_refuse_revoked_key(request->name, err);
    SB_TRY(find_join_token(change, request, &token, err));
    if (sb_change_look_up(change, SB_NODE, request->name))
        return sb_fail(err, SB_FORBIDDEN,
                       "node \"%s\" already exists, and a join token cannot take its name; choose "
                       "another, or replace that node with \"signalbox node rotate %s\"",
                       request->name, request->name);
    SB_TRY(check_admission(change, token, err));

    SB_TRY(add_as_administrator(change, request->name, &token->join_token, err));

    struct sb_entity *node = sb_change_copy_once(change, change->subject);
    set_key(node, request);
    memcpy(node->node.joined_with, token->name, sizeof node->node.joined_with);
    node->node.hosts = sb_strings_copy(&token->join_token.hosts);
    sb_change_add(change, sb_entity_copy(token))->join_token.used++;
    return SB_OK;
}

/* A node that exists */

static struct sb_entity *edit(struct sb_change *change, const struct sb_entity *node)
{
    struct sb_entity *copy = sb_change_add(change, sb_entity_copy(node));

    change->subject = copy;
    return copy;
}

/* A node that has a key and no token has yet to finish joining. */
static enum sb_status check_not_lapsed(struct sb_change *change, const struct sb_entity *node,
                                       const struct sb_join_request *request, struct sb_error *err)
{
    const struct sb_token *latest = sb_token_latest(node);
    const struct sb_entity *join_token = NULL;
    char time[SB_TIME_TEXT];

    if (!latest || !sb_token_has_expired(latest, change->now) ||
        find_join_token(change, request, &join_token, err) == SB_OK)
        return SB_OK;
    return sb_fail(err, SB_UNAUTHENTICATED,
                   "the token of node \"%s\" expired at %s; put a new join token in its token "
                   "file, and restart it",
                   node->name, sb_time_format(latest->expires, time));
}

/* The token in use stays, because a fallback that is cut off knows no other. */
static void renew(struct sb_change *change, const struct sb_entity *node,
                  const struct sb_join_request *request)
{
    const struct sb_token *in_use = sb_token_by_hash(node, request->token);
    struct sb_tokens *tokens = &edit(change, node)->node.tokens;

    tokens->count = 0;
    if (in_use && !sb_token_has_expired(in_use, change->now))
        tokens->items[tokens->count++] = *in_use;

    struct sb_token *added = &tokens->items[tokens->count++];
    memcpy(added->hash, request->new_token, sizeof added->hash);
    added->expires = tokens->lifetime ? change->now + (int64_t)tokens->lifetime * SB_SECOND : 0;
}

enum sb_status sb_change_join(struct sb_change *change, const struct sb_join_request *request,
                              enum sb_join_step *step, struct sb_error *err)
{
    const struct sb_entity *node = sb_change_look_up(change, SB_NODE, request->name);

    *step = SB_JOIN_ADMITTED;

    /* Its token has been rotated, and the new one serves once as its join token. */
    if (node && node->node.joined_with[0] && !node->node.key[0] && !request->id &&
        request->join_token == node->id) {
        SB_TRY(check_proof(change, node, request, err));
        set_key(edit(change, node), request);
        return SB_OK;
    }
    if (!node || strcmp(node->node.key, request->key) != 0)
        return admit(change, request, err);

    SB_TRY(check_not_lapsed(change, node, request, err));
    change->subject = node;
    *step = request->new_token[0] && request->revision == node->revision ? SB_JOIN_RENEWED
                                                                         : SB_JOIN_UNCHANGED;
    if (*step == SB_JOIN_RENEWED)
        renew(change, node, request);
    return SB_OK;
}

/* Hosts */

static void add_once(struct sb_strings *hosts, const char *host)
{
    if (!sb_strings_contain(hosts, host))
        sb_strings_add(hosts, host);
}

static void add_matches(const char *pattern, const struct sb_strings *asked, struct sb_strings *out)
{
    if (!strchr(pattern, '*'))
        add_once(out, pattern);
    for (size_t i = 0; i < asked->count; i++)
        if (fnmatch(pattern, asked->items[i], 0) == 0)
            add_once(out, asked->items[i]);
}

void sb_join_choose_hosts(const struct sb_entity *node, const struct sb_strings *asked,
                          struct sb_strings *out)
{
    const struct sb_strings *allowed = &node->node.hosts;

    if (allowed->count == 0)
        add_matches("*", asked, out);
    for (size_t i = 0; i < allowed->count; i++) {
        const char *text = allowed->items[i], *at = strstr(text, NAME_PLACEHOLDER);
        struct sb_buf pattern = {0};

        if (at)
            sb_buf_printf(&pattern, "%.*s%s%s", (int)(at - text), text, node->name,
                          at + strlen(NAME_PLACEHOLDER));
        add_matches(at ? sb_buf_text(&pattern) : text, asked, out);
        sb_buf_free(&pattern);
    }

    /* These come last, since a node names itself by the first. */
    add_once(out, "localhost");
    add_once(out, "127.0.0.1");
    add_once(out, "::1");
}
