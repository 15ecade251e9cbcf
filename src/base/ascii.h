/* ascii.h - skips over printable ASCII quickly, sixteen bytes at a time, for the parsers and
 * escapers.
 */
#ifndef SB_BASE_ASCII_H
#define SB_BASE_ASCII_H

#include "base/buf.h"

/* The first byte from `at` on that is below a space, beyond ASCII, or one of the three given; or
 * `end`. */
static inline const char *sb_skip_ascii(const char *at, const char *end, char a, char b, char c)
{
    typedef signed char block __attribute__((vector_size(16)));

    for (block bytes; end - at >= (ptrdiff_t)sizeof bytes; at += sizeof bytes) {
        memcpy(&bytes, at, sizeof bytes);

        block stops = (bytes < ' ') | (bytes == (signed char)a) | (bytes == (signed char)b) |
                      (bytes == (signed char)c);
        uint64_t first = sb_get64((char *)&stops), second = sb_get64((char *)&stops + 8);

        if (first | second)
            return first ? at + __builtin_ctzll(first) / 8 : at + 8 + __builtin_ctzll(second) / 8;
    }
    while (at < end && (signed char)*at >= ' ' && *at != a && *at != b && *at != c)
        at++;
    return at;
}

#endif
