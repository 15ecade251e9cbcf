#include "api/oidc/provider.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "api/oidc/claims.h"
#include "api/oidc/jws.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "net/client/http_client.h"

#define DISCOVERY_PERIOD (60 * SB_SECOND)
#define DISCOVERY_RETRY (2 * SB_SECOND)

/* A sign-on makes three requests, and a site waits 30 s for the root. */
enum { REQUEST_SECONDS = 8, REPLY_MAX = 256 * 1024 };

struct sb_provider {
    const struct sb_oidc_settings *settings;
    struct sb_http_client *client;
    struct sb_timer *timer;
    bool is_stopped;
    json_t *metadata;                /* From the last discovery that succeeded; or NULL. */
    struct sb_error discovery_error; /* Of the latest. */
    struct sb_error client_error;    /* The token endpoint has refused the client's secret. */
};

/* Requests */

static void send_request(struct sb_provider *provider, struct sb_post post)
{
    post.dial = (struct sb_dial){.ca = provider->settings->ca, .proxy = provider->settings->proxy};
    post.limit = REQUEST_SECONDS;
    post.reply_max = REPLY_MAX;
    post.once = true;
    sb_http_client_send(provider->client, &post);
}

/* Sets *object to the body if that is JSON, even after a failure. The caller frees it. */
static enum sb_status read_reply(const char *what, const struct sb_reply *reply, json_t **object,
                                 struct sb_error *err)
{
    char reason[100];

    *object = reply->body.len
                  ? json_loadb(reply->body.data, reply->body.len, JSON_REJECT_DUPLICATES, NULL)
                  : NULL;
    if (reply->status == 0)
        return sb_fail(err, SB_UNAVAILABLE, "cannot reach the provider's %s: %s", what,
                       reply->error);
    if (reply->status != 200) {
        const char *code = sb_fields_text(*object, "error");

        sb_text_summary(reason, sizeof reason, sb_bytes_of(code ? code : "no reason"));
        return sb_fail(err, SB_UNAVAILABLE, "the provider's %s answered HTTP %u (%s)", what,
                       reply->status, reason);
    }
    if (!reply->whole || !json_is_object(*object))
        return sb_fail(err, SB_UNAVAILABLE,
                       "the provider's %s gave no JSON object of at most %d bytes", what,
                       REPLY_MAX);
    return SB_OK;
}

static void add_encoded(struct sb_buf *out, const char *before, const char *text)
{
    char *encoded = curl_easy_escape(NULL, text, 0);

    SB_ASSERT(encoded);
    sb_buf_printf(out, "%s%s", before, encoded);
    curl_free(encoded);
}

/* Discovery */

static enum sb_status check_endpoint(const json_t *metadata, const char *name, struct sb_error *err)
{
    const char *url = sb_fields_text(metadata, name);

    if (!url || strncmp(url, "https://", strlen("https://")) != 0)
        return sb_fail(err, SB_UNAVAILABLE,
                       "the provider's discovery document has no https:// URL in \"%s\"", name);
    return SB_OK;
}

static enum sb_status check_metadata(const json_t *metadata, const char *issuer,
                                     struct sb_error *err)
{
    const char *named = sb_fields_text(metadata, "issuer");
    char shown[200];

    sb_text_summary(shown, sizeof shown, sb_bytes_of(named ? named : ""));
    if (!named || strcmp(named, issuer) != 0)
        return sb_fail(err, SB_UNAVAILABLE,
                       "the provider calls itself \"%s\", and oidc-issuer must be exactly that",
                       shown);
    if (json_object_get(metadata, "userinfo_endpoint"))
        SB_TRY(check_endpoint(metadata, "userinfo_endpoint", err));
    SB_TRY(check_endpoint(metadata, "authorization_endpoint", err));
    SB_TRY(check_endpoint(metadata, "token_endpoint", err));
    return check_endpoint(metadata, "jwks_uri", err);
}

static void on_discovered(void *arg, const struct sb_reply *reply)
{
    struct sb_provider *provider = arg;
    struct sb_error err = {0};
    json_t *metadata = NULL;

    if (provider->is_stopped)
        return;
    if (read_reply("discovery document", reply, &metadata, &err) == SB_OK &&
        check_metadata(metadata, provider->settings->issuer, &err) == SB_OK) {
        if (!provider->metadata || provider->discovery_error.status != SB_OK)
            sb_log(SB_INFO, "single sign-on is ready, with %s", provider->settings->issuer);
        json_decref(provider->metadata);
        provider->metadata = json_incref(metadata);
    } else if (provider->discovery_error.status == SB_OK) {
        sb_log(SB_WARNING, "single sign-on does not work, but tokens do: %s", err.text);
    }
    json_decref(metadata);
    provider->discovery_error = err;
    sb_timer_set(provider->timer, err.status == SB_OK ? DISCOVERY_PERIOD : DISCOVERY_RETRY);
}

static void discover(void *arg)
{
    struct sb_provider *provider = arg;
    const char *issuer = provider->settings->issuer;
    struct sb_buf url = {0};

    sb_buf_printf(&url, "%s%s.well-known/openid-configuration", issuer,
                  issuer[strlen(issuer) - 1] == '/' ? "" : "/");
    send_request(provider, (struct sb_post){.url = sb_buf_text(&url),
                                            .get = true,
                                            .done = on_discovered,
                                            .arg = provider});
    sb_buf_free(&url);
}

struct sb_provider *sb_provider_new(struct sb_loop *loop, const struct sb_oidc_settings *settings)
{
    struct sb_provider *provider = SB_NEW(struct sb_provider);

    provider->settings = settings;
    provider->client = sb_http_client_new(loop);
    provider->timer = sb_timer_new(loop, discover, provider);
    return provider;
}

void sb_provider_stop(struct sb_provider *provider)
{
    provider->is_stopped = true;
    sb_timer_cancel(provider->timer);
    sb_http_client_abort(provider->client, "the node is stopping, or reloading its settings");
}

void sb_provider_restart(struct sb_provider *provider)
{
    const char *issuer = provider->settings->issuer;
    struct sb_error ignored;

    provider->is_stopped = false;
    provider->client_error.status = SB_OK;
    if (!issuer || check_metadata(provider->metadata, issuer, &ignored) != SB_OK) {
        json_decref(provider->metadata);
        provider->metadata = NULL;
        provider->discovery_error.status = SB_OK;
    }
    if (issuer)
        sb_timer_set(provider->timer, 0);
}

void sb_provider_free(struct sb_provider *provider)
{
    sb_provider_stop(provider);
    sb_http_client_free(provider->client);
    sb_timer_free(provider->timer);
    json_decref(provider->metadata);
    free(provider);
}

const char *sb_provider_error(const struct sb_provider *provider)
{
    if (provider->discovery_error.status != SB_OK)
        return provider->discovery_error.text;
    return provider->client_error.status != SB_OK ? provider->client_error.text : NULL;
}

static enum sb_status check_ready(const struct sb_provider *provider, struct sb_error *err)
{
    if (provider->is_stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");
    if (provider->discovery_error.status != SB_OK)
        return sb_fail(err, SB_UNAVAILABLE, "%s", provider->discovery_error.text);
    if (!provider->metadata)
        return sb_fail(err, SB_UNAVAILABLE, "the provider has not answered yet");
    return SB_OK;
}

/* The way to the provider */

static void make_secret(char out[SB_CODE_FLOW_SECRET_TEXT])
{
    unsigned char bytes[SB_CODE_FLOW_SECRET_TEXT / 2];

    sb_system_random.fill(&sb_system_random, bytes, sizeof bytes);
    sb_text_hex(out, bytes, sizeof bytes);
    out[2 * sizeof bytes] = '\0';
}

/* The verifier's SHA-256, in base64url without padding. */
static void add_challenge(struct sb_buf *url, const char *verifier)
{
    unsigned char hash[SB_HASH_SIZE];
    struct sb_buf text = {0};

    sb_sha256(verifier, strlen(verifier), hash);
    sb_text_base64(&text, (struct sb_bytes){(const char *)hash, sizeof hash});
    sb_buf_puts(url, "&code_challenge_method=S256&code_challenge=");
    for (const char *at = sb_buf_text(&text); *at != '='; at++)
        sb_buf_putc(url, (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at));
    sb_buf_free(&text);
}

enum sb_status sb_provider_begin(const struct sb_provider *provider, const char *redirect,
                                 struct sb_code_flow *flow, struct sb_buf *url,
                                 struct sb_error *err)
{
    SB_TRY(check_ready(provider, err));

    const char *endpoint = sb_fields_text(provider->metadata, "authorization_endpoint");
    make_secret(flow->state);
    make_secret(flow->nonce);
    make_secret(flow->verifier);
    sb_text_copy(flow->redirect, sizeof flow->redirect, sb_bytes_of(redirect));
    sb_buf_printf(url, "%s%cresponse_type=code&state=%s&nonce=%s", endpoint,
                  strchr(endpoint, '?') ? '&' : '?', flow->state, flow->nonce);
    add_encoded(url, "&client_id=", provider->settings->client);
    add_encoded(url, "&redirect_uri=", redirect);
    add_encoded(url, "&scope=", provider->settings->scope);
    add_challenge(url, flow->verifier);
    return SB_OK;
}

/* The way back: the tokens, then the keys, and then UserInfo if a claim is missing. */

struct redemption {
    struct sb_provider *provider;
    struct sb_code_flow flow;
    struct sb_buf form;
    json_t *tokens, *claims;
    struct sb_error error;
    sb_person_found *done;
    void *arg;
};

static void end_redemption(struct redemption *redemption)
{
    struct sb_provider *provider = redemption->provider;
    struct sb_error *err = &redemption->error;
    struct sb_person person = {0};

    if (err->status == SB_OK)
        sb_claims_read_person(redemption->claims, provider->settings, &person, err);
    redemption->done(redemption->arg, err->status == SB_OK ? &person : NULL, err);
    sb_strings_free(&person.groups);
    sb_buf_free(&redemption->form);
    json_decref(redemption->tokens);
    json_decref(redemption->claims);
    free(redemption);
}

static void on_user_info(void *arg, const struct sb_reply *reply)
{
    struct redemption *redemption = arg;
    json_t *user_info = NULL;

    if (read_reply("UserInfo endpoint", reply, &user_info, &redemption->error) == SB_OK)
        sb_claims_add_user_info(redemption->claims, user_info, &redemption->error);
    json_decref(user_info);
    end_redemption(redemption);
}

/* False if there is nothing to ask, or no way to. */
static bool ask_for_user_info(struct redemption *redemption)
{
    struct sb_provider *provider = redemption->provider;
    const char *url = sb_fields_text(provider->metadata, "userinfo_endpoint");
    const char *token = sb_fields_text(redemption->tokens, "access_token");
    struct sb_buf header = {0};

    if (sb_claims_are_complete(redemption->claims, provider->settings) || !url || !token ||
        strpbrk(token, "\r\n"))
        return false;
    sb_buf_printf(&header, "Authorization: Bearer %s%c", token, '\0');
    send_request(provider, (struct sb_post){.url = url,
                                            .headers = sb_buf_bytes(&header),
                                            .get = true,
                                            .done = on_user_info,
                                            .arg = redemption});
    sb_buf_free(&header);
    return true;
}

static enum sb_status check_id_token(struct redemption *redemption, const json_t *keys,
                                     struct sb_error *err)
{
    const char *token = sb_fields_text(redemption->tokens, "id_token");

    if (sb_jws_verify(token ? token : "", keys, &redemption->claims, err) != SB_OK ||
        sb_claims_check(redemption->claims, redemption->provider->settings, redemption->flow.nonce,
                        sb_wall_time(), err) != SB_OK)
        return sb_error_wrap(err, "the provider's ID token is refused");
    return SB_OK;
}

static void on_keys(void *arg, const struct sb_reply *reply)
{
    struct redemption *redemption = arg;
    json_t *keys = NULL;

    if (read_reply("keys", reply, &keys, &redemption->error) != SB_OK ||
        check_id_token(redemption, keys, &redemption->error) != SB_OK ||
        !ask_for_user_info(redemption))
        end_redemption(redemption);
    json_decref(keys);
}

/* Anyone can send a wrong code, so only the other refusals say something about the provider. */
static void judge_refusal(struct redemption *redemption, unsigned status)
{
    struct sb_provider *provider = redemption->provider;
    const char *code = sb_fields_text(redemption->tokens, "error");
    bool is_wrong_code = code && strcmp(code, "invalid_grant") == 0;

    if (!is_wrong_code && (status == 401 || (code && strcmp(code, "invalid_client") == 0))) {
        sb_error_wrap(&redemption->error, "oidc-client or oidc-secret-file is wrong");
        provider->client_error = redemption->error;
    } else if (is_wrong_code || status == 400) {
        sb_error_wrap(&redemption->error, "the code is not valid, so sign on again");
        redemption->error.status = SB_UNAUTHENTICATED;
    } else if (sb_timer_pending(provider->timer)) {
        sb_timer_set(provider->timer, 0);
    }
}

static void on_tokens(void *arg, const struct sb_reply *reply)
{
    struct redemption *redemption = arg;
    struct sb_provider *provider = redemption->provider;

    if (read_reply("token endpoint", reply, &redemption->tokens, &redemption->error) != SB_OK) {
        judge_refusal(redemption, reply->status);
        end_redemption(redemption);
        return;
    }
    provider->client_error.status = SB_OK;
    send_request(provider, (struct sb_post){.url = sb_fields_text(provider->metadata, "jwks_uri"),
                                            .get = true,
                                            .done = on_keys,
                                            .arg = redemption});
}

static void add_client(const struct sb_oidc_settings *settings, struct sb_buf *headers,
                       struct sb_buf *form)
{
    struct sb_buf pair = {0};

    if (!settings->secret) {
        add_encoded(form, "&client_id=", settings->client);
        return;
    }
    add_encoded(&pair, "", settings->client);
    add_encoded(&pair, ":", settings->secret);
    sb_buf_puts(headers, "Authorization: Basic ");
    sb_text_base64(headers, sb_buf_bytes(&pair));
    sb_buf_putc(headers, '\0');
    sb_buf_free(&pair);
}

void sb_provider_redeem(struct sb_provider *provider, const struct sb_code_flow *flow,
                        const char *code, sb_person_found *done, void *arg)
{
    struct redemption *redemption = SB_NEW(struct redemption);
    struct sb_buf headers = {0}, *form = &redemption->form;

    *redemption =
        (struct redemption){.provider = provider, .flow = *flow, .done = done, .arg = arg};
    if (check_ready(provider, &redemption->error) != SB_OK) {
        end_redemption(redemption);
        return;
    }
    sb_header_add(&headers, "Content-Type", "application/x-www-form-urlencoded");
    sb_header_add(&headers, "Accept", "application/json");
    add_encoded(form, "grant_type=authorization_code&code=", code);
    add_encoded(form, "&redirect_uri=", flow->redirect);
    add_encoded(form, "&code_verifier=", flow->verifier);
    add_client(provider->settings, &headers, form);
    send_request(provider,
                 (struct sb_post){.url = sb_fields_text(provider->metadata, "token_endpoint"),
                                  .headers = sb_buf_bytes(&headers),
                                  .body = sb_buf_bytes(form),
                                  .done = on_tokens,
                                  .arg = redemption});
    sb_buf_free(&headers);
}
