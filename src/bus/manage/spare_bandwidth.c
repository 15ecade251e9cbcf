#include "bus/manage/spare_bandwidth.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/meter/meter.h"
#include "bus/queue/consumer.h"

struct taking {
    struct sb_bus *bus;
    uint64_t link;
    size_t *bytes;
    struct sb_done done;
};

static void take(void *arg)
{
    struct taking *taking = arg;
    const struct sb_consumer *link = sb_consumer_find(taking->bus, taking->link);
    struct sb_meter *meters[] = {taking->bus->meter, link ? link->meter : NULL};
    int64_t now = sb_steady_time();
    double bytes = (double)*taking->bytes;

    for (size_t i = 0; i < SB_COUNT(meters) && meters[i]; i++) {
        double spare = sb_meter_spare(meters[i], now);

        bytes = SB_MIN(bytes, spare);
    }
    *taking->bytes = (size_t)bytes;
    for (size_t i = 0; i < SB_COUNT(meters) && meters[i] && *taking->bytes; i++)
        sb_meter_spend_spare(meters[i], (double)*taking->bytes, now);
    sb_done_call(taking->done);
    free(taking);
}

void sb_bus_take_spare_bandwidth(struct sb_bus *bus, uint64_t link, size_t *bytes,
                                 struct sb_done done)
{
    struct taking *taking = SB_NEW(struct taking);

    *taking = (struct taking){bus, link, bytes, done};
    sb_loop_call(bus->loop, take, taking);
}
