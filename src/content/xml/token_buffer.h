/* token_buffer.h - the tokens that the fast parser (fast_parser.h) has read, kept until the whole
 * document has proved well-formed.
 *
 * A start token is followed by its namespace bindings and then by its attributes.
 */
#ifndef SB_CONTENT_XML_TOKEN_BUFFER_H
#define SB_CONTENT_XML_TOKEN_BUFFER_H

#include "content/xml/fast_parser.h"
#include "content/xml/name_table.h"

/* These two are laid out as libxml2's callbacks have them. */

struct sb_xml_token_binding {
    const char *prefix, *uri;
};

struct sb_xml_token_attribute {
    const char *local, *prefix, *uri, *value, *value_end;
};

enum sb_xml_token_kind { SB_XML_TOKEN_START, SB_XML_TOKEN_END, SB_XML_TOKEN_TEXT };

struct sb_xml_token {
    const char *at; /* The text; or what the callbacks are given as `at`. */
    uint32_t
        extent; /* The text's length; or where in the token buffer the element's other token is. */
    uint8_t kind;

    /* Only for a start. */
    uint8_t binding_count, attribute_count;
    const struct sb_interned_name *name;
    const char *uri;
};

static inline struct sb_xml_token *sb_xml_token_at(const struct sb_buf *tokens, size_t offset)
{
    return (struct sb_xml_token *)(void *)(tokens->data + offset);
}

/* Makes the callbacks. */
void sb_token_buffer_replay(const struct sb_buf *tokens, struct sb_fast_parser *fast);

#endif
