/* texts.h - long texts and random ones, for tests of what reads them. */
#ifndef SB_TEXTS_H
#define SB_TEXTS_H

#include "base/buf.h"
#include "unit.h"

#define PICK(dice, choices) ((choices)[roll(dice, SB_COUNT(choices))])

/* Returns all the text so far. */
static inline const char *add_times(struct sb_buf *out, const char *piece, size_t times)
{
    while (times--)
        sb_buf_puts(out, piece);
    return sb_buf_text(out);
}

#endif
