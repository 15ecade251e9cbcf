/* filter.h - conditions on events, for a topic's rules and a subscription's --where and --xpath.
 *
 * A filter is compiled once, and is then immutable and reference-counted, so any thread may use it.
 * Matching cannot fail, and takes time in proportion to the event's size times the filter's.
 * docs/reference/conditions.md gives the language.
 */
#ifndef SB_ROUTING_MATCH_FILTER_H
#define SB_ROUTING_MATCH_FILTER_H

#include <stdbool.h>

#include "base/buf.h"

/* Stored, so the values are fixed. */
enum sb_payload_type { SB_XML, SB_JSON, SB_TEXT };

/* What a filter can know of an event. All is borrowed, and the payload is well-formed. */
struct sb_facts {
    const char *path, *publisher, *sender, *origin;
    const char *priority;       /* Its name. */
    struct sb_bytes attributes; /* Name, NUL, value, NUL, and so on. */
    struct sb_bytes fields;     /* As content/event_fields.h reads them. */
    int64_t occurred;           /* Or 0. */
    enum sb_payload_type type;
    struct sb_bytes payload;
    const char *unknown_attribute; /* For sb_filter_predict: one that may have any value. */

    /* Start with NULL. The first XPath parses the payload into it, and later ones reuse it. */
    struct sb_flat_tree *flat_tree;
};

void sb_facts_free(struct sb_facts *facts);

struct sb_filter;

/* An event must pass both. Either may be NULL or blank; if both are, *out is NULL. An error gives
 * the position of the mistake. */
enum sb_status sb_filter_compile(const char *where, const char *xpath, const struct sb_filter **out,
                                 struct sb_error *err);

/* The rest accept a NULL filter, which every event passes. */

const struct sb_filter *sb_filter_ref(const struct sb_filter *filter);
void sb_filter_unref(const struct sb_filter *filter);

/* As they were written, without padding; or empty. */
const char *sb_filter_where(const struct sb_filter *filter);
const char *sb_filter_xpath(const struct sb_filter *filter);

/* Whether it uses field.NAME, occurred or in, none of which the first release can read. */
bool sb_filter_needs_fields(const struct sb_filter *filter);

/* These checks are only for a new filter: one that is stored, or has come from the parent, must go
 * on working. */

/* SB_INVALID if it is past max-filter-cost, or has a test that cannot mean what it seems to. */
enum sb_status sb_filter_check_new(const struct sb_filter *filter, struct sb_error *err);

/* SB_INVALID if its tests of the path leave it no event of the topic. */
enum sb_status sb_filter_check_topic(const struct sb_filter *filter, const char *topic,
                                     struct sb_error *err);

/* SB_INVALID if no event can have an attribute of that name. */
enum sb_status sb_filter_check_attribute(struct sb_bytes name, struct sb_error *err);

bool sb_filter_passes(const struct sb_filter *filter, struct sb_facts *facts);

/* Bytes that every event which passes has, as they are, in its payload, its attributes or the names
 * in its sb_facts. Empty if none are known. They last as long as the filter. */
struct sb_bytes sb_filter_literal(const struct sb_filter *filter);

enum sb_prediction { SB_NO, SB_MAYBE, SB_YES };

/* The same for an event that has not been published, so has no sender. If its payload's data is
 * NULL, nothing is known of its content either. */
enum sb_prediction sb_filter_predict(const struct sb_filter *filter, struct sb_facts *facts);

#endif
