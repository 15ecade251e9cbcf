#include "bus/dispatch/controls.h"

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/metering.h"
#include "bus/queue/replay.h"

void sb_controls_apply(struct sb_consumer *consumer, const struct sb_control_command *command,
                       struct sb_count_result *out, struct sb_done *done)
{

    switch (command->kind) {
    case SB_CONTROL_COMMAND_PAUSE:
        consumer->controls->paused = true;
        sb_consumer_recall(consumer);
        break;
    case SB_CONTROL_COMMAND_RESUME:
        consumer->controls->paused = false;
        sb_consumer_start_over(consumer);
        break;
    case SB_CONTROL_COMMAND_RATE:
        sb_metering_set_rate(consumer, command->rate);
        sb_consumer_recall(consumer);
        sb_grants_mark_due(consumer);
        break;
    case SB_CONTROL_COMMAND_SEEK:
        sb_replay_begin(consumer, command->since, command->until, out, *done);
        *done = (struct sb_done){0};
        break;
    case SB_CONTROL_COMMAND_REPORT:
        consumer->controls->reported = command->report;
        consumer->controls->has_new_report = true;
        break;
    }
}

void sb_controls_restore(struct sb_bus *bus, const struct sb_controls *controls)
{
    struct sb_consumer *consumer = sb_consumer_find(bus, controls->subscription);

    if (!consumer)
        return;
    consumer->controls->paused = controls->paused;
    sb_metering_set_rate(consumer, controls->rate);
    sb_replay_restore_times(consumer, controls->since, controls->until);
}

/* A successor stays paused or rate-limited, as its predecessor was. */
void sb_controls_inherit(struct sb_consumer *successor)
{
    const struct sb_bus_setup *setup = &successor->bus->setup;
    struct sb_control_command command = {.kind = SB_CONTROL_COMMAND_PAUSE,
                                         .subscription = successor->entity->id};

    SB_MAP_EACH (entry, &successor->bus->consumers->by_id) {
        const struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->entity->subscription.family != successor->entity->subscription.family)
            continue;
        successor->controls->paused |= consumer->controls->paused;
        sb_metering_set_rate(successor,
                             SB_MAX(successor->rate_limit->rate, consumer->rate_limit->rate));
    }
    if (successor->controls->paused)
        setup->store_command(setup->arg, &command);
    command.kind = SB_CONTROL_COMMAND_RATE;
    command.rate = successor->rate_limit->rate;
    if (successor->rate_limit->rate)
        setup->store_command(setup->arg, &command);
}

void sb_controls_pause_by_receiver(struct sb_consumer *consumer)
{
    const struct sb_bus_setup *setup = &consumer->bus->setup;

    if (consumer->controls->paused)
        return;
    consumer->controls->paused = true;
    setup->store_command(setup->arg,
                         &(struct sb_control_command){.kind = SB_CONTROL_COMMAND_PAUSE,
                                                      .subscription = consumer->entity->id});
}

bool sb_controls_take_report(struct sb_consumer *consumer)
{
    bool is_new = consumer->controls->has_new_report;

    consumer->controls->has_new_report = false;
    return is_new;
}
