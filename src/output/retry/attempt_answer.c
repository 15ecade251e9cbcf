/* attempt_answer.c - what a receiver's answer does to the events of an attempt: each is delivered,
 * deferred, made a dead letter, or kept for a later request. */
#include "base/clock.h"
#include "base/text.h"
#include "output/retry/attempt_state.h"
#include "output/retry/batch_limit.h"
#include "output/retry/blame.h"
#include "output/retry/forecast.h"

/* A delivery goes back after this long, so that its progress reaches the cursor and the counters.
 */
#define ATTEMPT_TIME (250 * SB_MILLISECOND)

/* Settling the next events */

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
