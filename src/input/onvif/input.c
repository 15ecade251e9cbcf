/* input.c - the input for ONVIF cameras and other WS-Notification producers.
 *
 * It sends the requests that a session (session.h) asks for, and stores the messages in the
 * answers. What has been pulled is held until it is stored, and nothing more is pulled meanwhile. A
 * producer keeps no copy, so a crash in between loses that one answer.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/audit.h"
#include "base/log.h"
#include "base/text.h"
#include "input/onvif/push.h"
#include "input/onvif/session.h"
#include "input/onvif/session_file.h"
#include "net/url.h"

#define STOP_TIMEOUT (2 * SB_SECOND) /* For each answer, once the source is stopping. */
#define STORE_RETRY SB_SECOND

enum { REPLY_SECONDS = 20 };

/* The client of one source's producer. */
struct client {
    struct sb_running_source *source;
    struct sb_producer producer; /* As it was when the session began. */
    struct sb_buf callback, host;
    struct sb_pinning pinning;
    struct sb_session session;
    struct sb_session_file file;

    /* It is always doing one of these three, until it has stopped. */
    enum { WAITING, REQUESTING, STORING } activity;
    struct sb_timer *timer;
    struct sb_http_client *http;
    struct sb_session_request request;
    char peer[SB_NAME_MAX];

    struct sb_messages pending; /* Of one answer. */
    int64_t delay_after;        /* Once all are stored. */
    struct sb_publish *publish;
    const struct sb_entity *publisher;
    bool blocked; /* The last attempt to store failed. */

    bool stopping, drains, interrupted, given_up;
    struct sb_timer *stop_timer;
    struct sb_done when_stopped;
};

static const char *status(const struct sb_running_source *source)
{
    const struct client *client = source->state;

    if (client->blocked)
        return "blocked";
    if (client->session.failures)
        return "retrying";
    return sb_session_is_subscribed(&client->session) ? "healthy" : "connecting";
}

static void wait_for(struct client *client, int64_t delay)
{
    client->activity = WAITING;
    sb_timer_set(client->timer, client->stopping ? 0 : delay);
    if (!client->stopping)
        sb_source_report_state(client->source);
}

/* Storing */

static void audit_refusal(const struct client *client, struct sb_error why)
{
    sb_error_wrap(&why, "source \"%s\"", client->source->entity->name);
    sb_audit_refusal(&(struct sb_audit_action){.who = client->source->entity->source.publisher,
                                               .address = client->peer,
                                               .action = "publish"},
                     &why);
}

static void end_storing(struct client *client, const struct sb_error *result)
{
    struct sb_messages *pending = &client->pending;
    bool settled = sb_messages_take_result(pending, result);

    sb_publish_free(client->publish);
    sb_entity_unref(client->publisher);
    if (result->status == SB_FORBIDDEN)
        audit_refusal(client, *result);
    client->blocked = !settled && !client->stopping;
    if (client->blocked) {
        sb_source_set_error(client->source, result->text);
        wait_for(client, STORE_RETRY);
        return;
    }
    if (!settled) {
        sb_messages_drop(pending, result);
        sb_session_end(&client->session, false);
    }
    sb_source_count(client->source, &pending->counts);
    pending->counts = (struct sb_source_counts){0};
    if (!sb_messages_remain(pending))
        sb_messages_free(pending);
    wait_for(client, pending->count ? 0 : client->delay_after);
}

static void on_stored(void *arg)
{
    struct client *client = arg;
    struct sb_error result = {0};
    enum sb_tier_kind tier;

    sb_publish_result(client->publish, &tier, &result);
    end_storing(client, &result);
}

static void store(struct client *client)
{
    const struct sb_input_context *context = client->source->context;
    const struct sb_source *source = &client->source->entity->source;
    struct sb_error err = {0};

    client->activity = STORING;
    client->publish = sb_messages_publish(&client->pending, source->path, &err);
    client->publisher = sb_source_publisher(context->live, client->source->entity, &err);
    if (!client->publisher || sb_publish_count(client->publish) == 0) {
        end_storing(client, &err);
        return;
    }
    sb_accept(context->bus, client->publish,
              &(struct sb_publisher){.principal = client->publisher,
                                     .sender = client->peer,
                                     .priority = source->priority},
              (struct sb_resolver){sb_live_resolve, context->live},
              (struct sb_done){context->control, on_stored, client});
}

/* Requests */

static void on_reply(void *arg, const struct sb_reply *reply)
{
    struct client *client = arg;
    unsigned failures = client->session.failures;
    struct sb_producer_reply parsed = {0};

    sb_timer_cancel(client->stop_timer);
    client->delay_after = sb_session_take_reply(&client->session, reply, &parsed);
    sb_session_request_free(&client->request);
    if (!client->stopping)
        sb_session_file_update(&client->file, &client->session);
    if (client->session.failures > failures)
        sb_source_set_error(client->source, client->session.error);
    if (parsed.messages.count && !client->pending.count) {
        sb_text_copy(client->peer, sizeof client->peer, sb_bytes_of(reply->peer));
        client->pending = parsed.messages;
        parsed.messages = (struct sb_messages){0};
    }
    sb_producer_reply_free(&parsed);
    if (client->pending.count)
        store(client);
    else
        wait_for(client, client->delay_after);
}

static void send_request(struct client *client)
{
    const struct sb_producer *producer = &client->producer;
    struct sb_session_request *request = &client->request;
    const char *ca = producer->texts[SB_PRODUCER_CA];

    client->activity = REQUESTING;
    sb_session_make_request(&client->session, request);
    if (client->stopping)
        sb_timer_set(client->stop_timer, STOP_TIMEOUT);

    const char *username = request->http_digest ? producer->texts[SB_PRODUCER_USERNAME] : NULL;
    sb_http_client_send(
        client->http,
        &(struct sb_post){.url = sb_buf_text(&request->url),
                          .headers = sb_buf_bytes(&request->headers),
                          .body = sb_buf_bytes(&request->body),
                          .done = on_reply,
                          .arg = client,
                          .dial = {.ca = ca, .pinning = ca ? &client->pinning : NULL},
                          .reply_max = SB_SOURCE_ANSWER_MAX,
                          .wait = request->wait,
                          .limit = request->wait + REPLY_SECONDS,
                          .once = true, /* A token that is sent twice is refused. */
                          .wants_details = true,
                          .username = username,
                          .password =
                              username ? sb_producer_text(producer, SB_PRODUCER_PASSWORD) : NULL});
}

/* Starting and stopping */

static void free_client(struct client *client)
{
    if (client->drains && client->session.last_pull_had_messages &&
        !client->session.keeps_subscription)
        sb_log(SB_WARNING,
               "source \"%s\" stopped while its producer still had messages; any that were left "
               "there are lost",
               client->source->entity->name);
    sb_done_call(client->when_stopped);
    sb_http_client_free(client->http);
    sb_timer_free(client->timer);
    sb_timer_free(client->stop_timer);
    sb_session_free(&client->session);
    sb_buf_free(&client->callback);
    sb_buf_free(&client->host);
    sb_messages_free(&client->pending);
    sb_producer_free(&client->producer);
    free(client);
}

static void take_next_step(void *arg)
{
    struct client *client = arg;

    if (client->stopping && !client->session.ending)
        sb_session_end(&client->session, client->drains);
    if (client->pending.count && (client->stopping || !sb_session_must_renew(&client->session)))
        store(client);
    else if (client->given_up || client->session.step == SB_SESSION_OVER)
        free_client(client);
    else
        send_request(client);
}

static void give_up(void *arg)
{
    struct client *client = arg;

    /* The producer is holding a pull, so it has no events. There is time to unsubscribe. */
    client->given_up = !client->request.wait || client->interrupted;
    client->interrupted = true;
    sb_http_client_abort(client->http, "the source is stopping");
}

static void start(struct sb_running_source *source)
{
    const struct sb_input_context *context = source->context;
    struct client *client = source->state = SB_NEW(struct client);
    const struct sb_producer *producer = &source->entity->source.producer;
    const char *base = producer->texts[SB_PRODUCER_CALLBACK] ? producer->texts[SB_PRODUCER_CALLBACK]
                                                             : context->url;

    client->source = source;
    client->timer = sb_timer_new(context->control, take_next_step, client);
    client->stop_timer = sb_timer_new(context->control, give_up, client);
    client->http = sb_http_client_new(context->control);
    sb_buf_printf(&client->callback, "%.*s" SB_SOURCE_PATH "%s",
                  (int)strlen(base) - (base[strlen(base) - 1] == '/'), base,
                  sb_producer_text(producer, SB_PRODUCER_TOKEN));
    client->producer = sb_producer_copy(producer);
    sb_url_host(producer->texts[SB_PRODUCER_URL], &client->host);
    client->pinning = (struct sb_pinning){.certificates = client->producer.texts[SB_PRODUCER_CA],
                                          .host = sb_buf_text(&client->host)};
    client->session = (struct sb_session){.producer = &client->producer,
                                          .callback = sb_buf_text(&client->callback),
                                          .clock = &sb_system_clock,
                                          .random = &sb_system_random};
    sb_session_begin(&client->session);
    sb_session_file_open(&client->file, context->data, source->entity->id, &client->session);
    sb_timer_set(client->timer, 0);
}

static bool reload(struct sb_running_source *source, const struct sb_entity *previous)
{
    struct client *client = source->state;

    /* Whoever has corrected the password at the camera need not wait for the back-off. */
    if (client->session.password_refusals && client->activity == WAITING &&
        source->entity->stamp.counter != previous->stamp.counter)
        wait_for(client, 0);
    return sb_producer_equals(&client->producer, &source->entity->source.producer);
}

/* How long a source that is stopping waits for the answer to the request that is under way. */
static int64_t time_for_answer(const struct client *client)
{
    const struct sb_session *session = &client->session;

    if (!client->request.wait)
        return STOP_TIMEOUT;

    /* A camera may not notice that a pull was abandoned, and would send it the next events. */
    if (session->keeps_subscription)
        return SB_MAX(session->requested_at + client->request.wait * SB_SECOND - sb_steady_time(),
                      0) +
               STOP_TIMEOUT;
    return client->drains && session->last_pull_had_messages ? STOP_TIMEOUT / 2 : 0;
}

/* After storing, it unsubscribes, or gives up on that after a moment. A node that stops leaves a
 * camera's pull point in place, so that events wait there until it starts again. */
static void stop(struct sb_running_source *source, bool drain, struct sb_done done)
{
    struct client *client = source->state;

    sb_session_file_close(&client->file,
                          source->may_resume && sb_session_keep_subscription(&client->session));
    client->stopping = true;
    client->drains = drain;
    client->when_stopped = done;
    if (client->activity == REQUESTING)
        sb_timer_set(client->stop_timer, time_for_answer(client));
    else if (client->activity == WAITING)
        wait_for(client, 0);
}

static const struct sb_input_scheme schemes[] = {{"http"}, {"https"}, {0}};

static const struct sb_source_ops ops = {.check = sb_url_check_anonymous,
                                         .start = start,
                                         .reload = reload,
                                         .status = status,
                                         .stop = stop,
                                         .salvage = sb_push_store};

const struct sb_input_descriptor sb_onvif_input = {
    .name = "onvif", .schemes = schemes, .source = &ops};
