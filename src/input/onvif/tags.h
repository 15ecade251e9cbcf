/* tags.h - scans the tags of an XML document that may be malformed, without a parser.
 *
 * For well-formed XML it finds exactly the document's tags. It checks nothing, never fails, takes
 * linear time and does no I/O. The text must be in an encoding that extends ASCII.
 */
#ifndef SB_INPUT_ONVIF_TAGS_H
#define SB_INPUT_ONVIF_TAGS_H

#include <stdbool.h>

#include "base/buf.h"

struct sb_tag {
    enum { SB_START_TAG, SB_END_TAG, SB_EMPTY_TAG } kind;
    struct sb_bytes whole, name, attributes;
};

/* Set `rest`, and zero the other. */
struct sb_tags {
    struct sb_bytes rest;
    bool damaged; /* Comments, CDATA and instructions are no longer skipped, as one had no end. */
};

/* False after the last. */
bool sb_tags_next(struct sb_tags *tags, struct sb_tag *tag);

/* Whether this is its name without the prefix. */
bool sb_tag_is(const struct sb_tag *tag, const char *local_name);

struct sb_tag_attribute {
    struct sb_bytes whole, name, value;
};

/* Takes the first attribute off *rest. False after the last, or at one that is malformed. */
bool sb_tag_next_attribute(struct sb_bytes *rest, struct sb_tag_attribute *attribute);

#endif
