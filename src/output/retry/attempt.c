#include "output/retry/attempt.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/connection.h"
#include "output/format/format.h"
#include "output/retry/batch_limit.h"
#include "output/retry/blame.h"
#include "output/retry/forecast.h"

/* A delivery goes back after this long, so that its progress reaches the cursor and the counters.
 */
#define ATTEMPT_TIME (250 * SB_MILLISECOND)

/* After a time-out, each request that passes is followed by one of so many times its size. */
enum { SEARCH_GROWTH = 4 };

struct sb_delivery_attempt {
    struct sb_delivery *delivery;
    struct sb_outcome *outcome;
    const struct sb_subscription *to;
    const struct sb_format *format;

    struct sb_event *events; /* Those of the delivery that the subscription wants. */
    uint64_t *numbers;
    size_t count;
    size_t settled;     /* Events before this one are delivered, dead, deferred or expired. */
    size_t passed_from; /* Those from here up to `settled` were all delivered. */
    size_t deferred;    /* How many it has deferred. */
    struct sb_buf dead_records, deferred_records; /* That are in no batch yet. */

    /* The last request: its events, those of them that are this attempt's, and its size. */
    size_t request_count, sent, request_len;
    int64_t sent_at, began_at;
    unsigned timeout; /* In seconds, if it is shortened; or 0. */

    size_t search_range;   /* One of this many next events has made a request fail; or 0. */
    bool passed_in_search; /* A request has passed since then. */
    bool is_overdue, is_stopped;

    /* The first deferred event has failed again, and the second is being tried. That one may be
     * good, and then no later event must overtake it. */
    bool tries_second;

    /* A request was rejected that ended in an event which the forecast expects to be bad. If the
     * next, which leaves that event out and goes on beyond it, passes, the event was the cause.
     * That takes no request for the event alone, and only an event that has failed is passed. */
    struct sb_rejection left_out; /* Its index counts from `settled`, and is 0 for none. */
    struct sb_event *others;      /* That next request. */
};

static void stop(struct sb_delivery_attempt *attempt, enum sb_verdict verdict)
{
    attempt->outcome->verdict = verdict;
    attempt->is_stopped = true;
}

/* Events in a request, unless a search or a forecast makes it fewer. */
static size_t batch_max(const struct sb_delivery_attempt *attempt)
{
    return attempt->format->info.single
               ? 1
               : SB_MIN(attempt->to->batch, attempt->delivery->receiver.limit.events);
}

/* The beginning */

static void take_wanted_events(struct sb_delivery_attempt *attempt)
{
    const struct sb_delivery *delivery = attempt->delivery;
    struct sb_bytes records = sb_buf_bytes(&delivery->gathered.records);
    struct sb_run_walk walk = {.run = &delivery->run};
    size_t most = delivery->gathered.count + delivery->run.count;

    attempt->events = sb_realloc(NULL, most * sizeof *attempt->events);
    attempt->numbers = sb_realloc(NULL, most * sizeof *attempt->numbers);
    for (; attempt->count < delivery->gathered.count; attempt->count++) {
        SB_ASSERT(sb_event_decode(&records, &attempt->events[attempt->count]));
        attempt->numbers[attempt->count] = delivery->gathered.numbers[attempt->count];
    }
    for (uint32_t i = 0; i < delivery->run.count; i++) {
        SB_ASSERT(sb_run_next(&walk, &attempt->events[attempt->count]));
        attempt->numbers[attempt->count] = delivery->run.first + i;
        attempt->count += sb_delivery_wants(delivery, &attempt->events[attempt->count]);
    }
}

/* With a concurrency, one batch that is filled after the filter may then carry more. */
static void note_sparseness(const struct sb_delivery_attempt *attempt)
{
    struct sb_delivery *delivery = attempt->delivery;
    size_t wanted = attempt->count - delivery->gathered.count;
    size_t concurrency = sb_concurrency(attempt->to);

    if (delivery->run.count > concurrency)
        delivery->history.is_sparse = concurrency > 1 && wanted * concurrency < delivery->run.count;
}

/* Whether the filter has left much less than a batch, while more events wait. */
static bool should_read_more(const struct sb_delivery_attempt *attempt)
{
    const struct sb_delivery *delivery = attempt->delivery;
    size_t bytes = 0;

    if (!delivery->gather_bytes ||
        attempt->count == delivery->gathered.count + delivery->run.count ||
        attempt->count >= batch_max(attempt) * 3 / 4)
        return false;
    for (size_t i = 0; i < attempt->count; i++)
        bytes += sb_event_size(&attempt->events[i]);
    return bytes < delivery->gather_bytes;
}

struct sb_delivery_attempt *sb_delivery_attempt_begin(struct sb_delivery *delivery)
{
    struct sb_delivery_attempt *attempt = SB_NEW(struct sb_delivery_attempt);

    attempt->delivery = delivery;
    attempt->outcome = &delivery->outcome;
    attempt->to = &delivery->subscription->subscription;
    attempt->format = sb_format_of(attempt->to);
    take_wanted_events(attempt);
    note_sparseness(attempt);
    if (attempt->count && delivery->must_wait)
        stop(attempt, SB_DEFERRED_FIRST);
    else if (attempt->count && should_read_more(attempt))
        stop(attempt, SB_READ_MORE);
    return attempt;
}

/* Settling the next events */

static void end_batch(struct sb_buf *records, struct sb_batch ***batches, size_t *count)
{
    if (records->len)
        SB_PUSH(*batches, *count, sb_batch_new(records));
}

static const struct sb_event *skip_next(struct sb_delivery_attempt *attempt)
{
    attempt->delivery->history.timed_out_events = 0;
    attempt->passed_from = attempt->settled + 1;
    return &attempt->events[attempt->settled++];
}

static void bury(struct sb_delivery_attempt *attempt, unsigned status, const char *words)
{
    sb_dead_letter_add(&attempt->dead_records, skip_next(attempt), status, words);
    if (attempt->dead_records.len >= SB_BATCH_BYTES)
        end_batch(&attempt->dead_records, &attempt->outcome->dead, &attempt->outcome->dead_count);
}

static void defer(struct sb_delivery_attempt *attempt)
{
    struct sb_outcome *outcome = attempt->outcome;

    attempt->deferred++;
    outcome->deferred_at = attempt->delivery->history.failed_at;
    if (attempt->delivery->replays) /* The attributes of a dead letter spare it from the max-age. */
        sb_dead_letter_add(&attempt->deferred_records, skip_next(attempt), 0, "");
    else
        sb_event_encode(skip_next(attempt), &attempt->deferred_records);
    if (attempt->deferred_records.len >= SB_BATCH_BYTES)
        end_batch(&attempt->deferred_records, &outcome->deferred, &outcome->deferred_count);
}

static void deliver(struct sb_delivery_attempt *attempt, size_t count)
{
    struct sb_history *history = &attempt->delivery->history;

    sb_forecast_passed(&history->forecast, &attempt->events[attempt->settled], count);
    history->timed_out_events -= SB_MIN(history->timed_out_events, count);
    history->step = attempt->sent * SEARCH_GROWTH;
    attempt->settled += count;
    attempt->outcome->delivered += count;
    attempt->search_range -= SB_MIN(attempt->search_range, count);
}

/* What to send */

/* Events from before this time are too old. */
static int64_t expiry_of(const struct sb_delivery_attempt *attempt, int64_t now)
{
    int64_t max_age =
        (int64_t)sb_option_number(attempt->to->options, &sb_max_age_option) * SB_SECOND;

    return max_age && !attempt->delivery->replays ? now - max_age : INT64_MIN;
}

/* Never one that someone has asked for again, even if it has been deferred since. */
static bool is_expired(const struct sb_event *event, int64_t expiry)
{
    return event->time < expiry && !sb_event_attribute(event, SB_ATTR_DEAD_TIME);
}

static void expire(struct sb_delivery_attempt *attempt, int64_t expiry)
{
    while (attempt->settled < attempt->count &&
           is_expired(&attempt->events[attempt->settled], expiry)) {
        skip_next(attempt);
        attempt->outcome->expired++;
        attempt->search_range -= attempt->search_range > 0;
    }
}

/* Whether earlier events of the channel wait in its deferred queue. */
static bool is_overtaking(const struct sb_delivery_attempt *attempt)
{
    return attempt->delivery->deferred_ahead + attempt->deferred > 0;
}

static bool is_burying(const struct sb_delivery_attempt *attempt)
{
    return attempt->outcome->delivered == 0 &&
           attempt->numbers[attempt->settled] < attempt->delivery->bury_until;
}

/* One event is the quickest test of whether the receiver takes any, and the least that can
 * overtake. But a receiver that answers for each event may find a good one far into a batch. */
static bool must_go_alone(const struct sb_delivery_attempt *attempt)
{
    const struct sb_delivery *delivery = attempt->delivery;

    if (is_overtaking(attempt) && !(delivery->history.last_passed && attempt->sent))
        return !(attempt->format->itemises && delivery->failures && !attempt->sent);
    if (attempt->outcome->delivered)
        return false;
    return delivery->is_deferred || is_burying(attempt) ||
           (delivery->failures && (attempt->search_range || attempt->format->retries_alone));
}

/* Whether a request of `size` events should take the next one too, for `left_out`. */
static bool should_add_expected(const struct sb_delivery_attempt *attempt, size_t size, size_t most)
{
    const struct sb_delivery *delivery = attempt->delivery;
    const struct sb_forecast *forecast = &delivery->history.forecast;
    const struct sb_event *next = &attempt->events[attempt->settled];

    return size + 1 < most && !forecast->mean_gap && !attempt->search_range &&
           !attempt->format->read && !delivery->dead_letters && !delivery->is_deferred &&
           delivery->allowance == SIZE_MAX && !sb_forecast_expects(forecast, next) &&
           !sb_forecast_expects(forecast, &next[size + 1]);
}

static size_t request_size(const struct sb_delivery_attempt *attempt, int64_t expiry)
{
    const struct sb_history *history = &attempt->delivery->history;
    const struct sb_event *next = &attempt->events[attempt->settled];
    size_t most = SB_MIN(attempt->count - attempt->settled, batch_max(attempt)), size = 1;

    if (most == 1 || must_go_alone(attempt))
        return 1;
    if (attempt->search_range)
        most = SB_MIN(most, (attempt->search_range + 1) / 2);
    if (history->timed_out_events)
        most = SB_MIN(most, SB_MIN(history->step, history->timed_out_events));

    size_t cut = sb_forecast_end(&history->forecast, next, most);
    cut += should_add_expected(attempt, cut, most);
    while (size < cut && !is_expired(&next[size], expiry))
        size++;
    return size;
}

static size_t offer_others(struct sb_delivery_attempt *attempt, int64_t expiry)
{
    const struct sb_forecast *forecast = &attempt->delivery->history.forecast;
    const struct sb_event *next = &attempt->events[attempt->settled];
    size_t most = SB_MIN(attempt->count - attempt->settled - 1, batch_max(attempt));
    size_t size = attempt->left_out.index;

    attempt->others = sb_realloc(attempt->others, most * sizeof *next);
    memcpy(attempt->others, next, size * sizeof *next);
    for (; size < most && !sb_forecast_expects(forecast, &next[size + 1]) &&
           !is_expired(&next[size + 1], expiry);
         size++)
        attempt->others[size] = next[size + 1];
    return size;
}

/* Never in a search, whose progress would be lost. With a concurrency, a delivery that goes back
 * unfinished would have those beside it sent again. */
static bool should_go_back(const struct sb_delivery_attempt *attempt)
{
    const struct sb_history *history = &attempt->delivery->history;
    bool has_probe_passed =
        history->only_probe_passed || (is_overtaking(attempt) && history->last_passed);

    if (attempt->search_range)
        return false;
    if (attempt->outcome->sent_bytes > attempt->delivery->allowance / 2)
        return true;
    return sb_concurrency(attempt->to) == 1 &&
           (attempt->is_overdue || (has_probe_passed && attempt->sent));
}

bool sb_delivery_attempt_is_over(const struct sb_delivery_attempt *attempt)
{
    return attempt->is_stopped || attempt->settled == attempt->count;
}

bool sb_delivery_attempt_is_retry(const struct sb_delivery_attempt *attempt)
{
    return attempt->delivery->failures && attempt->sent_at == attempt->began_at;
}

bool sb_delivery_attempt_may_share(const struct sb_delivery_attempt *attempt)
{
    const struct sb_delivery *delivery = attempt->delivery;

    return !attempt->format->info.single && !attempt->search_range && !delivery->failures &&
           !delivery->history.timed_out_events && !delivery->history.forecast.word_count &&
           !delivery->history.forecast.mean_gap && !delivery->is_deferred &&
           !is_overtaking(attempt) && !is_burying(attempt);
}

size_t sb_delivery_attempt_offer(struct sb_delivery_attempt *attempt, int64_t wall_time,
                                 const struct sb_event **events)
{
    int64_t expiry = expiry_of(attempt, wall_time);

    if (attempt->left_out.index) {
        size_t count = offer_others(attempt, expiry);

        *events = attempt->others;
        return count;
    }
    if (attempt->tries_second) {
        *events = &attempt->events[attempt->settled + 1];
        if (!is_expired(*events, expiry))
            return 1;
        attempt->tries_second = false;
        stop(attempt, SB_TRY_OTHERS);
    }
    if (!attempt->is_stopped)
        expire(attempt, expiry);
    if (sb_delivery_attempt_is_over(attempt) || should_go_back(attempt))
        return 0;
    *events = &attempt->events[attempt->settled];
    return request_size(attempt, expiry);
}

/* Twice what the request should take. That doubles each time it proves too short, so that a
 * receiver which has become slow gets its time. */
static unsigned shortened_timeout(const struct sb_delivery_attempt *attempt)
{
    const struct sb_delivery *delivery = attempt->delivery;
    const struct sb_receiver *receiver = &delivery->receiver;
    const struct sb_history *history = &delivery->history;
    bool is_in_search =
        history->timed_out_events || delivery->is_deferred || is_overtaking(attempt);

    if (!receiver->is_timing_out || !is_in_search ||
        (history->full_try == SB_FULL_TRY_DUE && !attempt->tries_second))
        return 0;

    bool has_strike_coming = delivery->is_deferred && receiver->passed_at >= history->failed_at;
    int64_t likely = SB_MAX(receiver->answer_time, history->answer_time) * SEARCH_GROWTH;
    uint64_t seconds = (uint64_t)(2 * likely / SB_SECOND + 1)
                       << (has_strike_coming ? 0 : history->short_timeouts);

    uint64_t full = sb_option_number(attempt->to->options, &sb_timeout_option);

    return seconds < full ? (unsigned)seconds : 0;
}

unsigned sb_delivery_attempt_timeout(const struct sb_delivery_attempt *attempt)
{
    return attempt->timeout;
}

void sb_delivery_attempt_sending(struct sb_delivery_attempt *attempt,
                                 const struct sb_encoded_request *request, size_t count,
                                 size_t wire_len, int64_t now)
{
    if (attempt->sent == 0)
        attempt->began_at = now;
    attempt->sent_at = now;
    attempt->sent = count;
    attempt->timeout = shortened_timeout(attempt);
    attempt->request_count = request->count;
    attempt->request_len = request->plain_len;
    attempt->outcome->sent_bytes += wire_len;
}

/* What the answer means */

static bool is_cut_short(const struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    return attempt->timeout && sb_blame_of(answer) == SB_BLAME_SILENCE;
}

static void note_error(struct sb_delivery_attempt *attempt, const char *what,
                       const struct sb_answer *answer)
{
    struct sb_outcome *outcome = attempt->outcome;
    struct sb_buf error = {0};

    if (answer->status)
        sb_buf_printf(&error, "%s: HTTP %u%s", what, answer->status, answer->words[0] ? ": " : "");
    sb_buf_puts(&error, answer->words);
    if (is_cut_short(attempt, answer))
        sb_buf_puts(&error, ", in the search that follows a longer time-out");
    sb_text_summary(outcome->error, sizeof outcome->error, sb_buf_bytes(&error));
    sb_buf_free(&error);
}

/* `if_rejected` is what to say, unless the answer points to the receiver. */
static void back_off(struct sb_delivery_attempt *attempt, const struct sb_answer *answer,
                     const char *if_rejected)
{
    note_error(attempt,
               answer->meaning == SB_REFUSED ? if_rejected
               : answer->advice ? "kept, since the set-up is at fault (try subscription test)"
                                : "not delivered",
               answer);
    attempt->outcome->retry_after = answer->retry_after;
    stop(attempt, SB_BACK_OFF);
}

static bool should_search(const struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    return sb_blame_should_search(&attempt->delivery->receiver, answer,
                                  attempt->delivery->failures);
}

static bool is_time_out(const struct sb_answer *answer)
{
    return answer->status ? answer->status == 408 || answer->status == 504
                          : answer->trace.trouble == SB_SILENCE;
}

static void note_timing(struct sb_delivery_attempt *attempt, const struct sb_answer *answer,
                        int64_t now)
{
    struct sb_receiver *receiver = &attempt->delivery->receiver;
    struct sb_history *history = &attempt->delivery->history;

    if (answer->meaning == SB_TAKEN) {
        receiver->answer_time = history->answer_time = now - attempt->sent_at;
        history->short_timeouts = 0;
        return;
    }
    receiver->is_timing_out = is_time_out(answer);
    history->short_timeouts += is_cut_short(attempt, answer);
    if (receiver->is_timing_out) {
        history->timed_out_events = attempt->sent;
        history->step = 1;
    }
}

/* Notes when events that are not deferred began to fail. Passes from then on are strikes. */
static void note_failure(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    struct sb_delivery *delivery = attempt->delivery;
    bool is_retry = delivery->failures && !attempt->outcome->delivered && !is_overtaking(attempt);
    bool blames_event = sb_blame_of(answer) == SB_BLAME_EVENT;

    if (delivery->is_deferred || attempt->search_range || (is_retry && !blames_event))
        return;
    delivery->history.failed_at = attempt->sent_at;
    if (!blames_event)
        delivery->receiver.doubted_at = SB_MAX(delivery->receiver.doubted_at, attempt->sent_at);
}

static void search(struct sb_delivery_attempt *attempt, size_t range)
{
    if (!attempt->search_range)
        attempt->passed_in_search = false;
    attempt->search_range = range;
}

/* Whether the next event, which has just failed alone, needs no further try. */
static bool is_plainly_bad(const struct sb_delivery_attempt *attempt,
                           const struct sb_answer *answer)
{
    const struct sb_delivery *delivery = attempt->delivery;

    if (answer->meaning == SB_REFUSED &&
        (delivery->dead_letters || (attempt->search_range && attempt->passed_in_search)))
        return true;
    return sb_blame_is_rejection(&delivery->receiver, answer) && delivery->history.last_passed &&
           attempt->settled + 1 < attempt->count &&
           sb_forecast_expects(&delivery->history.forecast, &attempt->events[attempt->settled]);
}

static void keep_deferred(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    back_off(attempt, answer, "refused, and kept until a later event shows why");
    if (sb_blame_of(answer) != SB_BLAME_RECEIVER)
        stop(attempt, SB_TRY_OTHERS);
}

static void hear_deferred_failed(struct sb_delivery_attempt *attempt,
                                 const struct sb_answer *answer)
{
    enum sb_judgement judgement =
        sb_blame_deferred_failed(attempt->delivery, answer, attempt->sent_at);

    if (judgement == SB_TRY_AGAIN_NOW)
        return;
    if (judgement == SB_DEAD_LETTER)
        bury(attempt, answer->status, answer->words);
    else if (attempt->request_count > 1 || sb_blame_of(answer) == SB_BLAME_RECEIVER ||
             attempt->count == 1)
        keep_deferred(attempt, answer);
    else if (attempt->settled + 1 < attempt->count)
        attempt->tries_second = true;
    else /* The second may be in the next delivery. */
        stop(attempt, SB_GO_ON);
}

static void hear_queued_failed(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    struct sb_delivery *delivery = attempt->delivery;
    bool is_bad = is_plainly_bad(attempt, answer);

    note_failure(attempt, answer);
    if (is_time_out(
            answer)) /* It may be deferred at once, and status must not wait for its retry. */
        note_error(attempt, "not delivered", answer);
    if (attempt->request_count == 1 && sb_blame_is_rejection(&delivery->receiver, answer))
        sb_forecast_rejected(&delivery->history.forecast, &attempt->events[attempt->settled],
                             attempt->settled - attempt->passed_from);
    if (is_bad)
        bury(attempt, answer->status, answer->words);
    else if (should_search(attempt, answer) &&
             delivery->deferred_ahead + attempt->deferred <
                 sb_blame_deferred_max(answer, delivery->failures))
        defer(attempt);
    else
        back_off(attempt, answer,
                 "the receiver refuses every event, so they are kept; if the events are at fault, "
                 "use dead-letters bury");
}

/* The next event has failed alone, or the receiver has named it. */
static void hear_event_failed(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    if (answer->meaning == SB_TOO_BIG || is_burying(attempt))
        bury(attempt, answer->status, answer->words);
    else if (attempt->delivery->is_deferred)
        hear_deferred_failed(attempt, answer);
    else
        hear_queued_failed(attempt, answer);
    attempt->search_range = 0;
    attempt->delivery->history.last_passed = false;
}

/* Only should_add_expected() ends a request in such an event. */
static bool should_leave_out_last(const struct sb_delivery_attempt *attempt,
                                  const struct sb_answer *answer)
{
    const struct sb_delivery *delivery = attempt->delivery;

    return !attempt->format->read && attempt->sent == attempt->request_count &&
           sb_blame_is_rejection(&delivery->receiver, answer) &&
           sb_forecast_expects(&delivery->history.forecast,
                               &attempt->events[attempt->settled + attempt->sent - 1]);
}

static void leave_out_last(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    attempt->left_out = (struct sb_rejection){.index = attempt->sent - 1, .status = answer->status};
    memcpy(attempt->left_out.words, answer->words, sizeof answer->words);
}

/* `left_out` is that event's index, or 0. */
static void deliver_sent(struct sb_delivery_attempt *attempt, size_t left_out)
{
    size_t before = left_out && left_out <= attempt->sent ? left_out : 0;

    if (before) {
        deliver(attempt, before);
        sb_forecast_rejected(&attempt->delivery->history.forecast,
                             &attempt->events[attempt->settled], before);
        bury(attempt, attempt->left_out.status, attempt->left_out.words);
    }
    deliver(attempt, attempt->sent - before);
}

/* One of the next `range` events may be why the request failed. */
static void hear_batch_failed(struct sb_delivery_attempt *attempt, const struct sb_answer *answer,
                              size_t range, int64_t now)
{
    struct sb_batch_limit *limit = &attempt->delivery->receiver.limit;
    bool has_clue = attempt->search_range || attempt->delivery->is_deferred ||
                    attempt->delivery->history.only_probe_passed;

    attempt->delivery->history.last_passed = false;
    if (answer->meaning == SB_TOO_BIG) {
        sb_batch_limit_too_large(limit, attempt->request_len);
        return;
    }
    note_failure(attempt, answer);
    if (is_time_out(answer)) {
        if (!is_cut_short(attempt, answer))
            sb_batch_limit_timed_out(limit, attempt->request_count, now - attempt->sent_at);
        back_off(attempt, answer, "refused");
    } else if (should_search(attempt, answer) ||
               (has_clue && sb_blame_of(answer) != SB_BLAME_RECEIVER)) {
        search(attempt, range);
    } else {
        back_off(attempt, answer, "refused");
    }
}

static struct sb_answer refusal_of(const struct sb_rejection *rejection)
{
    struct sb_answer refusal = {.meaning = SB_REFUSED, .status = rejection->status};

    memcpy(refusal.words, rejection->words, sizeof refusal.words);
    return refusal;
}

/* A wrong mapping makes a receiver name every event. So it is believed only if it has taken another
 * in the same request, or names just one right after a request that passed. */
static bool are_names_believed(const struct sb_delivery_attempt *attempt,
                               const struct sb_answer *answer)
{
    const struct sb_delivery *delivery = attempt->delivery;

    return delivery->receiver.passed_at >= attempt->sent_at ||
           (answer->rejection_count == 1 && attempt->outcome->delivered &&
            delivery->history.last_passed);
}

/* Settles the events that the receiver has dealt with one by one. */
static void hear_items(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    const bool is_believed = are_names_believed(attempt, answer);
    const struct sb_rejection *next = answer->rejections;
    size_t left = answer->rejection_count;

    for (size_t i = 0; i < answer->dealt_with && !attempt->is_stopped; i++) {
        if (!left || next->index != i) {
            deliver(attempt, 1);
            continue;
        }
        if (is_believed) {
            bury(attempt, next->status, next->words);
            attempt->search_range = 0;
            attempt->delivery->history.last_passed =
                attempt->delivery->receiver.passed_at >= attempt->sent_at;
        } else {
            struct sb_answer refusal = refusal_of(next);

            hear_event_failed(attempt, &refusal);
        }
        next++;
        left--;
    }
}

/* If the second has passed, the first goes to the back of the deferred queue. */
static void hear_of_second(struct sb_delivery_attempt *attempt, const struct sb_answer *answer)
{
    attempt->tries_second = false;
    if (answer->rejection_count) {
        struct sb_answer refusal = refusal_of(answer->rejections);

        keep_deferred(attempt, &refusal);
    } else if (answer->meaning == SB_TAKEN) {
        sb_blame_clear_strikes(&attempt->delivery->history);
        defer(attempt);
        deliver(attempt, 1);
    } else {
        keep_deferred(attempt, answer);
    }
}

void sb_delivery_attempt_note_pass(struct sb_delivery_attempt *attempt)
{
    struct sb_delivery *delivery = attempt->delivery;

    delivery->history.has_good_events = delivery->is_deferred;
    if (delivery->is_deferred && !attempt->tries_second)
        sb_blame_deferred_passed(&delivery->receiver, &delivery->history);
    if (delivery->is_deferred)
        delivery->receiver.doubted_at = SB_MAX(delivery->receiver.doubted_at, attempt->sent_at);
    delivery->receiver.passed_at = SB_MAX(delivery->receiver.passed_at, attempt->sent_at);
    delivery->history.last_passed = attempt->passed_in_search = true;
}

void sb_delivery_attempt_hear(struct sb_delivery_attempt *attempt, const struct sb_answer *answer,
                              int64_t now)
{
    const size_t left_out = attempt->left_out.index;

    attempt->left_out.index = 0;
    attempt->is_overdue = now - attempt->began_at > ATTEMPT_TIME;
    note_timing(attempt, answer, now);
    if (attempt->tries_second) {
        hear_of_second(attempt, answer);
        return;
    }
    hear_items(attempt, answer);
    if (answer->meaning == SB_TAKEN) {
        if (!answer->dealt_with)
            deliver_sent(attempt, left_out);
        sb_batch_limit_passed(&attempt->delivery->receiver.limit, attempt->request_count,
                              now - attempt->sent_at);
    } else if (attempt->is_stopped) {
        return;
    } else if (answer->meaning == SB_GONE) {
        note_error(attempt, "paused at the receiver's wish", answer);
        stop(attempt, SB_PAUSE);
    } else if (attempt->delivery->recalled) { /* The node may have cut the request short itself. */
        back_off(attempt, answer, "refused");
    } else if (attempt->request_count == 1) {
        hear_event_failed(attempt, answer);
    } else if (left_out) {
        hear_batch_failed(attempt, answer, left_out + 1, now);
    } else if (should_leave_out_last(attempt, answer)) {
        leave_out_last(attempt, answer);
    } else {
        hear_batch_failed(attempt, answer, answer->dealt_with ? 1 : attempt->sent, now);
    }

    /* Each probe that passes ends the back-off, so a bad event further on must be looked for. */
    attempt->delivery->history.only_probe_passed = attempt->format->retries_alone &&
                                                   answer->meaning == SB_TAKEN &&
                                                   sb_delivery_attempt_is_retry(attempt);
}

/* The end */

/* The run is about to be replaced, so the events that it held are copied. */
static void gather(const struct sb_delivery_attempt *attempt)
{
    struct sb_gathered *gathered = &attempt->delivery->gathered;

    for (size_t i = gathered->count; i < attempt->count; i++) {
        sb_event_encode(&attempt->events[i], &gathered->records);
        SB_PUSH(gathered->numbers, gathered->count, attempt->numbers[i]);
    }
}

void sb_delivery_attempt_end(struct sb_delivery_attempt *attempt)
{
    const struct sb_run *run = &attempt->delivery->run;
    struct sb_outcome *outcome = attempt->outcome;

    if (outcome->verdict == SB_READ_MORE)
        gather(attempt);
    end_batch(&attempt->dead_records, &outcome->dead, &outcome->dead_count);
    end_batch(&attempt->deferred_records, &outcome->deferred, &outcome->deferred_count);
    outcome->settled = attempt->settled < attempt->count ? attempt->numbers[attempt->settled]
                                                         : run->first + run->count;
    free(attempt->events);
    free(attempt->numbers);
    free(attempt->others);
    free(attempt);
}
