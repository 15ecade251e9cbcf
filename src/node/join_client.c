#include "node/join_client.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "wire/envelope.h"

/* A further one is needed whenever the node's entity changes between two. */
enum { REQUESTS_MAX = 5, REQUEST_SECONDS = 40 };

struct sb_join_attempt {
    struct sb_join_attempt_setup setup;
    struct sb_http_client *http;
    struct sb_join_request request;
    struct sb_buf url, headers, body;
    char *authorities;
    char token[SB_TOKEN_TEXT];
    unsigned requests;
    bool is_over;
};

static enum sb_status read_reply(const struct sb_reply *reply, struct sb_join_answer *answer,
                                 struct sb_error *err)
{
    struct sb_fault fault;

    if (reply->status == 0)
        return sb_fail(err, SB_UNAVAILABLE, "%s", reply->error);
    if (reply->status == 200)
        return sb_join_answer_read(reply->body, answer, err);
    if (sb_fault_read(reply->body, &fault) && fault.cause[0])
        return sb_fail(err, sb_cause_status(fault.cause), "%s", fault.reason);
    if (reply->status == 404 || reply->status == 405)
        return sb_fail(err, SB_UNSUPPORTED,
                       "the parent does not take join tokens; it may need an upgrade");
    return sb_fail(err, SB_NO_ANSWER, "it answered HTTP %u, and not as a Signalbox node would",
                   reply->status);
}

static void post(struct sb_join_attempt *attempt);

static void offer_token(struct sb_join_attempt *attempt, const struct sb_join_answer *answer)
{
    struct sb_join_request *request = &attempt->request;

    sb_token_make(answer->id, request->name, &sb_system_random, attempt->token);
    sb_token_hash(attempt->token, request->new_token);
    request->revision = answer->revision;
    post(attempt);
}

static void on_reply(void *arg, const struct sb_reply *reply)
{
    struct sb_join_attempt *attempt = arg;
    struct sb_join_answer answer = {0};
    struct sb_join_outcome outcome = {.token = attempt->token};

    if (attempt->is_over)
        return;
    if (read_reply(reply, &answer, &outcome.error) != SB_OK) {
        attempt->is_over = true;
    } else if (answer.is_renewed ? sb_token_principal(attempt->token) == answer.id
                                 : answer.is_token_valid && attempt->setup.only_if_refused) {
        outcome.answer = &answer;
        attempt->is_over = true;
    } else if (attempt->requests == REQUESTS_MAX) {
        sb_error_set(&outcome.error, SB_UNAVAILABLE, "the node's entry at the root keeps changing");
        attempt->is_over = true;
    } else {
        offer_token(attempt, &answer);
    }
    if (attempt->is_over)
        attempt->setup.done(attempt->setup.arg, &outcome);
    sb_join_answer_free(&answer);
}

static void post(struct sb_join_attempt *attempt)
{
    attempt->requests++;
    attempt->body.len = 0;
    sb_join_request_write(&attempt->body, &attempt->request, attempt->setup.key);
    sb_http_client_send(attempt->http, &(struct sb_post){.url = sb_buf_text(&attempt->url),
                                                         .headers = sb_buf_bytes(&attempt->headers),
                                                         .body = sb_buf_bytes(&attempt->body),
                                                         .done = on_reply,
                                                         .arg = attempt,
                                                         .dial = attempt->setup.dial,
                                                         .wait = REQUEST_SECONDS,
                                                         .limit = REQUEST_SECONDS});
}

struct sb_join_attempt *sb_join_attempt_start(const struct sb_join_attempt_setup *setup,
                                              struct sb_join_request request)
{
    struct sb_join_attempt *attempt = SB_NEW(struct sb_join_attempt);

    attempt->setup = *setup;
    attempt->request = request;
    attempt->http = sb_http_client_new(setup->loop);
    attempt->setup.dial.ca = attempt->authorities =
        setup->dial.ca ? sb_strdup(setup->dial.ca) : NULL;
    sb_buf_printf(&attempt->url, "%s" SB_JOIN_PATH, setup->url);
    sb_header_add(&attempt->headers, "Content-Type", "text/plain");
    post(attempt);
    return attempt;
}

void sb_join_attempt_free(struct sb_join_attempt *attempt)
{
    if (!attempt)
        return;
    attempt->is_over = true;
    sb_http_client_abort(attempt->http, "the node is stopping");
    sb_http_client_free(attempt->http);
    sb_strings_free(&attempt->request.hosts);
    sb_buf_free(&attempt->url);
    sb_buf_free(&attempt->headers);
    sb_buf_free(&attempt->body);
    free(attempt->authorities);
    free(attempt);
}
