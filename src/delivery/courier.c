#include "delivery/courier.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "delivery/mixer.h"
#include "delivery/transports.h"
#include "delivery/trip.h"
#include "routing/options.h"

/* A subscription's parcels are shared among the desks from this size. For smaller ones, waking
 * another thread costs more than it gains. */
#define SHARED_FROM (32 * SB_KIB)

/* Bodies are large and short-lived, and fresh pages cost more than filling them. */
enum { SPARE_CARGOES = 4 };

struct desk {
    struct sb_loop *loop;
    struct sb_transports *transports;
    struct sb_mixer *mixer;
    struct sb_encoded_request spare[SPARE_CARGOES];
    size_t spare_count;
};

struct sb_courier {
    struct sb_outlet outlet;
    struct sb_archives *archives;
    struct desk *desks;
    size_t count, next;
};

struct errand {
    struct sb_outgoing_request request;
    struct desk *desk;
    struct sb_parcel *parcel;
    struct sb_trip *trip;
    int64_t began;
};

struct test {
    struct sb_outgoing_request request;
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
        desk->spare[desk->spare_count++] = errand->request.encoded;
    else
        sb_encoded_request_free(&errand->request.encoded);
    free(errand);
}

static void ship_next(struct errand *errand, bool wind_up)
{
    if (!errand->parcel->recalled &&
        sb_trip_next(errand->trip, sb_wall_time(), wind_up, &errand->request.encoded))
        sb_transports_send(errand->desk->transports, &errand->request);
    else
        end_errand(errand);
}

static void on_answer(struct sb_outgoing_request *request, const struct sb_answer *answer)
{
    struct errand *errand = SB_OWNER(request, struct errand, request);

    sb_trip_hear(errand->trip, answer);
    ship_next(errand, sb_trip_is_overdue(errand->trip, sb_steady_time() - errand->began));
}

static void begin_errand(void *arg)
{
    struct errand *errand = arg;
    struct desk *desk = errand->desk;

    if (desk->spare_count)
        errand->request.encoded = desk->spare[--desk->spare_count];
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
    errand->request.subscription = subscription;
    errand->request.priority = parcel->priority;
    errand->request.done = on_answer;
    sb_loop_post(errand->desk->loop, &parcel->task, mixes ? begin_mixing : begin_errand, errand);
}

static void on_test_answer(struct sb_outgoing_request *request, const struct sb_answer *answer)
{
    struct test *test = SB_OWNER(request, struct test, request);

    sb_trial_judge(test->trial, &request->subscription->subscription, answer);
    sb_entity_unref(request->subscription);
    sb_encoded_request_free(&request->encoded);
    sb_done_call(test->done);
    free(test);
}

static void begin_test(void *arg)
{
    struct test *test = arg;

    sb_transports_send(test->desk->transports, &test->request);
}

void sb_courier_test(struct sb_courier *courier, const struct sb_entity *subscription,
                     const char *node, const char *by, struct sb_trial *trial, struct sb_done done)
{
    struct test *test = SB_NEW(struct test);

    *test = (struct test){.request = {.subscription = sb_entity_ref(subscription),
                                      .trial_seconds = SB_TRIAL_SECONDS,
                                      .done = on_test_answer},
                          .desk = courier->desks,
                          .trial = trial,
                          .done = done};
    sb_trial_pack(trial, subscription, node, by, &test->request.encoded);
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
        desk->transports = sb_transports_new(desk->loop, courier->archives);
        desk->mixer = sb_mixer_new(desk->loop, desk->transports);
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

    sb_transports_close(desk->transports, "the node is stopping");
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
        sb_transports_free(desk->transports);
        sb_loop_free(desk->loop);
        while (desk->spare_count)
            sb_encoded_request_free(&desk->spare[--desk->spare_count]);
    }
    free(courier->desks);
    free(courier);
}
