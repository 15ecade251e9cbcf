#include "input/wef/query.h"

#include "base/text.h"
#include "content/xml/xml.h"

struct selection {
    const char *channel;
    const char *select, *suppress; /* Conditions on an event's System element; or NULL. */
};

#define OF_WINDOWS(name) "Microsoft-Windows-" name
#define WARNING_OR_WORSE "Level=1 or Level=2 or Level=3"

/* docs/guides/inputs/windows.md says what these are for. Windows refuses a condition that has more
 * than about twenty terms. */
static const struct selection defaults[] = {
    {"Security", .suppress = "EventID=4656 or EventID=4658 or EventID=4690 or EventID=4703 or "
                             "EventID=5152 or EventID=5156 or EventID=5158 or EventID=5447"},
    {"System", "Level=1 or Level=2 or EventID=104 or EventID=1074 or EventID=6005 or "
               "EventID=6006 or EventID=7040 or EventID=7045"},
    {OF_WINDOWS("Sysmon/Operational")},
    {OF_WINDOWS("PowerShell/Operational"), "EventID=4103 or EventID=4104"},
    {OF_WINDOWS("Windows Defender/Operational"),
     WARNING_OR_WORSE " or EventID=1117 or EventID=5001 or EventID=5007"},
    {OF_WINDOWS("AppLocker/EXE and DLL"), WARNING_OR_WORSE},
    {OF_WINDOWS("AppLocker/MSI and Script"), WARNING_OR_WORSE},
    {OF_WINDOWS("TaskScheduler/Operational"), "EventID=106 or EventID=140 or EventID=141"},
    {OF_WINDOWS("TerminalServices-LocalSessionManager/Operational"),
     "EventID=21 or EventID=23 or EventID=24 or EventID=25"},
    {OF_WINDOWS("WMI-Activity/Operational"), "EventID=5861"}};

static void write_condition(struct sb_buf *out, const char *element, const char *channel,
                            const char *condition)
{
    sb_buf_printf(out, "<%s Path=\"%s\">*", element, channel);
    if (condition)
        sb_buf_printf(out, "[System[(%s)]]", condition);
    sb_buf_printf(out, "</%s>", element);
}

/* Each channel has a Query to itself, so one that a machine lacks does not affect the others. */
static void write_selection(struct sb_buf *out, size_t id, struct selection selection)
{
    sb_buf_printf(out, "<Query Id=\"%zu\">", id);
    write_condition(out, "Select", selection.channel, selection.select);
    if (selection.suppress)
        write_condition(out, "Suppress", selection.channel, selection.suppress);
    sb_buf_puts(out, "</Query>");
}

void sb_wef_query_write(struct sb_buf *out, const struct sb_producer *producer)
{
    const struct sb_strings *channels = &producer->windows.channels;
    struct sb_bytes query = sb_bytes_of(sb_producer_text(producer, SB_PRODUCER_QUERY));

    if (query.len) {
        query = sb_text_trim(sb_xml_undeclared(query));
        sb_buf_add(out, query.data, query.len);
        return;
    }
    sb_buf_puts(out, "<QueryList>");
    for (size_t i = 0; i < channels->count; i++)
        write_selection(out, i, (struct selection){channels->items[i]});
    for (size_t i = 0; channels->count == 0 && i < SB_COUNT(defaults); i++)
        write_selection(out, i, defaults[i]);
    sb_buf_puts(out, "</QueryList>");
}
