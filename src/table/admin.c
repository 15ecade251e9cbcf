#include "table/admin.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/audit.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "routing/access/token.h"
#include "routing/model/subchannel.h"

#define TOKEN_FILE "admin.token"

/* SB_NOT_FOUND unless the file holds one of this administrator's tokens. */
static enum sb_status check_file(const struct sb_entity *admin, const char *data,
                                 struct sb_error *err)
{
    char path[PATH_MAX], token[SB_TOKEN_TEXT];
    struct sb_buf contents = {0};

    snprintf(path, sizeof path, "%s/" TOKEN_FILE, data);

    enum sb_status status = sb_file_read(path, SB_KIB, &contents, err);
    bool valid = sb_text_copy(token, sizeof token, sb_text_trim(sb_buf_bytes(&contents))) &&
                 admin->principal.role != SB_ROLE_PLAIN && sb_token_matches(admin, token);

    sb_buf_free(&contents);
    if (status == SB_IO)
        return status;
    return valid ? SB_OK : SB_NOT_FOUND;
}

static bool file_is_empty(const char *data)
{
    char path[PATH_MAX];
    struct stat file;

    snprintf(path, sizeof path, "%s/" TOKEN_FILE, data);
    return stat(path, &file) == 0 && file.st_size == 0;
}

/* The first token is the likeliest to have been copied, so it is the second that goes. */
static void make_space(struct sb_tokens *tokens)
{
    if (tokens->count == SB_TOKENS_MAX)
        memmove(tokens->items + 1, tokens->items + 2,
                (--tokens->count - 1) * sizeof *tokens->items);
}

/* `old` may be NULL. */
static enum sb_status issue(const struct sb_entity *old, const char *data, bool child, bool adds,
                            struct sb_entity **out, struct sb_error *err)
{
    struct sb_entity *admin = old ? sb_entity_copy(old)
                                  : sb_entity_new(SB_PRINCIPAL, sb_random_id(&sb_system_random),
                                                  child ? SB_LOCAL_ADMIN : SB_ADMIN);
    char line[SB_TOKEN_TEXT];

    sb_received_free(admin->received);
    admin->received = NULL;
    admin->principal.role = child ? SB_ROLE_LOCAL : SB_ROLE_ADMINISTRATOR;
    if (adds)
        make_space(&admin->principal.tokens);
    else
        admin->principal.tokens.count = 0;
    sb_token_issue(admin, &sb_system_random, line);

    size_t len = strlen(line);
    line[len++] = '\n';
    if (sb_file_replace(data, TOKEN_FILE, (struct sb_bytes){line, len}, err) != SB_OK) {
        sb_entity_unref(admin);
        return err->status;
    }
    if (old && !adds)
        sb_log(SB_WARNING,
               "%s/" TOKEN_FILE " held no valid token; it has a new one, which replaces every "
               "earlier token of \"%s\"",
               data, admin->name);
    sb_audit_change(&(struct sb_audit_action){.who = SB_NODE_ITSELF, .action = "issue " TOKEN_FILE},
                    json_pack("{ss ss}", "entity", "principal", "name", admin->name));
    *out = admin;
    return SB_OK;
}

static enum sb_status provide(struct sb_table *table, const char *data, bool child, bool adds,
                              struct sb_entity **out, struct sb_error *err)
{
    const struct sb_entity *admin =
        sb_table_find(table, SB_PRINCIPAL, child ? SB_LOCAL_ADMIN : SB_ADMIN);
    enum sb_status status = admin ? check_file(admin, data, err) : SB_NOT_FOUND;

    *out = NULL;
    if (status == SB_NOT_FOUND)
        status = issue(admin, data, child, adds, out, err);
    sb_entity_unref(admin);
    return status;
}

enum sb_status sb_admin_renew(struct sb_table *table, const char *data, bool child,
                              struct sb_entity **out, struct sb_error *err)
{
    return provide(table, data, child, false, out, err);
}

enum sb_status sb_admin_share(struct sb_table *table, const char *data, bool child,
                              struct sb_entity **out, struct sb_error *err)
{
    return provide(table, data, child, !file_is_empty(data), out, err);
}
