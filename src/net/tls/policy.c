#include "net/tls/policy.h"

#include <openssl/err.h>

static const char *ciphers_in_force = SB_TLS_CIPHERS_DEFAULT;

enum sb_status sb_tls_check_ciphers(const char *ciphers, struct sb_error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());

    SB_ASSERT(context);

    bool is_usable = SSL_CTX_set_cipher_list(context, ciphers) == 1;
    SSL_CTX_free(context);
    ERR_clear_error();
    return is_usable
               ? SB_OK
               : sb_fail(err, SB_INVALID,
                         "\"%s\" selects no cipher; try it with \"openssl ciphers\"", ciphers);
}

void sb_tls_set_ciphers(const char *ciphers)
{
    if (ciphers)
        ciphers_in_force = ciphers;
}

void sb_tls_apply_to_client(CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_CIPHER_LIST, ciphers_in_force);
}

static bool use_chain(SSL_CTX *context, const struct sb_keys *keys)
{
    bool used = SSL_CTX_use_cert_and_key(context, keys->own, keys->key, NULL, 1) == 1;

    for (int i = 1; used && i < sk_X509_num(keys->chain); i++)
        used = SSL_CTX_add1_chain_cert(context, sk_X509_value(keys->chain, i)) == 1;
    return used;
}

SSL_CTX *sb_tls_server_context(const struct sb_keys *keys, struct sb_error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    SB_ASSERT(context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
              SSL_CTX_set_cipher_list(context, ciphers_in_force));
    SSL_CTX_set_dh_auto(context, 1);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET);

    /* A client that closes with a ticket unread resets the connection, and loses its last bytes. */
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);

    if (!use_chain(context, keys)) {
        sb_error_set(err, SB_INVALID, "cannot serve with %s: %s", keys->chain_expiry.file,
                     sb_openssl_reason());
        SSL_CTX_free(context);
        return NULL;
    }
    for (int i = 0; i < sk_X509_num(keys->authorities); i++)
        SB_ASSERT(SSL_CTX_add_client_CA(context, sk_X509_value(keys->authorities, i)));
    return context;
}
