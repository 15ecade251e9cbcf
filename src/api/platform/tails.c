/* tails.c - the operations on tails, which are live views of events. In a tree, a hidden
 * subscription draws the events to each tail; see api/rpc/tail_subscriptions.h.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/credential_watch.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "output/tail/tail.h"

_Static_assert(SB_TAIL_WAIT_MAX < SB_TAIL_LEASE / SB_SECOND, "a tail must outlast a poll");

/* The state of a call about a tail. */
struct tail_call {
    uint64_t id;

    /* For OpenTail. */
    struct sb_expression *expression;
    const struct sb_filter *filter;

    /* For ReadTail. */
    struct sb_credential_watch watch;
    bool cloudevents;
    struct sb_buf records;
    uint64_t dropped;
};

static void clear(void *state)
{
    struct tail_call *tail = state;

    sb_expression_free(tail->expression);
    sb_filter_unref(tail->filter);
    sb_credential_watch_end(&tail->watch);
    sb_buf_free(&tail->records);
}

static struct tail_call *state_of(struct sb_call *call)
{
    static const struct sb_state_type type = {sizeof(struct tail_call), clear};

    return sb_state_get(&call->state, &type);
}

static void on_tail_subscription(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;
    struct tail_call *tail = state_of(call);
    bool cut_off = reply->error.status >= SB_FULL;
    struct sb_error ignored;

    /* The tail subscription has brought the topics that it names, so only now can this node judge.
     */
    if (reply->error.status == SB_OK || cut_off)
        sb_change_may_read(&call->change, tail->expression, &call->failure);
    else
        call->failure = reply->error;
    if (cut_off && call->failure.status == SB_NOT_FOUND)
        call->failure = reply->error;
    if (cut_off) {
        sb_error_set(&ignored, SB_OK, "showing only the events that come here anyway: %s",
                     reply->error.text);
        sb_strings_add(&call->change.hints, ignored.text);
    }
    if (call->failure.status != SB_OK)
        sb_tail_close(call->api->setup.tails, call->change.caller, tail->id, &ignored);
    sb_call_reply(call);
}

static void add_tail_subscription(void *arg)
{
    struct sb_call *call = arg;
    struct tail_call *tail = state_of(call);
    char name[SB_NAME_MAX];

    snprintf(name, sizeof name, SB_TAIL_SUBSCRIPTION_PREFIX "%016" PRIx64, tail->id);

    struct sb_rpc rpc = sb_rpc_begin(call->api, SB_RPC_TAIL_SUBSCRIPTION, name);
    rpc.caller = sb_entity_ref(call->change.caller);
    memcpy(rpc.address, call->rpc->address, sizeof rpc.address);
    memcpy(rpc.token, call->rpc->token, sizeof rpc.token);
    sb_buf_puts(&rpc.body, sb_expression_text(tail->expression));
    sb_strings_add(&rpc.words, sb_filter_where(tail->filter));
    sb_strings_add(&rpc.words, sb_filter_xpath(tail->filter));
    sb_api_send(call->api, rpc, on_tail_subscription, call);
}

enum sb_status sb_op_open_tail(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__OpenTailRequest *in = request;
    struct tail_call *tail = state_of(call);
    const struct sb_entity *caller = call->change.caller;

    if (strcmp(call->rpc->from, call->api->setup.node) != 0)
        return sb_fail(err, SB_FORBIDDEN, "a tail is opened on the node that is called");
    SB_TRY_FIELD(err, "Expression", sb_expression_parse(in->Expression, &tail->expression, err));
    SB_TRY(sb_filter_compile(in->Where, in->XPath, &tail->filter, err));
    SB_TRY(sb_filter_check_new(tail->filter, err));
    call->facts = json_pack("{ss ss*}", "entity", "tail", "expression", in->Expression);
    if (caller->principal.role == SB_ROLE_LOCAL)
        sb_strings_add(&call->change.hints, "with this node's admin.token, a tail shows only the "
                                            "events that come here anyway");
    else if (sb_api_is_alone(call->api))
        SB_TRY_FIELD(err, "Expression", sb_change_may_read(&call->change, tail->expression, err));
    else
        call->done.run = add_tail_subscription;
    return sb_tail_open(call->api->setup.tails, caller, in->Expression, tail->filter, &tail->id,
                        call->done, err);
}

enum sb_status sb_reply_tail(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__OpenTailResult *out = response;
    struct tail_call *tail = state_of(call);

    out->Tail = sb_value_id(call->codec, tail->id);
    out->LeaseSeconds = SB_TAIL_LEASE / SB_SECOND;
    return SB_OK;
}

static enum sb_status read_tail_id(struct sb_call *call, const char *text, struct sb_error *err)
{
    struct tail_call *tail = state_of(call);

    if (strspn(text, "0123456789abcdef") != 16 || text[16])
        return sb_fail(err, SB_INVALID, "Tail must be the 16 digits that OpenTail returned");
    tail->id = strtoull(text, NULL, 16);
    return SB_OK;
}

static void keep_events(void *arg, struct sb_bytes records, uint64_t dropped)
{
    struct sb_call *call = arg;
    struct tail_call *tail = state_of(call);

    sb_credential_watch_end(&tail->watch);
    call->failure = tail->watch.error;
    sb_buf_add(&tail->records, records.data, records.len);
    tail->dropped = dropped;
    sb_done_call(call->done);
}

static void interrupt(void *arg)
{
    struct sb_call *call = arg;
    struct tail_call *tail = state_of(call);
    struct sb_error ignored;

    sb_tail_close(call->api->setup.tails, call->change.caller, tail->id, &ignored);
}

enum sb_status sb_op_read_tail(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__ReadTailRequest *in = request;
    struct tail_call *tail = state_of(call);
    int64_t wait = in->WaitSeconds ? *in->WaitSeconds : SB_TAIL_WAIT_DEFAULT;

    if (wait < 0 || wait > SB_TAIL_WAIT_MAX)
        return sb_fail(err, SB_INVALID, "WaitSeconds must be from 0 to %d", SB_TAIL_WAIT_MAX);
    SB_TRY(read_tail_id(call, in->Tail, err));
    tail->cloudevents = in->CloudEvents && *in->CloudEvents != xsd__boolean__false_;
    tail->watch =
        (struct sb_credential_watch){call->change.caller, call->rpc->token, interrupt, .arg = call};
    SB_TRY(sb_credential_watch_begin(call->api->credential_watches, &tail->watch, err));
    return sb_tail_poll(call->api->setup.tails, call->change.caller, tail->id, wait * SB_SECOND,
                        keep_events, call, err);
}

enum sb_status sb_reply_tail_events(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__ReadTailResult *out = response;
    struct tail_call *tail = state_of(call);
    struct sb_bytes records = sb_buf_bytes(&tail->records);
    struct sb_event event;

    out->Dropped = (int64_t)tail->dropped;
    SB_VALUE_NEW(call->codec, out->Event, sb_value_count_events(records));
    while (sb_event_decode(&records, &event))
        out->Event[out->__sizeEvent++] = tail->cloudevents
                                             ? sb_value_cloudevent(call->codec, &event)
                                             : sb_value_event(call->codec, &event);
    return SB_OK;
}

enum sb_status sb_op_close_tail(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__CloseTailRequest *in = request;
    struct tail_call *tail = state_of(call);

    SB_TRY(read_tail_id(call, in->Tail, err));
    SB_TRY(sb_tail_close(call->api->setup.tails, call->change.caller, tail->id, err));
    sb_done_call(call->done);
    return SB_OK;
}
