/* xpath.c - XPath's syntax, read by recursive descent. Only nesting recurses, and it is limited. */
#include "content/xpath/xpath.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/xpath/terms.h"

static enum sb_status parse_any(struct compiler *compiler, struct term **out);

static bool take(struct compiler *compiler, const char *mark)
{
    return sb_scanner_take(&compiler->scanner, mark);
}

static const char *here(struct compiler *compiler)
{
    return sb_scanner_skip(&compiler->scanner);
}

/* The name without a colon that starts text; or nothing. */
static struct sb_bytes name_at(const char *text)
{
    if (isdigit((unsigned char)*text) || *text == '-' || *text == '.')
        return (struct sb_bytes){text, 0};
    return sb_scanner_word(text, "_-.");
}

static bool take_word(struct compiler *compiler, const char *word)
{
    return sb_text_equals(name_at(here(compiler)), word) && take(compiler, word);
}

static bool is_followed_by(struct sb_bytes name, const char *mark)
{
    return name.len && sb_scanner_take(&(struct sb_scanner){.at = name.data + name.len}, mark);
}

static bool is_node_type(struct sb_bytes name)
{
    return sb_text_equals(name, "node") || sb_text_equals(name, "text") ||
           sb_text_equals(name, "comment") || sb_text_equals(name, "processing-instruction");
}

/* What lies between an opener that was just taken and its closer. */
static enum sb_status parse_enclosed(struct compiler *compiler, const char *closer,
                                     struct term **out)
{
    SB_TRY(sb_scanner_descend(&compiler->scanner));
    SB_TRY(parse_any(compiler, out));
    compiler->scanner.depth--;
    return take(compiler, closer) ? SB_OK : sb_scanner_lacks(&compiler->scanner, closer);
}

/* Paths. */

static struct term *add_step(struct compiler *compiler, struct term *path, enum axis axis)
{
    struct term *step = sb_xpath_term(compiler, STEP, NODES, here(compiler));

    step->axis = axis;
    sb_xpath_add(path, step);
    return step;
}

static enum sb_status parse_predicates(struct compiler *compiler, struct term *step)
{
    while (take(compiler, "[")) {
        struct term *predicate;

        SB_TRY(parse_enclosed(compiler, "]", &predicate));
        if (predicate->type != NUMBER)
            SB_TRY(sb_xpath_to_boolean(compiler, &predicate));
        else if (predicate->form != CONSTANT && predicate->form != LAST)
            return sb_scanner_fail(
                &compiler->scanner, predicate->at,
                "a computed position is not supported; compare the number, as in [count(a) > 0]");
        else if (step->axis != CHILD)
            return sb_scanner_fail(
                &compiler->scanner, predicate->at,
                "a position is supported only on a child step, as in a/b[1] or //b[last()]");
        else if (predicate->form == CONSTANT)
            predicate->form = POSITION;
        sb_xpath_add(step, predicate);
    }
    return SB_OK;
}

static enum sb_status parse_axis(struct compiler *compiler, enum axis *axis)
{
    static const char *const names[] = {[CHILD] = "child",
                                        [ATTRIBUTE] = "attribute",
                                        [SELF] = "self",
                                        [PARENT] = "parent",
                                        [DESCENDANT] = "descendant",
                                        [DESCENDANT_OR_SELF] = "descendant-or-self",
                                        [ANCESTOR] = "ancestor",
                                        [ANCESTOR_OR_SELF] = "ancestor-or-self",
                                        [FOLLOWING_SIBLING] = "following-sibling",
                                        [PRECEDING_SIBLING] = "preceding-sibling"};
    struct sb_scanner *scanner = &compiler->scanner;
    struct sb_bytes name = name_at(here(compiler));

    *axis = take(compiler, "@") ? ATTRIBUTE : CHILD;
    if (!is_followed_by(name, "::"))
        return SB_OK;
    for (size_t i = 0; i < SB_COUNT(names); i++) {
        if (take_word(compiler, names[i]) && take(compiler, "::")) {
            *axis = (enum axis)i;
            return SB_OK;
        }
    }
    if (sb_text_equals(name, "following") || sb_text_equals(name, "preceding"))
        return sb_scanner_fail(scanner, name.data,
                               "this axis is not supported; write "
                               "ancestor-or-self::*/%.*s-sibling::*/descendant-or-self::NAME",
                               (int)name.len, name.data);
    if (sb_text_equals(name, "namespace"))
        return sb_scanner_fail(scanner, name.data,
                               "this axis is not supported; use namespace-uri()");
    return sb_scanner_lacks(scanner, "an axis, such as child, ancestor or following-sibling");
}

static enum sb_status parse_node_type(struct compiler *compiler, struct term *step)
{
    if (take_word(compiler, "text"))
        step->test = TEXT_NODE;
    else if (!take_word(compiler, "node"))
        return sb_scanner_fail(
            &compiler->scanner, here(compiler),
            "a step can be a name, *, text() or node(); a function goes around a path or in [ ]");
    take(compiler, "(");
    return take(compiler, ")") ? SB_OK : sb_scanner_lacks(&compiler->scanner, ")");
}

static enum sb_status parse_node_test(struct compiler *compiler, struct term *step)
{
    struct sb_scanner *scanner = &compiler->scanner;
    struct sb_bytes name = name_at(here(compiler));

    if (is_followed_by(name, "("))
        return parse_node_type(compiler, step);
    if (name.len && name.data[name.len] == ':')
        scanner->at += name.len + 1;
    step->text = name_at(scanner->at);
    step->test = step->text.len ? THIS_NAME : ANY_NAME;
    if (step->text.len == 0 && *scanner->at != '*')
        return sb_scanner_lacks(scanner, "a name or *");
    scanner->at += SB_MAX(step->text.len, 1);
    return SB_OK;
}

static enum sb_status parse_step(struct compiler *compiler, struct term *path)
{
    struct term *step = add_step(compiler, path, SELF);

    if (take(compiler, "..")) {
        step->axis = PARENT;
    } else if (!take(compiler, ".")) {
        SB_TRY(parse_axis(compiler, &step->axis));
        SB_TRY(parse_node_test(compiler, step));
    }
    return parse_predicates(compiler, step);
}

static bool take_slashes(struct compiler *compiler, struct term *path)
{
    if (!take(compiler, "//"))
        return take(compiler, "/");
    add_step(compiler, path, DESCENDANT_OR_SELF);
    return true;
}

static enum sb_status parse_further_steps(struct compiler *compiler, struct term *path)
{
    while (take_slashes(compiler, path))
        SB_TRY(parse_step(compiler, path));
    return SB_OK;
}

static bool starts_step(const char *at)
{
    return name_at(at).len || (*at && strchr(".@*", *at));
}

static enum sb_status parse_location(struct compiler *compiler, struct term **out)
{
    const char *start = here(compiler);

    *out = sb_xpath_wrap(compiler, PATH, NODES,
                         sb_xpath_term(compiler, *start == '/' ? ROOT : CONTEXT, NODES, start));
    if (take_slashes(compiler, *out) && (*out)->count == 1 && !starts_step(here(compiler)))
        return SB_OK;
    SB_TRY(parse_step(compiler, *out));
    return parse_further_steps(compiler, *out);
}

/* Values. */

static enum sb_status parse_literal(struct compiler *compiler, struct term **out)
{
    const char *start = here(compiler), *end = strchr(start + 1, *start);

    if (!end)
        return sb_scanner_fail(&compiler->scanner, start, "this quote is never closed");
    *out = sb_xpath_term(compiler, LITERAL, STRING, start);
    (*out)->text = (struct sb_bytes){start + 1, (size_t)(end - start - 1)};
    compiler->scanner.at = end + 1;
    return SB_OK;
}

static bool starts_number(const char *at)
{
    return isdigit((unsigned char)at[*at == '.']);
}

static enum sb_status refuse_arithmetic(struct compiler *compiler, const char *at)
{
    return sb_scanner_fail(&compiler->scanner, at,
                           "arithmetic is not supported; compare with the result, as in a > 60");
}

static enum sb_status parse_number(struct compiler *compiler, struct term **out)
{
    static const char digits[] = "0123456789";
    const char *start = here(compiler);
    double sign = take(compiler, "-") ? -1 : 1;
    const char *numeral = here(compiler);
    size_t len = strspn(numeral, digits);

    if (!starts_number(numeral))
        return refuse_arithmetic(compiler, start);
    if (numeral[len] == '.')
        len += 1 + strspn(numeral + len + 1, digits);
    *out = sb_xpath_term(compiler, CONSTANT, NUMBER, start);
    (*out)->number = sign * sb_number_plain((struct sb_bytes){numeral, len});
    compiler->scanner.at += len;
    return SB_OK;
}

static enum sb_status parse_call(struct compiler *compiler, struct sb_bytes name, struct term **out)
{
    struct sb_scanner *scanner = &compiler->scanner;

    *out = sb_xpath_term(compiler, ALL, BOOLEAN, name.data);
    (*out)->text = name;
    scanner->at += name.len;
    take(compiler, "(");
    SB_TRY(sb_scanner_descend(scanner));
    while (!take(compiler, ")")) {
        struct term *argument;

        if ((*out)->count && !take(compiler, ","))
            return sb_scanner_lacks(scanner, ", or )");
        SB_TRY(parse_any(compiler, &argument));
        sb_xpath_add(*out, argument);
    }
    scanner->depth--;
    return sb_xpath_call(compiler, out);
}

/* A parenthesis, and the predicates and steps that may follow one that holds nodes. */
static enum sb_status parse_group(struct compiler *compiler, struct term **out)
{
    SB_TRY(parse_enclosed(compiler, ")", out));
    if ((*out)->type != NODES)
        return SB_OK;
    *out = sb_xpath_wrap(compiler, PATH, NODES, *out);
    if (*here(compiler) == '[')
        SB_TRY(parse_predicates(compiler, add_step(compiler, *out, SELF)));
    return parse_further_steps(compiler, *out);
}

static enum sb_status parse_value(struct compiler *compiler, struct term **out)
{
    const char *start = here(compiler);
    struct sb_bytes name = name_at(start);

    if (*start == '\'' || *start == '"')
        return parse_literal(compiler, out);
    if (*start == '-' || starts_number(start))
        return parse_number(compiler, out);
    if (*start == '$')
        return sb_scanner_fail(&compiler->scanner, start,
                               "there are no variables; write the value itself");
    if (take(compiler, "("))
        return parse_group(compiler, out);
    if (is_followed_by(name, "(") && !is_node_type(name))
        return parse_call(compiler, name, out);
    if (*start == '/' || starts_step(start))
        return parse_location(compiler, out);
    return sb_scanner_lacks(&compiler->scanner, "a path, a function, a number or text in quotes");
}

/* Operators. */

static enum sb_status parse_union(struct compiler *compiler, struct term **out)
{
    struct term *operand;

    SB_TRY(parse_value(compiler, out));
    if (*here(compiler) != '|')
        return SB_OK;
    operand = *out;
    *out = sb_xpath_wrap(compiler, UNION, NODES, operand);
    while (operand->type == NODES) {
        if (!take(compiler, "|"))
            return SB_OK;
        SB_TRY(parse_value(compiler, &operand));
        sb_xpath_add(*out, operand);
    }
    return sb_scanner_fail(&compiler->scanner, operand->at,
                           "| joins paths; join tests with \"or\"");
}

static enum sb_status parse_operand(struct compiler *compiler, struct term **out)
{
    SB_TRY(parse_union(compiler, out));

    const char *next = here(compiler);
    if ((*next && strchr("+-*", *next)) || take_word(compiler, "div") || take_word(compiler, "mod"))
        return refuse_arithmetic(compiler, next);
    return SB_OK;
}

static bool take_relation(struct compiler *compiler, enum sb_relation *relation)
{
    static const struct {
        const char *mark;
        enum sb_relation relation;
    } marks[] = {{"=", SB_EQUAL}, {"!=", SB_UNEQUAL},  {"<=", SB_AT_MOST},
                 {"<", SB_LESS},  {">=", SB_AT_LEAST}, {">", SB_GREATER}};

    for (size_t i = 0; i < SB_COUNT(marks); i++) {
        if (take(compiler, marks[i].mark)) {
            *relation = marks[i].relation;
            return true;
        }
    }
    return false;
}

static enum sb_status parse_comparison(struct compiler *compiler, struct term **out)
{
    enum sb_relation relation;
    struct term *right;

    SB_TRY(parse_operand(compiler, out));
    if (!take_relation(compiler, &relation))
        return SB_OK;
    SB_TRY(parse_operand(compiler, &right));
    SB_TRY(sb_xpath_compare(compiler, out, relation, right));

    const char *next = here(compiler);
    if (take_relation(compiler, &relation))
        return sb_scanner_fail(&compiler->scanner, next,
                               "comparisons cannot be chained; join them with \"and\"");
    return SB_OK;
}

static enum sb_status parse_joined(struct compiler *compiler, const char *word, enum form form,
                                   enum sb_status (*parse_part)(struct compiler *, struct term **),
                                   struct term **out)
{
    SB_TRY(parse_part(compiler, out));
    if (!take_word(compiler, word))
        return SB_OK;
    SB_TRY(sb_xpath_to_boolean(compiler, out));
    *out = sb_xpath_wrap(compiler, form, BOOLEAN, *out);
    do {
        struct term *part;

        SB_TRY(parse_part(compiler, &part));
        SB_TRY(sb_xpath_to_boolean(compiler, &part));
        sb_xpath_add(*out, part);
    } while (take_word(compiler, word));
    return SB_OK;
}

static enum sb_status parse_all(struct compiler *compiler, struct term **out)
{
    return parse_joined(compiler, "and", ALL, parse_comparison, out);
}

static enum sb_status parse_any(struct compiler *compiler, struct term **out)
{
    return parse_joined(compiler, "or", ANY, parse_all, out);
}

static enum sb_status parse(struct compiler *compiler)
{
    SB_TRY(sb_scanner_check(&compiler->scanner));
    SB_TRY(parse_any(compiler, &compiler->xpath->top));
    if (*here(compiler))
        return sb_scanner_lacks(&compiler->scanner, "\"and\", \"or\", a comparison or the end");
    return sb_xpath_to_boolean(compiler, &compiler->xpath->top);
}

enum sb_status sb_xpath_compile(const char *text, struct sb_xpath **out, size_t *offset,
                                struct sb_error *err)
{
    struct sb_xpath *xpath = SB_NEW(struct sb_xpath);

    *out = NULL;
    xpath->text = sb_strdup(text);

    struct compiler compiler = {{.at = xpath->text, .err = err}, xpath};
    if (parse(&compiler) != SB_OK) {
        *offset = (size_t)(compiler.scanner.at - xpath->text);
        sb_xpath_free(xpath);
        return SB_INVALID;
    }
    *out = xpath;
    return SB_OK;
}

void sb_xpath_free(struct sb_xpath *xpath)
{
    if (!xpath)
        return;
    for (struct term *term = xpath->newest, *next; term; term = next) {
        next = term->made_before;
        free(term->operands);
        free(term);
    }
    free(xpath->text);
    free(xpath);
}
