#include "routing/access/assertion.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "routing/match/path.h"

#define PREFIX "cert:"
#define ALGORITHM "sha256:"

enum {
    DIGITS = 2 * SB_HASH_SIZE,
    DIGITS_AT = sizeof PREFIX - 1,
    NAME_AT = DIGITS_AT + DIGITS,
    ALGORITHM_LEN = sizeof ALGORITHM - 1
};

_Static_assert(NAME_AT + SB_NAME_MAX < SB_TOKEN_TEXT, "an assertion fits where a token does");

enum sb_status sb_assertion_write(char out[SB_TOKEN_TEXT], const char *fingerprint,
                                  const char *name, struct sb_error *err)
{
    if (sb_name_check("principal", name, err) != SB_OK) {
        sb_error_wrap(err, "the client certificate's common name is refused");
        return err->status = SB_UNAUTHENTICATED;
    }
    snprintf(out, SB_TOKEN_TEXT, PREFIX "%.*s%.*s", DIGITS, fingerprint + ALGORITHM_LEN,
             SB_NAME_MAX, name);
    return SB_OK;
}

const char *sb_assertion_name(const char *text)
{
    return strncmp(text, PREFIX, DIGITS_AT) == 0 && strlen(text) > NAME_AT ? text + NAME_AT : NULL;
}

bool sb_assertion_fits(const struct sb_entity *holder, const char *assertion)
{
    const char *name = sb_assertion_name(assertion);
    char fingerprint[sizeof ALGORITHM + DIGITS];

    if (!name || holder->kind != SB_PRINCIPAL || strcmp(holder->name, name) != 0)
        return false;
    snprintf(fingerprint, sizeof fingerprint, ALGORITHM "%.*s", DIGITS, assertion + DIGITS_AT);
    return sb_strings_contain(&holder->principal.certificates, SB_ANY_CERTIFICATE) ||
           sb_strings_contain(&holder->principal.certificates, fingerprint);
}

static enum sb_status add(struct sb_strings *certificates, const char *text, struct sb_error *err)
{
    char fingerprint[sizeof ALGORITHM + DIGITS] = ALGORITHM;
    const char *at = text + (strncasecmp(text, ALGORITHM, ALGORITHM_LEN) == 0 ? ALGORITHM_LEN : 0);
    size_t digits = 0;

    for (; digits < DIGITS && (isxdigit((unsigned char)*at) || *at == ':'); at++)
        if (*at != ':')
            fingerprint[ALGORITHM_LEN + digits++] = (char)tolower((unsigned char)*at);
    if (digits == DIGITS && !*at)
        text = fingerprint;
    else if (strcmp(text, SB_ANY_CERTIFICATE) != 0)
        return sb_fail(err, SB_INVALID,
                       "\"%.120s\" is neither \"any\" nor a certificate's fingerprint, which is "
                       "sha256: and 64 hexadecimal digits",
                       text);
    if (!sb_strings_contain(certificates, text))
        sb_strings_add(certificates, text);
    return SB_OK;
}

enum sb_status sb_certificates_set(struct sb_strings *certificates, const struct sb_strings *given,
                                   struct sb_error *err)
{
    if (given->count > SB_CERTIFICATES_MAX)
        return sb_fail(err, SB_INVALID, "a principal may list at most %d certificates",
                       SB_CERTIFICATES_MAX);
    sb_strings_free(certificates);
    for (size_t i = 0; i < given->count; i++)
        SB_TRY(add(certificates, given->items[i], err));
    if (certificates->count > 1 && sb_strings_contain(certificates, SB_ANY_CERTIFICATE))
        return sb_fail(err, SB_INVALID, "give either \"any\" or fingerprints, not both");
    return SB_OK;
}
