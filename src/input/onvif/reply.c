#include "input/onvif/reply.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "input/onvif/repair.h"
#include "input/onvif/tags.h"
#include "wire/lifetime.h"

enum { AT_PART = 2, AT_BODY }; /* Beneath sb_repair_namespaces's element, and the Envelope. */
enum { NUMBER_MAX = 1000000 };

/* The element whose parts are being read. */
enum section { NO_SECTION, CLOCK, DEVICE, EVENTS, REFERENCE, PARAMETERS };

struct parser {
    struct sb_producer_reply *parsed;
    enum section section;
    unsigned depth; /* Of the element that began it. */
    struct tm clock;
    struct sb_buf text;
};

static bool is(const struct sb_xml_element *element, const char *name)
{
    return strcmp(element->name, name) == 0;
}

/* NULL unless it is a number of ONVIF's UTCDateTime. */
static int *clock_part(struct parser *parser, const struct sb_xml_element *element)
{
    static const char *const names[] = {"Year", "Month", "Day", "Hour", "Minute", "Second"};
    struct tm *clock = &parser->clock;
    int *const parts[] = {&clock->tm_year, &clock->tm_mon, &clock->tm_mday,
                          &clock->tm_hour, &clock->tm_min, &clock->tm_sec};

    for (size_t i = 0; parser->section == CLOCK && i < SB_COUNT(names); i++)
        if (is(element, names[i]))
            return parts[i];
    return NULL;
}

static bool is_time(const struct sb_xml_element *element)
{
    return element->depth == AT_BODY + 1 &&
           (is(element, "CurrentTime") || is(element, "TerminationTime"));
}

static bool is_address(const struct parser *parser, const struct sb_xml_element *element)
{
    return element->depth == parser->depth + 1 &&
           (((parser->section == DEVICE || parser->section == EVENTS) && is(element, "XAddr")) ||
            (parser->section == REFERENCE && is(element, "Address")));
}

static bool is_parameter(const struct parser *parser, const struct sb_xml_element *element)
{
    return parser->section == PARAMETERS && element->depth == parser->depth + 2;
}

static enum section section_of(const struct sb_xml_element *element)
{
    if (is(element, "UTCDateTime"))
        return CLOCK;
    if (is(element, "Device"))
        return DEVICE;
    if (is(element, "Events"))
        return EVENTS;
    return is(element, "SubscriptionReference") || is(element, "PullPoint") ? REFERENCE
                                                                            : NO_SECTION;
}

static enum sb_status on_start(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                               struct sb_error *err)
{
    struct parser *parser = arg;

    parser->text.len = 0;
    if (element->depth == AT_PART - 1 && !is(element, "Envelope"))
        return sb_fail(err, SB_INVALID, "the answer is a <%s>, not a SOAP Envelope", element->name);
    if (element->depth == AT_BODY && !parser->parsed->name[0])
        sb_text_copy(parser->parsed->name, sizeof parser->parsed->name, sb_bytes_of(element->name));
    if ((element->depth == AT_PART && !is(element, "Body")) ||
        (element->depth == AT_BODY && is(element, "Fault"))) {
        sb_xml_skip(xml);
    } else if (is_parameter(parser, element)) {
        sb_xml_slice(xml, &parser->text);
    } else if (is_time(element) || is_address(parser, element) || clock_part(parser, element)) {
        sb_xml_take_text(xml, &parser->text);
    } else if (parser->section == REFERENCE && element->depth == parser->depth + 1 &&
               is(element, "ReferenceParameters")) {
        parser->section = PARAMETERS;
    } else if (parser->section == NO_SECTION) {
        parser->section = section_of(element);
        parser->depth = element->depth;
    }
    return SB_OK;
}

/* A time, or a duration; or else 0. */
static int64_t read_time(struct sb_bytes written)
{
    struct sb_error ignored;
    int64_t time = 0;

    return sb_lifetime_parse(written, 0, &time, &ignored) == SB_OK ? time : 0;
}

static void add_parameter(struct sb_buf *headers, const char *parameter)
{
    size_t name_end = strcspn(parameter, " \t\r\n/>");

    sb_buf_add(headers, parameter, name_end);
    if (!strstr(parameter, "IsReferenceParameter") && !strstr(parameter, "xmlns:sbwsa"))
        sb_buf_puts(headers, " xmlns:sbwsa=\"" SB_NS_WSA "\" sbwsa:IsReferenceParameter=\"true\"");
    sb_buf_puts(headers, parameter + name_end);
}

static void end_section(struct parser *parser)
{
    struct tm clock = parser->clock;

    if (parser->section == CLOCK && clock.tm_year >= 1970) {
        clock.tm_year -= 1900;
        clock.tm_mon--;
        parser->parsed->now = timegm(&clock) * SB_SECOND;
    }
    parser->section = NO_SECTION;
}

static enum sb_status on_end(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                             struct sb_error *err)
{
    struct parser *parser = arg;
    struct sb_producer_reply *parsed = parser->parsed;
    struct sb_bytes text = sb_text_trim(sb_buf_bytes(&parser->text));
    int *part = clock_part(parser, element);

    if (is_parameter(parser, element)) {
        add_parameter(&parsed->headers, sb_buf_text(&parser->text));
    } else if (is_time(element)) {
        *(is(element, "CurrentTime") ? &parsed->now : &parsed->ends) = read_time(text);
    } else if (is_address(parser, element)) {
        struct sb_buf *address =
            parser->section == DEVICE ? &parsed->device_address : &parsed->address;

        address->len = 0;
        sb_buf_add(address, text.data, text.len);
    } else if (part) {
        *part = (int)(strtoul(sb_buf_text(&parser->text), NULL, 10) % 10000);
    } else if (element->depth == parser->depth) {
        end_section(parser);
    } else if (parser->section == PARAMETERS) {
        parser->section = REFERENCE;
    }
    return SB_OK;
}

static void take_limit(struct sb_producer_reply *parsed, const struct sb_tag *tag,
                       struct sb_bytes text)
{
    char number[16];

    sb_text_copy(number, sizeof number, text);
    if (sb_tag_is(tag, "MaxMessageLimit")) {
        parsed->max_messages = (unsigned)SB_MIN(strtoul(number, NULL, 10), NUMBER_MAX);
    } else if (sb_tag_is(tag, "MaxTimeout")) {
        parsed->has_max_timeout = number[0] == 'P';
        parsed->max_timeout = (unsigned)SB_MIN(read_time(text) / SB_SECOND, NUMBER_MAX);
    } else if (sb_tag_is(tag, "MinimumTime")) {
        parsed->earliest_end = read_time(text);
    } else if (sb_tag_is(tag, "MaximumTime")) {
        parsed->latest_end = read_time(text);
    } else if (sb_tag_is(tag, "Timestamp")) {
        parsed->now = read_time(text);
    }
}

static bool is_fault_structure(const struct sb_tag *tag)
{
    static const char *const names[] = {"Fault", "Code",   "Subcode", "Value",     "Reason",
                                        "Text",  "Detail", "detail",  "faultcode", "faultstring"};

    for (size_t i = 0; i < SB_COUNT(names); i++)
        if (sb_tag_is(tag, names[i]))
            return true;
    return false;
}

static enum sb_status take_text(void *out, struct sb_xml *xml, const struct sb_xml_element *element,
                                struct sb_error *err)
{
    sb_xml_take_text(xml, out);
    return SB_OK;
}

/* Appends text with its references and CDATA resolved, or as it is if it is malformed. */
static void add_character_data(struct sb_buf *out, struct sb_bytes written)
{
    struct sb_buf element = {0};
    struct sb_error ignored;
    size_t before = out->len;

    sb_buf_printf(&element, "<text>%.*s</text>", (int)written.len, written.data);
    if (sb_xml_parse(sb_buf_bytes(&element), &(struct sb_xml_handler){take_text, NULL, out},
                     &ignored) != SB_OK) {
        out->len = before;
        sb_buf_add(out, written.data, written.len);
    }
    sb_buf_free(&element);
}

/* By its tags, so that even a malformed fault is shown. A detail may be only an element's name. */
static void read_fault(struct sb_producer_reply *parsed, struct sb_bytes document)
{
    struct sb_tags tags = {.rest = document};
    struct sb_tag tag, next;
    bool more = sb_tags_next(&tags, &tag);

    while (more && !sb_tag_is(&tag, "Fault"))
        more = sb_tags_next(&tags, &tag);
    for (; more && parsed->fault.len < SB_FAULT_TEXT && sb_tags_next(&tags, &next); tag = next) {
        const char *after = tag.whole.data + tag.whole.len;
        struct sb_bytes text =
            sb_text_trim((struct sb_bytes){after, (size_t)(next.whole.data - after)});
        bool is_named = tag.kind != SB_END_TAG && !is_fault_structure(&tag);

        if (parsed->fault.len && (is_named || text.len))
            sb_buf_puts(&parsed->fault, "; ");
        if (is_named)
            sb_buf_printf(&parsed->fault, "%.*s%s", (int)tag.name.len, tag.name.data,
                          text.len ? " " : "");
        add_character_data(&parsed->fault, text);
        if (tag.kind == SB_START_TAG)
            take_limit(parsed, &tag, text);
    }
}

enum sb_status sb_producer_reply_read(struct sb_bytes body, const char *type,
                                      struct sb_producer_reply *out, struct sb_error *err)
{
    struct parser parser = {.parsed = out};
    struct sb_buf envelope = {0}, repaired = {0}, wrapped = {0};
    struct sb_media_type media;

    sb_media_type_read(type ? type : "", &media);
    sb_messages_find(&out->messages, body, &media, &envelope);
    sb_repair_characters(&repaired, sb_xml_undeclared(sb_buf_bytes(&envelope)));
    sb_repair_namespaces(&wrapped, sb_bytes_of(""), sb_buf_bytes(&repaired));

    enum sb_status status = sb_xml_parse(sb_buf_bytes(&wrapped),
                                         &(struct sb_xml_handler){on_start, on_end, &parser}, err);
    if (status == SB_OK && !out->name[0])
        status = sb_fail(err, SB_INVALID, "the answer has no SOAP Body, or an empty one");
    if (strcmp(out->name, "Fault") == 0)
        read_fault(out, sb_buf_bytes(&repaired));
    sb_buf_free(&envelope);
    sb_buf_free(&repaired);
    sb_buf_free(&wrapped);
    sb_buf_free(&parser.text);
    return status;
}

void sb_producer_reply_free(struct sb_producer_reply *parsed)
{
    sb_buf_free(&parsed->address);
    sb_buf_free(&parsed->headers);
    sb_buf_free(&parsed->device_address);
    sb_buf_free(&parsed->fault);
    sb_messages_free(&parsed->messages);
    *parsed = (struct sb_producer_reply){0};
}
