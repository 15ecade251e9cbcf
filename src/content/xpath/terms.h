/* terms.h - a compiled XPath: a tree of terms, with every conversion made explicit. */
#ifndef SB_CONTENT_XPATH_TERMS_H
#define SB_CONTENT_XPATH_TERMS_H

#include "content/number.h"
#include "content/scanner.h"
#include "content/xpath/string_values.h"
#include "content/xpath/xpath.h"

enum type { NODES, STRING, NUMBER, BOOLEAN };

enum form {
    /* Sets of nodes. */
    CONTEXT,
    ROOT,
    PATH, /* Its first operand is where it starts, and the others are steps. */
    UNION,

    /* Parts of a path. */
    STEP,     /* Its operands are predicates. */
    POSITION, /* [number] */
    LAST,

    /* Strings. None is left after compiling, but as the question in another term. */
    LITERAL,
    PROPERTY, /* Of the first of its operand's nodes. */

    /* Numbers, and booleans as 0 and 1. */
    CONSTANT,
    ASK_FIRST, /* The answer for the first of its operand's nodes. */
    ASK_ANY,   /* Whether the answer for any of them has the relation to the number. */
    COUNT,
    EXISTS,
    NONZERO,
    COMPARE,
    ALL,
    ANY
};

enum axis {
    CHILD,
    ATTRIBUTE,
    SELF,
    PARENT,
    DESCENDANT,
    DESCENDANT_OR_SELF,
    ANCESTOR,
    ANCESTOR_OR_SELF,
    FOLLOWING_SIBLING,
    PRECEDING_SIBLING
};

enum node_test { ANY_NODE, TEXT_NODE, ANY_NAME, THIS_NAME };

struct term {
    enum form form;
    enum type type;
    const char *at; /* Where it was written. */
    struct term **operands;
    size_t count;

    enum axis axis;
    enum node_test test;
    struct sb_bytes text; /* A step's name, or a literal. */
    struct sb_string_test question;
    enum sb_relation relation;
    double number;

    struct term *made_before;
};

struct sb_xpath {
    char *text; /* Terms point into it. */
    struct term *top;
    struct term *newest; /* The chain that owns them all. */
};

struct compiler {
    struct sb_scanner scanner;
    struct sb_xpath *xpath;
};

/* build.c: what the syntax means. Each `term` is replaced by the result. */

struct term *sb_xpath_term(struct compiler *compiler, enum form form, enum type type,
                           const char *at);
struct term *sb_xpath_wrap(struct compiler *compiler, enum form form, enum type type,
                           struct term *operand);
void sb_xpath_add(struct term *term, struct term *operand);

enum sb_status sb_xpath_to_boolean(struct compiler *compiler, struct term **term);
enum sb_status sb_xpath_compare(struct compiler *compiler, struct term **term,
                                enum sb_relation relation, struct term *right);

/* *term holds the function's name as its text, and the arguments as its operands. */
enum sb_status sb_xpath_call(struct compiler *compiler, struct term **term);

#endif
