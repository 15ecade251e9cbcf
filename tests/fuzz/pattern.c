/* Regular expressions. The input is a line with the pattern, and the text to search. */
#include "content/regex/pattern.h"

#include "base/limits.h"
#include "fuzz.h"

static struct sb_pattern *compile(const char *text)
{
    struct sb_pattern *pattern;
    struct sb_error err;
    size_t offset = 0;
    enum sb_status status = sb_pattern_compile(text, &pattern, &offset, &err);

    if (status == SB_OK) {
        SB_ASSERT(sb_pattern_steps(pattern) <= SB_PATTERN_STEPS_MAX);
    } else {
        check_refusal(status, &err);
        SB_ASSERT(!pattern && offset <= strlen(text));
    }
    return pattern;
}

/* It may be longer or deeper than the limits allow, and then says nothing. */
static void check_variant(const char *text, struct sb_bytes subject, bool found)
{
    struct sb_pattern *pattern = compile(text);

    SB_ASSERT(!pattern || sb_pattern_search(pattern, subject) == found);
    sb_pattern_free(pattern);
}

void fuzz_pattern(struct sb_bytes input)
{
    const char *text = take_line(&input);
    struct sb_pattern *pattern = compile(text);

    if (!pattern)
        return;

    const char *flag = strncmp(text, "(?i)", 4) == 0 ? "(?i)" : "", *body = text + strlen(flag);
    bool found = sb_pattern_search(pattern, input);

    /* The same question, put so that the search can take no short cut to the first character. */
    check_variant(text_of("%s^.*(%s).*$", flag, body), input, found);
    check_variant(text_of("%s(?:%s)+", flag, body), input, found);
    sb_pattern_free(pattern);
}
