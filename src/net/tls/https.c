#include "net/tls/https.h"

#include <gnutls/gnutls.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Of OpenSSL's levels: 112 bits, so no RSA below 2048 and no SHA-1. */
enum { SECURITY_LEVEL = 2 };

enum { READ_AHEAD = 4096 };

/* Only forward secrecy and authenticated encryption. */
static const char priorities[] = "SECURE128:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-DHE-RSA:"
                                 "-MAC-ALL:+AEAD:-GROUP-DH-ALL:%SERVER_PRECEDENCE";

/* One set of keys, shared by the sessions that began with it. */
struct edition {
    atomic_uint refs;
    atomic_bool superseded;
    gnutls_certificate_credentials_t credentials;
    struct sb_keys *keys;
};

struct sb_https {
    gnutls_priority_t priorities;
    pthread_mutex_t lock;
    struct edition *current;
};

struct sb_https_session {
    struct sb_https *https;
    gnutls_session_t gnutls;
    struct edition *shown;
    int fd;
    struct sb_buf ahead; /* Read from the socket before GnuTLS asked for it. */
    size_t ahead_used;

    /* The last verdict on the client's certificate. */
    struct edition *judge; /* NULL if there is none yet. */
    int64_t stands_until;
    struct sb_error verdict;
    struct sb_subject subject;
};

static void drop_edition(struct edition *edition)
{
    if (!edition || !sb_ref_drop(&edition->refs))
        return;
    gnutls_certificate_free_credentials(edition->credentials);
    sb_keys_free(edition->keys);
    free(edition);
}

static struct edition *take_current(struct sb_https *https)
{
    pthread_mutex_lock(&https->lock);

    struct edition *edition = https->current;
    sb_ref_take(&edition->refs);
    pthread_mutex_unlock(&https->lock);
    return edition;
}

struct sb_https *sb_https_new(void)
{
    struct sb_https *https = SB_NEW(struct sb_https);

    SB_ASSERT(gnutls_priority_init(&https->priorities, priorities, NULL) == 0);
    pthread_mutex_init(&https->lock, NULL);
    return https;
}

void sb_https_free(struct sb_https *https)
{
    if (!https)
        return;
    drop_edition(https->current);
    gnutls_priority_deinit(https->priorities);
    pthread_mutex_destroy(&https->lock);
    free(https);
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, text ? (unsigned)strlen(text) : 0};
}

/* Returns a code of GnuTLS. It has the authorities only to tell clients whose certificates to show.
 */
static int load(gnutls_certificate_credentials_t credentials, const struct sb_keys *keys)
{
    gnutls_datum_t chain = datum_of(sb_pem_of_certificates(keys->chain));
    gnutls_datum_t key = datum_of(sb_pem_of_key(keys->key));
    gnutls_datum_t authorities = datum_of(sb_pem_of_certificates(keys->authorities));
    int code = gnutls_certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM);

    if (code >= 0 && authorities.data)
        code =
            gnutls_certificate_set_x509_trust_mem(credentials, &authorities, GNUTLS_X509_FMT_PEM);
    free(chain.data);
    free(key.data);
    free(authorities.data);
    return code;
}

enum sb_status sb_https_set_keys(struct sb_https *https, const struct sb_keys *keys,
                                 struct sb_error *err)
{
    struct edition *edition = SB_NEW(struct edition);

    atomic_init(&edition->refs, 1);
    edition->keys = sb_keys_copy(keys);
    SB_ASSERT(gnutls_certificate_allocate_credentials(&edition->credentials) == 0);

    int code = load(edition->credentials, keys);
    if (code < 0) {
        drop_edition(edition);
        return sb_fail(err, SB_INVALID, "cannot serve with %s: %s", keys->chain_expiry.file,
                       gnutls_strerror(code));
    }

    pthread_mutex_lock(&https->lock);
    struct edition *old = https->current;
    https->current = edition;
    pthread_mutex_unlock(&https->lock);
    if (old)
        old->superseded = true;
    drop_edition(old);
    return SB_OK;
}

/* GnuTLS asks for a record's header and then for the rest, which would be two calls. */
static ssize_t pull(gnutls_transport_ptr_t arg, void *into, size_t len)
{
    struct sb_https_session *session = arg;
    struct sb_buf *ahead = &session->ahead;

    if (ahead->len == 0) {
        char more[READ_AHEAD];
        struct iovec parts[] = {{into, len}, {more, sizeof more}};
        ssize_t got = readv(session->fd, parts, SB_COUNT(parts));

        if (got <= (ssize_t)len)
            return got;
        sb_buf_add(ahead, more, (size_t)got - len);
        session->ahead_used = 0;
        return (ssize_t)len;
    }
    len = SB_MIN(len, ahead->len - session->ahead_used);
    memcpy(into, ahead->data + session->ahead_used, len);
    session->ahead_used += len;
    if (session->ahead_used == ahead->len)
        sb_buf_free(ahead);
    return (ssize_t)len;
}

static ssize_t push(gnutls_transport_ptr_t arg, const giovec_t *parts, int count)
{
    const struct sb_https_session *session = arg;
    const struct msghdr message = {.msg_iov = (giovec_t *)parts, .msg_iovlen = (size_t)count};

    return sendmsg(session->fd, &message, MSG_NOSIGNAL);
}

struct sb_https_session *sb_https_session_new(struct sb_https *https, int fd)
{
    const gnutls_datum_t protocols[] = {datum_of("http/1.1"), datum_of("http/1.0")};
    struct sb_https_session *session = SB_NEW(struct sb_https_session);
    gnutls_session_t gnutls = NULL;

    SB_ASSERT(gnutls_init(&gnutls, GNUTLS_SERVER | GNUTLS_NONBLOCK) == 0);
    *session = (struct sb_https_session){https, gnutls, take_current(https), fd};
    SB_ASSERT(gnutls_priority_set(gnutls, https->priorities) == 0 &&
              gnutls_alpn_set_protocols(gnutls, protocols, SB_COUNT(protocols), 0) == 0 &&
              gnutls_credentials_set(gnutls, GNUTLS_CRD_CERTIFICATE, session->shown->credentials) ==
                  0);
    gnutls_handshake_set_timeout(gnutls, 0); /* The caller keeps the time. */
    gnutls_transport_set_ptr(gnutls, session);
    gnutls_transport_set_pull_function(gnutls, pull);
    gnutls_transport_set_vec_push_function(gnutls, push);
    if (session->shown->keys->authorities)
        gnutls_certificate_server_set_request(gnutls, GNUTLS_CERT_REQUEST);
    return session;
}

void sb_https_session_free(struct sb_https_session *session)
{
    if (!session)
        return;
    gnutls_deinit(session->gnutls);
    sb_buf_free(&session->ahead);
    drop_edition(session->shown);
    drop_edition(session->judge);
    free(session);
}

static bool must_wait(ssize_t code)
{
    return code == GNUTLS_E_AGAIN || code == GNUTLS_E_INTERRUPTED;
}

enum sb_https_stage sb_https_session_shake(struct sb_https_session *session)
{
    int code = gnutls_handshake(session->gnutls);

    if (must_wait(code))
        return gnutls_record_get_direction(session->gnutls) ? SB_HTTPS_WRITING : SB_HTTPS_READING;
    return code == 0 ? SB_HTTPS_ESTABLISHED : SB_HTTPS_FAILED;
}

static ssize_t count_of(ssize_t code)
{
    return code > 0 ? code : must_wait(code) ? 0 : -1;
}

ssize_t sb_https_session_receive(struct sb_https_session *session, char *into, size_t len)
{
    return count_of(gnutls_record_recv(session->gnutls, into, len));
}

ssize_t sb_https_session_send(struct sb_https_session *session, struct sb_bytes bytes)
{
    return count_of(gnutls_record_send(session->gnutls, bytes.data, bytes.len));
}

bool sb_https_session_has_input(const struct sb_https_session *session)
{
    return session->ahead.len || gnutls_record_check_pending(session->gnutls);
}

void sb_https_session_end(struct sb_https_session *session)
{
    gnutls_bye(session->gnutls, GNUTLS_SHUT_WR);
}

/* Empty if any of it is unreadable. */
static STACK_OF(X509) * parse_chain(const gnutls_datum_t *shown, unsigned count)
{
    STACK_OF(X509) *chain = sk_X509_new_null();

    for (unsigned i = 0; i < count; i++) {
        const unsigned char *der = shown[i].data;
        X509 *certificate = d2i_X509(NULL, &der, shown[i].size);

        if (!certificate) {
            sk_X509_pop_free(chain, X509_free);
            return sk_X509_new_null();
        }
        SB_ASSERT(sk_X509_push(chain, certificate));
    }
    return chain;
}

/* Returns why not, or NULL. */
static const char *verify(struct sb_https_session *session, STACK_OF(X509) * chain)
{
    X509_STORE_CTX *check = X509_STORE_CTX_new();

    SB_ASSERT(check && X509_STORE_CTX_init(check, NULL, sk_X509_value(chain, 0), chain) &&
              X509_STORE_CTX_set_purpose(check, X509_PURPOSE_SSL_CLIENT));
    X509_STORE_CTX_set0_trusted_stack(check, session->judge->keys->authorities);
    X509_STORE_CTX_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check), SECURITY_LEVEL);

    bool good = X509_verify_cert(check) == 1;
    const char *why = good ? NULL : X509_verify_cert_error_string(X509_STORE_CTX_get_error(check));
    const STACK_OF(X509) *path = X509_STORE_CTX_get0_chain(check);

    for (int i = 0; good && i < sk_X509_num(path); i++)
        session->stands_until =
            SB_MIN(session->stands_until, sb_certificate_term(sk_X509_value(path, i)).until);
    X509_STORE_CTX_free(check);
    return why;
}

static enum sb_status judge(struct sb_https_session *session, STACK_OF(X509) * chain,
                            struct sb_error *err)
{
    const X509 *own = sk_X509_value(chain, 0);
    const char *why = own ? NULL : "it cannot be read";

    if (!why && sb_certificate_node(own, session->subject.name))
        why = "it is a node's, and so cannot be a principal's";
    if (!why)
        why = verify(session, chain);
    if (!why && !sb_certificate_name(own, session->subject.name))
        why = "its subject must have exactly one common name";
    if (!why)
        sb_certificate_fingerprint(own, session->subject.fingerprint);
    ERR_clear_error();
    return why ? sb_fail(err, SB_UNAUTHENTICATED, "the client certificate is refused: %s", why)
               : SB_OK;
}

enum sb_status sb_https_session_client(struct sb_https_session *session,
                                       const struct sb_subject **subject, struct sb_error *err)
{
    unsigned count = 0;
    const gnutls_datum_t *shown = gnutls_certificate_get_peers(session->gnutls, &count);

    if (!shown || count == 0)
        return sb_fail(err, SB_NOT_FOUND, "no client certificate");
    if (!session->judge || session->judge->superseded || sb_wall_time() >= session->stands_until) {
        STACK_OF(X509) *chain = parse_chain(shown, count);

        drop_edition(session->judge);
        session->judge = take_current(session->https);
        session->stands_until = INT64_MAX;
        session->verdict.status = judge(session, chain, &session->verdict);
        sk_X509_pop_free(chain, X509_free);
    }
    *subject = &session->subject;
    if (session->verdict.status != SB_OK)
        *err = session->verdict;
    return session->verdict.status;
}
