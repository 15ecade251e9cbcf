#include "node/hosts.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include "net/tls/issue.h"
#include "wire/join_message.h"

static void add(struct sb_strings *hosts, const char *host)
{
    if (hosts->count < SB_JOIN_HOSTS_MAX && sb_is_certificate_host(host) &&
        strcmp(host, "0.0.0.0") != 0 && strcmp(host, "::") != 0 && !sb_strings_contain(hosts, host))
        sb_strings_add(hosts, host);
}

/* The address is HOST, HOST:PORT or [HOST]:PORT, and a path may follow. */
static void add_host_of(struct sb_strings *hosts, const char *address)
{
    const char *start = address + (address[0] == '[');
    char host[SB_SUBJECT_TEXT];

    snprintf(host, sizeof host, "%.*s", (int)strcspn(start, start > address ? "]" : ":/"), start);
    add(hosts, host);
}

static void add_interfaces(struct sb_strings *hosts)
{
    struct ifaddrs *all = NULL;
    char host[NI_MAXHOST];

    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *at = all; at; at = at->ifa_next)
        if (at->ifa_addr &&
            getnameinfo(at->ifa_addr,
                        at->ifa_addr->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                           : sizeof(struct sockaddr_in6),
                        host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0)
            add(hosts, host);
    freeifaddrs(all);
}

struct sb_strings sb_hosts_of_node(const struct sb_settings *settings)
{
    struct sb_strings hosts = {0};
    char machine[SB_SUBJECT_TEXT] = "";

    if (settings->tls.cert || settings->tls.allow_plaintext ||
        !sb_settings_have_secure_parent(settings))
        return hosts;
    if (settings->advertise)
        add_host_of(&hosts, strstr(settings->advertise, "//") + strlen("//"));
    add_host_of(&hosts, settings->listen);
    if (gethostname(machine, sizeof machine - 1) == 0)
        add(&hosts, machine);
    add_interfaces(&hosts);
    add(&hosts, "localhost");
    return hosts;
}
