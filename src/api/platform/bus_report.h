/* bus_report.h - the state of a call whose response has the bus's report: the counters and the
 * health of topics, subscriptions and links. */
#ifndef SB_API_BUS_REPORT_H
#define SB_API_BUS_REPORT_H

#include "api/platform/call.h"

/* Asks for the report on one topic or subscription, or with id 0 on the whole node. call->done is
 * posted when it has come. */
void sb_call_ask_report(struct sb_call *call, uint64_t id);

/* An empty one if the call has not asked. */
const struct sb_report *sb_call_report(const struct sb_call *call);

#endif
