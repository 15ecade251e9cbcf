/* parent_request.c - one request to the parent, and what its failure means. */
#include <stdlib.h>

#include "tree/state.h"

#define RESPONSE_MAX (64 * SB_MIB)

struct request {
    struct sb_tree *tree;
    struct sb_asking asking;
    struct sb_buf body;
};

static enum sb_status explain(const struct sb_reply *reply, struct sb_bytes body,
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
    struct sb_codec *codec = sb_codec_new();
    struct sb_envelope envelope = {0};
    struct sb_buf element = {0};
    struct sb_error err = {0};
    struct sb_bytes body = reply->body;
    void *response = NULL;

    while (body.len && body.data[0] == ' ') /* Heartbeats. */
        body = (struct sb_bytes){body.data + 1, body.len - 1};
    if (request->asking.expects_heartbeats && (body.len < reply->body.len || reply->went_silent))
        sb_parent_note_heartbeats(request->tree, body.len < reply->body.len);
    if (reply->went_silent)
        sb_parent_reconnect(request->tree);
    if (reply->status != 200 || !reply->whole ||
        sb_envelope_read(body, NULL, &envelope, &element, &err) != SB_OK ||
        sb_codec_decode(codec, &request->asking.operation->response, sb_buf_bytes(&element),
                        &response, &err) != SB_OK) {
        response = NULL;
        explain(reply, body, &err);
    }
    request->asking.done(request->asking.arg, response, &err);
    sb_codec_free(codec);
    sb_buf_free(&element);
    sb_buf_free(&request->body);
    free(request);
}

void sb_parent_ask(struct sb_tree *tree, struct sb_codec *codec, const void *message,
                   struct sb_asking asking)
{
    struct sb_parent *parent = tree->parent;
    struct request *request = SB_NEW(struct request);

    SB_ASSERT(!tree->stopped);
    request->tree = tree;
    request->asking = asking;
    sb_envelope_begin(&request->body, SB_SOAP11);
    sb_codec_encode(codec, &asking.operation->request, message, &request->body);
    sb_envelope_end(&request->body);
    sb_http_client_send(parent->http_client,
                        &(struct sb_post){.url = sb_buf_text(&parent->url),
                                          .headers = sb_buf_bytes(&parent->headers),
                                          .body = sb_buf_bytes(&request->body),
                                          .done = on_response,
                                          .arg = request,
                                          .dial = parent->dial,
                                          .reply_max = RESPONSE_MAX,
                                          .wait = asking.expects_heartbeats ? 0 : asking.wait,
                                          .silence_seconds = asking.once ? 0 : SB_SILENCE_SECONDS,
                                          .limit = asking.limit,
                                          .once = asking.once});
}
