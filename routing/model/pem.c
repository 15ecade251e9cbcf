#include "routing/model/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

static X509 *read_certificate(const char *pem)
{
    BIO *in = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, "");

    BIO_free(in);
    return certificate;
}

bool sb_pem_has_certificate(const char *pem)
{
    X509 *certificate = read_certificate(pem);
    bool found = certificate != NULL;

    X509_free(certificate);
    ERR_clear_error();
    return found;
}

static EVP_PKEY *read_key(const char *pem)
{
    BIO *in = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(in, NULL, NULL, "");

    BIO_free(in);
    return key;
}

const char *sb_pem_error(const char *ca_pem, const char *cert_pem, const char *key_pem)
{
    X509 *cert = cert_pem ? read_certificate(cert_pem) : NULL;
    EVP_PKEY *key = cert_pem ? read_key(key_pem ? key_pem : cert_pem) : NULL;
    const char *error = NULL;

    if (ca_pem && !sb_pem_has_certificate(ca_pem))
        error = "ca: it holds no PEM certificate";
    else if (!cert && (cert_pem || key_pem))
        error = cert_pem ? "cert: it holds no PEM certificate" : "a key needs its --cert-file";
    else if (cert && !key)
        error = "a certificate needs its key, as unencrypted PEM, in --key-file";
    else if (cert && X509_check_private_key(cert, key) != 1)
        error = "the key is not that of the certificate";
    X509_free(cert);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return error;
}
