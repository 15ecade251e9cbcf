/* envelope.c - reading an envelope's header and finding its body, and writing one. */
#include "wire/envelope.h"

#include "base/text.h"

#define NS_WSSE "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
#define NS_WSA_2004 "http://schemas.xmlsoap.org/ws/2004/08/addressing"

/* The depths of the envelope, its Header and Body, and what they hold. */
enum { AT_ENVELOPE, AT_PART, AT_CONTENT };

struct reading {
    struct sb_envelope *envelope;
    const struct sb_xml_handler *body;
    bool in_body, had_body;
    struct sb_buf text;
};

static const char *namespace_of(enum sb_soap_version version)
{
    return version == SB_SOAP12 ? SB_NS_SOAP12 : SB_NS_SOAP11;
}

static bool ends_with(struct sb_bytes text, const char *end)
{
    size_t len = strlen(end);

    return text.len >= len && memcmp(text.data + text.len - len, end, len) == 0;
}

static bool must_understand(const struct sb_xml *xml, enum sb_soap_version version)
{
    const char *ns = namespace_of(version);
    struct sb_bytes flag = sb_text_trim(sb_xml_attribute(xml, ns, "mustUnderstand"));
    struct sb_bytes role = sb_xml_attribute(xml, ns, version == SB_SOAP12 ? "role" : "actor");
    bool for_us = role.len == 0 || ends_with(role, "/next") || ends_with(role, "/ultimateReceiver");

    return for_us && (sb_text_equals(flag, "1") || sb_text_equals(flag, "true"));
}

static bool is_addressing(const struct sb_xml_element *element)
{
    return strcmp(element->ns, SB_NS_WSA) == 0 || strcmp(element->ns, NS_WSA_2004) == 0;
}

static enum sb_status start_header(struct reading *reading, struct sb_xml *xml,
                                   const struct sb_xml_element *element, struct sb_error *err)
{
    bool is_password = sb_xml_is(element, NS_WSSE, "Password");
    struct sb_bytes type = sb_xml_attribute(xml, "", "Type");

    if (sb_xml_is(element, NS_WSSE, "Security") || sb_xml_is(element, NS_WSSE, "UsernameToken"))
        return SB_OK;
    reading->text.len = 0;
    sb_xml_take_text(xml, &reading->text);
    if (is_password)
        reading->envelope->has_token = !type.data || ends_with(type, "PasswordText");

    if (element->depth == AT_CONTENT && !is_addressing(element) && !reading->envelope->proxied &&
        must_understand(xml, reading->envelope->version))
        return sb_fail(err, SB_NOT_UNDERSTOOD, "the mandatory SOAP header {%s}%s is not understood",
                       element->ns, element->name);
    return SB_OK;
}

static void end_header(struct reading *reading, const struct sb_xml_element *element)
{
    struct sb_envelope *envelope = reading->envelope;
    struct sb_bytes text = sb_text_trim(sb_buf_bytes(&reading->text));

    if (is_addressing(element) && strcmp(element->name, "Action") == 0)
        sb_text_copy(envelope->action, sizeof envelope->action, text);
    if (is_addressing(element) && strcmp(element->name, "MessageID") == 0 &&
        text.len < sizeof envelope->message_id)
        sb_text_copy(envelope->message_id, sizeof envelope->message_id, text);
    if (sb_xml_is(element, NS_WSSE, "Username"))
        sb_text_copy(envelope->username, sizeof envelope->username, text);
    if (sb_xml_is(element, NS_WSSE, "Password"))
        sb_text_copy(envelope->password, sizeof envelope->password, text);
}

static enum sb_status start_part(struct reading *reading, const struct sb_xml_element *element,
                                 struct sb_error *err)
{
    const char *ns = namespace_of(reading->envelope->version);

    reading->in_body = sb_xml_is(element, ns, "Body");
    if (reading->had_body || (!reading->in_body && !sb_xml_is(element, ns, "Header")))
        return sb_fail(err, SB_INVALID, "a SOAP Envelope holds a Header and a Body, not this <%s>",
                       element->name);
    reading->had_body = reading->in_body;
    return SB_OK;
}

/* The element as the body's handler sees it. */
static struct sb_xml_element within_body(const struct reading *reading,
                                         const struct sb_xml_element *element)
{
    struct sb_xml_element inner = *element;

    inner.depth -= reading->envelope->version == SB_NOT_SOAP ? 0 : AT_CONTENT;
    return inner;
}

static enum sb_status on_start(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                               struct sb_error *err)
{
    struct reading *reading = arg;
    struct sb_envelope *envelope = reading->envelope;

    if (element->depth == AT_ENVELOPE)
        envelope->version = sb_xml_is(element, SB_NS_SOAP11, "Envelope")   ? SB_SOAP11
                            : sb_xml_is(element, SB_NS_SOAP12, "Envelope") ? SB_SOAP12
                                                                           : SB_NOT_SOAP;
    if (envelope->version != SB_NOT_SOAP) {
        if (element->depth < AT_CONTENT)
            return element->depth == AT_PART ? start_part(reading, element, err) : SB_OK;
        if (!reading->in_body)
            return start_header(reading, xml, element, err);
    }

    struct sb_xml_element inner = within_body(reading, element);
    if (inner.depth == 0 && envelope->body_name[0] && !envelope->proxied)
        return sb_fail(err, SB_INVALID, "the SOAP Body holds more than one element");
    if (inner.depth == 0 && !envelope->body_name[0]) {
        sb_text_copy(envelope->body_ns, sizeof envelope->body_ns, sb_bytes_of(element->ns));
        sb_text_copy(envelope->body_name, sizeof envelope->body_name, sb_bytes_of(element->name));
    }
    return reading->body->start(reading->body->arg, xml, &inner, err);
}

static enum sb_status on_end(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                             struct sb_error *err)
{
    struct reading *reading = arg;

    if (reading->envelope->version != SB_NOT_SOAP) {
        if (element->depth == AT_ENVELOPE && !reading->envelope->body_name[0] &&
            !(reading->envelope->proxied && reading->had_body))
            return sb_fail(err, SB_INVALID, "the SOAP Body is missing or empty");
        if (element->depth < AT_CONTENT)
            return SB_OK;
        if (!reading->in_body) {
            end_header(reading, element);
            return SB_OK;
        }
    }

    struct sb_xml_element inner = within_body(reading, element);
    return reading->body->end ? reading->body->end(reading->body->arg, xml, &inner, err) : SB_OK;
}

enum sb_status sb_envelope_parse(struct sb_bytes utf8, struct sb_envelope *envelope,
                                 const struct sb_xml_handler *body, struct sb_error *err)
{
    struct reading reading = {.envelope = envelope, .body = body};
    const struct sb_xml_handler handler = {on_start, on_end, &reading};
    enum sb_status status = envelope->is_new ? sb_xml_parse_new(utf8, &handler, err)
                                             : sb_xml_parse(utf8, &handler, err);

    sb_buf_free(&reading.text);
    return status;
}

enum sb_status sb_envelope_require(const struct sb_envelope *envelope, struct sb_error *err)
{
    if (envelope->version != SB_NOT_SOAP)
        return SB_OK;

    enum sb_status status =
        strcmp(envelope->body_name, "Envelope") == 0 ? SB_WRONG_VERSION : SB_INVALID;
    return sb_fail(err, status, "the root element is {%s}%s, not a SOAP 1.1 or 1.2 Envelope",
                   envelope->body_ns, envelope->body_name);
}

static enum sb_status copy_body(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                                struct sb_error *err)
{
    if (arg)
        sb_xml_slice(xml, arg);
    else
        sb_xml_skip(xml);
    return SB_OK;
}

enum sb_status sb_envelope_read(struct sb_bytes message, const char *charset,
                                struct sb_envelope *envelope, struct sb_buf *body,
                                struct sb_error *err)
{
    struct sb_buf scratch = {0};
    struct sb_bytes utf8;
    enum sb_status status =
        sb_xml_to_utf8(message, charset && charset[0] ? charset : NULL, &scratch, &utf8, err);

    if (status == SB_OK)
        status =
            sb_envelope_parse(utf8, envelope, &(struct sb_xml_handler){copy_body, NULL, body}, err);
    sb_buf_free(&scratch);
    return status == SB_OK ? sb_envelope_require(envelope, err) : status;
}

static void begin(struct sb_buf *out, enum sb_soap_version version)
{
    /* No default namespace, or a payload that has none would fall into it. */
    sb_buf_puts(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<soap:Envelope xmlns:soap=\"");
    sb_buf_puts(out, namespace_of(version));
}

void sb_envelope_begin(struct sb_buf *out, enum sb_soap_version version)
{
    begin(out, version);
    sb_buf_puts(out, "\"><soap:Body>");
}

void sb_envelope_begin_header(struct sb_buf *out, enum sb_soap_version version, const char *action)
{
    begin(out, version);
    sb_buf_puts(out, "\" xmlns:wsa=\"" SB_NS_WSA "\"><soap:Header><wsa:Action>");
    sb_buf_puts(out, action);
    sb_buf_puts(out, "</wsa:Action>");
}

void sb_envelope_begin_body(struct sb_buf *out)
{
    sb_buf_puts(out, "</soap:Header><soap:Body>");
}

void sb_envelope_end(struct sb_buf *out)
{
    sb_buf_puts(out, "</soap:Body></soap:Envelope>\n");
}

const char *sb_soap_content_type(enum sb_soap_version version)
{
    return version == SB_SOAP12 ? "application/soap+xml; charset=utf-8" : "text/xml; charset=utf-8";
}
