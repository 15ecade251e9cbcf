/* provider.h - the root as a client of an OpenID Connect provider: discovery, and the code flow
 * with PKCE (RFC 7636).
 *
 * Every request uses verified TLS, has a time limit, and leaves the loop free. The provider's keys
 * are fetched for each sign-on, so a new key works at once and a withdrawn one does not. All calls
 * and callbacks are on one loop.
 */
#ifndef SB_API_OIDC_PROVIDER_H
#define SB_API_OIDC_PROVIDER_H

#include "api/oidc/settings.h"
#include "base/loop.h"
#include "routing/change/person.h"

struct sb_provider;

/* The settings are borrowed. It does nothing until sb_provider_restart. */
struct sb_provider *sb_provider_new(struct sb_loop *loop, const struct sb_oidc_settings *settings);

/* Fails what is under way, and ends discovery. Call it before the settings change. */
void sb_provider_stop(struct sb_provider *provider);

/* Starts discovery, if the settings have an issuer. */
void sb_provider_restart(struct sb_provider *provider);
void sb_provider_free(struct sb_provider *provider);

/* Why people cannot sign on; or NULL if no reason is known. */
const char *sb_provider_error(const struct sb_provider *provider);

enum { SB_CODE_FLOW_SECRET_TEXT = 65 };

/* What the two halves of one sign-on share. */
struct sb_code_flow {
    char state[SB_CODE_FLOW_SECRET_TEXT];
    char nonce[SB_CODE_FLOW_SECRET_TEXT];
    char verifier[SB_CODE_FLOW_SECRET_TEXT];
    char redirect[SB_URL_MAX + 1];
};

/* Fills in the flow, and appends the URL to send the browser to. SB_UNAVAILABLE unless the latest
 * discovery has succeeded. */
enum sb_status sb_provider_begin(const struct sb_provider *provider, const char *redirect,
                                 struct sb_code_flow *flow, struct sb_buf *url,
                                 struct sb_error *err);

/* `person` is NULL after an error. Both last for the call. */
typedef void sb_person_found(void *arg, const struct sb_person *person, const struct sb_error *err);

/* Finds out whom the provider gave the code to. `done` runs once, perhaps before this returns. */
void sb_provider_redeem(struct sb_provider *provider, const struct sb_code_flow *flow,
                        const char *code, sb_person_found *done, void *arg);

#endif
