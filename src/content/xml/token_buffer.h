/* token_buffer.h - what the skimmer has read, kept until the whole document has proved sound.
 *
 * A token buffer is a row of steps. A start is followed by its bindings and then its attributes.
 */
#ifndef SB_CONTENT_XML_TOKEN_BUFFER_H
#define SB_CONTENT_XML_TOKEN_BUFFER_H

#include "content/xml/fast_parser.h"
#include "content/xml/name_table.h"

/* These two are laid out as libxml2's callbacks have them. */

struct sb_fast_parser_binding {
    const char *prefix, *uri;
};

struct sb_fast_parser_attribute {
    const char *local, *prefix, *uri, *value, *value_end;
};

enum sb_xml_token_kind { SB_STEP_START, SB_STEP_END, SB_STEP_TEXT };

struct sb_xml_token {
    const char *at; /* The text; or what the callbacks are given as `at`. */
    uint32_t
        extent; /* The text's length; or where on the token buffer the element's other step is. */
    uint8_t kind;

    /* Only for a start. */
    uint8_t binding_count, attribute_count;
    const struct sb_interned_name *name;
    const char *uri;
};

static inline struct sb_xml_token *sb_step_at(const struct sb_buf *token_buffer, size_t offset)
{
    return (struct sb_xml_token *)(void *)(token_buffer->data + offset);
}

/* Makes the callbacks. */
void sb_token_buffer_replay(const struct sb_buf *token_buffer, struct sb_fast_parser *fast_parser);

#endif
