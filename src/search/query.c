#include "search/query.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* A field has the name that templates give it, or else the one that conditions do. */
static enum sb_status compile_value(struct sb_search_query *query, const char *field,
                                    struct sb_error *err)
{
    struct sb_buf text = {0};

    if (!field[0] || strlen(field) > SB_CONDITION_MAX || strpbrk(field, "{}"))
        return sb_fail(err, SB_INVALID, "count by one field, such as origin or attr.host");
    query->count_by = sb_strdup(field);
    sb_buf_printf(&text, "{{%s}}", strcmp(field, "severity") == 0 ? "level" : field);

    enum sb_status status = sb_template_compile(sb_buf_text(&text), false, &query->value, err);
    sb_buf_free(&text);
    SB_TRY(status);
    if (query->value->count != 1 || sb_template_uses(query->value, SB_TEMPLATE_SECRET) ||
        sb_template_uses(query->value, SB_TEMPLATE_LABEL))
        return sb_fail(err, SB_INVALID, "a stored event has no such field to count by");
    return SB_OK;
}

enum sb_status sb_search_query_compile(struct sb_search_query *query, struct sb_search_texts texts,
                                       struct sb_error *err)
{
    SB_TRY_FIELD(err, "Expression", sb_expression_parse(texts.expression, &query->expression, err));
    SB_TRY(sb_filter_compile(texts.where, texts.xpath, &query->filter, err));
    if (texts.count_by)
        SB_TRY_FIELD(err, "CountBy", compile_value(query, texts.count_by, err));
    if (query->seconds < 1 || query->seconds > SB_SEARCH_SECONDS_MAX)
        return sb_fail_field(err, "TimeoutSeconds", SB_INVALID,
                             "a search may take from 1 to %d seconds", SB_SEARCH_SECONDS_MAX);
    if (query->since < 0 || query->until <= query->since)
        return sb_fail_field(err, "Until", SB_INVALID, "a search must end after it starts");
    return SB_OK;
}

void sb_search_query_free(struct sb_search_query *query)
{
    sb_expression_free(query->expression);
    sb_filter_unref(query->filter);
    sb_template_free(query->value);
    free(query->count_by);
    sb_strings_free(&query->topics);
    *query = (struct sb_search_query){0};
}

json_t *sb_search_query_write(const struct sb_search_query *query)
{
    const char *id = (const char *)query->after.id;

    json_t *object = json_pack(
        "{ss ss ss ss* ss sb sb sI sI sI sI s[III]}", "expression",
        sb_expression_text(query->expression), "where", sb_filter_where(query->filter), "xpath",
        sb_filter_xpath(query->filter), "count_by", query->count_by, "node", query->node,
        "occurred", query->by_occurred, "count", query->is_count, "since", (json_int_t)query->since,
        "until", (json_int_t)query->until, "limit", (json_int_t)query->limit, "seconds",
        (json_int_t)query->seconds, "after", (json_int_t)query->after.time,
        (json_int_t)sb_get64(id), (json_int_t)sb_get64(id + sizeof(uint64_t)));

    if (query->subscription) {
        json_t *topics = json_array();

        for (size_t i = 0; i < query->topics.count; i++)
            json_array_append_new(topics, json_string(query->topics.items[i]));
        json_object_set_new(object, "topics", topics);
        json_object_set_new(object, "subscription", json_integer((json_int_t)query->subscription));
        json_object_set_new(object, "began", json_integer(query->began_at_home));
        json_object_set_new(object, "age", json_integer(sb_wall_time() - query->began_here));
    }
    return object;
}

enum sb_status sb_search_query_read(json_t *object, struct sb_search_query *query,
                                    struct sb_error *err)
{
    struct sb_search_texts texts = {0};
    const char *node = "";
    int by_occurred = 0, is_count = 0;
    json_int_t since = 0, until = 0, limit = 0, seconds = 0, after = 0, id[2] = {0};
    json_int_t subscription = 0, began = 0, age = 0;
    json_t *topics = NULL;
    const int64_t now = sb_wall_time();

    /* A key that this version does not know might narrow the search, so it is refused. */
    if (json_unpack(object, "{ss ss ss s?s ss sb sb sI sI sI sI s[III] s?I s?o s?I s?I !}",
                    "expression", &texts.expression, "where", &texts.where, "xpath", &texts.xpath,
                    "count_by", &texts.count_by, "node", &node, "occurred", &by_occurred, "count",
                    &is_count, "since", &since, "until", &until, "limit", &limit, "seconds",
                    &seconds, "after", &after, &id[0], &id[1], "subscription", &subscription,
                    "topics", &topics, "began", &began, "age", &age) != 0)
        return sb_fail(err, SB_UNSUPPORTED, "it cannot read the search");
    *query = (struct sb_search_query){.by_occurred = by_occurred != 0,
                                      .since = since,
                                      .until = until,
                                      .after.time = after,
                                      .limit = (uint64_t)limit,
                                      .seconds = seconds,
                                      .is_count = is_count != 0,
                                      .subscription = (uint64_t)subscription,
                                      .began_at_home = began,
                                      .began_here = began ? now - SB_MIN(SB_MAX(age, 0), now) : 0};
    for (size_t i = 0; i < json_array_size(topics); i++)
        if (json_is_string(json_array_get(topics, i)))
            sb_strings_add(&query->topics, json_string_value(json_array_get(topics, i)));
    sb_put64((char *)query->after.id, (uint64_t)id[0]);
    sb_put64((char *)query->after.id + sizeof(uint64_t), (uint64_t)id[1]);
    sb_text_copy(query->node, sizeof query->node, sb_bytes_of(node));
    return sb_search_query_compile(query, texts, err);
}

struct sb_match_key sb_search_query_key(const struct sb_search_query *query,
                                        const struct sb_event *event)
{
    struct sb_match_key key = {.time = query->by_occurred && event->occurred ? event->occurred
                                                                             : event->time};

    memcpy(key.id, event->id, SB_ID_SIZE);
    return key;
}

bool sb_search_query_spans(const struct sb_search_query *query, const struct sb_match_key *key)
{
    return key->time >= query->since && key->time < query->until &&
           sb_match_key_compare(key, &query->after) > 0;
}
