#include "net/tls/keys.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#define FILE_MAX SB_MIB

/* NULL on failure. */
static BIO *open_text(const char *file, struct sb_error *err)
{
    struct sb_buf text = {0};
    BIO *bio = NULL;

    if (sb_file_read_text(file, FILE_MAX, &text, err) == SB_OK) {
        bio = BIO_new(BIO_s_mem());
        SB_ASSERT(bio && BIO_write(bio, sb_buf_text(&text), (int)text.len) == (int)text.len);
        BIO_set_mem_eof_return(bio, 0);
    } else if (err->status == SB_NOT_FOUND) { /* Our caller names the file. */
        sb_error_set(err, SB_NOT_FOUND, "%s", strerrordesc_np(ENOENT));
    }
    sb_buf_free(&text);
    ERR_clear_error();
    return bio;
}

/* Or OpenSSL would ask at the terminal. */
static int no_password(char *out, int size, int writing, void *arg)
{
    return -1;
}

static enum sb_status read_certificates(const char *file, STACK_OF(X509) * *out,
                                        struct sb_error *err)
{
    BIO *text = open_text(file, err);

    if (!text)
        return err->status;
    *out = sk_X509_new_null();
    for (X509 *next; (next = PEM_read_bio_X509(text, NULL, no_password, NULL));)
        SB_ASSERT(sk_X509_push(*out, next));
    BIO_free(text);

    bool ended = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    const char *reason = sb_openssl_reason();
    if (!ended)
        return sb_fail(err, SB_INVALID, "%s", reason);
    return sk_X509_num(*out) > 0 ? SB_OK : sb_fail(err, SB_INVALID, "it holds none");
}

static enum sb_status read_key(const char *file, struct sb_keys *keys, struct sb_error *err)
{
    BIO *text = open_text(file, err);

    if (!text)
        return err->status;
    keys->key = PEM_read_bio_PrivateKey(text, NULL, no_password, NULL);
    BIO_free(text);

    bool matches = keys->key && X509_check_private_key(keys->own, keys->key) == 1;
    ERR_clear_error();
    if (!keys->key)
        return sb_fail(err, SB_INVALID, "it holds none");
    return matches ? SB_OK : sb_fail(err, SB_INVALID, "it is the key of another certificate");
}

static struct sb_expiry first_to_end(const char *file, const STACK_OF(X509) * certificates)
{
    struct sb_expiry expiry = {.file = sb_strdup(file), .term.until = INT64_MAX};

    for (int i = 0; i < sk_X509_num(certificates); i++) {
        const X509 *certificate = sk_X509_value(certificates, i);
        struct sb_term term = sb_certificate_term(certificate);

        if (term.until < expiry.term.until) {
            expiry.term = term;
            sb_certificate_name(certificate, expiry.name);
        }
    }
    return expiry;
}

static X509 *last_of(const STACK_OF(X509) * chain)
{
    return sk_X509_value(chain, sk_X509_num(chain) - 1);
}

/* A child that knows only the root's fingerprint needs to be sent the root itself. */
static void add_root(struct sb_keys *keys)
{
    for (int i = 0; i < sk_X509_num(keys->authorities) && !sb_keys_root(keys); i++) {
        X509 *authority = sk_X509_value(keys->authorities, i), *last = last_of(keys->chain);

        if (X509_self_signed(authority, 0) == 1 &&
            X509_check_issued(authority, last) == X509_V_OK &&
            X509_verify(last, X509_get0_pubkey(authority)) == 1)
            SB_ASSERT(X509_add_cert(keys->chain, authority, X509_ADD_FLAG_UP_REF));
    }
    ERR_clear_error();
}

static enum sb_status read_files(struct sb_key_files files, struct sb_keys *keys,
                                 struct sb_error *err)
{
    const char *key = files.key ? files.key : files.cert;

    if (files.cert) {
        if (read_certificates(files.cert, &keys->chain, err) != SB_OK)
            return sb_error_wrap(err, "cannot use %s as a PEM certificate", files.cert);
        keys->own = sk_X509_value(keys->chain, 0);
        keys->chain_expiry = first_to_end(files.cert, keys->chain);
        if (read_key(key, keys, err) != SB_OK)
            return sb_error_wrap(err, "cannot use %s as the unencrypted PEM key of %s", key,
                                 files.cert);
    }
    if (files.ca) {
        if (read_certificates(files.ca, &keys->authorities, err) != SB_OK)
            return sb_error_wrap(err, "cannot use %s as PEM authorities", files.ca);
        keys->authorities_expiry = first_to_end(files.ca, keys->authorities);
    }
    if (files.cert)
        add_root(keys);
    return SB_OK;
}

enum sb_status sb_keys_read(struct sb_key_files files, struct sb_keys **out, struct sb_error *err)
{
    *out = SB_NEW(struct sb_keys);
    if (read_files(files, *out, err) == SB_OK)
        return SB_OK;
    sb_keys_free(*out);
    *out = NULL;
    return err->status = SB_INVALID;
}

EVP_PKEY *sb_key_of_pem(const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, no_password, NULL);

    BIO_free(text);
    ERR_clear_error();
    return key;
}

struct sb_keys *sb_keys_of_authority(const char *pem)
{
    struct sb_keys *keys = SB_NEW(struct sb_keys);
    BIO *text = BIO_new_mem_buf(pem, -1);

    keys->own = PEM_read_bio_X509(text, NULL, no_password, NULL);
    BIO_free(text);
    keys->key = sb_key_of_pem(pem);
    keys->chain = sk_X509_new_null();
    SB_ASSERT(keys->chain && (!keys->own || sk_X509_push(keys->chain, keys->own)));
    keys->chain_expiry = first_to_end("the root's own authority", keys->chain);
    if (keys->own && keys->key)
        return keys;
    sb_keys_free(keys);
    return NULL;
}

struct sb_keys *sb_keys_copy(const struct sb_keys *keys)
{
    struct sb_keys *copy = SB_NEW(struct sb_keys);

    *copy = *keys;
    if (keys->chain) {
        copy->chain = X509_chain_up_ref(keys->chain);
        copy->chain_expiry.file = sb_strdup(keys->chain_expiry.file);
        SB_ASSERT(copy->chain && EVP_PKEY_up_ref(keys->key));
    }
    if (keys->authorities) {
        copy->authorities = X509_chain_up_ref(keys->authorities);
        copy->authorities_expiry.file = sb_strdup(keys->authorities_expiry.file);
        SB_ASSERT(copy->authorities);
    }
    return copy;
}

void sb_keys_free(struct sb_keys *keys)
{
    if (!keys)
        return;
    sk_X509_pop_free(keys->chain, X509_free);
    sk_X509_pop_free(keys->authorities, X509_free);
    EVP_PKEY_free(keys->key);
    free(keys->chain_expiry.file);
    free(keys->authorities_expiry.file);
    free(keys);
}

enum sb_status sb_keys_check_current(const struct sb_keys *keys, int64_t now, struct sb_error *err)
{
    char time[SB_TIME_TEXT];

    for (int i = 0; i < sk_X509_num(keys->chain); i++) {
        struct sb_term term = sb_certificate_term(sk_X509_value(keys->chain, i));

        if (now >= term.until)
            return sb_fail(err, SB_INVALID, "%s expired at %s", keys->chain_expiry.file,
                           sb_time_format(term.until, time));
        if (now < term.from)
            return sb_fail(err, SB_INVALID, "%s is not valid before %s", keys->chain_expiry.file,
                           sb_time_format(term.from, time));
    }
    return SB_OK;
}

const X509 *sb_keys_root(const struct sb_keys *keys)
{
    return keys->chain && X509_self_signed(last_of(keys->chain), 0) == 1 ? last_of(keys->chain)
                                                                         : NULL;
}

void sb_keys_cut_after_root(struct sb_keys *keys)
{
    char *file = keys->chain_expiry.file;
    int kept = 1;

    while (kept < sk_X509_num(keys->chain) &&
           X509_self_signed(sk_X509_value(keys->chain, kept - 1), 0) != 1)
        kept++;
    while (sk_X509_num(keys->chain) > kept)
        X509_free(sk_X509_pop(keys->chain));
    keys->chain_expiry = first_to_end(file, keys->chain);
    free(file);
}

void sb_keys_visit(const struct sb_keys *keys, sb_expiry_visitor *visit, void *arg)
{
    if (keys && keys->chain)
        visit(arg, &keys->chain_expiry);
    if (keys && keys->authorities)
        visit(arg, &keys->authorities_expiry);
}

/* Frees the BIO. */
static char *take_text(BIO *bio)
{
    char *data = NULL;
    size_t len = (size_t)BIO_get_mem_data(bio, &data);
    char *text = sb_strndup(data, len);

    BIO_free(bio);
    return text;
}

char *sb_pem_of_certificates(const STACK_OF(X509) * certificates)
{
    if (!certificates)
        return NULL;

    BIO *bio = BIO_new(BIO_s_mem());
    for (int i = 0; i < sk_X509_num(certificates); i++)
        SB_ASSERT(PEM_write_bio_X509(bio, sk_X509_value(certificates, i)));
    return take_text(bio);
}

char *sb_pem_of_key(const EVP_PKEY *key)
{
    if (!key)
        return NULL;

    BIO *bio = BIO_new(BIO_s_mem());
    SB_ASSERT(PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL));
    return take_text(bio);
}
