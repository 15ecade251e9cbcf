/* flat_tree.h - an XML payload as XPath sees it: a flat array of nodes in document order.
 *
 * Node 0 is the root, a parent comes before its children, and attributes come straight after their
 * element. A flat tree's size is in proportion to its payload's, from which it borrows nothing.
 */
#ifndef SB_CONTENT_XML_FLAT_TREE_H
#define SB_CONTENT_XML_FLAT_TREE_H

#include "base/buf.h"

enum sb_flat_tree_kind {
    SB_FLAT_TREE_ROOT,
    SB_FLAT_TREE_ELEMENT,
    SB_FLAT_TREE_ATTRIBUTE,
    SB_FLAT_TREE_TEXT,
    SB_FLAT_TREE_COMMENT /* A comment or a processing instruction. */
};

/* A part of a flat tree's text. */
struct sb_flat_tree_slice {
    uint32_t start, len;
};

struct sb_flat_tree_node {
    enum sb_flat_tree_kind kind;
    uint32_t parent; /* The root is its own. */
    uint32_t ns;     /* An index into namespaces. */
    struct sb_flat_tree_slice local_name, name, value;
};

struct sb_flat_tree {
    struct sb_flat_tree_node *nodes;
    size_t count;
    struct sb_flat_tree_slice *namespaces; /* One for each declaration. The first is empty. */
    size_t namespace_count;

    /* It opens with all the character data, so that an element's value is one slice. Names and
     * other values come after content_len. */
    struct sb_buf text;
    size_t content_len;
};

/* The document has passed sb_xml_parse. The caller owns the result. */
struct sb_flat_tree *sb_flat_tree_make(struct sb_bytes document);

/* The same for a document that has not been checked. NULL unless it is well-formed. */
struct sb_flat_tree *sb_flat_tree_parse(struct sb_bytes utf8);
void sb_flat_tree_free(struct sb_flat_tree *tree); /* Accepts NULL. */

#endif
