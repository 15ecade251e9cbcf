/* skim_tape.h - what the skimmer has read, kept until the whole document has proved sound.
 *
 * A tape is a row of steps. A start is followed by its bindings and then its attributes.
 */
#ifndef SB_SKIM_TAPE_H
#define SB_SKIM_TAPE_H

#include "content/skim.h"
#include "content/skim_names.h"

/* These two are laid out as libxml2's callbacks have them. */

struct sb_skim_binding {
    const char *prefix, *uri;
};

struct sb_skim_attribute {
    const char *local, *prefix, *uri, *value, *value_end;
};

enum sb_step_kind { SB_STEP_START, SB_STEP_END, SB_STEP_TEXT };

struct sb_step {
    const char *at;  /* The text; or what the callbacks are given as `at`. */
    uint32_t extent; /* The text's length; or where on the tape the element's other step is. */
    uint8_t kind;

    /* Only for a start. */
    uint8_t binding_count, attribute_count;
    const struct sb_skim_name *name;
    const char *uri;
};

static inline struct sb_step *sb_step_at(const struct sb_buf *tape, size_t offset)
{
    return (struct sb_step *)(void *)(tape->data + offset);
}

/* Makes the callbacks. */
void sb_tape_play(const struct sb_buf *tape, struct sb_skim *skim);

#endif
