/* forecast.h - where to end a request, when a receiver rejects events often and does not name them.
 *
 * Finding one rejected event by halving a full batch takes a dozen requests. But rejected events
 * tend to be alike, so an event with a word that only rejected ones have had is sent alone. Where
 * words do not tell, requests are kept a little shorter than the usual gap between rejections.
 * A wrong forecast costs a request, and never changes the order. No I/O.
 */
#ifndef SB_OUTPUT_RETRY_FORECAST_H
#define SB_OUTPUT_RETRY_FORECAST_H

#include "bus/dispatch/retry.h"
#include "event/event.h"

/* How many of these events to send together: from 1 to `count`. */
size_t sb_forecast_end(const struct sb_forecast *forecast, const struct sb_event *events,
                       size_t count);

bool sb_forecast_expects(const struct sb_forecast *forecast, const struct sb_event *event);

void sb_forecast_passed(struct sb_forecast *forecast, const struct sb_event *events, size_t count);

/* The event was rejected alone. So many just before it, in the same array, have passed. */
void sb_forecast_rejected(struct sb_forecast *forecast, const struct sb_event *event,
                          size_t passed_before);

#endif
