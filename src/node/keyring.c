#include "node/keyring.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/x509v3.h>

#include "base/alloc.h"
#include "base/notice.h"
#include "base/text.h"
#include "net/listener.h"
#include "net/tls/https.h"
#include "net/tls/policy.h"
#include "routing/model/subchannel.h"

#define CHECK_INTERVAL (60 * SB_SECOND)
#define DAY (SB_SECOND * 24 * 3600)

struct sb_keyring {
    const struct sb_settings *settings;
    const char *node;
    struct sb_keyring_users users;

    struct sb_key_files files;
    char *issued_file; /* Of a certificate from the root; or NULL. */
    struct sb_node_keys keys;
    struct sb_https *https;
    char authority[SB_FINGERPRINT_TEXT];

    struct sb_keys *parents; /* Only authorities. */
    char *parents_pem;
    struct sb_pinning configured;
    const struct sb_pinning *pinning; /* In force: that one, or the last of these. */
    struct sb_list pinned_parents;    /* Connections may still use the earlier ones. */

    struct sb_timer *timer;
    struct sb_strings warnings; /* Those that apply, each as the key that `check_expiry` makes. */
    struct sb_strings warned_files;
};

struct pinned_parent {
    struct sb_list_node in_list;
    struct sb_pinning pinning;
    char name[SB_NAME_MAX + 1];
    struct sb_buf authorities;
};

/* Reading. */

static enum sb_status check_own(const struct sb_keyring *keyring, const struct sb_keys *keys,
                                struct sb_error *err)
{
    const char *file = keyring->files.cert;
    char node[SB_SUBJECT_TEXT];

    if (sb_certificate_node(keys->own, node) && strcmp(node, keyring->node) != 0)
        return sb_fail(err, SB_INVALID, "%s is the certificate of node \"%s\", and this is \"%s\"",
                       file, node, keyring->node);
    if (X509_check_purpose(keys->own, X509_PURPOSE_SSL_SERVER, 0) != 1)
        return sb_fail(err, SB_INVALID,
                       "%s is not a server's certificate; \"signalbox cert node %s\" makes one",
                       file, keyring->node);

    /* At the start, one that is out of date is better than none: the node has other work. */
    return keyring->keys.own ? sb_keys_check_current(keys, sb_wall_time(), err) : SB_OK;
}

static enum sb_status read_own(struct sb_keyring *keyring, struct sb_error *err)
{
    struct sb_keys *keys = NULL;

    SB_TRY(sb_keys_read(keyring->files, &keys, err));
    if (check_own(keyring, keys, err) != SB_OK ||
        sb_https_set_keys(keyring->https, keys, err) != SB_OK) {
        sb_keys_free(keys);
        return err->status;
    }
    sb_keys_free(keyring->keys.own);
    keyring->keys.own = keys;
    keyring->authority[0] = '\0';
    if (sb_keys_root(keys))
        sb_certificate_fingerprint(sb_keys_root(keys), keyring->authority);
    return SB_OK;
}

/* While the authority changes, tls-ca lists others after the one that signs. */
static enum sb_status read_issuer(struct sb_keyring *keyring, struct sb_error *err)
{
    const struct sb_tls_settings *tls = &keyring->settings->tls;
    struct sb_keys *keys = NULL;

    if (!tls->ca_key)
        return SB_OK;
    SB_TRY(sb_keys_read((struct sb_key_files){tls->ca, tls->ca_key}, &keys, err));
    if (X509_check_ca(keys->own) != 1) {
        sb_keys_free(keys);
        return sb_fail(err, SB_INVALID, "%s is not the key of an authority", tls->ca_key);
    }
    sb_keys_cut_after_root(keys);
    sb_keys_free(keyring->keys.issuer);
    keyring->keys.issuer = keys;
    return SB_OK;
}

/* NULL if the parent is verified by a fingerprint, or by the system's authorities. */
static const char *parents_file(const struct sb_keyring *keyring)
{
    const struct sb_tls_settings *tls = &keyring->settings->tls;

    if (!sb_settings_have_secure_parent(keyring->settings) || keyring->configured.authority)
        return NULL;
    return tls->parent_ca ? tls->parent_ca : tls->ca;
}

static enum sb_status read_parents(struct sb_keyring *keyring, struct sb_error *err)
{
    struct sb_keys *keys = NULL;

    SB_TRY(sb_keys_read((struct sb_key_files){.ca = parents_file(keyring)}, &keys, err));
    sb_keys_free(keyring->parents);
    keyring->parents = keys;
    free(keyring->parents_pem);
    keyring->parents_pem = sb_pem_of_certificates(keys->authorities);
    return SB_OK;
}

static void warn_of_plain_parent(const char *url)
{
    CURLU *parts = curl_url();
    char *host = NULL, address[SB_SUBJECT_TEXT];

    curl_url_set(parts, CURLUPART_URL, url, 0);
    curl_url_get(parts, CURLUPART_HOST, &host, 0);
    snprintf(address, sizeof address, "%s:0", host ? host : "");
    if (!sb_listen_is_loopback(address))
        sb_log(SB_WARNING, "the parent is not https://, so tokens and events cross in the clear");
    curl_free(host);
    curl_url_cleanup(parts);
}

enum sb_status sb_keyring_open(const struct sb_settings *settings, const char *node,
                               struct sb_keyring **out, struct sb_error *err)
{
    const struct sb_tls_settings *tls = &settings->tls;
    struct sb_keyring *keyring = *out = SB_NEW(struct sb_keyring);

    sb_tls_set_ciphers(tls->ciphers);
    keyring->settings = settings;
    keyring->node = node;
    keyring->files = (struct sb_key_files){tls->cert, tls->key, tls->ca};
    keyring->pinning = &keyring->configured;
    keyring->configured.node = tls->parent_name ? tls->parent_name : SB_DEFAULT_NAME;
    if (tls->parent_ca && sb_is_fingerprint(tls->parent_ca))
        keyring->configured.authority = tls->parent_ca;
    for (size_t i = 0; !sb_settings_have_secure_parent(settings) && i < settings->parent.count; i++)
        warn_of_plain_parent(settings->parent.items[i]);
    if (tls->cert) {
        keyring->https = sb_https_new();
        SB_TRY(read_own(keyring, err));
    }
    SB_TRY(read_issuer(keyring, err));
    return read_parents(keyring, err);
}

enum sb_status sb_keyring_use_issued(struct sb_keyring *keyring, const char *file,
                                     struct sb_error *err)
{
    keyring->files.cert = keyring->issued_file = sb_strdup(file);
    keyring->https = sb_https_new();
    return read_own(keyring, err);
}

void sb_keyring_free(struct sb_keyring *keyring)
{
    if (!keyring)
        return;
    sb_timer_free(keyring->timer);
    sb_https_free(keyring->https);
    sb_keys_free(keyring->keys.own);
    sb_keys_free(keyring->keys.issuer);
    sb_keys_free(keyring->parents);
    free(keyring->parents_pem);
    free(keyring->issued_file);
    SB_LIST_EACH (item, &keyring->pinned_parents) {
        struct pinned_parent *pinned = SB_OWNER(item, struct pinned_parent, in_list);

        sb_buf_free(&pinned->authorities);
        free(pinned);
    }
    sb_strings_free(&keyring->warnings);
    sb_strings_free(&keyring->warned_files);
    free(keyring);
}

struct sb_https *sb_keyring_https(const struct sb_keyring *keyring)
{
    return keyring->https;
}

const struct sb_node_keys *sb_keyring_keys(const struct sb_keyring *keyring)
{
    return &keyring->keys;
}

struct sb_key_files sb_keyring_files(const struct sb_keyring *keyring)
{
    return keyring->files;
}

struct sb_dial sb_keyring_parent_dial(const struct sb_keyring *keyring)
{
    if (!sb_settings_have_secure_parent(keyring->settings))
        return (struct sb_dial){0};
    return (struct sb_dial){.ca = keyring->parents_pem, .pinning = keyring->pinning};
}

const char *sb_keyring_authority(const struct sb_keyring *keyring)
{
    return keyring->authority;
}

/* Warnings of expiry. */

struct walk {
    sb_expiry_visitor *visit;
    void *arg;
    struct sb_strings seen;
};

static void visit_once(void *arg, const struct sb_expiry *expiry)
{
    struct walk *walk = arg;
    struct sb_buf key = {0};

    sb_buf_printf(&key, "%" PRId64 " %s", expiry->term.until, expiry->file);
    if (!sb_strings_contain(&walk->seen, key.data)) {
        sb_strings_add(&walk->seen, key.data);
        walk->visit(walk->arg, expiry);
    }
    sb_buf_free(&key);
}

void sb_keyring_visit(void *self, sb_expiry_visitor *visit, void *arg)
{
    const struct sb_keyring *keyring = self;
    struct walk walk = {.visit = visit, .arg = arg};

    sb_keys_visit(keyring->keys.own, visit_once, &walk);
    sb_keys_visit(keyring->parents, visit_once, &walk);
    sb_listeners_visit_expiries(keyring->users.listeners, visit_once, &walk);
    sb_strings_free(&walk.seen);
}

static void report_expiry(const struct sb_expiry *expiry, enum sb_term_state state)
{
    char until[SB_TIME_TEXT];

    sb_time_format(expiry->term.until, until);
    sb_log(state == SB_TERM_VALID      ? SB_INFO
           : state == SB_TERM_EXPIRING ? SB_WARNING
                                       : SB_ERROR,
           "the certificate \"%s\" in %s is %s; its end is %s", expiry->name, expiry->file,
           sb_term_state_names[state], until);
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss so* ss ss}", "kind", "certificate", "state",
                             sb_term_state_names[state], "file", json_string(expiry->file), "name",
                             expiry->name, "expires", until));
}

struct expiry_check {
    const struct sb_keyring *keyring;
    int64_t now;
    struct sb_strings warnings, warned_files;
};

/* A warning's key changes once a day, and so it is repeated. */
static void check_expiry(void *arg, const struct sb_expiry *expiry)
{
    struct expiry_check *check = arg;
    enum sb_term_state state = sb_term_state(expiry->term, check->now);
    struct sb_buf key = {0};

    if (state == SB_TERM_VALID) {
        if (sb_strings_contain(&check->keyring->warned_files, expiry->file))
            report_expiry(expiry, state);
        return;
    }
    sb_buf_printf(&key, "%d %" PRId64 " %" PRId64 " %s", state, expiry->term.until,
                  (expiry->term.until - check->now) / DAY, expiry->file);
    if (!sb_strings_contain(&check->keyring->warnings, key.data))
        report_expiry(expiry, state);
    sb_strings_add(&check->warnings, key.data);
    sb_strings_add(&check->warned_files, expiry->file);
    sb_buf_free(&key);
}

static void check_expiries(void *arg)
{
    struct sb_keyring *keyring = arg;
    struct expiry_check check = {.keyring = keyring, .now = sb_wall_time()};

    sb_keyring_visit(keyring, check_expiry, &check);
    sb_strings_free(&keyring->warnings);
    sb_strings_free(&keyring->warned_files);
    keyring->warnings = check.warnings;
    keyring->warned_files = check.warned_files;
    sb_timer_set(keyring->timer, CHECK_INTERVAL);
}

/* Installing them. */

static void install_trust(const struct sb_keyring *keyring)
{
    if (keyring->users.tree && sb_settings_have_secure_parent(keyring->settings))
        sb_tree_set_trust(keyring->users.tree, keyring->parents_pem, keyring->pinning);
}

static bool is_pinned(const char *pinned, const char *wanted)
{
    return strcmp(pinned ? pinned : "", wanted ? wanted : "") == 0;
}

void sb_keyring_pin_parent(struct sb_keyring *keyring, const char *name,
                           const struct sb_strings *authorities)
{
    const struct sb_tls_settings *tls = &keyring->settings->tls;
    struct pinned_parent *pinned = SB_NEW(struct pinned_parent);

    sb_text_copy(pinned->name, sizeof pinned->name,
                 sb_bytes_of(tls->parent_name ? tls->parent_name : name));
    for (size_t i = 0; i < authorities->count; i++)
        sb_buf_printf(&pinned->authorities, "%s ", authorities->items[i]);
    pinned->pinning = (struct sb_pinning){pinned->name[0] ? pinned->name : NULL,
                                          tls->parent_ca ? keyring->configured.authority
                                                         : pinned->authorities.data};
    if (is_pinned(keyring->pinning->node, pinned->pinning.node) &&
        is_pinned(keyring->pinning->authority, pinned->pinning.authority)) {
        sb_buf_free(&pinned->authorities);
        free(pinned);
        return;
    }
    sb_list_append(&keyring->pinned_parents, &pinned->in_list);
    keyring->pinning = &pinned->pinning;
    install_trust(keyring);
}

static void install(struct sb_keyring *keyring)
{
    char pin[SB_KEY_PIN_TEXT];

    if (keyring->keys.own) {
        sb_certificate_key_pin(keyring->keys.own->own, pin);
        sb_local_set_key_pin(keyring->users.local, pin);
    }
    install_trust(keyring);
    sb_timer_set(keyring->timer, 0);
}

void sb_keyring_attach(struct sb_keyring *keyring, struct sb_keyring_users users)
{
    keyring->users = users;
    keyring->timer = sb_timer_new(users.loop, check_expiries, keyring);
    install(keyring);
}

void sb_keyring_reload(struct sb_keyring *keyring)
{
    struct sb_error parents = {0}, own = {0};

    if (!keyring->https && !parents_file(keyring))
        return;
    if (read_parents(keyring, &parents) != SB_OK)
        sb_log(SB_ERROR, "keeping the old authorities for the parent: %s", parents.text);
    if (keyring->https && (read_own(keyring, &own) != SB_OK || read_issuer(keyring, &own) != SB_OK))
        sb_log(SB_ERROR, "keeping the old certificates: %s", own.text);
    install(keyring);
    if (parents.status == SB_OK && own.status == SB_OK)
        sb_log(SB_INFO, "certificates reloaded");
}
