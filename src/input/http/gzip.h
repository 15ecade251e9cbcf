/* gzip.h - a compressed body made whole, never to more than a request may be. */
#ifndef SB_INPUT_HTTP_GZIP_H
#define SB_INPUT_HTTP_GZIP_H

#include <stdbool.h>

#include "base/buf.h"

bool sb_gzip_starts(struct sb_bytes body); /* With the mark of a gzip member. */

/* Fills the empty *out with all the members in turn; the caller frees it in any case. Stops with
 * SB_TOO_LARGE as soon as they pass max-inflated-body. */
enum sb_status sb_gzip_inflate(struct sb_bytes body, struct sb_buf *out, struct sb_error *err);

#endif
