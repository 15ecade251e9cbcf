/* libxml.h - what differs between the versions of libxml2, from 2.9 on. */
#ifndef SB_CONTENT_XML_LIBXML_H
#define SB_CONTENT_XML_LIBXML_H

#include <libxml/parser.h>

/* What an error callback is given. */
#if LIBXML_VERSION >= 21200
typedef const xmlError sb_libxml_error;
#else
typedef xmlError sb_libxml_error;
#endif

/* Within a SAX callback: how many bytes of a UTF-8 document the parser has read. */
static inline size_t sb_libxml_offset(xmlParserCtxtPtr parser)
{
#if LIBXML_VERSION >= 21500
    unsigned long offset = 0;

    xmlCtxtGetInputPosition(parser, 0, NULL, NULL, NULL, &offset);
    return offset;
#else
    /* 2.14 deprecates xmlByteConsumed, and does not yet have its successor. */
    return parser->input->consumed + (size_t)(parser->input->cur - parser->input->base);
#endif
}

/* Ends the parse from within an error callback. */
static inline void sb_libxml_stop_on_error(xmlParserCtxtPtr parser)
{
#if LIBXML_VERSION >= 21300
    xmlStopParser(parser);
#else
    /* Here xmlStopParser would free the input that the callback's caller is still reading. */
    parser->disableSAX = 1;
    parser->instate = XML_PARSER_EOF;
#endif
}

#endif
