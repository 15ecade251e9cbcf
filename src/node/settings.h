/* settings.h - the values of a node's settings, as read from its flags and its settings file. */
#ifndef SB_NODE_SETTINGS_H
#define SB_NODE_SETTINGS_H

#include "api/oidc/settings.h"
#include "base/limit_table.h"
#include "base/log.h"
#include "bus/meter/schedule.h"
#include "input/listener/setting.h"
#include "routing/model/entity.h"

/* The settings that can change while the node runs, by SIGHUP or by a push from its parent. */
struct sb_live_settings {
    uint64_t disk_limit; /* 0 to leave 5% of the volume free. */
    struct sb_schedule bandwidth, uplink_bandwidth;
    struct sb_schedule downlink_bandwidth; /* The parent enforces this one. */
    enum sb_log_level log_level;
    struct sb_strings pins, also_listen, callback_allow, callback_deny;
    struct sb_strings listeners[SB_LISTENER_SETTINGS_MAX]; /* The URLs in each such setting. */
    struct sb_limits limits;
};

#define SB_DEFAULT_NAME "root"

/* Each text may be NULL. */
struct sb_tls_settings {
    char *cert, *key, *ca, *ca_key; /* Files. */
    char *parent_ca;                /* A file, or a fingerprint. */
    char *parent_name;
    char *ciphers;
    bool allow_plaintext;
};

struct sb_settings {
    char *config; /* NULL if there is no file. */
    char *data, *listen;
    char *name;               /* NULL for the default. */
    struct sb_strings parent; /* The URLs of its processes; none on a root. */
    char *advertise;          /* NULL for the address that it listens on. */
    char *token_file;         /* Only with a parent. */
    char *database;           /* NULL for SQLite. */
    bool failover;
    enum sb_log_format log_format;
    struct sb_strings metrics_allow; /* Ranges, or "none". */
    struct sb_strings trusted_proxies;
    struct sb_strings labels;     /* The root's. */
    struct sb_strings file_allow; /* The folders beneath which sources may read. */
    struct sb_tls_settings tls;
    struct sb_oidc_settings oidc;
    struct sb_live_settings live;
    bool is_stored; /* The values come from the routing table, and not from a user. */
};

void sb_settings_free(struct sb_settings *settings);

bool sb_tls_settings_equal(const struct sb_tls_settings *a, const struct sb_tls_settings *b);
bool sb_settings_have_secure_parent(const struct sb_settings *settings);

struct sb_live_settings sb_live_settings_copy(const struct sb_live_settings *live);
void sb_live_settings_free(struct sb_live_settings *live);

/* Checks what only a child must keep to, such as naming each listener's principal. */
enum sb_status sb_live_settings_check_for_child(const struct sb_live_settings *live,
                                                struct sb_error *err);

/* Adds "name=value" for each that has one. */
void sb_live_settings_list(const struct sb_live_settings *live, struct sb_strings *out);

#endif
