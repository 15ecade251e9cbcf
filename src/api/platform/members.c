#include "api/platform/members.h"

#include <stdlib.h>

#include "api/platform/member_results.h"
#include "api/platform/values.h"
#include "routing/model/group.h"

struct question {
    struct sb_call *call;
    struct sb_rpc rpc;
    struct sb_error error;
    struct sb_buf response;
};

struct sb_members {
    struct sb_strings names;
    struct question *questions; /* One for each name, once they are asked. */
    size_t pending;
};

/* A node that has left the group may still be draining a predecessor. */
static struct sb_strings members_of_family(struct sb_table *table,
                                           const struct sb_entity *subscription)
{
    struct sb_strings names = sb_strings_copy(&subscription->subscription.members);
    struct sb_entities family = {0};

    sb_subscription_family(table, subscription, &family);
    for (size_t i = 0; i + 1 < family.count; i++) {
        const struct sb_strings *members = &family.items[i]->subscription.members;

        for (size_t n = 0; n < members->count; n++)
            if (!sb_strings_contain(&names, members->items[n]))
                sb_strings_add(&names, members->items[n]);
    }
    sb_entities_free(&family);
    return names;
}

const char *sb_members_include(struct sb_call *call, const struct sb_entity *entity)
{
    struct sb_table *table = call->change.table;

    call->members = SB_NEW(struct sb_members);
    if (sb_live_is_root(call->api->setup.live))
        call->members->names = entity->kind == SB_SOURCE
                                   ? sb_group_members(table, sb_group_named(entity->source.home))
                                   : members_of_family(table, entity);
    return "";
}

bool sb_members_need_asking(const struct sb_call *call)
{
    return call->members && call->members->names.count && !call->members->questions;
}

static void restart(void *call)
{
    sb_call_restart(call);
}

static void on_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct question *question = arg;
    struct sb_call *call = question->call;

    question->error = reply->error;
    sb_buf_add(&question->response, reply->body.data, reply->body.len);
    if (--call->members->pending == 0)
        sb_loop_call(call->api->setup.loop, restart, call);
}

void sb_members_ask(struct sb_call *call, void *request)
{
    struct sb_members *members = call->members;
    const struct sb_signature *signature = call->operation->signature;
    size_t at = signature == &sb_ListDeadLetters ? offsetof(struct sb__DeadLettersRequest, At)
                                                 : offsetof(struct sb__NameAtRequest, At);

    members->pending = members->names.count;
    members->questions = sb_calloc(members->names.count, sizeof *members->questions);
    for (size_t i = 0; i < members->names.count; i++) {
        struct question *question = &members->questions[i];

        question->call = call;
        question->rpc = *call->rpc; /* It borrows all but its body. */
        question->rpc.body = (struct sb_buf){0};
        question->rpc.seconds -= 2; /* So that the caller still waits for the root's answer. */
        memcpy((char *)request + at, &members->names.items[i], sizeof(char *));
        sb_codec_encode(call->codec, &signature->request, request, &question->rpc.body);
        if (!sb_api_forward(call->api, &question->rpc, members->names.items[i], on_answer,
                            question))
            sb_rpc_end(on_answer, question, NULL);
    }
}

/* A node that is too old to deliver for a group says that it is not the home. */
static bool may_have_been_left_out(const struct sb_error *error)
{
    return error->status != SB_OK && error->status != SB_INVALID && error->status != SB_NOT_FOUND;
}

static enum sb_status report_failures(struct sb_call *call, struct sb__Result *response,
                                      struct sb_error *err)
{
    const struct sb_members *members = call->members;
    const struct sb_error *first = NULL;
    struct sb_buf names = {0};
    size_t count = 0;

    for (size_t i = 0; i < members->names.count; i++) {
        if (!may_have_been_left_out(&members->questions[i].error))
            continue;
        first = first ? first : &members->questions[i].error;
        if (count++ < 5)
            sb_buf_printf(&names, "%s%s", names.len ? ", " : "", members->names.items[i]);
    }
    if (!first)
        return SB_OK;

    struct sb_error problem;
    sb_error_set(&problem, SB_UNAVAILABLE, "this covers every member except %zu (%s%s): %s", count,
                 sb_buf_text(&names), count > 5 ? ", ..." : "", first->text);
    sb_buf_free(&names);
    if (call->change.access_rule->audited)
        return (*err = problem).status;
    sb_strings_add(&call->change.hints, problem.text);
    response->Hint = sb_value_list(call->codec, &call->change.hints, &response->__sizeHint);
    return SB_OK;
}

enum sb_status sb_members_merge(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb_members *members = call->members;

    if (!members || !members->questions)
        return SB_OK;

    struct sb_member_result *results = sb_calloc(members->names.count, sizeof *results);
    struct sb__Result common; /* The response's type extends this one. */

    for (size_t i = 0; i < members->names.count; i++) {
        struct question *question = &members->questions[i];

        if (question->error.status == SB_OK &&
            sb_codec_decode(call->codec, &call->operation->signature->response,
                            sb_buf_bytes(&question->response), &results[i].response,
                            &question->error) != SB_OK)
            results[i].response = NULL;
        results[i].node = members->names.items[i];
        results[i].error = question->error.text;
    }
    sb_member_results_merge(call, response, results, members->names.count);
    free(results);
    memcpy(&common, response, sizeof common);
    SB_TRY(report_failures(call, &common, err));
    memcpy(response, &common, sizeof common);
    return SB_OK;
}

void sb_members_free(struct sb_members *members)
{
    if (!members)
        return;
    for (size_t i = 0; members->questions && i < members->names.count; i++) {
        sb_buf_free(&members->questions[i].rpc.body);
        sb_buf_free(&members->questions[i].response);
    }
    free(members->questions);
    sb_strings_free(&members->names);
    free(members);
}
