/* headers.h - a request's headers, as "Name: value" lines that each end with a NUL. */
#ifndef SB_NET_HEADERS_H
#define SB_NET_HEADERS_H

#include "base/buf.h"

static inline void sb_header_add(struct sb_buf *headers, const char *name, const char *value)
{
    sb_buf_puts(headers, name);
    sb_buf_puts(headers, ": ");
    sb_buf_add(headers, value, strlen(value) + 1);
}

#endif
