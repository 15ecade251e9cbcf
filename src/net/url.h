/* url.h - checks of a URL that a user gives, by the library that will connect to it.
 *
 * Each returns SB_INVALID with advice. A URL may hold a password, so errors never quote one.
 */
#ifndef SB_NET_URL_H
#define SB_NET_URL_H

#include "base/buf.h"
#include "base/error.h"

/* It must be one whole http or https URL. */
enum sb_status sb_url_check(const char *url, struct sb_error *err);

/* It must not be a list of URLs. */
enum sb_status sb_url_check_single(const char *url, struct sb_error *err);

/* Refuses what libcurl accepts but would not send as it was meant, such as a '#' or a ${variable}.
 * The URL must have a "://". */
enum sb_status sb_url_check_literal(const char *url, struct sb_error *err);

/* Both sb_url_check and sb_url_check_literal. The URL may not hold a username or a password. */
enum sb_status sb_url_check_anonymous(const char *url, struct sb_error *err);

/* The first three, for a URL with any scheme and a "://". */
enum sb_status sb_url_check_host(const char *url, struct sb_error *err);

/* Appends the URL's host, if it has one. An IPv6 address comes without brackets. */
void sb_url_host(const char *url, struct sb_buf *out);

#endif
