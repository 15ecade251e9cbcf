#include "api/platform/call.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/platform/discard.h"
#include "api/platform/masked.h"
#include "api/platform/members.h"
#include "api/platform/operations.h"
#include "api/platform/stamps.h"
#include "api/platform/support.h"
#include "api/platform/values.h"
#include "api/rpc/root_change.h"
#include "base/log.h"

static void end_call(struct sb_call *call, const struct sb_rpc_reply *reply)
{
    sb_state_free(&call->state);
    sb_members_free(call->members);
    sb_discard_end(call, reply->error.status);
    sb_status_diff_cancel(call->status_diff);
    json_decref(call->facts);
    call->finish(call->arg, reply);
    sb_change_free(&call->change);
    free(call);
}

/* A change to the routing table was recorded when it was committed. */
static void record(struct sb_call *call, struct sb_done done)
{
    const struct sb_entity *subject = call->change.subject;

    if (call->operation->changes) {
        sb_audit_await(done);
        return;
    }

    struct sb_audit_action action = sb_rpc_audit_action(call->rpc, call->change.access_rule->name);
    json_t *facts = sb_audit_diff_facts(subject ? sb_kind_names[subject->kind] : NULL,
                                        subject ? subject->name : NULL, NULL, NULL);

    json_object_update(facts, call->facts);
    if (call->affected.count)
        json_object_set_new(facts, "count", json_integer((json_int_t)call->affected.count));
    if (call->affected.error.status != SB_OK)
        json_object_set_new(facts, "uncertain", json_true());
    sb_audit_diff_record(call->status_diff, &action, facts, done);
    call->status_diff = NULL;
}

static void reply_now(void *arg)
{
    struct sb_call *call = arg;
    const struct sb_operation *operation = call->operation;
    const struct sb_message *message = &operation->signature->response;
    struct sb_rpc_reply reply = {.error = call->failure};
    struct sb_buf xml = {0};

    call->codec = sb_codec_new();

    struct sb__Result common = {.Node = sb_value_text(call->codec, call->api->setup.node)};
    common.Hint = sb_value_list(call->codec, &call->change.hints, &common.__sizeHint);

    void *response =
        memcpy(sb_codec_alloc(call->codec, 1, message->type->size), &common, sizeof common);
    if (reply.error.status == SB_OK && operation->reply(call, response, &reply.error) == SB_OK &&
        sb_members_merge(call, response, &reply.error) == SB_OK)
        sb_codec_encode(call->codec, message, response, &xml);
    sb_codec_free(call->codec);
    reply.body = sb_buf_bytes(&xml);
    end_call(call, &reply);
    sb_buf_free(&xml);
}

void sb_call_reply(void *arg)
{
    struct sb_call *call = arg;

    if (call->change.access_rule->audited && call->failure.status == SB_OK)
        record(call, (struct sb_done){call->api->setup.loop, reply_now, call});
    else
        reply_now(call);
}

static enum sb_status commit(struct sb_call *call, struct sb_error *err)
{
    const struct sb_change *change = &call->change;
    const char *name = call->operation->signature->request.name;
    bool here = strcmp(change->node, change->self) == 0;
    struct sb_audit_action action = sb_rpc_audit_action(call->rpc, name);
    char about[SB_NAME_MAX + sizeof "\"\""];

    sb_support_hint(call);
    if (change->count == 0 || call->dry_run) {
        sb_done_call(call->done);
        return SB_OK;
    }
    if (change->subject)
        snprintf(about, sizeof about, "\"%s\"", change->subject->name);
    else
        snprintf(about, sizeof about, "with %zu changes", change->subjects.entries.count);

    enum sb_status status = sb_audit_diff_commit(call->api, change, &action, call->done, err);
    if (status == SB_OK)
        sb_log(SB_INFO, "%s %s, by %s%s%s", name, about, change->caller->name, here ? "" : " at ",
               here ? "" : change->node);
    else
        sb_log(SB_ERROR, "%s %s failed: %s", name, about, err->text);
    return status;
}

static enum sb_status decide(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_change *change = &call->change;

    SB_TRY(sb_api_prepare(call->api, call->rpc, change, err));
    SB_TRY(sb_call_expect_stamp(call, request, err));
    SB_TRY(call->operation->run(call, request, err));
    change->if_stamp = NULL;
    SB_TRY(sb_discard_check(
        call, sb_losses_of_change(change->table, change->self, change->entities, change->count),
        err));
    return call->prerequisite ? SB_OK : commit(call, err);
}

static enum sb_status run_here(struct sb_call *call, const void *request, struct sb_error *err)
{
    if (call->operation->changes)
        SB_TRY(decide(call, request, err));
    else
        SB_TRY(call->operation->run(call, request, err));
    if (call->prerequisite)
        sb_loop_call(call->api->setup.loop, call->prerequisite, call);
    return SB_OK;
}

static void start(struct sb_call *call, bool here);

void sb_call_restart(struct sb_call *call)
{
    sb_change_free(&call->change);
    call->change = sb_api_change(call->api, call->rpc);
    call->prerequisite = NULL;
    start(call, true);
}

static void on_answered_elsewhere(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;

    if (!call->may_answer_here || reply->error.status < SB_FULL) {
        end_call(call, reply);
        return;
    }
    sb_strings_add(&call->change.hints, reply->error.text);
    start(call, true);
}

static void start(struct sb_call *call, bool here)
{
    const struct sb_operation *operation = call->operation;
    struct sb_codec *codec = call->codec = sb_codec_new();
    struct sb_rpc_reply refusal = {.body = sb_bytes_of("")};
    void *request = NULL;

    call->change.access_rule = &operation->access_rule;
    if (sb_access_rule_admit(&operation->access_rule, call->change.caller, &refusal.error) !=
            SB_OK ||
        sb_codec_decode(codec, &operation->signature->request, sb_buf_bytes(&call->rpc->body),
                        &request, &refusal.error) != SB_OK) {
        end_call(call, &refusal);
        sb_codec_free(codec);
        return;
    }
    sb_discard_take(call, request);

    /* A change that starts again may still have to go to the root; see masked.h. */
    const char *place = here && !operation->changes ? NULL : operation->place(call, request);
    if (sb_masked_needs_check(call, request))
        sb_loop_call(call->api->setup.loop, sb_masked_check, call);
    else if (sb_members_need_asking(call))
        sb_members_ask(call, request);
    else if (!sb_api_forward(call->api, call->rpc, place, on_answered_elsewhere, call) &&
             run_here(call, request, &refusal.error) != SB_OK)
        end_call(call, &refusal);
    sb_codec_free(codec);
}

void sb_run_platform(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    const struct sb_operation *operation = NULL;
    struct sb_error err;

    if (sb_operation_find(rpc->subject, &operation, &err) != SB_OK) {
        sb_rpc_end(finish, arg, &err);
        return;
    }
    rpc->changes = operation->changes;
    rpc->seconds = operation->seconds;

    struct sb_call *call = SB_NEW(struct sb_call);
    *call = (struct sb_call){.api = api,
                             .operation = operation,
                             .rpc = rpc,
                             .change = sb_api_change(api, rpc),
                             .done = {api->setup.loop, sb_call_reply, call},
                             .finish = finish,
                             .arg = arg};
    start(call, false);
}
