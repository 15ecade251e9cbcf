/* Trips and convoys against scripted receivers, with a few lines standing in for the bus. */
#include "delivery/trip.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "bus/backoff.h"
#include "delivery/convoy.h"
#include "destination.h"
#include "unit.h"

enum { EVENTS_MAX = 400, CHANNELS_MAX = 20, POSTS_MAX = 100000 };

#define NOW (1000 * SB_SECOND)

/* Event i has the payload "#i#". Its kind: g good, b bad, l too large, o on another path, e past
 * the max-age; n bad, and named by a receiver that itemises. */
struct story {
    const char *kinds;
    uint32_t batch, window;
    struct dice dice;
    unsigned flaky;      /* One POST in this many gets a 503; or 0. */
    unsigned broken_for; /* So many POSTs are refused, whatever they hold. */
    bool itemises;       /* The receiver takes events up to the first that it cannot. */
    bool replays;
    const char *words; /* Of a refusal. */

    /* For convoys. */
    unsigned mix, channel_len;
    size_t allowance;
    bool is_slow; /* Every trip is overdue after its first POST. */

    int taken[EVENTS_MAX], buried[EVENTS_MAX];
    uint64_t cursor, delivered, expired, sent_bytes, received_bytes;
    unsigned posts, shared_posts;
    struct sb_outcome last;
};

/* A stretch of the story's events. */
struct channel {
    struct sb_parcel parcel;
    struct sb_rider rider;
    uint64_t cursor, scan, end;
};

static struct sb_answer itemise(struct story *story, const int *numbers, size_t count)
{
    struct sb_answer answer = {.meaning = SB_TAKEN, .status = 200};

    for (; answer.dealt_with < count; answer.dealt_with++) {
        int number = numbers[answer.dealt_with];
        char kind = story->kinds[number];

        if (kind == 'b' || (story->flaky && roll(&story->dice, story->flaky) == 0)) {
            answer.meaning = kind == 'b' ? SB_REFUSED : SB_NOT_NOW;
            break;
        }
        if (kind == 'n')
            SB_PUSH(answer.rejections, answer.rejection_count,
                    (struct sb_rejection){answer.dealt_with, 400, "named"});
        else
            story->taken[number]++;
    }
    return answer;
}

static struct sb_answer refuse(const struct story *story)
{
    struct sb_answer answer = {.meaning = SB_REFUSED, .status = 400};

    sb_text_copy(answer.words, sizeof answer.words, sb_bytes_of(story->words ? story->words : ""));
    return answer;
}

static struct sb_answer receive(struct story *story, const char *body)
{
    int numbers[EVENTS_MAX], count = 0;
    bool bad = false, large = false;

    for (const char *at = body; (at = strstr(at, "\"#")); at++) {
        numbers[count] = (int)strtol(at + 2, NULL, 10);
        bad |= story->kinds[numbers[count]] == 'b';
        large |= story->kinds[numbers[count++]] == 'l';
    }
    assert_in_range(count, 1, story->batch);
    assert_in_range(++story->posts, 1, POSTS_MAX);
    story->received_bytes += strlen(body);
    if (story->flaky && roll(&story->dice, story->flaky) == 0)
        return (struct sb_answer){.meaning = SB_NOT_NOW, .status = 503};
    if (large)
        return (struct sb_answer){.meaning = SB_TOO_BIG, .status = 413};
    if (story->itemises)
        return itemise(story, numbers, (size_t)count);
    if (bad || story->posts <= story->broken_for)
        return refuse(story);
    while (count--)
        story->taken[numbers[count]]++;
    return (struct sb_answer){.meaning = SB_TAKEN, .status = 200};
}

static void load(const struct story *story, struct sb_parcel *parcel, uint64_t from, uint64_t end)
{
    struct sb_buf records = {0};

    for (uint64_t i = from; i < from + story->window && i < end; i++) {
        char payload[24];

        snprintf(payload, sizeof payload, "#%d#", (int)i);
        sb_event_encode(&(struct sb_event){.time = story->kinds[i] == 'e' ? 0 : NOW,
                                           .type = SB_TEXT,
                                           .path = story->kinds[i] == 'o' ? "auth/other" : "auth",
                                           .publisher = "",
                                           .sender = "",
                                           .origin = "",
                                           .payload = sb_bytes_of(payload)},
                        &records);
    }

    struct sb_batch *batch = sb_batch_new(&records);
    parcel->run.first = from;
    sb_run_add(&parcel->run, batch, 0, (struct sb_window){EVENTS_MAX, SB_MIB});
    sb_batch_unref(batch);
}

static void travel_alone(struct story *story, struct sb_trip *trip)
{
    struct sb_encoded_request encoded = {0};

    while (sb_trip_next(trip, NOW, false, &encoded)) {
        struct sb_answer answer = receive(story, sb_buf_text(&encoded.body));

        sb_trip_hear(trip, &answer);
        sb_answer_free(&answer);
    }
    sb_encoded_request_free(&encoded);
}

static void travel_together(struct story *story, struct sb_list *waiting)
{
    struct sb_list aboard = {0}, over = {0};
    struct sb_encoded_request encoded = {0};

    while (sb_convoy_pack(waiting, &aboard, &over, NOW, &encoded)) {
        struct sb_answer answer = receive(story, sb_buf_text(&encoded.body));

        assert_in_range(aboard.count, 1, story->mix);
        story->shared_posts += aboard.count > 1;
        sb_convoy_hear(&aboard, &encoded, &answer);
        sb_answer_free(&answer);
        SB_LIST_EACH (link, &aboard) {
            SB_OWNER(link, struct sb_rider, link)->wind_up = story->is_slow;
            sb_list_append(waiting, link);
        }
    }
    sb_encoded_request_free(&encoded);
}

static void begin_trip(const struct story *story, struct channel *channel)
{
    channel->parcel.outcome = (struct sb_outcome){0};
    load(story, &channel->parcel, channel->scan, channel->end);
    channel->rider =
        (struct sb_rider){.parcel = &channel->parcel, .trip = sb_trip_begin(&channel->parcel)};
}

/* Returns whether it has backed off. */
static bool end_trip(struct story *story, struct channel *channel)
{
    struct sb_parcel *parcel = &channel->parcel;
    const struct sb_outcome *outcome = &parcel->outcome;
    struct sb_event event;

    sb_trip_end(channel->rider.trip);
    for (size_t i = 0; i < outcome->dead_count; i++) {
        struct sb_bytes records = outcome->dead[i]->records;

        while (sb_event_decode(&records, &event))
            story->buried[strtol(event.payload.data + 1, NULL, 10)]++;
        sb_batch_unref(outcome->dead[i]);
    }
    free(outcome->dead);
    channel->scan += parcel->run.count;
    sb_run_clear(&parcel->run);

    assert_in_range(outcome->settled, channel->cursor, channel->scan);
    story->cursor += outcome->settled - channel->cursor;
    channel->cursor = outcome->settled;
    story->delivered += outcome->delivered;
    story->expired += outcome->expired;
    story->sent_bytes += outcome->sent_bytes;
    story->last = *outcome;
    if (outcome->verdict == SB_LOOK_AHEAD && channel->scan < channel->end)
        return false;
    parcel->failures += outcome->verdict != SB_GO_ON;
    channel->scan = channel->cursor;
    sb_suspects_free(&parcel->suspects);
    return outcome->verdict != SB_GO_ON;
}

/* Gives each channel that has events a parcel. Returns how many back off. */
static unsigned play_round(struct story *story, struct channel *channels, size_t count)
{
    struct sb_list waiting = {0};
    unsigned back_offs = 0;

    for (struct channel *channel = channels; channel < channels + count; channel++) {
        if (channel->cursor == channel->end)
            continue;
        begin_trip(story, channel);
        if (story->mix)
            sb_list_append(&waiting, &channel->rider.link);
        else
            travel_alone(story, channel->rider.trip);
    }
    travel_together(story, &waiting);
    for (struct channel *channel = channels; channel < channels + count; channel++)
        if (channel->cursor < channel->end)
            back_offs += end_trip(story, channel);
    return back_offs;
}

/* Until all is settled, or so many back-offs have passed. */
static void play(struct story *story, unsigned back_offs)
{
    struct sb_entity *subscription = new_destination(SB_FORMAT_NDJSON);
    struct channel channels[CHANNELS_MAX];
    const uint64_t end = strlen(story->kinds);
    size_t count = 0;
    struct sb_error err;
    char mix[16];

    subscription->subscription.batch = story->batch;
    snprintf(mix, sizeof mix, "%u", SB_MAX(story->mix, 1));
    assert_int_equal(set_option(subscription, SB_OPT_MAX_AGE, "1m", &err), SB_OK);
    assert_int_equal(set_option(subscription, SB_OPT_MIX_TOPICS, mix, &err), SB_OK);
    for (uint64_t at = 0; at < end; at = channels[count++].end)
        channels[count] = (struct channel){
            .parcel = {.subscription = subscription,
                       .body_limit = SB_POST_MAX,
                       .allowance = story->allowance ? story->allowance : SIZE_MAX,
                       .replays = story->replays},
            .cursor = at,
            .scan = at,
            .end = story->channel_len ? SB_MIN(at + story->channel_len, end) : end};
    for (unsigned passed = 0; story->cursor < end && passed < back_offs;)
        passed += play_round(story, channels, count);
    sb_entity_unref(subscription);
}

static void assert_each_met_its_fate(const struct story *story)
{
    uint64_t good = 0, old = 0;

    assert_int_equal(story->cursor, strlen(story->kinds));
    for (size_t i = 0; story->kinds[i]; i++) {
        char kind = story->kinds[i];

        good += kind == 'g';
        old += kind == 'e';
        assert_int_equal(story->taken[i] > 0, kind == 'g');
        assert_int_equal(story->buried[i], kind == 'b' || kind == 'l' || kind == 'n');
        assert_true(story->flaky || story->taken[i] <= 1);
    }
    assert_int_equal(story->delivered, good);
    assert_int_equal(story->expired, old);
    assert_int_equal(story->sent_bytes, story->received_bytes);
}

/* Each kind is drawn from these ten. */
static void play_mixes(const char *mix, bool itemises, uint64_t seeds)
{
    for (uint64_t seed = 0; seed < seeds; seed++) {
        char kinds[60] = "";
        struct story story = {.kinds = kinds,
                              .dice = dice_seeded(seed),
                              .flaky = seed % 2 ? 12 : 0,
                              .itemises = itemises};
        size_t count = roll(&story.dice, sizeof kinds - 2);

        for (size_t i = 0; i < count; i++)
            kinds[i] = mix[roll(&story.dice, 10)];
        kinds[count] = 'g';
        story.batch = 1 + (uint32_t)roll(&story.dice, 20);
        story.window = 1 + (uint32_t)roll(&story.dice, 30);
        play(&story, 1000);
        assert_each_met_its_fate(&story);
    }
}

static void any_mix_ends_with_the_good_delivered_and_the_bad_buried(void **state)
{
    play_mixes("gggggbbloo", false, 1000);
}

static void results_for_each_item_settle_each_event_once(void **state)
{
    play_mixes("ggggnnbleo", true, 500);
}

static void old_events_are_counted_and_never_sent_even_as_probes(void **state)
{
    play_mixes("gggeeeebbo", false, 500);
}

static void channels_that_share_posts_meet_the_same_fates(void **state)
{
    unsigned shared_posts = 0;

    for (uint64_t seed = 0; seed < 1500; seed++) {
        char kinds[CHANNELS_MAX * 5 + 1] = "";
        struct story story = {.kinds = kinds, .dice = dice_seeded(seed)};
        struct dice *dice = &story.dice;

        story.flaky = roll(dice, 2) ? 12 : 0;
        story.itemises = roll(dice, 2);
        story.is_slow = roll(dice, 2);
        story.allowance = roll(dice, 2) * (1 + roll(dice, 2000));
        story.batch = 1 + (uint32_t)roll(dice, 30);
        story.window = 1 + (uint32_t)roll(dice, 6);
        story.mix = 2 + (unsigned)roll(dice, CHANNELS_MAX);
        story.channel_len = 1 + (unsigned)roll(dice, 5);
        for (size_t i = story.channel_len * (1 + roll(dice, CHANNELS_MAX)); i; i--) {
            const char *mix = story.itemises ? "gggggnbleo" : "ggggggbleo";

            kinds[i - 1] = mix[i % story.channel_len ? roll(dice, 10) : 0];
        }
        play(&story, 1000);
        assert_each_met_its_fate(&story);
        shared_posts += story.shared_posts;
    }
    assert_true(shared_posts > 1500);
}

static void channels_fill_a_post_up_to_the_mix_and_the_batch(void **state)
{
    static const struct {
        unsigned mix, batch, posts;
    } cases[] = {{6, 12, 1}, {5, 12, 2}, {2, 12, 3}, {6, 5, 3}, {6, 3, 6}};

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        struct story story = {.kinds = "gggggggggggg",
                              .batch = cases[i].batch,
                              .window = 2,
                              .mix = cases[i].mix,
                              .channel_len = 2};

        play(&story, 1);
        assert_each_met_its_fate(&story);
        assert_int_equal(story.posts, cases[i].posts);
    }
}

static void named_event_is_buried_without_another_post(void **state)
{
    struct story story = {.kinds = "nggnn", .batch = 10, .window = 10, .itemises = true};

    play(&story, 1);
    assert_each_met_its_fate(&story);
    assert_int_equal(story.posts, 1);
}

static void replay_sends_old_events(void **state)
{
    struct story story = {.kinds = "ege", .batch = 10, .window = 10, .replays = true};

    play(&story, 1);
    assert_int_equal(story.delivered, 3);
    assert_int_equal(story.expired, 0);
}

static void long_error_is_cut_between_characters(void **state)
{
    char words[SB_WORDS_TEXT] = "x";

    for (size_t at = 1; at + 2 < sizeof words; at += 2)
        memcpy(words + at, "\u00e9", 3);
    for (size_t skipped = 0; skipped < 2; skipped++) {
        struct story story = {.kinds = "bbbbb", .batch = 1, .window = 5, .words = words + skipped};

        play(&story, 1);
        assert_contains(story.last.error, "\u00e9");
        assert_true(sb_utf8_valid(sb_bytes_of(story.last.error)));
    }
}

static void one_bad_event_is_found_in_few_posts(void **state)
{
    char kinds[257] = "";
    struct story story = {.kinds = memset(kinds, 'g', 256), .batch = 256, .window = 256};

    kinds[100] = 'b';
    play(&story, 1);
    assert_each_met_its_fate(&story);
    assert_in_range(story.posts, 8, 16);
}

static void long_stretch_of_bad_events_does_not_block_for_ever(void **state)
{
    char kinds[102] = "";
    struct story story = {.kinds = memset(kinds, 'b', 100), .batch = 10, .window = 10};

    kinds[100] = 'g';
    play(&story, 7);
    assert_each_met_its_fate(&story);
}

static void refused_event_alone_is_kept(void **state)
{
    struct story story = {.kinds = "oboo", .batch = 10, .window = 1};

    play(&story, 5);
    assert_int_equal(story.cursor, 1);
    assert_int_equal(story.buried[1], 0);
}

static void receiver_put_right_at_any_moment_makes_no_dead_letter(void **state)
{
    for (unsigned posts = 1; posts < 60; posts++) {
        struct story story = {
            .kinds = "gggggggggggggggg", .batch = 8, .window = 12, .broken_for = posts};

        play(&story, 20);
        assert_each_met_its_fate(&story);
    }
}

static void back_off_runs_from_a_fifth_of_a_second_to_thirty(void **state)
{
    struct dice dice = dice_seeded(1);

    assert_int_equal(sb_backoff(1, 12345), 200 * SB_MILLISECOND);
    assert_int_equal(sb_backoff(3, 0), 800 * SB_MILLISECOND);
    assert_int_not_equal(sb_backoff(3, 1), sb_backoff(3, 2));
    for (unsigned failures = 9; failures < 1000; failures++)
        assert_in_range(sb_backoff(failures, roll(&dice, UINT64_MAX)), 22 * SB_SECOND,
                        30 * SB_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_mix_ends_with_the_good_delivered_and_the_bad_buried),
        cmocka_unit_test(results_for_each_item_settle_each_event_once),
        cmocka_unit_test(old_events_are_counted_and_never_sent_even_as_probes),
        cmocka_unit_test(channels_that_share_posts_meet_the_same_fates),
        cmocka_unit_test(channels_fill_a_post_up_to_the_mix_and_the_batch),
        cmocka_unit_test(named_event_is_buried_without_another_post),
        cmocka_unit_test(replay_sends_old_events),
        cmocka_unit_test(long_error_is_cut_between_characters),
        cmocka_unit_test(one_bad_event_is_found_in_few_posts),
        cmocka_unit_test(long_stretch_of_bad_events_does_not_block_for_ever),
        cmocka_unit_test(refused_event_alone_is_kept),
        cmocka_unit_test(receiver_put_right_at_any_moment_makes_no_dead_letter),
        cmocka_unit_test(back_off_runs_from_a_fifth_of_a_second_to_thirty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
