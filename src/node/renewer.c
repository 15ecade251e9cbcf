#include "node/renewer.h"

#include <openssl/ec.h>
#include <openssl/evp.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "bus/dispatch/backoff.h"
#include "node/folder.h"
#include "node/hosts.h"
#include "node/join_client.h"
#include "routing/model/subchannel.h"

#define DAY (SB_SECOND * 86400)
#define PERIOD_MAX (30 * DAY)
#define JOIN_RETRY_MAX (3 * SB_SECOND)

/* Also the longest wait of any kind, since the wall clock may jump. */
#define RETRY_MAX (60 * SB_SECOND)

struct sb_renewer {
    struct sb_renewer_setup setup;
    struct sb_credentials credentials;
    char join_token[SB_HASH_TEXT]; /* The hash of the one in the token file; or empty. */
    struct sb_strings hosts;       /* Those that the node wanted when it started. */

    struct sb_timer *timer;
    struct sb_join_attempt *attempt; /* The latest; or NULL. */
    bool is_running, is_asking, is_at_configured_parent;
    bool is_token_refused; /* By a parent, since the last attempt. */
    unsigned turn;
    unsigned fruitless; /* Attempts in a row that brought no new token. */
    int64_t not_before; /* Steady time. */
    struct sb_renewal_status status;
};

static bool has_new_join_token(const struct sb_renewer *renewer)
{
    return renewer->join_token[0] &&
           strcmp(renewer->join_token, renewer->credentials.join_token) != 0;
}

/* The schedule */

static int64_t period_of(const struct sb_credentials *credentials)
{
    int64_t lifetime = (int64_t)credentials->lifetime * SB_SECOND;

    return lifetime ? SB_MIN(lifetime / 3, PERIOD_MAX) : PERIOD_MAX;
}

static int64_t switch_time(const struct sb_credentials *credentials)
{
    return credentials->renewed_at + period_of(credentials) / 2;
}

/* A clock that has gone far back no longer tells the token's age. */
static int64_t due_time(const struct sb_renewer *renewer, int64_t now)
{
    const struct sb_credentials *credentials = &renewer->credentials;

    if (!credentials->token[0] || has_new_join_token(renewer) ||
        !sb_strings_equal(&renewer->hosts, &credentials->hosts) ||
        now < credentials->renewed_at - DAY)
        return now;
    return credentials->renewed_at + period_of(credentials);
}

static void back_off(struct sb_renewer *renewer)
{
    const struct sb_credentials *credentials = &renewer->credentials;
    int64_t most =
        credentials->token[0] ? SB_MIN(period_of(credentials) / 4, RETRY_MAX) : JOIN_RETRY_MAX;
    int64_t wait = sb_backoff(++renewer->fruitless, sb_random_id(&sb_system_random));

    renewer->not_before = sb_steady_time() + SB_MIN(wait, most);
}

/* Outcomes */

static void post_notice(const struct sb_renewer *renewer)
{
    const struct sb_error *error = &renewer->status.error;

    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss ss*}", "kind", "renewal", "name", renewer->setup.name,
                             "state", error->status == SB_OK ? "healthy" : "failing", "reason",
                             error->status == SB_OK ? NULL : error->text));
}

static void on_failure(struct sb_renewer *renewer, const struct sb_error *why)
{
    bool is_final = why->status < SB_FULL, is_news = why->status != renewer->status.error.status;

    renewer->status.error.status = why->status;
    sb_text_summary(renewer->status.error.text, sizeof why->text, sb_bytes_of(why->text));
    renewer->turn++;
    back_off(renewer);
    if (is_news && renewer->credentials.token[0]) {
        sb_log(is_final ? SB_ERROR : SB_WARNING, "cannot renew this node's token: %s", why->text);
        post_notice(renewer);
    } else if (is_news && !is_final) {
        sb_log(SB_WARNING, "cannot join the tree yet: %s", why->text);
    }
    renewer->setup.failed(renewer->setup.arg, why, is_final);
}

static void on_success(struct sb_renewer *renewer, bool had_joined)
{
    bool was_failing = renewer->status.error.status != SB_OK;

    renewer->status.error = (struct sb_error){0};
    renewer->is_token_refused = false;
    renewer->turn = 0;
    if (was_failing && had_joined)
        post_notice(renewer);
}

static void replace_list(struct sb_strings *list, const struct sb_strings *with)
{
    sb_strings_free(list);
    *list = sb_strings_copy(with);
}

static struct sb_credentials renewed(const struct sb_renewer *renewer,
                                     const struct sb_join_outcome *outcome)
{
    const struct sb_join_answer *answer = outcome->answer;
    struct sb_credentials next = sb_credentials_copy(&renewer->credentials);

    next.next_token[0] = '\0';
    memcpy(answer->is_token_valid ? next.next_token : next.token, outcome->token, SB_TOKEN_TEXT);
    next.renewed_at = sb_wall_time();
    next.lifetime = answer->lifetime;
    if (renewer->join_token[0])
        memcpy(next.join_token, renewer->join_token, sizeof next.join_token);
    if (answer->certificate) {
        free(next.certificate);
        next.certificate = sb_strdup(answer->certificate);
    }
    replace_list(&next.hosts, &renewer->hosts);
    replace_list(&next.authorities, &answer->authorities);
    if (renewer->is_at_configured_parent) {
        memcpy(next.parent_name, answer->contacted, sizeof next.parent_name);
        replace_list(&next.parent_urls, &renewer->setup.settings->parent);
    }
    return next;
}

/* If they cannot be stored, the root still accepts the old token and the key. */
static void take_renewal(struct sb_renewer *renewer, const struct sb_join_outcome *outcome)
{
    const char *data = renewer->setup.settings->data;
    struct sb_credentials next = renewed(renewer, outcome);
    bool had_joined = renewer->credentials.token[0];
    struct sb_error err;

    if (sb_credentials_export(data, &next, &err) != SB_OK ||
        sb_credentials_store(data, &next, &err) != SB_OK) {
        sb_credentials_free(&next);
        on_failure(renewer, &err);
        return;
    }
    sb_credentials_free(&renewer->credentials);
    renewer->credentials = next;
    renewer->fruitless = 0;
    sb_log(SB_INFO, "%s token%s", had_joined ? "renewed this node's" : "joined the tree, and got a",
           outcome->answer->certificate ? " and certificate" : "");
    on_success(renewer, had_joined);
    renewer->setup.changed(renewer->setup.arg);
}

static void on_outcome(void *arg, const struct sb_join_outcome *outcome)
{
    struct sb_renewer *renewer = arg;

    renewer->is_asking = false;
    sb_timer_set(renewer->timer, 0);
    if (!outcome->answer) {
        on_failure(renewer, &outcome->error);
    } else if (outcome->answer->is_renewed) {
        take_renewal(renewer, outcome);
    } else { /* The parent that refused the token is out of date, or no longer this node's. */
        on_success(renewer, true);
        back_off(renewer);
    }
}

/* Attempts */

static struct sb_join_request make_request(const struct sb_renewer *renewer)
{
    const struct sb_credentials *credentials = &renewer->credentials;
    struct sb_join_request request = {.hosts = sb_strings_copy(&renewer->hosts)};

    memcpy(request.name, credentials->name, sizeof request.name);
    sb_join_key_hash(credentials->key, request.key);
    if (credentials->token[0])
        sb_token_hash(credentials->token, request.token);

    /* A node that has been deleted comes back only when someone gives it another join token. */
    if (!has_new_join_token(renewer))
        request.id = sb_token_principal(credentials->token);
    if (renewer->join_token[0]) {
        request.join_token = sb_token_principal(renewer->setup.join_token->token);
        sb_join_token_prove(renewer->join_token, request.name, request.key, request.proof);
    }
    return request;
}

static void start_attempt(struct sb_renewer *renewer, bool is_due)
{
    struct sb_join_attempt_setup setup = {.loop = renewer->setup.loop,
                                          .key = renewer->credentials.key,
                                          .only_if_refused = !is_due,
                                          .done = on_outcome,
                                          .arg = renewer};

    setup.url = renewer->setup.choose_parent(renewer->setup.arg, renewer->turn, &setup.dial);
    renewer->is_at_configured_parent =
        sb_strings_contain(&renewer->setup.settings->parent, setup.url);
    renewer->is_asking = true;
    sb_join_attempt_free(renewer->attempt);
    renewer->attempt = sb_join_attempt_start(&setup, make_request(renewer));
}

/* Both tokens are on disk already, so a failure to store the switch does no harm. */
static void switch_token(struct sb_renewer *renewer)
{
    struct sb_credentials *credentials = &renewer->credentials;
    struct sb_error err;

    memcpy(credentials->token, credentials->next_token, sizeof credentials->token);
    credentials->next_token[0] = '\0';
    renewer->is_token_refused = false;
    if (sb_credentials_store(renewer->setup.settings->data, credentials, &err) != SB_OK)
        sb_log(SB_WARNING, "%s", err.text);
    renewer->setup.changed(renewer->setup.arg);
}

static void review(void *arg)
{
    struct sb_renewer *renewer = arg;
    const struct sb_credentials *credentials = &renewer->credentials;
    int64_t now = sb_wall_time(), due = due_time(renewer, now);

    if (renewer->is_asking)
        return;
    sb_join_attempt_free(renewer->attempt);
    renewer->attempt = NULL;
    if (credentials->next_token[0] &&
        (renewer->is_token_refused || now >= switch_time(credentials)))
        switch_token(renewer);
    renewer->status.renewed_at = credentials->renewed_at;
    renewer->status.due_at = due;

    int64_t wait =
        SB_MAX(renewer->is_token_refused ? 0 : due - now, renewer->not_before - sb_steady_time());
    if (wait <= 0) {
        start_attempt(renewer, due <= now);
        return;
    }
    if (credentials->next_token[0])
        wait = SB_MIN(wait, switch_time(credentials) - now);
    sb_timer_set(renewer->timer, SB_MIN(wait, RETRY_MAX));
}

void sb_renewer_on_token_refused(struct sb_renewer *renewer)
{
    renewer->is_token_refused = true;
    if (renewer->is_running)
        sb_timer_set(renewer->timer, 0);
}

/* Opening */

/* The key is on disk before it is shown to anyone, so a node that crashes can finish joining. */
static enum sb_status make_key(struct sb_renewer *renewer, struct sb_error *err)
{
    struct sb_credentials *credentials = &renewer->credentials;

    sb_credentials_free(credentials);
    sb_text_copy(credentials->name, sizeof credentials->name, sb_bytes_of(renewer->setup.name));
    memcpy(credentials->join_token, renewer->join_token, sizeof credentials->join_token);
    credentials->key = EVP_EC_gen("P-256");
    SB_ASSERT(credentials->key);
    return sb_credentials_store(renewer->setup.settings->data, credentials, err);
}

static enum sb_status load(struct sb_renewer *renewer, struct sb_error *err)
{
    struct sb_credentials *credentials = &renewer->credentials;
    const char *data = renewer->setup.settings->data, *name = renewer->setup.name;
    enum sb_status status = sb_credentials_load(data, credentials, err);
    bool is_renamed = strcmp(credentials->name, name) != 0;

    if (status != SB_OK && status != SB_NOT_FOUND)
        return status;

    /* A join token that names its node comes from "node rotate", which has revoked the old key. */
    if (status == SB_NOT_FOUND || (is_renamed && !credentials->token[0]) ||
        (has_new_join_token(renewer) && sb_token_node(renewer->setup.join_token->token)))
        return make_key(renewer, err);
    if (is_renamed)
        return sb_fail(err, SB_CONFLICT,
                       "%s belongs to node \"%s\"; to join as \"%s\" with its events, delete "
                       "%s/" SB_CREDENTIALS_FILE,
                       data, credentials->name, name, data);
    return sb_credentials_export(data, credentials, err);
}

enum sb_status sb_renewer_open(const struct sb_renewer_setup *setup, struct sb_renewer **out,
                               struct sb_error *err)
{
    struct sb_renewer *renewer = *out = SB_NEW(struct sb_renewer);

    renewer->setup = *setup;
    renewer->timer = sb_timer_new(setup->loop, review, renewer);
    renewer->hosts = sb_hosts_of_node(setup->settings);
    if (setup->join_token->token[0])
        sb_token_hash(setup->join_token->token, renewer->join_token);
    SB_TRY(load(renewer, err));
    err->status = SB_OK;
    return SB_OK;
}

void sb_renewer_start(struct sb_renewer *renewer)
{
    renewer->is_running = true;
    sb_timer_set(renewer->timer, 0);
}

void sb_renewer_stop(struct sb_renewer *renewer)
{
    if (!renewer)
        return;
    renewer->is_running = renewer->is_asking = false;
    sb_timer_cancel(renewer->timer);
    sb_join_attempt_free(renewer->attempt);
    renewer->attempt = NULL;
}

void sb_renewer_free(struct sb_renewer *renewer)
{
    if (!renewer)
        return;
    sb_renewer_stop(renewer);
    sb_timer_free(renewer->timer);
    sb_credentials_free(&renewer->credentials);
    sb_strings_free(&renewer->hosts);
    free(renewer);
}

const struct sb_credentials *sb_renewer_credentials(const struct sb_renewer *renewer)
{
    return &renewer->credentials;
}

const struct sb_renewal_status *sb_renewer_status(const struct sb_renewer *renewer)
{
    return &renewer->status;
}

const char *sb_renewer_trust(const struct sb_renewer *renewer, struct sb_strings *authorities)
{
    const struct sb_credentials *credentials = &renewer->credentials;
    const struct sb_join_token_parts *join_token = renewer->setup.join_token;
    bool is_fresh = !credentials->token[0] || has_new_join_token(renewer);

    for (size_t i = 0; i < credentials->authorities.count; i++)
        sb_strings_add(authorities, credentials->authorities.items[i]);
    for (size_t i = 0; is_fresh && i < join_token->authorities.count; i++)
        sb_strings_add(authorities, join_token->authorities.items[i]);
    return is_fresh &&
                   !sb_strings_equal(&credentials->parent_urls, &renewer->setup.settings->parent)
               ? join_token->parent
               : credentials->parent_name;
}
