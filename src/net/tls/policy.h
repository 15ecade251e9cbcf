/* policy.h - the TLS versions and ciphers of every listener and every outgoing connection.
 *
 * The policy is TLS 1.2 or later and, by default, only ciphers with forward secrecy and
 * authenticated encryption.
 */
#ifndef SB_NET_TLS_POLICY_H
#define SB_NET_TLS_POLICY_H

#include <curl/curl.h>
#include <openssl/ssl.h>

#include "net/tls/keys.h"

/* In OpenSSL's syntax. Level 2 asks for 112 bits, so no RSA below 2048 bits and no SHA-1. */
#define SB_TLS_CIPHERS_DEFAULT "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:!aNULL:@SECLEVEL=2"

enum sb_status sb_tls_check_ciphers(const char *ciphers, struct sb_error *err);

/* Replaces the default, before any other thread starts. The text is borrowed, and NULL is ignored.
 */
void sb_tls_set_ciphers(const char *ciphers);

void sb_tls_apply_to_client(CURL *easy);

/* A server that shows the keys' chain, and names their authorities when it asks for a client's
 * certificate. Whether it asks is left to the caller. Returns NULL on failure. */
SSL_CTX *sb_tls_server_context(const struct sb_keys *keys, struct sb_error *err);

#endif
