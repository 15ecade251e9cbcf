/* event.h - makes an event from the XML in which Windows has rendered one. No I/O. */
#ifndef SB_INPUT_WEF_EVENT_H
#define SB_INPUT_WEF_EVENT_H

#include "content/event_fields.h"
#include "event/event.h"

/* The event has the fields of `--parse windows`, its own time, and the field `machine`, which
 * nothing in the XML can replace. Text that is not a well-formed Windows event makes a text event.
 * The result borrows from all the arguments. */
struct sb_event sb_wef_event_of(struct sb_bytes text, const char *machine, const char *path,
                                struct sb_event_fields *fields);

#endif
