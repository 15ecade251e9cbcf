#include "api/oidc/claims.h"

#include "base/clock.h"
#include "base/text.h"

enum { SKEW_SECONDS = 60, SUBJECT_MAX = 255 };

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

/* With several audiences, "azp" must say that the token was issued to this one. */
static bool is_for(const json_t *claims, const char *client)
{
    const json_t *audience = json_object_get(claims, "aud"),
                 *party = json_object_get(claims, "azp");
    bool is_listed = is_text(audience, client);

    for (size_t i = 0; i < json_array_size(audience); i++)
        is_listed |= is_text(json_array_get(audience, i), client);
    return is_listed && (party ? is_text(party, client) : json_array_size(audience) <= 1);
}

static enum sb_status check_times(const json_t *claims, double now, struct sb_error *err)
{
    const json_t *expiry = json_object_get(claims, "exp"), *issued = json_object_get(claims, "iat");

    if (!json_is_number(expiry) || !json_is_number(issued))
        return sb_fail(err, SB_UNAUTHENTICATED, "it lacks the time \"exp\" or \"iat\"");
    if (json_number_value(expiry) <= now - SKEW_SECONDS)
        return sb_fail(err, SB_UNAUTHENTICATED, "it has expired; check the root's clock");
    if (json_number_value(issued) > now + SKEW_SECONDS ||
        json_number_value(json_object_get(claims, "nbf")) > now + SKEW_SECONDS)
        return sb_fail(err, SB_UNAUTHENTICATED, "it is not valid yet; check the root's clock");
    return SB_OK;
}

enum sb_status sb_claims_check(const json_t *claims, const struct sb_oidc_settings *settings,
                               const char *nonce, int64_t now, struct sb_error *err)
{
    size_t subject_len = json_string_length(json_object_get(claims, "sub"));

    if (!is_text(json_object_get(claims, "iss"), settings->issuer))
        return sb_fail(err, SB_UNAUTHENTICATED, "its issuer is not oidc-issuer");
    if (!is_for(claims, settings->client))
        return sb_fail(err, SB_UNAUTHENTICATED, "its audience is not oidc-client");
    if (!is_text(json_object_get(claims, "nonce"), nonce))
        return sb_fail(err, SB_UNAUTHENTICATED, "its nonce is not that of this sign-on");
    if (subject_len == 0 || subject_len > SUBJECT_MAX)
        return sb_fail(err, SB_UNAUTHENTICATED, "it has no subject of 1 to %d bytes", SUBJECT_MAX);
    return check_times(claims, (double)now / SB_SECOND, err);
}

bool sb_claims_are_complete(const json_t *claims, const struct sb_oidc_settings *settings)
{
    return json_object_get(claims, settings->name_claim) &&
           json_object_get(claims, settings->groups_claim);
}

enum sb_status sb_claims_add_user_info(json_t *claims, json_t *user_info, struct sb_error *err)
{
    if (!json_equal(json_object_get(claims, "sub"), json_object_get(user_info, "sub")))
        return sb_fail(err, SB_UNAUTHENTICATED,
                       "the provider's UserInfo is about another person than its ID token");
    json_object_update_missing(claims, user_info);
    return SB_OK;
}

enum sb_status sb_claims_read_person(const json_t *claims, const struct sb_oidc_settings *settings,
                                     struct sb_person *out, struct sb_error *err)
{
    const json_t *groups = json_object_get(claims, settings->groups_claim);
    const char *name = sb_fields_text(claims, settings->name_claim);

    sb_text_copy(out->subject, sizeof out->subject, sb_bytes_of(sb_fields_text(claims, "sub")));
    sb_text_summary(out->name, sizeof out->name, sb_bytes_of(name ? name : ""));
    if (!out->name[0])
        return sb_fail(err, SB_FORBIDDEN,
                       "the provider gave no name in the claim \"%s\"; an administrator must "
                       "check oidc-name-claim and oidc-scope",
                       settings->name_claim);
    if (strcmp(settings->name_claim, "email") == 0 &&
        json_is_false(json_object_get(claims, "email_verified")))
        return sb_fail(err, SB_FORBIDDEN, "the provider has not verified the address \"%s\"",
                       out->name);
    if (json_is_string(groups))
        sb_strings_add(&out->groups, json_string_value(groups));
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_is_string(json_array_get(groups, i)))
            sb_strings_add(&out->groups, json_string_value(json_array_get(groups, i)));
    return SB_OK;
}
