/* settings.h - the root's settings for single sign-on by OpenID Connect, whose names all start with
 * "oidc-". */
#ifndef SB_API_OIDC_SETTINGS_H
#define SB_API_OIDC_SETTINGS_H

#include <stdint.h>

#include "base/error.h"
#include "base/string_list.h"

/* Zeroed is empty. */
struct sb_oidc_settings {
    char *issuer; /* NULL if single sign-on is off. */
    char *client;
    char *secret_file, *ca_file, *proxy; /* Each may be NULL. */
    char *scope, *name_claim, *groups_claim;
    struct sb_strings redirects; /* The addresses of the consoles. */
    struct sb_strings roles;     /* Each is GROUP=ROLE. */
    uint64_t session_seconds;

    char *secret, *ca; /* What those files hold, once sb_oidc_settings_load has read them. */
};

enum sb_status sb_oidc_check_issuer(const char *url, struct sb_error *err);
enum sb_status sb_oidc_check_redirect(const char *url, struct sb_error *err);

/* Reads the files, and so blocks on the disk. */
enum sb_status sb_oidc_settings_load(struct sb_oidc_settings *settings, struct sb_error *err);

/* Leaves them empty. */
void sb_oidc_settings_free(struct sb_oidc_settings *settings);

#endif
