/* transcript.h - what the skimmer reports of a document, and what libxml2 does, as text to compare.
 */
#ifndef SB_TRANSCRIPT_H
#define SB_TRANSCRIPT_H

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>

#include "base/limits.h"
#include "content/scanner.h"
#include "content/xml/fast_parser.h"
#include "content/xml/libxml.h"
#include "content/xml/xml.h"

struct transcript {
    struct sb_bytes document;
    struct sb_fast_parser fast_parser;
    xmlParserCtxtPtr parser;
    struct sb_buf text;
};

static inline void note_name(struct transcript *out, const xmlChar *const *parts, int count)
{
    for (int i = 0; i < count; i++)
        sb_buf_printf(&out->text, "\1%s", parts[i] ? (const char *)parts[i] : "\2");
}

static inline void note_place(struct transcript *out)
{
    const char *start = out->document.data;

    sb_buf_printf(&out->text, "\1at %ld, line %d\1",
                  out->parser ? (long)sb_libxml_offset(out->parser) : out->fast_parser.at - start,
                  out->parser ? xmlSAX2GetLineNumber(out->parser)
                              : 1 + (int)sb_line_ends(start, out->fast_parser.at));
}

static inline void note_start(void *arg, const xmlChar *name, const xmlChar *prefix,
                              const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                              int attribute_count, int defaulted_count, const xmlChar **attributes)
{
    struct transcript *out = arg;

    note_name(out, (const xmlChar *[]){BAD_CAST "start", name, prefix, uri}, 4);
    note_name(out, namespaces, 2 * namespace_count);
    for (int i = 0; i < attribute_count; i++, attributes += 5) {
        note_name(out, attributes, 3);
        sb_buf_putc(&out->text, '=');
        sb_buf_add(&out->text, attributes[3], (size_t)(attributes[4] - attributes[3]));
    }
    note_place(out);
}

static inline void note_end(void *out, const xmlChar *name, const xmlChar *prefix,
                            const xmlChar *uri)
{
    note_name(out, (const xmlChar *[]){BAD_CAST "end", name, prefix, uri}, 4);
    note_place(out);
}

static inline void note_text(void *out, const xmlChar *text, int len)
{
    sb_buf_add(&((struct transcript *)out)->text, text, (size_t)len);
}

static inline void note_error(void *out, sb_libxml_error *error)
{
    if (error->level >= XML_ERR_ERROR && error->code != XML_WAR_NS_URI)
        sb_buf_printf(&((struct transcript *)out)->text, "\1error: %s", error->message);
}

/* False if the skimmer declines. Otherwise the two transcripts must be equal. */
static inline bool transcribe(struct sb_bytes document, struct sb_buf *skimmed,
                              struct sb_buf *parsed)
{
    static const xmlSAXHandler callbacks = {.initialized = XML_SAX2_MAGIC,
                                            .startElementNs = note_start,
                                            .endElementNs = note_end,
                                            .characters = note_text,
                                            .ignorableWhitespace = note_text,
                                            .serror = note_error};
    struct transcript ours = {document,
                              .fast_parser = {&callbacks, &ours, SB_NESTING_MAX, SB_NAMESPACES_MAX,
                                              .most_attributes = SB_XML_ATTRIBUTES_MAX}};

    if (!sb_fast_parse(document, &ours.fast_parser)) {
        SB_ASSERT(ours.text.len == 0);
        return false;
    }

    struct transcript theirs = {
        document, .parser = xmlCreateMemoryParserCtxt(document.data, (int)document.len)};
    xmlCtxtUseOptions(theirs.parser, SB_XML_OPTIONS);
    *theirs.parser->sax = callbacks;
    theirs.parser->userData = &theirs;
    xmlParseDocument(theirs.parser);
    xmlFreeParserCtxt(theirs.parser);
    *skimmed = ours.text;
    *parsed = theirs.text;
    return true;
}

#endif
