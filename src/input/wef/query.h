/* query.h - the query that tells a Windows machine which of its events to forward. No I/O. */
#ifndef SB_INPUT_WEF_QUERY_H
#define SB_INPUT_WEF_QUERY_H

#include "base/buf.h"
#include "routing/model/source.h"

/* Appends a QueryList element: the source's own, or one for its channels, or else the default. */
void sb_wef_query_write(struct sb_buf *out, const struct sb_producer *producer);

#endif
