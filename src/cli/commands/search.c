/* search.c - signalbox search: prints or counts the stored events that match, from the whole tree,
 * and says on standard error whatever the answer lacks. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/common.h"
#include "cli/commands/event_lines.h"
#include "cli/framework/progress.h"

static const char *const times[] = {"time", "occurred", NULL};

static const struct sb_flag since_flag = {"--since", SB_FLAG_TEXT, SB_SINCE_HELP, "TIME",
                                          .default_help = "all that is retained"};
static const struct sb_flag until_flag = {"--until", SB_FLAG_TEXT,
                                          "find only events from before this time", "TIME"};
static const struct sb_flag time_flag = {
    "--time", SB_FLAG_CHOICE, "go by when an event was accepted, or by the time its sender gave",
    .default_value = "time", .choices = times};
static const struct sb_flag limit_flag = {
    "--limit", SB_FLAG_NUMBER, "stop after the oldest N matches", "N", .min = 1, .max = INT64_MAX};
static const struct sb_flag only_flag = {"--node", SB_FLAG_TEXT,
                                         "search only what this node stores", "NAME",
                                         .default_help = "every node"};
static const struct sb_flag count_by_flag = {
    "--count-by", SB_FLAG_TEXT, "count the matches by a field, such as origin or attr.host",
    "FIELD"};
static const struct sb_flag interval_flag = {"--interval", SB_FLAG_DURATION,
                                             "count the matches in each interval of this length"};
static const struct sb_flag timeout_flag = {"--timeout", SB_FLAG_DURATION,
                                            "give up after this long", .default_help = "10m"};

static void print_counts(const struct sb_invocation *invocation,
                         const struct sb__ReadSearchResult *result)
{
    bool by_interval = sb_flag_given(invocation, &interval_flag);
    const struct sb_column columns[] = {
        {by_interval ? "FROM" : "VALUE", by_interval ? "from" : "value", SB_AS_IS},
        {"COUNT", "count", SB_AS_IS},
        {0}};
    json_t *rows = json_array();

    for (int i = 0; i < result->__sizeCount; i++)
        json_array_append_new(rows, json_pack("{ss sI}", columns[0].key, result->Count[i].Value,
                                              "count", (json_int_t)result->Count[i].Events));
    sb_print_result(invocation, rows, columns);
    if (result->Other)
        sb_print_remark("signalbox",
                        "%" PRId64 " further match%s in no row, because there are too many rows",
                        *result->Other, *result->Other == 1 ? " is" : "es are");
}

/* Returns how many of the gaps are nodes that did not answer. */
static int print_gaps(const struct sb__ReadSearchResult *result)
{
    int unanswered = 0;

    for (int i = 0; i < result->__sizeGap; i++) {
        const struct sb__SearchGap *gap = &result->Gap[i];
        bool is_retention = strcmp(gap->Kind, "not-retained") == 0;

        sb_print_remark("signalbox", "node \"%s\" %s: %s", gap->Name,
                        is_retention ? "may have removed matches" : "did not answer in full",
                        gap->Reason);
        unanswered += !is_retention;
    }
    return unanswered;
}

static enum sb_event_line line_style(const struct sb_invocation *invocation)
{
    if (sb_flag_given(invocation, &sb_json_flag))
        return SB_LINE_AS_JSON;
    return sb_flag_value(invocation, &time_flag)->number ? SB_LINE_WITH_OCCURRED
                                                         : SB_LINE_WITH_TIME;
}

static void show_progress(const struct sb__ReadSearchResult *result)
{
    sb_progress_print("%" PRId64 " found; read %" PRId64 " of %" PRId64 " events", result->Matched,
                      result->Scanned, result->Total);
}

/* Sets *is_done once the node has ended the search. */
static enum sb_status read_search(struct sb_invocation *invocation, char *search, bool *is_done,
                                  struct sb_error *err)
{
    const struct sb__ReadSearchRequest request = {search,
                                                  sb_flag_boolean(invocation, &sb_json_flag)};
    const struct sb__ReadSearchResult *result = NULL;
    int unanswered = 0;

    while (!*is_done) {
        result = sb_client_call(invocation->client, &sb_ReadSearch, &request, err);
        if (!result || result->__sizeEvent || result->__sizeGap ||
            result->Done != xsd__boolean__false_)
            sb_progress_erase();
        if (!result)
            return err->status;
        *is_done = result->Done != xsd__boolean__false_;
        unanswered += print_gaps(result);
        SB_TRY(
            sb_event_lines_print(result->Event, result->__sizeEvent, line_style(invocation), err));
        if (!*is_done)
            show_progress(result);
    }
    if (sb_flag_given(invocation, &count_by_flag) || sb_flag_given(invocation, &interval_flag))
        print_counts(invocation, result);
    if (result->Limited != xsd__boolean__false_)
        sb_print_remark("signalbox", "stopped at --limit; later events may match too");
    return unanswered ? sb_fail(err, SB_UNAVAILABLE, "the answer is incomplete") : SB_OK;
}

static enum sb_status start_search(struct sb_invocation *invocation, char search[SB_NAME_MAX + 1],
                                   struct sb_error *err)
{
    const struct sb_flag where = sb_filter_flag("where"), xpath = sb_filter_flag("xpath");
    char since[SB_TIME_TEXT], until[SB_TIME_TEXT];
    struct sb__StartSearchRequest request = {
        .Expression = invocation->operands[0],
        .Where = sb_flag_text(invocation, &where),
        .XPath = sb_flag_text(invocation, &xpath),
        .Time = (char *)times[sb_flag_value(invocation, &time_flag)->number],
        .Limit = sb_flag_number(invocation, &limit_flag),
        .Only = sb_flag_text(invocation, &only_flag),
        .CountBy = sb_flag_text(invocation, &count_by_flag),
        .IntervalSeconds = sb_flag_number(invocation, &interval_flag),
        .TimeoutSeconds = sb_flag_number(invocation, &timeout_flag)};

    SB_TRY(sb_flag_moment(invocation, &since_flag, since, &request.Since, err));
    SB_TRY(sb_flag_moment(invocation, &until_flag, until, &request.Until, err));

    const struct sb__StartSearchResult *started =
        sb_client_call(invocation->client, &sb_StartSearch, &request, err);
    if (!started)
        return err->status;
    sb_text_copy(search, SB_NAME_MAX + 1, sb_bytes_of(started->Search));
    return SB_OK;
}

static enum sb_status search_events(struct sb_invocation *invocation, struct sb_error *err)
{
    char search[SB_NAME_MAX + 1];
    bool is_done = false;
    struct sb_error ignored;

    SB_TRY(start_search(invocation, search, err));

    const volatile sig_atomic_t *stopping = sb_event_lines_catch_signals();
    sb_progress_enable();
    sb_client_cancel_on(invocation->client, stopping);

    enum sb_status status = read_search(invocation, search, &is_done, err);
    sb_client_cancel_on(invocation->client, NULL);

    /* If this fails, the search still ends with its lease. */
    if (!is_done && (*stopping || status == SB_IO))
        sb_client_call(invocation->client, &sb_EndSearch, &(struct sb__EndSearchRequest){search},
                       &ignored);
    if (*stopping == SIGPIPE)
        return SB_OK;
    return *stopping && !is_done ? sb_fail(err, SB_UNAVAILABLE, "the search was interrupted")
                                 : status;
}

const struct sb_command sb_search_commands[] = {
    {"search", NULL, "EXPRESSION", "find stored events, on every node", search_events,
     .flags = SB_FLAGS(&since_flag, &until_flag, &time_flag, &limit_flag, &only_flag,
                       &count_by_flag, &interval_flag, &timeout_flag),
     .add_flags = sb_add_filter_flags,
     .note = "It exits with 1 if a node did not answer, and names that node on standard "
             "error.\n" SB_EXPRESSIONS_NOTE "\n" SB_CONDITIONS_NOTE},
    {0}};
