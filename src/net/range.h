/* range.h - a range of IPv4 or IPv6 addresses. An IPv4 address that arrived over IPv6 is IPv4. */
#ifndef SB_NET_RANGE_H
#define SB_NET_RANGE_H

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

struct sb_range {
    struct in6_addr start; /* IPv4 is in its mapped form. */
    unsigned bits;         /* How many of those 128 an address must share. */
};

/* "10.0.0.0/8", "fd00::/8", or one address. */
enum sb_status sb_range_parse(const char *text, struct sb_range *out, struct sb_error *err);
bool sb_range_holds(const struct sb_range *range, const struct in6_addr *address);

/* A socket's address, in the form that ranges take. */
struct in6_addr sb_range_address(const struct sockaddr *address);

#endif
