/* search.c - the operations that start, read and end a search. See api/search/searches.h. */
#include <stdlib.h>

#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "api/search/access.h"
#include "api/search/searches.h"
#include "base/text.h"
#include "routing/match/path.h"
#include "search/counts.h"

/* A response is encoded on the control loop, so it must not be large. */
#define PAGE_BYTES (256 * SB_KIB)
#define READ_WAIT (500 * SB_MILLISECOND)

enum { INTERVAL_SECONDS_MAX = 366 * 86400 };

/* What lasts as long as the search. */
struct answer {
    struct sb_counts counts;
    uint64_t matched;
};

static void clear_answer(void *state)
{
    sb_counts_free(&((struct answer *)state)->counts);
}

static struct answer *answer_of(struct sb_search *search)
{
    static const struct sb_state_type type = {sizeof(struct answer), clear_answer};

    return sb_state_get(sb_search_state(search), &type);
}

/* What lasts for one call. */
struct search_call {
    uint64_t id;
    struct sb_search_query query; /* For StartSearch. */

    /* For ReadSearch. */
    struct sb_search *search; /* Held. */
    struct sb_search_page page;
    bool cloudevents;
};

static void clear_call(void *state)
{
    struct search_call *own = state;

    sb_search_query_free(&own->query);
    sb_search_page_free(&own->page);
    if (own->search)
        sb_search_release(own->search);
}

static struct search_call *state_of(struct sb_call *call)
{
    static const struct sb_state_type type = {sizeof(struct search_call), clear_call};

    return sb_state_get(&call->state, &type);
}

static enum sb_status check_called_here(const struct sb_call *call, struct sb_error *err)
{
    if (strcmp(call->rpc->from, call->api->setup.node) != 0)
        return sb_fail(err, SB_FORBIDDEN, "a search starts on the node that is called");
    return SB_OK;
}

static enum sb_status read_times(const struct sb__StartSearchRequest *in,
                                 struct sb_search_query *query, struct sb_error *err)
{
    static const char *const times[] = {"time", "occurred", NULL};
    int64_t now = sb_wall_time();
    int chosen = 0;

    if (in->Time)
        SB_TRY_FIELD(err, "Time", sb_text_choose("time", in->Time, times, &chosen, err));
    query->by_occurred = chosen == 1;
    query->until = INT64_MAX;
    if (in->Since) {
        SB_TRY_FIELD(err, "Since", sb_moment_parse(in->Since, now, &query->since, err));
        query->since = SB_MAX(query->since, 1);
    }
    if (in->Until)
        SB_TRY_FIELD(err, "Until", sb_moment_parse(in->Until, now, &query->until, err));
    return SB_OK;
}

static enum sb_status read_query(const struct sb__StartSearchRequest *in,
                                 struct sb_search_query *query, struct sb_error *err)
{
    const int64_t *interval = in->IntervalSeconds;

    SB_TRY(read_times(in, query, err));
    if (in->Limit && *in->Limit < 1)
        return sb_fail_field(err, "Limit", SB_INVALID, "the limit must be at least 1");
    if (interval && (*interval < 1 || *interval > INTERVAL_SECONDS_MAX))
        return sb_fail_field(err, "IntervalSeconds", SB_INVALID,
                             "the interval must be from 1 second to 366 days");
    if (interval && in->CountBy)
        return sb_fail_field(err, "CountBy", SB_INVALID,
                             "count by a field or by an interval, but not by both");
    if (in->Only) {
        SB_TRY_FIELD(err, "Only", sb_name_check("node", in->Only, err));
        sb_text_copy(query->node, sizeof query->node, sb_bytes_of(in->Only));
    }
    query->limit = in->Limit ? (uint64_t)*in->Limit : 0;
    query->seconds = in->TimeoutSeconds ? *in->TimeoutSeconds : SB_SEARCH_SECONDS_DEFAULT;
    query->is_count = interval || in->CountBy;
    return sb_search_query_compile(
        query, (struct sb_search_texts){in->Expression, in->Where, in->XPath, in->CountBy}, err);
}

/* A child's own administrator is unknown to every other node. */
static enum sb_status check_local_administrator(const struct sb_call *call, const char *only,
                                                struct sb_error *err)
{
    const char *self = call->api->setup.node;

    if (call->change.caller->principal.role != SB_ROLE_LOCAL || strcmp(only, self) == 0)
        return SB_OK;
    return sb_fail(err, SB_FORBIDDEN,
                   "this node's admin.token governs only this node; search with --node %s, or use "
                   "a token that the root has issued",
                   self);
}

enum sb_status sb_op_start_search(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__StartSearchRequest *in = request;
    struct search_call *own = state_of(call);
    struct sb_search *search = NULL;

    SB_TRY(check_called_here(call, err));
    SB_TRY(read_query(in, &own->query, err));
    SB_TRY(check_local_administrator(call, own->query.node, err));
    SB_TRY(sb_search_check_access(call->api, &call->change, &own->query, err));
    call->facts = sb_search_audit_facts(&own->query);
    own->id = sb_random_id(&sb_system_random);
    SB_TRY(sb_search_start(call->api, call->rpc, own->id, &own->query, &search, err));
    answer_of(search)->counts.interval = in->IntervalSeconds ? *in->IntervalSeconds * SB_SECOND : 0;
    sb_done_call(call->done);
    return SB_OK;
}

enum sb_status sb_reply_search(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__StartSearchResult *out = response;

    out->Search = sb_value_id(call->codec, state_of(call)->id);
    out->LeaseSeconds = SB_SEARCH_LEASE_SECONDS;
    return SB_OK;
}

static enum sb_status find_search(struct sb_call *call, const char *id, struct sb_search **out,
                                  struct sb_error *err)
{
    SB_TRY(check_called_here(call, err));
    if (strspn(id, "0123456789abcdef") != 16 || id[16])
        return sb_fail(err, SB_INVALID, "Search must be the 16 digits that StartSearch returned");
    return sb_search_find(call->api, call->rpc, strtoull(id, NULL, 16), out, err);
}

static void keep_page(void *arg, struct sb_search_page *page, const struct sb_error *err)
{
    struct sb_call *call = arg;
    struct search_call *own = state_of(call);

    if (page)
        sb_search_page_append(&own->page, page);
    else
        call->failure = *err;
    if (!page || own->page.is_last)
        sb_search_end(own->search);
    sb_done_call(call->done);
}

enum sb_status sb_op_read_search(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__ReadSearchRequest *in = request;
    struct search_call *own = state_of(call);

    SB_TRY(find_search(call, in->Search, &own->search, err));
    sb_search_hold(own->search);
    own->cloudevents = in->CloudEvents && *in->CloudEvents != xsd__boolean__false_;
    return sb_search_read(own->search, PAGE_BYTES, READ_WAIT, keep_page, call, err);
}

static size_t count_matches(struct sb_bytes matches)
{
    struct sb_match match;
    size_t count = 0;

    while (sb_match_next(&matches, &match))
        count++;
    return count;
}

static void write_events(struct sb_call *call, struct sb__ReadSearchResult *out)
{
    const struct search_call *own = state_of(call);
    struct sb_bytes matches = sb_buf_bytes(&own->page.matches);
    struct sb_match match;
    struct sb_event event;

    SB_VALUE_NEW(call->codec, out->Event, count_matches(matches));
    while (sb_match_next(&matches, &match)) {
        SB_ASSERT(sb_event_decode(&match.body, &event));
        out->Event[out->__sizeEvent++] = own->cloudevents ? sb_value_cloudevent(call->codec, &event)
                                                          : sb_value_event(call->codec, &event);
    }
}

static void write_counts(struct sb_codec *codec, const struct sb_counts *counts,
                         struct sb__ReadSearchResult *out)
{
    size_t count = 0;
    struct sb_count_row *rows = sb_counts_rows(counts, &count);

    SB_VALUE_NEW(codec, out->Count, count);
    for (size_t i = 0; i < count; i++)
        out->Count[out->__sizeCount++] =
            (struct sb__SearchCount){sb_value_text(codec, rows[i].value), (int64_t)rows[i].count};
    free(rows);
    if (counts->other)
        *SB_VALUE_NEW(codec, out->Other, 1) = (int64_t)counts->other;
}

static void write_gaps(struct sb_codec *codec, const struct sb_search_page *page,
                       struct sb__ReadSearchResult *out)
{
    SB_VALUE_NEW(codec, out->Gap, page->gap_count);
    for (size_t i = 0; i < page->gap_count; i++) {
        const struct sb_search_gap *gap = &page->gaps[i];

        out->Gap[out->__sizeGap++] = (struct sb__SearchGap){
            sb_value_text(codec, gap->node),
            sb_value_text(codec, gap->kind == SB_GAP_UNANSWERED ? "unanswered" : "not-retained"),
            sb_value_text(codec, gap->reason)};
    }
}

enum sb_status sb_reply_search_page(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__ReadSearchResult *out = response;
    const struct search_call *own = state_of(call);
    const struct sb_search_page *page = &own->page;
    struct answer *answer = answer_of(own->search);
    bool is_count = sb_search_query_of(own->search)->is_count;

    answer->matched += count_matches(sb_buf_bytes(&page->matches));
    if (is_count)
        sb_counts_add(&answer->counts, sb_buf_bytes(&page->matches));
    else
        write_events(call, out);
    if (is_count && page->is_last)
        write_counts(call->codec, &answer->counts, out);
    write_gaps(call->codec, page, out);
    out->Done = sb_value_boolean(page->is_last);
    out->Limited = sb_value_boolean(page->is_limited);
    out->Matched = (int64_t)answer->matched;
    out->Scanned = (int64_t)SB_MIN(page->scanned, INT64_MAX);
    out->Total = (int64_t)SB_MIN(page->total, INT64_MAX);
    return SB_OK;
}

enum sb_status sb_op_end_search(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__EndSearchRequest *in = request;
    struct sb_search *search = NULL;

    SB_TRY(find_search(call, in->Search, &search, err));
    sb_search_end(search);
    sb_done_call(call->done);
    return SB_OK;
}
