/* Documents are validated as trees. As a stream, libxml2 would copy an element's text again for
 * each piece that it comes in, and would name the line of the end tag.
 *
 * libxml2 backtracks on an ambiguous xs:pattern, which is why xsd_pattern.h looks for them. */
#include "content/xml/xsd.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>
#include <libxml/xmlschemas.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "base/text.h"
#include "content/scanner.h"
#include "content/xml/libxml.h"
#include "content/xml/xml.h"

struct sb_xsd {
    atomic_uint refs;
    char *text;
    xmlDocPtr tree; /* The schema points into it. */
    xmlSchemaPtr schema;
};

/* One schema being compiled, or one document being checked. */
struct reading {
    struct sb_bytes text;
    unsigned first_line;
    const char *on_invalid;
    struct sb_error *err;
    bool failed;
};

static void ignore_error(void *arg, sb_libxml_error *error)
{
}

static void ignore_message(void *arg, const char *format, ...)
{
}

/* Some of libxml2 reports to the thread's handlers and not the context's, and they would print. */
static void set_quiet(bool quiet)
{
    xmlSetStructuredErrorFunc(NULL, quiet ? ignore_error : NULL);
    xmlSetGenericErrorFunc(NULL, quiet ? ignore_message : NULL);
}

/* A node's own line number stops at 65,535, so each element notes where its start tag ends. */
static void on_start(void *arg, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes)
{
    xmlParserCtxtPtr parser = arg;
    const struct reading *reading = parser->_private;

    xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces, attribute_count,
                          defaulted_count, attributes);
    if (parser->node)
        parser->node->_private = (char *)reading->text.data + sb_libxml_offset(parser);
}

static unsigned line_of(const struct reading *reading, const xmlNode *node)
{
    const char *text = reading->text.data;

    while (node && !(node->type == XML_ELEMENT_NODE && node->_private))
        node = node->parent;

    const char *tag =
        node ? memrchr(text, '<', (size_t)((const char *)node->_private - text)) : NULL;
    return reading->first_line + (tag ? sb_line_ends(text, tag) : 0);
}

static void fail(struct reading *reading, const xmlNode *node, const char *message)
{
    char summary[400];

    if (reading->failed)
        return;
    reading->failed = true;
    sb_text_summary(summary, sizeof summary, sb_bytes_of(message));
    sb_error_set(reading->err, SB_INVALID, "line %u: %s: %s", line_of(reading, node),
                 reading->on_invalid, summary);
}

static void on_error(void *arg, sb_libxml_error *error)
{
    if (error->level >= XML_ERR_ERROR)
        fail(arg, error->node, error->message ? error->message : "");
}

static void on_doctype(void *arg, const xmlChar *name, const xmlChar *public_id,
                       const xmlChar *system_id)
{
    xmlStopParser(arg);
}

/* Comments and instructions are left out, so that the text around them is one node. */
static xmlDocPtr read_tree(struct reading *reading)
{
    xmlParserCtxtPtr parser = xmlCreateMemoryParserCtxt(reading->text.data, (int)reading->text.len);

    SB_ASSERT(parser);
    xmlCtxtUseOptions(parser, SB_XML_OPTIONS | XML_PARSE_NOCDATA);
    parser->_private = reading;
    parser->sax->startElementNs = on_start;
    parser->sax->internalSubset = on_doctype;
    parser->sax->comment = NULL;
    parser->sax->processingInstruction = NULL;
    xmlParseDocument(parser);

    xmlDocPtr tree = parser->myDoc;
    if (!parser->wellFormed || !xmlDocGetRootElement(tree))
        fail(reading, NULL, "malformed XML");
    xmlFreeParserCtxt(parser);
    return tree;
}

static enum sb_status refuse_references(void *arg, struct sb_xml *xml,
                                        const struct sb_xml_element *element, struct sb_error *err)
{
    static const char ns[] = "http://www.w3.org/2001/XMLSchema";

    if ((sb_xml_is(element, ns, "include") || sb_xml_is(element, ns, "import") ||
         sb_xml_is(element, ns, "redefine")) &&
        sb_xml_attribute(xml, "", "schemaLocation").data)
        return sb_fail(err, SB_INVALID,
                       "the schema must stand alone, but xs:%s names a schemaLocation; "
                       "copy in what it needs, or use xs:any",
                       element->name);
    return SB_OK;
}

static void compile(struct sb_xsd *xsd, struct reading *reading)
{
    xsd->tree = read_tree(reading);
    if (reading->failed)
        return;

    xmlSchemaParserCtxtPtr parser = xmlSchemaNewDocParserCtxt(xsd->tree);
    SB_ASSERT(parser);
    xmlSchemaSetParserStructuredErrors(parser, on_error, reading);
    xsd->schema = xmlSchemaParse(parser);
    if (!xsd->schema)
        fail(reading, NULL, "it cannot be compiled");
    xmlSchemaFreeParserCtxt(parser);
}

enum sb_status sb_xsd_compile(const char *text, const struct sb_xsd **out, struct sb_error *err)
{
    struct reading reading = {.first_line = 1, .on_invalid = "bad schema", .err = err};

    *out = NULL;
    if (strlen(text) > SB_XSD_MAX)
        return sb_fail(err, SB_TOO_LARGE, "the schema is larger than the limit of %d KiB",
                       (int)(SB_XSD_MAX / SB_KIB));
    SB_TRY(sb_xml_parse(sb_text_skip_bom(sb_bytes_of(text)),
                        &(struct sb_xml_handler){.start = refuse_references}, err));

    struct sb_xsd *xsd = SB_NEW(struct sb_xsd);
    atomic_init(&xsd->refs, 1);
    xsd->text = sb_strdup(text);
    reading.text = sb_text_skip_bom(sb_bytes_of(xsd->text));
    set_quiet(true);
    compile(xsd, &reading);
    set_quiet(false);
    if (reading.failed) {
        sb_xsd_unref(xsd);
        return SB_INVALID;
    }
    *out = xsd;
    return SB_OK;
}

const struct sb_xsd *sb_xsd_ref(const struct sb_xsd *xsd)
{
    if (xsd)
        sb_ref_take(&((struct sb_xsd *)xsd)->refs);
    return xsd;
}

void sb_xsd_unref(const struct sb_xsd *xsd)
{
    struct sb_xsd *own = (struct sb_xsd *)xsd;

    if (!own || !sb_ref_drop(&own->refs))
        return;
    xmlSchemaFree(own->schema);
    xmlFreeDoc(own->tree);
    free(own->text);
    free(own);
}

const char *sb_xsd_text(const struct sb_xsd *xsd)
{
    return xsd ? xsd->text : "";
}

/* Given a schema, libxml2 pays no heed to a document's xsi:schemaLocation. */
static void validate(const struct sb_xsd *xsd, xmlDocPtr tree, struct reading *reading)
{
    xmlSchemaValidCtxtPtr validator = xmlSchemaNewValidCtxt(xsd->schema);

    SB_ASSERT(validator);
    xmlSchemaSetValidStructuredErrors(validator, on_error, reading);
    if (xmlSchemaValidateDoc(validator, tree) != 0)
        fail(reading, NULL, "it cannot be validated");
    xmlSchemaFreeValidCtxt(validator);
}

enum sb_status sb_xsd_check(const struct sb_xsd *xsd, struct sb_bytes document, unsigned first_line,
                            struct sb_error *err)
{
    struct reading reading = {.text = document,
                              .first_line = first_line,
                              .on_invalid = "the XML does not fit the schema",
                              .err = err};

    if (!xsd)
        return SB_OK;
    set_quiet(true);

    xmlDocPtr tree = read_tree(&reading);
    if (!reading.failed)
        validate(xsd, tree, &reading);
    xmlFreeDoc(tree);
    set_quiet(false);
    return reading.failed ? SB_INVALID : SB_OK;
}
