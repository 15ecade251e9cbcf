#include "content/xpath/string_values.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/number.h"

/* One question on its way through the slices of one text. */
struct pass {
    const struct sb_string_test *test;
    struct sb_bytes text;
    size_t content_len;
    const uint32_t *normalized_at; /* NULL if the text is the flat tree's own. */
    uint32_t *characters_before;   /* For lengths. */
    bool searched;
    size_t found; /* Where the last search of the content found the literal, or content_len. */
};

static void normalize_space(struct sb_node_strings *strings)
{
    struct sb_bytes text = sb_buf_bytes(&strings->flat_tree->text);
    char *out = sb_buf_space(&strings->normalized, text.len);
    uint32_t len = 0;

    strings->normalized_at = sb_calloc(text.len + 1, sizeof *strings->normalized_at);
    for (size_t i = 0; i < text.len; i++) {
        /* XML has no other characters this low. */
        if ((unsigned char)text.data[i] > ' ')
            out[len++] = text.data[i];
        else if (len == 0 || out[len - 1] != ' ')
            out[len++] = ' ';
        strings->normalized_at[i + 1] = len;
    }
    strings->normalized.len = len;
}

static uint32_t *count_characters(struct sb_bytes text)
{
    uint32_t *before = sb_calloc(text.len + 1, sizeof *before);

    for (size_t i = 0; i < text.len; i++)
        before[i + 1] = before[i] + ((text.data[i] & 0xc0) != 0x80);
    return before;
}

static struct pass begin_pass(struct sb_node_strings *strings, const struct sb_string_test *test)
{
    struct pass pass = {.test = test,
                        .text = sb_buf_bytes(&strings->flat_tree->text),
                        .content_len = strings->flat_tree->content_len};

    if (test->normalized || test->asking == SB_ASK_NUMBER) {
        if (!strings->normalized_at)
            normalize_space(strings);
        pass.text = sb_buf_bytes(&strings->normalized);
        pass.normalized_at = strings->normalized_at;
        pass.content_len = pass.normalized_at[pass.content_len];
    }
    if (test->asking == SB_ASK_LENGTH)
        pass.characters_before = count_characters(pass.text);
    return pass;
}

static struct sb_bytes string_of(const struct pass *pass, struct sb_flat_tree_slice slice)
{
    if (!pass->normalized_at)
        return (struct sb_bytes){pass->text.data + slice.start, slice.len};

    uint32_t start = pass->normalized_at[slice.start],
             end = pass->normalized_at[slice.start + slice.len];
    return sb_text_trim((struct sb_bytes){pass->text.data + start, end - start});
}

static bool contains(struct pass *pass, struct sb_bytes string)
{
    struct sb_bytes literal = pass->test->literal;
    size_t start = (size_t)(string.data - pass->text.data);

    if (literal.len == 0 || literal.len > string.len)
        return literal.len == 0;
    if (start >= pass->content_len)
        return memmem(string.data, string.len, literal.data, literal.len) != NULL;

    /* Slices of the content come in order of their starts, so one find serves until it is passed.
     */
    if (!pass->searched || pass->found < start) {
        const char *found =
            memmem(string.data, pass->content_len - start, literal.data, literal.len);

        pass->found = found ? (size_t)(found - pass->text.data) : pass->content_len;
        pass->searched = true;
    }
    return pass->found + literal.len <= start + string.len;
}

static double answer(struct pass *pass, struct sb_flat_tree_slice slice)
{
    struct sb_bytes string = string_of(pass, slice), literal = pass->test->literal;
    size_t start = (size_t)(string.data - pass->text.data);

    if (pass->characters_before)
        return pass->characters_before[start + string.len] - pass->characters_before[start];
    switch (pass->test->asking) {
    case SB_ASK_EQUALS:
        return string.len == literal.len && memcmp(string.data, literal.data, literal.len) == 0;
    case SB_ASK_STARTS:
        return string.len >= literal.len && memcmp(string.data, literal.data, literal.len) == 0;
    case SB_ASK_CONTAINS:
        return contains(pass, string);
    default:
        return sb_number_plain(string);
    }
}

static void ask_namespaces(struct pass *pass, const struct sb_flat_tree *flat_tree, double *answers)
{
    double *by_namespace = sb_calloc(flat_tree->namespace_count, sizeof *by_namespace);

    for (size_t i = 0; i < flat_tree->namespace_count; i++)
        by_namespace[i] = answer(pass, flat_tree->namespaces[i]);
    for (size_t i = 0; i < flat_tree->count; i++)
        answers[i] = by_namespace[flat_tree->nodes[i].ns];
    free(by_namespace);
}

static struct sb_flat_tree_slice slice_of(const struct sb_flat_tree_node *node,
                                          enum sb_property property)
{
    if (property == SB_STRING_VALUE)
        return node->value;
    return property == SB_LOCAL_NAME ? node->local_name : node->name;
}

double *sb_node_strings_ask(struct sb_node_strings *strings, const struct sb_string_test *test)
{
    const struct sb_flat_tree *flat_tree = strings->flat_tree;
    double *answers = sb_calloc(flat_tree->count + 1, sizeof *answers);
    struct pass pass = begin_pass(strings, test);

    if (test->property == SB_NAMESPACE_URI)
        ask_namespaces(&pass, flat_tree, answers);
    else
        for (size_t i = 0; i < flat_tree->count; i++)
            answers[i] = answer(&pass, slice_of(&flat_tree->nodes[i], test->property));
    answers[flat_tree->count] = answer(&pass, (struct sb_flat_tree_slice){0});
    free(pass.characters_before);
    return answers;
}

void sb_node_strings_free(struct sb_node_strings *strings)
{
    sb_buf_free(&strings->normalized);
    free(strings->normalized_at);
}
