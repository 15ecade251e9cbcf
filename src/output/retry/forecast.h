/* forecast.h - predicts which event a receiver will reject next, for a receiver that rejects events
 * often and does not say which.
 *
 * Finding one rejected event by halving a full batch takes a dozen requests. But rejected events
 * tend to be alike. So an event is sent alone if it contains a word that only rejected events have
 * had. If no word marks them, requests are kept a little shorter than the usual gap between
 * rejections. A wrong prediction costs one request, and never changes the order. No I/O.
 */
#ifndef SB_OUTPUT_RETRY_FORECAST_H
#define SB_OUTPUT_RETRY_FORECAST_H

#include "bus/dispatch/retry.h"
#include "event/event.h"

/* How many of these events to send together: from 1 to `count`. */
size_t sb_forecast_request_size(const struct sb_forecast *forecast, const struct sb_event *events,
                                size_t count);

bool sb_forecast_expects(const struct sb_forecast *forecast, const struct sb_event *event);

void sb_forecast_delivered(struct sb_forecast *forecast, const struct sb_event *events,
                           size_t count);

/* The event was rejected alone. So many just before it, in the same array, were delivered. */
void sb_forecast_rejected(struct sb_forecast *forecast, const struct sb_event *event,
                          size_t delivered_before);

#endif
