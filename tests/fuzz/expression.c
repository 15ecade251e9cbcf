/* Topic expressions and paths. The input is a line of each. */
#include "routing/match/expression.h"

#include "base/limits.h"
#include "base/text.h"
#include "fuzz.h"
#include "routing/match/path.h"

/* False if the text is no expression. */
static bool matches(const char *text, const char *path, bool *matched)
{
    struct sb_expression *expression;
    struct sb_error err;
    enum sb_status status = sb_expression_parse(text, &expression, &err);

    if (status != SB_OK) {
        check_refusal(status, &err);
        SB_ASSERT(!expression);
        return false;
    }
    *matched = sb_expression_matches(expression, path);
    sb_expression_free(expression);
    return true;
}

/* A path that has been tidied stays as it is, and as an expression names itself. */
static void check_path(const char *path)
{
    struct sb_buf again = {0};
    struct sb_error err;
    bool matched = true;

    SB_ASSERT(strlen(path) <= SB_PATH_MAX && sb_utf8_valid(sb_bytes_of(path)));
    SB_ASSERT(sb_path_append(&again, sb_bytes_of(path), &err) == SB_OK);
    SB_ASSERT(strcmp(sb_buf_text(&again), path) == 0);
    matches(path, path, &matched);
    SB_ASSERT(matched);
    sb_buf_free(&again);
}

/* Routing and ACLs go by the topics that an expression names, so it may match no other. */
static void check_topics(const struct sb_expression *expression, const char *path)
{
    struct sb_bytes first = sb_path_topic(path);
    const char *topic = text_of("%.*s", (int)first.len, first.data), *named;

    if (sb_expression_matches(expression, path)) {
        SB_ASSERT(sb_expression_covers(expression, topic));
        SB_ASSERT(sb_expression_is_open(expression) || sb_expression_names(expression, topic));
    }
    for (unsigned i = 0; (named = sb_expression_topic(expression, i)); i++)
        SB_ASSERT(sb_expression_names(expression, named));
}

static void check_alternatives(const struct sb_expression *expression, const char *path)
{
    struct sb_bytes rest = sb_bytes_of(sb_expression_text(expression)), alternative;
    bool any = false, matched = false;

    while (sb_text_split(&rest, '|', &alternative)) {
        SB_ASSERT(matches(text_of("%.*s", (int)alternative.len, alternative.data), path, &matched));
        any |= matched;
    }
    SB_ASSERT(any == sb_expression_matches(expression, path));
}

void fuzz_expression(struct sb_bytes input)
{
    const char *text = take_line(&input), *path = "auth/ssh";
    struct sb_expression *expression;
    struct sb_buf tidied = {0};
    struct sb_error err;
    enum sb_status status = sb_path_append(&tidied, input, &err);

    if (status == SB_OK)
        check_path(path = sb_buf_text(&tidied));
    else
        check_refusal(status, &err);
    if (sb_expression_parse(text, &expression, &err) == SB_OK) {
        check_topics(expression, path);
        check_alternatives(expression, path);
    }
    sb_expression_free(expression);
    sb_buf_free(&tidied);
}
