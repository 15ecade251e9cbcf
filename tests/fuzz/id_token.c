/* An ID token, a line break, and the provider's keys; or else only the claims of a token. Claims
 * that are accepted name a person. */
#include "api/oidc/claims.h"
#include "api/oidc/jws.h"
#include "base/alloc.h"
#include "base/text.h"
#include "fuzz.h"

static void read_claims(const json_t *claims)
{
    const struct sb_oidc_settings settings = {.issuer = "https://id.example",
                                              .client = "signalbox",
                                              .name_claim = "email",
                                              .groups_claim = "groups"};
    struct sb_person person = {0};
    struct sb_error err;

    if (sb_claims_check(claims, &settings, "nonce", 0, &err) == SB_OK &&
        sb_claims_read_person(claims, &settings, &person, &err) == SB_OK)
        SB_ASSERT(person.subject[0] && person.name[0] && sb_utf8_valid(sb_bytes_of(person.name)));
    sb_strings_free(&person.groups);
}

void fuzz_id_token(struct sb_bytes input)
{
    struct sb_bytes line;
    struct sb_error err;

    if (!sb_text_split(&input, '\n', &line))
        return;

    char *token = sb_strndup(line.data, line.len);
    json_t *keys = input.len ? json_loadb(input.data, input.len, 0, NULL) : NULL;
    json_t *claims = json_loads(token, 0, NULL);

    if (claims || sb_jws_verify(token, keys, &claims, &err) == SB_OK)
        read_claims(claims);
    json_decref(claims);
    json_decref(keys);
    free(token);
}
