/* url_secrets.h - which parts of a URL may be secrets, and how it is shown without them. */
#ifndef SB_BASE_URL_SECRETS_H
#define SB_BASE_URL_SECRETS_H

#include <stdbool.h>

#include "base/buf.h"

#define SB_MASK "***"

/* A secret path comes without its leading slash. */
enum sb_url_part { SB_URL_PUBLIC, SB_URL_SECRET, SB_URL_SECRET_PATH };

typedef void sb_url_part_visitor(void *arg, struct sb_bytes part, enum sb_url_part kind);

/* Visits the whole URL of a receiver, a service or a producer, part after part. Its password, its
 * path and the values in its query are secrets. So is a user with no password, which is a token. A
 * path that a protocol fixes, such as /_bulk, is not, and nor is any part of a file: URL. */
void sb_url_split(const char *url, sb_url_part_visitor *visit, void *arg);

/* The user and the password. If there are none, it is empty, and lies where the host starts. */
struct sb_bytes sb_url_userinfo(const char *url);

/* Appends such a URL with SB_MASK for each secret. */
void sb_endpoint_mask(struct sb_buf *out, const char *url);

/* The same for a node's URL, whose path is shown unless it holds a token. */
void sb_url_mask(struct sb_buf *out, const char *url);

/* Whether `text` is what sb_endpoint_mask shows of the URL, which may be NULL. */
bool sb_endpoint_is_shown_as(const char *url, const char *text);

/* Returns `given`, with the secret of the URL in force for each SB_MASK that stands in its place:
 * as the password, the path, or the value of the same name. Secrets never go to another origin, so
 * the masks then stay. `in_force` may be NULL. The caller frees the result. */
char *sb_endpoint_unmask(const char *in_force, const char *given);

/* SB_INVALID if a URL that is about to be stored holds SB_MASK. */
enum sb_status sb_url_check_unmasked(const char *url, struct sb_error *err);

/* Whether they have the same scheme, host and port, as libcurl will read them. Others, such as
 * "pull", must be equal. */
bool sb_url_same_origin(const char *a, const char *b);

#endif
