#include "input/onvif/sources.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "input/http/http.h"
#include "input/onvif/push.h"
#include "input/onvif/runner.h"
#include "routing/access/token.h"
#include "routing/model/capability.h"

struct sb_sources {
    struct sb_runner_setup setup;
    const char *node;
    struct sb_map runners; /* By id. */
    size_t ending;
    bool started, stopped;
    struct sb_done when_stopped;
};

struct sb_sources *sb_sources_new(struct sb_loop *loop, const struct sb_http_input *ingest,
                                  const char *node, const char *url)
{
    struct sb_sources *sources = SB_NEW(struct sb_sources);

    *sources = (struct sb_sources){.setup = {loop, ingest, url}, .node = node};
    return sources;
}

void sb_sources_free(struct sb_sources *sources)
{
    if (sources)
        sb_map_free(&sources->runners);
    free(sources);
}

/* To the root, a home that is no other node's is its own, under an earlier name. */
static bool is_here(const struct sb_sources *sources, const struct sb_entity *entity)
{
    struct sb_live *live = sources->setup.ingest->live;

    if (entity->kind != SB_SOURCE || entity->deleted || entity->partial)
        return false;
    if (!sb_live_is_root(live))
        return strcmp(entity->source.home, sources->node) == 0;

    const struct sb_entity *other =
        sb_table_find(sb_live_table(live), SB_NODE, entity->source.home);
    sb_entity_unref(other);
    return !other;
}

static void on_ended(void *arg)
{
    struct sb_sources *sources = arg;

    if (--sources->ending == 0 && sources->stopped)
        sb_done_call(sources->when_stopped);
}

static void end(struct sb_sources *sources, struct sb_runner *runner, bool drain)
{
    sources->ending++;
    sb_runner_end(runner, drain, (struct sb_done){sources->setup.loop, on_ended, sources});
}

void sb_sources_note(struct sb_sources *sources, const struct sb_entities *changed)
{
    for (size_t i = 0; i < changed->count && sources->started && !sources->stopped; i++) {
        const struct sb_entity *entity = changed->items[i];
        struct sb_runner *old = sb_map_get(&sources->runners, &entity->id, sizeof entity->id);
        struct sb_error unsupported;
        bool here = is_here(sources, entity) &&
                    sb_entity_need_support(entity, SB_AT_HOME, &unsupported) == SB_OK;

        if (old && here && sb_runner_update(old, entity))
            continue;
        if (old)
            end(sources, sb_map_remove(&sources->runners, &entity->id, sizeof entity->id),
                !entity->deleted);
        if (here)
            sb_map_put(&sources->runners, &entity->id, sizeof entity->id,
                       sb_runner_new(&sources->setup, entity));
    }
}

void sb_sources_start(struct sb_sources *sources)
{
    struct sb_entities all = sb_table_list(sb_live_table(sources->setup.ingest->live), SB_SOURCE);

    sources->started = true;
    sb_sources_note(sources, &all);
    sb_entities_free(&all);
}

void sb_sources_stop(struct sb_sources *sources, struct sb_done done)
{
    sources->stopped = true;
    sources->when_stopped = done;
    SB_MAP_EACH (entry, &sources->runners)
        end(sources, sb_map_value(entry), true);
    sb_map_free(&sources->runners);
    if (sources->ending == 0)
        sb_done_call(done);
}

void sb_sources_visit(const struct sb_sources *sources, sb_input_status_visitor *visit, void *arg)
{
    SB_MAP_EACH (entry, &sources->runners) {
        struct sb_input_status inlet = sb_runner_status(sb_map_value(entry));

        visit(arg, &inlet);
    }
}

/* A request to a source's own URL, which is counted on the control loop. */
struct visit {
    struct sb_task task;
    struct sb_sources *sources;
    uint64_t source;
    struct sb_message_counts counts;
    struct sb_error result;
};

static void count(void *arg)
{
    struct visit *visit = arg;
    struct sb_runner *runner =
        sb_map_get(&visit->sources->runners, &visit->source, sizeof visit->source);

    if (runner)
        sb_runner_count(runner, &visit->counts, &visit->result);
    free(visit);
}

static void on_counted(void *arg, const struct sb_message_counts *counts,
                       const struct sb_error *result)
{
    struct visit *visit = arg;

    visit->counts = *counts;
    visit->result = *result;
    sb_loop_post(visit->sources->setup.loop, &visit->task, count, visit);
}

static void on_answered(void *arg, size_t accepted, const struct sb_error *result)
{
    on_counted(arg, &(struct sb_message_counts){.accepted = accepted}, result);
}

static bool store_each_message(void *arg, struct sb_exchange *exchange,
                               const struct sb_publisher *publisher, const char *path)
{
    struct visit *visit = arg;

    return sb_push_store(visit->sources->setup.ingest, exchange, publisher, path, on_counted,
                         visit);
}

static void publish(struct sb_sources *sources, struct sb_exchange *exchange,
                    const struct sb_entity *source, const char *below)
{
    const struct sb_http_input *ingest = sources->setup.ingest;
    struct visit *visit = SB_NEW(struct visit);
    struct sb_buf path = {0};
    struct sb_error err;
    const struct sb_entity *principal = sb_source_publisher(ingest->live, source, &err);

    *visit = (struct visit){.sources = sources, .source = source->id};
    sb_buf_printf(&path, "%s%s", source->source.path, below);
    if (principal) {
        bool has_producer = source->source.producer.texts[SB_PRODUCER_URL] != NULL;

        sb_http_input_publish_with(ingest, exchange,
                                   &(struct sb_pass){principal, sb_buf_text(&path),
                                                     source->source.priority, on_answered, visit,
                                                     has_producer ? store_each_message : NULL});
    } else {
        sb_signin_audit(&(struct sb_signin){.address = sb_exchange_request(exchange)->peer},
                        "publish", NULL, &err);
        on_answered(visit, 0, &err);
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
    }
    sb_buf_free(&path);
    sb_entity_unref(principal);
}

static void turn_away(const struct sb_sources *sources, struct sb_exchange *exchange)
{
    struct sb_signin signin = {.address = sb_exchange_request(exchange)->peer};

    sb_signin_fail(sources->setup.ingest->live, &signin, "the secret in the URL is not valid");
    sb_signin_audit(&signin, "publish", NULL, &signin.error);
    if (signin.throttled)
        sb_http_refuse(exchange, SB_NOT_SOAP, &signin.error);
    else
        sb_http_problem(exchange, 404, "not-found",
                        "this node has no such source; its URL may have been replaced");
}

void sb_sources_serve(struct sb_sources *sources, struct sb_exchange *exchange, const char *rest)
{
    struct sb_bytes secret = {rest, strcspn(rest, "/")};
    char token[SB_TOKEN_TEXT];

    sb_text_copy(token, sizeof token, secret);

    const struct sb_entity *source =
        sb_table_get(sb_live_table(sources->setup.ingest->live), sb_token_principal(token));
    struct sb_error unsupported;

    if (!source || !is_here(sources, source) || !sb_token_matches(source, token))
        turn_away(sources, exchange);
    else if (sb_entity_need_support(source, SB_AT_HOME, &unsupported) != SB_OK)
        sb_http_refuse(exchange, SB_NOT_SOAP, &unsupported);
    else
        publish(sources, exchange, source, rest + secret.len);
    sb_entity_unref(source);
}
