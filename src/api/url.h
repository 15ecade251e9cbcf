/* url.h - checks of the URLs of nodes and of sources' producers.
 *
 * A URL may hold a password, so errors never quote one.
 */
#ifndef SB_API_URL_H
#define SB_API_URL_H

#include "base/url_secrets.h"
#include "net/url.h"
#include "routing/model/field.h"

bool sb_url_is_secure(const char *url);

enum { SB_NODE_URLS_MAX = 8 };

/* Reads one node's URLs, with commas between them, and puts them before those in `urls`, with no
 * '/' at their ends. All must have one scheme. */
enum sb_status sb_url_read_node(const char *text, struct sb_strings *urls, struct sb_error *err);

/* Checks a URL that a user gives in that field of a subscription, a service or a source. */
enum sb_status sb_url_check_for(enum sb_kind kind, const char *field, const char *url,
                                struct sb_error *err);

/* Trims the URL that a request has under that name, and checks it. One that is absent is empty. */
enum sb_status sb_url_take(enum sb_kind kind, json_t *request, const char *name,
                           struct sb_error *err);

#endif
