/* buf.h - a growing run of bytes, a borrowed view of some, and fixed byte order.
 *
 * A zeroed sb_buf is empty and ready. Stored integers are little-endian.
 */
#ifndef SB_BASE_BUF_H
#define SB_BASE_BUF_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct sb_bytes {
    const char *data;
    size_t len;
};

struct sb_buf {
    char *data;
    size_t len, cap;
};

/* Makes space for more bytes and a NUL, and returns where they go. The caller adds to len. */
char *sb_buf_space(struct sb_buf *buf, size_t more);

static inline void sb_buf_add(struct sb_buf *buf, const void *data, size_t len)
{
    if (len == 0)
        return;
    memcpy(buf->cap - buf->len > len ? buf->data + buf->len : sb_buf_space(buf, len), data, len);
    buf->len += len;
}

static inline void sb_buf_puts(struct sb_buf *buf, const char *text)
{
    sb_buf_add(buf, text, strlen(text));
}

static inline void sb_buf_putc(struct sb_buf *buf, char c)
{
    sb_buf_add(buf, &c, 1);
}

/* Appends len zero bytes and returns them. */
char *sb_buf_zeros(struct sb_buf *buf, size_t len);
void sb_buf_printf(struct sb_buf *buf, const char *format, ...) SB_PRINTF(2, 3);

/* The contents with a NUL after them, valid until the buffer next changes. */
char *sb_buf_text(struct sb_buf *buf);

/* Frees the contents and leaves the buffer empty and ready. */
void sb_buf_free(struct sb_buf *buf);

static inline struct sb_bytes sb_buf_bytes(const struct sb_buf *buf)
{
    return (struct sb_bytes){buf->data ? buf->data : "", buf->len};
}

static inline struct sb_bytes sb_bytes_of(const char *text)
{
    return (struct sb_bytes){text, strlen(text)};
}

static inline void sb_put32(char *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof value);
}

static inline void sb_put64(char *at, uint64_t value)
{
    value = htole64(value);
    memcpy(at, &value, sizeof value);
}

static inline uint32_t sb_get32(const char *at)
{
    uint32_t value;

    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t sb_get64(const char *at)
{
    uint64_t value;

    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

#endif
