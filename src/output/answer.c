#include "output/answer.h"

#include <stdlib.h>

#include "base/text.h"
#include "content/json/json.h"
#include "output/format/format.h"
#include "output/secrets.h"
#include "wire/envelope.h"

static enum sb_meaning meaning_of(unsigned status, bool sender_fault)
{
    if (status >= 200 && status < 300)
        return SB_TAKEN;
    if (status == 413)
        return SB_TOO_BIG;
    if (status == 410)
        return SB_GONE;

    /* SOAP 1.1 sends every fault as a 500. Under any other status, such as 401, the status knows
     * better than the fault who is to blame. */
    return status == 400 || status == 422 || (status == 500 && sender_fault) ? SB_REFUSED
                                                                             : SB_NOT_NOW;
}

bool sb_status_is_not_now(unsigned status)
{
    return meaning_of(status, false) == SB_NOT_NOW;
}

void sb_answer_quote(char words[SB_WORDS_TEXT], const struct sb_subscription *from,
                     struct sb_bytes said)
{
    struct sb_buf masked = {0};

    sb_secrets_mask(&masked, from, sb_text_trim(said), SB_WORDS_TEXT);
    sb_text_summary(words, SB_WORDS_TEXT, sb_buf_bytes(&masked));
    sb_buf_free(&masked);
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

void sb_answer_read(const struct sb_reply *reply, const struct sb_subscription *from, size_t count,
                    struct sb_answer *answer)
{
    const struct sb_format *format = sb_format_of(from);
    struct sb_fault fault = {0};
    bool is_fault = read_fault(reply, &fault);

    /* Some SOAP stacks send their faults as a 200. */
    unsigned status = is_fault && reply->status / 100 == 2 ? 500 : reply->status;

    *answer = (struct sb_answer){.meaning = meaning_of(status, is_fault && fault.sender),
                                 .status = reply->status,
                                 .was_sent = reply->sent,
                                 .retry_after = reply->retry_after,
                                 .trace = reply->trace};
    if (reply->status && format->read)
        format->read(reply, from, count, answer);
    if (answer->meaning != SB_TAKEN && !answer->words[0])
        sb_answer_quote(answer->words, from,
                        reply->status == 0 ? sb_bytes_of(reply->error)
                        : is_fault         ? sb_bytes_of(fault.reason)
                                           : reply->body);
}

void sb_answer_free(struct sb_answer *answer)
{
    free(answer->rejections);
    answer->rejections = NULL;
    answer->rejection_count = 0;
}

bool sb_reply_object(const struct sb_reply *reply, struct sb_bytes *object)
{
    struct sb_bytes rest = reply->body;
    struct sb_error err;

    return sb_json_take(&rest, object, &err) == SB_OK && object->data[0] == '{';
}

long sb_reply_number(struct sb_bytes object, const char *name)
{
    char digits[10], *end = NULL;
    struct sb_bytes value;

    if (!sb_json_member(object, sb_bytes_of(name), &value) ||
        !sb_text_copy(digits, sizeof digits, value))
        return -1;

    long number = strtol(digits, &end, 10);
    return *end || number < 0 ? -1 : number;
}

void sb_reply_add_text(struct sb_buf *out, struct sb_bytes object, const char *name)
{
    struct sb_buf scratch = {0};
    struct sb_bytes value;

    if (!sb_json_member(object, sb_bytes_of(name), &value) || value.data[0] != '"')
        return;
    value = sb_json_unquote(value, &scratch);
    sb_buf_add(out, value.data, value.len);
    sb_buf_free(&scratch);
}
