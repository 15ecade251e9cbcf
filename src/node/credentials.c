#include "node/credentials.h"

#include <openssl/evp.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "net/tls/keys.h"
#include "node/folder.h"
#include "routing/model/field.h"

enum { FORMAT_VERSION = 1 };

#define FORM "{si ss ss ss ss sI sI ss ss so so ss so}"

static bool take(json_t *value, struct sb_credentials *out)
{
    const char *name = "", *key = "", *token = "", *next_token = "", *join_token = "",
               *certificate = "", *parent_name = "";
    json_t *hosts = NULL, *authorities = NULL, *parent_urls = NULL;
    json_int_t renewed_at = 0, lifetime = 0;
    int version = 0;

    if (json_unpack(value, FORM, "version", &version, "name", &name, "key", &key, "token", &token,
                    "next_token", &next_token, "renewed_at", &renewed_at, "lifetime", &lifetime,
                    "join_token", &join_token, "certificate", &certificate, "hosts", &hosts,
                    "authorities", &authorities, "parent_name", &parent_name, "parent_urls",
                    &parent_urls) != 0)
        return false;
    out->key = sb_key_of_pem(key);
    out->renewed_at = renewed_at;
    out->lifetime = (uint64_t)lifetime;
    out->certificate = certificate[0] ? sb_strdup(certificate) : NULL;
    out->hosts = sb_strings_from_json(hosts, NULL);
    out->authorities = sb_strings_from_json(authorities, NULL);
    out->parent_urls = sb_strings_from_json(parent_urls, NULL);
    return version == FORMAT_VERSION && out->key && (!token[0] || sb_token_node(token)) &&
           sb_text_copy(out->name, sizeof out->name, sb_bytes_of(name)) &&
           sb_text_copy(out->token, sizeof out->token, sb_bytes_of(token)) &&
           sb_text_copy(out->next_token, sizeof out->next_token, sb_bytes_of(next_token)) &&
           sb_text_copy(out->join_token, sizeof out->join_token, sb_bytes_of(join_token)) &&
           sb_text_copy(out->parent_name, sizeof out->parent_name, sb_bytes_of(parent_name));
}

enum sb_status sb_credentials_load(const char *data, struct sb_credentials *out,
                                   struct sb_error *err)
{
    struct sb_buf text = {0};
    char path[PATH_MAX];
    enum sb_status status =
        sb_file_read(sb_folder_path(path, data, SB_CREDENTIALS_FILE), SB_MIB, &text, err);
    json_t *value = status == SB_OK ? json_loads(sb_buf_text(&text), 0, NULL) : NULL;

    if (status == SB_OK && !take(value, out))
        status = sb_fail(err, SB_CORRUPT,
                         "%s is damaged, or from a newer version; copy it from a backup, or delete "
                         "it and start the node with the token from \"signalbox node rotate\"",
                         path);
    json_decref(value);
    sb_buf_free(&text);
    return status;
}

enum sb_status sb_credentials_store(const char *data, const struct sb_credentials *credentials,
                                    struct sb_error *err)
{
    char *key = sb_pem_of_key(credentials->key);
    json_t *value = json_pack(
        FORM, "version", FORMAT_VERSION, "name", credentials->name, "key", key, "token",
        credentials->token, "next_token", credentials->next_token, "renewed_at",
        (json_int_t)credentials->renewed_at, "lifetime", (json_int_t)credentials->lifetime,
        "join_token", credentials->join_token, "certificate",
        credentials->certificate ? credentials->certificate : "", "hosts",
        sb_strings_to_json(&credentials->hosts), "authorities",
        sb_strings_to_json(&credentials->authorities), "parent_name", credentials->parent_name,
        "parent_urls", sb_strings_to_json(&credentials->parent_urls));
    char *text = json_dumps(value, JSON_INDENT(1));
    enum sb_status status = text
                                ? sb_file_replace(data, SB_CREDENTIALS_FILE, sb_bytes_of(text), err)
                                : sb_fail(err, SB_INVALID, "a host or a URL is not UTF-8");

    free(text);
    free(key);
    json_decref(value);
    return status;
}

/* A node must be able to start on a full disk, so a file that is right is left alone. */
enum sb_status sb_credentials_export(const char *data, const struct sb_credentials *credentials,
                                     struct sb_error *err)
{
    if (!credentials->certificate)
        return SB_OK;

    struct sb_buf pem = {0}, old = {0};
    char *key = sb_pem_of_key(credentials->key), path[PATH_MAX];
    struct sb_error missing;
    enum sb_status status = SB_OK;

    sb_buf_printf(&pem, "%s%s", credentials->certificate, key);
    sb_file_read(sb_folder_path(path, data, SB_CERTIFICATE_FILE), SB_MIB, &old, &missing);
    if (!sb_text_equals(sb_buf_bytes(&old), sb_buf_text(&pem)))
        status = sb_file_replace(data, SB_CERTIFICATE_FILE, sb_buf_bytes(&pem), err);
    sb_buf_free(&pem);
    sb_buf_free(&old);
    free(key);
    return status;
}

struct sb_credentials sb_credentials_copy(const struct sb_credentials *credentials)
{
    struct sb_credentials copy = *credentials;

    SB_ASSERT(EVP_PKEY_up_ref(copy.key));
    copy.certificate = copy.certificate ? sb_strdup(copy.certificate) : NULL;
    copy.hosts = sb_strings_copy(&credentials->hosts);
    copy.authorities = sb_strings_copy(&credentials->authorities);
    copy.parent_urls = sb_strings_copy(&credentials->parent_urls);
    return copy;
}

void sb_credentials_free(struct sb_credentials *credentials)
{
    EVP_PKEY_free(credentials->key);
    free(credentials->certificate);
    sb_strings_free(&credentials->hosts);
    sb_strings_free(&credentials->authorities);
    sb_strings_free(&credentials->parent_urls);
    *credentials = (struct sb_credentials){0};
}
