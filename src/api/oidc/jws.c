#include "api/oidc/jws.h"

#include <jose/jose.h>
#include <openssl/err.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/model/field.h"

enum { KEYS_MAX = 100 };

enum sb_status sb_jws_check_available(struct sb_error *err)
{
    return SB_OK;
}

/* Returns the JSON form, which is what libjose takes; or NULL. */
static json_t *split(const char *token)
{
    struct sb_bytes rest = sb_bytes_of(token), header, payload;

    if (!sb_text_split(&rest, '.', &header) || !sb_text_split(&rest, '.', &payload) || !rest.data ||
        memchr(rest.data, '.', rest.len))
        return NULL;
    return json_pack("{ss% ss% ss%}", "protected", header.data, header.len, "payload", payload.data,
                     payload.len, "signature", rest.data, rest.len);
}

static enum sb_status check_header(const json_t *header, struct sb_error *err)
{
    static const char *const allowed[] = {"RS256", "RS384", "RS512", "PS256", "PS384",
                                          "PS512", "ES256", "ES384", "ES512"};
    const char *algorithm = sb_fields_text(header, "alg");

    if (!algorithm)
        return sb_fail(err, SB_UNAUTHENTICATED, "it is not a signed JSON Web Token");
    if (json_object_get(header, "crit"))
        return sb_fail(err, SB_UNAUTHENTICATED, "its header demands an extension");
    for (size_t i = 0; i < SB_COUNT(allowed); i++)
        if (strcmp(algorithm, allowed[i]) == 0)
            return SB_OK;
    return sb_fail(err, SB_UNAUTHENTICATED,
                   "its algorithm is \"%.20s\"; have the provider sign with RS256, PS256 or ES256",
                   algorithm);
}

/* libjose would write to standard error. */
static void ignore_error(void *arg, const char *file, int line, uint64_t code, const char *format,
                         va_list arguments)
{
}

static bool is_signed(const json_t *jws, const char *key_id, const json_t *keys)
{
    const json_t *list = json_object_get(keys, "keys");
    jose_cfg_t *jose = jose_cfg();
    bool is_valid = false;

    SB_ASSERT(jose);
    jose_cfg_set_err_func(jose, ignore_error, NULL);
    for (size_t i = 0; i < SB_MIN(json_array_size(list), (size_t)KEYS_MAX) && !is_valid; i++) {
        const json_t *key = json_array_get(list, i);
        const char *id = sb_fields_text(key, "kid");

        if (sb_fields_text(key, "kty") && (!key_id || (id && strcmp(id, key_id) == 0)))
            is_valid = jose_jws_ver(jose, jws, NULL, key, true);
    }
    jose_cfg_decref(jose);
    ERR_clear_error(); /* Or this thread's next TLS call would take it for its own. */
    return is_valid;
}

enum sb_status sb_jws_verify(const char *token, const json_t *keys, json_t **payload,
                             struct sb_error *err)
{
    json_t *jws = split(token);
    json_t *header = jws ? jose_b64_dec_load(json_object_get(jws, "protected")) : NULL;
    enum sb_status status = check_header(header, err);

    if (status == SB_OK && !is_signed(jws, sb_fields_text(header, "kid"), keys))
        status = sb_fail(err, SB_UNAUTHENTICATED, "none of the provider's keys has signed it");
    *payload = status == SB_OK ? jose_b64_dec_load(json_object_get(jws, "payload")) : NULL;
    if (status == SB_OK && !json_is_object(*payload)) {
        json_decref(*payload);
        *payload = NULL;
        status = sb_fail(err, SB_UNAUTHENTICATED, "its payload is not a JSON object");
    }
    json_decref(header);
    json_decref(jws);
    return status;
}
