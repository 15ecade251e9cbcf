#include "delivery/convoy.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "routing/options.h"

/* What the riders would send, in a row. */
struct load {
    const struct sb_entity *subscription;
    struct sb_event *events;
    size_t count, body_limit, allowance;
    bool is_closed;
};

static struct sb_rider *rider_at(const struct sb_link *link)
{
    return SB_OWNER(link, struct sb_rider, link);
}

static bool has_room(const struct load *load, size_t riders, const struct sb_rider *rider)
{
    const struct sb_subscription *to = &load->subscription->subscription;

    return rider->parcel->subscription == load->subscription && sb_trip_may_share(rider->trip) &&
           riders < sb_mix(to) && load->count + rider->count <= to->batch;
}

static void add(struct load *load, const struct sb_rider *rider, const struct sb_event *events)
{
    const struct sb_parcel *parcel = rider->parcel;

    for (size_t i = 0; i < rider->count; i++)
        SB_PUSH(load->events, load->count, events[i]);
    load->subscription = parcel->subscription;
    load->body_limit = SB_MIN(load->body_limit, parcel->body_limit);
    load->allowance += SB_MIN(parcel->allowance, SB_POST_MAX);
    load->is_closed = !sb_trip_may_share(rider->trip);
}

/* Each is charged for the body by its events. Those that did not fit stay where they were. */
static void board(struct sb_list *waiting, struct sb_list *aboard,
                  const struct sb_encoded_request *encoded)
{
    const size_t wire_len = encoded->oversized ? 0 : encoded->body.len;

    for (size_t done = 0; done < encoded->count;) {
        struct sb_rider *rider = rider_at(waiting->first);
        size_t before = wire_len * done / encoded->count;

        rider->count = SB_MIN(rider->count, encoded->count - done);
        done += rider->count;
        sb_trip_sending(rider->trip, rider->count, encoded->plain_len,
                        wire_len * done / encoded->count - before);
        sb_list_append(aboard, &rider->link);
    }
}

bool sb_convoy_pack(struct sb_list *waiting, struct sb_list *aboard, struct sb_list *over,
                    int64_t now, struct sb_encoded_request *encoded)
{
    struct load load = {.body_limit = SB_POST_MAX};
    size_t riders = 0;

    SB_LIST_EACH (link, waiting) {
        struct sb_rider *rider = rider_at(link);
        const struct sb_event *events = NULL;

        rider->count =
            rider->parcel->recalled ? 0 : sb_trip_offer(rider->trip, now, rider->wind_up, &events);
        if (rider->count == 0) {
            sb_list_append(over, link);
            continue;
        }
        if (riders && (load.is_closed || !has_room(&load, riders, rider)))
            break;
        add(&load, rider, events);
        riders++;
    }
    if (riders == 0)
        return false;
    sb_encode_request(encoded, &load.subscription->subscription, load.events, load.count,
                      SB_MIN(load.body_limit, load.allowance));
    free(load.events);
    board(waiting, aboard, encoded);
    return true;
}

/* The receiver has dealt with so many of the rider's events, which start at `first` in the POST. */
static void hear_of_own(const struct sb_rider *rider, size_t first, size_t dealt_with,
                        const struct sb_answer *answer)
{
    struct sb_answer own = *answer;

    own.meaning = dealt_with == rider->count ? SB_TAKEN : answer->meaning;
    own.dealt_with = dealt_with;
    own.rejections = NULL;
    own.rejection_count = 0;
    for (size_t i = 0; i < answer->rejection_count; i++) {
        struct sb_rejection rejection = answer->rejections[i];

        if (rejection.index >= first && rejection.index < first + dealt_with) {
            rejection.index -= first;
            SB_PUSH(own.rejections, own.rejection_count, rejection);
        }
    }
    sb_trip_hear(rider->trip, &own);
    sb_answer_free(&own);
}

void sb_convoy_hear(const struct sb_list *aboard, const struct sb_encoded_request *encoded,
                    const struct sb_answer *answer)
{
    const enum sb_meaning meaning = answer->meaning;
    const size_t dealt_with =
        meaning == SB_TAKEN && !answer->dealt_with ? encoded->count : answer->dealt_with;
    size_t first = 0;

    if (aboard->count == 1) {
        sb_trip_hear(rider_at(aboard->first)->trip, answer);
        return;
    }
    SB_LIST_EACH (link, aboard) {
        const struct sb_rider *rider = rider_at(link);
        size_t own = SB_MIN(dealt_with - SB_MIN(first, dealt_with), rider->count);

        if (own || meaning == SB_NOT_NOW || meaning == SB_GONE)
            hear_of_own(rider, first, own, answer);
        else if (meaning != SB_TAKEN)
            sb_trip_doubt(rider->trip, answer);
        first += rider->count;
    }
}
