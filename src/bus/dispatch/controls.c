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

static void store_controls(const struct sb_consumer *consumer)
{
    const struct sb_bus_setup *setup = &consumer->bus->setup;
    struct sb_control_command command = {
        .kind = consumer->controls->paused ? SB_CONTROL_COMMAND_PAUSE : SB_CONTROL_COMMAND_RESUME,
        .subscription = consumer->entity->id,
        .rate = consumer->rate_limit->rate};

    setup->store_command(setup->arg, &command);
    command.kind = SB_CONTROL_COMMAND_RATE;
    setup->store_command(setup->arg, &command);
}

void sb_controls_follow_group(struct sb_consumer *consumer, struct sb_group_controls known)
{
    const struct sb_subscription *spec = &consumer->entity->subscription;
    struct sb_control_command command = {
        .kind = spec->group_controls.paused ? SB_CONTROL_COMMAND_PAUSE : SB_CONTROL_COMMAND_RESUME,
        .rate = spec->group_controls.rate};
    bool has_new_pause = spec->group_controls.paused != known.paused;
    bool has_new_rate = spec->group_controls.rate != known.rate;

    if (!spec->assignment_key || !(has_new_pause || has_new_rate))
        return;
    if (has_new_pause && spec->group_controls.paused != consumer->controls->paused)
        sb_controls_apply(consumer, &command, NULL, NULL);
    command.kind = SB_CONTROL_COMMAND_RATE;
    if (has_new_rate && command.rate != consumer->rate_limit->rate)
        sb_controls_apply(consumer, &command, NULL, NULL);
    if (consumer->bus->started)
        store_controls(consumer);
}

void sb_controls_inherit(struct sb_consumer *successor)
{
    const struct sb_subscription *spec = &successor->entity->subscription, *latest = NULL;

    SB_MAP_EACH (entry, &successor->bus->consumers->by_id) {
        const struct sb_consumer *consumer = sb_map_value(entry);
        const struct sb_subscription *other = &consumer->entity->subscription;

        if (consumer == successor || other->family != spec->family)
            continue;
        if (!latest || other->since > latest->since)
            latest = other;
        successor->controls->paused |= consumer->controls->paused;
        sb_metering_set_rate(successor,
                             SB_MAX(successor->rate_limit->rate, consumer->rate_limit->rate));
    }
    if (successor->controls->paused || successor->rate_limit->rate)
        store_controls(successor);

    struct sb_group_controls known = {0};
    if (latest)
        known = latest->group_controls;
    sb_controls_follow_group(successor, known);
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
