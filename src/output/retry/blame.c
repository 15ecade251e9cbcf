#include "output/retry/blame.h"

#include "base/clock.h"

enum { FALSE_ALARMS_MAX = 3 };

/* This doubles with each back-off, so that a stretch of bad events gets through. */
enum { DEFERRED_AT_FIRST = 4 };

/* A search waits for some back-offs, since most failures end by themselves, and one that ends in
 * the middle of a search changes the order. Four back-offs take 3 s, and seven 25 s; but a
 * silence has taken longer than that by itself. A quiet subscription has few other events to pass,
 * so fewer strikes will do if the event goes on failing for long. */
static const struct rule {
    unsigned back_offs;
    unsigned strikes, strikes_if_long;
    unsigned long_seconds;
    unsigned doublings_max;
} rules[] = {
    [SB_BLAME_EVENT] = {0, 1, 1, 0, 6},
    [SB_BLAME_EITHER] = {4, 4, 1, 18, 4},
    [SB_BLAME_OVERLOAD] = {7, 20, 3, 10, 2},
    [SB_BLAME_SILENCE] = {2, 20, 3, 10, 2},
};

/* They are forgotten once requests have passed for this long without one. */
#define FALSE_ALARM_MEMORY (600 * SB_SECOND)

static unsigned false_alarms(const struct sb_receiver *receiver)
{
    return receiver->passed_at - receiver->false_alarm_at < FALSE_ALARM_MEMORY
               ? receiver->false_alarms
               : 0;
}

enum sb_blame sb_blame_of(const struct sb_answer *answer)
{
    const unsigned status = answer->status;

    if (answer->meaning == SB_REFUSED)
        return SB_BLAME_EVENT;
    if (answer->retry_after || !(status || answer->was_sent))
        return SB_BLAME_RECEIVER;
    if (status == 0 && answer->trace.trouble == SB_SILENCE)
        return SB_BLAME_SILENCE;
    if (status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504))
        return SB_BLAME_OVERLOAD;
    return SB_BLAME_EITHER;
}

bool sb_blame_is_rejection(const struct sb_receiver *receiver, const struct sb_answer *answer)
{
    enum sb_blame blame = sb_blame_of(answer);

    return blame == SB_BLAME_EVENT ||
           (blame == SB_BLAME_EITHER && answer->status == receiver->rejects_with.status &&
            answer->advice == receiver->rejects_with.advice);
}

bool sb_blame_should_search(const struct sb_receiver *receiver, const struct sb_answer *answer,
                            unsigned failures)
{
    enum sb_blame blame = sb_blame_of(answer);

    return sb_blame_is_rejection(receiver, answer) ||
           (blame != SB_BLAME_RECEIVER &&
            failures >= rules[blame].back_offs + false_alarms(receiver));
}

size_t sb_blame_deferred_max(const struct sb_answer *answer, unsigned failures)
{
    enum sb_blame blame = sb_blame_of(answer);

    if (blame == SB_BLAME_RECEIVER)
        return 0;
    failures -= SB_MIN(failures, rules[blame].back_offs);
    return (size_t)DEFERRED_AT_FIRST << SB_MIN(failures, rules[blame].doublings_max);
}

static bool another_has_passed(const struct sb_receiver *receiver, const struct sb_history *history)
{
    return history->failed_at && receiver->passed_at >= history->failed_at;
}

bool sb_blame_deferred_failed(struct sb_receiver *receiver, struct sb_history *history,
                              const struct sb_answer *answer, int64_t sent_at)
{
    enum sb_blame blame = sb_blame_of(answer);

    if (blame == SB_BLAME_RECEIVER)
        return false;

    /* Only a strike moves the time on, since a request that was sent earlier may yet pass. */
    bool is_strike = another_has_passed(receiver, history);

    if (is_strike && history->strikes++ == 0)
        history->first_strike_at = sent_at;
    if (is_strike || !history->failed_at)
        history->failed_at = sent_at;

    const struct rule *rule = &rules[blame];
    unsigned doubt = blame == SB_BLAME_EVENT ? 1 : 1 + false_alarms(receiver);

    /* The first proof that a status blames events is trusted afterwards, so it must be strong. */
    bool is_first = blame == SB_BLAME_EITHER && !sb_blame_is_rejection(receiver, answer);
    bool is_proven = history->strikes >= rule->strikes * doubt * (is_first ? 2 : 1);
    bool is_bad =
        is_proven || (history->strikes >= rule->strikes_if_long * doubt &&
                      sent_at - history->first_strike_at >= rule->long_seconds * SB_SECOND);

    if (is_proven && blame == SB_BLAME_EITHER)
        receiver->rejects_with = (struct sb_failure_cause){answer->status, answer->advice};

    /* The strikes count against those behind it too, unless this may be the outage again. */
    if (is_bad && history->has_good_events)
        history->strikes = 0;
    return is_bad;
}

void sb_blame_deferred_passed(struct sb_receiver *receiver, struct sb_history *history)
{
    if (history->strikes || (!history->last_passed && another_has_passed(receiver, history))) {
        receiver->false_alarms = SB_MIN(false_alarms(receiver) + 1, FALSE_ALARMS_MAX);
        receiver->false_alarm_at = receiver->passed_at;
    }
    receiver->rejects_with = (struct sb_failure_cause){0};
    history->strikes = 0;
}
