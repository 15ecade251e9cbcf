#include "input/wef/reply.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/ascii.h"
#include "base/random.h"
#include "content/escape.h"
#include "event/event.h"
#include "input/wef/query.h"

#define SUBSCRIPTIONS_PATH "/wsman/subscriptions/"
#define ENVELOPE_MAX "512000" /* Bytes. */

#define XMLNS_SOAP " xmlns:s=\"" SB_WSMAN_SOAP "\" xmlns:a=\"" SB_WSMAN_ADDRESSING "\""
#define XMLNS_ENUMERATION " xmlns:n=\"" SB_WSMAN_ENUMERATION "\""
#define XMLNS_WSMAN                                                                                \
    " xmlns:w=\"" SB_WSMAN_DMTF ".xsd\" xmlns:p=\"" SB_WSMAN_MICROSOFT "/wsman.xsd\""
#define ANONYMOUS SB_WSMAN_ADDRESSING "/role/anonymous"
#define MANDATORY " s:mustUnderstand=\"true\""
#define OPTIONAL " s:mustUnderstand=\"false\""
#define LOCALES                                                                                    \
    "<w:Locale xml:lang=\"en-US\"" OPTIONAL "/><p:DataLocale xml:lang=\"en-US\"" OPTIONAL "/>"

/* GUIDs */

struct guid {
    char text[SB_ID_TEXT];
};

static struct guid guid_of(const unsigned char bytes[SB_ID_SIZE])
{
    struct guid guid = {""};

    for (char *at = sb_event_id_format(bytes, guid.text); *at; at++)
        *at = (char)toupper(*at);
    return guid;
}

static struct guid random_guid(void)
{
    unsigned char bytes[SB_ID_SIZE];

    sb_system_random.fill(&sb_system_random, bytes, sizeof bytes);
    return guid_of(bytes);
}

/* It starts with the id's sixteen digits. */
static struct guid guid_of_source(uint64_t id)
{
    unsigned char bytes[SB_ID_SIZE] = {0};

    id = htobe64(id);
    memcpy(bytes, &id, sizeof id);
    return guid_of(bytes);
}

uint64_t sb_wef_source_of_path(const char *path)
{
    uint64_t id = 0;

    if (!sb_starts_with_any_case(path, SUBSCRIPTIONS_PATH))
        return 0;
    path += strlen(SUBSCRIPTIONS_PATH);
    for (size_t i = 0; i < strlen("01234567-89AB-CDEF") && path[i]; i++)
        if (sb_hex_digit(path[i]) >= 0)
            id = id << 4 | (uint64_t)sb_hex_digit(path[i]);
    return sb_starts_with_any_case(path, guid_of_source(id).text) ? id : 0;
}

/* A subscription */

static void write_options(struct sb_buf *out, const struct sb_entity *source, bool from_start)
{
    sb_buf_printf(out,
                  "<w:OptionSet xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">"
                  "<w:Option Name=\"SubscriptionName\">%s</w:Option>"
                  "<w:Option Name=\"Compression\">SLDC</w:Option>"
                  "<w:Option Name=\"CDATA\" xsi:nil=\"true\"/>"
                  "<w:Option Name=\"ContentFormat\">%s</w:Option>"
                  "<w:Option Name=\"IgnoreChannelError\" xsi:nil=\"true\"/>%s</w:OptionSet>",
                  source->name,
                  source->source.producer.windows.text == SB_RAW_TEXT ? "Raw" : "RenderedText",
                  from_start ? "<w:Option Name=\"ReadExistingEvents\" xsi:nil=\"true\"/>" : "");
}

static void write_address(struct sb_buf *out, uint64_t source, struct sb_wef_endpoint endpoint,
                          const char *version)
{
    sb_buf_printf(out, "<a:Address>%s://", endpoint.issuer ? "HTTPS" : "HTTP");
    sb_xml_escape(out, sb_bytes_of(endpoint.host));
    sb_buf_printf(out,
                  SUBSCRIPTIONS_PATH "%s/1</a:Address><a:ReferenceProperties>"
                                     "<e:Identifier>%s</e:Identifier></a:ReferenceProperties>",
                  guid_of_source(source).text, version);
}

static void write_policy(struct sb_buf *out, const char *issuer)
{
    sb_buf_printf(out,
                  "<c:Policy xmlns:c=\"http://schemas.xmlsoap.org/ws/2002/12/policy\" "
                  "xmlns:auth=\"" SB_WSMAN_MICROSOFT "/authentication\"><c:ExactlyOne><c:All>"
                  "<auth:Authentication Profile=\"" SB_WSMAN_DMTF "/secprofile/%s\">",
                  issuer ? "https/mutual" : "http/spnego-kerberos");
    if (issuer)
        sb_buf_printf(out,
                      "<auth:ClientCertificate><auth:Thumbprint Role=\"issuer\">%s"
                      "</auth:Thumbprint></auth:ClientCertificate>",
                      issuer);
    sb_buf_puts(out, "</auth:Authentication></c:All></c:ExactlyOne></c:Policy>");
}

/* All of the Subscribe element that comes before the bookmark. */
static void write_terms(struct sb_buf *out, const struct sb_entity *source,
                        struct sb_wef_endpoint endpoint, const char *version)
{
    const struct sb_windows_subscription *settings = &source->source.producer.windows;

    sb_buf_puts(out, "<e:EndTo>");
    write_address(out, source->id, endpoint, version);
    sb_buf_printf(out,
                  "</e:EndTo><e:Delivery Mode=\"" SB_WSMAN_DMTF "/Events\">"
                  "<w:Heartbeats>PT%" PRIu64 ".000S</w:Heartbeats><e:NotifyTo>",
                  settings->heartbeat);
    write_address(out, source->id, endpoint, version);
    write_policy(out, endpoint.issuer);
    sb_buf_puts(out, "</e:NotifyTo><w:ConnectionRetry Total=\"5\">PT60.0S</w:ConnectionRetry>");
    if (settings->batch)
        sb_buf_printf(out, "<w:MaxElements>%" PRIu64 "</w:MaxElements>", settings->batch);
    sb_buf_printf(
        out,
        "<w:MaxTime>PT%" PRIu64 ".000S</w:MaxTime>"
        "<w:MaxEnvelopeSize Policy=\"Notify\">" ENVELOPE_MAX "</w:MaxEnvelopeSize>" LOCALES
        "<w:ContentEncoding>UTF-16</w:ContentEncoding></e:Delivery>"
        "<w:Filter Dialect=\"http://schemas.microsoft.com/win/2004/08/events/eventquery\">",
        settings->linger);
    sb_wef_query_write(out, &source->source.producer);
    sb_buf_puts(out, "</w:Filter>");
}

static struct guid version_of(const struct sb_entity *source, struct sb_wef_endpoint endpoint)
{
    unsigned char hash[SB_HASH_SIZE];
    struct sb_buf terms = {0};

    write_options(&terms, source, source->source.producer.windows.reads_existing);
    write_terms(&terms, source, endpoint, "");
    sb_sha256(terms.data, terms.len, hash);
    sb_buf_free(&terms);
    return guid_of(hash);
}

void sb_wef_write_subscription(struct sb_buf *out, const struct sb_entity *source,
                               struct sb_wef_endpoint endpoint, const char *bookmark)
{
    const struct guid version = version_of(source, endpoint);
    bool from_start = !bookmark && source->source.producer.windows.reads_existing;

    sb_buf_printf(out,
                  "<m:Subscription xmlns:m=\"" SB_WSMAN_MICROSOFT "/subscription\">"
                  "<m:Version>uuid:%s</m:Version>"
                  "<s:Envelope" XMLNS_SOAP " xmlns:e=\"" SB_WSMAN_EVENTING
                  "\"" XMLNS_ENUMERATION XMLNS_WSMAN "><s:Header><a:To>" ANONYMOUS "</a:To>"
                  "<w:ResourceURI" MANDATORY ">" SB_WSMAN_MICROSOFT
                  "/windows/EventLog</w:ResourceURI>"
                  "<a:ReplyTo><a:Address" MANDATORY ">" ANONYMOUS "</a:Address></a:ReplyTo>"
                  "<a:Action" MANDATORY ">" SB_WSMAN_EVENTING "/Subscribe</a:Action>"
                  "<w:MaxEnvelopeSize" MANDATORY ">" ENVELOPE_MAX "</w:MaxEnvelopeSize>"
                  "<a:MessageID>uuid:%s</a:MessageID>" LOCALES "<p:OperationID" OPTIONAL
                  ">uuid:%s</p:OperationID>"
                  "<p:SequenceId" OPTIONAL ">1</p:SequenceId>",
                  version.text, random_guid().text, random_guid().text);
    write_options(out, source, from_start);
    sb_buf_puts(out, "</s:Header><s:Body><e:Subscribe>");
    write_terms(out, source, endpoint, version.text);
    if (bookmark || from_start)
        sb_buf_printf(out, "<w:Bookmark>%s</w:Bookmark>",
                      bookmark ? bookmark : SB_WSMAN_DMTF "/bookmark/earliest");
    sb_buf_puts(out, "<w:SendBookmarks/></e:Subscribe></s:Body></s:Envelope></m:Subscription>");
}

/* Replies */

static void write_operation(struct sb_buf *out, const struct sb_wef_message *request)
{
    if (request->operation_id.len == 0)
        return;
    sb_buf_puts(out, "<p:OperationID" OPTIONAL ">");
    sb_xml_escape(out, sb_buf_bytes(&request->operation_id));
    sb_buf_puts(out, "</p:OperationID><p:SequenceId>1</p:SequenceId>");
}

static void end_header(struct sb_buf *out, const struct sb_wef_message *request)
{
    sb_buf_puts(out, "<a:RelatesTo>");
    sb_xml_escape(out, sb_buf_bytes(&request->message_id));
    sb_buf_puts(out, "</a:RelatesTo></s:Header>");
}

void sb_wef_write_enumeration(struct sb_buf *out, const struct sb_wef_message *request,
                              struct sb_bytes subscriptions)
{
    sb_buf_printf(out,
                  "<s:Envelope xml:lang=\"en-US\"" XMLNS_SOAP XMLNS_ENUMERATION XMLNS_WSMAN
                  "><s:Header><a:Action>" SB_WSMAN_ENUMERATION "/EnumerateResponse</a:Action>"
                  "<a:MessageID>uuid:%s</a:MessageID><a:To>" ANONYMOUS "</a:To>",
                  random_guid().text);
    write_operation(out, request);
    end_header(out, request);
    sb_buf_puts(out, "<s:Body><n:EnumerateResponse><n:EnumerationContext></n:EnumerationContext>"
                     "<w:Items>");
    sb_buf_add(out, subscriptions.data, subscriptions.len);
    sb_buf_puts(out, "</w:Items><w:EndOfSequence/></n:EnumerateResponse></s:Body></s:Envelope>");
}

void sb_wef_write_ack(struct sb_buf *out, const struct sb_wef_message *request)
{
    sb_buf_printf(out,
                  "<s:Envelope xml:lang=\"en-US\"" XMLNS_SOAP XMLNS_WSMAN
                  "><s:Header><a:Action>" SB_WSMAN_DMTF "/Ack</a:Action>"
                  "<a:MessageID>uuid:%s</a:MessageID>",
                  random_guid().text);
    write_operation(out, request);
    sb_buf_puts(out, "<a:To>" ANONYMOUS "</a:To>");
    end_header(out, request);
    sb_buf_puts(out, "<s:Body></s:Body></s:Envelope>");
}
