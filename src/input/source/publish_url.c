/* publish_url.c - the input for a source's own URL, /in/SECRET, where the secret is the credential.
 *
 * Every source has such a URL. A source with no producer has nothing else, so this is its input.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "input/source/sources.h"
#include "routing/access/token.h"
#include "routing/model/capability.h"

/* The outcome of a request, which is counted on the control loop. */
struct outcome {
    struct sb_task task;
    const struct sb_input_context *context;
    const struct sb_source_ops *ops;
    uint64_t source_id;
    struct sb_source_counts counts;
    struct sb_error result;
};

static void count_outcome(void *arg)
{
    struct outcome *outcome = arg;
    struct sb_running_source *source =
        sb_sources_find(outcome->context->sources, outcome->source_id);

    if (source)
        sb_source_count(source, &outcome->counts);
    if (source && outcome->result.status != SB_OK) {
        source->refused++;
        sb_source_set_error(source, outcome->result.text);
    }
    free(outcome);
}

static void post_outcome(void *arg, const struct sb_source_counts *counts,
                         const struct sb_error *result)
{
    struct outcome *outcome = arg;

    outcome->counts = *counts;
    outcome->result = *result;
    sb_loop_post(outcome->context->control, &outcome->task, count_outcome, outcome);
}

static void on_answered(void *outcome, size_t accepted, const struct sb_error *result)
{
    post_outcome(outcome, &(struct sb_source_counts){.accepted = accepted}, result);
}

static bool salvage(void *arg, const struct sb_http_publish *request)
{
    struct outcome *outcome = arg;

    return outcome->ops && outcome->ops->salvage &&
           outcome->ops->salvage(request, post_outcome, outcome);
}

static void publish(const struct sb_input_context *context, struct sb_exchange *exchange,
                    const struct sb_entity *source, const char *subpath)
{
    struct outcome *outcome = SB_NEW(struct outcome);
    struct sb_buf path = {0};
    struct sb_error err;
    const struct sb_entity *principal = sb_source_publisher(context->live, source, &err);

    outcome->context = context;
    outcome->ops = sb_source_ops_for(source->source.producer.texts[SB_PRODUCER_URL]);
    outcome->source_id = source->id;
    sb_buf_printf(&path, "%s%s", source->source.path, subpath);
    if (principal) {
        sb_http_publish(context, exchange,
                        &(struct sb_http_publish_setup){.path = sb_buf_text(&path),
                                                        .principal = principal,
                                                        .priority = source->source.priority,
                                                        .done = on_answered,
                                                        .salvage = salvage,
                                                        .arg = outcome});
    } else {
        sb_signin_audit(&(struct sb_signin){.address = sb_exchange_request(exchange)->peer},
                        "publish", NULL, &err);
        on_answered(outcome, 0, &err);
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
    }
    sb_buf_free(&path);
    sb_entity_unref(principal);
}

static void refuse_secret(const struct sb_input_context *context, struct sb_exchange *exchange)
{
    struct sb_signin signin = {.address = sb_exchange_request(exchange)->peer};

    sb_signin_fail(context->live, &signin, "the secret in the URL is not valid");
    sb_signin_audit(&signin, "publish", NULL, &signin.error);
    if (signin.throttled)
        sb_http_refuse(exchange, SB_NOT_SOAP, &signin.error);
    else
        sb_http_problem(exchange, 404, "not-found",
                        "this node has no such source; its URL may have been replaced");
}

static void serve(const struct sb_input_context *context, struct sb_exchange *exchange,
                  const char *rest)
{
    struct sb_bytes secret = {rest, strcspn(rest, "/")};
    char token[SB_TOKEN_TEXT];

    sb_text_copy(token, sizeof token, secret);

    const struct sb_entity *source =
        sb_table_get(sb_live_table(context->live), sb_token_principal(token));
    struct sb_error unsupported;

    if (!source || !sb_source_is_here(context, source) || !sb_token_matches(source, token))
        refuse_secret(context, exchange);
    else if (sb_entity_need_support(source, SB_AT_HOME, &unsupported) != SB_OK)
        sb_http_refuse(exchange, SB_NOT_SOAP, &unsupported);
    else
        publish(context, exchange, source, rest + secret.len);
    sb_entity_unref(source);
}

static const struct sb_input_route routes[] = {{"POST", "/in/*", serve}, {0}};
static const struct sb_source_ops nothing_to_run;

const struct sb_input_descriptor sb_publish_url_input = {
    .name = "publish-url", .source = &nothing_to_run, .routes = routes};
