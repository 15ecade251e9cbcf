/* compress.h - compresses a text into one gzip or zstd frame, and checks files of such frames. Each
 * frame has a checksum, and frames that are joined decompress as one text.
 */
#ifndef SB_OUTPUT_FORMAT_COMPRESS_H
#define SB_OUTPUT_FORMAT_COMPRESS_H

#include "routing/model/options.h"

/* The choices of an option named "compression". The first stands for its row's default. */
enum sb_compression { SB_DEFAULT_COMPRESSION, SB_UNCOMPRESSED, SB_GZIP, SB_ZSTD };
extern const char *const sb_compression_names[];

/* The value of such an option. Never SB_DEFAULT_COMPRESSION. */
enum sb_compression sb_compression_of(const struct sb_options *options,
                                      const struct sb_option *option);

/* Replaces the buffer's text with one frame that holds it. `kind` is SB_GZIP or SB_ZSTD. */
void sb_compress_in_place(struct sb_buf *text, enum sb_compression kind);

/* How many bytes at the start are whole, valid frames. */
size_t sb_compressed_length(struct sb_bytes frames, enum sb_compression kind);

/* Whether a valid frame starts anywhere in bytes that begin with a bad one. */
bool sb_compressed_follows(struct sb_bytes damaged, enum sb_compression kind);

#endif
