/* answer.c - the responses and faults of WS-Notification, with their WS-Addressing headers.
 *
 * Each goes back on the connection that its request came by, whatever ReplyTo or FaultTo say.
 */
#include <inttypes.h>
#include <stdio.h>

#include "api/wsn/call.h"
#include "base/text.h"
#include "content/escape.h"
#include "input/http/http.h"

#define ACTIONS "http://docs.oasis-open.org/wsn/"
#define PREFIXES " xmlns:wsnt=\"" SB_NS_WSNT "\" xmlns:wsn-br=\"" SB_NS_WSNBR "\""
#define FAULT_PREFIXES                                                                             \
    PREFIXES " xmlns:wsrf-r=\"http://docs.oasis-open.org/wsrf/r-2\""                               \
             " xmlns:wsrf-bf=\"http://docs.oasis-open.org/wsrf/bf-2\""

void sb_wsn_add_reference(struct sb_wsn_call *call, const char *tag)
{
    sb_buf_printf(&call->response,
                  "<%s><wsa:Address>%s" SB_WSN_PATH "/%s%016" PRIx64 "</wsa:Address></%s>", tag,
                  sb_buf_text(&call->origin), sb_wsn_folder(call->lease.kind), call->lease.id, tag);
}

void sb_wsn_add_time(struct sb_buf *out, const char *name, int64_t time)
{
    char text[SB_TIME_TEXT];

    if (time)
        sb_buf_printf(out, "<wsnt:%s>%s</wsnt:%s>", name, sb_time_format(time, text), name);
    else
        sb_buf_printf(
            out,
            "<wsnt:%s xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" xsi:nil=\"true\"/>",
            name);
}

static void begin(struct sb_buf *out, const struct sb_wsn_call *call, const char *action)
{
    sb_envelope_begin_header(out, call->version, action);
    if (call->envelope.message_id[0]) {
        sb_buf_puts(out, "<wsa:RelatesTo>");
        sb_xml_escape(out, sb_bytes_of(call->envelope.message_id));
        sb_buf_puts(out, "</wsa:RelatesTo>");
    }
    sb_envelope_begin_body(out);
}

static void end(struct sb_buf *out, struct sb_wsn_call *call, unsigned status)
{
    sb_envelope_end(out);
    sb_exchange_answer(call->exchange, status, sb_soap_content_type(call->version), out);
    sb_wsn_call_free(call);
}

static void answer_now(void *arg)
{
    struct sb_wsn_call *call = arg;
    const struct sb_wsn_operation *operation = call->operation;
    const char *prefix = operation->brokered ? "wsn-br" : "wsnt";
    struct sb_buf out = {0};
    char action[160];

    snprintf(action, sizeof action, ACTIONS "%s/%s/%sResponse",
             operation->brokered ? "brw-2" : "bw-2", operation->port, operation->name);
    begin(&out, call, action);
    sb_buf_printf(&out, "<%s:%sResponse" PREFIXES ">", prefix, operation->name);
    sb_buf_add(&out, call->response.data, call->response.len);
    sb_buf_printf(&out, "</%s:%sResponse>", prefix, operation->name);
    end(&out, call, 200);
}

void sb_wsn_answer(void *arg)
{
    struct sb_wsn_call *call = arg;

    if (call->change.access_rule->audited)
        sb_wsn_record(call, (struct sb_done){call->api->setup.loop, answer_now, call});
    else
        answer_now(call);
}

static void write_detail(struct sb_buf *out, const char *name, struct sb_bytes more,
                         const struct sb_error *err)
{
    struct sb_buf reason = {0};
    char now[SB_TIME_TEXT];

    sb_text_printable(&reason, sb_bytes_of(err->text));
    sb_buf_printf(out,
                  "<%s" FAULT_PREFIXES "><wsrf-bf:Timestamp>%s</wsrf-bf:Timestamp>"
                  "<wsrf-bf:Description>",
                  name, sb_time_format(sb_wall_time(), now));
    sb_xml_escape(out, sb_buf_bytes(&reason));
    sb_buf_puts(out, "</wsrf-bf:Description>");
    sb_buf_add(out, more.data, more.len);
    sb_buf_printf(out, "</%s>", name);
    sb_buf_free(&reason);
}

/* A request that is not understood, or not signed, is refused as anywhere else on the node. An
 * operation's own fault has the status that SOAP's binding to HTTP gives it. */
void sb_wsn_refuse(struct sb_wsn_call *call, const struct sb_error *err)
{
    struct sb_buf out = {0}, detail = {0};

    sb_signin_audit(&call->signin, call->envelope.body_name, NULL, err);
    if (!call->operation || err->status == SB_UNAUTHENTICATED) {
        sb_http_refuse(call->exchange, call->version, err);
        sb_wsn_call_free(call);
        return;
    }

    const char *name = call->fault.name ? call->fault.name : call->operation->fault;
    if (name)
        write_detail(&detail, name, sb_buf_bytes(&call->fault.detail), err);
    begin(&out, call, ACTIONS "fault");
    sb_fault_add(&out, call->version, err, sb_buf_bytes(&detail));
    sb_buf_free(&detail);
    end(&out, call, call->version == SB_SOAP12 && err->status < SB_FULL ? 400 : 500);
}
