/* query.h - what a search asks for. A query never changes once it is compiled, so any thread may
 * use it. Between nodes it travels as a JSON object.
 */
#ifndef SB_SEARCH_QUERY_H
#define SB_SEARCH_QUERY_H

#include <jansson.h>

#include "routing/match/expression.h"
#include "routing/transform/template.h"
#include "search/match.h"

enum { SB_SEARCH_SECONDS_DEFAULT = 600, SB_SEARCH_SECONDS_MAX = 3600 };
enum { SB_COUNT_VALUE_MAX = 256 }; /* Characters. A longer value is cut. */

struct sb_search_query {
    bool by_occurred;          /* An event's time is the one that its sender gave, if it has one. */
    int64_t since;             /* 0 for all that is retained. */
    int64_t until;             /* Only earlier events match. INT64_MAX for no end. */
    struct sb_match_key after; /* Only later matches are wanted. Zeroed for all. */
    uint64_t limit;            /* Of matches; or 0. */
    int64_t seconds;           /* How long the search may take. */
    bool is_count;             /* Matches need no record. */
    char node[SB_NAME_MAX + 1]; /* The only node to search; or empty. */

    /* Only for a replay, whose search has no caller. The query owns the topics' names. */
    uint64_t subscription;
    struct sb_strings topics;

    /* When the replay began, by its home's clock and by this node's; or 0. Events that have been
     * accepted since then arrive anyway, so they do not match. */
    int64_t began_at_home, began_here;

    /* Set by sb_search_query_compile. */
    struct sb_expression *expression;
    const struct sb_filter *filter;
    char *count_by;            /* A field's name; or NULL. */
    struct sb_template *value; /* Finds that field. */
};

/* The texts of a query. All but the expression may be NULL. */
struct sb_search_texts {
    const char *expression, *where, *xpath, *count_by;
};

/* An error blames an element of StartSearch. Free the query after a failure too. */
enum sb_status sb_search_query_compile(struct sb_search_query *query, struct sb_search_texts texts,
                                       struct sb_error *err);
void sb_search_query_free(struct sb_search_query *query); /* Leaves it zeroed. */

json_t *sb_search_query_write(const struct sb_search_query *query);

/* Fills a zeroed query. Free it after a failure too. */
enum sb_status sb_search_query_read(json_t *object, struct sb_search_query *query,
                                    struct sb_error *err);

struct sb_match_key sb_search_query_key(const struct sb_search_query *query,
                                        const struct sb_event *event);

/* Whether a match with this key lies within the query's times, and after `after`. */
bool sb_search_query_spans(const struct sb_search_query *query, const struct sb_match_key *key);

#endif
