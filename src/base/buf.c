#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

/* glibc hands a thread small blocks that other threads have allocated, and realloc grows a block in
 * its own arena. Batches would then wander among the arenas, and leave each as large as the cache.
 */
enum { SMALL_BLOCK = 1032 };

char *sb_buf_space(struct sb_buf *buf, size_t more)
{
    SB_ASSERT(more < SIZE_MAX / 4 - buf->len);
    if (buf->data && buf->cap - buf->len > more)
        return buf->data + buf->len;

    char *small = buf->cap <= SMALL_BLOCK ? buf->data : NULL;

    buf->cap = SB_MAX(buf->len + more + 1, SB_MAX(buf->cap * 2, 128));
    buf->data = sb_realloc(small ? NULL : buf->data, buf->cap);
    if (small)
        memcpy(buf->data, small, buf->len);
    free(small);
    return buf->data + buf->len;
}

char *sb_buf_zeros(struct sb_buf *buf, size_t len)
{
    char *at = memset(sb_buf_space(buf, len), 0, len);

    buf->len += len;
    return at;
}

void sb_buf_printf(struct sb_buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    SB_ASSERT(len >= 0);

    va_start(args, format);
    vsnprintf(sb_buf_space(buf, (size_t)len), (size_t)len + 1, format, args);
    va_end(args);
    buf->len += (size_t)len;
}

char *sb_buf_text(struct sb_buf *buf)
{
    *sb_buf_space(buf, 0) = '\0';
    return buf->data;
}

void sb_buf_free(struct sb_buf *buf)
{
    free(buf->data);
    *buf = (struct sb_buf){0};
}
