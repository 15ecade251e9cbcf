/* syslog.c - the transport for tcp:// and tls:// URLs: a stream of messages to a syslog receiver.
 *
 * Syslog has no acknowledgement, so events count as delivered once the receiver's host has the
 * bytes. The format syslog writes and frames the messages.
 */
#include "net/client/stream_client.h"
#include "net/url.h"
#include "output/connection.h"
#include "output/test_delivery.h"

#define URL_FORMS "tcp://HOST:PORT or tls://HOST:PORT"

/* A name may move, so connections are replaced; but seldom, since each new one costs a pause. */
enum { REUSE_SECONDS = 600 };

static const struct sb_option *const options[] = {&sb_max_age_option,
                                                  &sb_timeout_option,
                                                  &sb_connect_timeout_option,
                                                  &sb_proxy_option,
                                                  &sb_ca_option,
                                                  &sb_cert_option,
                                                  &sb_key_option,
                                                  NULL};

static enum sb_status check_url(const char *url, struct sb_error *err)
{
    const char *host = url + strlen("tcp://"), *colon = strrchr(host, ':');

    SB_TRY(sb_url_check_single(url, err));
    if (!colon || strchr(colon, ']') || strpbrk(host, "@?#") || sb_url_path(url).len)
        return sb_fail(err, SB_INVALID, "a syslog receiver is " URL_FORMS ", with no more");
    return sb_url_check_host(url, err);
}

static void *open_instance(struct sb_loop *loop, void *shared)
{
    return sb_stream_client_new(loop);
}

static void abort_requests(void *lines, const char *why)
{
    sb_stream_client_abort(lines, why);
}

static void cancel_request(void *lines, const struct sb_outgoing_request *request, const char *why)
{
    sb_stream_client_cancel(lines, request, why);
}

static void close_instance(void *lines)
{
    sb_stream_client_free(lines);
}

static void on_written(void *arg, const char *error, const struct sb_dial_trace *trace)
{
    struct sb_outgoing_request *request = arg;
    struct sb_result result = {.kind = error[0] ? SB_RESULT_RETRY : SB_RESULT_DELIVERED,
                               .timed_out = trace->error == SB_SILENCE,
                               .trace = *trace};

    sb_output_audit_if_barred(request, trace, error);
    if (error[0])
        sb_result_quote(result.text, &request->subscription->subscription, sb_bytes_of(error));
    request->done(request, &result);
}

/* A connection for each priority keeps each channel's order, and lets an urgent event pass a
 * backlog. A shorter time-out is ignored, since the connection would keep it for later requests. */
static void send_request(void *lines, struct sb_outgoing_request *request)
{
    const struct sb_entity *entity = request->subscription;

    sb_stream_client_write(
        lines, &(struct sb_stream_write){.key = {entity->id, entity->revision, request->priority},
                                         .url = entity->subscription.url,
                                         .dial = sb_output_dial(request, REUSE_SECONDS),
                                         .body = sb_buf_bytes(&request->encoded.body),
                                         .limit = request->test_seconds,
                                         .done = on_written,
                                         .arg = request});
}

static void explain_test(struct sb_test_delivery *test, const struct sb_subscription *to,
                         const struct sb_result *result)
{
    if (sb_output_explain_connection(test, to, result))
        sb_test_delivery_add_step(test, "send", true,
                                  "its host has the bytes; syslog has no acknowledgement");
}

const struct sb_transport sb_syslog_transport = {
    .info = {.name = "syslog",
             .title = "syslog",
             .schemes = (const char *const[]){"tcp://", "tls://", NULL},
             .url_help = URL_FORMS " for syslog",
             .options = options,
             .tls_scheme = "tls://",
             .own_format = "syslog",
             .check_url = check_url,
             .check = sb_output_check_tls},
    .keeps_to_one_worker = true,
    .open = open_instance,
    .close = close_instance,
    .cancel = cancel_request,
    .abort = abort_requests,
    .send = send_request,
    .explain_test = explain_test,
};
