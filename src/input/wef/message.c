#include "input/wef/message.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/text.h"
#include "content/xml/xml.h"

#define WSMAN SB_WSMAN_DMTF ".xsd"

/* Indexed by action. */
static const char *const action_uris[] = {
    SB_WSMAN_ENUMERATION "/Enumerate", SB_WSMAN_MICROSOFT "/wsman/End",
    SB_WSMAN_DMTF "/Events",           SB_WSMAN_DMTF "/Heartbeat",
    SB_WSMAN_DMTF "/DroppedEvents",    SB_WSMAN_EVENTING "/SubscriptionEnd"};

struct reader {
    struct sb_wef_message *message;
    struct sb_buf action, dropped;
    bool in_header, in_event;
};

static void start_header(struct reader *reader, struct sb_xml *xml,
                         const struct sb_xml_element *element)
{
    struct sb_wef_message *message = reader->message;

    message->wants_ack |= sb_xml_is(element, WSMAN, "AckRequested");
    if (sb_xml_is(element, SB_WSMAN_ADDRESSING, "Action"))
        sb_xml_take_text(xml, &reader->action);
    else if (sb_xml_is(element, SB_WSMAN_ADDRESSING, "MessageID"))
        sb_xml_take_text(xml, &message->message_id);
    else if (sb_xml_is(element, SB_WSMAN_MICROSOFT "/wsman.xsd", "OperationID"))
        sb_xml_take_text(xml, &message->operation_id);
    else if (sb_xml_is(element, WSMAN, "Bookmark"))
        sb_xml_slice(xml, &message->bookmark);
    else
        sb_xml_skip(xml);
}

static bool is_detail(const struct sb_xml_element *element)
{
    return sb_xml_is(element, SB_WSMAN_MICROSOFT "/wsmanfault", "WSManFault") ||
           sb_xml_is(element, SB_WSMAN_EVENTING, "Reason");
}

/* In a batch, a report of dropped events takes their place, and has an action of its own. */
static void start_event(struct reader *reader, struct sb_xml *xml)
{
    struct sb_bytes action = sb_xml_attribute(xml, "", "Action");

    reader->in_event = !action.data || !sb_text_equals(action, action_uris[SB_WEF_DROPPED_EVENTS]);
    if (reader->in_event)
        sb_xml_take_text(xml, &reader->message->events);
}

static enum sb_status on_start(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                               struct sb_error *err)
{
    struct reader *reader = arg;

    if (element->depth == 0 && !sb_xml_is(element, SB_WSMAN_SOAP, "Envelope"))
        return sb_fail(err, SB_INVALID, "the message is not a SOAP 1.2 envelope");
    if (element->depth <= 1)
        reader->in_header = sb_xml_is(element, SB_WSMAN_SOAP, "Header");
    else if (reader->in_header)
        start_header(reader, xml, element);
    else if (sb_xml_is(element, WSMAN, "Event"))
        start_event(reader, xml);
    else if (sb_xml_is(element, WSMAN, "DroppedEvents"))
        sb_xml_take_text(xml, &reader->dropped);
    else if (is_detail(element))
        sb_xml_take_text(xml, &reader->message->detail);
    return SB_OK;
}

static enum sb_status on_end(void *arg, struct sb_xml *xml, const struct sb_xml_element *element,
                             struct sb_error *err)
{
    struct reader *reader = arg;

    if (reader->in_event) {
        sb_buf_putc(&reader->message->events, '\0');
        reader->in_event = false;
    } else if (!reader->in_header && sb_xml_is(element, WSMAN, "DroppedEvents")) {
        uint32_t said = (uint32_t)strtoul(sb_buf_text(&reader->dropped), NULL, 10);

        reader->message->dropped += SB_MAX(said, 1);
        reader->dropped.len = 0;
    }
    return SB_OK;
}

/* Cuts the buffer down to a part of itself, trimmed. */
static void keep(struct sb_buf *buf, struct sb_bytes part)
{
    part = sb_text_trim(part);
    if (part.len)
        memmove(buf->data, part.data, part.len);
    buf->len = part.len;
}

/* The content goes back to the machine as it came, without the envelope's namespaces. */
static enum sb_status unwrap_bookmark(struct sb_buf *bookmark, struct sb_error *err)
{
    if (bookmark->len == 0)
        return SB_OK;

    const char *start = strchr(sb_buf_text(bookmark), '>') + 1, *end = strrchr(start, '<');
    keep(bookmark, sb_bytes_between(start, end ? end : start));
    if (bookmark->len > SB_WEF_BOOKMARK_MAX)
        return sb_fail(err, SB_TOO_LARGE, "the bookmark is larger than the limit of %d KiB",
                       (int)(SB_WEF_BOOKMARK_MAX / SB_KIB));
    if (bookmark->len && !sb_xml_is_well_formed(sb_buf_bytes(bookmark)))
        return sb_fail(err, SB_INVALID, "the bookmark is not one XML element that stands alone");
    return SB_OK;
}

static enum sb_status finish(struct reader *reader, struct sb_error *err)
{
    struct sb_wef_message *message = reader->message;
    struct sb_buf *texts[] = {&reader->action, &message->message_id, &message->operation_id,
                              &message->detail};

    for (size_t i = 0; i < SB_COUNT(texts); i++)
        keep(texts[i], sb_buf_bytes(texts[i]));
    if (message->message_id.len == 0 ||
        SB_MAX(message->message_id.len, message->operation_id.len) > SB_WEF_ID_MAX)
        return sb_fail(err, SB_INVALID,
                       "the message needs a MessageID, and its ids may have at most %d bytes",
                       SB_WEF_ID_MAX);
    for (size_t i = 0; i < SB_COUNT(action_uris); i++) {
        if (strcmp(sb_buf_text(&reader->action), action_uris[i]) == 0) {
            message->action = (enum sb_wef_action)i;
            return unwrap_bookmark(&message->bookmark, err);
        }
    }
    return sb_fail(err, SB_INVALID, "the action \"%.200s\" is not part of event forwarding",
                   sb_buf_text(&reader->action));
}

enum sb_status sb_wef_message_read(struct sb_bytes utf8, struct sb_wef_message *out,
                                   struct sb_error *err)
{
    struct reader reader = {out};

    sb_buf_space(&out->events, utf8.len);

    enum sb_status status =
        sb_xml_parse(utf8, &(struct sb_xml_handler){on_start, on_end, &reader}, err);
    if (status == SB_OK)
        status = finish(&reader, err);
    sb_buf_free(&reader.action);
    sb_buf_free(&reader.dropped);
    return status;
}

void sb_wef_message_free(struct sb_wef_message *message)
{
    sb_buf_free(&message->message_id);
    sb_buf_free(&message->operation_id);
    sb_buf_free(&message->bookmark);
    sb_buf_free(&message->events);
    sb_buf_free(&message->detail);
}
