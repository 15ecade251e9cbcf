/* test_delivery.c - the operations that send a test event to a subscription's destination, as it is
 * saved or as a request describes it. They run on the node that would deliver the events. */
#include "output/test_delivery.h"
#include "api/fleet/problems.h"
#include "api/home.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "api/url.h"
#include "base/text.h"
#include "bus/dispatch/pull_credit.h"
#include "output/dispatcher.h"

struct delivery_test {
    struct sb_test_delivery report;

    /* A saved subscription's id, or 0; and the bus's report of it. */
    uint64_t subscription;
    struct sb_report state;

    /* A child may have to ask its parent for the topics, to learn who may read them. */
    unsigned topics_asked;
    struct sb_lookup_key key;
    struct sb_error lookup_error;
};

static void clear(void *state)
{
    struct delivery_test *test = state;

    sb_report_free(&test->state);
}

static struct delivery_test *test_of(struct sb_call *call)
{
    static const struct sb_state_type type = {sizeof(struct delivery_test), clear};

    return sb_state_get(&call->state, &type);
}

static enum sb_status test_subject(struct sb_call *call, struct sb_error *err)
{
    const struct sb_api_setup *setup = &call->api->setup;
    const struct sb_entity *subject = call->change.subject;

    if (!subject->subscription.url || sb_is_pulled(&subject->subscription))
        return sb_fail(err, SB_INVALID,
                       "this node sends nothing to \"%s\", so there is nothing to test",
                       subject->name);
    sb_dispatcher_test(setup->dispatcher, subject, setup->node, call->change.caller->name,
                       &test_of(call)->report, call->done);
    return SB_OK;
}

static void on_state(void *call)
{
    sb_call_restart(call);
}

static void ask_for_state(void *call)
{
    const struct sb_api_setup *setup = &((struct sb_call *)call)->api->setup;
    struct delivery_test *test = test_of(call);

    sb_bus_report(setup->bus, test->subscription, &test->state,
                  (struct sb_done){setup->loop, on_state, call});
}

enum sb_status sb_op_test_subscription(struct sb_call *call, const void *request,
                                       struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_SUBSCRIPTION, in->Name, err));
    SB_TRY(sb_api_need_home(call->api, call->change.subject, err));
    if (test_of(call)->subscription)
        return test_subject(call, err);
    test_of(call)->subscription = call->change.subject->id;
    call->prerequisite = ask_for_state;
    return SB_OK;
}

/* A saved subscription is tested at its present home, since only that is sure to have its secrets.
 */
const char *sb_place_destination_test(struct sb_call *call, const void *request)
{
    const char *name = sb_fields_text(sb_value_fields(request), "name");
    const char *home = sb_fields_text(sb_value_fields(request), "home");

    if (name)
        return sb_place_home(call, &(struct sb__NameAtRequest){(char *)name});
    if (!home || strcmp(home, SB_ORIGIN) == 0 || !sb_change_by_administrator(&call->change))
        return NULL;
    return home;
}

static void on_topic_asked(void *arg)
{
    struct sb_call *call = arg;
    const struct sb_error *error = &test_of(call)->lookup_error;

    if (error->status == SB_OK || error->status == SB_NOT_FOUND) {
        sb_call_restart(call);
        return;
    }
    call->failure = *error;
    sb_call_reply(call);
}

static void ask_for_topic(void *arg)
{
    struct sb_call *call = arg;
    struct delivery_test *test = test_of(call);

    sb_live_find(call->api->setup.live, &test->key, &test->lookup_error,
                 (struct sb_done){call->api->setup.loop, on_topic_asked, call});
}

/* Only somebody who could make the subscription may have the node send a request for it. */
static enum sb_status test_if_permitted(struct sb_call *call, struct sb_error *err)
{
    struct sb_change *change = &call->change;
    const struct sb_expression *expression = change->subject->subscription.expression;
    struct delivery_test *test = test_of(call);
    const char *topic = sb_expression_topic(expression, test->topics_asked);

    if (strcmp(change->node, change->self) != 0)
        return sb_fail(err, SB_FORBIDDEN, "only an administrator may test from another node");
    if (topic) {
        test->topics_asked++;
        test->key.kind = SB_TOPIC;
        sb_text_copy(test->key.name, sizeof test->key.name, sb_bytes_of(topic));
        call->prerequisite = ask_for_topic;
        return SB_OK;
    }
    SB_TRY_FIELD(err, "Expression", sb_change_may_read(change, expression, err));
    return test_subject(call, err);
}

enum sb_status sb_op_test_destination(struct sb_call *call, const void *request,
                                      struct sb_error *err)
{
    struct sb_change *change = &call->change;
    json_t *wanted = sb_value_fields(request);
    bool is_saved = json_object_get(wanted, "name") != NULL;

    if (change->caller->principal.role == SB_ROLE_LOCAL)
        return sb_fail(err, SB_FORBIDDEN, "a child's own administrator cannot make subscriptions");
    if (json_object_get(wanted, "url"))
        SB_TRY_FIELD(err, "Url", sb_url_take(SB_SUBSCRIPTION, wanted, "url", err));
    if (!is_saved && (!json_object_get(wanted, "expression") || !json_object_get(wanted, "url")))
        return sb_fail(err, SB_INVALID,
                       "TestDestination lacks the element Name, or else Expression and Url");
    if (sb_change_by_administrator(change))
        json_object_del(wanted, "home"); /* It has only said where to run. */
    SB_TRY(sb_change_try_subscription(change, wanted, err));
    if (is_saved)
        SB_TRY(sb_api_need_home(call->api, change->subject, err));
    json_decref(call->facts); /* Of the run before a lookup. */
    call->facts = json_pack("{sO}", "url",
                            json_object_get(sb_value_entity(call->codec, change->subject), "url"));
    return is_saved || sb_change_by_administrator(change) ? test_subject(call, err)
                                                          : test_if_permitted(call, err);
}

/* A test event goes straight to the receiver, so it passes even if no real event can. */
static void add_topic_step(struct sb_call *call, struct sb__TestResult *out)
{
    const struct sb_report *state = &test_of(call)->state;
    const struct sb_subscription_report *queue = state->subscriptions;

    if (!state->subscription_count || (queue->health != SB_NO_TOPIC && queue->health != SB_DENIED))
        return;
    out->Step[out->__sizeStep++] =
        (struct sb__TestStep){sb_value_text(call->codec, "topic"), sb_value_boolean(false),
                              sb_value_text(call->codec, queue->reason)};
    if (!out->Advice)
        out->Advice = sb_value_text(call->codec, sb_subscription_remedy(queue->health));
}

enum sb_status sb_reply_test(struct sb_call *call, void *response, struct sb_error *err)
{
    const struct sb_test_delivery *test_delivery = &test_of(call)->report;
    struct sb__TestResult *out = response;
    struct sb_codec *codec = call->codec;

    out->Node = sb_value_text(codec, call->api->setup.node);
    out->EventId = sb_value_text(codec, test_delivery->event);
    out->Advice = test_delivery->advice ? sb_value_text(codec, test_delivery->advice) : NULL;
    SB_VALUE_NEW(codec, out->Step, test_delivery->step_count + 1);
    for (const struct sb_test_delivery_step *step = test_delivery->steps;
         step < test_delivery->steps + test_delivery->step_count; step++)
        out->Step[out->__sizeStep++] =
            (struct sb__TestStep){sb_value_text(codec, step->name), sb_value_boolean(step->passed),
                                  sb_value_text(codec, step->detail)};
    add_topic_step(call, out);
    return SB_OK;
}
