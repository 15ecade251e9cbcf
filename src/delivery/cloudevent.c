#include "delivery/cloudevent.h"

#include "base/clock.h"
#include "base/text.h"
#include "content/escape.h"
#include "content/json.h"
#include "delivery/stencil.h"

void sb_cloudevent_context(const struct sb_event *event, sb_context_visitor *visit, void *arg)
{
    static const char prefix[] = SB_NODE_URN;
    char id[SB_ID_TEXT], time[SB_TIME_TEXT], source[sizeof prefix + SB_NAME_MAX];
    struct sb_bytes attributes = event->attributes;
    const char *name = NULL, *value = NULL;

    memcpy(source, prefix, sizeof prefix);
    sb_text_copy(source + strlen(prefix), SB_NAME_MAX + 1, sb_bytes_of(event->origin));
    visit(arg, "id", sb_event_id_format(event->id, id));
    visit(arg, "source", source);
    visit(arg, "type", "signalbox.event");
    visit(arg, "subject", event->path);
    visit(arg, "time", sb_time_format(event->time, time));
    visit(arg, "priority", sb_priority_names[event->priority]);
    visit(arg, "tier", sb_tier_names[event->tier]);
    visit(arg, "publisher", event->publisher);
    visit(arg, "sender", event->sender);
    while (sb_attribute_next(&attributes, &name, &value))
        if (name[0] != '_')
            visit(arg, name, value);
}

const char *sb_cloudevent_content_type(const struct sb_event *event)
{
    static const char *const types[] = {
        [SB_XML] = "application/xml", [SB_JSON] = "application/json", [SB_TEXT] = "text/plain"};

    return types[event->type];
}

void sb_cloudevent_member(void *out, const char *name, const char *value)
{
    sb_buf_puts(out, ",\"");
    sb_buf_puts(out, name);
    sb_buf_puts(out, "\":");
    sb_json_quote(out, sb_bytes_of(value));
}

static size_t write_head(struct sb_buf *out, const struct sb_event *event)
{
    sb_buf_puts(out, "{\"specversion\":\"1.0\"");

    size_t id_at = out->len + strlen(",\"id\":\"");
    sb_cloudevent_context(event, sb_cloudevent_member, out);
    sb_cloudevent_member(out, "datacontenttype", sb_cloudevent_content_type(event));
    return id_at;
}

void sb_cloudevent_write(struct sb_buf *out, const struct sb_event *event)
{
    static _Thread_local struct sb_stencil stencil;

    sb_stencil_write(&stencil, write_head, out, event);
    if (event->type == SB_JSON) {
        sb_buf_puts(out, ",\"data\":");
        sb_json_one_line(out, event->payload);
    } else if (sb_utf8_valid(event->payload)) {
        sb_buf_puts(out, ",\"data\":");
        sb_json_quote(out, event->payload);
    } else {
        sb_buf_puts(out, ",\"data_base64\":\"");
        sb_text_base64(out, event->payload);
        sb_buf_putc(out, '"');
    }
    sb_buf_putc(out, '}');
}
