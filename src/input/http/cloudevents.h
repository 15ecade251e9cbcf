/* cloudevents.h - CloudEvents 1.0 over HTTP into events, in binary, structured and batch mode.
 *
 * Each CloudEvent is one event, whose payload is its data: never split, and never cut from an
 * envelope. Data that is said to be JSON or XML is checked; any other is text, and keeps its bytes.
 */
#ifndef SB_INPUT_HTTP_CLOUDEVENTS_H
#define SB_INPUT_HTTP_CLOUDEVENTS_H

#include "bus/admit/accept.h"
#include "input/http/http.h"

/* Whether the request says, by its media type or its headers, that it holds CloudEvents. */
bool sb_cloudevents_in(const struct sb_exchange *exchange, const struct sb_media_type *type);

/* Reads such a request. A batch may be empty. */
enum sb_status sb_cloudevents_read(const struct sb_exchange *exchange,
                                   const struct sb_media_type *type, const char *path,
                                   struct sb_publish *publish, struct sb_error *err);

#endif
