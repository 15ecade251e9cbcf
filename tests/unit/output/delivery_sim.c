#include "delivery_sim.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "bus/dispatch/backoff.h"
#include "output/http/reply.h"
#include "output/retry/merge.h"
#include "tests/unit/support/destination.h"

#define WALL_TIME (1000 * SB_SECOND)
#define TIME_OUT (30 * SB_SECOND)

/* A topic's log, or its deferred queue. */
struct queue {
    int *events;
    size_t cursor, end;
    unsigned failures;
    int64_t rests_until;
    uint64_t bury_until;
    struct sb_attempt_history history;

    struct sb_receiver lent;
    struct sb_delivery delivery;
    struct sb_merge_member member;
};

struct channel {
    struct queue main, deferred;
    struct queue *granted;
    bool waits, may_overtake;
};

/* The receiver */

static struct sb_result failure(const struct story *story, unsigned status)
{
    struct sb_result result = {.kind = status == 400 ? SB_RESULT_REJECTED : SB_RESULT_RETRY,
                               .code = status == HANG_UP ? 0 : status,
                               .retry_after = story->retry_after};

    sb_text_copy(result.text, sizeof result.text, sb_bytes_of(story->words ? story->words : ""));
    return result;
}

static void take(struct story *story, int event)
{
    size_t len = story->channel_len ? story->channel_len : STORY_EVENTS_MAX;
    size_t end = SB_MIN((event / len + 1) * len, STORY_EVENTS_MAX);
    bool is_late = false;

    for (size_t later = (size_t)event + 1; later < SB_MIN(end, (size_t)event + 1000); later++)
        is_late |= story->taken[later] != 0;
    assert_true(!is_late || story->failed_alone[event]);
    story->overtaken += is_late;
    story->taken[event]++;
    story->last_taken_at = story->now;
}

static struct sb_result itemise(struct story *story, const int *events, size_t count)
{
    struct sb_result result = {.kind = SB_RESULT_DELIVERED, .code = 200};

    for (size_t i = 0; i < count; i++) {
        char kind = story->kinds[events[i]];

        if (kind == 'b') {
            result.code = story->bad_status ? story->bad_status : 400;
            result.kind = failure(story, result.code).kind;
            result.retry_after = story->retry_after;
            break;
        }
        if (kind == 'n')
            SB_PUSH(result.rejections, result.rejection_count,
                    (struct sb_rejection){i, 400, "named"});
        else
            take(story, events[i]);
        result.handled++;
    }
    return result;
}

static bool is_in_outage(struct story *story)
{
    if (story->requests == story->lucky_request ||
        (story->lucky_every && story->requests > story->broken_for &&
         (story->is_rhythmic ? story->requests % story->lucky_every
                             : roll(&story->dice, story->lucky_every)) == 0))
        return false;
    return story->requests <= story->broken_for || story->now < story->broken_until;
}

static bool is_over_rate_limit(struct story *story, size_t count)
{
    if (story->minute != story->now / (60 * SB_SECOND))
        story->taken_in_minute = 0;
    story->minute = story->now / (60 * SB_SECOND);
    if (story->taken_in_minute + count > story->rate_limit)
        return true;
    story->taken_in_minute += count;
    return false;
}

static struct sb_result answer_to(struct story *story, const int *events, size_t count,
                                  int64_t timeout)
{
    int64_t takes = SB_MAX(story->latency, 100) + (int64_t)count * story->latency_per_event;
    bool bad = false, large = false, is_broken = is_in_outage(story);

    for (size_t i = 0; i < count; i++) {
        bad |= story->kinds[events[i]] == 'b' && !story->itemises;
        large |= story->kinds[events[i]] == 'l';
        takes += story->kinds[events[i]] == 's' ? 12 * SB_SECOND : 0;
    }
    if (story->bad_status == SILENCE && (bad || is_broken))
        takes = INT64_MAX;
    story->now += SB_MIN(takes, timeout);
    if (takes > timeout) {
        story->time_outs += timeout == TIME_OUT;
        return (struct sb_result){.kind = SB_RESULT_RETRY, .trace.error = SB_SILENCE};
    }
    if (story->flaky && roll(&story->dice, story->flaky) == 0)
        return failure(story, story->flaky_status ? story->flaky_status : 503);
    if (story->rate_limit && is_over_rate_limit(story, count))
        return failure(story, 429);
    if (large)
        return (struct sb_result){.kind = SB_RESULT_TOO_LARGE, .code = 413};
    if (bad || is_broken)
        return failure(story, story->bad_status ? story->bad_status : 400);
    if (story->itemises)
        return itemise(story, events, count);
    for (size_t i = 0; i < count; i++)
        take(story, events[i]);
    return (struct sb_result){.kind = SB_RESULT_DELIVERED, .code = 200};
}

static struct sb_result receive(struct story *story, struct sb_bytes body, unsigned timeout_seconds)
{
    static int events[STORY_EVENTS_MAX];
    const char *end = body.data + body.len;
    size_t count = 0;

    for (const char *at = body.data; (at = memchr(at, '#', (size_t)(end - at))); at++)
        events[count++] = (int)strtol(at + 1, NULL, 10);
    assert_in_range(count, 1, story->batch);
    assert_in_range(++story->requests, 1, 1000000);
    story->received_bytes += body.len;
    story->last_request = count;
    story->early += story->now < story->held_until;

    struct sb_result result =
        answer_to(story, events, count, timeout_seconds ? timeout_seconds * SB_SECOND : TIME_OUT);
    sb_http_set_blame(&result, true);
    story->held_until = story->now + result.retry_after;
    story->failed_alone[events[0]] |= count == 1 && result.kind != SB_RESULT_DELIVERED;
    return result;
}

/* The bus */

static void read_run(const struct story *story, struct queue *queue, size_t from)
{
    struct sb_delivery *delivery = &queue->delivery;
    size_t end = SB_MIN(from + story->window, queue->end);
    struct sb_buf records = {0};

    for (size_t i = from; i < end; i++) {
        char payload[32], kind = story->kinds[queue->events[i]];
        bool misleads = story->word_misleads && (queue->events[i] + 1) % story->word_misleads == 0;

        snprintf(payload, sizeof payload, "#%d login %s", queue->events[i],
                 (kind == 'b') != misleads && story->bad_look_alike ? "garbled" : "failed");
        sb_event_encode(&(struct sb_event){.time = kind == 'e' ? 0 : WALL_TIME,
                                           .type = SB_TEXT,
                                           .path = kind == 'o' ? "auth/other" : "auth",
                                           .publisher = "",
                                           .sender = "",
                                           .origin = "",
                                           .payload = sb_bytes_of(payload)},
                        &records);
    }

    struct sb_batch *batch = sb_batch_new(&records);
    sb_run_clear(&delivery->run);
    delivery->run.first = from;
    sb_run_add(&delivery->run, batch, 0, (struct sb_window){STORY_EVENTS_MAX, SIZE_MAX});
    sb_batch_unref(batch);
    delivery->outcome.next_step = SB_GO_ON;
    delivery->gather_bytes = story->gathers && end < queue->end ? SB_POST_MAX : 0;
}

static bool is_ready(const struct story *story, const struct queue *queue)
{
    return queue->cursor < queue->end && queue->rests_until <= story->now;
}

static bool has_full_try_due(const struct channel *channel)
{
    return channel->deferred.history.full_try == SB_FULL_TRY_DUE;
}

static void grant(const struct story *story, const struct sb_entity *subscription,
                  struct channel *channel, struct queue *queue)
{
    struct sb_delivery *delivery = &queue->delivery;
    bool is_deferred = queue == &channel->deferred;
    uint64_t ahead = is_deferred || has_full_try_due(channel)
                         ? 0
                         : channel->deferred.end - channel->deferred.cursor;

    channel->granted = queue;
    queue->lent = story->receiver;
    *delivery = (struct sb_delivery){.subscription = subscription,
                                     .failures = queue->failures,
                                     .bury_until = queue->bury_until,
                                     .allowance = story->allowance ? story->allowance : SIZE_MAX,
                                     .replays = story->replays,
                                     .until = INT64_MAX,
                                     .is_deferred = is_deferred,
                                     .deferred_total = story->deferred_now,
                                     .deferred_ahead = ahead,
                                     .must_wait = ahead && !channel->may_overtake,
                                     .receiver = story->receiver,
                                     .history = queue->history};
    read_run(story, queue, queue->cursor);
    queue->member = (struct sb_merge_member){.delivery = delivery,
                                             .attempt = sb_delivery_attempt_begin(delivery)};
    while (delivery->outcome.next_step == SB_READ_MORE) {
        sb_delivery_attempt_end(queue->member.attempt);
        read_run(story, queue, delivery->run.first + delivery->run.count);
        queue->member.attempt = sb_delivery_attempt_begin(delivery);
    }
}

/* Appends the events' numbers, and frees the batches. */
static void unpack(struct sb_batch **batches, size_t count, int *out, size_t *len)
{
    for (size_t i = 0; i < count; i++) {
        struct sb_bytes records = batches[i]->records;

        for (struct sb_event event; sb_event_decode(&records, &event);)
            out[(*len)++] = (int)strtol(event.payload.data + 1, NULL, 10);
        sb_batch_unref(batches[i]);
    }
    free(batches);
}

static void count_outcome(struct story *story, struct channel *channel)
{
    static int dead[STORY_EVENTS_MAX];
    const struct sb_outcome *outcome = &channel->granted->delivery.outcome;
    size_t dead_count = 0, deferred_before = channel->deferred.end;

    if (channel->deferred.cursor == deferred_before)
        channel->deferred.history = (struct sb_attempt_history){0};
    unpack(outcome->dead, outcome->dead_count, dead, &dead_count);
    unpack(outcome->deferred, outcome->deferred_count, channel->deferred.events,
           &channel->deferred.end);
    for (size_t i = 0; i < dead_count; i++)
        story->buried[dead[i]]++;
    story->last_dead_at = dead_count ? story->now : story->last_dead_at;
    story->dead += dead_count;
    story->deferred += channel->deferred.end - deferred_before;
    story->delivered += outcome->delivered;
    story->expired += outcome->expired;
    story->sent_bytes += outcome->sent_bytes;
    story->deferred_now += channel->deferred.end - deferred_before;
    if (channel->granted == &channel->main)
        story->cursor += outcome->settled - channel->main.cursor;
    else
        story->deferred_now -= outcome->settled - channel->deferred.cursor;
    if (outcome->error[0])
        memcpy(story->error, outcome->error, sizeof story->error);
}

static void obey(struct story *story, struct channel *channel, enum sb_next_step next_step)
{
    struct queue *queue = channel->granted, *deferred = &channel->deferred;

    if (next_step == SB_BACK_OFF || next_step == SB_TRY_OTHERS) {
        int64_t wait = sb_backoff(++queue->failures, roll(&story->dice, UINT32_MAX));

        queue->rests_until = story->now + SB_MAX(wait, queue->delivery.outcome.retry_after);
    }
    if (next_step == SB_BACK_OFF && queue->delivery.outcome.retry_after)
        deferred->rests_until = SB_MAX(deferred->rests_until, queue->rests_until);
    if (queue != deferred) {
        channel->may_overtake = false;
        channel->waits = next_step == SB_DEFERRED_FIRST;
        if (channel->waits || queue->delivery.outcome.delivered)
            deferred->rests_until = 0;
    } else if (channel->waits && (next_step == SB_TRY_OTHERS || queue->cursor == queue->end)) {
        channel->waits = false;
        channel->may_overtake = next_step == SB_TRY_OTHERS;
    }
    if (queue->cursor == queue->end)
        queue->failures = 0;
}

static void settle(struct story *story, struct channel *channel)
{
    struct queue *queue = channel->granted;
    struct sb_delivery *delivery = &queue->delivery;
    const struct sb_outcome *outcome = &delivery->outcome;

    sb_delivery_attempt_end(queue->member.attempt);
    assert_in_range(outcome->settled, queue->cursor, delivery->run.first + delivery->run.count);
    count_outcome(story, channel);
    if (outcome->delivered || outcome->dead_count ||
        delivery->history.strikes > queue->history.strikes)
        queue->failures = 0;
    if (outcome->delivered)
        queue->bury_until = 0;
    if (outcome->deferred_count)
        channel->deferred.history.failed_at = outcome->deferred_at;
    queue->cursor = outcome->settled;
    queue->history = delivery->history;
    sb_receiver_update(&story->receiver, &queue->lent, &delivery->receiver);
    obey(story, channel, outcome->next_step);
    sb_run_clear(&delivery->run);
    sb_buf_free(&delivery->gathered.records);
    free(delivery->gathered.numbers);
    channel->granted = NULL;
}

static void send_all(struct story *story, struct sb_list *waiting)
{
    struct sb_list members = {0}, over = {0};
    struct sb_encoded_request request = {0};

    while (sb_merge_encode(waiting, &members, &over, (struct sb_merge_time){WALL_TIME, story->now},
                           &request)) {
        const struct sb_merge_member *first = SB_OWNER(members.first, struct sb_merge_member, link);
        struct sb_result result = receive(story, sb_buf_bytes(&request.body),
                                          sb_delivery_attempt_timeout(first->attempt));

        assert_in_range(members.count, 1, SB_MAX(story->mix, 1));
        story->shared_requests += members.count > 1;
        sb_merge_apply_result(&members, &result, story->now);
        sb_result_free(&result);
        SB_LIST_EACH (link, &members)
            sb_list_append(waiting, link);
    }
    sb_encoded_request_free(&request);
}

/* Grants a delivery in each channel that is ready. Returns when the next round is due. */
static int64_t play_round(struct story *story, const struct sb_entity *subscription,
                          struct channel *channels, size_t count)
{
    struct sb_list waiting = {0};
    int64_t next = INT64_MAX;

    for (struct channel *channel = channels; channel < channels + count; channel++) {
        bool is_main_ready = !channel->waits && is_ready(story, &channel->main);

        /* The node runs a full try beside the later events. Here it follows them. */
        if (is_ready(story, &channel->deferred) && !(is_main_ready && has_full_try_due(channel)))
            grant(story, subscription, channel, &channel->deferred);
        else if (is_main_ready)
            grant(story, subscription, channel, &channel->main);
        if (channel->granted)
            sb_list_append(&waiting, &channel->granted->member.link);
    }
    send_all(story, &waiting);
    for (struct channel *channel = channels; channel < channels + count; channel++) {
        if (channel->granted)
            settle(story, channel);
        if (channel->deferred.cursor < channel->deferred.end)
            next = SB_MIN(next, channel->deferred.rests_until);
        if (channel->main.cursor < channel->main.end && !channel->waits)
            next = SB_MIN(next, channel->main.rests_until);
    }
    return SB_MAX(next, story->now);
}

static struct sb_entity *new_subscription(const struct story *story)
{
    struct sb_entity *entity = new_destination_of("auth|ids", story->itemises        ? "opensearch"
                                                              : story->retries_alone ? "splunk"
                                                                                     : "ndjson");
    struct sb_error err;
    char mix[16];

    entity->subscription.batch = story->batch;
    snprintf(mix, sizeof mix, "%u", SB_MAX(story->mix, 1));
    assert_int_equal(set_option(entity, "max-age", "1m", &err), SB_OK);
    assert_int_equal(set_option(entity, "mix-topics", mix, &err), SB_OK);
    return entity;
}

void play(struct story *story, int64_t duration)
{
    static int queued[STORY_EVENTS_MAX], deferred[STORY_CHANNELS_MAX][STORY_EVENTS_MAX];
    struct sb_entity *subscription = new_subscription(story);
    struct channel channels[STORY_CHANNELS_MAX];
    const size_t end = strlen(story->kinds), len = story->channel_len ? story->channel_len : end;
    size_t count = 0;

    for (size_t i = 0; i < end; i++)
        queued[i] = (int)i;
    for (size_t at = 0; at < end; at += len)
        channels[count++] = (struct channel){.main = {.events = &queued[at],
                                                      .end = SB_MIN(len, end - at),
                                                      .bury_until = story->buries ? len : 0},
                                             .deferred.events = deferred[at / len]};
    if (!story->receiver.limit.bytes)
        story->receiver = sb_receiver_unknown();
    for (int64_t next = 1; next < duration; next = play_round(story, subscription, channels, count))
        story->now = next;
    sb_entity_unref(subscription);
}
