#include "net/tls/https.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "net/tls/policy.h"

/* One set of keys. Sessions hold on to the set that last verified their client. */
struct credentials {
    atomic_uint refs;
    atomic_bool superseded;
    SSL_CTX *context;
    struct sb_keys *keys;
};

struct sb_https {
    pthread_mutex_t lock;
    struct credentials *current;
};

struct sb_https_session {
    struct sb_https *https;
    SSL *ssl;
    bool needs_input; /* What OpenSSL has read ahead is less than a record. */

    /* The last verification of the client's certificate. A refusal is not remembered, since time
     * may cure it. */
    struct credentials *verified_with;
    int64_t verified_until; /* 0 if there has been none, or if it failed. */
    struct sb_subject subject;
};

static void release(struct credentials *credentials)
{
    if (!credentials || !sb_ref_drop(&credentials->refs))
        return;
    SSL_CTX_free(credentials->context);
    sb_keys_free(credentials->keys);
    free(credentials);
}

static struct credentials *take_current(struct sb_https *https)
{
    pthread_mutex_lock(&https->lock);

    struct credentials *credentials = https->current;
    sb_ref_take(&credentials->refs);
    pthread_mutex_unlock(&https->lock);
    return credentials;
}

struct sb_https *sb_https_new(void)
{
    struct sb_https *https = SB_NEW(struct sb_https);

    pthread_mutex_init(&https->lock, NULL);
    return https;
}

void sb_https_free(struct sb_https *https)
{
    if (!https)
        return;
    release(https->current);
    pthread_mutex_destroy(&https->lock);
    free(https);
}

static int choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *out_len,
                           const unsigned char *offered, unsigned offered_len, void *arg)
{
    static const unsigned char spoken[] = "\x08http/1.1\x08http/1.0";

    return SSL_select_next_proto((unsigned char **)out, out_len, spoken, sizeof spoken - 1, offered,
                                 offered_len) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

/* A certificate is verified when a request uses it, so that a refusal can say why. */
static int verify_later(X509_STORE_CTX *check, void *arg)
{
    return 1;
}

enum sb_status sb_https_set_keys(struct sb_https *https, const struct sb_keys *keys,
                                 struct sb_error *err)
{
    SSL_CTX *context = sb_tls_server_context(keys, err);

    if (!context)
        return err->status;
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(context, 1); /* Or each record would take two reads. */
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify_later, NULL);
    if (keys->authorities)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);

    struct credentials *credentials = SB_NEW(struct credentials);
    atomic_init(&credentials->refs, 1);
    credentials->context = context;
    credentials->keys = sb_keys_copy(keys);

    pthread_mutex_lock(&https->lock);
    struct credentials *old = https->current;
    https->current = credentials;
    pthread_mutex_unlock(&https->lock);
    if (old)
        old->superseded = true;
    release(old);
    return SB_OK;
}

struct sb_https_session *sb_https_session_new(struct sb_https *https, int fd)
{
    struct sb_https_session *session = SB_NEW(struct sb_https_session);
    struct credentials *credentials = take_current(https);

    session->https = https;
    session->ssl = SSL_new(credentials->context);
    release(credentials);
    SB_ASSERT(session->ssl && SSL_set_fd(session->ssl, fd));
    SSL_set_accept_state(session->ssl);
    return session;
}

void sb_https_session_free(struct sb_https_session *session)
{
    if (!session)
        return;
    SSL_free(session->ssl);
    release(session->verified_with);
    free(session);
}

/* What a call that has not succeeded waits for. OpenSSL can tell only if the thread's queue of
 * errors was empty before that call. */
static enum sb_https_stage stage_after(struct sb_https_session *session, int result)
{
    int error = SSL_get_error(session->ssl, result);

    ERR_clear_error();
    session->needs_input |= error == SSL_ERROR_WANT_READ;
    if (error == SSL_ERROR_SSL || error == SSL_ERROR_SYSCALL)
        SSL_set_quiet_shutdown(session->ssl, 1);
    return error == SSL_ERROR_WANT_READ    ? SB_HTTPS_READING
           : error == SSL_ERROR_WANT_WRITE ? SB_HTTPS_WRITING
                                           : SB_HTTPS_FAILED;
}

enum sb_https_stage sb_https_session_handshake(struct sb_https_session *session)
{
    ERR_clear_error();
    session->needs_input = false;

    int result = SSL_do_handshake(session->ssl);
    return result == 1 ? SB_HTTPS_ESTABLISHED : stage_after(session, result);
}

ssize_t sb_https_session_receive(struct sb_https_session *session, char *into, size_t len)
{
    ERR_clear_error();
    session->needs_input = false;
    if (SSL_read_ex(session->ssl, into, len, &len))
        return (ssize_t)len;
    return stage_after(session, 0) == SB_HTTPS_FAILED ? -1 : 0;
}

ssize_t sb_https_session_send(struct sb_https_session *session, struct sb_bytes bytes)
{
    size_t sent = 0;

    ERR_clear_error();
    if (SSL_write_ex(session->ssl, bytes.data, bytes.len, &sent))
        return (ssize_t)sent;
    return stage_after(session, 0) == SB_HTTPS_FAILED ? -1 : 0;
}

bool sb_https_session_has_input(const struct sb_https_session *session)
{
    return !session->needs_input && SSL_has_pending(session->ssl);
}

void sb_https_session_end(struct sb_https_session *session)
{
    SSL_shutdown(session->ssl);
    ERR_clear_error();
}

/* Returns why the chain is not good, or NULL. */
static const char *verify_chain(struct sb_https_session *session, X509 *shown)
{
    X509_STORE_CTX *check = X509_STORE_CTX_new();

    SB_ASSERT(check &&
              X509_STORE_CTX_init(check, NULL, shown, SSL_get_peer_cert_chain(session->ssl)) &&
              X509_STORE_CTX_set_purpose(check, X509_PURPOSE_SSL_CLIENT));
    X509_STORE_CTX_set0_trusted_stack(check, session->verified_with->keys->authorities);
    X509_STORE_CTX_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check),
                                     SSL_get_security_level(session->ssl));

    bool good = X509_verify_cert(check) == 1;
    const char *why = good ? NULL : X509_verify_cert_error_string(X509_STORE_CTX_get_error(check));
    const STACK_OF(X509) *path = X509_STORE_CTX_get0_chain(check);

    for (int i = 0; good && i < sk_X509_num(path); i++)
        session->verified_until =
            SB_MIN(session->verified_until, sb_certificate_term(sk_X509_value(path, i)).until);
    if (good) /* A certificate that is trusted itself stands for its issuer. */
        sb_certificate_thumbprint(sk_X509_value(path, sk_X509_num(path) > 1),
                                  session->subject.issuer_thumbprint);
    X509_STORE_CTX_free(check);
    return why;
}

static enum sb_status verify(struct sb_https_session *session, X509 *shown, struct sb_error *err)
{
    const char *why = sb_certificate_node(shown, session->subject.name)
                          ? "it is a node's, and so cannot be a principal's"
                          : verify_chain(session, shown);

    if (!why && !sb_certificate_name(shown, session->subject.name))
        why = "its subject must have exactly one common name";
    if (!why)
        sb_certificate_fingerprint(shown, session->subject.fingerprint);
    ERR_clear_error();
    return why ? sb_fail(err, SB_UNAUTHENTICATED, "the client certificate is refused: %s", why)
               : SB_OK;
}

enum sb_status sb_https_session_client(struct sb_https_session *session,
                                       const struct sb_subject **subject, struct sb_error *err)
{
    X509 *shown = SSL_get0_peer_certificate(session->ssl);

    if (!shown)
        return sb_fail(err, SB_NOT_FOUND, "no client certificate");
    *subject = &session->subject;
    if (sb_wall_time() < session->verified_until && !session->verified_with->superseded)
        return SB_OK;
    release(session->verified_with);
    session->verified_with = take_current(session->https);
    session->verified_until = INT64_MAX;

    enum sb_status status = verify(session, shown, err);
    if (status != SB_OK)
        session->verified_until = 0;
    return status;
}
