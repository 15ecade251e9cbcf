/* topics.c - GetCurrentMessage and RegisterPublisher, which both depend on a topic's ACLs.
 *
 * A child fetches a topic that it lacks, as for a publish.
 */
#include "api/wsn/call.h"
#include "base/text.h"
#include "bus/manage/latest.h"
#include "output/format/format.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"

#define REJECTED "wsn-br:PublisherRegistrationRejectedFault"

typedef enum sb_status acl_check(const struct sb_entity *topic, const struct sb_entity *principal,
                                 const char *node, struct sb_error *err);

struct topic_call {
    char topic[SB_NAME_MAX + 1]; /* That is being looked up, */
    struct sb_error lookup;      /* and how that went. */

    /* For GetCurrentMessage. */
    struct sb_buf path;
    struct sb_latest latest;

    /* For RegisterPublisher. */
    size_t topics_checked;
};

static void clear(void *data)
{
    struct topic_call *state = data;

    sb_buf_free(&state->path);
    sb_buf_free(&state->latest.record);
}

static struct topic_call *state_of(struct sb_wsn_call *call)
{
    static const struct sb_state_type type = {sizeof(struct topic_call), clear};

    return sb_state_get(&call->state, &type);
}

static void look_up(struct sb_wsn_call *call, struct sb_bytes topic, void (*then)(void *call))
{
    struct topic_call *state = state_of(call);

    sb_text_copy(state->topic, sizeof state->topic, topic);
    sb_live_resolve(call->api->setup.live, state->topic, call->signin.caller, &state->lookup,
                    (struct sb_done){call->api->setup.loop, then, call});
}

/* After look_up. Sets *id to the topic's. */
static enum sb_status admit(struct sb_wsn_call *call, acl_check *check, uint64_t *id,
                            struct sb_error *err)
{
    struct topic_call *state = state_of(call);
    const struct sb_entity *topic = sb_table_find(call->api->table, SB_TOPIC, state->topic);
    enum sb_status status = SB_OK;

    if (topic) {
        *id = topic->id;
        status = check(topic, call->signin.caller, call->api->setup.node, err);
    } else if (state->lookup.status != SB_OK) {
        *err = state->lookup;
        status = err->status;
    } else {
        status = sb_table_unknown(call->api->table, SB_TOPIC, state->topic, false, err);
    }
    sb_entity_unref(topic);
    if (status == SB_NOT_FOUND)
        call->fault.name = "wsnt:TopicNotSupportedFault";
    return status;
}

/* GetCurrentMessage */

static enum sb_status answer_with_latest(struct sb_wsn_call *call, struct sb_error *err)
{
    struct topic_call *state = state_of(call);
    struct sb_bytes record = sb_buf_bytes(&state->latest.record);
    struct sb_event event;

    *err = state->latest.error;
    SB_TRY(err->status);
    if (!sb_event_decode(&record, &event)) {
        call->fault.name = "wsnt:NoCurrentMessageOnTopicFault";
        return sb_fail(err, SB_NOT_FOUND, "node \"%s\" holds no recent event on \"%s\"",
                       call->api->setup.node, sb_buf_text(&state->path));
    }
    sb_soap_add_payload(&call->response, &event);
    sb_wsn_answer(call);
    return SB_OK;
}

static void on_searched(void *call)
{
    sb_wsn_step(call, answer_with_latest);
}

static enum sb_status search(struct sb_wsn_call *call, struct sb_error *err)
{
    struct topic_call *state = state_of(call);
    uint64_t topic = 0;

    SB_TRY(admit(call, sb_acl_may_subscribe, &topic, err));
    sb_bus_find_latest(call->api->setup.bus, topic, sb_buf_text(&state->path), &state->latest,
                       (struct sb_done){call->api->setup.loop, on_searched, call});
    return SB_OK;
}

static void on_topic_to_read(void *call)
{
    sb_wsn_step(call, search);
}

enum sb_status sb_wsn_get_current_message(struct sb_wsn_call *call, struct sb_error *err)
{
    struct topic_call *state = state_of(call);
    const struct sb_strings *topics = &call->request.topics;

    if (topics->count == 0) {
        call->fault.name = "wsnt:InvalidTopicExpressionFault";
        return sb_fail(err, SB_INVALID, "GetCurrentMessage needs a Topic");
    }
    if (topics->count > 1 || strpbrk(topics->items[0], "*|") || strstr(topics->items[0], "//")) {
        call->fault.name = "wsnt:MultipleTopicsSpecifiedFault";
        return sb_fail(err, SB_INVALID, "GetCurrentMessage takes one path, with no wildcard");
    }
    SB_TRY(sb_wsn_blame(&call->fault, "wsnt:InvalidTopicExpressionFault",
                        sb_path_append(&state->path, sb_bytes_of(topics->items[0]), err)));
    look_up(call, sb_path_topic(sb_buf_text(&state->path)), on_topic_to_read);
    return SB_OK;
}

/* RegisterPublisher */

/* Puts the names of the topics in place of the expressions. */
static enum sb_status name_topics(struct sb_strings *topics, struct sb_error *err)
{
    struct sb_strings names = {0};
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < topics->count && status == SB_OK; i++) {
        struct sb_expression *expression = NULL;

        status = sb_expression_parse(topics->items[i], &expression, err);
        for (unsigned j = 0; expression && sb_expression_topic(expression, j); j++)
            if (names.count <= SB_WSN_TOPICS_MAX &&
                !sb_strings_contain(&names, sb_expression_topic(expression, j)))
                sb_strings_add(&names, sb_expression_topic(expression, j));
        sb_expression_free(expression);
    }
    sb_strings_free(topics);
    *topics = names;
    if (names.count > SB_WSN_TOPICS_MAX)
        return sb_fail(err, SB_TOO_LARGE, "a request may name at most %d topics",
                       SB_WSN_TOPICS_MAX);
    return status;
}

static void on_topic_to_publish(void *call);

static enum sb_status check_next_or_register(struct sb_wsn_call *call, struct sb_error *err)
{
    struct topic_call *state = state_of(call);
    const struct sb_strings *names = &call->request.topics;

    if (state->topics_checked < names->count) {
        look_up(call, sb_bytes_of(names->items[state->topics_checked++]), on_topic_to_publish);
        return SB_OK;
    }
    SB_TRY(sb_lease_grant(call->api->leases, &call->lease, err));
    sb_wsn_add_reference(call, "wsn-br:PublisherRegistrationReference");
    sb_buf_printf(&call->response,
                  "<wsn-br:ConsumerReference><wsa:Address>%s" SB_WSN_PATH
                  "</wsa:Address></wsn-br:ConsumerReference>",
                  sb_buf_text(&call->origin));
    sb_wsn_answer(call);
    return SB_OK;
}

static enum sb_status check_topic(struct sb_wsn_call *call, struct sb_error *err)
{
    uint64_t topic = 0;
    enum sb_status status = admit(call, sb_acl_may_publish, &topic, err);

    if (status == SB_FORBIDDEN)
        call->fault.name = REJECTED;
    return status == SB_OK ? check_next_or_register(call, err) : status;
}

static void on_topic_to_publish(void *call)
{
    sb_wsn_step(call, check_topic);
}

enum sb_status sb_wsn_register_publisher(struct sb_wsn_call *call, struct sb_error *err)
{
    if (call->request.demand)
        return sb_fail(err, SB_INVALID,
                       "publishing on Demand is not supported; send Notify unasked, or have an "
                       "administrator add the producer as a source");
    SB_TRY(sb_wsn_read_lifetime(call, "wsnt:UnacceptableInitialTerminationTimeFault", err));
    call->lease.kind = SB_LEASE_REGISTRATION;
    SB_TRY(name_topics(&call->request.topics, err));
    return check_next_or_register(call, err);
}
