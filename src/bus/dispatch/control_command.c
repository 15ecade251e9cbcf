#include "bus/dispatch/control_command.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/state.h"
#include "routing/model/subchannel.h"

struct call {
    struct sb_bus *bus;
    struct sb_control_command order;
    struct sb_count_result *out;
    struct sb_done done;
};

static void announce(struct sb_consumer *consumer, const struct sb_control_command *order)
{
    static const char *const names[] = {"pause", "resume", "rate", "seek"};
    json_t *facts = json_pack("{ss ss ss}", "command", names[order->kind], "subscription",
                              consumer->entity->name, "by", order->by);
    char time[SB_TIME_TEXT];

    if (order->kind == SB_CONTROL_COMMAND_RATE)
        json_object_set_new(facts, "events_per_hour", json_integer((json_int_t)order->rate));
    if (order->kind == SB_CONTROL_COMMAND_SEEK)
        json_object_set_new(facts, "since", json_string(sb_time_format(order->since, time)));
    sb_announce_consumer(consumer, SB_CONTROL_TOPIC, facts);
    json_decref(facts);
}

static void obey(struct sb_consumer *consumer, struct call *call)
{
    const struct sb_control_command *order = &call->order;

    switch (order->kind) {
    case SB_CONTROL_COMMAND_PAUSE:
        consumer->paused = true;
        sb_consumer_recall(consumer);
        break;
    case SB_CONTROL_COMMAND_RESUME:
        consumer->paused = false;
        sb_consumer_start_over(consumer);
        break;
    case SB_CONTROL_COMMAND_RATE:
        consumer->rate = order->rate;
        consumer->paced_until = 0;
        sb_consumer_recall(consumer);
        sb_consumer_touch(consumer);
        break;
    case SB_CONTROL_COMMAND_SEEK:
        sb_replay_begin(consumer, order->since, call->out, call->done);
        call->done = (struct sb_done){0};
        break;
    case SB_CONTROL_COMMAND_REPORT:
        consumer->reported = order->report;
        consumer->has_news = true;
        return;
    }
    if (order->by[0])
        announce(consumer, order);
}

static void run_call(void *arg)
{
    struct call *call = arg;
    struct sb_consumer *consumer =
        sb_map_get(&call->bus->consumers, &call->order.subscription, sizeof(uint64_t));

    if (consumer)
        obey(consumer, call);
    sb_done_call(call->done);
    sb_dispatch(call->bus);
    free(call);
}

void sb_bus_control(struct sb_bus *bus, const struct sb_control_command *order,
                    struct sb_count_result *out, struct sb_done done)
{
    struct call *call = SB_NEW(struct call);

    *call = (struct call){bus, *order, out, done};
    sb_loop_call(bus->loop, run_call, call);
}

void sb_consumer_take_controls(struct sb_bus *bus, const struct sb_controls *controls)
{
    struct sb_consumer *consumer =
        sb_map_get(&bus->consumers, &controls->subscription, sizeof(uint64_t));

    if (!consumer)
        return;
    consumer->paused = controls->paused;
    consumer->rate = controls->rate;
    consumer->replay_since = controls->since;
}

/* A successor stays paused or slowed with the predecessor that it takes over from. */
void sb_consumer_inherit(struct sb_consumer *successor)
{
    const struct sb_bus_setup *setup = &successor->bus->setup;
    struct sb_control_command order = {.kind = SB_CONTROL_COMMAND_PAUSE,
                                       .subscription = successor->entity->id};

    SB_MAP_EACH (entry, &successor->bus->consumers) {
        const struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->entity->subscription.family != successor->entity->subscription.family)
            continue;
        successor->paused |= consumer->paused;
        successor->rate = SB_MAX(successor->rate, consumer->rate);
    }
    if (successor->paused)
        setup->ordered(setup->arg, &order);
    order.kind = SB_CONTROL_COMMAND_RATE;
    order.rate = successor->rate;
    if (successor->rate)
        setup->ordered(setup->arg, &order);
}
