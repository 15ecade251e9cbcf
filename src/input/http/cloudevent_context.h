/* cloudevent_context.h - checks the context attributes of a CloudEvent, and turns them into an
 * event's attributes.
 *
 * The node gives each event its own id, source and time. So a sender's attribute with such a name
 * is kept with "ce" in front, as in ceid. If the sender gave that name too, the event has passed
 * through a node before, and the first sender's value is kept.
 */
#ifndef SB_INPUT_HTTP_CLOUDEVENT_CONTEXT_H
#define SB_INPUT_HTTP_CLOUDEVENT_CONTEXT_H

#include "base/buf.h"

/* Attributes, and the offset of each in the text, sorted by name. */
struct sb_attribute_index {
    struct sb_buf text;
    uint32_t *offsets;
    size_t count;
};

/* Zeroed is empty. */
struct sb_cloudevent_context {
    struct sb_attribute_index given;      /* Under the sender's names, in lower case. */
    struct sb_attribute_index attributes; /* Once it is finished. */
};

/* Refuses a name that CloudEvents does not allow, a repeated name, and what XML cannot carry. */
enum sb_status sb_cloudevent_context_add(struct sb_cloudevent_context *context,
                                         struct sb_bytes name, struct sb_bytes value,
                                         struct sb_error *err);
const char *sb_cloudevent_context_get(const struct sb_cloudevent_context *context,
                                      const char *name); /* Or NULL. */

/* Sets the attributes, or names the required ones that are missing, each after `prefix`. */
enum sb_status sb_cloudevent_context_finish(struct sb_cloudevent_context *context,
                                            const char *prefix, struct sb_error *err);
void sb_cloudevent_context_free(struct sb_cloudevent_context *context);

#endif
