/* spec.h - a listener's settings, from tcp|udp|tls://HOST:PORT/PATH?OPTION=VALUE&... No I/O. */
#ifndef SB_INPUT_SYSLOG_SPEC_H
#define SB_INPUT_SYSLOG_SPEC_H

#include "net/range.h"
#include "routing/model/entity.h"

enum sb_syslog_transport { SB_SYSLOG_TCP, SB_SYSLOG_UDP, SB_SYSLOG_TLS };

/* Indexed by value, with NULL at the end. */
extern const char *const sb_syslog_transport_names[];

struct sb_syslog_spec {
    enum sb_syslog_transport transport;
    char *url, *address, *path, *topic;
    char *principal; /* NULL for the administrator. */
    enum sb_priority priority;
    struct sb_range *allowed; /* With none, the default holds. */
    size_t allowed_count;
    char *cert, *key;          /* Files, for TLS. NULL for the node's own. */
    char *ca;                  /* The file of those who vouch for senders; or NULL. */
    struct sb_strings senders; /* The names that their certificates may have. Empty for any. */
};

/* *out must be freed whatever the result. */
enum sb_status sb_syslog_spec_parse(const char *url, struct sb_syslog_spec *out,
                                    struct sb_error *err);
void sb_syslog_spec_free(struct sb_syslog_spec *spec);

const char *sb_syslog_spec_principal(const struct sb_syslog_spec *spec);

/* Whether it would parse; and for a child, also whether it names a principal. */
enum sb_status sb_syslog_check(const char *url, struct sb_error *err);
enum sb_status sb_syslog_check_for_child(const char *url, struct sb_error *err);

/* The same on a node that has no certificate: also whether it needs none from the node. */
enum sb_status sb_syslog_check_without_certificate(const char *url, struct sb_error *err);

/* By default, a sender must be on loopback, unless it has to show a certificate. */
bool sb_syslog_spec_allows(const struct sb_syslog_spec *spec, const struct in6_addr *sender);

#endif
