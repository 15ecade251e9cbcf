/* string_values.h - one question, answered for a string of every node of a flat tree.
 *
 * An element's value holds those of all the elements in it, and one namespace may serve every node,
 * so the strings together can be far longer than the document. The time taken follows the document.
 */
#ifndef SB_CONTENT_XPATH_STRING_VALUES_H
#define SB_CONTENT_XPATH_STRING_VALUES_H

#include <stdbool.h>

#include "content/xml/flat_tree.h"

enum sb_property { SB_STRING_VALUE, SB_LOCAL_NAME, SB_QUALIFIED_NAME, SB_NAMESPACE_URI };
enum sb_string_query {
    SB_ASK_EQUALS,
    SB_ASK_CONTAINS,
    SB_ASK_STARTS,
    SB_ASK_LENGTH,
    SB_ASK_NUMBER
};

struct sb_string_test {
    enum sb_property property;
    bool normalized; /* As by normalize-space(). */
    enum sb_string_query asking;
    struct sb_bytes literal;
};

/* Set flat tree and zero the rest, which is made when it is first needed. */
struct sb_node_strings {
    const struct sb_flat_tree *flat_tree;
    struct sb_buf normalized; /* The flat tree's text, with each run of white space as one space. */
    uint32_t *normalized_at;  /* Where each offset has moved to. */
};

/* Returns an answer for each node, and one more for the empty string. Yes and no are 1 and 0.
 * The caller frees them. */
double *sb_node_strings_ask(struct sb_node_strings *strings, const struct sb_string_test *test);
void sb_node_strings_free(struct sb_node_strings *strings);

#endif
