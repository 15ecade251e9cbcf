/* joining.c - starts a node whose token file holds a join token, and gives each renewed token and
 * certificate to the parts of the running node.
 *
 * A node that has never joined has no token, so it waits for its parent before it serves anything.
 * Any later start uses the stored credentials, and needs no parent.
 */
#include "base/text.h"
#include "node/folder.h"
#include "node/sd_notify.h"
#include "node/state.h"

static void install_trust(struct sb_daemon *node)
{
    struct sb_strings authorities = {0};
    const char *parent = sb_renewer_trust(node->renewer, &authorities);

    sb_keyring_pin_parent(node->keyring, parent, &authorities);
    sb_strings_free(&authorities);
}

static const char *choose_parent(void *arg, unsigned turn, struct sb_dial *dial)
{
    struct sb_daemon *node = arg;
    const struct sb_strings *urls = &node->settings.parent;

    if (node->routes.tree)
        return sb_tree_way_up(node->routes.tree, turn, dial);
    *dial = sb_keyring_parent_dial(node->keyring);
    return urls->items[turn % urls->count];
}

static void on_changed(void *arg)
{
    struct sb_daemon *node = arg;
    const char *token = sb_renewer_credentials(node->renewer)->token;

    if (!node->routes.tree) {
        sb_node_stop_loop(node);
        return;
    }
    if (sb_token_principal(token) != sb_token_principal(node->identity.token)) {
        sb_log(SB_WARNING, "the root has added this node afresh, so it starts again");
        sb_node_restart(node);
        return;
    }
    install_trust(node);
    if (strcmp(node->identity.token, token) != 0) {
        sb_text_copy(node->identity.token, sizeof node->identity.token, sb_bytes_of(token));
        sb_tree_on_new_token(node->routes.tree);
    }
    if (!node->settings.tls.cert) {
        sb_listeners_reload(node->listeners);
        sb_keyring_reload(node->keyring);
    }
}

static void on_failed(void *arg, const struct sb_error *why, bool is_final)
{
    struct sb_daemon *node = arg;

    if (node->routes.tree)
        return;
    if (!is_final) {
        sb_sd_notify("EXTEND_TIMEOUT_USEC=120000000");
        return;
    }
    node->failure = *why;
    sb_error_wrap(&node->failure, "cannot join the tree");
    sb_node_stop_loop(node);
}

/* A folder that would be refused must not cost the join token a use. */
static enum sb_status wait_for_token(struct sb_daemon *node)
{
    struct sb_live_setup live = sb_node_live_setup(node);

    SB_TRY(sb_live_check_folder(&live, &node->failure));
    node->failure.status = SB_OK;
    node->routes.standing_by = true;
    sb_renewer_start(node->renewer);
    sb_loop_run(node->control);
    sb_renewer_stop(node->renewer);
    node->routes.standing_by = false;
    install_trust(node);
    return node->failure.status;
}

enum sb_status sb_node_join(struct sb_daemon *node)
{
    struct sb_error *err = &node->failure;
    const struct sb_renewer_setup setup = {
        node->control, &node->settings, node->identity.name, &node->identity.join_token,
        choose_parent, on_changed,      on_failed,           node};

    if (node->settings.failover)
        return sb_fail(err, SB_INVALID,
                       "the processes of a node that fails over share one token, so give them that "
                       "of \"signalbox node add\", and not a join token");
    if (node->identity.join_token.authorities.count &&
        !sb_settings_have_secure_parent(&node->settings) && !node->settings.tls.allow_plaintext)
        return sb_fail(err, SB_INVALID,
                       "the join token is for a tree with TLS, so the parent must be https://, "
                       "unless this node has allow-plaintext");
    SB_TRY(sb_renewer_open(&setup, &node->renewer, err));
    install_trust(node);

    const struct sb_credentials *credentials = sb_renewer_credentials(node->renewer);
    if (!credentials->token[0])
        SB_TRY(wait_for_token(node));
    memcpy(node->identity.token, credentials->token, sizeof node->identity.token);
    if (!credentials->certificate || node->settings.tls.cert || node->settings.tls.allow_plaintext)
        return SB_OK;

    char path[PATH_MAX];
    return sb_keyring_use_issued(
        node->keyring, sb_folder_path(path, node->settings.data, SB_CERTIFICATE_FILE), err);
}
