#include "input/onvif/push.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "input/onvif/messages.h"

struct push {
    const struct sb_input_context *context;
    struct sb_exchange *exchange;
    struct sb_publisher publisher;
    char *path;
    struct sb_messages messages;
    struct sb_publish *publish;
    sb_source_salvaged *done;
    void *arg;
};

static void answer(struct push *push, const struct sb_error *result)
{
    char count[24];

    push->done(push->arg, &push->messages.counts, result);
    snprintf(count, sizeof count, "%zu", push->messages.counts.accepted);
    sb_exchange_set_header(push->exchange, "Signalbox-Accepted", count);
    if (result->status == SB_OK) {
        sb_exchange_answer(push->exchange, 202, NULL, NULL);
    } else {
        enum sb_soap_version version = SB_SOAP11;

        sb_http_soap_type(&push->messages.type, &version, &(struct sb_error){0});
        sb_http_refuse(push->exchange, version, result);
    }
    sb_entity_unref(push->publisher.principal);
    sb_messages_free(&push->messages);
    free(push->path);
    free(push);
}

static void on_stored(void *arg);

static void store_next(struct push *push)
{
    const struct sb_source_counts *counts = &push->messages.counts;

    while (sb_messages_remain(&push->messages)) {
        struct sb_error err = {0};

        push->publish = sb_messages_publish(&push->messages, push->path, &err);
        if (err.status == SB_OK) {
            sb_accept(push->context->bus, push->publish, &push->publisher,
                      (struct sb_resolver){sb_live_resolve, push->context->live},
                      (struct sb_done){sb_exchange_request(push->exchange)->loop, on_stored, push});
            return;
        }
        sb_publish_free(push->publish);
        sb_messages_take_result(&push->messages, &err);
    }

    /* 202 says that every event is safe, so the producer is told of any that was dropped. */
    answer(push, &counts->why_dropped);
}

static void on_stored(void *arg)
{
    struct push *push = arg;
    struct sb_error result = {0};
    enum sb_tier_kind tier;

    sb_publish_result(push->publish, &tier, &result);
    sb_publish_free(push->publish);
    if (sb_messages_take_result(&push->messages, &result))
        store_next(push);
    else
        answer(push, &result);
}

bool sb_push_store(const struct sb_http_publish *request, sb_source_salvaged *done, void *arg)
{
    struct sb_messages messages = {0};

    if (sb_media_is_xml(&request->type))
        sb_messages_find(&messages, sb_exchange_request(request->exchange)->body, &request->type,
                         NULL);
    if (messages.count == 0) {
        sb_messages_free(&messages);
        return false;
    }

    struct push *push = SB_NEW(struct push);
    *push = (struct push){.context = request->context,
                          .exchange = request->exchange,
                          .publisher = request->publisher,
                          .path = sb_strndup(request->path.data, request->path.len),
                          .messages = messages,
                          .done = done,
                          .arg = arg};
    push->publisher.principal = sb_entity_ref(request->publisher.principal);
    push->publisher.idempotency_key = NULL; /* A key stands for one publish, and these are many. */
    store_next(push);
    return true;
}
