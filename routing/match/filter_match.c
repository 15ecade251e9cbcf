/* filter_match.c - whether a condition holds for an event. A test of what the event lacks is false.
 */
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "content/event_fields_json.h"
#include "content/json/json.h"
#include "routing/match/filter_terms.h"
#include "routing/match/severity.h"
#include "routing/priority.h"

static const char *attribute(const struct sb_facts *facts, const char *wanted)
{
    for (size_t at = 0; at < facts->attributes.len;) {
        const char *name = facts->attributes.data + at, *value = name + strlen(name) + 1;

        if (strcmp(name, wanted) == 0)
            return value;
        at += strlen(name) + strlen(value) + 2;
    }
    return NULL;
}

static int severity(const struct sb_facts *facts)
{
    return sb_severity_of(attribute(facts, "severity"),
                          facts->type == SB_TEXT ? facts->payload : sb_bytes_of(""));
}

static int priority(const struct sb_facts *facts)
{
    for (int i = 0; facts->priority && sb_priority_names[i]; i++)
        if (strcmp(facts->priority, sb_priority_names[i]) == 0)
            return i;
    return -1;
}

static bool holds_for_rank(const struct sb_filter_term *term, int rank)
{
    return rank >= 0 && sb_number_relates(rank, term->relation, term->number);
}

static bool is_in_ranges(const struct sb_filter_term *term, struct sb_bytes text)
{
    struct in6_addr address;

    if (!sb_address_parse(text, &address))
        return false;
    for (size_t i = 0; i < term->range_count; i++)
        if (sb_range_holds(&term->ranges[i], &address))
            return true;
    return false;
}

static bool holds_for_text(const struct sb_filter_term *term, struct sb_bytes text)
{
    switch (term->form) {
    case IS_SET:
        return !sb_text_equals(text, "null") && !sb_text_equals(text, "false");
    case RELATES:
        return sb_number_relates(sb_number_scientific(sb_text_trim(text)), term->relation,
                                 term->number);
    case IS_IN_RANGES:
        return is_in_ranges(term, text);
    case CONTAINS:
        return memmem(text.data, text.len, term->value, strlen(term->value)) != NULL;
    case MATCHES:
        return sb_pattern_search(term->pattern, text);
    default:
        return sb_text_equals(text, term->value);
    }
}

static bool holds_for_string(const struct sb_filter_term *term, const char *string)
{
    if (string && term->form == IS_UNDER)
        return sb_expression_matches(term->expression, string);
    return string && holds_for_text(term, sb_bytes_of(string));
}

static bool holds_for_json_value(const struct sb_filter_term *term, struct sb_bytes value,
                                 struct sb_buf *scratch)
{
    bool is_word = strchr("tfn", value.data[0]) != NULL;

    if (term->form == IS_JSON_WORD)
        return sb_text_equals(value, term->value);
    if (value.data[0] == '"')
        return holds_for_text(term, sb_json_unquote(value, scratch));
    return !is_word && holds_for_text(term, value);
}

static bool find_json(const struct sb_filter_term *term, struct sb_bytes *value)
{
    for (size_t i = term->field == FIELD; i < term->key_count; i++) {
        const struct key *key = &term->keys[i];

        if (key->name ? !sb_json_member(*value, sb_bytes_of(key->name), value)
                      : !sb_json_element(*value, key->index, value))
            return false;
    }
    return true;
}

static bool holds_for_json(const struct sb_filter_term *term, struct sb_bytes payload)
{
    struct sb_bytes field = sb_text_trim(payload), value;
    struct sb_buf scratch = {0};
    bool holds = false;

    if (!find_json(term, &field))
        return false;
    if (term->form == IS_SET)
        return holds_for_text(term, field);
    while (!holds && sb_json_next_flat(&field, &value))
        holds = holds_for_json_value(term, value, &scratch);
    sb_buf_free(&scratch);
    return holds;
}

/* The first key names the field, and any others lead into it. */
static bool holds_for_event_field(const struct sb_filter_term *term, struct sb_bytes fields)
{
    struct sb_event_field field;

    if (!sb_event_fields_find_nested(fields, sb_bytes_of(term->keys[0].name), &field))
        return false;
    if (field.type != SB_VALUE_TEXT)
        return holds_for_json(term, field.value);
    return term->key_count == 1 && term->form != IS_JSON_WORD &&
           (term->form == IS_SET || holds_for_text(term, field.value));
}

static bool holds_for_time(const struct sb_filter_term *term, int64_t time)
{
    return time && (term->form == IS_SET ||
                    sb_number_relates((long double)time, term->relation, term->number));
}

/* Events are delivered with the attribute occurred, so it can be tested as one too. */
static bool holds_for_attribute(const struct sb_filter_term *term, const struct sb_facts *facts)
{
    const char *name = term->keys[0].name;
    char time[SB_TIME_TEXT];

    if (facts->occurred && strcmp(name, "occurred") == 0)
        return holds_for_string(term, sb_time_format(facts->occurred, time));
    return holds_for_string(term, attribute(facts, name));
}

static bool holds_for_field(const struct sb_filter_term *term, const struct sb_facts *facts)
{
    switch (term->field) {
    case PATH:
        return holds_for_string(term, facts->path);
    case PUBLISHER:
        return holds_for_string(term, facts->publisher);
    case SENDER:
        return holds_for_string(term, facts->sender);
    case ORIGIN:
        return holds_for_string(term, facts->origin);
    case PRIORITY:
        return holds_for_rank(term, priority(facts));
    case SEVERITY:
        return holds_for_rank(term, severity(facts));
    case TEXT:
        return holds_for_text(term, facts->payload.len ? facts->payload : sb_bytes_of(""));
    case ATTR:
        return holds_for_attribute(term, facts);
    case FIELD:
        return holds_for_event_field(term, facts->fields);
    case OCCURRED:
        return holds_for_time(term, facts->occurred);
    default:
        return facts->type == SB_JSON && holds_for_json(term, facts->payload);
    }
}

static bool holds_for_xml(const struct sb_filter_term *term, struct sb_facts *facts)
{
    if (facts->type != SB_XML)
        return false;
    if (!facts->flat_tree)
        facts->flat_tree = sb_flat_tree_make(facts->payload);
    return sb_xpath_holds(term->xpath, facts->flat_tree);
}

static bool some_part_is(bool wanted, const struct sb_filter_term *term, struct sb_facts *facts)
{
    for (size_t i = 0; i < term->part_count; i++)
        if (sb_filter_term_holds(term->parts[i], facts) == wanted)
            return true;
    return false;
}

bool sb_filter_term_holds(const struct sb_filter_term *term, struct sb_facts *facts)
{
    switch (term->form) {
    case ALL:
        return some_part_is(false, term, facts) == term->negated;
    case ANY:
        return some_part_is(true, term, facts) != term->negated;
    case XPATH:
        return holds_for_xml(term, facts) != term->negated;
    default:
        return holds_for_field(term, facts) != term->negated;
    }
}

static bool is_known(const struct sb_filter_term *term, const struct sb_facts *facts)
{
    if (term->form != XPATH && term->field == ATTR && facts->unknown_attribute &&
        strcmp(term->keys[0].name, facts->unknown_attribute) == 0)
        return false;
    if (term->form == XPATH || term->field >= SEVERITY)
        return facts->payload.data != NULL;
    return term->field != SENDER;
}

enum sb_prediction sb_filter_term_predict(const struct sb_filter_term *term, struct sb_facts *facts)
{
    if (!term)
        return SB_YES;
    if (term->form != ALL && term->form != ANY)
        return !is_known(term, facts)              ? SB_MAYBE
               : sb_filter_term_holds(term, facts) ? SB_YES
                                                   : SB_NO;

    enum sb_prediction all = term->form == ALL ? SB_YES : SB_NO;
    for (size_t i = 0; i < term->part_count; i++) {
        enum sb_prediction part = sb_filter_term_predict(term->parts[i], facts);

        all = term->form == ALL ? SB_MIN(all, part) : SB_MAX(all, part);
    }
    return term->negated ? SB_YES - all : all;
}

/* JSON and fields may hold a text in escaped form, and the attribute occurred is a number. */
static bool is_stored_as_text(const struct sb_filter_term *term)
{
    if (term->field == ATTR)
        return strcmp(term->keys[0].name, "occurred") != 0;
    return term->field <= ORIGIN || term->field == TEXT;
}

const char *sb_filter_term_literal(const struct sb_filter_term *term)
{
    const char *longest = "";

    if (term->negated)
        return longest;
    if ((term->form == IS_TEXT || term->form == CONTAINS) && is_stored_as_text(term))
        return term->value;
    if (term->form == MATCHES && is_stored_as_text(term))
        return sb_pattern_literal(term->pattern);
    for (size_t i = 0; (term->form == ALL || term->part_count == 1) && i < term->part_count; i++) {
        const char *literal = sb_filter_term_literal(term->parts[i]);

        if (strlen(literal) > strlen(longest))
            longest = literal;
    }
    return longest;
}

bool sb_filter_term_needs_fields(const struct sb_filter_term *term)
{
    for (size_t i = 0; term && i < term->part_count; i++)
        if (sb_filter_term_needs_fields(term->parts[i]))
            return true;
    return term && (term->is_list || term->field == FIELD || term->field == OCCURRED);
}

/* Each key is a pass over what the last one found. That may be an array with a value every other
 * byte, for each of which the test begins anew. The weights are from measurements. */
static double cost_in_json(const struct sb_filter_term *term)
{
    double passes = 2 * (double)term->key_count;

    if (term->form == RELATES)
        return passes + 7;
    if (term->form == IS_IN_RANGES)
        return passes + 7 + (double)term->range_count / 10;
    if (term->form == MATCHES)
        return passes + 3 + (double)sb_pattern_steps(term->pattern) / 100;
    return term->form == IS_SET ? passes : passes + 2 + (double)strlen(term->value) / 500;
}

double sb_filter_term_cost(const struct sb_filter_term *term)
{
    double cost = 0;

    if (!term)
        return 0;
    if (term->form == XPATH)
        return (double)sb_xpath_cost(term->xpath);
    if (term->form == ALL || term->form == ANY) {
        for (size_t i = 0; i < term->part_count; i++)
            cost += sb_filter_term_cost(term->parts[i]);
        return cost;
    }
    cost = term->form == MATCHES ? (double)sb_pattern_cost(term->pattern) + 1 : 1;
    if (term->field == JSON)
        return cost + cost_in_json(term);
    if (term->field == FIELD)
        return (cost + cost_in_json(term)) * SB_EVENT_FIELDS_SIZE_MAX / SB_PAYLOAD_MAX;
    return term->field == TEXT ? cost : cost * SB_ATTRIBUTES_MAX / SB_PAYLOAD_MAX;
}
