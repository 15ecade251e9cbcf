/* senders.c - the operations that list and forget the senders of topics. */
#include "api/rpc/senders.h"

#include "api/platform/operations.h"
#include "api/platform/values.h"

static void clear(void *state)
{
    json_decref(*(json_t **)state);
}

static json_t **answer_of(struct sb_call *call)
{
    static const struct sb_state_type type = {sizeof(json_t *), clear};

    return sb_state_get(&call->state, &type);
}

static void on_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;

    *answer_of(call) = json_loadb(reply->body.data, reply->body.len, 0, NULL);
    call->affected.count = (uint64_t)sb_senders_number(*answer_of(call), "count");
    sb_done_call(call->done);
}

/* A child holds only the topics that are used at it or below it, so only the root can tell that a
 * topic does not exist. */
static enum sb_status read_filter(struct sb_call *call, const struct sb__SendersRequest *in,
                                  struct sb_sender_filter *out, struct sb_error *err)
{
    *out = (struct sb_sender_filter){in->Topic ? in->Topic : "", in->Name ? in->Name : "",
                                     in->Containing ? in->Containing : "",
                                     in->OnlySilent && *in->OnlySilent != xsd__boolean__false_};
    if (in->Name && !in->Name[0])
        return sb_fail(err, SB_INVALID, "a sender's name cannot be empty");
    if (in->Topic && sb_live_is_root(call->api->setup.live))
        return sb_change_find(&call->change, SB_TOPIC, in->Topic, err);
    return SB_OK;
}

enum sb_status sb_op_list_senders(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__SendersRequest *in = request;
    int64_t limit = in->Limit ? *in->Limit : SB_SENDERS_LISTED_DEFAULT;
    struct sb_sender_filter filter;

    if (limit < 1 || limit > SB_SENDERS_LISTED_MAX)
        return sb_fail(err, SB_INVALID, "Limit must be from 1 to %d", SB_SENDERS_LISTED_MAX);
    SB_TRY(read_filter(call, in, &filter, err));
    sb_senders_list_below(call->api, &filter, (size_t)limit, on_answer, call);
    return SB_OK;
}

enum sb_status sb_op_forget_senders(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_sender_filter filter;

    SB_TRY(read_filter(call, request, &filter, err));
    if (!filter.topic[0])
        return sb_fail(err, SB_INVALID, "ForgetSenders lacks the element Topic");
    call->facts =
        json_pack("{ss ss ss ss sb}", "kind", "topic", "name", filter.topic, "selected",
                  filter.name, "containing", filter.containing, "only_silent", filter.only_silent);
    sb_senders_forget_below(call->api, &filter, on_answer, call);
    return SB_OK;
}

static char *text_of(struct sb_codec *codec, const json_t *object, const char *key)
{
    return sb_value_text(codec, sb_senders_text(object, key));
}

static struct sb__Sender read_sender(struct sb_codec *codec, const json_t *row)
{
    struct sb__Sender sender = {.Topic = text_of(codec, row, "topic"),
                                .Name = text_of(codec, row, "name"),
                                .Node = text_of(codec, row, "node"),
                                .Address = text_of(codec, row, "address"),
                                .State = text_of(codec, row, "state"),
                                .FirstHeard = text_of(codec, row, "first_heard"),
                                .LastHeard = text_of(codec, row, "last_heard"),
                                .Events = sb_senders_number(row, "events"),
                                .EventsPerHour = sb_senders_number(row, "events_per_hour")};

    if (json_object_get(row, "skew_seconds"))
        *SB_VALUE_NEW(codec, sender.SkewSeconds, 1) = sb_senders_number(row, "skew_seconds");
    return sender;
}

enum sb_status sb_reply_senders(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__SendersResult *out = response;
    const json_t *senders = json_object_get(*answer_of(call), "senders");
    const json_t *unanswered = json_object_get(*answer_of(call), "unanswered");

    out->Count = (int64_t)call->affected.count;
    SB_VALUE_NEW(call->codec, out->Sender, json_array_size(senders));
    for (size_t i = 0; i < json_array_size(senders); i++)
        out->Sender[out->__sizeSender++] = read_sender(call->codec, json_array_get(senders, i));
    SB_VALUE_NEW(call->codec, out->Unanswered, json_array_size(unanswered));
    for (size_t i = 0; i < json_array_size(unanswered); i++) {
        const json_t *node = json_array_get(unanswered, i);

        out->Unanswered[i].Node = text_of(call->codec, node, "node");
        out->Unanswered[i].Reason = text_of(call->codec, node, "reason");
        out->__sizeUnanswered++;
    }
    return SB_OK;
}
