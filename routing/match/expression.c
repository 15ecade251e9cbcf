#include "routing/match/expression.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "base/text.h"
#include "routing/match/path.h"
#include "routing/match/subchannel_path.h"

enum { STEPS_MAX = 32 };

struct step {
    char *name; /* NULL for '*'. */
    bool deep;  /* Came after "//": any number of segments may lie before it. */
};

struct branch {
    struct step *steps;
    size_t count;
    bool and_below; /* Ends with "//.". */
};

struct sb_expression {
    char *text;
    struct branch *branches;
    size_t count;
    const char **topics;
    size_t topic_count;
};

static enum sb_status add_step(struct branch *branch, struct sb_bytes segment, bool deep,
                               struct sb_error *err)
{
    bool any = sb_text_equals(segment, "*");

    if (!any)
        SB_TRY(sb_segment_check(segment, err));
    if (branch->count == STEPS_MAX)
        return sb_fail(err, SB_INVALID, "it has more than %d steps", STEPS_MAX);
    SB_PUSH(branch->steps, branch->count,
            (struct step){any ? NULL : sb_strndup(segment.data, segment.len), deep});
    return SB_OK;
}

static enum sb_status parse_branch(struct branch *branch, struct sb_bytes text,
                                   struct sb_error *err)
{
    struct sb_bytes segment;
    bool deep = false;

    if (text.len == 0)
        return sb_fail(err, SB_INVALID, "it or one of its alternatives is empty");

    /* A prefix may stand alone for all its topics, as in "tns1://.". */
    const char *slash = memchr(text.data, '/', text.len);
    struct sb_bytes rest = {slash, slash ? text.len - (size_t)(slash - text.data) : 0};
    if (slash && slash > text.data && slash[-1] == ':' &&
        (sb_text_equals(rest, "//.") || sb_text_equals(rest, "//*")))
        text = rest;
    if (text.len > 2 && memcmp(text.data, "//", 2) == 0)
        text = (struct sb_bytes){text.data + 1, text.len - 1};
    else if (text.data[0] == '/')
        return sb_fail(err, SB_INVALID, "it must start with a topic, not with '/'");

    while (sb_text_split(&text, '/', &segment)) {
        bool last = !text.data;

        if (segment.len == 0 && !deep && !last) {
            deep = true;
        } else if (deep && last && sb_text_equals(segment, ".")) {
            branch->and_below = true;
            return branch->count ? SB_OK : add_step(branch, sb_bytes_of("*"), false, err);
        } else {
            SB_TRY(add_step(branch, sb_segment_local(segment), deep, err));
            deep = false;
        }
    }
    return SB_OK;
}

/* The topic that the branch names, or NULL if it is open. */
static const char *named_topic(const struct branch *branch)
{
    return branch->steps[0].deep ? NULL : branch->steps[0].name;
}

static bool is_on_subchannel(const struct branch *branch)
{
    return named_topic(branch) && sb_is_subchannel(sb_bytes_of(named_topic(branch)));
}

/* For a branch on a sub-channel: what it asks about, or NULL if that may be anything. */
static const char *subject_of(const struct branch *branch)
{
    bool has_subjects = strcmp(named_topic(branch), SB_AUDIT_TOPIC) != 0;

    return has_subjects && branch->count > 1 && !branch->steps[1].deep ? branch->steps[1].name
                                                                       : NULL;
}

/* The topic whose ACL guards the branch, or NULL if there may be any. */
static const char *guarding_topic(const struct branch *branch)
{
    if (!is_on_subchannel(branch))
        return named_topic(branch);

    const char *name = subject_of(branch);
    return name && strcmp(name, SB_NODE_ITSELF) != 0 ? name : NULL;
}

static enum sb_status parse_branches(struct sb_expression *expression, struct sb_error *err)
{
    struct sb_bytes rest = sb_bytes_of(expression->text), text;

    if (rest.len > SB_EXPRESSION_MAX)
        return sb_fail(err, SB_INVALID, "it is longer than %d bytes", SB_EXPRESSION_MAX);
    while (sb_text_split(&rest, '|', &text)) {
        SB_PUSH(expression->branches, expression->count, (struct branch){0});

        struct branch *branch = &expression->branches[expression->count - 1];
        SB_TRY(parse_branch(branch, sb_text_trim(text), err));

        const char *topic = guarding_topic(branch);
        if (topic && !sb_expression_names(expression, topic))
            SB_PUSH(expression->topics, expression->topic_count, topic);
    }
    return SB_OK;
}

enum sb_status sb_expression_parse(const char *text, struct sb_expression **out,
                                   struct sb_error *err)
{
    struct sb_expression *expression = SB_NEW(struct sb_expression);
    struct sb_bytes trimmed = sb_text_trim(sb_bytes_of(text));

    *out = NULL;
    expression->text = sb_strndup(trimmed.data, trimmed.len);
    if (parse_branches(expression, err) != SB_OK) {
        sb_expression_free(expression);
        sb_error_wrap(err, "bad topic expression \"%.100s\"", text);
        return SB_INVALID;
    }
    *out = expression;
    return SB_OK;
}

/* "x://b" gives "//b". A URL is no such thing, and is left to be refused. */
static struct sb_bytes without_root_prefix(struct sb_bytes branch)
{
    const char *slash = memchr(branch.data, '/', branch.len);
    struct sb_bytes prefix = {branch.data, slash ? (size_t)(slash - branch.data) : 0};

    if (prefix.len < 2 || slash[-1] != ':' || branch.len - prefix.len < 2 || slash[1] != '/' ||
        sb_text_equals(prefix, "http:") || sb_text_equals(prefix, "https:"))
        return branch;
    return (struct sb_bytes){slash, branch.len - prefix.len};
}

static void add_without_dots(struct sb_buf *out, struct sb_bytes branch)
{
    struct sb_bytes segment;
    bool deep = false; /* The output ends with the first '/' of a "//". */
    bool after_dot = false;

    sb_text_split(&branch, '/', &segment);
    sb_buf_add(out, segment.data, segment.len);
    while (sb_text_split(&branch, '/', &segment)) {
        bool last = !branch.data, is_dot = sb_text_equals(segment, ".");
        bool repeats_deep = deep && after_dot && segment.len == 0 && !last;

        after_dot = is_dot;
        if (repeats_deep || (is_dot && !(deep && last)))
            continue;
        sb_buf_putc(out, '/');
        sb_buf_add(out, segment.data, segment.len);
        deep = segment.len == 0;
    }
}

void sb_expression_simplify(struct sb_buf *out, const char *text)
{
    struct sb_bytes rest = sb_bytes_of(text), branch;

    while (sb_text_split(&rest, '|', &branch)) {
        add_without_dots(out, without_root_prefix(sb_text_trim(branch)));
        if (rest.data)
            sb_buf_putc(out, '|');
    }
}

void sb_expression_free(struct sb_expression *expression)
{
    if (!expression)
        return;
    for (size_t i = 0; i < expression->count; i++) {
        for (size_t j = 0; j < expression->branches[i].count; j++)
            free(expression->branches[i].steps[j].name);
        free(expression->branches[i].steps);
    }
    free(expression->branches);
    free(expression->topics);
    free(expression->text);
    free(expression);
}

const char *sb_expression_text(const struct sb_expression *expression)
{
    return expression->text;
}

static bool branch_matches(const struct branch *branch, const char *path)
{
    const uint64_t complete = UINT64_C(1) << branch->count;
    struct sb_bytes rest = sb_bytes_of(path), segment;
    uint64_t states = 1; /* Bit n: the segments so far can have matched the first n steps. */

    if (path[0] == '_' && !named_topic(branch))
        return false;
    while (states && sb_text_split(&rest, '/', &segment)) {
        uint64_t next = 0;

        for (size_t i = 0; i < branch->count; i++) {
            const struct step *step = &branch->steps[i];
            uint64_t state = states & UINT64_C(1) << i;

            if (step->deep)
                next |= state;
            if (state && (!step->name || sb_text_equals(segment, step->name)))
                next |= state << 1;
        }
        states = next;
        if (branch->and_below && (states & complete))
            return true;
    }
    return (states & complete) != 0;
}

bool sb_expression_matches(const struct sb_expression *expression, const char *path)
{
    for (size_t i = 0; i < expression->count; i++)
        if (branch_matches(&expression->branches[i], path))
            return true;
    return false;
}

bool sb_expression_is_open(const struct sb_expression *expression)
{
    for (size_t i = 0; i < expression->count; i++)
        if (!named_topic(&expression->branches[i]) || is_on_subchannel(&expression->branches[i]))
            return true;
    return false;
}

bool sb_expression_covers(const struct sb_expression *expression, const char *topic)
{
    for (size_t i = 0; i < expression->count; i++) {
        const char *named = named_topic(&expression->branches[i]);

        if (named ? strcmp(named, topic) == 0 : topic[0] != '_')
            return true;
    }
    return false;
}

const char *sb_expression_topic(const struct sb_expression *expression, unsigned index)
{
    return index < expression->topic_count ? expression->topics[index] : NULL;
}

const char *sb_expression_bare(const struct sb_expression *expression)
{
    for (size_t i = 0; i < expression->count; i++) {
        const struct branch *branch = &expression->branches[i];

        if (branch->count == 1 && !branch->and_below && !branch->steps[0].deep &&
            !(branch->steps[0].name && strcmp(branch->steps[0].name, SB_AUDIT_TOPIC) == 0))
            return branch->steps[0].name ? branch->steps[0].name : "*";
    }
    return NULL;
}

bool sb_expression_names(const struct sb_expression *expression, const char *topic)
{
    for (unsigned i = 0; sb_expression_topic(expression, i); i++)
        if (strcmp(sb_expression_topic(expression, i), topic) == 0)
            return true;
    return false;
}

bool sb_expression_names_the_node(const struct sb_expression *expression)
{
    for (size_t i = 0; i < expression->count; i++) {
        const struct branch *branch = &expression->branches[i];

        if (is_on_subchannel(branch) && subject_of(branch) && !guarding_topic(branch))
            return true;
    }
    return false;
}
