#include "node/setting_table.h"
#include "routing/tree/node_report.h"

#include <stdlib.h>

#include "api/url.h"
#include "base/alloc.h"
#include "base/text.h"
#include "bus/bus.h"
#include "input/listener/spec.h"
#include "net/client/egress_policy.h"
#include "net/listener.h"
#include "net/range.h"
#include "net/tls/policy.h"
#include "net/trusted_proxies.h"
#include "net/url.h"
#include "node/local.h"
#include "routing/change/person.h"
#include "routing/match/path.h"
#include "routing/model/labels.h"
#include "routing/tree/poll.h"

#define DISK_LIMIT_MIN (8 * SB_MIB)

enum { ALSO_LISTEN_MAX = 16, METRICS_ALLOW_MAX = 64, FILE_ALLOW_MAX = 64, PUSHED_MAX = 65536 };
enum { REDIRECTS_MAX = 64, ROLES_MAX = 256, SESSION_DAYS_MAX = 30 };

static enum sb_status set_text(char **field, const char *value, struct sb_error *err)
{
    if (!value[0])
        return sb_fail(err, SB_INVALID, "it needs a value");
    free(*field);
    *field = sb_strdup(value);
    return SB_OK;
}

static enum sb_status choose(const char *what, const char *value, const char *const *names,
                             int *index, struct sb_error *err)
{
    struct sb_closest closest = {.word = value};

    if (sb_text_choose(what, value, names, index, err) == SB_OK)
        return SB_OK;
    for (size_t i = 0; names[i]; i++)
        sb_closest_offer(&closest, names[i]);
    if (closest.best && value[0])
        sb_error_set(err, SB_INVALID, "unknown %s \"%.64s\"; closest is \"%s\"", what, value,
                     closest.best);
    return SB_INVALID;
}

static enum sb_status set_path(char **field, const char *value, struct sb_error *err)
{
    if (value[0] == '~')
        return sb_fail(err, SB_INVALID, "only a shell expands '~'; write the whole path");
    if (value[0] == '$' || strstr(value, "${"))
        return sb_fail(err, SB_INVALID, "only a shell expands '$'; write the whole path");
    return set_text(field, value, err);
}

static enum sb_status set_config(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_text(&to->config, value, err);
}

static enum sb_status set_data(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_path(&to->data, value, err);
}

static enum sb_status set_listen(struct sb_settings *to, const char *value, struct sb_error *err)
{
    SB_TRY(sb_listen_check(value, err));
    return set_text(&to->listen, value, err);
}

static enum sb_status set_name(struct sb_settings *to, const char *value, struct sb_error *err)
{
    SB_TRY(sb_name_check("node", value, err));
    return set_text(&to->name, value, err);
}

static enum sb_status set_database(struct sb_settings *to, const char *value, struct sb_error *err)
{
    /* The value may hold a password, so it is not repeated. */
    if (strncmp(value, "postgresql://", strlen("postgresql://")) != 0 &&
        strncmp(value, "postgres://", strlen("postgres://")) != 0)
        return sb_fail(err, SB_INVALID,
                       "it must start with postgresql://; leave it out for SQLite");
    return set_text(&to->database, value, err);
}

static enum sb_status set_disk_limit(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    char min[SB_UNIT_TEXT];

    SB_TRY(sb_size_parse(value, &to->live.disk_limit, err));
    if (to->live.disk_limit < DISK_LIMIT_MIN)
        return sb_fail(err, SB_INVALID, "it must be at least %s",
                       sb_size_format(DISK_LIMIT_MIN, min));
    return SB_OK;
}

static enum sb_status set_log_level(struct sb_settings *to, const char *value, struct sb_error *err)
{
    int level = 0;

    SB_TRY(choose("level", value, sb_log_level_names, &level, err));
    to->live.log_level = level;
    return SB_OK;
}

static enum sb_status set_log_format(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    int format = 0;

    SB_TRY(choose("format", value, sb_log_format_names, &format, err));
    to->log_format = format;
    return SB_OK;
}

static enum sb_status set_parent(struct sb_settings *to, const char *value, struct sb_error *err)
{
    struct sb_strings urls = sb_strings_copy(&to->parent);
    enum sb_status status = sb_url_read_node(value, &urls, err);

    sb_strings_free(status == SB_OK ? &to->parent : &urls);
    if (status == SB_OK)
        to->parent = urls;
    return status;
}

static enum sb_status set_advertise(struct sb_settings *to, const char *value, struct sb_error *err)
{
    struct sb_strings urls = {0};
    enum sb_status status = sb_url_read_node(value, &urls, err);

    if (status == SB_OK && (urls.count > 1 || !sb_node_address_is_sound(urls.items[0])))
        status = sb_fail(err, SB_INVALID,
                         "it must be one URL of at most %d bytes, with no password or query",
                         SB_NODE_ADDRESS_MAX);
    if (status == SB_OK) {
        free(to->advertise);
        to->advertise = sb_strdup(urls.items[0]);
    }
    sb_strings_free(&urls);
    return status;
}

static enum sb_status set_token_file(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    return set_path(&to->token_file, value, err);
}

static enum sb_status set_tls_cert(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_path(&to->tls.cert, value, err);
}

static enum sb_status set_tls_key(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_path(&to->tls.key, value, err);
}

static enum sb_status set_tls_ciphers(struct sb_settings *to, const char *value,
                                      struct sb_error *err)
{
    SB_TRY(sb_tls_check_ciphers(value, err));
    return set_text(&to->tls.ciphers, value, err);
}

static enum sb_status set_tls_ca(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_path(&to->tls.ca, value, err);
}

static enum sb_status set_tls_ca_key(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    return set_path(&to->tls.ca_key, value, err);
}

static enum sb_status set_parent_ca(struct sb_settings *to, const char *value, struct sb_error *err)
{
    if (strncmp(value, SB_FINGERPRINT_PREFIX, strlen(SB_FINGERPRINT_PREFIX)) == 0 &&
        !sb_is_fingerprint(value))
        return sb_fail(err, SB_INVALID,
                       "a fingerprint is " SB_FINGERPRINT_PREFIX " and 64 hexadecimal digits");
    return set_path(&to->tls.parent_ca, value, err);
}

static enum sb_status set_parent_name(struct sb_settings *to, const char *value,
                                      struct sb_error *err)
{
    SB_TRY(sb_name_check("node", value, err));
    return set_text(&to->tls.parent_name, value, err);
}

static enum sb_status set_switch(bool *field, const char *value, struct sb_error *err)
{
    static const char *const answers[] = {"false", "true", "no", "yes", "off", "on", NULL};
    int answer = 0;

    SB_TRY(choose("value", value, answers, &answer, err));
    *field = answer % 2;
    return SB_OK;
}

static enum sb_status set_allow_plaintext(struct sb_settings *to, const char *value,
                                          struct sb_error *err)
{
    return set_switch(&to->tls.allow_plaintext, value, err);
}

static enum sb_status set_failover(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_switch(&to->failover, value, err);
}

static enum sb_status set_budget(const struct sb_settings *to, const char *value,
                                 struct sb_schedule *budget, struct sb_error *err)
{
    return (to->is_stored ? sb_schedule_parse_stored : sb_schedule_parse)(value, budget, err);
}

static enum sb_status set_bandwidth(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_budget(to, value, &to->live.bandwidth, err);
}

static enum sb_status set_uplink_bandwidth(struct sb_settings *to, const char *value,
                                           struct sb_error *err)
{
    return set_budget(to, value, &to->live.uplink_bandwidth, err);
}

static enum sb_status set_downlink_bandwidth(struct sb_settings *to, const char *value,
                                             struct sb_error *err)
{
    return set_budget(to, value, &to->live.downlink_bandwidth, err);
}

/* Splits a value at its commas, and checks that the list has space for the pieces. */
static enum sb_status split_list(const struct sb_strings *list, const char *value, size_t max,
                                 struct sb_strings *pieces, struct sb_error *err)
{
    sb_strings_split(pieces, value, ',');
    if (pieces->count == 0 || list->count + pieces->count > max)
        return sb_fail(err, SB_INVALID, "it needs from 1 to %zu values", max);
    return SB_OK;
}

/* Only valid values join the list, so a mistake is not reported again by a later check. */
static enum sb_status append_checked(struct sb_strings *list, const char *value, size_t max,
                                     enum sb_status (*check)(const char *, struct sb_error *),
                                     struct sb_error *err)
{
    struct sb_strings values = {0};
    enum sb_status status = split_list(list, value, max, &values, err);

    for (size_t i = 0; i < values.count && status == SB_OK; i++) {
        status = check(values.items[i], err);
        if (status == SB_OK)
            sb_strings_add(list, values.items[i]);
    }
    sb_strings_free(&values);
    return status;
}

static enum sb_status set_pin(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return append_checked(&to->live.pins, value, SB_PINS_MAX, sb_pin_check, err);
}

static enum sb_status set_also_listen(struct sb_settings *to, const char *value,
                                      struct sb_error *err)
{
    return append_checked(&to->live.also_listen, value, ALSO_LISTEN_MAX, sb_listen_check, err);
}

static enum sb_status set_listeners(size_t number, struct sb_settings *to, const char *value,
                                    struct sb_error *err)
{
    struct sb_strings *list = &to->live.listeners[number], urls = {0};
    enum sb_status status = split_list(list, value, SB_LISTENERS_MAX, &urls, err);

    for (size_t i = 0; i < urls.count && status == SB_OK; i++) {
        status = sb_listener_spec_check(sb_listener_setting(number), urls.items[i],
                                        (struct sb_listener_host){0}, err);
        if (status == SB_OK)
            sb_strings_add(list, urls.items[i]);
    }
    sb_strings_free(&urls);
    return status;
}

static enum sb_status check_scraper(const char *text, struct sb_error *err)
{
    struct sb_range range;

    return strcmp(text, "none") == 0 ? SB_OK : sb_range_parse(text, &range, err);
}

static enum sb_status set_metrics_allow(struct sb_settings *to, const char *value,
                                        struct sb_error *err)
{
    SB_TRY(append_checked(&to->metrics_allow, value, METRICS_ALLOW_MAX, check_scraper, err));
    if (to->metrics_allow.count > 1 && sb_strings_contain(&to->metrics_allow, "none"))
        return sb_fail(err, SB_INVALID, "give none or ranges, not both");
    return SB_OK;
}

static enum sb_status set_trusted_proxies(struct sb_settings *to, const char *value,
                                          struct sb_error *err)
{
    return append_checked(&to->trusted_proxies, value, SB_TRUSTED_PROXIES_MAX,
                          sb_trusted_proxy_check, err);
}

static enum sb_status check_folder(const char *folder, struct sb_error *err)
{
    if (folder[0] != '/' || strpbrk(folder, "*?"))
        return sb_fail(err, SB_INVALID,
                       "give each folder from /, with no wildcard, such as /var/log");
    return SB_OK;
}

static enum sb_status set_file_allow(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    return append_checked(&to->file_allow, value, FILE_ALLOW_MAX, check_folder, err);
}

static enum sb_status set_label(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return append_checked(&to->labels, value, SB_LABELS_MAX, sb_label_check, err);
}

static enum sb_status set_callback_allow(struct sb_settings *to, const char *value,
                                         struct sb_error *err)
{
    return append_checked(&to->live.callback_allow, value, SB_EGRESS_POLICY_RULES_MAX,
                          sb_egress_policy_check, err);
}

static enum sb_status set_callback_deny(struct sb_settings *to, const char *value,
                                        struct sb_error *err)
{
    return append_checked(&to->live.callback_deny, value, SB_EGRESS_POLICY_RULES_MAX,
                          sb_egress_policy_check, err);
}

static enum sb_status set_oidc_issuer(struct sb_settings *to, const char *value,
                                      struct sb_error *err)
{
    SB_TRY(sb_oidc_check_issuer(value, err));
    return set_text(&to->oidc.issuer, value, err);
}

static enum sb_status set_oidc_client(struct sb_settings *to, const char *value,
                                      struct sb_error *err)
{
    return set_text(&to->oidc.client, value, err);
}

static enum sb_status set_oidc_secret_file(struct sb_settings *to, const char *value,
                                           struct sb_error *err)
{
    return set_path(&to->oidc.secret_file, value, err);
}

static enum sb_status set_oidc_ca(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return set_path(&to->oidc.ca_file, value, err);
}

static enum sb_status set_oidc_proxy(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    SB_TRY(sb_url_check(value, err));
    return set_text(&to->oidc.proxy, value, err);
}

static enum sb_status set_oidc_redirect(struct sb_settings *to, const char *value,
                                        struct sb_error *err)
{
    return append_checked(&to->oidc.redirects, value, REDIRECTS_MAX, sb_oidc_check_redirect, err);
}

static enum sb_status set_oidc_role(struct sb_settings *to, const char *value, struct sb_error *err)
{
    return append_checked(&to->oidc.roles, value, ROLES_MAX, sb_role_mapping_check_entry, err);
}

static enum sb_status set_oidc_scope(struct sb_settings *to, const char *value,
                                     struct sb_error *err)
{
    struct sb_strings scopes = {0};

    sb_strings_split(&scopes, value, ' ');

    bool has_openid = sb_strings_contain(&scopes, "openid");
    sb_strings_free(&scopes);
    if (!has_openid)
        return sb_fail(err, SB_INVALID, "it must include openid, with spaces between the scopes");
    return set_text(&to->oidc.scope, value, err);
}

static enum sb_status set_oidc_name_claim(struct sb_settings *to, const char *value,
                                          struct sb_error *err)
{
    return set_text(&to->oidc.name_claim, value, err);
}

static enum sb_status set_oidc_groups_claim(struct sb_settings *to, const char *value,
                                            struct sb_error *err)
{
    return set_text(&to->oidc.groups_claim, value, err);
}

static enum sb_status set_oidc_session(struct sb_settings *to, const char *value,
                                       struct sb_error *err)
{
    uint64_t *seconds = &to->oidc.session_seconds;

    SB_TRY(sb_duration_parse_strictly(value, seconds, err));
    if (*seconds == 0 || *seconds > SESSION_DAYS_MAX * UINT64_C(86400))
        return sb_fail(err, SB_INVALID, "it must be from 1s to %dd", SESSION_DAYS_MAX);
    return SB_OK;
}

static const struct setting {
    const char *name, *value_name;
    enum sb_status (*set)(struct sb_settings *to, const char *value, struct sb_error *err);
    unsigned traits;
    const char *default_value, *help;
    const char *const *choices;
} table[] = {
    {"config", "FILE", set_config, 0, NULL, "a YAML file whose keys are any of the other settings"},
    {"data", "DIR", set_data, 0, SB_DEFAULT_DATA, "the folder for everything that the node stores"},
    {"listen", "HOST:PORT", set_listen, 0, SB_DEFAULT_LISTEN,
     "the address to serve on; port 0 picks a free one"},
    {"also-listen", "HOST:PORT,...", set_also_listen, SB_SETTING_LIVE | SB_SETTING_LIST, NULL,
     "further addresses to serve on"},
    {"tls-cert", "FILE", set_tls_cert, 0, NULL,
     "the node's certificate; with it, the node serves only HTTPS"},
    {"tls-key", "FILE", set_tls_key, 0, NULL, "the key of the node's certificate"},
    {"tls-ca", "FILE", set_tls_ca, 0, NULL,
     "the certificate authorities to trust for clients and for the parent"},
    {"tls-ca-key", "FILE", set_tls_ca_key, 0, NULL,
     "on the root: the key of the first authority in tls-ca, to sign for sites that join"},
    {"tls-ciphers", "LIST", set_tls_ciphers, 0, SB_TLS_CIPHERS_DEFAULT,
     "the ciphers of TLS 1.2, in OpenSSL's syntax, for every listener and connection"},
    {"allow-plaintext", "", set_allow_plaintext, SB_SETTING_SWITCH, NULL,
     "serve HTTP beyond loopback, without TLS"},
    {"trusted-proxies", "RANGE=METHOD,...", set_trusted_proxies, SB_SETTING_LIST, NULL,
     "load balancers that name the true sender, by proxy-protocol, forwarded or x-forwarded-for"},
    {"callback-allow", "RANGE[:PORT],...", set_callback_allow, SB_SETTING_LIVE | SB_SETTING_LIST,
     NULL, "addresses that subscriptions may reach, even if otherwise denied"},
    {"callback-deny", "RANGE[:PORT],...", set_callback_deny, SB_SETTING_LIVE | SB_SETTING_LIST,
     NULL, "addresses that subscriptions may not reach, besides loopback, link-local and the node"},
    {"file-allow", "DIR,...", set_file_allow, SB_SETTING_LIST, NULL,
     "folders beneath which this node's sources may follow files; by default none"},
    {"name", "NAME", set_name, 0, NULL,
     "this node's name; by default the name in its token, or root"},
    {"label", "KEY=VALUE,...", set_label, SB_SETTING_LIST, NULL,
     "the root's labels, for {{label.KEY}}; a child gets its labels from \"node set\""},
    {"parent", "URL,...", set_parent, SB_SETTING_LIST, NULL,
     "the parent node, with a URL for each of its processes; without it, this is a root"},
    {"advertise", "URL", set_advertise, 0, NULL,
     "where children reach this node; by default the address that it listens on"},
    {"token-file", "FILE", set_token_file, 0, NULL, "the token from \"node add\", or a join token"},
    {"parent-ca", "FILE|sha256:HEX", set_parent_ca, 0, NULL,
     "the authority to trust for the parent; by default tls-ca, or the system's"},
    {"parent-name", "NAME", set_parent_name, 0, NULL,
     "the node that the parent's certificate must name; by default root"},
    {"pin", "TOPIC,...", set_pin, SB_SETTING_LIVE | SB_SETTING_LIST | SB_SETTING_COMMON, NULL,
     "topics to fetch from the parent before they are used; service:NAME works too"},
    {"database", "URL", set_database, 0, NULL,
     "a PostgreSQL database, as postgresql://...; by default embedded SQLite"},
    {"failover", "", set_failover, SB_SETTING_SWITCH, NULL,
     "share the database with other processes: one is active, and the rest stand by"},
    {"disk-limit", "SIZE", set_disk_limit, SB_SETTING_LIVE | SB_SETTING_COMMON, NULL,
     "the most to store, such as 20GiB; by default 5% of the volume is left free"},
    {"bandwidth", "BUDGET", set_bandwidth, SB_SETTING_LIVE | SB_SETTING_COMMON, NULL,
     "the most bytes to send per second: 1MB, or '9MB, mon-fri 08:00-18:00=1MB'; 0 is no limit"},
    {"uplink-bandwidth", "BUDGET", set_uplink_bandwidth, SB_SETTING_LIVE | SB_SETTING_COMMON, NULL,
     "the most bytes to send per second to the parent"},
    {SB_DOWNLINK_SETTING, "BUDGET", set_downlink_bandwidth,
     SB_SETTING_LIVE | SB_SETTING_PUSHED | SB_SETTING_COMMON, NULL,
     "the most bytes per second that the parent sends to this node"},
    {"log-level", "LEVEL", set_log_level, SB_SETTING_LIVE, "info",
     "the least severe messages to log: debug, info, warning or error", sb_log_level_names},
    {"log-format", "FORMAT", set_log_format, 0, "text", "text, or json for one object per line",
     sb_log_format_names},
    {"metrics-allow", "RANGE,...", set_metrics_allow, SB_SETTING_LIST, NULL,
     "addresses that may read /metrics without a token, or none; by default loopback, if the node "
     "serves only plain HTTP on loopback"},
    {"oidc-issuer", "URL", set_oidc_issuer, 0, NULL,
     "on the root: the OpenID Connect provider for the console; SIGHUP applies each oidc- setting"},
    {"oidc-client", "ID", set_oidc_client, 0, NULL, "the client id that the provider has given"},
    {"oidc-secret-file", "FILE", set_oidc_secret_file, 0, NULL,
     "the client secret, if there is one"},
    {"oidc-redirect", "URL,...", set_oidc_redirect, SB_SETTING_LIST, NULL,
     "the address of each console that people sign on at"},
    {"oidc-role", "GROUP=ROLE,...", set_oidc_role, SB_SETTING_LIST, NULL,
     "the role of each group at the provider: viewer, operator or administrator"},
    {"oidc-scope", "SCOPES", set_oidc_scope, 0, "openid profile", "the scopes to ask for"},
    {"oidc-name-claim", "NAME", set_oidc_name_claim, 0, "preferred_username",
     "the claim with a person's name"},
    {"oidc-groups-claim", "NAME", set_oidc_groups_claim, 0, "groups",
     "the claim with a person's groups"},
    {"oidc-session", "DURATION", set_oidc_session, 0, "8h", "how long a person stays signed in"},
    {"oidc-ca", "FILE", set_oidc_ca, 0, NULL,
     "the certificate authorities to trust for the provider; by default the system's"},
    {"oidc-proxy", "URL", set_oidc_proxy, 0, NULL, "an HTTP proxy on the way to the provider"},
};

/* The settings are numbered in this order: the table's rows, the lists of listeners, the limits. */
enum { FIRST_LISTENERS = SB_COUNT(table) };
_Static_assert(FIRST_LISTENERS + SB_LISTENER_SETTINGS_MAX + SB_LIMITS <= SB_SETTINGS_MAX,
               "raise SB_SETTINGS_MAX");

static size_t first_limit(void)
{
    return FIRST_LISTENERS + sb_listener_setting_count();
}

static size_t setting_count(void)
{
    return first_limit() + SB_LIMITS;
}

static const char *name_of(size_t index)
{
    if (index < FIRST_LISTENERS)
        return table[index].name;
    if (index < first_limit())
        return sb_listener_setting(index - FIRST_LISTENERS)->name;
    return sb_limit_rows[index - first_limit()].name;
}

unsigned sb_setting_traits(size_t index)
{
    if (index < FIRST_LISTENERS)
        return table[index].traits;
    if (index < first_limit())
        return SB_SETTING_LIVE | SB_SETTING_LIST;
    return sb_limit_rows[index - first_limit()].needs_restart ? 0 : SB_SETTING_LIVE;
}

enum sb_status sb_setting_set(size_t index, struct sb_settings *to, const char *value,
                              struct sb_error *err)
{
    if (index < FIRST_LISTENERS)
        return table[index].set(to, value, err);
    if (index < first_limit())
        return set_listeners(index - FIRST_LISTENERS, to, value, err);
    return sb_limits_set(&to->live.limits, (enum sb_limit)(index - first_limit()), value, err);
}

enum sb_status sb_setting_find(const char *name, const char *dashes, size_t *index,
                               struct sb_error *err)
{
    struct sb_closest closest = {.word = name};

    for (*index = 0; *index < setting_count(); ++*index) {
        if (strcmp(name, name_of(*index)) == 0)
            return SB_OK;
        sb_closest_offer(&closest, name_of(*index));
    }
    *index = SB_SETTINGS_MAX;
    for (size_t i = 0; i < setting_count(); i++)
        if (name_of(i) == closest.best)
            *index = i;
    if (closest.best)
        return sb_fail(err, SB_INVALID, "unknown setting \"%s%s\"; closest is \"%s%s\"", dashes,
                       name, dashes, closest.best);
    return sb_fail(err, SB_INVALID, "unknown setting \"%s%s\"", dashes, name);
}

void sb_settings_init(struct sb_settings *out)
{
    struct sb_error err;

    *out = (struct sb_settings){0};
    for (size_t i = 0; i < SB_COUNT(table); i++)
        if (table[i].default_value)
            SB_ASSERT(table[i].set(out, table[i].default_value, &err) == SB_OK);
}

static struct sb_strings *list_of(struct sb_live_settings *live, size_t index)
{
    if (index >= FIRST_LISTENERS)
        return &live->listeners[index - FIRST_LISTENERS];

    const struct setting *setting = &table[index];
    return setting->set == set_pin              ? &live->pins
           : setting->set == set_callback_allow ? &live->callback_allow
           : setting->set == set_callback_deny  ? &live->callback_deny
                                                : &live->also_listen;
}

enum sb_status sb_live_settings_set(struct sb_live_settings *live, const char *setting,
                                    bool is_stored, struct sb_error *err)
{
    struct sb_bytes value = sb_bytes_of(setting), written;
    char name[80];
    size_t index = 0;

    sb_text_split(&value, '=', &written);
    sb_text_copy(name, sizeof name, written);
    SB_TRY(sb_setting_find(name, "", &index, err));
    if (!(sb_setting_traits(index) & SB_SETTING_LIVE))
        return sb_fail(err, SB_INVALID, "%s can be set only on the node itself", name);
    if (!value.data || value.len > PUSHED_MAX)
        return sb_fail(err, SB_INVALID, "write %s=VALUE, with at most %d bytes", name, PUSHED_MAX);
    if (value.len == 0)
        return SB_OK;
    if (sb_setting_traits(index) & SB_SETTING_LIST)
        sb_strings_free(list_of(live, index));

    struct sb_settings holder = {.live = *live, .is_stored = is_stored};
    enum sb_status status = sb_setting_set(index, &holder, value.data, err);
    *live = holder.live;
    return status == SB_OK ? sb_live_settings_check_for_child(live, err)
                           : sb_error_wrap(err, "%s", name);
}

bool sb_setting_at(size_t index, struct sb_setting *out)
{
    char min[SB_LIMIT_TEXT], max[SB_LIMIT_TEXT];

    if (index >= setting_count())
        return false;
    *out = (struct sb_setting){.name = name_of(index),
                               .live = sb_setting_traits(index) & SB_SETTING_LIVE,
                               .only_pushed = sb_setting_traits(index) & SB_SETTING_PUSHED};
    if (index < FIRST_LISTENERS) {
        out->value = table[index].value_name;
        out->help = table[index].help;
        out->choices = table[index].choices;
        if (table[index].default_value)
            sb_text_copy(out->default_value, sizeof out->default_value,
                         sb_bytes_of(table[index].default_value));
        return true;
    }
    if (index < first_limit()) {
        out->value = "URL,...";
        out->help = sb_listener_setting(index - FIRST_LISTENERS)->help;
        return true;
    }

    enum sb_limit limit = (enum sb_limit)(index - first_limit());
    const struct sb_limit_row *row = &sb_limit_rows[limit];
    out->value = sb_limit_value_name(limit);
    out->help = row->help;
    sb_limit_format(limit, row->default_value, out->default_value);
    snprintf(out->range, sizeof out->range, "%s to %s", sb_limit_format(limit, row->least, min),
             sb_limit_format(limit, row->most, max));
    return true;
}

static void print_url_options(FILE *out, const struct sb_input_descriptor *input)
{
    fprintf(out, "\noptions in the URLs of %s listeners:\n", input->name);
    for (const struct sb_option *const *row = input->options; *row; row++) {
        struct sb_buf help = {0};

        sb_option_add_help(&help, *row);
        fprintf(out, "  %s=%-*s%s\n", (*row)->name, 28 - (int)strlen((*row)->name),
                (*row)->placeholder, sb_buf_text(&help));
        sb_buf_free(&help);
    }
}

void sb_settings_help(FILE *out)
{
    struct sb_setting setting;

    for (size_t i = 0; sb_setting_at(i, &setting); i++) {
        if (setting.only_pushed)
            continue;
        if (i == first_limit())
            fputs("\nlimits:\n", out);
        fprintf(out, "  --%s %-*s%s", setting.name,
                (i < first_limit() ? 26 : 30) - (int)strlen(setting.name), setting.value,
                setting.help);
        if (setting.default_value[0])
            fprintf(out, " (default: %s)", setting.default_value);
        fputc('\n', out);
    }
    for (SB_EACH_INPUT(input))
        if (input->options)
            print_url_options(out, input);
}
