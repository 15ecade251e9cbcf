/* A pulled consumer whose sink is the bus's default sink has no credit. */
#include "bus/dispatch/pull_credit.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/dispatch/grant.h"

struct call {
    struct sb_task task;
    struct sb_bus *bus;
    struct sb_entities subscriptions;
    struct sb_sink *sink;
    struct sb_pull_pending *out;
    struct sb_done done;
};

bool sb_is_pulled(const struct sb_subscription *subscription)
{
    const struct sb_transport_info *transport = sb_transport_info_of(subscription->url);

    return transport && transport->is_pulled;
}

struct sb_sink *sb_consumer_sink(const struct sb_consumer *consumer)
{
    struct sb_sink *default_sink = consumer->bus->setup.sink;

    if (consumer->kind != SB_CONSUMER_TABLE)
        return consumer->sink;
    if (!sb_is_pulled(&consumer->entity->subscription))
        return default_sink;
    return consumer->sink == default_sink ? NULL : consumer->sink;
}

static struct sb_consumer *consumer_at(const struct call *call, size_t index)
{
    return sb_consumer_find(call->bus, call->subscriptions.items[index]->id);
}

static struct sb_pull_pending find_pending(const struct call *call)
{
    struct sb_pull_pending pending = {0};

    for (size_t i = 0; i < call->subscriptions.count; i++) {
        const struct sb_consumer *consumer = consumer_at(call, i);

        if (!consumer)
            continue;
        pending.waiting |= sb_grants_is_waiting(consumer);
        SB_LIST_EACH (link, &consumer->readers)
            pending.reading |= SB_OWNER(link, struct sb_reader, in_consumer)->reading;
    }
    return pending;
}

static void run_call(void *arg)
{
    struct call *call = arg;

    for (size_t i = 0; i < call->subscriptions.count; i++) {
        struct sb_consumer *consumer = consumer_at(call, i);

        if (!consumer)
            continue;
        consumer->sink = call->sink;
        sb_grants_mark_due(consumer);
    }
    sb_dispatch(call->bus);
    if (call->out)
        *call->out = find_pending(call);
    sb_done_call(call->done);
    sb_entities_free(&call->subscriptions);
    free(call);
}

void sb_bus_give_credit(struct sb_bus *bus, const struct sb_entities *subscriptions,
                        struct sb_sink *sink, struct sb_pull_pending *out, struct sb_done done)
{
    struct call *call = SB_NEW(struct call);

    *call = (struct call){.bus = bus,
                          .subscriptions = sb_entities_copy(subscriptions),
                          .sink = sink,
                          .out = out,
                          .done = done};
    sb_loop_post(bus->loop, &call->task, run_call, call);
}

void sb_bus_withdraw_credit(struct sb_bus *bus, const struct sb_entities *subscriptions)
{
    sb_bus_give_credit(bus, subscriptions, bus->setup.sink, NULL, (struct sb_done){0});
}

bool sb_consumer_is_pushed(const struct sb_consumer *consumer)
{
    return consumer->kind == SB_CONSUMER_TABLE && !sb_is_pulled(&consumer->entity->subscription);
}
