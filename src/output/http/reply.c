#include "output/http/reply.h"

#include "base/text.h"
#include "output/format/format.h"
#include "wire/envelope.h"

static enum sb_result_kind kind_of(unsigned status, bool sender_fault)
{
    if (status >= 200 && status < 300)
        return SB_RESULT_DELIVERED;
    if (status == 413)
        return SB_RESULT_TOO_LARGE;
    if (status == 410)
        return SB_RESULT_GONE;

    /* SOAP 1.1 sends every fault as a 500. Under any other status, such as 401, the status knows
     * better than the fault who is to blame. */
    return status == 400 || status == 422 || (status == 500 && sender_fault) ? SB_RESULT_REJECTED
                                                                             : SB_RESULT_RETRY;
}

bool sb_http_status_means_retry(unsigned status)
{
    return kind_of(status, false) == SB_RESULT_RETRY;
}

void sb_http_set_blame(struct sb_result *result, bool was_sent)
{
    const unsigned status = result->code;

    if (status == 0) {
        result->timed_out = result->trace.error == SB_SILENCE;
        result->blame = !was_sent           ? SB_BLAME_RECEIVER
                        : result->timed_out ? SB_BLAME_SILENCE
                                            : SB_BLAME_OVERLOAD;
        return;
    }
    result->timed_out = status == 408 || status == 504;
    result->blame = result->timed_out || status == 429 || status == 502 || status == 503
                        ? SB_BLAME_OVERLOAD
                        : SB_BLAME_EITHER;
}

/* Whether the reply is a SOAP fault, or was cut short where it might yet have become one. */
static bool read_fault(const struct sb_reply *reply, struct sb_fault *fault)
{
    /* Most successes are empty or JSON, and are not worth a parser. */
    if (!reply->body.len || !memchr(reply->body.data, '<', reply->body.len))
        return false;
    if (sb_fault_read(reply->body, fault))
        return true;

    enum sb_fault_scan found = sb_fault_scan(reply->body, fault);
    if (found != SB_FAULT_NO_BODY || reply->whole)
        return found == SB_FAULT_PRESENT;
    sb_text_copy(fault->reason, sizeof fault->reason,
                 sb_bytes_of("what could be read of the SOAP reply ends before its Body"));
    return true;
}

void sb_http_read_reply(const struct sb_reply *reply, const struct sb_subscription *from,
                        size_t count, struct sb_result *result)
{
    const struct sb_format *format = sb_format_of(from);
    struct sb_fault fault = {0};
    bool is_fault = read_fault(reply, &fault);

    /* Some SOAP stacks send their faults as a 200. */
    unsigned status = is_fault && reply->status / 100 == 2 ? 500 : reply->status;

    *result = (struct sb_result){.kind = kind_of(status, is_fault && fault.sender),
                                 .code = reply->status,
                                 .retry_after = reply->retry_after,
                                 .trace = reply->trace};
    if (reply->status && format->read)
        format->read(reply, from, count, result);
    sb_http_set_blame(result, reply->sent);
    if (result->kind != SB_RESULT_DELIVERED && !result->text[0])
        sb_result_quote(result->text, from,
                        reply->status == 0 ? sb_bytes_of(reply->error)
                        : is_fault         ? sb_bytes_of(fault.reason)
                                           : reply->body);
}
