#include "net/tls/certificate.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define WARNING_PERIOD (SB_SECOND * 30 * 24 * 3600)

const char *const sb_term_state_names[] = {"valid", "expiring", "expired", "not-yet-valid"};

/* Leaves `out` empty, unless all of the text is printable and fits. A NUL is not printable. */
static bool copy_whole(char out[SB_SUBJECT_TEXT], struct sb_bytes text)
{
    size_t at = 0, len = 1;

    while (at < text.len && len)
        at += len = sb_printable_length((struct sb_bytes){text.data + at, text.len - at});
    if (len && text.len && sb_text_copy(out, SB_SUBJECT_TEXT, text))
        return true;
    out[0] = '\0';
    return false;
}

static struct sb_bytes bytes_of(const ASN1_STRING *string)
{
    return (struct sb_bytes){(const char *)ASN1_STRING_get0_data(string),
                             (size_t)ASN1_STRING_length(string)};
}

bool sb_certificate_name(const X509 *certificate, char out[SB_SUBJECT_TEXT])
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    unsigned char *utf8 = NULL;

    out[0] = '\0';
    if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0)
        return false;

    int len =
        ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    bool named = len > 0 && copy_whole(out, (struct sb_bytes){(const char *)utf8, (size_t)len});
    OPENSSL_free(utf8);
    return named;
}

bool sb_certificate_node(const X509 *certificate, char out[SB_SUBJECT_TEXT])
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const size_t skip = strlen(SB_NODE_URI);
    int found = 0;

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

        if (name->type != GEN_URI)
            continue;

        struct sb_bytes uri = bytes_of(name->d.uniformResourceIdentifier);
        if (uri.len >= skip && memcmp(uri.data, SB_NODE_URI, skip) == 0) {
            copy_whole(out, (struct sb_bytes){uri.data + skip, uri.len - skip});
            found++;
        }
    }
    GENERAL_NAMES_free(names);
    if (found != 1)
        out[0] = '\0';
    return found > 0;
}

static bool read_host(const GENERAL_NAME *name, char out[SB_SUBJECT_TEXT])
{
    if (name->type == GEN_DNS)
        return copy_whole(out, bytes_of(name->d.dNSName)) && !strchr(out, '*');
    if (name->type != GEN_IPADD)
        return false;

    struct sb_bytes address = bytes_of(name->d.iPAddress);
    bool is_v4 = address.len == sizeof(struct in_addr);
    return (is_v4 || address.len == sizeof(struct in6_addr)) &&
           inet_ntop(is_v4 ? AF_INET : AF_INET6, address.data, out, SB_SUBJECT_TEXT);
}

bool sb_certificate_covers(X509 *certificate, const char *host)
{
    return X509_check_ip_asc(certificate, host, 0) == 1 ||
           X509_check_host(certificate, host, 0, 0, NULL) == 1;
}

void sb_certificate_host(X509 *certificate, char host[SB_SUBJECT_TEXT])
{
    char first[SB_SUBJECT_TEXT];

    if (sb_certificate_covers(certificate, host))
        return;

    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = sk_GENERAL_NAME_num(names) - 1; i >= 0; i--)
        if (read_host(sk_GENERAL_NAME_value(names, i), first))
            sb_text_copy(host, SB_SUBJECT_TEXT, sb_bytes_of(first));
    GENERAL_NAMES_free(names);
}

void sb_certificate_fingerprint(const X509 *certificate, char out[SB_FINGERPRINT_TEXT])
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    char digits[2 * sizeof hash + 1] = "";

    SB_ASSERT(X509_digest(certificate, EVP_sha256(), hash, NULL));
    sb_text_hex(digits, hash, sizeof hash);
    snprintf(out, SB_FINGERPRINT_TEXT, SB_FINGERPRINT_PREFIX "%s", digits);
}

void sb_certificate_thumbprint(const X509 *certificate, char out[SB_THUMBPRINT_TEXT])
{
    unsigned char hash[SHA_DIGEST_LENGTH];

    SB_ASSERT(X509_digest(certificate, EVP_sha1(), hash, NULL) &&
              OPENSSL_buf2hexstr_ex(out, SB_THUMBPRINT_TEXT, NULL, hash, sizeof hash, '\0'));
}

bool sb_is_fingerprint(const char *text)
{
    const size_t skip = strlen(SB_FINGERPRINT_PREFIX);

    return strlen(text) == SB_FINGERPRINT_TEXT - 1 &&
           strncmp(text, SB_FINGERPRINT_PREFIX, skip) == 0 &&
           text[skip + strspn(text + skip, "0123456789abcdefABCDEF")] == '\0';
}

void sb_certificate_key_pin(const X509 *certificate, char out[SB_KEY_PIN_TEXT])
{
    unsigned char *der = NULL, hash[SHA256_DIGEST_LENGTH];
    int len = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der);
    struct sb_buf text = {0};

    SB_ASSERT(len > 0 && SHA256(der, (size_t)len, hash));
    sb_text_base64(&text, (struct sb_bytes){(const char *)hash, sizeof hash});
    snprintf(out, SB_KEY_PIN_TEXT, "sha256//%s", sb_buf_text(&text));
    sb_buf_free(&text);
    OPENSSL_free(der);
}

static int64_t wall_time_of(const ASN1_TIME *time)
{
    struct tm parts = {0};

    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) * SB_SECOND : 0;
}

struct sb_term sb_certificate_term(const X509 *certificate)
{
    return (struct sb_term){wall_time_of(X509_get0_notBefore(certificate)),
                            wall_time_of(X509_get0_notAfter(certificate))};
}

int64_t sb_term_warning_start(struct sb_term term)
{
    return term.until - SB_MIN(WARNING_PERIOD, (term.until - term.from) / 3);
}

enum sb_term_state sb_term_state(struct sb_term term, int64_t now)
{
    if (now >= term.until)
        return SB_TERM_EXPIRED;
    if (now < term.from)
        return SB_TERM_EARLY;
    return now >= sb_term_warning_start(term) ? SB_TERM_EXPIRING : SB_TERM_VALID;
}

const char *sb_openssl_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason = code == 0                ? strerrordesc_np(errno)
                         : ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code))
                                                  : ERR_reason_error_string(code);

    ERR_clear_error();
    return reason ? reason : "no reason given";
}
