#include "delivery/courier.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "delivery/mixer.h"
#include "delivery/trip.h"
#include "delivery/ways.h"
#include "routing/options.h"

/* A subscription's parcels are shared among the desks from this size. For smaller ones, waking
 * another thread costs more than it gains. */
#define SHARED_FROM (32 * SB_KIB)

/* Bodies are large and short-lived, and fresh pages cost more than filling them. */
enum { SPARE_CARGOES = 4 };

struct desk {
    struct sb_loop *loop;
    struct sb_ways *ways;
    struct sb_mixer *mixer;
    struct sb_cargo spare[SPARE_CARGOES];
    size_t spare_count;
};

struct sb_courier {
    struct sb_outlet outlet;
    struct sb_archives *archives;
    struct desk *desks;
    size_t count, next;
};

struct errand {
    struct sb_shipment shipment;
    struct desk *desk;
    struct sb_parcel *parcel;
    struct sb_trip *trip;
    int64_t began;
};

struct test {
    struct sb_shipment shipment;
    struct desk *desk;
    struct sb_trial *trial;
    struct sb_done done;
};

static void end_errand(struct errand *errand)
{
    struct desk *desk = errand->desk;

    sb_trip_end(errand->trip);
    sb_parcel_return(errand->parcel);
    if (desk->spare_count < SPARE_CARGOES)
        desk->spare[desk->spare_count++] = errand->shipment.cargo;
    else
        sb_cargo_free(&errand->shipment.cargo);
    free(errand);
}

static void ship_next(struct errand *errand, bool wind_up)
{
    if (!errand->parcel->recalled &&
        sb_trip_next(errand->trip, sb_wall_time(), wind_up, &errand->shipment.cargo))
        sb_ways_send(errand->desk->ways, &errand->shipment);
    else
        end_errand(errand);
}

static void on_answer(struct sb_shipment *shipment, const struct sb_answer *answer)
{
    struct errand *errand = SB_OWNER(shipment, struct errand, shipment);

    sb_trip_hear(errand->trip, answer);
    ship_next(errand, sb_trip_is_overdue(errand->trip, sb_steady_time() - errand->began));
}

static void begin_errand(void *arg)
{
    struct errand *errand = arg;
    struct desk *desk = errand->desk;

    if (desk->spare_count)
        errand->shipment.cargo = desk->spare[--desk->spare_count];
    errand->trip = sb_trip_begin(errand->parcel);
    errand->began = sb_steady_time();
    ship_next(errand, false);
}

static void begin_mixing(void *arg)
{
    struct errand *errand = arg;

    sb_mixer_take(errand->desk->mixer, errand->parcel);
    free(errand);
}

static void send_parcel(struct sb_outlet *outlet, struct sb_parcel *parcel)
{
    struct sb_courier *courier = (struct sb_courier *)outlet;
    const struct sb_entity *subscription = parcel->subscription;
    struct errand *errand = SB_NEW(struct errand);

    /* Syslog's order is that of one connection, and a connection belongs to one desk. */
    bool mixes = sb_mix(&subscription->subscription) > 1;
    bool stays = mixes || subscription->subscription.format == SB_FORMAT_SYSLOG ||
                 parcel->run.bytes < SHARED_FROM;

    errand->desk = &courier->desks[(stays ? subscription->id : courier->next++) % courier->count];
    errand->parcel = parcel;
    errand->shipment.subscription = subscription;
    errand->shipment.priority = parcel->priority;
    errand->shipment.done = on_answer;
    sb_loop_post(errand->desk->loop, &parcel->task, mixes ? begin_mixing : begin_errand, errand);
}

static void on_test_answer(struct sb_shipment *shipment, const struct sb_answer *answer)
{
    struct test *test = SB_OWNER(shipment, struct test, shipment);

    sb_trial_judge(test->trial, &shipment->subscription->subscription, answer);
    sb_entity_unref(shipment->subscription);
    sb_cargo_free(&shipment->cargo);
    sb_done_call(test->done);
    free(test);
}

static void begin_test(void *arg)
{
    struct test *test = arg;

    sb_ways_send(test->desk->ways, &test->shipment);
}

void sb_courier_test(struct sb_courier *courier, const struct sb_entity *subscription,
                     const char *node, const char *by, struct sb_trial *trial, struct sb_done done)
{
    struct test *test = SB_NEW(struct test);

    *test = (struct test){.shipment = {.subscription = sb_entity_ref(subscription),
                                       .trial_seconds = SB_TRIAL_SECONDS,
                                       .done = on_test_answer},
                          .desk = courier->desks,
                          .trial = trial,
                          .done = done};
    sb_trial_pack(trial, subscription, node, by, &test->shipment.cargo);
    sb_loop_call(test->desk->loop, begin_test, test);
}

struct sb_courier *sb_courier_new(size_t loop_count, const char *data)
{
    struct sb_courier *courier = SB_NEW(struct sb_courier);

    courier->outlet.send = send_parcel;
    courier->archives = sb_archives_open(data);
    courier->count = loop_count;
    courier->desks = sb_calloc(loop_count, sizeof *courier->desks);
    for (size_t i = 0; i < loop_count; i++) {
        struct desk *desk = &courier->desks[i];

        desk->loop = sb_loop_new("delivery");
        desk->ways = sb_ways_new(desk->loop, courier->archives);
        desk->mixer = sb_mixer_new(desk->loop, desk->ways);
        sb_loop_start(desk->loop);
    }
    return courier;
}

struct sb_outlet *sb_courier_outlet(struct sb_courier *courier)
{
    return &courier->outlet;
}

static void give_up(void *arg)
{
    const struct desk *desk = arg;

    sb_ways_close(desk->ways, "the node is stopping");
}

void sb_courier_give_up(struct sb_courier *courier)
{
    for (size_t i = 0; i < courier->count; i++)
        sb_loop_call(courier->desks[i].loop, give_up, &courier->desks[i]);
}

void sb_courier_free(struct sb_courier *courier)
{
    if (!courier)
        return;
    sb_archives_close(courier->archives);
    for (size_t i = 0; i < courier->count; i++) {
        struct desk *desk = &courier->desks[i];

        sb_loop_stop(desk->loop);
        sb_mixer_free(desk->mixer);
        sb_ways_free(desk->ways);
        sb_loop_free(desk->loop);
        while (desk->spare_count)
            sb_cargo_free(&desk->spare[--desk->spare_count]);
    }
    free(courier->desks);
    free(courier);
}
