/* gzip.h - inflates the gzipped body of a request, up to the node's limit. */
#ifndef SB_INPUT_HTTP_GZIP_H
#define SB_INPUT_HTTP_GZIP_H

#include "base/buf.h"

/* SB_UNSUPPORTED if the body starts as gzip does, so that it is not mistaken for text. */
enum sb_status sb_gzip_check_inflated(struct sb_bytes body, struct sb_error *err);

/* Fills the empty *out with all the members in turn; the caller frees it in any case. Stops with
 * SB_TOO_LARGE as soon as they pass max-inflated-body. */
enum sb_status sb_gzip_inflate(struct sb_bytes body, struct sb_buf *out, struct sb_error *err);

#endif
