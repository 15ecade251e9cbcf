#include "input/http/publish.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "input/http/cloudevents.h"
#include "input/http/gzip.h"
#include "input/http/http.h"
#include "input/http/plain.h"
#include "input/wsn/notify.h"
#include "routing/match/path.h"

enum { IDEMPOTENCY_KEY_MAX = 255 };

/* Earlier publishes may wait while so much is read, to share a sync with it. */
#define QUICK_BODY_MAX (256 * SB_KIB)

struct posting {
    const struct sb_http_input *ingest;
    struct sb_exchange *exchange;
    enum sb_soap_version version; /* How to word a refusal. */
    struct sb_buf base;           /* The path in the URL. */
    struct sb_media_type type;
    bool gzipped, is_cloudevents, body_read;
    struct sb_error result; /* Of reading the body. */
    struct sb_signin signin;
    struct sb_pass pass; /* Zeroed if there is none. */
    struct sb_publisher publisher;
    struct sb_publish *publish;
};

static enum sb_status plain_form(const struct sb_media_type *type, enum sb_plain_form *form,
                                 struct sb_error *err)
{
    static const char *const json_lines[] = {"application/x-ndjson", "application/ndjson",
                                             "application/jsonl", "application/x-jsonlines",
                                             "application/jsonlines"};

    *form = sb_media_is_json(type) ? SB_JSON_DOCUMENT : SB_TEXT_LINES;
    for (size_t i = 0; i < SB_COUNT(json_lines); i++)
        if (strcmp(type->name, json_lines[i]) == 0)
            *form = SB_JSON_LINES;
    if (*form != SB_TEXT_LINES || strcmp(type->name, "text/plain") == 0)
        return SB_OK;
    return sb_fail(err, SB_UNSUPPORTED,
                   "Content-Type \"%s\" does not say what the events are; send application/xml, "
                   "application/json, application/x-ndjson or text/plain",
                   type->name);
}

static enum sb_status read_headers(struct posting *posting, struct sb_error *err)
{
    const char *priority = sb_exchange_header(posting->exchange, "Signalbox-Priority");
    const char *key = sb_exchange_header(posting->exchange, "Idempotency-Key");
    int chosen = posting->pass.principal ? (int)posting->pass.priority : SB_NORMAL;

    SB_TRY(sb_http_coding(posting->exchange, &posting->gzipped, err));
    if (key && (key[0] == '\0' || strlen(key) > IDEMPOTENCY_KEY_MAX))
        return sb_fail(err, SB_INVALID, "an Idempotency-Key must have 1 to %d bytes",
                       IDEMPOTENCY_KEY_MAX);
    if (priority) {
        char word[32];

        sb_text_copy(word, sizeof word, sb_text_trim(sb_bytes_of(priority)));
        SB_TRY(sb_text_choose("Signalbox-Priority", word, sb_priority_names, &chosen, err));
    }
    posting->publisher.priority = chosen;
    posting->publisher.idempotency_key = key;
    return SB_OK;
}

static enum sb_status read_xml(struct posting *posting, struct sb_bytes body,
                               struct sb_envelope *envelope, struct sb_error *err)
{
    struct sb_buf scratch = {0};
    enum sb_status status =
        sb_plain_xml(body, sb_media_charset(&posting->type), &scratch, &body, err);

    if (status == SB_OK)
        status =
            sb_notify_read(body, "UTF-8", posting->base.len ? sb_buf_text(&posting->base) : NULL,
                           envelope, posting->publish, err);
    if (envelope->version != SB_NOT_SOAP)
        posting->version = envelope->version;
    sb_buf_free(&scratch);
    return status;
}

static enum sb_status read_plain(struct posting *posting, struct sb_bytes body,
                                 struct sb_error *err)
{
    enum sb_plain_form form;

    SB_TRY(plain_form(&posting->type, &form, err));
    SB_TRY(sb_plain_read(body, sb_media_charset(&posting->type), form, sb_buf_text(&posting->base),
                         posting->publish, err));
    if (sb_publish_count(posting->publish) == 0)
        return sb_fail(err, SB_INVALID, "the body holds no events");
    return SB_OK;
}

static enum sb_status read_body(struct posting *posting, struct sb_envelope *envelope,
                                struct sb_error *err)
{
    const struct sb_request *request = sb_exchange_request(posting->exchange);

    posting->body_read = true;
    if (posting->gzipped || request->body.len > QUICK_BODY_MAX)
        sb_loop_release_wakes();
    if (posting->gzipped)
        SB_TRY(sb_http_inflate(posting->exchange, err));
    sb_publish_expect(posting->publish, request->body.len);
    if (posting->is_cloudevents)
        return sb_cloudevents_read(posting->exchange, &posting->type, sb_buf_text(&posting->base),
                                   posting->publish, err);
    if (sb_gzip_starts(request->body))
        return sb_fail(
            err, SB_UNSUPPORTED,
            "the body is compressed; gzip it only once, and send \"Content-Encoding: gzip\"");
    if (sb_media_is_xml(&posting->type))
        return read_xml(posting, request->body, envelope, err);
    return read_plain(posting, request->body, err);
}

/* XML is read first, since its envelope may hold the credential, and says how to word a refusal;
 * but a stranger is told only that it is a stranger. Nothing is inflated for one whose credential
 * is in a header. */
static enum sb_status read_credential(struct posting *posting, struct sb_error *err)
{
    struct sb_envelope envelope = {0};

    if (sb_media_is_xml(&posting->type) && !posting->is_cloudevents &&
        !(posting->gzipped && sb_exchange_header(posting->exchange, "Authorization")))
        posting->result.status = read_body(posting, &envelope, &posting->result);
    return sb_http_credential(posting->exchange, &envelope, &posting->signin, err);
}

/* As far as the credential. */
static enum sb_status read_request(struct posting *posting, const char *path, struct sb_error *err)
{
    const struct sb_request *request = sb_exchange_request(posting->exchange);
    const struct sb_media_type *type = &posting->type;

    sb_http_media_type(posting->exchange, &posting->type);
    if (!path || strcmp(type->name, "application/soap+xml") == 0)
        SB_TRY(sb_http_soap_type(type, &posting->version, err));
    if (request->refusal) {
        *err = *request->refusal;
        return err->status;
    }
    SB_TRY(read_headers(posting, err));
    if (path && strchr(path, ':')) /* Only in a wsnt:Topic is it sure to end a prefix. */
        return sb_fail(err, SB_INVALID, "bad topic path \"%.100s\": it may not hold a ':'", path);
    if (path)
        SB_TRY(sb_path_append(&posting->base, sb_bytes_of(path), err));
    posting->is_cloudevents = path && sb_cloudevents_in(posting->exchange, type);
    return posting->pass.principal ? SB_OK : read_credential(posting, err);
}

static void free_posting(struct posting *posting)
{
    sb_entity_unref(posting->signin.caller);
    sb_publish_free(posting->publish);
    sb_buf_free(&posting->base);
    free(posting);
}

static bool is_taken_over(struct posting *posting, enum sb_status refusal)
{
    const struct sb_pass *pass = &posting->pass;
    bool blames_body = refusal == SB_INVALID || refusal == SB_NOT_UNDERSTOOD ||
                       refusal == SB_TOO_LARGE || refusal == SB_UNSUPPORTED;

    return pass->take_over && posting->body_read && blames_body &&
           pass->take_over(pass->arg, posting->exchange, &posting->publisher,
                           sb_buf_text(&posting->base));
}

static void refuse(struct posting *posting, const struct sb_error *err)
{
    if (is_taken_over(posting, err->status)) {
        free_posting(posting);
        return;
    }
    sb_signin_audit(&posting->signin, "publish", NULL, err);
    if (posting->pass.done)
        posting->pass.done(posting->pass.arg, 0, err);
    sb_http_refuse(posting->exchange, posting->version, err);
    free_posting(posting);
}

static void answer(void *arg)
{
    struct posting *posting = arg;
    size_t accepted = sb_publish_count(posting->publish);
    struct sb_error err = {0};
    enum sb_tier_kind tier;
    char count[24];

    if (sb_publish_result(posting->publish, &tier, &err) != SB_OK) {
        refuse(posting, &err);
        return;
    }
    if (posting->pass.done)
        posting->pass.done(posting->pass.arg, accepted, &err);
    snprintf(count, sizeof count, "%zu", accepted);
    sb_exchange_set_header(posting->exchange, "Signalbox-Accepted", count);
    if (accepted)
        sb_exchange_set_header(posting->exchange, "Signalbox-Tier", sb_tier_names[tier]);
    sb_exchange_answer(posting->exchange, 202, NULL, NULL);
    free_posting(posting);
}

static void on_signed_in(void *arg)
{
    struct posting *posting = arg;
    const struct sb_http_input *ingest = posting->ingest;

    posting->publisher.principal = posting->signin.caller;
    if (posting->signin.caller && !posting->body_read)
        posting->result.status = read_body(posting, &(struct sb_envelope){0}, &posting->result);
    if (!posting->signin.caller)
        refuse(posting, &posting->signin.error);
    else if (posting->result.status != SB_OK)
        refuse(posting, &posting->result);
    else
        sb_accept(ingest->bus, posting->publish, &posting->publisher,
                  (struct sb_resolver){sb_live_resolve, ingest->live},
                  (struct sb_done){sb_exchange_request(posting->exchange)->loop, answer, posting});
}

void sb_http_input_publish_with(const struct sb_http_input *ingest, struct sb_exchange *exchange,
                                const struct sb_pass *pass)
{
    const struct sb_request *request = sb_exchange_request(exchange);
    struct posting *posting = SB_NEW(struct posting);
    struct sb_error err;

    posting->ingest = ingest;
    posting->exchange = exchange;
    posting->pass = *pass;
    posting->signin.kind = SB_PRINCIPAL;
    posting->signin.caller = pass->principal ? sb_entity_ref(pass->principal) : NULL;
    posting->publisher.sender = posting->signin.address = request->peer;
    posting->publish = sb_publish_new();
    if (read_request(posting, pass->path, &err) != SB_OK)
        refuse(posting, &err);
    else if (pass->principal)
        on_signed_in(posting);
    else
        sb_signin(ingest->live, &posting->signin,
                  (struct sb_done){request->loop, on_signed_in, posting});
}

void sb_http_input_publish(const struct sb_http_input *ingest, struct sb_exchange *exchange,
                           const char *path)
{
    sb_http_input_publish_with(ingest, exchange, &(struct sb_pass){.path = path});
}
