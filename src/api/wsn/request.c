#include "api/wsn/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/escape.h"
#include "routing/match/path.h"

#define XPATH_DIALECT "http://www.w3.org/TR/1999/REC-xpath-19991116"
#define ONVIF_XPATH_DIALECT "http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"

/* What an element is, by its name and its parent. From SKIPPED on, its content is not visited. */
enum part {
    OPERATION,
    CONSUMER,
    PARAMETERS,
    FILTER,
    POLICY,
    SKIPPED,
    PARAMETER,
    ADDRESS,
    TOPIC,
    CONTENT,
    TIME,
    MAXIMUM,
    DEMAND,
    USE_RAW,
    UNKNOWN
};

enum { DEPTHS = 4 }; /* A reference parameter lies deepest. */

struct reading {
    struct sb_wsn_request *request;
    struct sb_wsn_fault *fault;
    enum part parts[DEPTHS];
    struct sb_buf text;
    char mark[128]; /* The attributes that the reference parameter being copied must gain. */
};

static enum part part_of(enum part parent, const struct sb_xml_element *element)
{
    static const struct {
        const char *ns, *name;
        enum part parent, part;
    } parts[] = {{SB_NS_WSNT, "ConsumerReference", OPERATION, CONSUMER},
                 {SB_NS_WSNT, "Filter", OPERATION, FILTER},
                 {SB_NS_WSNT, "InitialTerminationTime", OPERATION, TIME},
                 {SB_NS_WSNT, "SubscriptionPolicy", OPERATION, POLICY},
                 {SB_NS_WSNT, "TerminationTime", OPERATION, TIME},
                 {SB_NS_WSNT, "Topic", OPERATION, TOPIC},
                 {SB_NS_WSNT, "MaximumNumber", OPERATION, MAXIMUM},
                 {SB_NS_WSNBR, "PublisherReference", OPERATION, SKIPPED},
                 {SB_NS_WSNBR, "Topic", OPERATION, TOPIC},
                 {SB_NS_WSNBR, "Demand", OPERATION, DEMAND},
                 {SB_NS_WSNBR, "InitialTerminationTime", OPERATION, TIME},
                 {SB_NS_WSA, "Address", CONSUMER, ADDRESS},
                 {SB_NS_WSA, "ReferenceParameters", CONSUMER, PARAMETERS},
                 {SB_NS_WSNT, "TopicExpression", FILTER, TOPIC},
                 {SB_NS_WSNT, "MessageContent", FILTER, CONTENT},
                 {SB_NS_WSNT, "UseRaw", POLICY, USE_RAW}};

    /* A part in the wrong namespace must not pass for an extension. */
    bool is_ours = strcmp(element->ns, SB_NS_WSNT) == 0 || strcmp(element->ns, SB_NS_WSNBR) == 0;

    if (parent == PARAMETERS)
        return PARAMETER;
    for (size_t i = 0; i < SB_COUNT(parts); i++) {
        if (parts[i].parent != parent || strcmp(element->name, parts[i].name) != 0)
            continue;
        if (strcmp(element->ns, parts[i].ns) == 0)
            return parts[i].part;
        is_ours = true;
    }
    return is_ours || parent == FILTER || parent == POLICY ? UNKNOWN : SKIPPED;
}

/* Blames a fault whose detail is the name of an element. */
static void blame_element(struct sb_wsn_fault *fault, const char *name, const char *tag,
                          const char *ns, const char *local_name)
{
    fault->name = name;
    sb_buf_printf(&fault->detail, "<wsnt:%s", tag);
    if (ns[0])
        sb_xml_declare(&fault->detail, sb_bytes_of("culprit"), ns);
    sb_buf_printf(&fault->detail, ">%s%s</wsnt:%s>", ns[0] ? "culprit:" : "", local_name, tag);
}

static void blame_filter(struct sb_wsn_fault *fault, const char *ns, const char *local_name)
{
    blame_element(fault, "wsnt:InvalidFilterFault", "UnknownFilter", ns, local_name);
}

static enum sb_status refuse_unknown(struct sb_wsn_fault *fault, enum part parent,
                                     const struct sb_xml_element *element, struct sb_error *err)
{
    if (parent == FILTER) {
        blame_filter(fault, element->ns, element->name);
        return sb_fail(err, SB_INVALID,
                       "the filter {%s}%s is not supported; use TopicExpression or MessageContent",
                       element->ns, element->name);
    }
    if (parent == POLICY) {
        blame_element(fault, "wsnt:UnrecognizedPolicyRequestFault", "UnrecognizedPolicy",
                      element->ns, element->name);
        return sb_fail(err, SB_INVALID, "the policy {%s}%s is not known; the only one is UseRaw",
                       element->ns, element->name);
    }
    return sb_fail(err, SB_INVALID, "{%s}%s has no place here; check its name and namespace",
                   element->ns, element->name);
}

/* Clients misspell these in many ways, and each is a subset of Full, so the last word decides. */
static bool is_topic_dialect(struct sb_bytes dialect)
{
    static const char *const words[] = {"Simple", "Concrete", "Full"};
    struct sb_bytes segment, last = dialect;

    while (sb_text_split(&dialect, '/', &segment))
        last = segment.len ? segment : last;
    for (size_t i = 0; i < SB_COUNT(words); i++)
        if (last.len >= strlen(words[i]) && strncasecmp(last.data, words[i], strlen(words[i])) == 0)
            return true;
    return false;
}

static enum sb_status check_dialect(struct sb_wsn_fault *fault, const struct sb_xml *xml,
                                    enum part part, struct sb_error *err)
{
    struct sb_bytes dialect = sb_text_trim(sb_xml_attribute(xml, "", "Dialect"));

    if (dialect.len == 0)
        return SB_OK;
    if (part == TOPIC && !is_topic_dialect(dialect)) {
        fault->name = "wsnt:TopicExpressionDialectUnknownFault";
        return sb_fail(err, SB_INVALID,
                       "the topic dialect \"%.*s\" is not known; use Simple, Concrete, Full or "
                       "ONVIF's ConcreteSet",
                       (int)SB_MIN(dialect.len, 200), dialect.data);
    }
    if (part == CONTENT && !sb_text_equals(dialect, XPATH_DIALECT) &&
        !sb_text_equals(dialect, ONVIF_XPATH_DIALECT)) {
        fault->name = "wsnt:InvalidMessageContentExpressionFault";
        return sb_fail(err, SB_INVALID,
                       "the MessageContent dialect \"%.*s\" is not supported; use " XPATH_DIALECT,
                       (int)SB_MIN(dialect.len, 200), dialect.data);
    }
    return SB_OK;
}

/* As a header it must be marked, under a prefix that means nothing else to it. */
static void start_parameter(struct reading *reading, struct sb_xml *xml)
{
    char prefix[16] = "wsa";

    for (unsigned n = 1; sb_xml_namespace(xml, sb_bytes_of(prefix)); n++)
        snprintf(prefix, sizeof prefix, "wsa%u", n);
    reading->mark[0] = '\0';
    if (!sb_xml_attribute(xml, SB_NS_WSA, "IsReferenceParameter").data)
        snprintf(reading->mark, sizeof reading->mark,
                 " xmlns:%s=\"" SB_NS_WSA "\" %s:IsReferenceParameter=\"true\"", prefix, prefix);
    sb_xml_slice(xml, &reading->text);
}

static enum sb_status end_parameter(struct reading *reading, struct sb_error *err)
{
    struct sb_buf *reference = &reading->request->reference;
    const char *element = sb_buf_text(&reading->text);
    size_t name_len = strcspn(element, " \t\r\n/>");

    sb_buf_add(reference, element, name_len);
    sb_buf_puts(reference, reading->mark);
    sb_buf_puts(reference, element + name_len);
    if (reference->len > SB_WSN_REFERENCE_MAX)
        return sb_fail(err, SB_TOO_LARGE,
                       "the ReferenceParameters, with their namespaces, may have at most %d bytes",
                       (int)SB_WSN_REFERENCE_MAX);
    return SB_OK;
}

static enum sb_status on_start(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                               struct sb_error *err)
{
    struct reading *reading = arg;

    if (element->depth == 0)
        return SB_OK;

    enum part parent = reading->parts[element->depth - 1], part = part_of(parent, element);
    reading->parts[element->depth] = part;
    reading->text.len = 0;
    if (part == UNKNOWN)
        return refuse_unknown(reading->fault, parent, element, err);
    if (part == TOPIC && parent == FILTER && reading->request->topics.count) {
        blame_filter(reading->fault, element->ns, element->name);
        return sb_fail(err, SB_INVALID,
                       "a Filter may hold one TopicExpression, since an event would have to match "
                       "them all; for either of two topics, write \"a|b\"");
    }
    if (part == PARAMETER)
        start_parameter(reading, xml);
    else if (part >= SKIPPED)
        sb_xml_take_text(xml, &reading->text);
    return check_dialect(reading->fault, xml, part, err);
}

static enum sb_status take_topic(struct sb_wsn_request *request, const char *text,
                                 struct sb_error *err)
{
    struct sb_expression *expression = NULL;
    struct sb_bytes uri;

    text = sb_topic_without_uri(sb_bytes_of(text), &uri).data;
    if (!text[0])
        return sb_fail(err, SB_INVALID, "the topic is empty; give one, such as auth/ssh");
    if (request->topics.count == SB_WSN_TOPICS_MAX)
        return sb_fail(err, SB_TOO_LARGE, "a request may name at most %d topics",
                       SB_WSN_TOPICS_MAX);

    struct sb_buf simple = {0};
    sb_expression_simplify(&simple, text);

    enum sb_status status = sb_expression_parse(sb_buf_text(&simple), &expression, err);
    if (status == SB_OK)
        sb_strings_add(&request->topics, sb_buf_text(&simple));
    sb_expression_free(expression);
    sb_buf_free(&simple);
    return status;
}

static enum sb_status check_xpath(const char *text, struct sb_error *err)
{
    const struct sb_filter *filter = NULL;

    if (!text[0])
        return sb_fail(err, SB_INVALID, "the MessageContent is empty; give an XPath");
    SB_TRY(sb_filter_compile(NULL, text, &filter, err));
    sb_filter_unref(filter);
    return SB_OK;
}

/* An event must pass every filter. */
static enum sb_status take_xpath(struct sb_wsn_request *request, const char *text,
                                 struct sb_error *err)
{
    struct sb_buf earlier = request->xpath;

    SB_TRY(check_xpath(text, err));
    if (earlier.len == 0) {
        sb_buf_puts(&request->xpath, text);
        return SB_OK;
    }
    request->xpath = (struct sb_buf){0};
    sb_buf_printf(&request->xpath, "(%s) and (%s)", sb_buf_text(&earlier), text);
    sb_buf_free(&earlier);
    return check_xpath(sb_buf_text(&request->xpath), err);
}

static enum sb_status take_maximum(struct sb_wsn_request *request, const char *text,
                                   struct sb_error *err)
{
    const char *digits = text + (text[0] == '+');

    if (digits[strspn(digits, "0123456789")])
        return sb_fail(err, SB_INVALID, "MaximumNumber must be a whole number, not \"%.40s\"",
                       text);
    request->has_maximum = digits[0] != '\0';
    request->maximum = strtoull(digits, NULL, 10); /* One that is too large saturates. */
    return SB_OK;
}

/* Takes the text that the element held. */
static enum sb_status take(struct reading *reading, enum part part, const char *text,
                           struct sb_error *err)
{
    struct sb_wsn_request *request = reading->request;

    switch (part) {
    case ADDRESS:
        request->consumer.len = 0;
        sb_buf_puts(&request->consumer, text);
        return SB_OK;
    case TOPIC:
        return sb_wsn_blame(reading->fault, "wsnt:InvalidTopicExpressionFault",
                            take_topic(request, text, err));
    case CONTENT:
        return sb_wsn_blame(reading->fault, "wsnt:InvalidMessageContentExpressionFault",
                            take_xpath(request, text, err));
    case TIME:
        request->has_time = true;
        sb_buf_puts(&request->time, text);
        return SB_OK;
    case MAXIMUM:
        return take_maximum(request, text, err);
    case DEMAND:
        request->demand = text[0] && strcmp(text, "false") != 0 && strcmp(text, "0") != 0;
        return SB_OK;
    case USE_RAW:
        request->raw = true;
        return SB_OK;
    default:
        return SB_OK;
    }
}

static enum sb_status on_end(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                             struct sb_error *err)
{
    struct reading *reading = arg;
    enum part part = reading->parts[element->depth];

    if (part == PARAMETER)
        return end_parameter(reading, err);

    /* It is what a toolkit sends when it has failed to set the topic. */
    if (part == FILTER && reading->request->topics.count + reading->request->xpath.len == 0) {
        blame_filter(reading->fault, element->ns, element->name);
        return sb_fail(err, SB_INVALID,
                       "the Filter is empty; give it a TopicExpression, or leave it out to "
                       "subscribe to everything");
    }

    struct sb_bytes trimmed = sb_text_trim(sb_buf_bytes(&reading->text));
    char *text = sb_strndup(trimmed.data, trimmed.len);
    enum sb_status status = take(reading, part, text, err);

    free(text);
    return status;
}

enum sb_status sb_wsn_request_read(struct sb_bytes message, const char *charset,
                                   struct sb_wsn_request *request, struct sb_wsn_fault *fault,
                                   struct sb_error *err)
{
    struct reading reading = {.request = request, .fault = fault, .parts = {OPERATION}};
    struct sb_envelope envelope = {0};
    struct sb_buf scratch = {0};
    struct sb_bytes utf8;
    enum sb_status status = sb_xml_to_utf8(message, charset, &scratch, &utf8, err);

    if (status == SB_OK)
        status = sb_envelope_parse(utf8, &envelope,
                                   &(struct sb_xml_handler){on_start, on_end, &reading}, err);
    sb_buf_free(&scratch);
    sb_buf_free(&reading.text);
    return status;
}

void sb_wsn_request_free(struct sb_wsn_request *request)
{
    sb_buf_free(&request->consumer);
    sb_buf_free(&request->reference);
    sb_strings_free(&request->topics);
    sb_buf_free(&request->xpath);
    sb_buf_free(&request->time);
}
