#include <libxml/parser.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/json/json.h"
#include "content/xml/libxml.h"
#include "content/xml/xml.h"
#include "fuzz.h"
#include "output/format/cloudevent.h"
#include "output/format/format.h"
#include "tests/unit/support/entities.h"
#include "tree/link/inspect.h"
#include "wire/envelope.h"

bool same_bytes(struct sb_bytes a, struct sb_bytes b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

bool lies_within(struct sb_bytes part, struct sb_bytes whole)
{
    return part.data >= whole.data && part.data + part.len <= whole.data + whole.len;
}

void check_refusal(enum sb_status status, const struct sb_error *err)
{
    SB_ASSERT(status > SB_OK && status < SB_FULL);
    SB_ASSERT(err->status == status && err->text[0]);
}

/* Namespaces in XML does not ask a parser to check that a namespace's name is a URI. */
static void count_mistake(void *mistakes, sb_libxml_error *error)
{
    *(int *)mistakes += error->level >= XML_ERR_ERROR && error->code != XML_WAR_NS_URI;
}

xmlDocPtr read_tree(struct sb_bytes document)
{
    int mistakes = 0;

    xmlSetStructuredErrorFunc(&mistakes, count_mistake);

    xmlDocPtr tree = xmlReadMemory(document.data, (int)document.len, NULL, NULL, SB_XML_OPTIONS);
    xmlSetStructuredErrorFunc(NULL, NULL);
    if (mistakes == 0)
        return tree;
    xmlFreeDoc(tree);
    return NULL;
}

static enum sb_status skip_element(void *arg, struct sb_xml *xml,
                                   const struct sb_xml_element *element, struct sb_error *err)
{
    sb_xml_skip(xml);
    return SB_OK;
}

bool is_xml(struct sb_bytes document)
{
    struct sb_error err;

    return sb_xml_parse(document, &(struct sb_xml_handler){.start = skip_element}, &err) == SB_OK;
}

bool is_json(struct sb_bytes text)
{
    struct sb_bytes value;
    struct sb_error err;

    return sb_json_take(&text, &value, &err) == SB_OK && text.len == 0;
}

static struct sb_event published_at_shop(struct sb_event event)
{
    event.publisher = "gate";
    event.origin = "shop";
    event.sender = event.sender ? event.sender : "192.0.2.1";
    return event;
}

bool passes_inspection(const struct sb_event *event)
{
    static struct sb_table *table;
    struct sb_event sent = published_at_shop(*event);
    struct sb_packet packet = {0};
    struct sb_refused_events refusals = {0};

    if (!table) {
        table = new_tree();
        put(table, new_topic("auth", "gate", ""));
    }
    sb_event_encode(&sent, &packet.records);
    SB_PUSH(packet.numbers, packet.count, 1);
    sb_packet_inspect(table, named(table, SB_NODE, "east"), named(table, SB_TOPIC, "auth"), &packet,
                      &refusals);

    bool passed = packet.numbers[0] != 0;
    SB_ASSERT(passed == (refusals.indexes.len == 0));
    sb_buf_free(&refusals.indexes);
    sb_packet_free(&packet);
    return passed;
}

static void check_as_soap(const struct sb_event *event)
{
    struct sb_buf body = {0};

    sb_buf_puts(&body, "<wsnt:Notify xmlns:wsnt='" SB_NS_WSNT "' xmlns:wsa='" SB_NS_WSA "'>");
    sb_soap_add_message(&body, event);
    sb_buf_puts(&body, "</wsnt:Notify>");

    xmlDocPtr tree = read_tree(sb_buf_bytes(&body));
    SB_ASSERT(tree && xmlChildElementCount(xmlDocGetRootElement(tree)) == 1);

    xmlNodePtr message = xmlFirstElementChild(xmlDocGetRootElement(tree));
    SB_ASSERT(xmlChildElementCount(message) == 3);
    SB_ASSERT(xmlChildElementCount(xmlLastElementChild(message)) == 1);
    xmlFreeDoc(tree);
    sb_buf_free(&body);
}

static void check_as_cloudevent(const struct sb_event *event)
{
    struct sb_buf line = {0}, scratch = {0};
    struct sb_bytes subject;

    sb_cloudevent_write(&line, event);
    SB_ASSERT(!strpbrk(sb_buf_text(&line), "\r\n") && strlen(line.data) == line.len);

    /* The object is one level more than a payload may have. */
    if (event->type != SB_JSON || event->payload.len < 2 * SB_NESTING_MAX) {
        SB_ASSERT(is_json(sb_buf_bytes(&line)));
        SB_ASSERT(sb_json_member(sb_buf_bytes(&line), sb_bytes_of("subject"), &subject));
        SB_ASSERT(sb_text_equals(sb_json_unquote(subject, &scratch), event->path));
    }
    sb_buf_free(&scratch);
    sb_buf_free(&line);
}

void check_deliverable(const struct sb_event *event)
{
    struct sb_event sent = published_at_shop(*event);

    check_as_soap(&sent);
    check_as_cloudevent(&sent);
}

void check_accepted(const struct sb_event *event)
{
    SB_ASSERT(passes_inspection(event));
    check_deliverable(event);
}
