#include "net/client/pinning.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "net/tls/certificate.h"

/* libcurl passes on only a code of OpenSSL's, so these two stand for our refusals. */
enum {
    OTHER_NODE = X509_V_ERR_APPLICATION_VERIFICATION,
    OTHER_AUTHORITY = X509_V_ERR_DANE_NO_MATCH
};

static int refuse(X509_STORE_CTX *check, int code)
{
    X509_STORE_CTX_set_error(check, code);
    return 0;
}

static X509 *find(const STACK_OF(X509) * shown, const char *wanted)
{
    char fingerprint[SB_FINGERPRINT_TEXT];

    for (int i = 0; i < sk_X509_num(shown); i++) {
        sb_certificate_fingerprint(sk_X509_value(shown, i), fingerprint);
        if (strcasestr(wanted, fingerprint))
            return sk_X509_value(shown, i);
    }
    return NULL;
}

/* That the authority was shown proves nothing: the chain must lead to it, and to no other. */
static int verify_by_fingerprint(X509_STORE_CTX *check, const char *fingerprints)
{
    X509 *authority = find(X509_STORE_CTX_get0_untrusted(check), fingerprints);

    if (!authority)
        return refuse(check, OTHER_AUTHORITY);

    STACK_OF(X509) *trusted = sk_X509_new_null();
    SB_ASSERT(sk_X509_push(trusted, authority));
    X509_STORE_CTX_set0_trusted_stack(check, trusted);

    int result = X509_verify_cert(check);
    X509_STORE_CTX_set0_trusted_stack(check, NULL);
    sk_X509_free(trusted);
    return result;
}

static int verify(X509_STORE_CTX *check, void *arg)
{
    const struct sb_pinning *pinning = arg;
    char node[SB_SUBJECT_TEXT];
    const char *further = pinning->further_authorities;
    const char *pinned = further && find(X509_STORE_CTX_get0_untrusted(check), further)
                             ? further
                             : pinning->authority;
    int result = pinned ? verify_by_fingerprint(check, pinned) : X509_verify_cert(check);

    if (result != 1)
        return 0;
    if (pinning->node && sb_certificate_node(X509_STORE_CTX_get0_cert(check), node) &&
        strcmp(node, pinning->node) != 0)
        return refuse(check, OTHER_NODE);
    return 1;
}

static bool is_listed(const X509 *certificate, const char *pem)
{
    BIO *in = BIO_new_mem_buf(pem, -1);
    bool found = false;

    ERR_set_mark();
    for (X509 *listed; !found && (listed = PEM_read_bio_X509(in, NULL, NULL, ""));) {
        found = X509_cmp(listed, certificate) == 0;
        X509_free(listed);
    }
    ERR_pop_to_mark();
    BIO_free(in);
    return found;
}

/* The certificate that a device makes for itself seldom names the address that reaches it. */
static int verify_device(X509_STORE_CTX *check, void *arg)
{
    const struct sb_pinning *pinning = arg;
    X509 *shown = X509_STORE_CTX_get0_cert(check);

    if (is_listed(shown, pinning->certificates))
        return 1;
    if (X509_verify_cert(check) != 1)
        return 0;
    if (X509_check_ip_asc(shown, pinning->host, 0) != 1 &&
        X509_check_host(shown, pinning->host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) != 1)
        return refuse(check, X509_V_ERR_HOSTNAME_MISMATCH);
    return 1;
}

static CURLcode prepare(CURL *easy, void *context, void *arg)
{
    const struct sb_pinning *pinning = arg;

    SSL_CTX_set_cert_verify_callback(context, pinning->certificates ? verify_device : verify, arg);
    return CURLE_OK;
}

void sb_pinning_apply(CURL *easy, const struct sb_pinning *pinning)
{
    if (pinning->authority) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (pinning->certificates)
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L); /* verify_device checks it. */
    SB_ASSERT(curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, prepare) == CURLE_OK);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, pinning);
}

void sb_pinning_explain(CURL *easy, char error[CURL_ERROR_SIZE])
{
    long code = X509_V_OK;

    curl_easy_getinfo(easy, CURLINFO_SSL_VERIFYRESULT, &code);
    if (code == OTHER_NODE || code == OTHER_AUTHORITY)
        snprintf(error, CURL_ERROR_SIZE, "its certificate is %s",
                 code == OTHER_NODE
                     ? "that of a node other than parent-name"
                     : "not from the authority that parent-ca or the join token pins");
}
