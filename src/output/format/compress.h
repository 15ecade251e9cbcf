/* compress.h - frames of gzip or zstd. Each is whole and has a checksum, and a run of them reads as
 * one text. */
#ifndef SB_OUTPUT_FORMAT_COMPRESS_H
#define SB_OUTPUT_FORMAT_COMPRESS_H

#include "routing/model/options.h"

/* `kind` is SB_GZIP or SB_ZSTD. Appends one frame. */
void sb_compress(struct sb_buf *out, struct sb_bytes text, enum sb_compression kind);

/* How many bytes at the start are whole, sound frames. */
size_t sb_compressed_length(struct sb_bytes frames, enum sb_compression kind);

/* Whether a sound frame starts anywhere in bytes that begin with a bad one. */
bool sb_compressed_follows(struct sb_bytes damaged, enum sb_compression kind);

#endif
