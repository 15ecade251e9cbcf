/* context.h - a CloudEvent's context, checked, and turned into an event's attributes.
 *
 * The node gives each event an id, a source and a time of its own, so a name that it uses itself
 * gains "ce" in front. Where the context has that name already, the event has been through a node
 * before, and the first sender's value is the one kept.
 */
#ifndef SB_INPUT_HTTP_CONTEXT_H
#define SB_INPUT_HTTP_CONTEXT_H

#include "base/buf.h"

/* Attributes, and where each starts, in the order of their names. */
struct sb_named {
    struct sb_buf text;
    uint32_t *index;
    size_t count;
};

/* Zeroed is empty. */
struct sb_context {
    struct sb_named given;      /* Under the sender's names, in lower case. */
    struct sb_named attributes; /* Once it is finished. */
};

/* Refuses a name that CloudEvents does not allow or that it has, and what XML cannot carry. */
enum sb_status sb_context_add(struct sb_context *context, struct sb_bytes name,
                              struct sb_bytes value, struct sb_error *err);
const char *sb_context_get(const struct sb_context *context, const char *name); /* Or NULL. */

/* Sets the attributes, or names the required ones that are missing, each after `prefix`. */
enum sb_status sb_context_finish(struct sb_context *context, const char *prefix,
                                 struct sb_error *err);
void sb_context_free(struct sb_context *context);

#endif
