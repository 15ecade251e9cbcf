/* syslog.c - RFC 5424 messages, framed for a stream as in RFC 5425 and RFC 6587. */
#include <stdio.h>

#include "base/clock.h"
#include "output/format/fill.h"
#include "output/format/format.h"
#include "routing/match/severity.h"

/* Signalbox has no enterprise number, so this is the one that is kept for examples. */
#define OUR_ELEMENT "signalbox@32473"

enum { HOST_MAX = 255, APPLICATION_MAX = 48, PROCID_MAX = 128, MSGID_MAX = 32 };

enum { FRAMED_BY_COUNT, FRAMED_BY_NEWLINE };

static const struct sb_option framing_option = {
    .name = "framing",
    .type = SB_OPTION_CHOICE,
    .placeholder = "KIND",
    .help = "what marks the end of a message",
    .choices = (const char *const[]){"count", "newline", NULL},
    .default_number = FRAMED_BY_COUNT,
};

/* By default, rsyslog cuts or splits a longer message, and the sender cannot tell. */
static const struct sb_option max_size_option = {
    .name = "max-size",
    .type = SB_OPTION_SIZE,
    .placeholder = "SIZE",
    .help = "the longest message",
    .least = SB_KIB,
    .most = 8 * SB_MIB,
    .default_number = 8096,
};

static const struct sb_option *const options[] = {&framing_option, &max_size_option, NULL};

/* A field of the header is printable ASCII, with no space. */
static void add_field(struct sb_buf *out, const struct sb_event *event, const char *attribute,
                      const char *fallback, size_t most)
{
    const char *text = sb_event_attribute(event, attribute);

    text = text && text[0] ? text : fallback;
    sb_buf_putc(out, ' ');
    for (size_t i = 0; i < most && text[i]; i++)
        sb_buf_add(out, text[i] > ' ' && text[i] <= '~' ? &text[i] : "_", 1);
}

static void add_parameter(struct sb_buf *out, const char *name, const char *value)
{
    sb_buf_printf(out, " %s=\"", name);
    for (; *value; value++) {
        if (strchr("\"\\]", *value))
            sb_buf_putc(out, '\\');
        sb_buf_putc(out, *value);
    }
    sb_buf_putc(out, '"');
}

static void add_message(struct sb_buf *out, const struct sb_event *event)
{
    const char *facility = sb_event_attribute(event, "facility");
    char id[SB_ID_TEXT], time[SB_TIME_TEXT];

    sb_buf_printf(out, "<%d>1 %s",
                  sb_facility_parse(facility ? facility : "") * SB_SEVERITIES +
                      sb_event_severity(event),
                  sb_time_format(event->time, time));
    add_field(out, event, "host", event->origin, HOST_MAX);
    add_field(out, event, "application", "signalbox", APPLICATION_MAX);
    add_field(out, event, "procid", "-", PROCID_MAX);
    add_field(out, event, "msgid", "-", MSGID_MAX);
    sb_buf_puts(out, " [" OUR_ELEMENT);
    add_parameter(out, "id", sb_event_id_format(event->id, id));
    add_parameter(out, "path", event->path);
    add_parameter(out, "priority", sb_priority_names[event->priority]);
    add_parameter(out, "publisher", event->publisher);
    add_parameter(out, "origin", event->origin);
    sb_buf_puts(out, "] ");
    sb_buf_add(out, event->payload.data, event->payload.len);
}

/* What would end the line early is written as rsyslog writes it. */
static void add_as_line(struct sb_buf *body, struct sb_bytes message)
{
    for (size_t i = 0; i < message.len; i++) {
        if (strchr("\r\n", message.data[i]))
            sb_buf_printf(body, "#%03o", (unsigned)message.data[i]);
        else
            sb_buf_putc(body, message.data[i]);
    }
    sb_buf_putc(body, '\n');
}

static void add(struct sb_buf *body, const struct sb_subscription *to, const struct sb_event *event)
{
    struct sb_buf message = {0};

    add_message(&message, event);
    if (sb_option_number(to->options, &framing_option) == FRAMED_BY_NEWLINE) {
        add_as_line(body, sb_buf_bytes(&message));
    } else {
        sb_buf_printf(body, "%zu ", message.len);
        sb_buf_add(body, message.data, message.len);
    }
    sb_buf_free(&message);
}

static const char *check_size(const struct sb_subscription *to, struct sb_bytes frame)
{
    size_t len = frame.len;

    /* rsyslog applies its limit again once it has escaped the control characters. */
    if (!sb_option_text(to->options, &max_size_option))
        for (size_t i = 0; i < frame.len; i++)
            len += (unsigned char)frame.data[i] < ' ' ? strlen("#011") - 1 : 0;
    if (len <= sb_option_number(to->options, &max_size_option))
        return NULL;
    return "its message is longer than --max-size, which by default is what rsyslog keeps whole; "
           "raise the receiver's limit and --max-size, then retry";
}

const struct sb_format sb_syslog_format = {
    .info = {.name = "syslog", .help = "RFC 5424 messages", .options = options},
    .add = add,
    .check_size = check_size,
};
