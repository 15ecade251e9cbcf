#include "tree/parent_client.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "tree/protocol.h"
#include "wire/envelope.h"

#define RESPONSE_MAX (64 * SB_MIB)

enum { HEARTBEAT_LIMIT_SECONDS = SB_LOST_SECONDS - SB_CHILD_HEARTBEAT_SECONDS - 2 };

struct sb_parent_client {
    struct sb_parent_client_setup setup;
    struct sb_http_client *http;
    struct sb_buf url;
    bool stopped;
};

struct request {
    const struct sb_parent_client *client;
    struct sb_parent_call call;
    struct sb_buf body;
};

static enum sb_status describe_failure(const struct sb_reply *reply, struct sb_bytes body,
                                       struct sb_error *err)
{
    struct sb_fault fault;

    if (reply->status == 0 || (reply->status == 200 && !reply->whole))
        return sb_fail(err, reply->sent ? SB_NO_ANSWER : SB_UNAVAILABLE, "%s", reply->error);
    if (sb_fault_read(body, &fault) && fault.cause[0])
        return sb_fail(err, sb_cause_status(fault.cause), "%s", fault.reason);
    return sb_fail(err, SB_NO_ANSWER, "it answered HTTP %u, and not as a Signalbox node would",
                   reply->status);
}

static void on_response(void *arg, const struct sb_reply *reply)
{
    struct request *request = arg;
    const struct sb_parent_client_setup *setup = &request->client->setup;
    struct sb_codec *codec = sb_codec_new();
    struct sb_envelope envelope = {0};
    struct sb_buf element = {0};
    struct sb_error err = {0};
    struct sb_bytes body = reply->body;
    void *response = NULL;

    while (body.len && body.data[0] == ' ') /* Heartbeats. */
        body = (struct sb_bytes){body.data + 1, body.len - 1};
    if (request->call.expects_heartbeats && (body.len < reply->body.len || reply->went_silent))
        setup->on_heartbeats(setup->arg, body.len < reply->body.len);
    if (reply->went_silent && setup->on_silence)
        setup->on_silence(setup->arg);
    if (reply->status != 200 || !reply->whole ||
        sb_envelope_read(body, NULL, &envelope, &element, &err) != SB_OK ||
        sb_codec_decode(codec, &request->call.operation->response, sb_buf_bytes(&element),
                        &response, &err) != SB_OK) {
        response = NULL;
        describe_failure(reply, body, &err);
    }
    request->call.done(request->call.arg, response, &err);
    sb_codec_free(codec);
    sb_buf_free(&element);
    sb_buf_free(&request->body);
    free(request);
}

void sb_parent_client_send(struct sb_parent_client *client, struct sb_codec *codec,
                           const void *message, struct sb_parent_call call)
{
    struct request *request = SB_NEW(struct request);
    struct sb_buf headers = {0};

    SB_ASSERT(!client->stopped);
    request->client = client;
    request->call = call;
    sb_envelope_begin(&request->body, SB_SOAP11);
    sb_codec_encode(codec, &call.operation->request, message, &request->body);
    sb_envelope_end(&request->body);
    sb_header_add(&headers, "Content-Type", "text/xml");
    sb_buf_printf(&headers, "Authorization: Bearer %s%c", client->setup.token, '\0');
    sb_http_client_send(client->http,
                        &(struct sb_post){.url = sb_buf_text(&client->url),
                                          .headers = sb_buf_bytes(&headers),
                                          .body = sb_buf_bytes(&request->body),
                                          .done = on_response,
                                          .arg = request,
                                          .dial = *client->setup.dial,
                                          .reply_max = RESPONSE_MAX,
                                          .wait = call.expects_heartbeats ? 0 : call.wait,
                                          .silence_seconds = call.once ? 0 : SB_SILENCE_SECONDS,
                                          .limit = call.limit,
                                          .once = call.once});
    sb_buf_free(&headers);
}

static void on_heartbeat_answer(void *arg, const struct sb_reply *reply)
{
    const struct sb_parent_client *client = arg;

    if (reply->status != 204 && !client->stopped)
        client->setup.on_heartbeat_lost(client->setup.arg);
}

/* A header with no value is left out. The time limit lets a poll still arrive before the parent
 * gives up. */
void sb_parent_client_send_heartbeat(struct sb_parent_client *client)
{
    struct sb_buf url = {0}, headers = {0};

    sb_buf_printf(&url, "%s/alive", sb_buf_text(&client->url));
    sb_buf_printf(&headers, "Authorization: Bearer %s%cAccept:%cUser-Agent:%c", client->setup.token,
                  '\0', '\0', '\0');
    sb_http_client_send(client->http, &(struct sb_post){.url = sb_buf_text(&url),
                                                        .headers = sb_buf_bytes(&headers),
                                                        .done = on_heartbeat_answer,
                                                        .arg = client,
                                                        .dial = *client->setup.dial,
                                                        .limit = HEARTBEAT_LIMIT_SECONDS,
                                                        .get = true});
    sb_buf_free(&url);
    sb_buf_free(&headers);
}

const char *sb_parent_client_url(struct sb_parent_client *client)
{
    return sb_buf_text(&client->url);
}

void sb_parent_client_reconnect(struct sb_parent_client *client)
{
    sb_http_client_distrust_connections(client->http);
}

struct sb_http_client *sb_parent_client_set_url(struct sb_parent_client *client, const char *url)
{
    struct sb_http_client *previous = client->http;

    client->http = sb_http_client_new(client->setup.loop);
    client->url.len = 0;
    sb_buf_printf(&client->url, "%s" SB_ROUTING_PATH, url);
    return previous;
}

struct sb_parent_client *sb_parent_client_new(const struct sb_parent_client_setup *setup)
{
    struct sb_parent_client *client = SB_NEW(struct sb_parent_client);

    client->setup = *setup;
    sb_parent_client_set_url(client, setup->url);
    return client;
}

void sb_parent_client_stop(struct sb_parent_client *client, const char *why)
{
    client->stopped = true;
    sb_http_client_abort(client->http, why);
}

bool sb_parent_client_is_stopped(const struct sb_parent_client *client)
{
    return client->stopped;
}

void sb_parent_client_free(struct sb_parent_client *client)
{
    sb_http_client_free(client->http);
    sb_buf_free(&client->url);
    free(client);
}
