#include "routing/access/join_token.h"

#include <openssl/hmac.h>
#include <stdio.h>

#include "base/text.h"
#include "routing/match/path.h"

#define SEPARATOR '+'
#define ANY_PARENT "_any"
#define FINGERPRINT_PREFIX "sha256:"

bool sb_is_join_token(const char *text)
{
    return strchr(text, SEPARATOR) != NULL;
}

bool sb_is_authority(const char *text)
{
    size_t skip = strlen(FINGERPRINT_PREFIX);

    return strncmp(text, FINGERPRINT_PREFIX, skip) == 0 && sb_is_hash(text + skip);
}

void sb_join_token_write(struct sb_buf *out, const char *token, const char *parent,
                         const struct sb_strings *authorities)
{
    sb_buf_printf(out, "%s%c%s", token, SEPARATOR, parent[0] ? parent : ANY_PARENT);
    for (size_t i = 0; i < authorities->count; i++)
        sb_buf_printf(out, "%c%s", SEPARATOR, authorities->items[i] + strlen(FINGERPRINT_PREFIX));
}

static bool add_authority(struct sb_strings *authorities, struct sb_bytes digits)
{
    char hash[SB_HASH_TEXT], fingerprint[sizeof FINGERPRINT_PREFIX + sizeof hash];

    if (!sb_text_copy(hash, sizeof hash, digits) || !sb_is_hash(hash) ||
        authorities->count == SB_AUTHORITIES_MAX)
        return false;
    snprintf(fingerprint, sizeof fingerprint, FINGERPRINT_PREFIX "%s", hash);
    sb_strings_add(authorities, fingerprint);
    return true;
}

enum sb_status sb_join_token_read(const char *text, struct sb_join_token_parts *out,
                                  struct sb_error *err)
{
    struct sb_bytes rest = sb_bytes_of(text), piece;
    bool is_sound = sb_text_split(&rest, SEPARATOR, &piece) &&
                    sb_text_copy(out->token, sizeof out->token, piece) &&
                    sb_token_principal(out->token) && sb_text_split(&rest, SEPARATOR, &piece) &&
                    sb_text_copy(out->parent, sizeof out->parent, piece) &&
                    sb_name_check("node", out->parent, err) == SB_OK;

    while (is_sound && sb_text_split(&rest, SEPARATOR, &piece))
        is_sound = add_authority(&out->authorities, piece);
    if (!is_sound)
        return sb_fail(err, SB_INVALID, "the join token is damaged or cut short");
    if (strcmp(out->parent, ANY_PARENT) == 0)
        out->parent[0] = '\0';
    return SB_OK;
}

void sb_join_token_prove(const char *hash, const char *name, const char *key,
                         char proof[SB_HASH_TEXT])
{
    unsigned char mac[SB_HASH_SIZE];
    struct sb_buf claim = {0};

    sb_buf_printf(&claim, "signalbox join %s %s", name, key);
    SB_ASSERT(HMAC(EVP_sha256(), hash, (int)strlen(hash), (const unsigned char *)claim.data,
                   claim.len, mac, NULL));
    sb_buf_free(&claim);
    sb_text_hex(proof, mac, sizeof mac);
    proof[SB_HASH_TEXT - 1] = '\0';
}
