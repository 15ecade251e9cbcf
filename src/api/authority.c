#include "api/authority.h"

#include <arpa/inet.h>
#include <openssl/x509v3.h>
#include <strings.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "net/tls/issue.h"
#include "net/url.h"
#include "routing/change/join.h"

/* Nothing replaces it, so it must outlast the tree. */
#define OWN_AUTHORITY_LIFETIME (SB_SECOND * 50 * 365 * 86400)

/* NULL if a site could not be given its fingerprint. */
static const X509 *own_root(const struct sb_api *api)
{
    const struct sb_keys *own = api->setup.keys->own;

    return own ? sb_keys_root(own) : NULL;
}

static struct sb_keys *make_own(struct sb_change *change)
{
    char name[SB_SUBJECT_TEXT];
    const struct sb_certificate_request request = {
        SB_FOR_AUTHORITY, name,
        .term = {change->now - SB_BACKDATED, change->now + OWN_AUTHORITY_LIFETIME}};
    struct sb_issued_certificate issued = {0};
    struct sb_buf pem = {0};
    struct sb_error err;

    sb_authority_name_make(name);
    SB_ASSERT(sb_certificate_issue(&request, NULL, &issued, &err) == SB_OK);
    sb_buf_printf(&pem, "%s%s", issued.chain, issued.key);
    sb_change_add_own_authority(change, sb_buf_text(&pem));

    struct sb_keys *keys = sb_keys_of_authority(sb_buf_text(&pem));
    sb_buf_free(&pem);
    free(issued.chain);
    free(issued.key);
    return keys;
}

struct sb_keys *sb_authority_open(const struct sb_api *api, struct sb_change *change)
{
    if (api->setup.keys->issuer)
        return sb_keys_copy(api->setup.keys->issuer);
    if (!own_root(api))
        return NULL;

    const struct sb_entity *stored = sb_table_find(api->table, SB_JOIN_TOKEN, SB_OWN_AUTHORITY);
    if (!stored)
        return change ? make_own(change) : NULL;

    struct sb_keys *keys =
        stored->join_token.authority ? sb_keys_of_authority(stored->join_token.authority) : NULL;
    sb_entity_unref(stored);
    return keys;
}

static void add_fingerprint(struct sb_strings *list, const X509 *certificate)
{
    char fingerprint[SB_FINGERPRINT_TEXT];

    sb_certificate_fingerprint(certificate, fingerprint);
    if (list->count < SB_AUTHORITIES_MAX && !sb_strings_contain(list, fingerprint))
        sb_strings_add(list, fingerprint);
}

struct sb_strings sb_authority_fingerprints(const struct sb_api *api,
                                            const struct sb_keys *authority)
{
    struct sb_strings list = {0};

    if (!own_root(api))
        return list;
    add_fingerprint(&list, own_root(api));
    if (authority && sb_keys_root(authority))
        add_fingerprint(&list, sb_keys_root(authority));
    return list;
}

void sb_authority_add_trusted(const struct sb_api *api, struct sb_strings *fingerprints)
{
    const struct sb_keys *own = api->setup.keys->own;

    for (int i = 0; fingerprints->count && i < sk_X509_num(own->authorities); i++)
        add_fingerprint(fingerprints, sk_X509_value(own->authorities, i));
}

void sb_authority_announce(const struct sb_api *api)
{
    struct sb_keys *own = sb_live_is_root(api->setup.live) && !api->setup.keys->issuer
                              ? sb_authority_open(api, NULL)
                              : NULL;

    if (!own)
        return;

    struct sb_strings fingerprints = sb_authority_fingerprints(api, own);
    struct sb_buf text = {0};
    for (size_t i = 0; i < fingerprints.count; i++)
        sb_buf_printf(&text, "%s%s", i ? " " : "", fingerprints.items[i]);
    sb_tree_announce_authorities(api->setup.tree, sb_buf_text(&text));
    sb_buf_free(&text);
    sb_strings_free(&fingerprints);
    sb_keys_free(own);
}

/* Hosts */

static bool has_host(const struct sb_strings *hosts, const char *host)
{
    struct in6_addr wanted, listed;
    bool is_ipv6 = inet_pton(AF_INET6, host, &wanted) == 1;

    for (size_t i = 0; i < hosts->count; i++)
        if (is_ipv6 ? inet_pton(AF_INET6, hosts->items[i], &listed) == 1 &&
                          IN6_ARE_ADDR_EQUAL(&wanted, &listed)
                    : strcasecmp(hosts->items[i], host) == 0)
            return true;
    return false;
}

static void add_hosts_of(const struct sb_subtree *tree, const char *name, struct sb_strings *hosts)
{
    const struct sb_entity *node = sb_table_find(tree->table, SB_NODE, name);
    const struct sb_node_report *report = node ? sb_support_report_of(tree, name) : NULL;
    struct sb_buf host = {0};

    for (size_t i = 0; node && i < node->node.certified_hosts.count; i++)
        sb_strings_add(hosts, node->node.certified_hosts.items[i]);
    if (report && report->address) {
        sb_url_host(report->address, &host);
        sb_strings_add(hosts, sb_buf_text(&host));
    }
    sb_buf_free(&host);
    sb_entity_unref(node);
}

/* Of the other nodes that are a parent or a fallback. Sites that are neither may share a host, such
 * as the same private address in every shop. */
static struct sb_strings hosts_of_relays(const struct sb_api *api, const char *except)
{
    struct sb_subtree tree = sb_tree_subtree(api->setup.tree);
    struct sb_entities nodes = sb_table_list(api->table, SB_NODE);
    struct sb_strings seen = {0}, hosts = {0};

    sb_strings_add(&seen, except);
    for (size_t i = 0; i < nodes.count; i++) {
        const char *relays[] = {nodes.items[i]->node.parent, nodes.items[i]->node.fallback};

        for (size_t n = 0; n < SB_COUNT(relays); n++)
            if (!sb_strings_contain(&seen, relays[n])) {
                sb_strings_add(&seen, relays[n]);
                add_hosts_of(&tree, relays[n], &hosts);
            }
    }
    sb_strings_free(&seen);
    sb_entities_free(&nodes);
    return hosts;
}

/* A client that checks only the host could take the site for the root, or for a relay. A node keeps
 * a host that it has, or else any site could take that away by claiming it. */
static bool is_taken(const struct sb_api *api, const struct sb_entity *node,
                     const struct sb_strings *of_relays, const char *host)
{
    const struct sb_keys *own = api->setup.keys->own;

    if (node->node.hosts.count || sb_host_is_loopback(sb_bytes_of(host)))
        return false;
    return (own && sb_certificate_covers(own->own, host)) ||
           (has_host(of_relays, host) && !has_host(&node->node.certified_hosts, host));
}

static void choose_hosts(const struct sb_api *api, struct sb_entity *node,
                         const struct sb_strings *asked)
{
    struct sb_strings of_relays = hosts_of_relays(api, node->name), allowed = {0}, chosen = {0};

    sb_join_choose_hosts(node, asked, &allowed);
    for (size_t i = 0; i < allowed.count; i++) {
        const char *host = allowed.items[i];

        if (!sb_is_certificate_host(host))
            continue;
        if (is_taken(api, node, &of_relays, host))
            sb_log(SB_INFO,
                   "node \"%s\" does not get the host \"%s\", which is the root's or a relay's",
                   node->name, host);
        else
            sb_strings_add(&chosen, host);
    }
    sb_strings_free(&node->node.certified_hosts);
    node->node.certified_hosts = chosen;
    sb_strings_free(&allowed);
    sb_strings_free(&of_relays);
}

enum sb_status sb_authority_sign(const struct sb_api *api, const struct sb_keys *authority,
                                 struct sb_entity *node, EVP_PKEY *public_key,
                                 const struct sb_strings *hosts, char **chain, struct sb_error *err)
{
    int64_t now = sb_wall_time(), end = authority->chain_expiry.term.until;
    int64_t lifetime = (int64_t)node->node.tokens.lifetime * SB_SECOND;
    struct sb_term term = {now - SB_BACKDATED, end};

    if (sb_keys_check_current(authority, now, err) != SB_OK) {
        err->status = SB_UNAVAILABLE;
        return sb_error_wrap(err, "the root cannot sign certificates");
    }

    /* A short term would be expiring from the start, if most of it lay in the past. */
    if (lifetime)
        term = (struct sb_term){now - SB_MIN(SB_BACKDATED, lifetime / 4),
                                SB_MIN(end, now + lifetime + SB_SECOND)};

    choose_hosts(api, node, hosts);

    struct sb_issued_certificate issued = {0};
    enum sb_status status = sb_certificate_issue(
        &(struct sb_certificate_request){SB_FOR_NODE, node->name, &node->node.certified_hosts, term,
                                         public_key},
        authority, &issued, err);

    *chain = issued.chain;
    return status;
}
