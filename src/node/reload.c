/* reload.c - reads the settings and certificates again on SIGHUP. Bad settings change nothing. */
#include "api/oidc/sign_on.h"
#include "base/audit.h"
#include "node/process.h"
#include "node/settings_reader.h"
#include "node/state.h"
#include "routing/model/subchannel.h"

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static json_t *settings_in_force(struct sb_daemon *node)
{
    struct sb_live_values values = sb_settings_applier_values(&node->applier);
    struct sb_strings settings = {0};
    json_t *list = json_array();

    values.list(values.arg, &settings);
    for (size_t i = 0; i < settings.count; i++)
        json_array_append_new(list, json_string(settings.items[i]));
    sb_strings_free(&settings);
    sb_sign_on_list_settings(node->routes.api, list);
    return list;
}

/* Frees the list. */
static void log_errors(struct sb_strings *errors)
{
    for (size_t i = 0; i < errors->count; i++)
        sb_log(SB_ERROR, "settings not reloaded: %s", errors->items[i]);
    sb_strings_free(errors);
}

static void reload(struct sb_daemon *node)
{
    struct sb_settings *old = &node->settings, new;
    struct sb_strings errors = {0};
    struct sb_error err;

    if (sb_settings_read(node->argc, node->argv, &new, &errors) == SB_SETTINGS_OK &&
        (sb_oidc_settings_load(&new.oidc, &err) != SB_OK ||
         sb_settings_applier_set_own(&node->applier, &new.live, &err) != SB_OK))
        sb_strings_add(&errors, err.text);
    if (errors.count == 0) {
        sb_api_set_oidc(node->routes.api, &new.oidc);
        sb_log(SB_INFO, "settings reloaded");
    }
    if (errors.count == 0 &&
        (!same_text(old->data, new.data) || !same_text(old->listen, new.listen) ||
         !same_text(old->name, new.name) || !same_text(old->database, new.database) ||
         old->failover != new.failover || !sb_strings_equal(&old->parent, &new.parent) ||
         !same_text(old->token_file, new.token_file) || !same_text(old->advertise, new.advertise) ||
         !sb_strings_equal(&old->labels, &new.labels)))
        sb_log(SB_WARNING,
               "data, listen, advertise, name, label, parent, token-file, database and failover "
               "change only with a restart");
    if (errors.count == 0 && (old->log_format != new.log_format ||
                              !sb_strings_equal(&old->metrics_allow, &new.metrics_allow) ||
                              !sb_strings_equal(&old->file_allow, &new.file_allow) ||
                              !sb_strings_equal(&old->trusted_proxies, &new.trusted_proxies)))
        sb_log(
            SB_WARNING,
            "log-format, file-allow, metrics-allow and trusted-proxies change only with a restart");
    if (errors.count == 0 && !sb_tls_settings_equal(&old->tls, &new.tls))
        sb_log(SB_WARNING, "the settings of TLS change only with a restart; it is the same files "
                           "that are read again");
    if (errors.count)
        sb_listeners_reload(node->listeners);
    sb_keyring_reload(node->keyring);
    sb_api_note_certificates(node->routes.api);
    log_errors(&errors);
    sb_settings_free(&new);
}

/* A standby has nothing to keep, so it applies every setting by starting again. */
static void reload_standby(struct sb_daemon *node)
{
    struct sb_strings errors = {0};
    struct sb_settings new;

    if (sb_settings_read(node->argc, node->argv, &new, &errors) == SB_SETTINGS_OK)
        sb_process_restart(node->argc, node->argv);
    log_errors(&errors);
    sb_settings_free(&new);
}

void sb_node_reload(struct sb_daemon *node)
{
    if (node->routes.standing_by) {
        reload_standby(node);
        return;
    }

    json_t *before = settings_in_force(node);

    reload(node);
    sb_audit_change(&(struct sb_audit_action){.who = SB_NODE_ITSELF, .action = "reload"},
                    json_pack("{ss so so}", "entity", "settings", "before", before, "after",
                              settings_in_force(node)));
}
