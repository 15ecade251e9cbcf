#include "node/identity.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "node/credentials.h"
#include "node/folder.h"

enum { TOKEN_FILE_MAX = 4096 };

/* The token goes into a header, so it must be one word. */
enum sb_status sb_token_text_read(struct sb_bytes text, const char *source, char *token,
                                  size_t size, struct sb_error *err)
{
    struct sb_bytes word = sb_text_trim(sb_text_skip_bom(text));
    bool plain = sb_text_copy(token, size, word) && word.len > 0;

    for (size_t i = 0; plain && i < word.len; i++)
        plain = word.data[i] > ' ' && word.data[i] <= '~';
    return plain ? SB_OK
                 : sb_fail(err, SB_INVALID, "%s must hold one token and nothing else", source);
}

enum sb_status sb_token_file_read(const char *file, char *token, size_t size, struct sb_error *err)
{
    struct sb_buf text = {0};
    enum sb_status status = sb_file_read_text(file, TOKEN_FILE_MAX, &text, err);

    if (status == SB_OK)
        status = sb_token_text_read(sb_buf_bytes(&text), file, token, size, err);
    sb_buf_free(&text);
    return status;
}

bool sb_identity_uses_join_token(const struct sb_settings *settings)
{
    char text[SB_JOIN_TOKEN_TEXT];
    struct sb_error err;

    if (!settings->parent.count || !settings->token_file)
        return false;
    if (sb_token_file_read(settings->token_file, text, sizeof text, &err) == SB_OK)
        return sb_is_join_token(text);
    return err.status == SB_NOT_FOUND && sb_folder_has(settings->data, SB_CREDENTIALS_FILE);
}

/* `in_token` is NULL if the token does not name a node. */
static enum sb_status set_name(const struct sb_settings *settings, const char *in_token,
                               struct sb_identity *out, struct sb_error *err)
{
    if (in_token && settings->name && strcmp(settings->name, in_token) != 0)
        return sb_fail(err, SB_INVALID, "%s holds the token of node \"%s\", and not of \"%s\"",
                       settings->token_file, in_token, settings->name);
    if (in_token || settings->name)
        sb_text_copy(out->name, sizeof out->name,
                     sb_bytes_of(in_token ? in_token : settings->name));
    return SB_OK;
}

static enum sb_status read_join_token(const struct sb_settings *settings, struct sb_identity *out,
                                      struct sb_error *err)
{
    char text[SB_JOIN_TOKEN_TEXT];
    struct sb_credentials stored = {0};
    struct sb_error missing;

    if (sb_token_file_read(settings->token_file, text, sizeof text, &missing) == SB_OK &&
        sb_join_token_read(text, &out->join_token, err) != SB_OK)
        return sb_error_wrap(err, "%s", settings->token_file);
    SB_TRY(set_name(settings, sb_token_node(out->join_token.token), out, err));
    if (!out->name[0] && sb_credentials_load(settings->data, &stored, &missing) == SB_OK)
        memcpy(out->name, stored.name, sizeof out->name);
    sb_credentials_free(&stored);
    if (!out->name[0])
        return sb_fail(err, SB_INVALID, "%s holds a join token, so give the node a --name",
                       settings->token_file);
    return SB_OK;
}

enum sb_status sb_identity_read(const struct sb_settings *settings, struct sb_identity *out,
                                struct sb_error *err)
{
    if (!settings->parent.count)
        return set_name(settings, settings->name ? NULL : SB_DEFAULT_NAME, out, err);
    out->uses_join_token = sb_identity_uses_join_token(settings);
    if (out->uses_join_token)
        return read_join_token(settings, out, err);
    SB_TRY(sb_token_file_read(settings->token_file, out->token, sizeof out->token, err));
    if (!sb_token_node(out->token))
        return sb_fail(err, SB_INVALID,
                       "%s does not hold a node's token; \"signalbox node add NAME\" makes one",
                       settings->token_file);
    return set_name(settings, sb_token_node(out->token), out, err);
}

void sb_identity_set_url(struct sb_identity *identity, const char *listening,
                         const struct sb_keys *keys)
{
    const char *start = strstr(listening, "//") + strlen("//"), *port = strrchr(listening, ':');
    size_t brackets = start[0] == '[';
    char host[SB_SUBJECT_TEXT], machine[SB_SUBJECT_TEXT] = "";

    sb_text_copy(host, sizeof host,
                 (struct sb_bytes){start + brackets, (size_t)(port - start) - 2 * brackets});
    if ((strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0) &&
        gethostname(machine, sizeof machine - 1) == 0)
        memcpy(host, machine, sizeof host);
    if (keys)
        sb_certificate_host(keys->own, host);
    snprintf(identity->url, sizeof identity->url, strchr(host, ':') ? "%.*s[%s]%s" : "%.*s%s%s",
             (int)(start - listening), listening, host, port);
}
