/* match.c - evaluates each term once, for every node as its context at the same time.
 *
 * A term's value is a column, with a number for each node. No set of nodes is ever listed. Instead
 * each node gets a weight, and the weights are pulled backwards along the path, one pass a step,
 * until each context holds the greatest, or the sum, of the weights that it reaches. The weights
 * decide what that tells: whether a node is reached, how many are, or which is first.
 */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "content/xpath/terms.h"

enum gathering { GREATEST, SUM };

struct match {
    const struct sb_flat_tree_node *nodes;
    size_t count;
    const char *text;
    struct sb_node_strings strings;
};

static double *evaluate(struct match *match, const struct term *term);

static double *zeros(const struct match *match)
{
    return sb_calloc(match->count, sizeof(double));
}

static double *fill(const struct match *match, double *column, double value)
{
    for (size_t i = 0; i < match->count; i++)
        column[i] = value;
    return column;
}

static double gather(enum gathering how, double one, double other)
{
    return how == SUM ? one + other : SB_MAX(one, other);
}

/* Frees other. */
static void merge(const struct match *match, enum gathering how, double *column, double *other)
{
    for (size_t i = 0; i < match->count; i++)
        column[i] = gather(how, column[i], other[i]);
    free(other);
}

/* Zeroes the column where the mask is zero, and frees the mask. */
static void restrict_to(const struct match *match, double *column, double *mask)
{
    for (size_t i = 0; i < match->count; i++)
        column[i] = mask[i] != 0 ? column[i] : 0;
    free(mask);
}

/* Axes. Each gives every node what lies along its axis. */

static bool is_attribute(const struct match *match, size_t node)
{
    return match->nodes[node].kind == SB_FLAT_TREE_ATTRIBUTE;
}

static void pull_from_below(const struct match *match, enum axis axis, enum gathering how,
                            const double *weights, double *out)
{
    bool deep = axis == DESCENDANT || axis == DESCENDANT_OR_SELF;

    for (size_t i = match->count - 1; i > 0; i--) {
        double *parent = &out[match->nodes[i].parent];

        if (is_attribute(match, i) == (axis == ATTRIBUTE))
            *parent = gather(how, *parent, gather(how, weights[i], deep ? out[i] : 0));
    }
}

static void pull_from_above(const struct match *match, enum axis axis, enum gathering how,
                            const double *weights, double *out)
{
    for (size_t i = 1; i < match->count; i++) {
        size_t parent = match->nodes[i].parent;

        out[i] = gather(how, weights[parent], axis == PARENT ? 0 : out[parent]);
    }
}

static void pull_from_beside(const struct match *match, enum axis axis, enum gathering how,
                             const double *weights, double *out)
{
    double *passed = zeros(match); /* By parent. */

    for (size_t n = 1; n < match->count; n++) {
        size_t i = axis == PRECEDING_SIBLING ? n : match->count - n;

        if (!is_attribute(match, i)) {
            out[i] = passed[match->nodes[i].parent];
            passed[match->nodes[i].parent] = gather(how, out[i], weights[i]);
        }
    }
    free(passed);
}

/* Frees weights, or returns them. */
static double *pull_along(const struct match *match, enum axis axis, enum gathering how,
                          double *weights)
{
    if (axis == SELF)
        return weights;

    double *out = zeros(match);
    if (axis == PARENT || axis == ANCESTOR || axis == ANCESTOR_OR_SELF)
        pull_from_above(match, axis, how, weights, out);
    else if (axis == FOLLOWING_SIBLING || axis == PRECEDING_SIBLING)
        pull_from_beside(match, axis, how, weights, out);
    else
        pull_from_below(match, axis, how, weights, out);

    if (axis == DESCENDANT_OR_SELF || axis == ANCESTOR_OR_SELF)
        merge(match, how, out, weights);
    else
        free(weights);
    return out;
}

/* Steps. */

static bool passes_test(const struct match *match, const struct term *step, size_t index)
{
    const struct sb_flat_tree_node *node = &match->nodes[index];

    if (step->test == ANY_NODE)
        return step->axis != CHILD || node->kind != SB_FLAT_TREE_ATTRIBUTE;
    if (step->test == TEXT_NODE)
        return node->kind == SB_FLAT_TREE_TEXT;
    if (node->kind != (step->axis == ATTRIBUTE ? SB_FLAT_TREE_ATTRIBUTE : SB_FLAT_TREE_ELEMENT))
        return false;
    return step->test == ANY_NAME ||
           (node->local_name.len == step->text.len &&
            memcmp(match->text + node->local_name.start, step->text.data, step->text.len) == 0);
}

/* Of each node's chosen children, keeps the one at the predicate's position. */
static void keep_position(const struct match *match, const struct term *predicate, double *chosen)
{
    double *passed = zeros(match); /* By parent. */
    double wanted = predicate->form == LAST ? 1 : predicate->number;

    for (size_t n = 1; n < match->count; n++) {
        size_t i = predicate->form == LAST ? match->count - n : n;

        if (chosen[i] != 0)
            chosen[i] = ++passed[match->nodes[i].parent] == wanted;
    }
    free(passed);
}

/* The nodes that pass the step's test and its predicates. */
static double *choose(struct match *match, const struct term *step)
{
    double *chosen = zeros(match);

    for (size_t i = 0; i < match->count; i++)
        chosen[i] = passes_test(match, step, i);
    for (size_t i = 0; i < step->count; i++) {
        const struct term *predicate = step->operands[i];

        if (predicate->form == POSITION || predicate->form == LAST)
            keep_position(match, predicate, chosen);
        else
            restrict_to(match, chosen, evaluate(match, predicate));
    }
    return chosen;
}

/* Gives each context the weights of the nodes that the term selects from it. Frees weights, or
 * returns them. */
static double *pull(struct match *match, const struct term *term, enum gathering how,
                    double *weights)
{
    if (term->form == CONTEXT)
        return weights;
    if (term->form == ROOT)
        return fill(match, weights, weights[0]);
    if (term->form == PATH) {
        for (size_t i = term->count - 1; i > 0; i--) {
            restrict_to(match, weights, choose(match, term->operands[i]));
            weights = pull_along(match, term->operands[i]->axis, how, weights);
        }
        return pull(match, term->operands[0], how, weights);
    }

    double *out = zeros(match);
    for (size_t i = 0; i < term->count; i++) {
        double *copy = memcpy(zeros(match), weights, match->count * sizeof *weights);

        merge(match, how, out, pull(match, term->operands[i], how, copy));
    }
    free(weights);
    return out;
}

/* Values. */

static double *compare(const struct match *match, const struct term *term, double *column)
{
    for (size_t i = 0; i < match->count; i++)
        column[i] = sb_number_relates(column[i], term->relation, term->number);
    return column;
}

/* Earlier nodes weigh more, so the greatest weight names the first. Reaching none leaves 0, which
 * names the answer past the last node's: that for the empty string. */
static double *ask_first(struct match *match, const struct term *term)
{
    double *column = zeros(match);

    for (size_t i = 0; i < match->count; i++)
        column[i] = (double)(match->count - i);
    column = pull(match, term->operands[0], GREATEST, column);

    double *answers = sb_node_strings_ask(&match->strings, &term->question);
    for (size_t i = 0; i < match->count; i++)
        column[i] = answers[match->count - (size_t)column[i]];
    free(answers);
    return column;
}

static double *nonzero(const struct match *match, double *column)
{
    for (size_t i = 0; i < match->count; i++)
        column[i] = column[i] != 0 && !isnan(column[i]);
    return column;
}

static double *join(struct match *match, const struct term *term)
{
    double *column = evaluate(match, term->operands[0]);

    for (size_t i = 1; i < term->count; i++) {
        if (term->form == ALL)
            restrict_to(match, column, evaluate(match, term->operands[i]));
        else
            merge(match, GREATEST, column, evaluate(match, term->operands[i]));
    }
    return column;
}

static double *evaluate(struct match *match, const struct term *term)
{
    switch (term->form) {
    case CONSTANT:
        return fill(match, zeros(match), term->number);
    case ASK_FIRST:
        return ask_first(match, term);
    case ASK_ANY:
        return pull(match, term->operands[0], GREATEST,
                    compare(match, term, sb_node_strings_ask(&match->strings, &term->question)));
    case COUNT:
        return pull(match, term->operands[0], SUM, fill(match, zeros(match), 1));
    case EXISTS:
        return pull(match, term->operands[0], GREATEST, fill(match, zeros(match), 1));
    case NONZERO:
        return nonzero(match, evaluate(match, term->operands[0]));
    case COMPARE:
        return compare(match, term, evaluate(match, term->operands[0]));
    default:
        SB_ASSERT(term->form == ALL || term->form == ANY);
        return join(match, term);
    }
}

static size_t cost_of(const struct term *term)
{
    size_t cost = 1;

    for (size_t i = 0; i < term->count; i++)
        cost += cost_of(term->operands[i]);
    return cost;
}

size_t sb_xpath_cost(const struct sb_xpath *xpath)
{
    return cost_of(xpath->top);
}

bool sb_xpath_holds(const struct sb_xpath *xpath, const struct sb_flat_tree *flat_tree)
{
    struct match match = {
        flat_tree->nodes, flat_tree->count, flat_tree->text.data, {.flat_tree = flat_tree}};
    double *column = evaluate(&match, xpath->top);
    bool holds = column[0] != 0;

    free(column);
    sb_node_strings_free(&match.strings);
    return holds;
}
