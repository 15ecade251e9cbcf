#include "net/client/egress_policy.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

enum { V4_AT = 12 };

static const char loopback[] = "it is on loopback, and this node listens beyond it";
static const char link_local[] = "it is link-local";
static const char no_host[] = "it is not the address of one other host";
static const char metadata[] = "it is where a cloud serves a machine's credentials";

/* A metadata address stands alone, so that allowing the range around it leaves it denied. */
static const struct {
    const char *range, *why;
} defaults[] = {
    {"127.0.0.0/8", loopback},     {"::1", loopback},           {"169.254.0.0/16", link_local},
    {"fe80::/10", link_local},     {"0.0.0.0/8", no_host},      {"::", no_host},
    {"224.0.0.0/4", no_host},      {"ff00::/8", no_host},       {"255.255.255.255", no_host},
    {"169.254.169.254", metadata}, {"fd00:ec2::254", metadata}, {"100.100.100.200", metadata},
    {"168.63.129.16", metadata},   {"192.0.0.192", metadata},   {"fd20:ce::254", metadata},
};

static enum sb_status parse(const char *text, struct sb_egress_policy_rule *out,
                            struct sb_error *err)
{
    const char *start = text + (text[0] == '['), *colon = strrchr(text, ':');
    const char *end = start > text ? strchr(text, ']') : colon == strchr(text, ':') ? colon : NULL;
    const char *rest = end ? end + (start > text) : "";
    char range[INET6_ADDRSTRLEN + sizeof "/128"];
    uint64_t port = 0;

    if ((start > text && !end) ||
        !sb_text_copy(range, sizeof range,
                      end ? (struct sb_bytes){start, (size_t)(end - start)} : sb_bytes_of(text)) ||
        sb_range_parse(range, &out->range, err) != SB_OK ||
        (rest[0] && (rest[0] != ':' || sb_count_parse(rest + 1, 1, 65535, &port, err) != SB_OK)))
        return sb_fail(err, SB_INVALID,
                       "\"%.80s\" is not an address or a range, with a port or without, such as "
                       "10.0.0.0/8, 127.0.0.1:9000 or [fd00::/8]:443; a host's name will not do",
                       text);
    out->port = (unsigned)port;
    return SB_OK;
}

enum sb_status sb_egress_policy_check(const char *rule, struct sb_error *err)
{
    struct sb_egress_policy_rule parsed;

    return parse(rule, &parsed, err);
}

static void add(struct sb_egress_policy *reach, enum sb_egress_policy_kind kind, const char *text,
                const char *why)
{
    struct sb_egress_policy_rule rule = {.kind = kind, .why = why};
    struct sb_error err;

    SB_ASSERT(parse(text, &rule, &err) == SB_OK);
    reach->rules = sb_realloc(reach->rules, (reach->count + 1) * sizeof rule);
    reach->rules[reach->count++] = rule;
}

void sb_egress_policy_add(struct sb_egress_policy *reach, enum sb_egress_policy_kind kind,
                          const char *rule)
{
    static const char *const whys[] = {[SB_EGRESS_POLICY_DENY] = "callback-deny covers it",
                                       [SB_EGRESS_POLICY_LISTENER] =
                                           "this node itself listens there"};

    add(reach, kind, rule, whys[kind]);
}

void sb_egress_policy_add_defaults(struct sb_egress_policy *reach, bool exposed)
{
    for (size_t i = 0; i < SB_COUNT(defaults); i++)
        if (exposed || defaults[i].why != loopback)
            add(reach, SB_EGRESS_POLICY_DEFAULT, defaults[i].range, defaults[i].why);
}

void sb_egress_policy_free(struct sb_egress_policy *reach)
{
    free(reach->rules);
    *reach = (struct sb_egress_policy){0};
}

/* A NAT64 gateway would connect to the IPv4 address inside. */
static struct in6_addr unwrap(struct in6_addr address)
{
    static const unsigned char nat64[V4_AT] = {0, 0x64, 0xff, 0x9b};
    static const unsigned char mapped[V4_AT] = {[10] = 0xff, [11] = 0xff};

    if (memcmp(address.s6_addr, nat64, V4_AT) == 0)
        memcpy(address.s6_addr, mapped, V4_AT);
    return address;
}

static bool is_wildcard(const struct in6_addr *address)
{
    return IN6_IS_ADDR_UNSPECIFIED(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr32[3] == 0);
}

/* Connecting to a wildcard reaches loopback, all of which is this host's. */
static bool listens_on(const struct sb_egress_policy_rule *listener, const struct in6_addr *address,
                       bool (*is_local)(const struct in6_addr *))
{
    if (is_wildcard(address) || sb_range_holds(&listener->range, address))
        return true;
    return is_wildcard(&listener->range.start) &&
           ((IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[V4_AT] == IN_LOOPBACKNET) ||
            is_local(address));
}

static unsigned precedence(const struct sb_egress_policy_rule *rule)
{
    return (rule->range.bits * 2 + (rule->port != 0)) * SB_EGRESS_POLICY_LISTENER + rule->kind;
}

const char *sb_egress_policy_denial(const struct sb_egress_policy *reach, struct in6_addr address,
                                    unsigned port, bool (*is_local)(const struct in6_addr *address))
{
    const struct sb_egress_policy_rule *best = NULL, *listener = NULL;

    address = unwrap(address);
    for (const struct sb_egress_policy_rule *rule = reach->rules;
         rule < reach->rules + reach->count; rule++) {
        if (rule->port && rule->port != port)
            continue;
        if (rule->kind == SB_EGRESS_POLICY_LISTENER)
            listener = listens_on(rule, &address, is_local) ? rule : listener;
        else if (sb_range_holds(&rule->range, &address) &&
                 (!best || precedence(rule) > precedence(best)))
            best = rule;
    }
    if (listener && !(best && best->port))
        return listener->why;
    return best ? best->why : NULL;
}
