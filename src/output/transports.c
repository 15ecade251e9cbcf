#include "output/transports.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/audit.h"
#include "net/client/lines.h"
#include "output/format/format.h"
#include "routing/model/destination.h"

/* What a reply that speaks of each event may take. An error can quote its event, escaped again. */
enum { REPLY_PER_EVENT = 1024, REPLY_PER_BYTE = 4 };

/* So that a name which has moved, or a new backend behind a load balancer, gets its share. Syslog
 * pauses for a moment at each new connection. */
enum { REUSE_SECONDS = 60, SYSLOG_REUSE_SECONDS = 600 };

struct sb_transports {
    struct sb_loop *loop;
    struct sb_http_client *http_client;
    struct sb_lines *lines;
    struct sb_archives *archives;
    const char *closed; /* Why; or NULL. */
    struct sb_buf url;
};

struct sb_transports *sb_transports_new(struct sb_loop *loop, struct sb_archives *archives)
{
    struct sb_transports *transports = SB_NEW(struct sb_transports);

    *transports = (struct sb_transports){.loop = loop,
                                         .http_client = sb_http_client_new(loop),
                                         .lines = sb_lines_new(loop),
                                         .archives = archives};
    return transports;
}

static struct sb_dial dial_of(const struct sb_outgoing_request *request)
{
    const struct sb_options *options = request->subscription->subscription.options;
    bool is_syslog = sb_way_of(request->subscription->subscription.url) == SB_WAY_SYSLOG;

    return (struct sb_dial){.ca = sb_option_text(options, SB_OPT_CA),
                            .cert = sb_option_text(options, SB_OPT_CERT),
                            .key = sb_option_text(options, SB_OPT_KEY),
                            .proxy = sb_option_text(options, SB_OPT_PROXY),
                            .policed = true,
                            .fresh = request->reconnects,
                            .reuse_seconds = is_syslog ? SYSLOG_REUSE_SECONDS : REUSE_SECONDS,
                            .connect_seconds =
                                (unsigned)sb_option_number(options, SB_OPT_CONNECT_TIMEOUT),
                            .stall_seconds = (unsigned)sb_option_number(options, SB_OPT_TIMEOUT)};
}

static void audit_if_barred(const struct sb_outgoing_request *request,
                            const struct sb_dial_trace *trace, const char *words)
{
    const struct sb_entity *entity = request->subscription;
    struct sb_error why;

    if (trace->trouble != SB_BARRED)
        return;
    sb_error_set(&why, SB_FORBIDDEN, "subscription \"%s\": %s", entity->name, words);
    sb_audit_refusal(
        &(struct sb_audit_action){.who = entity->subscription.owner_name, .action = "deliver"},
        &why);
}

static void on_reply(void *arg, const struct sb_reply *reply)
{
    struct sb_outgoing_request *request = arg;
    const struct sb_subscription *from = &request->subscription->subscription;
    struct sb_answer answer;

    audit_if_barred(request, &reply->trace, reply->error);
    sb_answer_read(reply, from, request->encoded.count, &answer);
    if (request->test_delivery_seconds && !answer.words[0])
        sb_answer_quote(answer.words, from, reply->body);
    request->done(request, &answer);
    sb_answer_free(&answer);
}

static const char *complete_url(struct sb_transports *transports, const struct sb_subscription *to)
{
    const struct sb_format *format = sb_format_of(to);

    if (!format->complete_path)
        return to->url;

    struct sb_bytes path = sb_url_path(to->url);
    transports->url.len = 0;
    sb_buf_add(&transports->url, to->url, (size_t)(path.data + path.len - to->url));
    format->complete_path(&transports->url, path);
    sb_buf_puts(&transports->url, path.data + strcspn(path.data, "?#"));
    return sb_buf_text(&transports->url);
}

static void post(struct sb_transports *transports, struct sb_outgoing_request *request)
{
    const struct sb_subscription *to = &request->subscription->subscription;
    const struct sb_encoded_request *encoded = &request->encoded;
    size_t items = encoded->count * REPLY_PER_EVENT + encoded->plain_len * REPLY_PER_BYTE;
    struct sb_dial dial = dial_of(request);

    /* Not for syslog, whose connection would keep it for later requests. */
    if (request->timeout_seconds)
        dial.stall_seconds = request->timeout_seconds;
    sb_http_client_send(
        transports->http_client,
        &(struct sb_post){.url = complete_url(transports, to),
                          .headers = sb_buf_bytes(&encoded->headers),
                          .body = sb_buf_bytes(&encoded->body),
                          .done = on_reply,
                          .arg = request,
                          .dial = dial,
                          .reply_max = SB_REPLY_KEPT + (sb_format_of(to)->itemises ? items : 0),
                          .limit = request->test_delivery_seconds,
                          .is_failure = sb_status_is_not_now,
                          .once = request->test_delivery_seconds != 0,
                          .wants_details = request->test_delivery_seconds != 0});
}

/* For the transports that have no reply to read. */
static void conclude(struct sb_outgoing_request *request, enum sb_meaning meaning,
                     const char *words, const struct sb_dial_trace *trace)
{
    struct sb_answer answer = {.meaning = meaning, .trace = *trace};

    if (words[0])
        sb_answer_quote(answer.words, &request->subscription->subscription, sb_bytes_of(words));
    request->done(request, &answer);
}

static void on_written(void *request, const char *error, const struct sb_dial_trace *trace)
{
    audit_if_barred(request, trace, error);
    conclude(request, error[0] ? SB_NOT_NOW : SB_TAKEN, error, trace);
}

/* A line for each priority keeps each channel's order, and an urgent event ahead of a backlog. */
static void write_to_line(struct sb_transports *transports, struct sb_outgoing_request *request)
{
    const struct sb_entity *entity = request->subscription;

    sb_lines_write(transports->lines,
                   &(struct sb_writing){.key = {entity->id, entity->revision, request->priority},
                                        .url = entity->subscription.url,
                                        .dial = dial_of(request),
                                        .body = sb_buf_bytes(&request->encoded.body),
                                        .limit = request->test_delivery_seconds,
                                        .done = on_written,
                                        .arg = request});
}

static void on_deposited(void *arg)
{
    struct sb_outgoing_request *request = arg;
    const struct sb_error *err = &request->deposit.error;

    conclude(request,
             err->status == SB_OK          ? SB_TAKEN
             : err->status == SB_TOO_LARGE ? SB_TOO_BIG
                                           : SB_NOT_NOW,
             err->text, &(struct sb_dial_trace){0});
}

static void deposit(struct sb_transports *transports, struct sb_outgoing_request *request)
{
    const struct sb_subscription *to = &request->subscription->subscription;

    request->deposit =
        (struct sb_deposit){.name = to->url + strlen(SB_ARCHIVE),
                            .compression = sb_destination_compression(to),
                            .rotate_size = sb_option_number(to->options, SB_OPT_ROTATE_SIZE),
                            .rotate_age = sb_option_number(to->options, SB_OPT_ROTATE_AGE),
                            .frame = sb_buf_bytes(&request->encoded.body),
                            .done = {transports->loop, on_deposited, request}};
    sb_archives_add(transports->archives, &request->deposit);
}

static void fail_unsent(struct sb_transports *transports, struct sb_outgoing_request *request,
                        enum sb_status status, const char *why)
{
    sb_error_set(&request->deposit.error, status, "%s", why);
    sb_loop_post(transports->loop, &request->deposit.task, on_deposited, request);
}

void sb_transports_send(struct sb_transports *transports, struct sb_outgoing_request *request)
{
    enum sb_way way = sb_way_of(request->subscription->subscription.url);

    if (transports->closed)
        fail_unsent(transports, request, SB_UNAVAILABLE, transports->closed);
    else if (request->encoded.oversized)
        fail_unsent(transports, request, SB_TOO_LARGE,
                    "its message is longer than --max-size, which by default is what rsyslog "
                    "keeps whole; raise the receiver's limit and --max-size, then retry");
    else if (way == SB_WAY_ARCHIVE)
        deposit(transports, request);
    else if (way == SB_WAY_SYSLOG)
        write_to_line(transports, request);
    else
        post(transports, request);
}

void sb_transports_cancel(struct sb_transports *transports,
                          const struct sb_outgoing_request *request, const char *why)
{
    if (sb_way_of(request->subscription->subscription.url) == SB_WAY_SYSLOG)
        sb_lines_cancel(transports->lines, request, why);
    else
        sb_http_client_cancel(transports->http_client, request, why);
}

void sb_transports_close(struct sb_transports *transports, const char *why)
{
    transports->closed = why;
    sb_http_client_abort(transports->http_client, why);
    sb_lines_abort(transports->lines, why);
}

void sb_transports_free(struct sb_transports *transports)
{
    sb_http_client_free(transports->http_client);
    sb_lines_free(transports->lines);
    sb_buf_free(&transports->url);
    free(transports);
}
