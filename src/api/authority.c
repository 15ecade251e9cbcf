#include "api/authority.h"

#include <openssl/x509v3.h>

#include "base/clock.h"
#include "net/tls/issue.h"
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

/* A client that checks only the host could take such a site for the root. */
static bool is_roots_host(const struct sb_api *api, const char *host)
{
    const struct sb_keys *own = api->setup.keys->own;

    return own && sb_certificate_covers(own->own, host) && strcmp(host, "localhost") != 0 &&
           strcmp(host, "127.0.0.1") != 0 && strcmp(host, "::1") != 0;
}

static struct sb_strings choose_hosts(const struct sb_api *api, const struct sb_entity *node,
                                      const struct sb_strings *asked)
{
    struct sb_strings allowed = {0}, hosts = {0};

    sb_join_choose_hosts(node, asked, &allowed);
    for (size_t i = 0; i < allowed.count; i++)
        if (sb_is_certificate_host(allowed.items[i]) &&
            (node->node.hosts.count || !is_roots_host(api, allowed.items[i])))
            sb_strings_add(&hosts, allowed.items[i]);
    sb_strings_free(&allowed);
    return hosts;
}

enum sb_status sb_authority_sign(const struct sb_api *api, const struct sb_keys *authority,
                                 const struct sb_entity *node, EVP_PKEY *public_key,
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

    struct sb_strings chosen = choose_hosts(api, node, hosts);
    struct sb_issued_certificate issued = {0};
    enum sb_status status = sb_certificate_issue(
        &(struct sb_certificate_request){SB_FOR_NODE, node->name, &chosen, term, public_key},
        authority, &issued, err);

    sb_strings_free(&chosen);
    *chain = issued.chain;
    return status;
}
