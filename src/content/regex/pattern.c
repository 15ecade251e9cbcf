/* pattern.c - compiles a pattern into steps, in one pass and within the limits. */
#include "content/regex/pattern.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "content/regex/pattern_steps.h"
#include "content/scanner.h"

enum { UNBOUNDED = -1 };

struct compiler {
    struct sb_scanner scanner;
    struct sb_pattern *pattern;
    bool any_case;
};

typedef int class_test(int c);

/* White space counts in a pattern, so sb_scanner_take will not do. */
static bool take(struct compiler *compiler, const char *mark)
{
    bool found = strncmp(compiler->scanner.at, mark, strlen(mark)) == 0;

    compiler->scanner.at += found ? strlen(mark) : 0;
    return found;
}

/* Sets. */

static int is_word(int c)
{
    return isalnum(c) || c == '_';
}

static void add_range(struct set *set, uint32_t first, uint32_t last)
{
    for (; first <= last && first < ASCII; first++)
        set->ascii[first] = true;
    if (first <= last)
        SB_PUSH(set->ranges, set->range_count, (struct range){first, last});
}

static void add_class(struct set *set, class_test *test, bool negated)
{
    for (int c = 0; c < ASCII; c++)
        set->ascii[c] |= (test(c) != 0) != negated;
    if (negated)
        add_range(set, ASCII, STRAY);
}

static int by_first(const void *left, const void *right)
{
    return (int)((const struct range *)left)->first - (int)((const struct range *)right)->first;
}

static void merge_ranges(struct set *set)
{
    size_t kept = 0;

    if (set->range_count == 0)
        return;
    qsort(set->ranges, set->range_count, sizeof *set->ranges, by_first);
    for (size_t i = 1; i < set->range_count; i++) {
        if (set->ranges[i].first > set->ranges[kept].last)
            set->ranges[++kept] = set->ranges[i];
        else
            set->ranges[kept].last = SB_MAX(set->ranges[kept].last, set->ranges[i].last);
    }
    set->range_count = kept + 1;
}

/* Valid until the next is made. */
static struct set *new_set(struct sb_pattern *pattern)
{
    SB_PUSH(pattern->sets, pattern->set_count, (struct set){0});
    return &pattern->sets[pattern->set_count - 1];
}

/* Steps. */

static enum sb_status emit(struct compiler *compiler, enum action action, int32_t with)
{
    struct sb_pattern *pattern = compiler->pattern;

    if (pattern->count == SB_PATTERN_STEPS_MAX)
        return sb_fail(compiler->scanner.err, SB_INVALID,
                       "the pattern is larger than the limit of %d steps; a repeat such as {50} "
                       "counts what it repeats that many times",
                       SB_PATTERN_STEPS_MAX);
    SB_PUSH(pattern->steps, pattern->count, (struct step){action, with});
    return SB_OK;
}

/* Emits the newest set. */
static enum sb_status emit_set(struct compiler *compiler)
{
    size_t index = compiler->pattern->set_count - 1;
    struct set *set = &compiler->pattern->sets[index];

    merge_ranges(set);
    for (int c = 'a'; compiler->any_case && c <= 'z'; c++)
        set->ascii[c] = set->ascii[toupper(c)] = set->ascii[c] || set->ascii[toupper(c)];
    return emit(compiler, TAKE_FROM_SET, (int32_t)index);
}

static enum sb_status emit_character(struct compiler *compiler, uint32_t character)
{
    if (!compiler->any_case || character >= ASCII || !isalpha((int)character))
        return emit(compiler, TAKE_CHARACTER, (int32_t)character);
    add_range(new_set(compiler->pattern), character, character);
    return emit_set(compiler);
}

/* Puts a fork before the steps from start on, which leads `beyond` steps past their end. */
static enum sb_status insert_fork(struct compiler *compiler, size_t start, int32_t beyond)
{
    struct sb_pattern *pattern = compiler->pattern;
    size_t len = pattern->count - start;

    SB_TRY(emit(compiler, FORK, 0));
    memmove(&pattern->steps[start + 1], &pattern->steps[start], len * sizeof *pattern->steps);
    pattern->steps[start] = (struct step){FORK, (int32_t)len + 1 + beyond};
    return SB_OK;
}

static enum sb_status emit_copy(struct compiler *compiler, size_t start, size_t len)
{
    for (size_t i = start; i < start + len; i++)
        SB_TRY(
            emit(compiler, compiler->pattern->steps[i].action, compiler->pattern->steps[i].with));
    return SB_OK;
}

/* Repeats the steps from start on. */
static enum sb_status repeat(struct compiler *compiler, size_t start, int least, int most)
{
    size_t len = compiler->pattern->count - start;

    if (most == 0 || len == 0) {
        compiler->pattern->count = start;
        return SB_OK;
    }

    /* Declining one copy declines all that follow, so that a count is reached in only one way. */
    const int32_t optional = (int32_t)len + 1;
    if (least == 0)
        SB_TRY(insert_fork(compiler, start++, most == UNBOUNDED ? 1 : (most - 1) * optional));
    for (int made = 1; made < SB_MAX(least, most); made++) {
        if (made >= least)
            SB_TRY(emit(compiler, FORK, (most - made) * optional));
        SB_TRY(emit_copy(compiler, start, len));
    }
    return most == UNBOUNDED ? emit(compiler, FORK, -(int32_t)len) : SB_OK;
}

/* Syntax. */

static bool at_class_escape(const struct compiler *compiler)
{
    const char *at = compiler->scanner.at;

    return at[0] == '\\' && at[1] && strchr("dwsDWS", at[1]);
}

static void take_class_escape(struct compiler *compiler, struct set *set)
{
    int letter = (unsigned char)compiler->scanner.at[1], lower = tolower(letter);

    add_class(set, lower == 'd' ? isdigit : lower == 's' ? isspace : is_word, letter != lower);
    compiler->scanner.at += 2;
}

static enum sb_status take_escape(struct sb_scanner *scanner, uint32_t *character)
{
    const char *at = scanner->at;
    unsigned char letter = (unsigned char)at[1];

    if (letter == 'x') {
        if (!isxdigit((unsigned char)at[2]) || !isxdigit((unsigned char)at[3]))
            return sb_scanner_fail(scanner, at, "expected two hexadecimal digits after \\x");
        *character = (uint32_t)strtoul((char[]){at[2], at[3], '\0'}, NULL, 16);
        scanner->at += 4;
        return SB_OK;
    }
    if ((letter >= '1' && letter <= '9') || letter == 'k')
        return sb_scanner_fail(scanner, at,
                               "back-references are refused, since they cannot be "
                               "matched in linear time; for a backslash, write \\\\");
    if (!letter || !(ispunct(letter) || strchr(" tnr", letter)))
        return sb_scanner_fail(scanner, at,
                               "expected punctuation or one of d w s D W S b t n r x "
                               "after \\; for a backslash, write \\\\");
    *character = letter == 't' ? '\t' : letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter;
    scanner->at += 2;
    return SB_OK;
}

static enum sb_status take_character(struct sb_scanner *scanner, uint32_t *character)
{
    if (*scanner->at == '\\')
        return take_escape(scanner, character);

    size_t len =
        sb_pattern_decode((struct sb_bytes){scanner->at, strnlen(scanner->at, 4)}, character);
    if (*character == STRAY)
        return sb_scanner_fail(scanner, scanner->at, "this is not UTF-8");
    scanner->at += len;
    return SB_OK;
}

static enum sb_status take_named_class(struct compiler *compiler, struct set *set)
{
    static const struct {
        const char *name;
        class_test *test;
    } classes[] = {{"[:alnum:]", isalnum}, {"[:alpha:]", isalpha}, {"[:blank:]", isblank},
                   {"[:cntrl:]", iscntrl}, {"[:digit:]", isdigit}, {"[:graph:]", isgraph},
                   {"[:lower:]", islower}, {"[:print:]", isprint}, {"[:punct:]", ispunct},
                   {"[:space:]", isspace}, {"[:upper:]", isupper}, {"[:xdigit:]", isxdigit},
                   {"[:word:]", is_word}};

    for (size_t i = 0; i < SB_COUNT(classes); i++) {
        if (take(compiler, classes[i].name)) {
            add_class(set, classes[i].test, false);
            return SB_OK;
        }
    }
    return sb_scanner_lacks(&compiler->scanner, "a class such as [:alpha:] or [:digit:]");
}

static enum sb_status take_set_member(struct compiler *compiler, struct set *set)
{
    struct sb_scanner *scanner = &compiler->scanner;
    const char *start = scanner->at;
    uint32_t first, last;

    if (start[0] == '[' && start[1] == ':')
        return take_named_class(compiler, set);
    if (at_class_escape(compiler)) {
        take_class_escape(compiler, set);
        return SB_OK;
    }
    SB_TRY(take_character(scanner, &first));
    last = first;
    if (scanner->at[0] == '-' && scanner->at[1] && scanner->at[1] != ']') {
        scanner->at++;
        if (at_class_escape(compiler))
            return sb_scanner_fail(scanner, start, "a range cannot end with a class; write \\-");
        SB_TRY(take_character(scanner, &last));
    }
    if (last < first)
        return sb_scanner_fail(scanner, start, "this range runs backwards");
    add_range(set, first, last);
    return SB_OK;
}

static enum sb_status parse_set(struct compiler *compiler, const char *opener)
{
    struct set *set = new_set(compiler->pattern);
    struct sb_bytes name = sb_scanner_word(opener + 1, ":");

    if (name.len > 2 && name.data[0] == ':' && strncmp(name.data + name.len - 1, ":]", 2) == 0)
        return sb_scanner_fail(&compiler->scanner, opener,
                               "a class goes inside a set, as in [[:digit:]]");
    set->negated = take(compiler, "^");
    do {
        if (!*compiler->scanner.at)
            return sb_scanner_fail(&compiler->scanner, opener,
                                   "this [ is never closed; for the character, write \\[");
        SB_TRY(take_set_member(compiler, set));
    } while (!take(compiler, "]"));
    return emit_set(compiler);
}

static enum sb_status parse_choice(struct compiler *compiler);

static enum sb_status parse_group(struct compiler *compiler, const char *opener)
{
    struct sb_scanner *scanner = &compiler->scanner;

    SB_TRY(sb_scanner_descend(scanner));
    if (take(compiler, "?=") || take(compiler, "?!") || take(compiler, "?<=") ||
        take(compiler, "?<!"))
        return sb_scanner_fail(scanner, opener,
                               "look-around is refused, since it needs backtracking; "
                               "join two tests with \"and\" or \"and not\"");
    if (!take(compiler, "?:") && take(compiler, "?"))
        return sb_scanner_fail(scanner, opener,
                               "expected ( or (?: here; the only flag is (?i), at the very start");
    SB_TRY(parse_choice(compiler));
    if (!take(compiler, ")"))
        return sb_scanner_fail(scanner, opener,
                               "this ( is never closed; for the character, write \\(");
    scanner->depth--;
    return SB_OK;
}

static bool at_repeat(const struct compiler *compiler)
{
    const char *at = compiler->scanner.at;

    /* Any other brace is a character, as patterns for JSON want. */
    if (at[0] == '{')
        return isdigit((unsigned char)at[1]) || at[1] == ',';
    return at[0] && strchr("*+?", at[0]);
}

static enum sb_status parse_atom(struct compiler *compiler)
{
    const char *start = compiler->scanner.at;
    uint32_t character;

    if (at_repeat(compiler))
        return sb_scanner_fail(
            &compiler->scanner, start,
            "this %c has nothing to repeat; for the character, write \\%c, and for any text, .*",
            *start, *start);
    if (take(compiler, "("))
        return parse_group(compiler, start);
    if (take(compiler, "["))
        return parse_set(compiler, start);
    if (take(compiler, ".")) {
        new_set(compiler->pattern)->negated = true;
        return emit_set(compiler);
    }
    if (at_class_escape(compiler)) {
        take_class_escape(compiler, new_set(compiler->pattern));
        return emit_set(compiler);
    }
    SB_TRY(take_character(&compiler->scanner, &character));
    return emit_character(compiler, character);
}

/* UNBOUNDED if there are no digits. A huge count becomes one that is merely past the limit. */
static int take_count(struct sb_scanner *scanner)
{
    int count = UNBOUNDED;

    for (; isdigit((unsigned char)*scanner->at); scanner->at++)
        count = SB_MIN(SB_MAX(count, 0) * 10 + (*scanner->at - '0'), SB_PATTERN_STEPS_MAX + 1);
    return count;
}

static enum sb_status parse_repeat(struct compiler *compiler, size_t start)
{
    struct sb_scanner *scanner = &compiler->scanner;
    const char *mark = scanner->at++;
    int least = *mark == '+', most = *mark == '?' ? 1 : UNBOUNDED;

    if (*mark == '{') {
        least = take_count(scanner);
        most = take(compiler, ",") ? take_count(scanner) : least;
        if (least == UNBOUNDED || !take(compiler, "}"))
            return sb_scanner_fail(scanner, mark, "expected a repeat such as {3}, {3,} or {0,3}");
        if (most != UNBOUNDED && most < least)
            return sb_scanner_fail(scanner, mark, "this repeat runs backwards");
    }
    take(compiler, "?"); /* Laziness changes where a match ends, not whether there is one. */
    if (repeat(compiler, start, least, most) != SB_OK) {
        scanner->at = mark;
        return SB_INVALID;
    }
    return SB_OK;
}

static enum sb_status parse_piece(struct compiler *compiler)
{
    size_t start = compiler->pattern->count;

    if (take(compiler, "^"))
        return emit(compiler, AT_START, 0);
    if (take(compiler, "$"))
        return emit(compiler, AT_END, 0);
    if (take(compiler, "\\b"))
        return emit(compiler, AT_BOUNDARY, 0);
    SB_TRY(parse_atom(compiler));
    return at_repeat(compiler) ? parse_repeat(compiler, start) : SB_OK;
}

static enum sb_status parse_sequence(struct compiler *compiler)
{
    while (*compiler->scanner.at && !strchr("|)", *compiler->scanner.at))
        SB_TRY(parse_piece(compiler));
    return SB_OK;
}

static enum sb_status parse_choice(struct compiler *compiler)
{
    struct sb_pattern *pattern = compiler->pattern;
    size_t start = pattern->count;

    SB_TRY(parse_sequence(compiler));
    while (take(compiler, "|")) {
        SB_TRY(insert_fork(compiler, start, 1));

        size_t jump = pattern->count;
        SB_TRY(emit(compiler, JUMP, 0));
        SB_TRY(parse_sequence(compiler));
        pattern->steps[jump].with = (int32_t)(pattern->count - jump);
    }
    return SB_OK;
}

static enum sb_status parse(struct compiler *compiler)
{
    compiler->any_case = take(compiler, "(?i)");
    SB_TRY(parse_choice(compiler));
    if (*compiler->scanner.at)
        return sb_scanner_fail(&compiler->scanner, compiler->scanner.at,
                               "this ) closes nothing; for the character, write \\)");
    return SB_OK;
}

enum sb_status sb_pattern_compile(const char *text, struct sb_pattern **out, size_t *offset,
                                  struct sb_error *err)
{
    struct compiler compiler = {.scanner = {.at = text, .err = err},
                                .pattern = SB_NEW(struct sb_pattern)};

    *out = NULL;
    if (parse(&compiler) != SB_OK) {
        *offset = (size_t)(compiler.scanner.at - text);
        sb_pattern_free(compiler.pattern);
        return SB_INVALID;
    }
    sb_pattern_find_openers(compiler.pattern);
    *out = compiler.pattern;
    return SB_OK;
}

void sb_pattern_free(struct sb_pattern *pattern)
{
    if (!pattern)
        return;
    for (size_t i = 0; i < pattern->set_count; i++)
        free(pattern->sets[i].ranges);
    free(pattern->sets);
    free(pattern->steps);
    free(pattern);
}

size_t sb_pattern_steps(const struct sb_pattern *pattern)
{
    return pattern->count;
}
