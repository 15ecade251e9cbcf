#include "content/xml/flat_tree.h"

#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "content/xml/fast_parser.h"
#include "content/xml/libxml.h"
#include "content/xml/xml.h"

enum { INITIAL_TEXT_MAX = 1000 }; /* Enough for most events, and still cheap to allocate. */

struct binding {
    const xmlChar *uri; /* These are interned, so pointers compare. */
    uint32_t ns, element;
};

struct builder {
    xmlParserCtxtPtr parser;
    struct sb_flat_tree *tree;
    struct sb_buf rest; /* What will follow the character data. */
    uint32_t open;      /* The innermost element that has not ended. */
    struct binding *bindings;
    size_t binding_count;
};

static struct sb_flat_tree_slice keep(struct sb_buf *buf, const xmlChar *text, size_t len)
{
    sb_buf_add(buf, text, len);
    return (struct sb_flat_tree_slice){(uint32_t)(buf->len - len), (uint32_t)len};
}

static struct sb_flat_tree_slice keep_string(struct builder *builder, const xmlChar *text)
{
    return keep(&builder->rest, text, text ? strlen((const char *)text) : 0);
}

/* Valid until the next is added. */
static struct sb_flat_tree_node *add_node(struct builder *builder, enum sb_flat_tree_kind kind)
{
    struct sb_flat_tree *tree = builder->tree;

    SB_PUSH(tree->nodes, tree->count,
            (struct sb_flat_tree_node){.kind = kind, .parent = builder->open});
    return &tree->nodes[tree->count - 1];
}

static void declare(struct builder *builder, const xmlChar *uri)
{
    struct sb_flat_tree *tree = builder->tree;

    SB_PUSH(builder->bindings, builder->binding_count,
            (struct binding){uri, (uint32_t)tree->namespace_count, builder->open});
    SB_PUSH(tree->namespaces, tree->namespace_count, keep_string(builder, uri));
}

static void set_name(struct builder *builder, struct sb_flat_tree_node *node,
                     const xmlChar *local_name, const xmlChar *prefix, const xmlChar *uri)
{
    node->name.start = (uint32_t)builder->rest.len;
    if (prefix) {
        keep_string(builder, prefix);
        sb_buf_putc(&builder->rest, ':');
    }
    node->local_name = keep_string(builder, local_name);
    node->name.len = (uint32_t)builder->rest.len - node->name.start;
    if ((const char *)uri == sb_fast_parser_xml_uri)
        declare(builder, uri);
    for (size_t i = builder->binding_count; uri && !node->ns && i--;)
        if (builder->bindings[i].uri == uri)
            node->ns = builder->bindings[i].ns;
}

static void on_start(void *arg, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes)
{
    enum { NAME, PREFIX, URI, VALUE, VALUE_END, STRIDE };
    struct builder *builder = arg;
    struct sb_flat_tree_node *node = add_node(builder, SB_FLAT_TREE_ELEMENT);

    builder->open = (uint32_t)builder->tree->count - 1;
    node->value.start = (uint32_t)builder->tree->text.len;
    for (int i = 0; i < namespace_count; i++, namespaces += 2)
        declare(builder, namespaces[1]);
    set_name(builder, node, name, prefix, uri);
    for (int i = 0; i < attribute_count; i++, attributes += STRIDE) {
        node = add_node(builder, SB_FLAT_TREE_ATTRIBUTE);
        set_name(builder, node, attributes[NAME], attributes[PREFIX], attributes[URI]);
        node->value = keep(&builder->rest, attributes[VALUE],
                           (size_t)(attributes[VALUE_END] - attributes[VALUE]));
    }
}

static void on_end(void *arg, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    struct builder *builder = arg;
    struct sb_flat_tree_node *node = &builder->tree->nodes[builder->open];

    node->value.len = (uint32_t)builder->tree->text.len - node->value.start;
    while (builder->binding_count &&
           builder->bindings[builder->binding_count - 1].element == builder->open)
        builder->binding_count--;
    builder->open = node->parent;
}

/* A run of text comes in pieces, at each reference and CDATA section, but is one node. */
static void on_text(void *arg, const xmlChar *text, int len)
{
    struct builder *builder = arg;
    struct sb_flat_tree_node *last = &builder->tree->nodes[builder->tree->count - 1];
    struct sb_flat_tree_slice piece = keep(&builder->tree->text, text, (size_t)len);

    if (last->kind == SB_FLAT_TREE_TEXT && last->parent == builder->open)
        last->value.len += piece.len;
    else if (piece.len)
        add_node(builder, SB_FLAT_TREE_TEXT)->value = piece;
}

static void on_instruction(void *arg, const xmlChar *target, const xmlChar *text)
{
    struct sb_flat_tree_node *node = add_node(arg, SB_FLAT_TREE_COMMENT);

    set_name(arg, node, target, NULL, NULL);
    node->value = keep_string(arg, text);
}

static void on_comment(void *arg, const xmlChar *text)
{
    on_instruction(arg, NULL, text);
}

static void on_doctype(void *arg, const xmlChar *name, const xmlChar *public_id,
                       const xmlChar *system_id)
{
    xmlStopParser(((struct builder *)arg)->parser);
}

static void on_error(void *arg, sb_libxml_error *error)
{
    /* Without a handler, libxml2 would print its warnings. */
}

/* False if the document had to be checked, and is malformed. */
static bool read_document(struct builder *builder, struct sb_bytes document, bool is_checked)
{
    static const xmlSAXHandler callbacks = {.initialized = XML_SAX2_MAGIC,
                                            .internalSubset = on_doctype,
                                            .startElementNs = on_start,
                                            .endElementNs = on_end,
                                            .characters = on_text,
                                            .ignorableWhitespace = on_text,
                                            .cdataBlock = on_text,
                                            .comment = on_comment,
                                            .processingInstruction = on_instruction,
                                            .serror = on_error};

    if (sb_fast_parse(document, &(struct sb_fast_parser){&callbacks, builder, SB_NESTING_MAX,
                                                         SB_NAMESPACES_MAX,
                                                         .most_attributes = SB_XML_ATTRIBUTES_MAX}))
        return true;
    if (!is_checked && !sb_xml_is_well_formed(document))
        return false;

    xmlParserCtxtPtr parser = builder->parser =
        xmlCreateMemoryParserCtxt(document.data, (int)document.len);
    SB_ASSERT(parser);
    xmlCtxtUseOptions(parser, SB_XML_OPTIONS);
    *parser->sax = callbacks;
    parser->userData = builder;
    declare(builder, xmlDictLookup(parser->dict, XML_XML_NAMESPACE, -1));
    xmlParseDocument(parser);
    xmlFreeParserCtxt(parser);
    return true;
}

static void append_rest(struct sb_flat_tree *tree, struct sb_bytes rest)
{
    uint32_t shift = (uint32_t)tree->text.len;

    tree->content_len = tree->nodes[0].value.len = shift;
    sb_buf_add(&tree->text, rest.data, rest.len);
    for (size_t i = 0; i < tree->namespace_count; i++)
        tree->namespaces[i].start += shift;
    for (size_t i = 0; i < tree->count; i++) {
        struct sb_flat_tree_node *node = &tree->nodes[i];

        node->name.start += shift;
        node->local_name.start += shift;
        if (node->kind == SB_FLAT_TREE_ATTRIBUTE || node->kind == SB_FLAT_TREE_COMMENT)
            node->value.start += shift;
    }
}

static struct sb_flat_tree *make(struct sb_bytes document, bool is_checked)
{
    struct builder builder = {.tree = SB_NEW(struct sb_flat_tree)};

    sb_buf_space(&builder.tree->text, SB_MIN(document.len, INITIAL_TEXT_MAX));
    sb_buf_space(&builder.rest, SB_MIN(document.len, INITIAL_TEXT_MAX));
    add_node(&builder, SB_FLAT_TREE_ROOT);
    declare(&builder, NULL);

    bool is_sound = document.len ? read_document(&builder, document, is_checked) : is_checked;
    append_rest(builder.tree, sb_buf_bytes(&builder.rest));
    sb_buf_free(&builder.rest);
    free(builder.bindings);
    if (is_sound)
        return builder.tree;
    sb_flat_tree_free(builder.tree);
    return NULL;
}

struct sb_flat_tree *sb_flat_tree_make(struct sb_bytes document)
{
    return make(document, true);
}

struct sb_flat_tree *sb_flat_tree_parse(struct sb_bytes utf8)
{
    return make(utf8, false);
}

void sb_flat_tree_free(struct sb_flat_tree *tree)
{
    if (!tree)
        return;
    free(tree->nodes);
    free(tree->namespaces);
    sb_buf_free(&tree->text);
    free(tree);
}
