#include "api/platform/member_results.h"

#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "bus/manage/dead_letters.h"

static bool is_healthy(const char *state)
{
    return strcmp(state, "healthy") == 0;
}

/* `text` may be NULL. */
static char *at_node(struct sb_codec *codec, const char *node, const char *text)
{
    struct sb_error line;

    sb_error_set(&line, SB_OK, "at node \"%s\"%s%s", node, text ? ": " : "", text ? text : "");
    return sb_value_text(codec, line.text);
}

static int64_t or_zero(const int64_t *number)
{
    return number ? *number : 0;
}

static int64_t *sum_of(struct sb_codec *codec, const int64_t *a, const int64_t *b)
{
    int64_t *sum = a || b ? sb_codec_alloc(codec, 1, sizeof *sum) : NULL;

    if (sum)
        *sum = or_zero(a) + or_zero(b);
    return sum;
}

static struct sb__MemberStatus describe(struct sb_codec *codec,
                                        const struct sb_member_result *result)
{
    return (struct sb__MemberStatus){
        .Node = sb_value_text(codec, result->node),
        .Error = result->response ? NULL : sb_value_text(codec, result->error)};
}

static void add_subscription_status(struct sb_codec *codec, struct sb__SubscriptionStatus *sum,
                                    const struct sb__SubscriptionStatus *status, const char *node)
{
    if (is_healthy(sum->State) && !is_healthy(status->State)) {
        sum->State = status->State;
        sum->Reason = at_node(codec, node, status->Reason);
        sum->LastError = status->LastError;
        sum->NextAttempt = status->NextAttempt;
    }
    sum->BacklogAtStart += status->BacklogAtStart;
    sum->Offered += status->Offered;
    sum->Delivered += status->Delivered;
    sum->Filtered += status->Filtered;
    sum->Queued += status->Queued;
    sum->DeadLettered += status->DeadLettered;
    sum->Dropped += status->Dropped;
    sum->DeadLetters += status->DeadLetters;
    sum->Replaying = sum_of(codec, sum->Replaying, status->Replaying);
    sum->Expired = sum_of(codec, sum->Expired, status->Expired);
    if (or_zero(status->OldestSeconds) > or_zero(sum->OldestSeconds))
        sum->OldestSeconds = status->OldestSeconds;
}

static void merge_subscriptions(struct sb_codec *codec, struct sb__SubscriptionResult *out,
                                const struct sb_member_result *results, size_t count)
{
    struct sb__SubscriptionStatus *sum = out->Subscription->Status;

    if (!sum)
        return;
    SB_VALUE_NEW(codec, out->Member, count + 1);
    out->Member[out->__sizeMember++].Node = out->Node;
    *SB_VALUE_NEW(codec, out->Member->SubscriptionStatus, 1) = *sum;
    for (const struct sb_member_result *result = results; result < results + count; result++) {
        const struct sb__SubscriptionResult *theirs = result->response;
        struct sb__MemberStatus member = describe(codec, result);

        member.SubscriptionStatus = theirs ? theirs->Subscription->Status : NULL;
        if (member.SubscriptionStatus)
            add_subscription_status(codec, sum, member.SubscriptionStatus, result->node);
        out->Member[out->__sizeMember++] = member;
    }
}

static void add_source_status(struct sb_codec *codec, struct sb__InletStatus *sum,
                              const struct sb__InletStatus *status, const char *node)
{
    if (is_healthy(sum->State) && !is_healthy(status->State)) {
        sum->State = status->State;
        sum->Error = at_node(codec, node, status->Error);
    }
    sum->Accepted += status->Accepted;
    sum->Dropped += status->Dropped;
    sum->Refused += status->Refused;
    sum->Connections += status->Connections;
    sum->Logs = sum_of(codec, sum->Logs, status->Logs);
    sum->UnreadBytes = sum_of(codec, sum->UnreadBytes, status->UnreadBytes);
    if (status->LastEvent && (!sum->LastEvent || strcmp(status->LastEvent, sum->LastEvent) > 0))
        sum->LastEvent = status->LastEvent;
}

/* The root does not run the source, and so has no status of its own. */
static void merge_sources(struct sb_codec *codec, struct sb__SourceResult *out,
                          const struct sb_member_result *results, size_t count)
{
    SB_VALUE_NEW(codec, out->Member, count);
    for (const struct sb_member_result *result = results; result < results + count; result++) {
        const struct sb__SourceResult *theirs = result->response;
        struct sb__MemberStatus member = describe(codec, result);
        const struct sb__InletStatus *status = theirs ? theirs->Source->Status : NULL;

        member.SourceStatus = theirs ? theirs->Source->Status : NULL;
        if (status && !out->Source->Status)
            *SB_VALUE_NEW(codec, out->Source->Status, 1) = (struct sb__InletStatus){
                status->Kind, status->Name, status->Path, sb_value_text(codec, "healthy")};
        if (status)
            add_source_status(codec, out->Source->Status, status, result->node);
        out->Member[out->__sizeMember++] = member;
    }
}

static size_t size_of(const struct sb__DeadLetter *letter)
{
    return (size_t)letter->Event->Payload.__size;
}

/* The list keeps to the limits of one node's. A position names each log by a random id, so each
 * node finds its own part in the joined positions. */
static void merge_dead_letters(struct sb_codec *codec, struct sb__DeadLettersResult *out,
                               const struct sb_member_result *results, size_t count, int limit)
{
    const struct sb__DeadLetter *own = out->DeadLetter;
    struct sb_buf position = {0};
    size_t bytes = 0;

    if (out->Position)
        sb_buf_puts(&position, out->Position);
    SB_VALUE_NEW(codec, out->DeadLetter, (size_t)limit);
    for (int n = 0; n < out->__sizeDeadLetter; n++) {
        out->DeadLetter[n] = own[n];
        bytes += size_of(&own[n]);
    }
    for (const struct sb_member_result *result = results; result < results + count; result++) {
        const struct sb__DeadLettersResult *theirs = result->response;

        for (int n = 0; theirs && n < theirs->__sizeDeadLetter && out->__sizeDeadLetter < limit &&
                        bytes < SB_DEAD_LETTERS_BYTES;
             n++) {
            out->DeadLetter[out->__sizeDeadLetter++] = theirs->DeadLetter[n];
            bytes += size_of(&theirs->DeadLetter[n]);
        }
        out->Count += theirs ? theirs->Count : 0;
        if (theirs && theirs->Position)
            sb_buf_puts(&position, theirs->Position);
    }
    if (position.len)
        out->Position = sb_codec_text(codec, sb_buf_bytes(&position));
    sb_buf_free(&position);
}

/* The first member that failed answers for all; or else the root does. */
static void merge_tests(struct sb__TestResult *out, const struct sb_member_result *results,
                        size_t count)
{
    for (const struct sb_member_result *result = results; result < results + count; result++) {
        const struct sb__TestResult *theirs = result->response;

        if (theirs && theirs->Advice) {
            *out = *theirs;
            return;
        }
    }
}

static void merge_counts(struct sb__CountResult *out, const struct sb_member_result *results,
                         size_t count)
{
    for (const struct sb_member_result *result = results; result < results + count; result++)
        if (result->response)
            out->Count += ((const struct sb__CountResult *)result->response)->Count;
}

/* Of two replays' states, the one with the higher rank stands for both. */
static size_t rank_of_replay(const char *state)
{
    static const char *const states[] = {"complete", "incomplete", "cancelled", "waiting",
                                         "running"};
    size_t rank = SB_COUNT(states) - 1;

    while (rank && strcmp(state, states[rank]) != 0)
        rank--;
    return rank;
}

static void merge_replays(struct sb_codec *codec, struct sb__ReplayResult *out,
                          const struct sb_member_result *results, size_t count)
{
    for (size_t i = 0; i < count && out->Started; i++) {
        const struct sb__ReplayResult *own = results[i].response;
        const char *state = own ? own->State : "waiting";
        const char *reason = own ? own->Reason : results[i].error;

        if (own && !own->Started) {
            state = "incomplete";
            reason = "it has taken no part in the replay";
        }
        out->Left += own ? own->Left : 0;
        if (rank_of_replay(state) <= rank_of_replay(out->State))
            continue;
        out->State = sb_value_text(codec, state);
        out->Reason = reason ? at_node(codec, results[i].node, reason) : out->Reason;
    }
}

static int limit_of(const struct sb_call *call)
{
    const struct sb__DeadLettersRequest *in = NULL;
    void *request = NULL;
    struct sb_error err;

    SB_ASSERT(sb_codec_decode(call->codec, &sb_ListDeadLetters.request,
                              sb_buf_bytes(&call->rpc->body), &request, &err) == SB_OK);
    in = request;
    return in->Limit ? (int)*in->Limit : SB_DEAD_LETTERS_DEFAULT;
}

void sb_member_results_merge(struct sb_call *call, void *response,
                             const struct sb_member_result *results, size_t count)
{
    sb_reply_step *reply = call->operation->reply;

    if (reply == sb_reply_subscription)
        merge_subscriptions(call->codec, response, results, count);
    else if (reply == sb_reply_source)
        merge_sources(call->codec, response, results, count);
    else if (reply == sb_reply_dead_letters)
        merge_dead_letters(call->codec, response, results, count, limit_of(call));
    else if (reply == sb_reply_test)
        merge_tests(response, results, count);
    else if (reply == sb_reply_replay)
        merge_replays(call->codec, response, results, count);
    else if (reply == sb_reply_count)
        merge_counts(response, results, count);
}
