#include "api/platform/bus_report.h"

static void clear(void *report)
{
    sb_report_free(report);
}

static const struct sb_state_type type = {sizeof(struct sb_report), clear};

void sb_call_ask_report(struct sb_call *call, uint64_t id)
{
    sb_bus_report(call->api->setup.bus, id, sb_state_get(&call->state, &type), call->done);
}

const struct sb_report *sb_call_report(const struct sb_call *call)
{
    static const struct sb_report empty;
    const struct sb_report *report = sb_state_find(&call->state, &type);

    return report ? report : &empty;
}
