#include "input/onvif/refusal.h"

#include "base/text.h"

enum { BODY_SHOWN = 300 };

/* ONVIF's code is NotAuthorized, and WS-Security has its own. Many devices give only words. */
static enum sb_refusal classify_fault(const char *fault)
{
    static const struct {
        const char *words;
        enum sb_refusal refusal;
    } patterns[] = {{"NotAuthori", SB_PASSWORD_REFUSED},
                    {"not authori", SB_PASSWORD_REFUSED},
                    {"unauth", SB_PASSWORD_REFUSED},
                    {"authenticat", SB_PASSWORD_REFUSED},
                    {"authority fail", SB_PASSWORD_REFUSED},
                    {"InvalidSecurity", SB_PASSWORD_REFUSED},
                    {"FailedCheck", SB_PASSWORD_REFUSED},
                    {"password", SB_PASSWORD_REFUSED},
                    {" locked", SB_PASSWORD_REFUSED},
                    {"VersionMismatch", SB_VERSION_REFUSED},
                    {"ActionNotSupported", SB_NO_SUCH_OPERATION},
                    {"not implemented", SB_NO_SUCH_OPERATION},
                    {"Sender", SB_SENDER_FAULT},
                    {"Client", SB_SENDER_FAULT}};

    for (size_t i = 0; i < SB_COUNT(patterns); i++)
        if (strcasestr(fault, patterns[i].words))
            return patterns[i].refusal;
    return SB_OTHER_REFUSAL;
}

static enum sb_refusal classify(unsigned status, struct sb_buf *fault)
{
    enum sb_refusal by_fault = classify_fault(sb_buf_text(fault));

    if (status == 401 || (status == 403 && !fault->len) || by_fault == SB_PASSWORD_REFUSED)
        return SB_PASSWORD_REFUSED;
    if (status == 503)
        return SB_NO_REPLY;
    if (status == 415)
        return SB_VERSION_REFUSED;
    return status == 404 && !fault->len ? SB_NO_SUCH_PATH : by_fault;
}

enum sb_refusal sb_refusal_of(const struct sb_reply *reply, const char *operation,
                              struct sb_producer_reply *parsed, struct sb_buf *why)
{
    struct sb_error err = {0};

    sb_producer_reply_read(reply->body, reply->type, parsed, &err);
    if (reply->body.len == SB_SOURCE_ANSWER_MAX) {
        sb_buf_printf(why, "the answer is larger than %d MiB",
                      (int)(SB_SOURCE_ANSWER_MAX / SB_MIB));
        return SB_NO_REPLY;
    }
    if (reply->status == 0 || (reply->status == 200 && !reply->whole)) {
        sb_buf_puts(why, reply->error);
        if (reply->trace.error == SB_UNTRUSTED)
            sb_buf_puts(why, "; give the producer's own certificate, or its authority's, with "
                             "--ca-file");
        return SB_NO_REPLY;
    }
    if (reply->status != 200 || parsed->fault.len) {
        struct sb_bytes words = sb_text_trim(reply->body);

        words.len = SB_MIN(words.len, BODY_SHOWN);
        words = parsed->fault.len ? sb_buf_bytes(&parsed->fault) : words;
        sb_buf_printf(why, "HTTP %u%s", reply->status, words.len ? ": " : "");
        sb_text_printable(why, words);
        return classify(reply->status, &parsed->fault);
    }

    /* An envelope that is malformed around its messages leaves the subscription none the worse. */
    if (parsed->messages.count)
        return SB_NOT_REFUSED;
    if (err.status != SB_OK)
        sb_buf_puts(why, err.text);
    else if (strncmp(parsed->name, operation, strlen(operation)) != 0)
        sb_buf_printf(why, "the answer is a %s", parsed->name);
    return why->len ? SB_OTHER_REFUSAL : SB_NOT_REFUSED;
}
