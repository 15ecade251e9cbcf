#include "api/oidc/settings.h"

#include <stdlib.h>

#include "api/oidc/jws.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "net/url.h"
#include "routing/model/pem.h"
#include "routing/model/service.h"

enum { SECRET_MAX = 4096 };

static enum sb_status check_url(const char *url, struct sb_error *err)
{
    SB_TRY(sb_url_check_anonymous(url, err));
    if (strchr(url, '?') || strlen(url) > SB_URL_MAX || !sb_utf8_valid(sb_bytes_of(url)))
        return sb_fail(err, SB_INVALID, "it must be at most %d bytes of UTF-8, with no query",
                       SB_URL_MAX);
    return SB_OK;
}

enum sb_status sb_oidc_check_issuer(const char *url, struct sb_error *err)
{
    SB_TRY(sb_jws_check_available(err));
    if (strncmp(url, "https://", strlen("https://")) != 0)
        return sb_fail(err, SB_INVALID, "it must start with https://");
    if (strstr(url, "/.well-known/"))
        return sb_fail(err, SB_INVALID, "leave out /.well-known/ and what follows it");
    return check_url(url, err);
}

enum sb_status sb_oidc_check_redirect(const char *url, struct sb_error *err)
{
    SB_TRY(check_url(url, err));
    if (url[strlen(url) - 1] != '/')
        return sb_fail(err, SB_INVALID,
                       "give the console's address with its final '/', such as "
                       "https://signalbox.example:7420/");
    return SB_OK;
}

static enum sb_status read_file(const char *setting, const char *path, size_t limit, char **out,
                                struct sb_error *err)
{
    struct sb_buf contents = {0};
    enum sb_status status = sb_file_read_text(path, limit, &contents, err);
    struct sb_bytes text = sb_text_trim(sb_buf_bytes(&contents));

    if (status == SB_OK && text.len == 0)
        status = sb_fail(err, SB_INVALID, "%s is empty", path);
    if (status == SB_OK)
        *out = sb_strndup(text.data, text.len);
    sb_buf_free(&contents);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "%s", setting);
}

enum sb_status sb_oidc_settings_load(struct sb_oidc_settings *settings, struct sb_error *err)
{
    if (settings->secret_file)
        SB_TRY(read_file("oidc-secret-file", settings->secret_file, SECRET_MAX, &settings->secret,
                         err));
    if (!settings->ca_file)
        return SB_OK;
    SB_TRY(read_file("oidc-ca", settings->ca_file, SB_PEM_MAX, &settings->ca, err));
    if (!sb_pem_has_certificate(settings->ca))
        return sb_fail(err, SB_INVALID, "oidc-ca: %s holds no certificate in PEM",
                       settings->ca_file);
    return SB_OK;
}

void sb_oidc_settings_free(struct sb_oidc_settings *settings)
{
    free(settings->issuer);
    free(settings->client);
    free(settings->secret_file);
    free(settings->ca_file);
    free(settings->proxy);
    free(settings->scope);
    free(settings->name_claim);
    free(settings->groups_claim);
    sb_strings_free(&settings->redirects);
    sb_strings_free(&settings->roles);
    free(settings->secret);
    free(settings->ca);
    *settings = (struct sb_oidc_settings){0};
}
