#include "bus/dispatch/dispatch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/deferred.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/sink.h"

static void on_reader_added(struct sb_reader *reader)
{
    reader->sending = SB_NEW(struct sb_reader_sending);
    reader->backoff = SB_NEW(struct sb_reader_backoff);
    reader->metering = sb_reader_metering_new();
    reader->deferred = sb_reader_deferred_new();
}

void sb_dispatch_free_reader(struct sb_reader *reader)
{
    sb_inflight_remove_reader(reader);
    free(reader->backoff);
    free(reader->metering);
    free(reader->deferred);
    free(reader);
}

static void on_reader_left(struct sb_reader *reader)
{
    sb_list_remove(&reader->grant_link);
    sb_meter_remove(&reader->flow);
    sb_linger_remove_reader(reader);
    sb_deferred_release(reader, false);
    if (reader->inflight.count)
        sb_inflight_recall(reader);
    else
        sb_dispatch_free_reader(reader);
}

void sb_dispatch_add_consumer(struct sb_consumer *consumer, struct sb_sink *sink)
{
    consumer->sink = sink;
    consumer->controls = SB_NEW(struct sb_consumer_controls);
    consumer->rate_limit = SB_NEW(struct sb_rate_limit);
    consumer->meter = consumer->kind == SB_CONSUMER_LINK ? sb_link_meter_new() : NULL;
    sb_grants_add_consumer(consumer);
    sb_inflight_add_consumer(consumer);
    sb_backoff_add_consumer(consumer);
}

void sb_dispatch_release_consumer(struct sb_consumer *consumer)
{
    const unsigned *in_flight = consumer->sending->count;

    if (!consumer->deleted || in_flight[SB_LOW] || in_flight[SB_NORMAL] || in_flight[SB_HIGH])
        return;
    sb_backoff_remove_consumer(consumer);
    sb_inflight_remove_consumer(consumer);
    sb_grants_remove_consumer(consumer);
    free(consumer->meter);
    free(consumer->rate_limit);
    free(consumer->controls);
    sb_consumer_free(consumer);
}

static bool is_failing(const struct sb_reader *reader)
{
    return reader->backoff->failures > 0;
}

void sb_dispatch_open(struct sb_bus *bus, void (*idle)(struct sb_bus *bus))
{
    static const struct sb_reader_hooks hooks = {.added = on_reader_added,
                                                 .left = on_reader_left,
                                                 .review = sb_grants_review_reader,
                                                 .recall = sb_inflight_recall,
                                                 .sent_until = sb_inflight_sent_until,
                                                 .is_failing = is_failing,
                                                 .dispatch = sb_dispatch};

    bus->hooks = &hooks;
    bus->grants = sb_grants_new(bus, idle);
    bus->pool = sb_inflight_pool_new();
    bus->meter = sb_node_meter_new();
}

void sb_dispatch_close(struct sb_bus *bus)
{
    sb_grants_free(bus->grants);
    free(bus->pool);
    free(bus->meter);
}
