/* build.c - XPath's conversions, comparisons and functions, as terms that run in linear time.
 * What has no such term is refused, with what to write instead. */
#include "base/alloc.h"
#include "base/text.h"
#include "content/xpath/terms.h"

struct term *sb_xpath_term(struct compiler *compiler, enum form form, enum type type,
                           const char *at)
{
    struct term *term = SB_NEW(struct term);

    *term =
        (struct term){.form = form, .type = type, .at = at, .made_before = compiler->xpath->newest};
    compiler->xpath->newest = term;
    return term;
}

void sb_xpath_add(struct term *term, struct term *operand)
{
    SB_PUSH(term->operands, term->count, operand);
}

struct term *sb_xpath_wrap(struct compiler *compiler, enum form form, enum type type,
                           struct term *operand)
{
    struct term *term = sb_xpath_term(compiler, form, type, operand->at);

    sb_xpath_add(term, operand);
    return term;
}

static void make_constant(struct term *term, enum type type, double number)
{
    term->form = CONSTANT;
    term->type = type;
    term->number = number;
}

static struct term *compared(struct compiler *compiler, struct term *operand,
                             enum sb_relation relation, double number)
{
    struct term *term = sb_xpath_wrap(compiler, COMPARE, BOOLEAN, operand);

    term->relation = relation;
    term->number = number;
    return term;
}

/* Conversions. */

static enum sb_status to_property(struct compiler *compiler, struct term **term)
{
    if ((*term)->type == NODES)
        *term = sb_xpath_wrap(compiler, PROPERTY, STRING, *term);
    if ((*term)->form != PROPERTY)
        return sb_scanner_fail(&compiler->scanner, (*term)->at,
                               "expected a path here, or a string made from one, such as name()");
    return SB_OK;
}

static enum sb_status ask(struct compiler *compiler, struct term **term,
                          enum sb_string_query asking, struct sb_bytes literal)
{
    SB_TRY(to_property(compiler, term));
    (*term)->form = ASK_FIRST;
    (*term)->type = asking == SB_ASK_LENGTH || asking == SB_ASK_NUMBER ? NUMBER : BOOLEAN;
    (*term)->question.asking = asking;
    (*term)->question.literal = literal;
    return SB_OK;
}

static enum sb_status refuse_position(struct compiler *compiler, const struct term *term)
{
    return sb_scanner_fail(&compiler->scanner, term->at,
                           "a position can only be tested as [3] or [last()], on a child step; "
                           "for others, test preceding-sibling:: or following-sibling::");
}

static enum sb_status to_number(struct compiler *compiler, struct term **term)
{
    if ((*term)->form == LAST)
        return refuse_position(compiler, *term);
    if ((*term)->form == LITERAL)
        make_constant(*term, NUMBER, sb_number_plain(sb_text_trim((*term)->text)));
    if ((*term)->type == NODES || (*term)->type == STRING)
        return ask(compiler, term, SB_ASK_NUMBER, sb_bytes_of(""));
    (*term)->type = NUMBER;
    return SB_OK;
}

enum sb_status sb_xpath_to_boolean(struct compiler *compiler, struct term **term)
{
    if ((*term)->form == LAST)
        return refuse_position(compiler, *term);
    if ((*term)->form == LITERAL) {
        make_constant(*term, BOOLEAN, (*term)->text.len > 0);
    } else if ((*term)->type == STRING) {
        SB_TRY(ask(compiler, term, SB_ASK_EQUALS, sb_bytes_of("")));
        *term = compared(compiler, *term, SB_EQUAL, 0);
    } else if ((*term)->type != BOOLEAN) {
        *term = sb_xpath_wrap(compiler, (*term)->type == NODES ? EXISTS : NONZERO, BOOLEAN, *term);
    }
    return SB_OK;
}

/* Comparisons. */

static bool is_fixed(const struct term *term)
{
    return term->form == LITERAL || (term->form == CONSTANT && term->type == NUMBER);
}

static enum sb_relation mirrored(enum sb_relation relation)
{
    static const enum sb_relation mirror[] = {
        [SB_EQUAL] = SB_EQUAL,      [SB_UNEQUAL] = SB_UNEQUAL, [SB_LESS] = SB_GREATER,
        [SB_AT_MOST] = SB_AT_LEAST, [SB_GREATER] = SB_LESS,    [SB_AT_LEAST] = SB_AT_MOST};

    return mirror[relation];
}

static struct term *asked_of_any(struct compiler *compiler, struct term *nodes,
                                 struct sb_string_test question, enum sb_relation relation,
                                 double number)
{
    struct term *term = compared(compiler, nodes, relation, number);

    term->form = ASK_ANY;
    term->question = question;
    return term;
}

static enum sb_status compare_text(struct compiler *compiler, struct term **term,
                                   enum sb_relation relation, struct sb_bytes literal)
{
    struct sb_bytes own = (*term)->text;

    if ((*term)->type == NODES) {
        *term = asked_of_any(compiler, *term,
                             (struct sb_string_test){.asking = SB_ASK_EQUALS, .literal = literal},
                             relation, 1);
        return SB_OK;
    }
    if ((*term)->form == LITERAL)
        make_constant(*term, BOOLEAN,
                      own.len == literal.len && memcmp(own.data, literal.data, own.len) == 0);
    else
        SB_TRY(ask(compiler, term, SB_ASK_EQUALS, literal));
    *term = compared(compiler, *term, relation, 1);
    return SB_OK;
}

enum sb_status sb_xpath_compare(struct compiler *compiler, struct term **term,
                                enum sb_relation relation, struct term *right)
{
    struct term *left = *term;
    bool equality = relation == SB_EQUAL || relation == SB_UNEQUAL;

    if (left->form == LAST || right->form == LAST)
        return refuse_position(compiler, left->form == LAST ? left : right);
    if (!is_fixed(right) && !is_fixed(left))
        return sb_scanner_fail(
            &compiler->scanner, right->at,
            "one side of a comparison must be a number or text in quotes, as in a = 'x'");
    if (!is_fixed(right)) {
        *term = right;
        return sb_xpath_compare(compiler, term, mirrored(relation), left);
    }
    if (equality && right->form == LITERAL && (left->type == NODES || left->type == STRING))
        return compare_text(compiler, term, relation, right->text);

    if (equality && left->type == BOOLEAN) {
        double truth =
            right->form == LITERAL ? right->text.len > 0 : right->number < 0 || right->number > 0;

        *term = compared(compiler, left, relation, truth);
        return SB_OK;
    }
    SB_TRY(to_number(compiler, &right));
    if (left->type == NODES) {
        *term = asked_of_any(compiler, left, (struct sb_string_test){.asking = SB_ASK_NUMBER},
                             relation, right->number);
        return SB_OK;
    }
    SB_TRY(to_number(compiler, term));
    *term = compared(compiler, *term, relation, right->number);
    return SB_OK;
}

/* Counting adds up the ways to reach each node, so there must be only one. */

enum spread {
    ONE,      /* At most one node. */
    APART,    /* No node lies inside another. */
    DISTINCT, /* No node is reached twice. */
    REPEATED
};

static enum spread spread_after(enum spread before, enum axis axis)
{
    switch (axis) {
    case SELF:
        return before;
    case CHILD:
    case ATTRIBUTE:
        return SB_MAX(before, APART);
    case DESCENDANT:
    case DESCENDANT_OR_SELF:
        return before <= APART ? DISTINCT : REPEATED;
    case PARENT:
        return before == ONE ? ONE : REPEATED;
    case ANCESTOR:
    case ANCESTOR_OR_SELF:
        return before == ONE ? DISTINCT : REPEATED;
    default:
        return before == ONE ? APART : REPEATED;
    }
}

static enum spread spread_of(const struct term *nodes)
{
    if (nodes->form != PATH)
        return nodes->form == UNION ? REPEATED : ONE;

    enum spread spread = spread_of(nodes->operands[0]);
    for (size_t i = 1; i < nodes->count; i++)
        spread = spread_after(spread, nodes->operands[i]->axis);
    return spread;
}

/* Functions. Each replaces its first argument by its result. */

struct call {
    struct compiler *compiler;
    struct term *first, *second;
    int variant;
};

static enum sb_status call_constant(struct call *call)
{
    make_constant(call->first, BOOLEAN, call->variant);
    return SB_OK;
}

static enum sb_status call_boolean(struct call *call)
{
    SB_TRY(sb_xpath_to_boolean(call->compiler, &call->first));
    call->first = compared(call->compiler, call->first, SB_EQUAL, call->variant);
    return SB_OK;
}

static enum sb_status call_number(struct call *call)
{
    return to_number(call->compiler, &call->first);
}

static enum sb_status call_string(struct call *call)
{
    if (call->first->form == LITERAL && !call->variant)
        return SB_OK;
    SB_TRY(to_property(call->compiler, &call->first));
    call->first->question.normalized |= call->variant;
    return SB_OK;
}

static enum sb_status call_ask(struct call *call)
{
    if (call->second && call->second->form != LITERAL)
        return sb_scanner_fail(
            &call->compiler->scanner, call->second->at,
            "the second argument must be text in quotes, as in contains(a, 'x')");
    return ask(call->compiler, &call->first, (enum sb_string_query)call->variant,
               call->second ? call->second->text : sb_bytes_of(""));
}

static enum sb_status call_name(struct call *call)
{
    if (call->first->type != NODES)
        return sb_scanner_fail(&call->compiler->scanner, call->first->at, "expected a path");
    call->first = sb_xpath_wrap(call->compiler, PROPERTY, STRING, call->first);
    call->first->question.property = (enum sb_property)call->variant;
    return SB_OK;
}

static enum sb_status call_count(struct call *call)
{
    struct sb_scanner *scanner = &call->compiler->scanner;

    if (call->first->type != NODES)
        return sb_scanner_fail(scanner, call->first->at, "expected a path");
    if (spread_of(call->first) == REPEATED)
        return sb_scanner_fail(
            scanner, call->first->at,
            "count() needs a path that cannot reach a node twice; "
            "write //b[ancestor::a] for //a//b, //*[a] for //a/.., and *[self::a "
            "or self::b] for a|b");
    call->first = sb_xpath_wrap(call->compiler, COUNT, NUMBER, call->first);
    return SB_OK;
}

static enum sb_status call_last(struct call *call)
{
    call->first->form = LAST;
    call->first->type = NUMBER;
    return SB_OK;
}

static enum sb_status call_position(struct call *call)
{
    return refuse_position(call->compiler, call->first);
}

static const struct function {
    const char *name;
    size_t least, most; /* Arguments. */
    enum sb_status (*build)(struct call *call);
    int variant;
} functions[] = {
    {"true", 0, 0, call_constant, true},
    {"false", 0, 0, call_constant, false},
    {"boolean", 1, 1, call_boolean, true},
    {"not", 1, 1, call_boolean, false},
    {"number", 0, 1, call_number, 0},
    {"string", 0, 1, call_string, false},
    {"normalize-space", 0, 1, call_string, true},
    {"string-length", 0, 1, call_ask, SB_ASK_LENGTH},
    {"contains", 2, 2, call_ask, SB_ASK_CONTAINS},
    {"starts-with", 2, 2, call_ask, SB_ASK_STARTS},
    {"local-name", 0, 1, call_name, SB_LOCAL_NAME},
    {"name", 0, 1, call_name, SB_QUALIFIED_NAME},
    {"namespace-uri", 0, 1, call_name, SB_NAMESPACE_URI},
    {"count", 1, 1, call_count, 0},
    {"last", 0, 0, call_last, 0},
    {"position", 0, 0, call_position, 0},
};

static enum sb_status refuse_function(struct compiler *compiler, const struct term *term)
{
    static const char text[] = "use contains() or starts-with(), or a pattern in a condition";
    static const char number[] = "compare the number itself with < and >";
    static const struct {
        const char *name, *instead;
    } left_out[] = {{"concat", "test each part, and join the tests with \"and\""},
                    {"substring", text},
                    {"substring-before", text},
                    {"substring-after", text},
                    {"translate", text},
                    {"ends-with", text},
                    {"matches", text},
                    {"floor", number},
                    {"ceiling", number},
                    {"round", number},
                    {"sum", "use count(), or compare each number"},
                    {"id", "write //*[@id = 'x']"},
                    {"lang", "write ancestor-or-self::*[starts-with(@lang, 'en')]"}};
    char name[48];
    struct sb_closest closest = {.word = name};

    sb_text_summary(name, sizeof name, term->text);
    for (size_t i = 0; i < SB_COUNT(left_out); i++)
        if (strcmp(name, left_out[i].name) == 0)
            return sb_scanner_fail(&compiler->scanner, term->at, "%s() is not supported; %s", name,
                                   left_out[i].instead);
    for (size_t i = 0; i < SB_COUNT(functions); i++)
        sb_closest_offer(&closest, functions[i].name);
    if (closest.best)
        return sb_scanner_fail(&compiler->scanner, term->at,
                               "unknown function \"%s\"; closest is \"%s\"", name, closest.best);
    return sb_scanner_fail(&compiler->scanner, term->at, "unknown function \"%s\"", name);
}

enum sb_status sb_xpath_call(struct compiler *compiler, struct term **term)
{
    const struct term *written = *term;
    const struct function *function = NULL;

    for (size_t i = 0; i < SB_COUNT(functions); i++)
        if (sb_text_equals(written->text, functions[i].name))
            function = &functions[i];
    if (!function)
        return refuse_function(compiler, written);
    if (written->count < function->least || written->count > function->most)
        return sb_scanner_fail(&compiler->scanner, written->at, "%s() takes %s%zu argument%s",
                               function->name, function->least < function->most ? "at most " : "",
                               function->most, function->most == 1 ? "" : "s");

    struct call call = {compiler,
                        written->count ? written->operands[0]
                                       : sb_xpath_term(compiler, CONTEXT, NODES, written->at),
                        written->count > 1 ? written->operands[1] : NULL, function->variant};
    SB_TRY(function->build(&call));
    call.first->at = written->at;
    *term = call.first;
    return SB_OK;
}
