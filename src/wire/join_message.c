#include "wire/join_message.h"

#include <openssl/err.h>
#include <openssl/x509.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/match/path.h"
#include "routing/model/field.h"

enum { SIGNATURE_MAX = 128, LIFETIME_MAX = 3650 * 86400 };

/* Takes over the value. */
static void add_json(struct sb_buf *out, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);

    SB_ASSERT(text);
    sb_buf_puts(out, text);
    free(text);
    json_decref(value);
}

/* Keys */

static void add_public_key(struct sb_buf *out, const EVP_PKEY *key)
{
    unsigned char *der = NULL;
    int len = i2d_PUBKEY(key, &der);

    SB_ASSERT(len > 0);
    sb_text_base64(out, (struct sb_bytes){(const char *)der, (size_t)len});
    OPENSSL_free(der);
}

/* NULL unless it is a P-256 key. */
static EVP_PKEY *read_public_key(const char *text)
{
    struct sb_buf der = {0};
    EVP_PKEY *key = NULL;
    char curve[32] = "";

    if (sb_text_unbase64(&der, sb_bytes_of(text)) && der.len) {
        const unsigned char *at = (const unsigned char *)der.data;

        key = d2i_PUBKEY(NULL, &at, (long)der.len);
    }
    sb_buf_free(&der);
    if (key && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) &&
        strcmp(curve, SN_X9_62_prime256v1) == 0 && i2d_PUBKEY(key, NULL) > 0)
        return key;
    EVP_PKEY_free(key);
    return NULL;
}

void sb_join_key_hash(const EVP_PKEY *key, char out[SB_HASH_TEXT])
{
    struct sb_buf text = {0};

    add_public_key(&text, key);
    sb_token_hash(sb_buf_text(&text), out);
    sb_buf_free(&text);
}

static void add_signature(struct sb_buf *out, struct sb_bytes text, EVP_PKEY *key)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    unsigned char signature[SIGNATURE_MAX];
    size_t len = sizeof signature;

    SB_ASSERT(
        context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(context, signature, &len, (const unsigned char *)text.data, text.len) == 1);
    EVP_MD_CTX_free(context);
    sb_text_base64(out, (struct sb_bytes){(const char *)signature, len});
}

static bool is_signed(struct sb_bytes text, struct sb_bytes base64, EVP_PKEY *key)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    struct sb_buf signature = {0};
    bool matches = context && sb_text_unbase64(&signature, base64) && signature.len &&
                   EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                   EVP_DigestVerify(context, (const unsigned char *)signature.data, signature.len,
                                    (const unsigned char *)text.data, text.len) == 1;

    EVP_MD_CTX_free(context);
    sb_buf_free(&signature);
    return matches;
}

/* Requests */

#define REQUEST_FORM "{ss ss sI ss sI ss ss sI so}"

void sb_join_request_write(struct sb_buf *out, const struct sb_join_request *request, EVP_PKEY *key)
{
    struct sb_buf public_key = {0}, text = {0};

    add_public_key(&public_key, key);
    add_json(&text, json_pack(REQUEST_FORM, "name", request->name, "key", sb_buf_text(&public_key),
                              "id", (json_int_t)request->id, "token", request->token, "join_token",
                              (json_int_t)request->join_token, "proof", request->proof, "new_token",
                              request->new_token, "revision", (json_int_t)request->revision,
                              "hosts", sb_strings_to_json(&request->hosts)));
    add_signature(out, sb_buf_bytes(&text), key);
    sb_buf_printf(out, "\n%s", sb_buf_text(&text));
    sb_buf_free(&public_key);
    sb_buf_free(&text);
}

static bool take_hash(char out[SB_HASH_TEXT], const char *text)
{
    return (!text[0] || sb_is_hash(text)) && sb_text_copy(out, SB_HASH_TEXT, sb_bytes_of(text));
}

static bool take_name(char out[SB_NAME_MAX + 1], const char *text)
{
    struct sb_error ignored;

    return sb_name_check("node", text, &ignored) == SB_OK &&
           sb_text_copy(out, SB_NAME_MAX + 1, sb_bytes_of(text));
}

static bool take_list(struct sb_strings *out, const json_t *array, size_t max)
{
    for (size_t i = 0; i < json_array_size(array) && i < max; i++)
        if (json_is_string(json_array_get(array, i)))
            sb_strings_add(out, json_string_value(json_array_get(array, i)));
    return json_is_array(array) && out->count == json_array_size(array);
}

static bool take_request(json_t *value, struct sb_join_request *out, EVP_PKEY **key)
{
    const char *name = "", *public_key = "", *token = "", *proof = "", *new_token = "";
    json_int_t id = 0, join_token = 0, revision = 0;
    json_t *hosts = NULL;

    if (json_unpack(value, REQUEST_FORM, "name", &name, "key", &public_key, "id", &id, "token",
                    &token, "join_token", &join_token, "proof", &proof, "new_token", &new_token,
                    "revision", &revision, "hosts", &hosts) != 0)
        return false;
    out->id = (uint64_t)id;
    out->join_token = (uint64_t)join_token;
    out->revision = (uint64_t)revision;
    *key = read_public_key(public_key);
    return *key && take_name(out->name, name) && take_hash(out->token, token) &&
           take_hash(out->proof, proof) && take_hash(out->new_token, new_token) &&
           take_list(&out->hosts, hosts, SB_JOIN_HOSTS_MAX);
}

enum sb_status sb_join_request_read(struct sb_bytes message, struct sb_join_request *out,
                                    EVP_PKEY **key, struct sb_error *err)
{
    struct sb_bytes text = message, signature = {0};
    enum sb_status status = SB_OK;

    *key = NULL;
    if (message.len > SB_JOIN_REQUEST_MAX)
        return sb_fail(err, SB_TOO_LARGE, "a request to join may have at most %d bytes",
                       SB_JOIN_REQUEST_MAX);
    sb_text_split(&text, '\n', &signature);

    json_t *value = text.len ? json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (!take_request(value, out, key))
        status = sb_fail(err, SB_INVALID, "that is not a request to join");
    else if (!is_signed(text, signature, *key))
        status = sb_fail(err, SB_UNAUTHENTICATED, "the request is not signed by its key");
    else
        sb_join_key_hash(*key, out->key);
    json_decref(value);
    ERR_clear_error();
    return status;
}

/* Answers */

void sb_join_answer_write(struct sb_buf *out, const struct sb_join_answer *answer)
{
    add_json(out,
             json_pack("{sI sI ss sb sb sI ss* so}", "id", (json_int_t)answer->id, "revision",
                       (json_int_t)answer->revision, "contacted", answer->contacted, "token_valid",
                       answer->is_token_valid, "renewed", answer->is_renewed, "lifetime",
                       (json_int_t)answer->lifetime, "certificate", answer->certificate,
                       "authorities", sb_strings_to_json(&answer->authorities)));
}

enum sb_status sb_join_answer_read(struct sb_bytes message, struct sb_join_answer *out,
                                   struct sb_error *err)
{
    json_t *value = message.len ? json_loadb(message.data, message.len, 0, NULL) : NULL;
    json_t *authorities = NULL;
    const char *contacted = "", *certificate = NULL;
    json_int_t id = 0, revision = 0, lifetime = 0;
    int is_token_valid = 0, is_renewed = 0;
    bool is_sound = json_unpack(value, "{sI sI ss sb sb sI s?s so}", "id", &id, "revision",
                                &revision, "contacted", &contacted, "token_valid", &is_token_valid,
                                "renewed", &is_renewed, "lifetime", &lifetime, "certificate",
                                &certificate, "authorities", &authorities) == 0 &&
                    id > 0 && lifetime >= 0 && lifetime <= LIFETIME_MAX &&
                    take_name(out->contacted, contacted) &&
                    take_list(&out->authorities, authorities, SB_AUTHORITIES_MAX);

    for (size_t i = 0; i < out->authorities.count; i++)
        is_sound &= sb_is_authority(out->authorities.items[i]);
    out->id = (uint64_t)id;
    out->revision = (uint64_t)revision;
    out->is_token_valid = is_token_valid;
    out->is_renewed = is_renewed;
    out->lifetime = (uint64_t)lifetime;
    out->certificate = certificate ? sb_strdup(certificate) : NULL;
    json_decref(value);
    return is_sound ? SB_OK
                    : sb_fail(err, SB_NO_ANSWER, "it did not answer as a Signalbox node would");
}

void sb_join_answer_free(struct sb_join_answer *answer)
{
    free(answer->certificate);
    sb_strings_free(&answer->authorities);
}
