#include "node/identity.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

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

enum sb_status sb_identity_read(const struct sb_settings *settings, struct sb_identity *out,
                                struct sb_error *err)
{
    const char *name = settings->name ? settings->name : SB_DEFAULT_NAME;

    if (settings->parent.count) {
        SB_TRY(sb_token_file_read(settings->token_file, out->token, sizeof out->token, err));
        name = sb_token_node(out->token);
        if (!name)
            return sb_fail(err, SB_INVALID,
                           "%s does not hold a node's token; \"signalbox node add NAME\" makes one",
                           settings->token_file);
        if (settings->name && strcmp(settings->name, name) != 0)
            return sb_fail(err, SB_INVALID, "%s holds the token of node \"%s\", and not of \"%s\"",
                           settings->token_file, name, settings->name);
    }
    sb_text_copy(out->name, sizeof out->name, sb_bytes_of(name));
    return SB_OK;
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
