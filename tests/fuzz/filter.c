/* Conditions. The input is a line with the condition, a line with the attribute `severity`, and a
 * payload, which is taken for XML or JSON if it is that. */
#include "routing/match/filter.h"

#include "base/text.h"
#include "fuzz.h"

static const struct sb_filter *compile(const char *where)
{
    const struct sb_filter *filter = NULL;
    struct sb_error err;
    enum sb_status status = sb_filter_compile(where, NULL, &filter, &err);

    if (status != SB_OK)
        check_refusal(status, &err);
    return filter;
}

/* It may be longer or deeper than the limits allow, and then says nothing. */
static void check_variant(const char *where, struct sb_facts *facts, bool passes)
{
    const struct sb_filter *filter = compile(where);

    SB_ASSERT(!filter || sb_filter_passes(filter, facts) == passes);
    sb_filter_unref(filter);
}

void fuzz_filter(struct sb_bytes input)
{
    const struct sb_filter *filter = compile(take_line(&input));
    struct sb_buf attributes = {0};

    if (!filter)
        return;
    sb_attribute_add(&attributes, "severity", sb_bytes_of(take_line(&input)));

    struct sb_facts facts = {.path = "auth/ssh/failed",
                             .publisher = "gate",
                             .sender = "192.0.2.1",
                             .origin = "shop",
                             .priority = "normal",
                             .attributes = exact_copy(sb_buf_bytes(&attributes)),
                             .type = is_json(input)  ? SB_JSON
                                     : is_xml(input) ? SB_XML
                                                     : SB_TEXT,
                             .payload = input};
    const char *where = sb_filter_where(filter);
    bool passes = sb_filter_passes(filter, &facts);

    /* What is stored must compile again, at the next start and on other nodes. */
    const struct sb_filter *stored = compile(where);
    SB_ASSERT(stored && sb_filter_passes(stored, &facts) == passes);
    SB_ASSERT(sb_utf8_valid(sb_bytes_of(where)));

    check_variant(text_of("not (%s)", where), &facts, !passes);
    check_variant(text_of("(%s) and origin = shop or origin = lab", where), &facts, passes);
    sb_filter_unref(stored);
    sb_filter_unref(filter);
    sb_facts_free(&facts);
    sb_buf_free(&attributes);
}
