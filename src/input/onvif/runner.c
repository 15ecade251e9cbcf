#include "input/onvif/runner.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/audit.h"
#include "base/log.h"
#include "base/notice.h"
#include "base/text.h"
#include "input/onvif/session.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"

#define END_PATIENCE (2 * SB_SECOND) /* For each answer, once the source is ending. */
#define STORE_RETRY SB_SECOND

enum { ANSWER_SECONDS = 20 };

struct sb_runner {
    const struct sb_runner_setup *setup;
    const struct sb_entity *source;
    struct sb_producer producer; /* As it was when the session began. */
    struct sb_buf callback, host;
    struct sb_pinning pinning;
    struct sb_session session;

    /* It is always doing one of these three, until it has ended. */
    enum { RESTING, ASKING, STORING } doing;
    struct sb_timer *timer;
    struct sb_http_client *http_client;
    struct sb_session_request request;
    char peer[SB_NAME_MAX];

    struct sb_messages held; /* Of one answer. */
    int64_t rest_after;      /* Once all are stored. */
    struct sb_publish *publish;
    const struct sb_entity *publisher;
    bool blocked; /* The last attempt to store it failed. */

    uint64_t accepted, dropped, refused;
    int64_t last_event;
    bool has_kept_text;
    char error[SB_SESSION_ERROR_TEXT];
    const char *told; /* The last state that was logged. */

    bool ending, drains, interrupted, given_up;
    struct sb_timer *end_timer;
    struct sb_done when_ended;
};

static bool has_producer(const struct sb_runner *runner)
{
    return runner->producer.texts[SB_PRODUCER_URL] != NULL;
}

static const char *state_of(const struct sb_runner *runner)
{
    if (runner->blocked)
        return "blocked";
    if (runner->session.failures)
        return "retrying";
    return !has_producer(runner) || sb_session_is_subscribed(&runner->session) ? "healthy"
                                                                               : "connecting";
}

static void set_error(struct sb_runner *runner, const char *text)
{
    sb_text_summary(runner->error, sizeof runner->error, sb_bytes_of(text));
}

static void tell(struct sb_runner *runner)
{
    const char *state = state_of(runner), *name = runner->source->name;
    bool healthy = strcmp(state, "healthy") == 0;
    char topic[SB_NAME_MAX + 1];

    if (runner->ending || strcmp(state, runner->told) == 0)
        return;
    runner->told = state;
    if (healthy)
        sb_log(SB_INFO, "source \"%s\" is taking events", name);
    else
        sb_log(SB_WARNING, "source \"%s\" is %s: %s", name, state, runner->error);
    sb_text_copy(topic, sizeof topic, sb_path_topic(runner->source->source.path));
    sb_notice_post(SB_STATUS_TOPIC, topic,
                   json_pack("{ss ss ss ss*}", "kind", "source", "name", name, "state", state,
                             "error", healthy ? NULL : runner->error));
}

static void add_counts(struct sb_runner *runner, const struct sb_message_counts *counts)
{
    const char *name = runner->source->name;

    runner->accepted += counts->accepted;
    if (counts->accepted)
        runner->last_event = sb_wall_time();
    if (counts->why_text.status != SB_OK) {
        struct sb_error why = counts->why_text;

        sb_error_wrap(&why, "a malformed message is kept as text");
        set_error(runner, why.text);
        if (!runner->has_kept_text)
            sb_log(SB_WARNING, "source \"%s\": %s", name, runner->error);
        runner->has_kept_text = true;
    }
    if (counts->dropped) {
        set_error(runner, counts->why_dropped.text);
        if (runner->dropped == 0)
            sb_log(SB_WARNING, "source \"%s\" is dropping events: %s", name, runner->error);
        runner->dropped += counts->dropped;
    }
}

static void rest(struct sb_runner *runner, int64_t delay)
{
    runner->doing = RESTING;
    sb_timer_set(runner->timer, runner->ending ? 0 : delay);
    tell(runner);
}

/* Storing */

const struct sb_entity *sb_source_publisher(struct sb_live *live, const struct sb_entity *source,
                                            struct sb_error *err)
{
    const struct sb_entity *principal =
        sb_table_find(sb_live_table(live), SB_PRINCIPAL, source->source.publisher);

    if (!principal)
        sb_error_set(err, SB_FORBIDDEN, "source \"%s\" publishes as \"%s\", who does not exist",
                     source->name, source->source.publisher);
    return principal;
}

static void audit_refusal(const struct sb_runner *runner, struct sb_error why)
{
    sb_error_wrap(&why, "source \"%s\"", runner->source->name);
    sb_audit_refusal(&(struct sb_audit_action){.who = runner->source->source.publisher,
                                               .address = runner->peer,
                                               .action = "publish"},
                     &why);
}

static void end_storing(struct sb_runner *runner, const struct sb_error *result)
{
    struct sb_messages *held = &runner->held;
    bool settled = sb_messages_settle(held, result);

    sb_publish_free(runner->publish);
    sb_entity_unref(runner->publisher);
    if (result->status == SB_FORBIDDEN)
        audit_refusal(runner, *result);
    runner->blocked = !settled && !runner->ending;
    if (runner->blocked) {
        set_error(runner, result->text);
        rest(runner, STORE_RETRY);
        return;
    }
    if (!settled) {
        sb_messages_drop(held, result);
        sb_session_end(&runner->session, false);
    }
    add_counts(runner, &held->counts);
    held->counts = (struct sb_message_counts){0};
    if (!sb_messages_remain(held))
        sb_messages_free(held);
    rest(runner, held->count ? 0 : runner->rest_after);
}

static void on_stored(void *arg)
{
    struct sb_runner *runner = arg;
    struct sb_error result = {0};
    enum sb_tier_kind tier;

    sb_publish_result(runner->publish, &tier, &result);
    end_storing(runner, &result);
}

static void store(struct sb_runner *runner)
{
    const struct sb_http_input *ingest = runner->setup->ingest;
    const struct sb_source *source = &runner->source->source;
    struct sb_error err = {0};

    runner->doing = STORING;
    runner->publish = sb_messages_publish(&runner->held, source->path, &err);
    runner->publisher = sb_source_publisher(ingest->live, runner->source, &err);
    if (!runner->publisher || sb_publish_count(runner->publish) == 0) {
        end_storing(runner, &err);
        return;
    }
    sb_accept(ingest->bus, runner->publish,
              &(struct sb_publisher){.principal = runner->publisher,
                                     .sender = runner->peer,
                                     .priority = source->priority},
              (struct sb_resolver){sb_live_resolve, ingest->live},
              (struct sb_done){runner->setup->loop, on_stored, runner});
}

/* Asking */

static void on_reply(void *arg, const struct sb_reply *reply)
{
    struct sb_runner *runner = arg;
    unsigned failures = runner->session.failures;
    struct sb_producer_reply said = {0};

    sb_timer_cancel(runner->end_timer);
    runner->rest_after = sb_session_hear(&runner->session, reply, &said);
    sb_session_request_free(&runner->request);
    if (runner->session.failures > failures)
        set_error(runner, runner->session.error);
    if (said.messages.count && !runner->held.count) {
        sb_text_copy(runner->peer, sizeof runner->peer, sb_bytes_of(reply->peer));
        runner->held = said.messages;
        said.messages = (struct sb_messages){0};
    }
    sb_producer_reply_free(&said);
    if (runner->held.count)
        store(runner);
    else
        rest(runner, runner->rest_after);
}

static void ask(struct sb_runner *runner)
{
    const struct sb_producer *producer = &runner->producer;
    struct sb_session_request *request = &runner->request;
    const char *ca = producer->texts[SB_PRODUCER_CA];

    runner->doing = ASKING;
    sb_session_ask(&runner->session, request);
    if (runner->ending)
        sb_timer_set(runner->end_timer, END_PATIENCE);

    const char *username = request->http_digest ? producer->texts[SB_PRODUCER_USERNAME] : NULL;
    sb_http_client_send(
        runner->http_client,
        &(struct sb_post){.url = sb_buf_text(&request->url),
                          .headers = sb_buf_bytes(&request->headers),
                          .body = sb_buf_bytes(&request->body),
                          .done = on_reply,
                          .arg = runner,
                          .dial = {.ca = ca, .pinning = ca ? &runner->pinning : NULL},
                          .reply_max = SB_SOURCE_ANSWER_MAX,
                          .wait = request->wait,
                          .limit = request->wait + ANSWER_SECONDS,
                          .once = true, /* A token that is sent twice is refused. */
                          .wants_details = true,
                          .username = username,
                          .password =
                              username ? sb_producer_text(producer, SB_PRODUCER_PASSWORD) : NULL});
}

/* Life */

static void free_runner(struct sb_runner *runner)
{
    sb_done_call(runner->when_ended);
    sb_http_client_free(runner->http_client);
    sb_timer_free(runner->timer);
    sb_timer_free(runner->end_timer);
    sb_session_free(&runner->session);
    sb_buf_free(&runner->callback);
    sb_buf_free(&runner->host);
    sb_messages_free(&runner->held);
    sb_producer_free(&runner->producer);
    sb_entity_unref(runner->source);
    free(runner);
}

static void go_on(void *arg)
{
    struct sb_runner *runner = arg;

    if (runner->ending && !runner->session.ending)
        sb_session_end(&runner->session, runner->drains);
    if (runner->held.count && (runner->ending || !sb_session_must_renew(&runner->session)))
        store(runner);
    else if (runner->given_up || runner->session.step == SB_SESSION_OVER)
        free_runner(runner);
    else
        ask(runner);
}

static void give_up(void *arg)
{
    struct sb_runner *runner = arg;

    /* The producer is holding a pull, so it has nothing to say. There is time to unsubscribe. */
    runner->given_up = !runner->request.wait || runner->interrupted;
    runner->interrupted = true;
    sb_http_client_abort(runner->http_client, "the source is stopping");
}

struct sb_runner *sb_runner_new(const struct sb_runner_setup *setup, const struct sb_entity *source)
{
    struct sb_runner *runner = SB_NEW(struct sb_runner);
    const struct sb_producer *producer = &source->source.producer;
    const char *base =
        producer->texts[SB_PRODUCER_CALLBACK] ? producer->texts[SB_PRODUCER_CALLBACK] : setup->url;

    runner->setup = setup;
    runner->source = sb_entity_ref(source);
    runner->timer = sb_timer_new(setup->loop, go_on, runner);
    runner->end_timer = sb_timer_new(setup->loop, give_up, runner);
    runner->http_client = sb_http_client_new(setup->loop);
    sb_buf_printf(&runner->callback, "%.*s" SB_SOURCE_PATH "%s",
                  (int)strlen(base) - (base[strlen(base) - 1] == '/'), base,
                  sb_producer_text(producer, SB_PRODUCER_TOKEN));
    runner->producer = sb_producer_copy(producer);
    sb_endpoint_host(producer->texts[SB_PRODUCER_URL], &runner->host);
    runner->pinning = (struct sb_pinning){.certificates = runner->producer.texts[SB_PRODUCER_CA],
                                          .host = sb_buf_text(&runner->host)};
    runner->session = (struct sb_session){.producer = &runner->producer,
                                          .callback = sb_buf_text(&runner->callback),
                                          .clock = &sb_system_clock,
                                          .random = &sb_system_random};
    sb_session_begin(&runner->session);
    runner->told = state_of(runner);
    if (has_producer(runner))
        rest(runner, 0);
    return runner;
}

bool sb_runner_update(struct sb_runner *runner, const struct sb_entity *source)
{
    /* Whoever has put the password right at the camera need not wait. */
    if (runner->session.password_refusals && runner->doing == RESTING &&
        source->stamp.counter != runner->source->stamp.counter)
        rest(runner, 0);
    sb_entity_unref(runner->source);
    runner->source = sb_entity_ref(source);
    return sb_producer_equals(&runner->producer, &source->source.producer);
}

void sb_runner_count(struct sb_runner *runner, const struct sb_message_counts *counts,
                     const struct sb_error *result)
{
    add_counts(runner, counts);
    if (result->status == SB_OK)
        return;
    runner->refused++;
    set_error(runner, result->text);
}

struct sb_input_status sb_runner_status(const struct sb_runner *runner)
{
    return (struct sb_input_status){.kind = "source",
                                    .name = runner->source->name,
                                    .path = runner->source->source.path,
                                    .state = state_of(runner),
                                    .error = runner->error,
                                    .accepted = runner->accepted,
                                    .dropped = runner->dropped,
                                    .refused = runner->refused,
                                    .last_event = runner->last_event};
}

void sb_runner_end(struct sb_runner *runner, bool drain, struct sb_done done)
{
    int64_t for_pull = drain && runner->session.flowing ? END_PATIENCE / 2 : 0;

    runner->ending = true;
    runner->drains = drain;
    runner->when_ended = done;
    if (runner->doing == ASKING)
        sb_timer_set(runner->end_timer, runner->request.wait ? for_pull : END_PATIENCE);
    else if (runner->doing == RESTING)
        rest(runner, 0);
}
