/* token.c - issuing, replacing and revoking the tokens of principals and nodes.
 *
 * Replacing is routine, and leaves subscriptions alone. Revoking is for a token in the wrong hands,
 * which may have made a subscription or changed where one goes. So it suspends them all: they keep
 * their events, and send none until someone has looked at them.
 */
#include "routing/access/token.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "routing/change/steps.h"

#define DAYS_MAX 3650

static struct sb_tokens *tokens_of(struct sb_entity *holder)
{
    return (struct sb_tokens *)sb_tokens_of(holder);
}

static enum sb_status check_seconds(const char *what, const int64_t *seconds, struct sb_error *err)
{
    if (seconds && (*seconds < 0 || *seconds > DAYS_MAX * INT64_C(86400)))
        return sb_fail(err, SB_INVALID, "%s must be from 0 to %d days", what, DAYS_MAX);
    return SB_OK;
}

/* Keeps those that will still work, until then at the latest. */
static void retire(struct sb_tokens *tokens, int64_t now, int64_t until)
{
    size_t kept = 0;

    for (size_t i = 0; i < tokens->count; i++) {
        struct sb_token token = tokens->items[i];

        token.expires = token.expires ? SB_MIN(token.expires, until) : until;
        if (token.expires > now)
            tokens->items[kept++] = token;
    }
    tokens->count = kept;
}

enum sb_status sb_change_issue_token(struct sb_change *change, struct sb_entity *holder,
                                     struct sb_token_validity validity, char *token,
                                     struct sb_error *err)
{
    struct sb_tokens *tokens = tokens_of(holder);
    char time[SB_TIME_TEXT];

    SB_TRY_FIELD(err, "LifetimeSeconds",
                 check_seconds("a token's lifetime", validity.lifetime, err));
    SB_TRY_FIELD(err, "OverlapSeconds", check_seconds("the overlap", validity.overlap, err));
    retire(tokens, change->now,
           change->now + (validity.overlap ? *validity.overlap : 0) * SB_SECOND);
    if (tokens->count == SB_TOKENS_MAX)
        return sb_fail(err, SB_CONFLICT,
                       "\"%s\" already has %d tokens; wait for an overlap to end, or revoke the "
                       "previous ones",
                       holder->name, SB_TOKENS_MAX);
    if (tokens->count)
        sb_change_hint(change, "the previous token works until %s",
                       sb_time_format(tokens->items[tokens->count - 1].expires, time));
    if (validity.lifetime)
        tokens->lifetime = (uint64_t)*validity.lifetime;
    sb_token_issue(holder, change->random, token);
    if (tokens->lifetime) {
        int64_t expires = change->now + (int64_t)tokens->lifetime * SB_SECOND;

        tokens->items[tokens->count - 1].expires = expires;
        sb_change_hint(change, "this token expires at %s", sb_time_format(expires, time));
    }
    return SB_OK;
}

/* With its key, a node that has joined with a join token would simply get another token. */
static void revoke_key(struct sb_entity *holder)
{
    if (holder->kind == SB_NODE)
        holder->node.key[0] = '\0';
}

static enum sb_status edit(struct sb_change *change, enum sb_kind kind, const char *name,
                           struct sb_entity **out, struct sb_error *err)
{
    if (kind == SB_NODE && strcmp(name, change->self) == 0)
        return sb_fail(err, SB_INVALID, "\"%s\" is the root, which needs no token", name);
    SB_TRY(sb_change_edit(change, kind, name, out, err));
    if (sb_change_is_admin(*out))
        return sb_fail(err, SB_FORBIDDEN,
                       "to replace the token of \"admin\", delete admin.token from the node's data "
                       "folder and restart the node");
    return SB_OK;
}

enum sb_status sb_change_issue_first_token(struct sb_change *change, struct sb_entity *holder,
                                           const json_t *request, char *token, struct sb_error *err)
{
    const json_t *given = json_object_get(request, "token-lifetime");
    int64_t lifetime = json_integer_value(given);

    return sb_change_issue_token(change, holder,
                                 (struct sb_token_validity){given ? &lifetime : NULL}, token, err);
}

enum sb_status sb_change_replace_token(struct sb_change *change, enum sb_kind kind,
                                       const char *name, struct sb_token_validity validity,
                                       char *token, struct sb_error *err)
{
    struct sb_entity *holder = NULL;

    SB_TRY(edit(change, kind, name, &holder, err));
    if (sb_is_person(holder))
        return sb_fail(err, SB_CONFLICT, "\"%s\" gets its tokens only by single sign-on", name);
    revoke_key(holder);
    return sb_change_issue_token(change, holder, validity, token, err);
}

enum sb_status sb_change_inherit(struct sb_change *change, uint64_t id,
                                 const struct sb_tokens *tokens, struct sb_error *err)
{
    struct sb_entity *entity = change->entities[0];
    const struct sb_entity *holder = sb_table_get(change->table, id);

    if (holder)
        SB_PUSH(change->held.items, change->held.count, holder);
    if (holder && !holder->deleted)
        return sb_fail(err, SB_CONFLICT,
                       "its id is that of %s \"%s\"; leave out its id and token-hashes",
                       sb_kind_names[holder->kind], holder->name);
    if (id && (id <= UINT16_MAX || id > INT64_MAX)) /* The least are for the node's own use. */
        return sb_fail(err, SB_INVALID, "its id is not one that a root gives");

    /* Deleting is a way to revoke, which an old file must not undo. */
    *tokens_of(entity) = (struct sb_tokens){0};
    if (id && !holder) {
        entity->id = id;
        *tokens_of(entity) = *tokens;
    }
    if (tokens_of(entity)->count)
        return SB_OK;
    revoke_key(entity);
    sb_change_hint(change, "it %s no token; \"signalbox %s rotate %s\" makes one",
                   holder ? "was deleted here, so it comes back with" : "has",
                   sb_kind_names[entity->kind], entity->name);
    return SB_OK;
}

enum sb_status sb_change_set_lifetime(struct sb_change *change, int64_t seconds,
                                      struct sb_error *err)
{
    SB_TRY(check_seconds("a token's lifetime", &seconds, err));
    tokens_of(change->entities[0])->lifetime = (uint64_t)seconds;
    return SB_OK;
}

static void suspend_subscriptions(struct sb_change *change, uint64_t owner)
{
    size_t first = change->count;

    sb_change_edit_subscriptions(change, owner);
    for (size_t i = first, hints = 0; i < change->count; i++) {
        struct sb_subscription *subscription = &change->entities[i]->subscription;

        subscription->suspended = true;
        if (!subscription->tail_subscription && !subscription->until && hints++ < SB_HINTS_MAX)
            sb_change_hint(change,
                           "subscription \"%s\" is suspended, and keeps its events; see where it "
                           "sends them, then reinstate or delete it",
                           change->entities[i]->name);
    }
}

enum sb_status sb_change_revoke_tokens(struct sb_change *change, enum sb_kind kind,
                                       const char *name, bool previous, struct sb_error *err)
{
    struct sb_entity *holder = NULL;

    SB_TRY(edit(change, kind, name, &holder, err));

    struct sb_tokens *tokens = tokens_of(holder);
    if (previous && tokens->count)
        tokens->items[0] = tokens->items[tokens->count - 1];
    tokens->count = previous && tokens->count;
    if (!previous)
        revoke_key(holder);
    if (previous || kind != SB_PRINCIPAL)
        return SB_OK;
    if (holder->principal.certificates.count)
        sb_change_hint(change, "it no longer takes any client certificate");
    sb_strings_free(&holder->principal.certificates);
    suspend_subscriptions(change, holder->id);
    return SB_OK;
}

enum sb_status sb_change_reinstate(struct sb_change *change, const char *name, struct sb_error *err)
{
    struct sb_entities family = {0};

    SB_TRY(sb_change_find(change, SB_SUBSCRIPTION, name, err));
    if (!change->subject->subscription.suspended)
        return sb_fail(err, SB_CONFLICT, "subscription \"%s\" is not suspended", name);

    /* A predecessor at another home has a URL of its own, which must be looked at too. */
    const char *home = change->subject->subscription.home;
    sb_subscription_family(change->table, change->subject, &family);
    for (size_t i = 0; i < family.count; i++) {
        if (strcmp(family.items[i]->subscription.home, home) != 0) {
            sb_change_hint(change, "\"%s\" must be reinstated by its own name",
                           family.items[i]->name);
            continue;
        }

        struct sb_entity *copy = sb_change_add(change, sb_entity_copy(family.items[i]));
        copy->subscription.suspended = false;
        change->subject = copy;
    }
    sb_entities_free(&family);
    return SB_OK;
}
