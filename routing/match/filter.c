#include "routing/match/filter.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/limit_table.h"
#include "content/scanner.h"
#include "routing/match/filter_terms.h"

struct clause {
    char *text;
    struct sb_filter_term *term; /* NULL if the text is empty. */
};

struct sb_filter {
    atomic_uint refs;
    struct clause where, xpath;
};

void sb_facts_free(struct sb_facts *facts)
{
    sb_flat_tree_free(facts->flat_tree);
    facts->flat_tree = NULL;
}

static char *trimmed(const char *text)
{
    struct sb_bytes bytes = sb_scanner_trim(text ? text : "");

    return sb_strndup(bytes.data, bytes.len);
}

enum sb_status sb_filter_compile(const char *where, const char *xpath, const struct sb_filter **out,
                                 struct sb_error *err)
{
    struct sb_filter *filter = SB_NEW(struct sb_filter);
    enum sb_status status = SB_OK;

    atomic_init(&filter->refs, 1);
    filter->where.text = trimmed(where);
    filter->xpath.text = trimmed(xpath);

    /* The parsers get the padding too, since positions count from the start of what was written. */
    if (filter->where.text[0] &&
        sb_filter_term_parse_where(where, &filter->where.term, err) != SB_OK)
        status = sb_error_blame(err, "Where");
    else if (filter->xpath.text[0] &&
             sb_filter_term_parse_xpath(xpath, &filter->xpath.term, err) != SB_OK)
        status = sb_error_blame(err, "XPath");
    *out = status == SB_OK && (filter->where.term || filter->xpath.term) ? filter : NULL;
    if (!*out)
        sb_filter_unref(filter);
    return status;
}

const struct sb_filter *sb_filter_ref(const struct sb_filter *filter)
{
    if (filter)
        sb_ref_take(&((struct sb_filter *)filter)->refs);
    return filter;
}

void sb_filter_unref(const struct sb_filter *filter)
{
    struct sb_filter *own = (struct sb_filter *)filter;

    if (!own || !sb_ref_drop(&own->refs))
        return;
    sb_filter_term_free(own->where.term);
    sb_filter_term_free(own->xpath.term);
    free(own->where.text);
    free(own->xpath.text);
    free(own);
}

const char *sb_filter_where(const struct sb_filter *filter)
{
    return filter ? filter->where.text : "";
}

const char *sb_filter_xpath(const struct sb_filter *filter)
{
    return filter ? filter->xpath.text : "";
}

bool sb_filter_needs_fields(const struct sb_filter *filter)
{
    return filter && sb_filter_term_needs_fields(filter->where.term);
}

static enum sb_status check_cost(const struct sb_filter *filter, struct sb_error *err)
{
    double cost =
        filter ? sb_filter_term_cost(filter->where.term) + sb_filter_term_cost(filter->xpath.term)
               : 0;

    if ((uint64_t)cost <= sb_limit(SB_LIMIT_FILTER_COST))
        return SB_OK;
    return sb_fail(err, SB_INVALID,
                   "the filter could take %d steps for each byte of an event, which is more than "
                   "the limit of %s; use fewer tests, alternatives or counted repeats",
                   (int)cost, SB_CITE(SB_LIMIT_FILTER_COST));
}

enum sb_status sb_filter_check_new(const struct sb_filter *filter, struct sb_error *err)
{
    if (filter && sb_filter_term_check(filter->where.term, err) != SB_OK) {
        sb_error_blame(err, "Where");
        return sb_error_wrap(err, "bad condition");
    }
    return check_cost(filter, err);
}

enum sb_status sb_filter_check_topic(const struct sb_filter *filter, const char *topic,
                                     struct sb_error *err)
{
    if (!filter || !filter->where.term ||
        sb_filter_term_predict_topic(filter->where.term, topic) != SB_NO)
        return SB_OK;
    return sb_fail_field(err, "Where", SB_INVALID,
                         "the condition matches no event of topic \"%s\", since a path starts with "
                         "its topic; write path = %s/...",
                         topic, topic);
}

static bool passes(const struct clause *clause, struct sb_facts *facts)
{
    return !clause->term || sb_filter_term_holds(clause->term, facts);
}

bool sb_filter_passes(const struct sb_filter *filter, struct sb_facts *facts)
{
    return !filter || (passes(&filter->where, facts) && passes(&filter->xpath, facts));
}

struct sb_bytes sb_filter_literal(const struct sb_filter *filter)
{
    return sb_bytes_of(filter && filter->where.term ? sb_filter_term_literal(filter->where.term)
                                                    : "");
}

enum sb_prediction sb_filter_predict(const struct sb_filter *filter, struct sb_facts *facts)
{
    enum sb_prediction where = filter ? sb_filter_term_predict(filter->where.term, facts) : SB_YES;
    enum sb_prediction xpath = filter ? sb_filter_term_predict(filter->xpath.term, facts) : SB_YES;

    return SB_MIN(where, xpath);
}
