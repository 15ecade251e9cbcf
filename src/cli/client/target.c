#include "cli/client/target.h"

#include <stdlib.h>
#include <unistd.h>

#include "api/url.h"
#include "base/text.h"
#include "node/identity.h"
#include "node/local.h"

/* NULL if it is unset or empty. */
static const char *from_environment(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] ? value : NULL;
}

static enum sb_status set_url(struct sb_target *target, const char *url, struct sb_error *err)
{
    return sb_url_read_node(url, &target->urls, err) == SB_OK
               ? SB_OK
               : sb_error_wrap(err, "bad node address");
}

static bool find_local(const struct sb_strings *urls, struct sb_local_node *out,
                       struct sb_error *err)
{
    for (size_t i = 0; i < urls->count; i++)
        if (sb_local_find(urls->items[i], out, err) == SB_OK &&
            (i + 1 == urls->count || access(out->token_file, F_OK) == 0)) /* A standby has none. */
            return true;
    return urls->count == 0 && sb_local_find(NULL, out, err) == SB_OK;
}

static struct sb_key_files choose_files(struct sb_key_files flags)
{
    if (!flags.cert) {
        flags.cert = from_environment("SIGNALBOX_TLS_CERT");
        flags.key = flags.key ? flags.key : from_environment("SIGNALBOX_TLS_KEY");
    }
    flags.ca = flags.ca ? flags.ca : from_environment("SIGNALBOX_TLS_CA");
    return flags;
}

static enum sb_status read_keys(struct sb_target *target, struct sb_target_flags flags,
                                struct sb_key_files files, struct sb_error *err)
{
    bool secure = sb_url_is_secure(target->urls.items[0]);

    if (files.key && !files.cert)
        return sb_fail(err, SB_INVALID, "a key needs its certificate: give --tls-cert");
    if (!secure && (files.cert || flags.tls.ca))
        return sb_fail(err, SB_INVALID, "certificates need a node's URL that starts with https://");
    return sb_keys_read(secure ? files : (struct sb_key_files){0}, &target->keys, err);
}

enum sb_status sb_target_find(struct sb_target_flags flags, struct sb_target *out,
                              struct sb_error *err)
{
    const char *url = flags.url ? flags.url : from_environment("SIGNALBOX_URL");
    const char *token =
        flags.token_file || flags.tls.cert ? NULL : from_environment("SIGNALBOX_TOKEN");
    const char *token_file = flags.token_file;
    struct sb_key_files files = choose_files(flags.tls);
    struct sb_local_node local;

    *out = (struct sb_target){0};
    if (url)
        SB_TRY(set_url(out, url, err));

    bool is_local = find_local(&out->urls, &local, err);
    if (!url)
        SB_TRY(is_local ? set_url(out, local.url, err) : err->status);
    if (is_local && out->urls.count == 1 && !flags.tls.ca && !(url && files.ca))
        memcpy(out->key_pin, local.key_pin, sizeof out->key_pin);
    if (!token && !token_file && !files.cert) {
        if (!is_local)
            return sb_fail(err, SB_UNAUTHENTICATED,
                           "no token for that node: give --token-file, or set SIGNALBOX_TOKEN");
        token_file = local.token_file;
    }
    if (token)
        SB_TRY(sb_token_text_read(sb_bytes_of(token), "SIGNALBOX_TOKEN", out->token,
                                  sizeof out->token, err));
    if (token_file)
        SB_TRY(sb_token_file_read(token_file, out->token, sizeof out->token, err));
    return read_keys(out, flags, files, err);
}

bool sb_target_renew_pin(struct sb_target *target)
{
    struct sb_local_node local;
    struct sb_error ignored;

    if (sb_local_find(target->urls.items[0], &local, &ignored) != SB_OK || !local.key_pin[0] ||
        strcmp(local.key_pin, target->key_pin) == 0)
        return false;
    memcpy(target->key_pin, local.key_pin, sizeof target->key_pin);
    return true;
}

void sb_target_free(struct sb_target *target)
{
    sb_strings_free(&target->urls);
    sb_keys_free(target->keys);
}
