/* sldc.h - decompresses SLDC (ECMA-321), with which Windows compresses the messages it forwards.
 *
 * It does no I/O, and takes time in proportion to its input and its output.
 */
#ifndef SB_INPUT_WEF_SLDC_H
#define SB_INPUT_WEF_SLDC_H

#include <stdbool.h>

#include "base/buf.h"

/* Whether the data starts as SLDC must. Windows labels some messages as SLDC that are not. */
bool sb_sldc_recognise(struct sb_bytes data);

/* Appends the first record to `out`, and ignores what follows it. SB_TOO_LARGE if the record has
 * more than `most` bytes, and SB_INVALID if it is malformed. */
enum sb_status sb_sldc_decompress(struct sb_bytes data, size_t most, struct sb_buf *out,
                                  struct sb_error *err);

#endif
