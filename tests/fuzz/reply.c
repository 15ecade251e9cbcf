/* Receivers' replies. The input is a line with the format, one with the status, one with the number
 * of events, one with the Content-Type, and the body. Every POST of a trip gets that reply. */
#include <stdlib.h>

#include "../unit/destination.h"
#include "base/text.h"
#include "delivery/trial.h"
#include "delivery/trip.h"
#include "fuzz.h"

#define SECRET "hunter2-hunter2"

enum { EVENTS_MAX = 8, STATUS_MAX = 999 };

static void check_words(const char *words)
{
    for (struct sb_bytes rest = sb_bytes_of(words); rest.len;) {
        size_t len = sb_printable_length(rest);

        SB_ASSERT(len);
        rest = (struct sb_bytes){rest.data + len, rest.len - len};
    }
    SB_ASSERT(!strstr(words, SECRET));
}

static void check_answer(const struct sb_answer *answer, const struct sb_reply *reply, size_t count)
{
    check_words(answer->words);
    SB_ASSERT(answer->dealt_with <= count);
    for (size_t i = 0; i < answer->rejection_count; i++) {
        check_words(answer->rejections[i].words);
        SB_ASSERT(answer->rejections[i].index < answer->dealt_with);
        SB_ASSERT(i == 0 || answer->rejections[i - 1].index < answer->rejections[i].index);
    }

    /* Whatever the body says, a receiver that is down or wants a credential loses us nothing. */
    if (reply->status == 401 || reply->status == 403 || reply->status == 429 || reply->status > 500)
        SB_ASSERT(answer->meaning == SB_NOT_NOW && answer->dealt_with == 0);
}

static void load(struct sb_parcel *parcel, size_t count)
{
    struct sb_buf records = {0};

    for (size_t i = 0; i < count; i++)
        sb_event_encode(&(struct sb_event){.type = SB_TEXT,
                                           .path = "auth",
                                           .publisher = "gate",
                                           .sender = "",
                                           .origin = "shop",
                                           .payload = sb_bytes_of("event")},
                        &records);

    struct sb_batch *batch = sb_batch_new(&records);
    sb_run_add(&parcel->run, batch, 0, (struct sb_window){EVENTS_MAX, SB_MIB});
    sb_batch_unref(batch);
}

static void travel(const struct sb_entity *to, const struct sb_reply *reply, size_t count)
{
    struct sb_parcel parcel = {.subscription = to, .body_limit = SB_MIB, .allowance = SIZE_MAX};
    struct sb_encoded_request encoded = {0};
    struct sb_answer answer;

    load(&parcel, count);

    struct sb_trip *trip = sb_trip_begin(&parcel);
    for (size_t posts = 1; sb_trip_next(trip, 0, false, &encoded); posts++) {
        SB_ASSERT(posts <= 8 * count);
        sb_answer_read(reply, &to->subscription, encoded.count, &answer);
        check_answer(&answer, reply, encoded.count);
        sb_trip_hear(trip, &answer);
        sb_answer_free(&answer);
    }
    sb_trip_end(trip);

    uint64_t ended = parcel.outcome.delivered;
    for (size_t i = 0; i < parcel.outcome.dead_count; i++) {
        ended += parcel.outcome.dead[i]->count;
        sb_batch_unref(parcel.outcome.dead[i]);
    }
    SB_ASSERT(ended == parcel.outcome.settled);
    SB_ASSERT((ended == count) == (parcel.outcome.verdict == SB_GO_ON));
    check_words(parcel.outcome.error);
    free(parcel.outcome.dead);
    sb_suspects_free(&parcel.suspects);
    sb_run_clear(&parcel.run);
    sb_encoded_request_free(&encoded);
}

static void test(const struct sb_subscription *to, const struct sb_reply *reply)
{
    struct sb_trial trial = {0};
    struct sb_answer answer;

    sb_answer_read(reply, to, 1, &answer);
    sb_trial_judge(&trial, to, &answer);
    SB_ASSERT(trial.step_count && trial.steps[trial.step_count - 1].passed == !trial.advice);
    for (size_t i = 0; i < trial.step_count; i++)
        check_words(trial.steps[i].detail);
    sb_answer_free(&answer);
}

void fuzz_reply(struct sb_bytes input)
{
    struct sb_error err;
    uint64_t status = 0, count = 0;
    int format = 0;

    if (sb_text_choose("format", take_line(&input), sb_format_names, &format, &err) != SB_OK ||
        sb_count_parse(take_line(&input), 200, STATUS_MAX, &status, &err) != SB_OK ||
        sb_count_parse(take_line(&input), 1, EVENTS_MAX, &count, &err) != SB_OK)
        return;

    const char *type = take_line(&input);
    struct sb_reply reply = {
        .status = (unsigned)status, .error = "", .whole = true, .type = type, .body = input};
    struct sb_entity *to = new_destination(format);

    SB_ASSERT(set_option(to, SB_OPT_SECRET, SECRET, &err) == SB_OK);
    travel(to, &reply, count);
    test(&to->subscription, &reply);
    sb_entity_unref(to);
}
