#include "input/wef/request.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "bus/admit/heartbeat.h"
#include "content/escape.h"
#include "content/mask/quotation.h"
#include "input/wef/connection.h"
#include "input/wef/event.h"
#include "input/wef/source.h"

enum { HOST_MAX = 300 };

struct request {
    struct sb_wef_listener *listener;
    const struct sb_input_context *context;
    struct sb_exchange *exchange;
    const struct sb_request *http;
    struct sb_task task;
    struct sb_wef_sender sender;
    const char *host; /* Its Host header; or NULL. */
    struct sb_wef_message message;
    struct sb_error result;
    struct sb_buf subscriptions; /* For Enumerate. */

    /* For a batch of events. */
    struct sb_running_source *source; /* Only the control loop may look inside. */
    const struct sb_entity *entity, *publisher;
    struct sb_wef_machine *machine;
    struct sb_buf position_value;
    struct sb_source_position position;
    struct sb_publish *publish;
    struct sb_source_counts counts;
    struct sb_rejections rejections;
};

static void free_request(struct request *request)
{
    sb_wef_message_free(&request->message);
    sb_buf_free(&request->subscriptions);
    sb_buf_free(&request->position_value);
    sb_entity_unref(request->entity);
    sb_entity_unref(request->publisher);
    sb_publish_free(request->publish);
    free(request);
}

/* The last step, on the connection's loop. */
static void answer(void *arg)
{
    struct request *request = arg;
    const struct sb_wef_message *message = &request->message;
    struct sb_buf reply = {0};

    if (request->result.status != SB_OK) {
        sb_wef_refuse(request->listener, request->exchange, request->sender.machine,
                      &request->result);
    } else {
        if (message->action == SB_WEF_ENUMERATE)
            sb_wef_write_enumeration(&reply, message, sb_buf_bytes(&request->subscriptions));
        else if (message->wants_ack)
            sb_wef_write_ack(&reply, message);
        sb_wef_answer(request->exchange, sb_buf_bytes(&reply));
    }
    sb_buf_free(&reply);
    free_request(request);
}

static void count_dropped_by_machine(struct request *request)
{
    if (request->message.dropped == 0)
        return;
    request->counts.dropped += request->message.dropped;
    sb_error_set(&request->counts.why_dropped, SB_TOO_LARGE,
                 "%s reports that it could not send %zu events", request->sender.machine,
                 request->message.dropped);
}

/* A batch of events */

static void count_rejected(struct request *request)
{
    struct sb_source_counts *counts = &request->counts;

    if (request->rejections.count == 0)
        return;
    counts->accepted -= request->rejections.count;
    counts->dropped += request->rejections.count;
    counts->why_dropped = request->rejections.last;
    sb_drop_quotation(counts->why_dropped.text);
    sb_error_wrap(&counts->why_dropped, "%s", request->sender.machine);
}

/* On the control loop. */
static void end_batch(void *arg)
{
    struct request *request = arg;
    struct sb_listener *listener = request->listener->base;

    if (request->result.status == SB_OK) {
        count_dropped_by_machine(request);
        count_rejected(request);
        sb_source_count(request->source, &request->counts);
        listener->accepted += request->counts.accepted;
        listener->dropped += request->counts.dropped;
        if (request->counts.accepted)
            listener->last_event = sb_wall_time();
    } else {
        request->source->refused++;
        request->result.status = SB_UNAVAILABLE; /* Whatever the cause, the machine must retry. */
    }
    sb_wef_source_end_batch(request->source, request->machine,
                            sb_buf_text(&request->message.bookmark), &request->result);
    sb_loop_post(request->http->loop, &request->task, answer, request);
}

static void on_stored(void *arg)
{
    struct request *request = arg;
    enum sb_tier_kind tier;

    sb_publish_result(request->publish, &tier, &request->result);
    sb_loop_post(request->context->control, &request->task, end_batch, request);
}

/* An event that is too large is left out, since the machine would otherwise send it for ever. */
static enum sb_status add_event(struct request *request, const struct sb_event *event,
                                struct sb_error *err)
{
    struct sb_source_counts *counts = &request->counts;

    if (sb_http_publish_check_item(event, &counts->why_dropped) != SB_OK) {
        sb_error_wrap(&counts->why_dropped, "%s", request->sender.machine);
        counts->dropped++;
        return SB_OK;
    }
    if (event->type != SB_XML)
        sb_error_set(&counts->why_malformed, SB_INVALID,
                     "an event from %s is not a well-formed Windows event",
                     request->sender.machine);
    counts->accepted++;
    return sb_publish_add(request->publish, event, err);
}

static enum sb_status add_events(struct request *request, struct sb_error *err)
{
    struct sb_bytes rest = request->http->body, text;
    struct sb_event_fields fields = {0};
    struct sb_buf attributes = {0};
    enum sb_status status = SB_OK;

    sb_attribute_add(&attributes, "host", sb_bytes_of(request->sender.machine));
    sb_publish_expect(request->publish, 2 * rest.len); /* Fields take about as much again. */
    while (status == SB_OK && rest.len && sb_text_split(&rest, '\0', &text)) {
        struct sb_event event =
            sb_wef_event_of(text, request->sender.machine, request->entity->source.path, &fields);

        event.attributes = sb_buf_bytes(&attributes);
        status = add_event(request, &event, err);
    }
    sb_event_fields_free(&fields);
    sb_buf_free(&attributes);
    SB_TRY(status);

    /* The publish has them now, and the tiers limit how much may wait for them. */
    return sb_exchange_replace_body(request->exchange, &(struct sb_buf){0}, err);
}

/* On the connection's loop. The bookmark is the batch's key, so a batch that comes again because
 * its Ack was lost is not stored twice. */
static void store(void *arg)
{
    struct request *request = arg;
    const struct sb_input_context *context = request->context;
    struct sb_wef_message *message = &request->message;

    request->publish = sb_publish_new();
    request->publisher = sb_source_publisher(context->live, request->entity, &request->result);
    if (!request->publisher || add_events(request, &request->result) != SB_OK) {
        sb_loop_post(context->control, &request->task, end_batch, request);
        return;
    }
    request->position = (struct sb_source_position){request->entity->id, request->machine->stream,
                                                    sb_buf_bytes(&request->position_value)};

    const struct sb_publisher publisher = {
        .principal = request->publisher,
        .sender = request->http->peer,
        .priority = request->entity->source.priority,
        .idempotency_key =
            sb_buf_text(message->bookmark.len ? &message->bookmark : &message->message_id),
        .position = &request->position,
        .rejections = &request->rejections};
    sb_accept(context->bus, request->publish, &publisher,
              (struct sb_resolver){sb_live_resolve, context->live},
              (struct sb_done){request->http->loop, on_stored, request});
}

/* On the control loop */

static enum sb_status enumerate(struct request *request, struct sb_error *err)
{
    const char *host = request->host, *machine = request->sender.machine;

    /* The machine is told to deliver to the name by which it has come. */
    if (!host || strlen(host) > HOST_MAX || !sb_xml_can_carry(sb_bytes_of(host)))
        return sb_fail(err, SB_INVALID, "Enumerate needs a Host header of at most %d bytes",
                       HOST_MAX);
    SB_TRY(sb_wef_list_subscriptions(request->context, machine,
                                     (struct sb_wef_endpoint){host, request->sender.issuer},
                                     &request->subscriptions, err));
    if (request->subscriptions.len == 0)
        sb_listener_warn(request->listener->base, SB_LISTENER_BAD_SENDER,
                         "%s has signed in, but no wef source on this node admits it", machine);
    return SB_OK;
}

/* A machine that shuts down or gets a new version gives no reason. */
static void note_end(struct request *request, struct sb_running_source *source)
{
    struct sb_error why;

    if (request->message.detail.len == 0)
        return;
    sb_error_set(&why, SB_UNAVAILABLE, "%s has ended its subscription until its next refresh: %s",
                 request->sender.machine, sb_buf_text(&request->message.detail));
    sb_source_set_error(source, why.text);
    sb_listener_warn(request->listener->base, SB_LISTENER_DROPS, "%s", source->error);
}

static enum sb_status serve_subscription(struct request *request, struct sb_error *err)
{
    const char *machine = request->sender.machine;
    struct sb_running_source *source = NULL;
    enum sb_status status = sb_wef_source_find(
        request->context, sb_wef_source_of_path(request->http->path), machine, &source, err);

    if (status == SB_FORBIDDEN)
        source->refused++;
    SB_TRY(status);
    switch (request->message.action) {
    case SB_WEF_EVENTS:
        request->source = source;
        request->entity = sb_entity_ref(source->entity);
        return sb_wef_source_begin_batch(source, machine, sb_buf_text(&request->message.bookmark),
                                         &request->machine, &request->position_value, err);
    case SB_WEF_HEARTBEAT:
        sb_bus_heartbeat(request->context->bus, source->entity->source.path, machine,
                         request->http->peer);
        break;
    case SB_WEF_DROPPED_EVENTS:
        count_dropped_by_machine(request);
        sb_source_count(source, &request->counts);
        break;
    default:
        note_end(request, source);
    }
    return SB_OK;
}

static void serve(void *arg)
{
    struct request *request = arg;
    struct sb_error *result = &request->result;

    result->status = request->message.action == SB_WEF_ENUMERATE
                         ? enumerate(request, result)
                         : serve_subscription(request, result);
    sb_loop_post(request->http->loop, &request->task, request->machine ? store : answer, request);
}

/* The events then take the body's place, so that a request that waits holds them only once. */
static enum sb_status read_message(struct request *request, struct sb_error *err)
{
    SB_TRY(sb_wef_message_read(request->http->body, &request->message, err));
    return sb_exchange_replace_body(request->exchange, &request->message.events, err);
}

void sb_wef_handle(void *listener, struct sb_exchange *exchange)
{
    struct sb_wef_sender sender = {0};

    if (!sb_wef_receive(listener, exchange, &sender))
        return;

    struct request *request = SB_NEW(struct request);
    request->listener = listener;
    request->context = request->listener->base->context;
    request->exchange = exchange;
    request->http = sb_exchange_request(exchange);
    request->sender = sender;
    request->host = sb_exchange_header(exchange, "Host");
    if (read_message(request, &request->result) != SB_OK || request->message.action == SB_WEF_END)
        answer(request);
    else
        sb_loop_post(request->context->control, &request->task, serve, request);
}
