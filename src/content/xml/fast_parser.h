/* fast_parser.h - reads everyday XML several times as fast as libxml2, and declines all other.
 *
 * Everyday XML is well-formed, with namespaces, and has only elements, attributes, text and CDATA,
 * after an optional declaration. Its names are ASCII, and not very many; it uses the prefix xml
 * only in xml:lang; and its references are to the five built-in entities or to ASCII characters.
 *
 * All of a document is checked before any of it is reported. What is then reported is what libxml2
 * would report, though text may come in other pieces. So libxml2 alone decides what is malformed,
 * and words the error. tests/unit/content/fast_parser_test.c and the fuzzer compare the two.
 */
#ifndef SB_CONTENT_XML_FAST_PARSER_H
#define SB_CONTENT_XML_FAST_PARSER_H

#include <libxml/parser.h>
#include <stdbool.h>

#include "base/buf.h"

struct sb_fast_parser {
    /* Its startElementNs, endElementNs and characters are called. Equal names and URIs have equal
     * pointers, which last for the whole reading. */
    const xmlSAXHandler *sax;
    void *arg;
    uint64_t most_depth, most_bindings, most_attributes; /* Beyond these, it declines. */

    /* For the callbacks: where the start tag's "/>" or ">" is, or where the end tag ends. */
    const char *at;

    /* They may set these: to be told nothing of the starting element's content, or nothing more. */
    bool skip, stop;
};

/* The URI that is reported for the prefix xml, which no element declares. */
extern const char sb_fast_parser_xml_uri[];

/* False, with no callback made, if it declines. */
bool sb_fast_parse(struct sb_bytes document, struct sb_fast_parser *fast);

#endif
