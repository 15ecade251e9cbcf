#include "delivery/mixer.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "delivery/convoy.h"
#include "routing/options.h"

struct sb_mixer {
    struct sb_loop *loop;
    struct sb_transports *transports;
    struct sb_map lines;
};

struct line_key {
    uint64_t subscription, priority;
};

/* It lasts while it has a parcel. */
struct line {
    struct sb_mixer *mixer;
    struct line_key key;
    struct sb_list waiting;
    unsigned under_way; /* POSTs. */
    bool is_due;        /* Its task is posted. */
    struct sb_task task;
};

struct passenger {
    struct sb_rider rider;
    int64_t began;
};

struct departure {
    struct sb_outgoing_request request;
    struct line *line;
    struct sb_list aboard;
};

static struct passenger *passenger_at(const struct sb_link *link)
{
    return SB_OWNER(link, struct passenger, rider.link);
}

static const struct sb_parcel *first_parcel(const struct sb_list *passengers)
{
    return passenger_at(passengers->first)->rider.parcel;
}

static void let_off(struct sb_list *passengers)
{
    sb_loop_cork();
    while (passengers->count) {
        struct passenger *passenger = passenger_at(sb_list_pop(passengers));

        sb_trip_end(passenger->rider.trip);
        sb_parcel_return(passenger->rider.parcel);
        free(passenger);
    }
    sb_loop_uncork();
}

static void on_answer(struct sb_outgoing_request *request, const struct sb_answer *answer);

static void depart(struct line *line)
{
    struct departure *departure = SB_NEW(struct departure);
    struct sb_outgoing_request *request = &departure->request;
    struct sb_list over = {0};

    if (sb_convoy_pack(&line->waiting, &departure->aboard, &over, sb_wall_time(),
                       &request->encoded)) {
        departure->line = line;
        request->subscription = first_parcel(&departure->aboard)->subscription;
        request->priority = first_parcel(&departure->aboard)->priority;
        request->done = on_answer;
        line->under_way++;
        sb_transports_send(line->mixer->transports, request);
    } else {
        free(departure);
    }
    let_off(&over);
}

static void serve(struct line *line)
{
    while (line->waiting.count &&
           line->under_way < sb_places(&first_parcel(&line->waiting)->subscription->subscription))
        depart(line);
    if (line->under_way || line->is_due)
        return;
    sb_map_remove(&line->mixer->lines, &line->key, sizeof line->key);
    free(line);
}

/* The bus knows how long to hold them. No line is left idle, since none has any waiting unless it
 * has a POST under way or is due. */
static void turn_back_waiting(const struct sb_mixer *mixer, uint64_t subscription,
                              struct sb_list *over)
{
    for (uint64_t priority = 0; priority < SB_PRIORITIES; priority++) {
        const struct line_key key = {subscription, priority};
        struct line *line = sb_map_get(&mixer->lines, &key, sizeof key);

        while (line && line->waiting.count)
            sb_list_append(over, line->waiting.first);
    }
}

static void on_answer(struct sb_outgoing_request *request, const struct sb_answer *answer)
{
    struct departure *departure = SB_OWNER(request, struct departure, request);
    struct line *line = departure->line;
    struct sb_list over = {0};

    sb_convoy_hear(&departure->aboard, &request->encoded, answer);
    SB_LIST_EACH (link, &departure->aboard) {
        struct passenger *passenger = passenger_at(link);
        struct sb_rider *rider = &passenger->rider;

        rider->wind_up = sb_trip_is_overdue(rider->trip, sb_steady_time() - passenger->began);
        sb_list_append(sb_trip_is_over(rider->trip) ? &over : &line->waiting, link);
    }
    if (answer->meaning == SB_GONE || (answer->meaning == SB_NOT_NOW && answer->retry_after))
        turn_back_waiting(line->mixer, line->key.subscription, &over);
    sb_encoded_request_free(&request->encoded);
    free(departure);
    line->under_way--;
    serve(line);
    let_off(&over);
}

static void on_due(void *arg)
{
    struct line *line = arg;

    line->is_due = false;
    serve(line);
}

void sb_mixer_take(struct sb_mixer *mixer, struct sb_parcel *parcel)
{
    const struct line_key key = {parcel->subscription->id, parcel->priority};
    struct line *line = sb_map_get(&mixer->lines, &key, sizeof key);
    struct passenger *passenger = SB_NEW(struct passenger);

    if (!line) {
        line = SB_NEW(struct line);
        line->mixer = mixer;
        line->key = key;
        sb_map_put(&mixer->lines, &key, sizeof key, line);
    }
    passenger->rider.parcel = parcel;
    passenger->rider.trip = sb_trip_begin(parcel);
    passenger->began = sb_steady_time();
    sb_list_append(&line->waiting, &passenger->rider.link);

    /* Behind the parcels that were granted with this one. */
    if (!line->is_due)
        sb_loop_post(mixer->loop, &line->task, on_due, line);
    line->is_due = true;
}

struct sb_mixer *sb_mixer_new(struct sb_loop *loop, struct sb_transports *transports)
{
    struct sb_mixer *mixer = SB_NEW(struct sb_mixer);

    mixer->loop = loop;
    mixer->transports = transports;
    return mixer;
}

void sb_mixer_free(struct sb_mixer *mixer)
{
    SB_MAP_EACH (entry, &mixer->lines)
        free(sb_map_value(entry));
    sb_map_free(&mixer->lines);
    free(mixer);
}
