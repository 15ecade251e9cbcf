/* registry.c - the list of this program's inputs. */
#include "input/input.h"

/* The row NAME stands for the descriptor sb_NAME_input. The first HTTP input that recognises a
 * request reads it, and `plain` recognises all. */
/* clang-format off */
#define INPUTS(ROW) \
    ROW(cloudevents) \
    ROW(notify) \
    ROW(multipart) \
    ROW(plain) \
    ROW(syslog) \
    ROW(hec) \
    ROW(otlp) \
    ROW(bulk) \
    ROW(publish_url) \
    ROW(file) \
    ROW(kafka) \
    ROW(wef) \
    ROW(onvif)
/* clang-format on */

#define DECLARE(name) extern const struct sb_input_descriptor sb_##name##_input;
INPUTS(DECLARE)

#define ADDRESS(name) &sb_##name##_input,
const struct sb_input_descriptor *const sb_inputs[] = {INPUTS(ADDRESS) NULL};
