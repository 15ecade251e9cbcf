#include "net/tls/issue.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <openssl/x509v3.h>

#include "base/random.h"

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

enum { SERIAL_BITS = 127, HOST_MAX = 253, HOSTS_MAX = 100 };

static const struct {
    const char *unit, *constraints, *usage, *purpose;
} profiles[] = {
    [SB_FOR_AUTHORITY] = {"authority", "critical,CA:TRUE,pathlen:0", "critical,keyCertSign,cRLSign",
                          NULL},
    [SB_FOR_NODE] = {"node", "critical,CA:FALSE", "critical,digitalSignature", "serverAuth"},
    [SB_FOR_CLIENT] = {"client", "critical,CA:FALSE", "critical,digitalSignature", "clientAuth"},
};

static bool is_address(const char *host)
{
    struct in6_addr address;

    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

static bool is_host_name(const char *host)
{
    for (const char *label = host;; label++) {
        size_t len = strspn(label, LABEL_CHARACTERS);

        label += len;
        if (len == 0 || *label != '.')
            return len > 0 && !*label && label - host <= HOST_MAX;
    }
}

bool sb_is_certificate_host(const char *host)
{
    return is_address(host) || is_host_name(host);
}

/* In the words of OpenSSL's configuration, which no name or host that passes can break out of. */
static enum sb_status list_names(const struct sb_certificate_request *request, struct sb_buf *out,
                                 struct sb_error *err)
{
    if (request->hosts->count > HOSTS_MAX)
        return sb_fail(err, SB_INVALID, "a certificate may have at most %d hosts", HOSTS_MAX);
    for (size_t i = 0; i < request->hosts->count; i++) {
        const char *host = request->hosts->items[i];

        if (!sb_is_certificate_host(host))
            return sb_fail(err, SB_INVALID,
                           "\"%.100s\" is not a host's name or address; give it with no port, "
                           "brackets or wildcard",
                           host);
        sb_buf_printf(out, "%s:%s,", is_address(host) ? "IP" : "DNS", host);
    }
    sb_buf_printf(out, "URI:" SB_NODE_URI "%s", request->name);
    return SB_OK;
}

static bool add_to_subject(X509 *certificate, int field, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool extend(X509V3_CTX *context, int extension, const char *value)
{
    if (!value)
        return true;

    X509_EXTENSION *made = X509V3_EXT_conf_nid(NULL, context, extension, value);
    bool added = made && X509_add_ext(context->subject_cert, made, -1);
    X509_EXTENSION_free(made);
    return added;
}

static bool set_serial(X509 *certificate)
{
    BIGNUM *number = BN_new();
    bool set = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));

    BN_free(number);
    return set;
}

static bool fill(X509 *certificate, const struct sb_certificate_request *request, const char *names,
                 X509 *issuer)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           add_to_subject(certificate, NID_organizationalUnitName, profiles[request->use].unit) &&
           add_to_subject(certificate, NID_commonName, request->name) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), request->term.from / SB_SECOND) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), request->term.until / SB_SECOND) &&
           extend(&context, NID_basic_constraints, profiles[request->use].constraints) &&
           extend(&context, NID_key_usage, profiles[request->use].usage) &&
           extend(&context, NID_ext_key_usage, profiles[request->use].purpose) &&
           extend(&context, NID_subject_key_identifier, "hash") &&
           extend(&context, NID_authority_key_identifier,
                  issuer == certificate ? NULL : "keyid,issuer") &&
           extend(&context, NID_subject_alt_name, names);
}

static enum sb_status make(const struct sb_certificate_request *request, const char *names,
                           const struct sb_keys *authority, struct sb_issued_certificate *out,
                           struct sb_error *err)
{
    STACK_OF(X509) *chain = authority ? X509_chain_up_ref(authority->chain) : sk_X509_new_null();
    EVP_PKEY *key = request->public_key ? NULL : EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    enum sb_status status = SB_OK;

    SB_ASSERT(chain && certificate && sk_X509_unshift(chain, certificate) &&
              X509_set_pubkey(certificate, key ? key : request->public_key));
    if (fill(certificate, request, names, authority ? authority->own : certificate) &&
        X509_sign(certificate, authority ? authority->key : key, NULL)) {
        *out = (struct sb_issued_certificate){.chain = sb_pem_of_certificates(chain),
                                              .key = sb_pem_of_key(key)};
        sb_certificate_fingerprint(certificate, out->fingerprint);
    } else {
        status = sb_fail(err, SB_INVALID, "cannot make the certificate: %s", sb_openssl_reason());
    }
    sk_X509_pop_free(chain, X509_free);
    EVP_PKEY_free(key);
    return status;
}

enum sb_status sb_certificate_issue(const struct sb_certificate_request *request,
                                    const struct sb_keys *authority,
                                    struct sb_issued_certificate *out, struct sb_error *err)
{
    struct sb_buf names = {0};
    enum sb_status status = request->use == SB_FOR_NODE ? list_names(request, &names, err) : SB_OK;

    if (status == SB_OK)
        status = make(request, names.data, authority, out, err);
    sb_buf_free(&names);
    return status;
}

void sb_authority_name_make(char out[SB_SUBJECT_TEXT])
{
    snprintf(out, SB_SUBJECT_TEXT, "Signalbox CA %08" PRIx32,
             (uint32_t)sb_random_id(&sb_system_random));
}
