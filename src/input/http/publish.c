#include "input/http/publish.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/timestamp.h"
#include "event/attribute_form.h"
#include "routing/match/path.h"

enum { IDEMPOTENCY_KEY_MAX = 255 };

/* Earlier publishes may wait while a body of this size is decoded, to share a sync with it. */
#define QUICK_BODY_MAX (256 * SB_KIB)

/* The defaults. */

enum sb_status sb_http_publish_read_credential(struct sb_http_publish *request,
                                               struct sb_error *err)
{
    return sb_http_credential(request->exchange, NULL, &request->signin, err);
}

static void list_tiers(const struct sb_http_publish *request)
{
    struct sb_buf names = {0};

    for (int tier = 0; tier < SB_TIERS; tier++)
        if (sb_publish_tiers(request->publish) & 1U << tier)
            sb_buf_printf(&names, "%s%s", names.len ? ", " : "", sb_tier_names[tier]);
    sb_exchange_set_header(request->exchange, "Signalbox-Tiers", sb_buf_text(&names));
    sb_buf_free(&names);
}

void sb_http_publish_answer_with(const struct sb_http_publish *request, enum sb_tier_kind tier,
                                 unsigned status)
{
    size_t accepted = sb_publish_count(request->publish);
    char count[24];

    snprintf(count, sizeof count, "%zu", accepted);
    sb_exchange_set_header(request->exchange, "Signalbox-Accepted", count);
    if (accepted)
        sb_exchange_set_header(request->exchange, "Signalbox-Tier", sb_tier_names[tier]);
    if (sb_publish_tiers(request->publish) & ~(1U << tier))
        list_tiers(request);
    sb_exchange_answer(request->exchange, status, NULL, NULL);
}

void sb_http_publish_answer(const struct sb_http_publish *request, enum sb_tier_kind tier)
{
    sb_http_publish_answer_with(request, tier, 202);
}

void sb_http_publish_refuse(const struct sb_http_publish *request, const struct sb_error *err)
{
    sb_http_refuse(request->exchange, request->soap_version, err);
}

/* Reading the request. */

static const struct sb_http_input_ops *choose_input(const struct sb_http_publish *request)
{
    for (SB_EACH_INPUT(input))
        if (input->http && input->http->recognises && input->http->recognises(request))
            return input->http;
    sb_panic(__FILE__, __LINE__, "one input recognises every request");
}

/* These two headers describe every event of the request. */
static enum sb_status read_defaults(struct sb_http_publish *request, struct sb_error *err)
{
    const char *time = sb_exchange_header(request->exchange, "Signalbox-Occurred");
    const char *json = sb_exchange_header(request->exchange, "Signalbox-Fields");
    int64_t occurred = time ? sb_timestamp_read(sb_bytes_of(time), NULL, sb_wall_time()) : 0;
    struct sb_event_fields fields = {0};

    if (time && !occurred)
        return sb_fail(err, SB_INVALID,
                       "Signalbox-Occurred is not a time such as 2026-01-31T08:00:00Z, nor a "
                       "count of seconds since 1970");
    if (json &&
        !sb_attribute_form_read(sb_bytes_of(SB_ATTR_FIELDS), sb_bytes_of(json), &occurred, &fields))
        return sb_fail(err, SB_INVALID,
                       "Signalbox-Fields is not a JSON object, such as {\"user\":\"ann\"}");
    sb_publish_set_defaults(request->publish, sb_event_fields_bytes(&fields), occurred);
    sb_event_fields_free(&fields);
    return SB_OK;
}

static enum sb_status read_headers(struct sb_http_publish *request, struct sb_error *err)
{
    const char *priority = sb_exchange_header(request->exchange, "Signalbox-Priority");
    const char *key = sb_exchange_header(request->exchange, "Idempotency-Key");
    int chosen = request->setup.principal ? (int)request->setup.priority : SB_NORMAL;

    SB_TRY(sb_http_coding(request->exchange, &request->coding, err));
    if (key && (key[0] == '\0' || strlen(key) > IDEMPOTENCY_KEY_MAX))
        return sb_fail(err, SB_INVALID, "an Idempotency-Key must have 1 to %d bytes",
                       IDEMPOTENCY_KEY_MAX);
    if (priority) {
        char word[32];

        sb_text_copy(word, sizeof word, sb_text_trim(sb_bytes_of(priority)));
        SB_TRY(sb_text_choose("Signalbox-Priority", word, sb_priority_names, &chosen, err));
    }
    request->publisher.priority = chosen;
    request->publisher.idempotency_key = key;
    return SB_OK;
}

/* Reads all that is needed to sign the sender in. */
static enum sb_status read_request(struct sb_http_publish *request, struct sb_error *err)
{
    const struct sb_error *refusal = sb_exchange_request(request->exchange)->refusal;
    const char *path = request->setup.path;

    if (refusal) {
        *err = *refusal;
        return err->status;
    }
    SB_TRY(read_headers(request, err));
    SB_TRY(read_defaults(request, err));
    if (path && strchr(path, ':')) /* Only in a wsnt:Topic is it sure to end a prefix. */
        return sb_fail(err, SB_INVALID, "bad topic path \"%.100s\": it may not hold a ':'", path);
    if (path)
        SB_TRY(sb_path_append(&request->path, sb_bytes_of(path), err));
    return request->setup.principal ? SB_OK : request->setup.ops->read_credential(request, err);
}

static enum sb_status decode_body(struct sb_http_publish *request, struct sb_error *err)
{
    const struct sb_request *http = sb_exchange_request(request->exchange);

    if (request->coding || http->body.len > QUICK_BODY_MAX)
        sb_loop_release_wakes();
    if (request->coding)
        SB_TRY(sb_http_inflate(request->exchange, request->coding, err));
    sb_publish_expect(request->publish, http->body.len);
    return request->setup.ops->decode(request, http->body, err);
}

void sb_http_publish_read_body(struct sb_http_publish *request)
{
    request->body_read = true;
    request->body_error.status = decode_body(request, &request->body_error);
}

/* Answering. */

static void free_request(struct sb_http_publish *request)
{
    sb_entity_unref(request->signin.caller);
    sb_publish_free(request->publish);
    sb_buf_free(&request->path);
    free(request);
}

static bool is_salvaged(const struct sb_http_publish *request, enum sb_status refusal)
{
    const struct sb_http_publish_setup *setup = &request->setup;
    bool blames_body = refusal == SB_INVALID || refusal == SB_NOT_UNDERSTOOD ||
                       refusal == SB_TOO_LARGE || refusal == SB_UNSUPPORTED;

    return setup->salvage && request->body_read && blames_body &&
           setup->salvage(setup->arg, request);
}

static void refuse(struct sb_http_publish *request, const struct sb_error *err)
{
    const struct sb_http_publish_setup *setup = &request->setup;

    if (!is_salvaged(request, err->status)) {
        sb_signin_audit(&request->signin, "publish", NULL, err);
        if (setup->observe)
            setup->observe(request, err);
        if (setup->done)
            setup->done(setup->arg, 0, err);
        setup->ops->refuse(request, err);
    }
    free_request(request);
}

static void on_stored(void *arg)
{
    struct sb_http_publish *request = arg;
    const struct sb_http_publish_setup *setup = &request->setup;
    struct sb_error err = {0};
    enum sb_tier_kind tier;

    if (sb_publish_result(request->publish, &tier, &err) != SB_OK) {
        refuse(request, &err);
        return;
    }
    if (setup->observe)
        setup->observe(request, &err);
    if (setup->done)
        setup->done(setup->arg, sb_publish_count(request->publish), &err);
    setup->ops->answer(request, tier);
    free_request(request);
}

static void on_signed_in(void *arg)
{
    struct sb_http_publish *request = arg;
    const struct sb_input_context *context = request->context;
    struct sb_loop *loop = sb_exchange_request(request->exchange)->loop;

    request->publisher.principal = request->signin.caller;
    if (request->signin.caller && !request->body_read)
        sb_http_publish_read_body(request);
    if (!request->signin.caller)
        refuse(request, &request->signin.error);
    else if (request->body_error.status != SB_OK)
        refuse(request, &request->body_error);
    else
        sb_accept(context->bus, request->publish, &request->publisher,
                  (struct sb_resolver){sb_live_resolve, context->live},
                  (struct sb_done){loop, on_stored, request});
}

void sb_http_publish(const struct sb_input_context *context, struct sb_exchange *exchange,
                     const struct sb_http_publish_setup *setup)
{
    const struct sb_request *http = sb_exchange_request(exchange);
    struct sb_http_publish *request = SB_NEW(struct sb_http_publish);
    struct sb_error err;

    request->context = context;
    request->exchange = exchange;
    request->setup = *setup;
    request->signin.kind = SB_PRINCIPAL;
    request->signin.caller = setup->principal ? sb_entity_ref(setup->principal) : NULL;
    request->publisher.sender = request->signin.address = http->peer;
    request->publish = sb_publish_new();
    sb_http_media_type(exchange, &request->type);
    if (strcmp(request->type.name, "application/soap+xml") == 0)
        request->soap_version = SB_SOAP12;
    if (!setup->ops)
        request->setup.ops = choose_input(request);
    if (read_request(request, &err) != SB_OK)
        refuse(request, &err);
    else if (setup->principal)
        on_signed_in(request);
    else
        sb_signin(context->live, &request->signin,
                  (struct sb_done){http->loop, on_signed_in, request});
}
