/* watch.c - turns away connections that are too many, and cuts off those that are too slow.
 *
 * A round once a second looks at each connection. Time is counted in rounds: a request reads no
 * clock and sets no timer, and a loop that was held up does not blame its clients.
 */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "net/reception.h"

/* In rounds. */
enum { HANDSHAKE_MAX = 10, IDLE_MAX = 120, LEAVING_MAX = 2, OVER_LIMIT_MAX = 5, LOG_EVERY = 60 };

static void log_closing(const struct sb_visit *visit, enum sb_limit limit, const char *why)
{
    struct sb_desk *desk = visit->desk;

    if (desk->rounds >= desk->quiet_until[limit]) {
        desk->quiet_until[limit] = desk->rounds + LOG_EVERY;
        sb_log(SB_WARNING, "closed a connection from %s: %s; this is logged once a minute",
               visit->peer, why);
    }
}

void sb_watch_dismiss(struct sb_visit *visit, enum sb_limit limit, unsigned status,
                      const char *cause, const char *why)
{
    log_closing(visit, limit, why);
    sb_visit_turn_away(visit, status, cause, why);
}

void sb_watch_begin(struct sb_visit *visit)
{
    struct sb_desk *desk = visit->desk;
    enum sb_limit met;
    struct sb_error err;

    sb_watch_stage(visit, SB_IN_HEADERS);
    sb_list_append(&desk->visits, &visit->watch.link);
    visit->watch.counted =
        sb_census_enter(desk->reception->census, visit->peer, &met, &err) == SB_OK;
    if (!visit->watch.counted)
        sb_watch_dismiss(visit, met, 503, "unavailable", err.text);
}

void sb_watch_end(struct sb_visit *visit)
{
    if (visit->watch.counted)
        sb_census_leave(visit->desk->reception->census, visit->peer);
    sb_list_remove(&visit->watch.link);
}

static void time_headers(struct sb_visit *visit)
{
    struct sb_error err;

    if (visit->watch.age <= sb_limit(SB_LIMIT_HEADER_TIMEOUT))
        return;
    sb_error_set(&err, SB_INVALID, "the request's headers took longer than the limit of %s",
                 SB_CITE(SB_LIMIT_HEADER_TIMEOUT));
    sb_watch_dismiss(visit, SB_LIMIT_HEADER_TIMEOUT, 408, "too-slow", err.text);
}

/* Each period stands alone, so a quick start buys no time. A child's line may really be slow. */
static void time_body(struct sb_visit *visit)
{
    struct sb_watch *watch = &visit->watch;
    uint64_t period = sb_limit(SB_LIMIT_BODY_TIMEOUT);
    struct sb_error err;

    if (watch->age <= period)
        return;
    if (watch->bytes >= period * sb_limit(SB_LIMIT_BODY_RATE) ||
        sb_exchange_standing(visit->exchange) == SB_FROM_CHILD) {
        watch->age = watch->bytes = 0;
        return;
    }
    sb_error_set(&err, SB_INVALID, "the request's body came at less than %s a second, for %s",
                 SB_CITE(SB_LIMIT_BODY_RATE), SB_CITE(SB_LIMIT_BODY_TIMEOUT));
    sb_watch_dismiss(visit, SB_LIMIT_BODY_TIMEOUT, 408, "too-slow", err.text);
}

/* Part of the answer has gone, so the client cannot be told why. */
static void time_answer(struct sb_visit *visit)
{
    struct sb_error err;

    if (visit->watch.age <= OVER_LIMIT_MAX || !sb_exchange_is_over_limit(visit->exchange))
        return;
    sb_error_set(&err, SB_UNAVAILABLE, "its answer was still unread, beyond the limit of %s",
                 SB_CITE(SB_LIMIT_BUFFERED));
    log_closing(visit, SB_LIMIT_BUFFERED, err.text);
    sb_visit_close(visit);
}

static bool has_outstayed(const struct sb_visit *visit)
{
    const struct sb_watch *watch = &visit->watch;

    if (watch->stage == SB_LEAVING)
        return watch->age > LEAVING_MAX;
    if (visit->shaking_hands)
        return watch->age > HANDSHAKE_MAX;
    return watch->stage != SB_BEING_SERVED && watch->idle > IDLE_MAX;
}

static void make_round(void *arg)
{
    struct sb_desk *desk = arg;

    desk->rounds++;
    SB_LIST_EACH (link, &desk->visits) {
        struct sb_visit *visit = SB_OWNER(link, struct sb_visit, watch.link);

        visit->watch.age++;
        visit->watch.idle++;
        if (visit->watch.stage == SB_IN_HEADERS)
            time_headers(visit);
        else if (visit->watch.stage == SB_IN_BODY)
            time_body(visit);
        if (has_outstayed(visit))
            sb_visit_close(visit);
        else if (visit->watch.stage == SB_BEING_ANSWERED)
            time_answer(visit);
    }
    sb_timer_set(desk->round_timer, SB_SECOND);
}

void sb_watch_open(struct sb_desk *desk)
{
    desk->round_timer = sb_timer_new(desk->loop, make_round, desk);
    sb_timer_set(desk->round_timer, SB_SECOND);
}

void sb_watch_close(struct sb_desk *desk)
{
    SB_LIST_EACH (link, &desk->visits)
        sb_visit_close(SB_OWNER(link, struct sb_visit, watch.link));
    sb_timer_free(desk->round_timer);
}
