#include "table/signin.h"

#include "base/text.h"
#include "routing/access/assertion.h"
#include "routing/model/capability.h"
#include "table/throttle.h"

static struct sb_lookup_key key_of(const struct sb_signin *signin)
{
    struct sb_lookup_key key = {.kind = SB_PRINCIPAL, .id = sb_token_principal(signin->token)};

    if (signin->asserted)
        sb_text_copy(key.name, sizeof key.name, sb_bytes_of(sb_assertion_name(signin->token)));
    return key;
}

void sb_signin_fail(struct sb_live *live, struct sb_signin *signin, const char *why)
{
    signin->throttled =
        !sb_throttle_allows(sb_live_throttle(live), signin->address, sb_steady_time());
    if (signin->throttled)
        sb_error_set(&signin->error, SB_FULL,
                     "%s, and too many wrong ones have come from this address", why);
    else
        sb_error_set(&signin->error, SB_UNAUTHENTICATED, "%s", why);
}

static enum sb_status check_expiry(const struct sb_token *token, struct sb_error *err)
{
    char time[SB_TIME_TEXT];

    if (token->expires && sb_token_has_expired(token, sb_wall_time()))
        return sb_fail(err, SB_UNAUTHENTICATED, "the token expired at %s",
                       sb_time_format(token->expires, time));
    return SB_OK;
}

static enum sb_status check_assertion(struct sb_signin *signin, const struct sb_entity *holder)
{
    const char *name = sb_assertion_name(signin->token);
    struct sb_error why;

    if (holder && holder->kind == signin->kind && sb_assertion_fits(holder, signin->token))
        return SB_OK;
    sb_error_set(&why, SB_UNAUTHENTICATED,
                 "no principal \"%s\" takes this certificate; see principal set --certificates",
                 name);
    sb_signin_fail(signin->live, signin, why.text);
    return signin->error.status;
}

static enum sb_status check(struct sb_signin *signin, const struct sb_entity *holder,
                            struct sb_error *err)
{
    if (holder && holder->partial && signin->kind == SB_PRINCIPAL)
        return sb_fail(err, SB_FORBIDDEN,
                       "the tree's administrators, operators and viewers sign in only at the root "
                       "and at trusted nodes");
    if (signin->asserted)
        return check_assertion(signin, holder);

    const struct sb_token *token = holder ? sb_token_find(holder, signin->token) : NULL;
    if (!token || (signin->name[0] && strcmp(signin->name, holder->name) != 0)) {
        sb_signin_fail(signin->live, signin,
                       signin->name[0] ? "the token is not valid for that name"
                                       : "the token is not valid");
        return signin->error.status;
    }
    if (holder->kind != signin->kind)
        return sb_fail(err, SB_UNAUTHENTICATED, "that is the token of a %s, and not of a %s",
                       sb_kind_names[holder->kind], sb_kind_names[signin->kind]);
    return check_expiry(token, err);
}

/* Takes over the reference, which may be NULL. */
static void finish(struct sb_signin *signin, const struct sb_entity *holder)
{
    signin->error.status = check(signin, holder, &signin->error);
    if (signin->error.status == SB_OK && holder && holder->kind != SB_NODE)
        signin->error.status = sb_entity_need_support(holder, SB_AT_HOME, &signin->error);
    if (signin->error.status == SB_OK) {
        signin->caller = holder;
    } else if (holder) {
        memcpy(signin->claimed_name, holder->name, sizeof signin->claimed_name);
        sb_entity_unref(holder);
    }
    signin->done.run(signin->done.arg);
}

static void on_found(void *arg)
{
    struct sb_signin *signin = arg;
    struct sb_lookup_key key = key_of(signin);

    if (signin->error.status == SB_UNAVAILABLE)
        signin->done.run(signin->done.arg);
    else
        finish(signin, sb_lookup_key_find(sb_live_table(signin->live), &key));
}

void sb_signin(struct sb_live *live, struct sb_signin *signin, struct sb_done done)
{
    struct sb_lookup_key key = key_of(signin);
    struct sb_table *table = sb_live_table(live);
    const struct sb_entity *holder = signin->asserted ? sb_table_find(table, SB_PRINCIPAL, key.name)
                                                      : sb_table_get(table, key.id);
    bool may_learn =
        !holder && (signin->asserted || (key.id && sb_live_parent_may_know(live, key.id)));

    signin->live = live;
    signin->done = done;
    if (!may_learn)
        finish(signin, holder);
    else
        sb_live_find(live, &key, &signin->error, (struct sb_done){done.loop, on_found, signin});
}

enum sb_status sb_signin_recheck(struct sb_table *table, const struct sb_entity *caller,
                                 const char *token, struct sb_error *err)
{
    const struct sb_entity *now = sb_table_get(table, caller->id);
    const struct sb_token *kept = now ? sb_token_find(now, token) : NULL;
    enum sb_status status = SB_OK;

    if (!now || now->deleted)
        status = sb_fail(err, SB_UNAUTHENTICATED, "%s \"%s\" has been deleted",
                         sb_kind_names[caller->kind], caller->name);
    else if (now->kind == SB_PRINCIPAL && now->principal.role != caller->principal.role)
        status = sb_fail(err, SB_FORBIDDEN, "\"%s\" has been given another role", caller->name);
    else if (sb_assertion_name(token))
        status = sb_assertion_fits(now, token)
                     ? SB_OK
                     : sb_fail(err, SB_UNAUTHENTICATED, "the certificate is not taken any more");
    else if (!kept)
        status = sb_fail(err, SB_UNAUTHENTICATED, "the token is not valid any more");
    else
        status = check_expiry(kept, err);
    sb_entity_unref(now);
    return status;
}

struct sb_audit_action sb_signin_audit_action(const struct sb_signin *signin, const char *action)
{
    const struct sb_entity *caller = signin->caller;
    struct sb_audit_action record = {
        .resembles = signin->claimed_name, .address = signin->address, .action = action};

    if (caller) {
        record.who = caller->name;
        record.role = caller->kind == SB_PRINCIPAL ? sb_role_names[caller->principal.role]
                                                   : sb_kind_names[caller->kind];
    }
    return record;
}

void sb_signin_audit(const struct sb_signin *signin, const char *action, const char *at,
                     const struct sb_error *err)
{
    if (err->status != SB_UNAUTHENTICATED && err->status != SB_FORBIDDEN && !signin->throttled)
        return;

    /* Each may quote the request, where a token may have been put in the wrong place. */
    struct sb_error why = *err, what;
    sb_error_set(&what, SB_OK, "%s", action);
    sb_token_mask(what.text);
    sb_token_mask(why.text);

    struct sb_audit_action record = sb_signin_audit_action(signin, what.text);
    record.at = at;
    sb_audit_refusal(&record, &why);
}
