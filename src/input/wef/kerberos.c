#include "input/wef/kerberos.h"

#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/random.h"

struct sb_keytab {
    pthread_mutex_t lock;
    gss_cred_id_t credential;
};

struct sb_kerberos_context {
    gss_ctx_id_t gss;
};

/* Puts GSSAPI's words for a failure in err. */
static void explain(OM_uint32 major, OM_uint32 minor, struct sb_error *err)
{
    bool has_detail = GSS_ROUTINE_ERROR(major) == GSS_S_FAILURE && minor;
    gss_buffer_desc text = {0};
    OM_uint32 ignored = 0, position = 0;

    gss_display_status(&ignored, has_detail ? minor : major,
                       has_detail ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, GSS_C_NO_OID, &position,
                       &text);
    sb_error_set(err, SB_UNAUTHENTICATED, "Kerberos: %.*s", (int)text.length,
                 text.value ? (const char *)text.value : "");
    gss_release_buffer(&ignored, &text);
}

/* The keytab */

/* Windows asks for the service HTTP, and falls back on HOST. */
static void note_host(const krb5_principal_data *principal, struct sb_buf *host)
{
    const krb5_data *parts = principal->data;

    if (principal->length != 2 ||
        (host->len && (parts[0].length != 4 || strncasecmp(parts[0].data, "HTTP", 4) != 0)))
        return;

    /* A keytab often has the short name too. */
    if (host->len && !memchr(parts[1].data, '.', parts[1].length))
        return;
    host->len = 0;
    sb_buf_add(host, parts[1].data, parts[1].length);
}

static krb5_error_code copy_keys(krb5_context library, const char *from_name, krb5_keytab to,
                                 struct sb_buf *host)
{
    krb5_keytab from = NULL;
    krb5_kt_cursor cursor = NULL;
    krb5_keytab_entry entry;
    krb5_error_code code = krb5_kt_resolve(library, from_name, &from);

    if (code)
        return code;
    if ((code = krb5_kt_start_seq_get(library, from, &cursor)) == 0) {
        while (!code && (code = krb5_kt_next_entry(library, from, &entry, &cursor)) == 0) {
            note_host(entry.principal, host);
            code = krb5_kt_add_entry(library, to, &entry);
            krb5_free_keytab_entry_contents(library, &entry);
        }
        krb5_kt_end_seq_get(library, from, &cursor);
    }
    krb5_kt_close(library, from);
    return code == KRB5_KT_END ? 0 : code;
}

/* For any principal in the keytab, by Kerberos itself or inside SPNEGO, and by nothing else. */
static enum sb_status acquire(const char *keytab_name, gss_cred_id_t *credential,
                              struct sb_error *err)
{
    gss_OID_desc mechanisms[] = {*gss_mech_krb5, {6, (void *)"\x2b\x06\x01\x05\x05\x02"}};
    gss_OID_set_desc with_spnego = {2, mechanisms}, kerberos_alone = {1, mechanisms};
    gss_key_value_element_desc elements[] = {{"keytab", keytab_name}, {"rcache", "none:"}};
    gss_key_value_set_desc store = {SB_COUNT(elements), elements};
    OM_uint32 minor = 0;
    OM_uint32 major = gss_acquire_cred_from(&minor, GSS_C_NO_NAME, GSS_C_INDEFINITE, &with_spnego,
                                            GSS_C_ACCEPT, &store, credential, NULL, NULL);

    if (major == GSS_S_COMPLETE)
        major = gss_set_neg_mechs(&minor, *credential, &kerberos_alone);
    if (major == GSS_S_COMPLETE)
        return SB_OK;
    explain(major, minor, err);
    gss_release_cred(&minor, credential);
    return err->status = SB_INVALID;
}

/* A keytab in memory lasts until its last user closes it, and the credential is one of them. */
static enum sb_status read_credential(const char *file, gss_cred_id_t *credential,
                                      struct sb_buf *host, struct sb_error *err)
{
    krb5_context library = NULL;
    krb5_keytab copy = NULL;
    struct sb_buf file_name = {0};
    char copy_name[64];

    sb_buf_printf(&file_name, "FILE:%s", file);
    snprintf(copy_name, sizeof copy_name, "MEMORY:%" PRIx64, sb_random_id(&sb_system_random));

    krb5_error_code code = krb5_init_context(&library);
    if (!code)
        code = krb5_kt_resolve(library, copy_name, &copy);
    if (!code)
        code = copy_keys(library, sb_buf_text(&file_name), copy, host);

    enum sb_status status = code ? SB_INVALID : acquire(copy_name, credential, err);
    if (code) {
        const char *why = krb5_get_error_message(library, code);

        sb_error_set(err, SB_INVALID, "%s", why);
        krb5_free_error_message(library, why);
    }
    if (copy)
        krb5_kt_close(library, copy);
    krb5_free_context(library);
    sb_buf_free(&file_name);
    return status;
}

enum sb_status sb_keytab_load(struct sb_keytab **keytab, const char *file, struct sb_buf *host,
                              struct sb_error *err)
{
    gss_cred_id_t credential = GSS_C_NO_CREDENTIAL;
    struct sb_buf found = {0};
    OM_uint32 minor = 0;

    if (read_credential(file, &credential, &found, err) != SB_OK) {
        sb_buf_free(&found);
        return sb_error_wrap(err, "cannot use the keytab %s", file);
    }
    sb_buf_free(host);
    *host = found;
    if (!*keytab) {
        *keytab = SB_NEW(struct sb_keytab);
        pthread_mutex_init(&(*keytab)->lock, NULL);
    }
    pthread_mutex_lock(&(*keytab)->lock);
    gss_release_cred(&minor, &(*keytab)->credential);
    (*keytab)->credential = credential;
    pthread_mutex_unlock(&(*keytab)->lock);
    return SB_OK;
}

void sb_keytab_free(struct sb_keytab *keytab)
{
    OM_uint32 minor = 0;

    if (!keytab)
        return;
    gss_release_cred(&minor, &keytab->credential);
    pthread_mutex_destroy(&keytab->lock);
    free(keytab);
}

/* A connection */

/* Appends what the library has allocated, and frees that. */
static void take_buffer(struct sb_buf *out, gss_buffer_desc *buffer)
{
    OM_uint32 minor = 0;

    sb_buf_add(out, buffer->value, buffer->length);
    gss_release_buffer(&minor, buffer);
}

enum sb_status sb_kerberos_accept(struct sb_keytab *keytab, struct sb_kerberos_context **context,
                                  struct sb_bytes token, struct sb_buf *reply,
                                  struct sb_buf *client, struct sb_error *err)
{
    gss_buffer_desc in = {token.len, (void *)token.data}, out = {0}, shown = {0};
    gss_name_t name = GSS_C_NO_NAME;
    OM_uint32 minor = 0, flags = 0, ignored = 0;

    if (!*context)
        *context = SB_NEW(struct sb_kerberos_context);
    pthread_mutex_lock(&keytab->lock);

    OM_uint32 major =
        gss_accept_sec_context(&minor, &(*context)->gss, keytab->credential, &in,
                               GSS_C_NO_CHANNEL_BINDINGS, &name, NULL, &out, &flags, NULL, NULL);
    pthread_mutex_unlock(&keytab->lock);
    take_buffer(reply, &out);
    if (major == GSS_S_COMPLETE)
        major = gss_display_name(&minor, name, &shown, NULL);
    gss_release_name(&ignored, &name);
    take_buffer(client, &shown);
    if (GSS_ERROR(major)) {
        explain(major, minor, err);
        return SB_UNAUTHENTICATED;
    }
    if (flags & GSS_C_ANON_FLAG)
        return sb_fail(err, SB_UNAUTHENTICATED, "Kerberos: the ticket is anonymous");
    return SB_OK;
}

void sb_kerberos_context_free(struct sb_kerberos_context *context)
{
    OM_uint32 minor = 0;

    if (context)
        gss_delete_sec_context(&minor, &context->gss, GSS_C_NO_BUFFER);
    free(context);
}

/* RFC 4121, 4.2.6.2: the identifier of a wrap token, and the flag AcceptorSubkey. */
static bool uses_key_of_connection(struct sb_bytes header)
{
    return header.len > 2 && header.data[0] == 5 && header.data[1] == 4 && header.data[2] & 4;
}

enum sb_status sb_kerberos_unseal(struct sb_kerberos_context *context, struct sb_sealed sealed,
                                  struct sb_buf *message, struct sb_error *err)
{
    char header[SB_SEALED_HEADER_MAX];
    OM_uint32 minor = 0;
    int was_encrypted = 0;

    if (!uses_key_of_connection(sealed.header))
        return sb_fail(err, SB_UNAUTHENTICATED,
                       "Kerberos: the message is not sealed with a key of its connection; allow "
                       "AES for the service's account, and not only RC4");
    SB_ASSERT(sealed.header.len <= sizeof header);
    memcpy(header, sealed.header.data, sealed.header.len);
    sb_buf_add(message, sealed.data.data, sealed.data.len);

    gss_iov_buffer_desc parts[] = {{GSS_IOV_BUFFER_TYPE_HEADER, {sealed.header.len, header}},
                                   {GSS_IOV_BUFFER_TYPE_DATA, {message->len, message->data}}};
    OM_uint32 major =
        gss_unwrap_iov(&minor, context->gss, &was_encrypted, NULL, parts, SB_COUNT(parts));
    if (major != GSS_S_COMPLETE) {
        explain(major, minor, err);
        return SB_UNAUTHENTICATED;
    }
    if (!was_encrypted)
        return sb_fail(err, SB_UNAUTHENTICATED, "Kerberos: the message is signed, but not sealed");
    return SB_OK;
}

enum sb_status sb_kerberos_seal(struct sb_kerberos_context *context, struct sb_buf *message,
                                struct sb_buf *header, struct sb_error *err)
{
    /* Given no buffer for a trailer, the library puts it in the header, where Windows wants it. */
    gss_iov_buffer_desc parts[] = {{GSS_IOV_BUFFER_TYPE_HEADER | GSS_IOV_BUFFER_FLAG_ALLOCATE},
                                   {GSS_IOV_BUFFER_TYPE_DATA, {message->len, message->data}}};
    OM_uint32 minor = 0;
    OM_uint32 major =
        gss_wrap_iov(&minor, context->gss, 1, GSS_C_QOP_DEFAULT, NULL, parts, SB_COUNT(parts));

    if (major != GSS_S_COMPLETE) {
        explain(major, minor, err);
        return SB_UNAUTHENTICATED;
    }
    take_buffer(header, &parts[0].buffer);
    return SB_OK;
}
