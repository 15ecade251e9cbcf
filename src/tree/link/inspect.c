#include "tree/link/inspect.h"

#include "base/clock.h"
#include "base/text.h"
#include "content/escape.h"
#include "content/event_fields.h"
#include "content/json/json.h"
#include "content/xml/xml.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/tree/topology.h"

#define TIME_MAX (INT64_C(253402300800) * SB_SECOND) /* The year 10000. */

/* A deleted node's name may since have gone to a trusted node elsewhere. If it was trusted itself,
 * then so was the child. */
static bool is_trusted(struct sb_table *table, const struct sb_entity *child, const char *origin)
{
    return sb_topology_trusted(table, sb_topology_within(table, child->name, origin) ? origin
                                                                                     : child->name);
}

bool sb_event_is_returned(struct sb_table *table, const char *child, const struct sb_event *event)
{
    struct sb_bytes rest = event->homes, listed;
    char home[SB_NAME_MAX + 1];

    while (rest.len && sb_text_split(&rest, ',', &listed))
        if (!sb_text_copy(home, sizeof home, listed) || strcmp(home, child) == 0 ||
            !sb_topology_speaks_for(table, child, home))
            return false;
    return event->homes.len > 0;
}

static enum sb_status check_source(struct sb_table *table, const struct sb_entity *child,
                                   const struct sb_entity *topic, const struct sb_event *event,
                                   struct sb_error *err)
{
    const struct sb_strings *acl = &topic->topic.publishers;

    if (sb_event_is_returned(table, child->name, event))
        return sb_name_check("node", event->origin, err);
    if (!sb_topology_speaks_for(table, child->name, event->origin))
        return sb_fail(err, SB_FORBIDDEN, "its origin \"%.80s\" is not in the subtree of \"%s\"",
                       event->origin, child->name);
    if (!sb_acl_admits_node(acl, event->origin))
        return sb_fail(err, SB_FORBIDDEN,
                       "the publishers of topic \"%s\" list nodes, but not node:%s", topic->name,
                       event->origin);

    /* What was acknowledged under an earlier list must still arrive. And at a trusted node, the
     * publisher may be an administrator, whom no list names. */
    if (!sb_strings_contain(acl, event->publisher) &&
        !sb_strings_contain(&topic->topic.former_publishers, event->publisher) &&
        !is_trusted(table, child, event->origin))
        return sb_fail(err, SB_FORBIDDEN, "\"%.80s\" is not among the publishers of topic \"%s\"",
                       event->publisher, topic->name);
    return SB_OK;
}

static enum sb_status check_labels(const struct sb_event *event, struct sb_error *err)
{
    struct sb_bytes rest = sb_bytes_of(event->path), segment;

    if (rest.len > SB_PATH_MAX || strlen(event->sender) > SB_NAME_MAX ||
        event->sender[strspn(event->sender, "0123456789abcdef.:")])
        return sb_fail(err, SB_INVALID, "its path or its sender is malformed");
    while (sb_text_split(&rest, '/', &segment))
        SB_TRY(sb_segment_check(segment, err));
    return sb_name_check("principal", event->publisher, err);
}

static enum sb_status skip_element(void *arg, struct sb_xml *xml,
                                   const struct sb_xml_element *element, struct sb_error *err)
{
    sb_xml_skip(xml);
    return SB_OK;
}

static enum sb_status check_xml(struct sb_bytes document, struct sb_error *err)
{
    return sb_xml_parse(document, &(struct sb_xml_handler){.start = skip_element}, err);
}

/* They go into a start tag. */
static enum sb_status check_declarations(const char *text, struct sb_error *err)
{
    struct sb_buf tag = {0};

    sb_buf_printf(&tag, "<t xmlns=\"\" Dialect=\"\"%s/>", text);

    enum sb_status status = strchr(text, '<')
                                ? sb_fail(err, SB_INVALID, "a declaration holds a '<'")
                                : check_xml(sb_buf_bytes(&tag), err);
    sb_buf_free(&tag);
    return status;
}

static enum sb_status check_attributes(struct sb_bytes rest, struct sb_error *err)
{
    const char *name = NULL, *value = NULL;

    if (rest.len > SB_ATTRIBUTES_MAX)
        return sb_fail(err, SB_TOO_LARGE, "its attributes are too large");
    while (rest.len) {
        if (!sb_attribute_next(&rest, &name, &value) || !sb_xml_can_carry(sb_bytes_of(value)))
            return sb_fail(err, SB_INVALID, "its attributes are malformed");
        if (strcmp(name, SB_ATTR_TOPIC_XMLNS) == 0)
            SB_TRY(check_declarations(value, err));
        else if (strcmp(name, SB_ATTR_TOPIC) != 0 && !sb_attribute_name_is_free(name))
            return sb_fail(err, SB_INVALID, "it has the unknown attribute \"%.80s\"", name);
    }
    return SB_OK;
}

enum sb_status sb_event_inspect_content(const struct sb_event *event, struct sb_error *err)
{
    struct sb_bytes rest = event->payload, value;

    if (event->payload.len > SB_PAYLOAD_MAX || event->time < 0 || event->time >= TIME_MAX)
        return sb_fail(err, SB_INVALID, "its size or its time is out of range");
    SB_TRY(check_attributes(event->attributes, err));
    if (!sb_event_fields_are_sound(event->fields))
        return sb_fail(err, SB_INVALID, "its fields are malformed");
    if (event->type == SB_XML)
        return check_xml(event->payload, err);
    if (event->type == SB_TEXT)
        return SB_OK;
    SB_TRY(sb_json_take(&rest, &value, err));
    return rest.len ? sb_fail(err, SB_INVALID, "its JSON has a tail") : SB_OK;
}

static bool same_labels(const struct sb_event *a, const struct sb_event *b)
{
    return !a->homes.len && !b->homes.len && strcmp(a->path, b->path) == 0 &&
           strcmp(a->origin, b->origin) == 0 && strcmp(a->publisher, b->publisher) == 0 &&
           strcmp(a->sender, b->sender) == 0;
}

void sb_packet_inspect(struct sb_table *table, const struct sb_entity *child,
                       const struct sb_entity *topic, struct sb_packet *packet,
                       struct sb_refused_events *out)
{
    struct sb_bytes rest = sb_buf_bytes(&packet->records);
    struct sb_event event, passed = {0}; /* Most events are labelled as the one before. */
    struct sb_error err;

    if (!topic)
        sb_error_set(&err, SB_NOT_FOUND, "unknown topic \"%s\"", packet->name);
    for (uint32_t i = 0; sb_event_decode(&rest, &event); i++) {
        bool labelled = (passed.path && same_labels(&event, &passed)) ||
                        (topic && check_labels(&event, &err) == SB_OK &&
                         check_source(table, child, topic, &event, &err) == SB_OK);

        if (labelled && sb_event_inspect_content(&event, &err) == SB_OK) {
            passed = event;
            continue;
        }
        if (out->indexes.len == 0)
            out->first = err;
        sb_put32(sb_buf_zeros(&out->indexes, sizeof i), i);
        packet->numbers[i] = 0;
    }
}
