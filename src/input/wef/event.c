#include "input/wef/event.h"

#include "base/ascii.h"
#include "base/text.h"
#include "content/parse/formats.h"
#include "content/timestamp.h"

#define MACHINE "machine"

/* In an event that is at a limit, another field gives way. */
static void set_machine(struct sb_event_fields *fields, const char *machine)
{
    struct sb_event_fields reordered = {0};
    struct sb_event_field field;
    const uint64_t dropped = fields->dropped;

    sb_event_fields_set_text(fields, sb_bytes_of(MACHINE), sb_bytes_of(machine));
    if (fields->dropped == dropped)
        return;
    fields->dropped = dropped;
    sb_event_fields_set_text(&reordered, sb_bytes_of(MACHINE), sb_bytes_of(machine));
    for (struct sb_bytes rest = sb_event_fields_bytes(fields); sb_event_fields_next(&rest, &field);)
        sb_event_fields_set(&reordered, &field);
    sb_event_fields_copy(fields, &reordered);
    sb_event_fields_free(&reordered);
}

struct sb_event sb_wef_event_of(struct sb_bytes text, const char *machine, const char *path,
                                struct sb_event_fields *fields)
{
    struct sb_event event = {.path = path, .type = SB_TEXT, .payload = sb_text_trim(text)};
    struct sb_event_field time;

    sb_event_fields_clear(fields);
    if (sb_bytes_start_with(event.payload, "<Event") &&
        sb_parse_windows_event(event.payload, fields))
        event.type = SB_XML;
    set_machine(fields, machine);
    event.fields = sb_event_fields_bytes(fields);
    if (sb_event_fields_find(event.fields, sb_bytes_of("TimeCreated.SystemTime"), &time))
        event.occurred = sb_timestamp_read_rfc3339(time.value);
    return event;
}
