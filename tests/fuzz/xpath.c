/* XPath, and the flat tree that it walks. The input is a line with the expression, and a document.
 */
#include "content/xpath/xpath.h"

#include "fuzz.h"

static struct sb_xpath *compile(const char *text)
{
    struct sb_xpath *xpath;
    struct sb_error err;
    size_t offset = 0;
    enum sb_status status = sb_xpath_compile(text, &xpath, &offset, &err);

    if (status != SB_OK) {
        check_refusal(status, &err);
        SB_ASSERT(!xpath && offset <= strlen(text));
    }
    return xpath;
}

/* It may be longer or deeper than the limits allow, and then says nothing. */
static void check_variant(const char *text, const struct sb_flat_tree *flat_tree, bool holds)
{
    struct sb_xpath *xpath = compile(text);

    SB_ASSERT(!xpath || sb_xpath_holds(xpath, flat_tree) == holds);
    sb_xpath_free(xpath);
}

static bool is_in_text(const struct sb_flat_tree *flat_tree, struct sb_flat_tree_slice slice)
{
    return (size_t)slice.start + slice.len <= flat_tree->text.len;
}

static void check_flat_tree(const struct sb_flat_tree *flat_tree, struct sb_bytes document)
{
    SB_ASSERT(flat_tree->count >= 2 && flat_tree->count <= document.len);
    for (size_t i = 1; i < flat_tree->count; i++) {
        const struct sb_flat_tree_node *node = &flat_tree->nodes[i];

        SB_ASSERT(node->parent < i && node->ns < flat_tree->namespace_count);
        SB_ASSERT(is_in_text(flat_tree, node->name) && is_in_text(flat_tree, node->local_name) &&
                  is_in_text(flat_tree, node->value));
    }
}

void fuzz_xpath(struct sb_bytes input)
{
    const char *text = take_line(&input);
    struct sb_xpath *xpath = compile(text);

    if (!xpath)
        return;
    if (!is_xml(input))
        input = sb_bytes_of("<a b='1'><a>2</a>x<c b='y'/><!----></a>");

    struct sb_flat_tree *flat_tree = sb_flat_tree_make(input);
    bool holds = sb_xpath_holds(xpath, flat_tree);

    check_flat_tree(flat_tree, input);
    check_variant(text_of("not(%s)", text), flat_tree, !holds);
    check_variant(text_of("count(/self::node()[boolean(%s)]) = 1", text), flat_tree, holds);
    sb_flat_tree_free(flat_tree);
    sb_xpath_free(xpath);
}
