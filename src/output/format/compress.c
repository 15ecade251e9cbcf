#include "output/format/compress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, GZIP_LEVEL = 3, GZIP_MEMORY = 8, SCRATCH = 32 * 1024 };

static void add_gzip(struct sb_buf *out, struct sb_bytes text)
{
    z_stream stream = {.next_in = (const Bytef *)text.data, .avail_in = (uInt)text.len};

    SB_ASSERT(deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                           Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, text.len);
    stream.next_out = (Bytef *)sb_buf_space(out, stream.avail_out);
    SB_ASSERT(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    out->len += stream.total_out;
    deflateEnd(&stream);
}

static void add_zstd(struct sb_buf *out, struct sb_bytes text)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    size_t space = ZSTD_compressBound(text.len);

    SB_ASSERT(context);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);

    size_t len = ZSTD_compress2(context, sb_buf_space(out, space), space, text.data, text.len);
    SB_ASSERT(!ZSTD_isError(len));
    out->len += len;
    ZSTD_freeCCtx(context);
}

const char *const sb_compression_names[] = {"default", "none", "gzip", "zstd", NULL};

enum sb_compression sb_compression_of(const struct sb_options *options,
                                      const struct sb_option *option)
{
    uint64_t chosen = sb_option_number(options, option);

    return (enum sb_compression)(chosen == SB_DEFAULT_COMPRESSION ? option->default_number
                                                                  : chosen);
}

void sb_compress_in_place(struct sb_buf *text, enum sb_compression kind)
{
    struct sb_buf frame = {0};

    (kind == SB_GZIP ? add_gzip : add_zstd)(&frame, sb_buf_bytes(text));
    text->len = 0;
    sb_buf_add(text, frame.data, frame.len);
    sb_buf_free(&frame);
}

static size_t gzip_length(struct sb_bytes frames)
{
    z_stream stream = {.next_in = (const Bytef *)frames.data, .avail_in = (uInt)frames.len};
    Bytef scratch[SCRATCH];
    size_t valid = 0;

    SB_ASSERT(inflateInit2(&stream, GZIP_WINDOW) == Z_OK);
    for (int code = Z_OK; code == Z_OK;) {
        stream.next_out = scratch;
        stream.avail_out = sizeof scratch;
        code = inflate(&stream, Z_NO_FLUSH);
        if (code == Z_STREAM_END) {
            valid = (size_t)((const char *)stream.next_in - frames.data);
            code = inflateReset(&stream);
        }
    }
    inflateEnd(&stream);
    return valid;
}

static size_t zstd_length(struct sb_bytes frames)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer in = {frames.data, frames.len, 0};
    char scratch[SCRATCH];
    size_t valid = 0;

    SB_ASSERT(context);
    for (bool is_advancing = true; is_advancing;) {
        ZSTD_outBuffer out = {scratch, sizeof scratch, 0};
        size_t before = in.pos, code = ZSTD_decompressStream(context, &out, &in);

        if (code == 0)
            valid = in.pos;
        is_advancing = !ZSTD_isError(code) && (in.pos > before || out.pos > 0);
    }
    ZSTD_freeDCtx(context);
    return valid;
}

size_t sb_compressed_length(struct sb_bytes frames, enum sb_compression kind)
{
    return (kind == SB_GZIP ? gzip_length : zstd_length)(frames);
}

bool sb_compressed_follows(struct sb_bytes damaged, enum sb_compression kind)
{
    const char *magic = kind == SB_GZIP ? "\x1f\x8b\x08" : "\x28\xb5\x2f\xfd";
    const char *end = damaged.data + damaged.len;

    for (const char *at = damaged.data; (at = memmem(at, (size_t)(end - at), magic, strlen(magic)));
         at++)
        if (sb_compressed_length((struct sb_bytes){at, (size_t)(end - at)}, kind))
            return true;
    return false;
}
