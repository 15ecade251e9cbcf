#include "input/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/limit_table.h"

enum { GZIP_WRAPPER = 16 }; /* Added to the window's bits. */

#define STEP (64 * SB_KIB)

enum sb_status sb_gzip_check_inflated(struct sb_bytes body, struct sb_error *err)
{
    if (body.len < 3 || memcmp(body.data, "\x1f\x8b\x08", 3) != 0)
        return SB_OK;
    return sb_fail(
        err, SB_UNSUPPORTED,
        "the body is compressed; gzip it only once, and send \"Content-Encoding: gzip\"");
}

static enum sb_status inflate_member(z_stream *stream, struct sb_buf *out, struct sb_error *err)
{
    const uint64_t limit = sb_limit(SB_LIMIT_INFLATED);
    int result = Z_OK;

    while (result == Z_OK && out->len <= limit) {
        uInt space = (uInt)SB_MIN(STEP, limit + 1 - out->len);

        stream->next_out = (Bytef *)sb_buf_space(out, space);
        stream->avail_out = space;
        result = inflate(stream, Z_NO_FLUSH);
        out->len += space - stream->avail_out;
    }
    if (out->len > limit)
        return sb_fail(err, SB_TOO_LARGE,
                       "once inflated, the request is larger than the limit of %s",
                       SB_CITE(SB_LIMIT_INFLATED));
    if (result == Z_BUF_ERROR)
        return sb_fail(err, SB_INVALID, "the gzip body is cut short");
    if (result != Z_STREAM_END)
        return sb_fail(err, SB_INVALID, "Content-Encoding says gzip, but the body is not: %s",
                       stream->msg ? stream->msg : zError(result));
    return SB_OK;
}

enum sb_status sb_gzip_inflate(struct sb_bytes body, struct sb_buf *out, struct sb_error *err)
{
    z_stream stream = {.next_in = (const Bytef *)body.data, .avail_in = (uInt)body.len};
    enum sb_status status;

    SB_ASSERT(inflateInit2(&stream, GZIP_WRAPPER + MAX_WBITS) == Z_OK);
    while ((status = inflate_member(&stream, out, err)) == SB_OK && stream.avail_in)
        inflateReset(&stream);
    inflateEnd(&stream);
    return status;
}
