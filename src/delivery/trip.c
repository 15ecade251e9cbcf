#include "delivery/trip.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "delivery/format.h"

/* How many refusals in a row show that the receiver is at fault. The number doubles with each
 * back-off, so that a stretch of bad events gets through. A very long one needs an operator. */
enum { SUSPECTS_AT_FIRST = 4, DOUBLINGS_MAX = 6 };
#define SUSPECT_BYTES_MAX (16 * SB_MIB)

/* A parcel goes back after this long, so that its progress reaches the cursor and the counters. */
#define TRIP_TIME (250 * SB_MILLISECOND)

enum phase { SENDING, PROBING, CONFIRMING, OVER };

struct sb_trip {
    struct sb_parcel *parcel;
    struct sb_outcome *outcome;
    const struct sb_subscription *to;
    struct sb_suspects earlier; /* From the last parcel. The first items point into it. */
    struct sb_event *items;
    uint64_t *numbers;
    size_t count;

    enum phase phase;
    size_t settled;  /* Items before this one are delivered, dead or expired. */
    size_t sent;     /* How many were in the last POST, */
    size_t sent_len; /* and its size. */
    size_t refused;  /* SENDING: one of this many next items is refused; or 0. */
    size_t suspects; /* PROBING, CONFIRMING: this many next items were each refused. */
    bool heard_refusal, passed_since;
    struct sb_answer refusal; /* The latest. */
    struct sb_buf dead;       /* Records that are in no batch yet. */
};

struct sb_trip *sb_trip_begin(struct sb_parcel *parcel)
{
    struct sb_trip *trip = SB_NEW(struct sb_trip);
    struct sb_run_walk walk = {.run = &parcel->run};
    size_t most = parcel->suspects.count + parcel->run.count;

    trip->parcel = parcel;
    trip->outcome = &parcel->outcome;
    trip->to = &parcel->subscription->subscription;
    trip->earlier = parcel->suspects;
    parcel->suspects = (struct sb_suspects){0};
    trip->items = sb_realloc(NULL, most * sizeof *trip->items);
    trip->numbers = sb_realloc(NULL, most * sizeof *trip->numbers);

    struct sb_bytes records = sb_buf_bytes(&trip->earlier.records);
    for (; trip->count < trip->earlier.count; trip->count++) {
        SB_ASSERT(sb_event_decode(&records, &trip->items[trip->count]));
        trip->numbers[trip->count] = trip->earlier.numbers[trip->count];
    }
    trip->suspects = trip->count;
    trip->phase = trip->suspects ? PROBING : SENDING;

    for (uint32_t i = 0; i < parcel->run.count; i++) {
        SB_ASSERT(sb_run_next(&walk, &trip->items[trip->count]));
        trip->numbers[trip->count] = parcel->run.first + i;
        trip->count += sb_parcel_wants(parcel, &trip->items[trip->count]);
    }
    return trip;
}

static void end_dead_batch(struct sb_trip *trip)
{
    if (trip->dead.len)
        SB_PUSH(trip->outcome->dead, trip->outcome->dead_count, sb_batch_new(&trip->dead));
}

/* Settles the next item as a dead letter, with the answer that made it one. */
static void bury(struct sb_trip *trip, unsigned status, const char *words)
{
    sb_dead_letter_add(&trip->dead, &trip->items[trip->settled++], status, words);
    if (trip->dead.len >= SB_BATCH_BYTES)
        end_dead_batch(trip);
}

static void deliver(struct sb_trip *trip, size_t count)
{
    trip->settled += count;
    trip->outcome->delivered += count;
    trip->passed_since = trip->heard_refusal;
}

static void note_error(struct sb_trip *trip, const char *what, const struct sb_answer *answer)
{
    struct sb_buf error = {0};

    if (answer->status)
        sb_buf_printf(&error, "%s: HTTP %u%s", what, answer->status, answer->words[0] ? ": " : "");
    sb_buf_puts(&error, answer->words);
    sb_text_summary(trip->outcome->error, sizeof trip->outcome->error, sb_buf_bytes(&error));
    sb_buf_free(&error);
}

static void stop(struct sb_trip *trip, enum sb_verdict verdict)
{
    trip->outcome->verdict = verdict;
    trip->phase = OVER;
}

/* The suspects are the last events that we have. */
static void run_out_of_probes(struct sb_trip *trip)
{
    struct sb_suspects *kept = &trip->parcel->suspects;

    /* The receiver has just taken a neighbour of the same batch, so it is not set up wrongly. */
    if (trip->passed_since) {
        trip->phase = CONFIRMING;
        return;
    }
    for (size_t i = trip->settled; i < trip->count; i++) {
        sb_event_encode(&trip->items[i], &kept->records);
        SB_PUSH(kept->numbers, kept->count, trip->numbers[i]);
    }
    if (trip->heard_refusal)
        note_error(trip, "refused, and kept until a later event shows why", &trip->refusal);
    stop(trip, kept->records.len > SUSPECT_BYTES_MAX ? SB_BACK_OFF : SB_LOOK_AHEAD);
}

/* After the first suspect is settled. */
static void drop_suspect(struct sb_trip *trip)
{
    if (--trip->suspects)
        return;
    if (trip->phase == CONFIRMING && trip->settled < trip->count)
        deliver(trip, 1); /* The probe. */
    trip->phase = SENDING;
}

/* Events from before this time are too old, unless someone has asked for them again. */
static int64_t expiry_of(const struct sb_trip *trip, int64_t now)
{
    int64_t max_age = (int64_t)sb_option_number(trip->to->options, SB_OPT_MAX_AGE) * SB_SECOND;

    return max_age && !trip->parcel->dead_letters && !trip->parcel->replays ? now - max_age
                                                                            : INT64_MIN;
}

/* Only the next to be settled can go, so one that is too old to be a probe waits as a suspect. */
static void expire(struct sb_trip *trip, int64_t expiry)
{
    while (trip->settled < trip->count && trip->items[trip->settled].time < expiry) {
        trip->settled++;
        trip->outcome->expired++;
        trip->refused -= trip->refused > 0;
        if (trip->suspects)
            drop_suspect(trip);
    }
    while (trip->phase == PROBING && trip->settled + trip->suspects < trip->count &&
           trip->items[trip->settled + trip->suspects].time < expiry)
        trip->suspects++;
}

static size_t batch_size(const struct sb_trip *trip, int64_t expiry)
{
    const struct sb_format *format = sb_format_of(trip->to);
    size_t most = trip->refused ? (trip->refused + 1) / 2
                                : SB_MIN(trip->count - trip->settled, trip->to->batch);
    size_t size = 1;

    if (trip->phase != SENDING || format->single ||
        (format->retries_alone && trip->parcel->failures && trip->sent == 0))
        return 1;
    while (size < most && trip->items[trip->settled + size].time >= expiry)
        size++;
    return size;
}

/* A parcel that goes back unfinished would have those beside it sent again. */
bool sb_trip_is_overdue(const struct sb_trip *trip, int64_t age)
{
    return age > TRIP_TIME && sb_concurrency(trip->to) == 1;
}

bool sb_trip_is_over(const struct sb_trip *trip)
{
    return trip->phase == OVER || trip->settled == trip->count;
}

bool sb_trip_may_share(const struct sb_trip *trip)
{
    return trip->phase == SENDING && !trip->refused && !trip->parcel->failures &&
           !sb_format_of(trip->to)->single;
}

size_t sb_trip_offer(struct sb_trip *trip, int64_t now, bool wind_up,
                     const struct sb_event **events)
{
    int64_t expiry = expiry_of(trip, now);

    wind_up |= trip->outcome->sent_bytes > trip->parcel->allowance / 2;
    if (trip->phase != OVER)
        expire(trip, expiry);
    if (trip->phase == PROBING && trip->settled + trip->suspects == trip->count)
        run_out_of_probes(trip);
    if (sb_trip_is_over(trip) || (wind_up && trip->phase == SENDING && !trip->refused))
        return 0;
    *events = &trip->items[trip->settled + (trip->phase == PROBING ? trip->suspects : 0)];
    return batch_size(trip, expiry);
}

void sb_trip_sending(struct sb_trip *trip, size_t count, size_t plain_len, size_t wire_len)
{
    trip->sent = count;
    trip->sent_len = plain_len;
    trip->outcome->sent_bytes += wire_len;
}

bool sb_trip_next(struct sb_trip *trip, int64_t now, bool wind_up,
                  struct sb_encoded_request *encoded)
{
    const struct sb_event *events = NULL;
    size_t most = sb_trip_offer(trip, now, wind_up, &events);

    if (most == 0)
        return false;
    sb_encode_request(encoded, trip->to, events, most,
                      SB_MIN(trip->parcel->body_limit, trip->parcel->allowance));
    sb_trip_sending(trip, encoded->count, encoded->plain_len,
                    encoded->oversized ? 0 : encoded->body.len);
    return true;
}

static void note_if_refusal(struct sb_trip *trip, const struct sb_answer *answer)
{
    if (answer->meaning == SB_REFUSED) {
        trip->heard_refusal = true;
        trip->refusal = *answer;
    }
}

void sb_trip_doubt(struct sb_trip *trip, const struct sb_answer *answer)
{
    note_if_refusal(trip, answer);
    if (answer->meaning == SB_TOO_BIG)
        trip->parcel->body_limit = trip->sent_len / 2 + SB_BODY_END_MAX;
    else
        trip->refused = trip->sent;
}

/* Settles the events that the receiver has dealt with one by one. */
static void hear_items(struct sb_trip *trip, const struct sb_answer *answer)
{
    const struct sb_rejection *rejection = answer->rejections;

    for (size_t i = 0, left = answer->rejection_count; i < answer->dealt_with; i++) {
        if (left && rejection->index == i) {
            bury(trip, rejection->status, rejection->words);
            rejection++;
            left--;
        } else {
            deliver(trip, 1);
        }
    }
    trip->refused = answer->meaning == SB_REFUSED;
}

static void hear_sending(struct sb_trip *trip, const struct sb_answer *answer)
{
    if (answer->meaning == SB_TAKEN) {
        deliver(trip, trip->sent);
        trip->refused -= SB_MIN(trip->refused, trip->sent);
    } else if (trip->sent > 1) {
        sb_trip_doubt(trip, answer);
    } else if (answer->meaning == SB_TOO_BIG || trip->parcel->dead_letters ||
               (trip->parcel->burying && trip->outcome->delivered == 0)) {
        trip->refused = 0;
        bury(trip, answer->status, answer->words);
    } else {
        trip->refused = 0;
        trip->suspects = 1;
        trip->phase = PROBING;
    }
}

static void hear_probing(struct sb_trip *trip, const struct sb_answer *answer)
{
    size_t most = (size_t)SUSPECTS_AT_FIRST << SB_MIN(trip->parcel->failures, DOUBLINGS_MAX);

    if (answer->meaning == SB_TAKEN) {
        trip->phase = CONFIRMING;
    } else if (++trip->suspects > most) {
        note_error(trip,
                   "the receiver refuses every event, so they are kept; if the events are at "
                   "fault, use dead-letters bury",
                   answer);
        stop(trip, SB_BACK_OFF);
    }
}

/* The last try is for a receiver that was put right between the suspects and the probe. */
static void hear_confirming(struct sb_trip *trip, const struct sb_answer *answer)
{
    if (answer->meaning == SB_TAKEN)
        deliver(trip, 1);
    else
        bury(trip, answer->status, answer->words);
    drop_suspect(trip);
}

static void hear(struct sb_trip *trip, const struct sb_answer *answer)
{
    note_if_refusal(trip, answer);
    if (answer->dealt_with && trip->phase == SENDING)
        hear_items(trip, answer);
    if (answer->meaning == SB_NOT_NOW) {
        note_error(trip,
                   answer->advice ? "kept, since the set-up is at fault (try subscription test)"
                                  : "not delivered",
                   answer);
        trip->outcome->retry_after = answer->retry_after;
        stop(trip, SB_BACK_OFF);
    } else if (answer->meaning == SB_GONE) {
        note_error(trip, "paused at the receiver's wish", answer);
        stop(trip, SB_PAUSE);
    } else if (trip->phase == PROBING) {
        hear_probing(trip, answer);
    } else if (trip->phase == CONFIRMING) {
        hear_confirming(trip, answer);
    } else if (!answer->dealt_with) {
        hear_sending(trip, answer);
    }
}

void sb_trip_hear(struct sb_trip *trip, const struct sb_answer *answer)
{
    if (trip->phase == SENDING || answer->rejection_count == 0) {
        hear(trip, answer);
        return;
    }

    /* A suspect or a probe goes alone, and waits for its turn to be settled. */
    struct sb_answer refusal = {.meaning = SB_REFUSED, .status = answer->rejections->status};
    memcpy(refusal.words, answer->rejections->words, sizeof refusal.words);
    hear(trip, &refusal);
}

void sb_trip_end(struct sb_trip *trip)
{
    const struct sb_run *run = &trip->parcel->run;

    end_dead_batch(trip);
    trip->outcome->settled =
        trip->settled < trip->count ? trip->numbers[trip->settled] : run->first + run->count;
    sb_suspects_free(&trip->earlier);
    free(trip->items);
    free(trip->numbers);
    free(trip);
}
