/* filter_terms.h - the syntax tree of a compiled filter (filter.h). It is private to the filter's
 * parser, checker and matcher.
 */
#ifndef SB_ROUTING_MATCH_FILTER_TERMS_H
#define SB_ROUTING_MATCH_FILTER_TERMS_H

#include "base/address_range.h"
#include "content/number.h"
#include "content/regex/pattern.h"
#include "content/xpath/xpath.h"
#include "routing/match/expression.h"
#include "routing/match/filter.h"

enum field {
    PATH,
    PUBLISHER,
    SENDER,
    ORIGIN,
    PRIORITY,
    SEVERITY,
    TEXT,
    ATTR,
    JSON,
    FIELD,
    OCCURRED
};

enum form {
    ALL,
    ANY,
    XPATH,

    /* Tests of a field. */
    IS_SET,
    IS_TEXT,
    IS_JSON_WORD, /* true, false or null. */
    IS_UNDER,     /* A topic expression. */
    RELATES,      /* To a number. */
    IS_IN_RANGES, /* Of addresses. */
    CONTAINS,
    MATCHES
};

/* The name of an attribute or a field, or one step into JSON. */
struct key {
    char *name; /* NULL for an index. */
    size_t index;
};

/* It owns all that it points to, even when it is only half parsed. */
struct sb_filter_term {
    enum form form;
    bool negated;
    bool is_list; /* It was written with "in". Its parts are the tests for the items. */
    struct sb_filter_term **parts;
    size_t part_count;

    enum field field;
    struct key *keys;
    size_t key_count;

    char *value;
    bool quoted;
    enum sb_relation relation;
    long double number;
    struct sb_range *ranges;
    size_t range_count;
    struct sb_expression *expression;
    struct sb_pattern *pattern;
    struct sb_xpath *xpath;
};

/* The caller frees *out, after a failure too. */
enum sb_status sb_filter_term_parse_where(const char *text, struct sb_filter_term **out,
                                          struct sb_error *err);
enum sb_status sb_filter_term_parse_xpath(const char *text, struct sb_filter_term **out,
                                          struct sb_error *err);
void sb_filter_term_free(struct sb_filter_term *term); /* Accepts NULL. */

bool sb_filter_term_holds(const struct sb_filter_term *term, struct sb_facts *facts);
enum sb_prediction sb_filter_term_predict(const struct sb_filter_term *term,
                                          struct sb_facts *facts); /* Accepts NULL. */

/* Refuses a test that cannot mean what it seems to. Accepts NULL. */
enum sb_status sb_filter_term_check(const struct sb_filter_term *term, struct sb_error *err);

/* For an event of which only the topic is known. */
enum sb_prediction sb_filter_term_predict_topic(const struct sb_filter_term *term,
                                                const char *topic);

const char *sb_filter_term_literal(const struct sb_filter_term *term); /* As sb_filter_literal. */

/* As sb_filter_needs_fields. Accepts NULL. */
bool sb_filter_term_needs_fields(const struct sb_filter_term *term);

/* The most steps that it takes for each byte of the largest event. Accepts NULL. */
double sb_filter_term_cost(const struct sb_filter_term *term);

#endif
