/* fault.c - our errors as SOAP faults, and what a receiver's fault blames. */
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/escape.h"
#include "wire/envelope.h"

const char *sb_cause_name(enum sb_status status)
{
    static const char *const names[] = {[SB_OK] = "none",
                                        [SB_INVALID] = "malformed",
                                        [SB_NOT_UNDERSTOOD] = "not-understood",
                                        [SB_WRONG_VERSION] = "version-mismatch",
                                        [SB_UNAUTHENTICATED] = "unauthenticated",
                                        [SB_FORBIDDEN] = "forbidden",
                                        [SB_NOT_FOUND] = "not-found",
                                        [SB_CONFLICT] = "conflict",
                                        [SB_TOO_LARGE] = "too-large",
                                        [SB_UNSUPPORTED] = "unsupported",
                                        [SB_FULL] = "full",
                                        [SB_UNAVAILABLE] = "unavailable",
                                        [SB_NO_ANSWER] = "no-answer",
                                        [SB_CORRUPT] = "corrupt",
                                        [SB_IO] = "storage-failed"};

    return names[status];
}

enum sb_status sb_cause_status(const char *name)
{
    for (enum sb_status status = SB_INVALID; name && status <= SB_IO; status++)
        if (strcmp(name, sb_cause_name(status)) == 0)
            return status;
    return SB_UNAVAILABLE;
}

static const char *fault_code(enum sb_soap_version version, enum sb_status status)
{
    bool receiver_failed = status >= SB_FULL;

    if (status == SB_NOT_UNDERSTOOD)
        return "MustUnderstand";
    if (status == SB_WRONG_VERSION)
        return "VersionMismatch";
    if (version == SB_SOAP12)
        return receiver_failed ? "Receiver" : "Sender";
    return receiver_failed ? "Server" : "Client";
}

void sb_fault_add(struct sb_buf *out, enum sb_soap_version version, const struct sb_error *err,
                  struct sb_bytes more)
{
    const char *code = fault_code(version, err->status);
    const char *detail = version == SB_SOAP12 ? "soap:Detail" : "detail";
    struct sb_buf reason = {0};

    sb_text_printable(&reason, sb_bytes_of(err->text));
    if (version == SB_SOAP12)
        sb_buf_printf(out,
                      "<soap:Fault><soap:Code><soap:Value>soap:%s</soap:Value></soap:Code>"
                      "<soap:Reason><soap:Text xml:lang=\"en\">",
                      code);
    else
        sb_buf_printf(out, "<soap:Fault><faultcode>soap:%s</faultcode><faultstring>", code);
    sb_xml_escape(out, sb_buf_bytes(&reason));
    sb_buf_puts(out, version == SB_SOAP12 ? "</soap:Text></soap:Reason>" : "</faultstring>");
    sb_buf_printf(out, "<%s>", detail);
    sb_buf_add(out, more.data, more.len);
    sb_buf_printf(out, "<Cause xmlns=\"" SB_NS_EVENT "\">%s</Cause>", sb_cause_name(err->status));
    if (err->field[0])
        sb_buf_printf(out, "<Field xmlns=\"" SB_NS_EVENT "\">%s</Field>", err->field);
    sb_buf_printf(out, "</%s></soap:Fault>", detail);
    sb_buf_free(&reason);
}

void sb_fault_write(struct sb_buf *out, enum sb_soap_version version, const struct sb_error *err)
{
    sb_envelope_begin(out, version);
    sb_fault_add(out, version, err, sb_bytes_of(""));
    sb_envelope_end(out);
}

struct reading {
    struct sb_buf code, reason, cause;
    bool in_detail;
};

static enum sb_status on_start(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                               struct sb_error *err)
{
    struct reading *reading = arg;
    const char *name = element->name;

    if (element->depth == 1)
        reading->in_detail = strcasecmp(name, "Detail") == 0;
    if (element->depth == 0 ||
        (element->depth == 1 &&
         (reading->in_detail || strcmp(name, "Code") == 0 || strcmp(name, "Reason") == 0)))
        return SB_OK;
    if (sb_xml_is(element, SB_NS_EVENT, "Cause"))
        sb_xml_take_text(xml, &reading->cause);
    else if (!reading->in_detail && (strcmp(name, "faultcode") == 0 || strcmp(name, "Value") == 0))
        sb_xml_take_text(xml, &reading->code);
    else if (!reading->in_detail && !reading->reason.len &&
             (strcmp(name, "faultstring") == 0 || strcmp(name, "Text") == 0))
        sb_xml_take_text(xml, &reading->reason);
    else
        sb_xml_skip(xml);
    return SB_OK;
}

/* A code is a qualified name, to which SOAP 1.1 may add ".Detail". */
static bool blames_sender(const char *code)
{
    const char *colon = strchr(code, ':'), *local = colon ? colon + 1 : code;
    struct sb_bytes word = sb_text_trim((struct sb_bytes){local, strcspn(local, ".")});

    return sb_text_equals(word, "Client") || sb_text_equals(word, "Sender");
}

bool sb_fault_read(struct sb_bytes message, struct sb_fault *fault)
{
    struct reading reading = {0};
    const struct sb_xml_handler handler = {on_start, NULL, &reading};
    struct sb_envelope envelope = {0};
    struct sb_buf scratch = {0};
    struct sb_bytes utf8;
    struct sb_error err;
    bool found = sb_xml_to_utf8(message, NULL, &scratch, &utf8, &err) == SB_OK &&
                 sb_envelope_parse(utf8, &envelope, &handler, &err) == SB_OK &&
                 envelope.version != SB_NOT_SOAP && strcmp(envelope.body_name, "Fault") == 0;

    fault->sender = blames_sender(sb_buf_text(&reading.code));
    sb_text_summary(fault->reason, sizeof fault->reason, sb_buf_bytes(&reading.reason));
    sb_text_copy(fault->cause, sizeof fault->cause, sb_buf_bytes(&reading.cause));
    sb_buf_free(&reading.cause);
    sb_buf_free(&reading.code);
    sb_buf_free(&reading.reason);
    sb_buf_free(&scratch);
    return found;
}

/* The name of the next tag, without its prefix; or NULL. An end tag's is empty. `*at` moves past
 * the tag, and the name is ended in place. */
static const char *next_tag(char **at)
{
    char *tag = strchr(*at, '<');

    while (tag && strncmp(tag, "<!--", strlen("<!--")) == 0) {
        tag = strstr(tag, "-->");
        tag = tag ? strchr(tag, '<') : NULL;
    }

    char *end = tag ? strchr(tag, '>') : NULL;
    if (!end)
        return NULL;
    *at = end + 1;
    tag[strcspn(tag, " \t\r\n/>")] = '\0';

    const char *colon = strchr(tag, ':');
    return (colon ? colon : tag) + 1;
}

static bool skip_to_tag(char **at, const char *wanted)
{
    for (const char *name; (name = next_tag(at));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static void scan_fault(char *at, struct sb_fault *fault)
{
    for (const char *name; !fault->reason[0] && (name = next_tag(&at));) {
        struct sb_bytes text = {at, strcspn(at, "<")};
        char code[64];

        if (strcmp(name, "faultstring") == 0 || strcmp(name, "Text") == 0)
            sb_text_summary(fault->reason, sizeof fault->reason, text);
        else if (strcmp(name, "faultcode") == 0 || strcmp(name, "Value") == 0)
            fault->sender |= sb_text_copy(code, sizeof code, text) && blames_sender(code);
    }
}

static enum sb_fault_scan scan_envelope(char *at, struct sb_fault *fault)
{
    /* JSON may quote an envelope. Other text may come before one, such as a script's warnings. */
    at += strspn(at, " \t\r\n");
    if (*at == '{' || *at == '[' || !skip_to_tag(&at, "Envelope"))
        return SB_FAULT_ABSENT;

    const char *first = skip_to_tag(&at, "Body") ? next_tag(&at) : NULL;
    if (!first)
        return SB_FAULT_NO_BODY;
    if (strcmp(first, "Fault") != 0)
        return SB_FAULT_ABSENT;
    scan_fault(at, fault);
    return SB_FAULT_PRESENT;
}

enum sb_fault_scan sb_fault_scan(struct sb_bytes message, struct sb_fault *fault)
{
    char *text = sb_calloc(message.len + 1, 1);

    /* Without its NULs, UTF-16 has the same tags as UTF-8. */
    for (size_t i = 0, len = 0; i < message.len; i++)
        if (message.data[i])
            text[len++] = message.data[i];
    *fault = (struct sb_fault){0};

    enum sb_fault_scan found = scan_envelope(text, fault);
    free(text);
    return found;
}
