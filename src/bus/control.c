/* control.c - takes a control command to the bus's thread, applies it, and announces it. */
#include <stdlib.h>

#include "base/alloc.h"
#include "bus/bus.h"
#include "bus/dispatch/control_command.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/grant.h"
#include "bus/report/announce.h"

struct call {
    struct sb_bus *bus;
    struct sb_control_command command;
    struct sb_count_result *out;
    struct sb_done done;
};

static void run_call(void *arg)
{
    struct call *call = arg;
    struct sb_consumer *consumer = sb_consumer_find(call->bus, call->command.subscription);

    if (consumer) {
        sb_controls_apply(consumer, &call->command, call->out, &call->done);
        if (call->command.by[0] && call->command.kind != SB_CONTROL_COMMAND_REPORT)
            sb_announce_command(consumer, &call->command);
    }
    sb_done_call(call->done);
    sb_dispatch(call->bus);
    free(call);
}

void sb_bus_control(struct sb_bus *bus, const struct sb_control_command *command,
                    struct sb_count_result *out, struct sb_done done)
{
    struct call *call = SB_NEW(struct call);

    *call = (struct call){bus, *command, out, done};
    sb_loop_call(bus->loop, run_call, call);
}
