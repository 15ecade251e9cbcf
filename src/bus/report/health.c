#include "bus/report/health.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"

#define MINUTE (60 * SB_SECOND)

/* A queue whose oldest event is younger than this is not lagging. The age is twice this for a link
 * or a pulled subscription, since the other end sets the speed. */
#define LAG_AGE (30 * SB_SECOND)

/* How long a receiver may take to answer; and one that is known to be slow. */
#define STALL_TIME (10 * SB_SECOND)
#define SLOW_STALL_TIME (30 * SB_SECOND)

/* A loss counts for a minute. One that soon follows another counts for twice the gap. */
#define LOSS_TIME MINUTE
#define LOSS_GAP_MAX (5 * MINUTE)

/* A problem that is back within this time must then stay away for as long. */
#define FLAP_TIME MINUTE

/* A backlog is gaining if it shrinks by this part of what was settled. Less may be chance. */
enum { GAIN_PARTS = 20 };

/* The long period sees a backlog that drains between bursts, and yet grows with each. */
static const struct period {
    int64_t length;
    unsigned to_begin, to_end;
} periods[] = {{15 * SB_SECOND, 2, 2}, {5 * MINUTE, 2, 1}};

const char *const sb_health_names[] = {"healthy",  "dead-lettering", "lagging",       "dropping",
                                       "no-topic", "denied",         "stalled",       "retrying",
                                       "paused",   "suspended",      "needs-upgrade", NULL};

/* Observing */

/* The age of events that have not been read since a restart is not known. */
static int64_t time_waited(const struct sb_health_history *history,
                           const struct sb_health_facts *facts, int64_t now)
{
    return SB_MAX(facts->oldest, now - history->moved_at);
}

static bool is_stalled(const struct sb_health_history *history, const struct sb_health_facts *facts,
                       int64_t now)
{
    return SB_MIN(facts->unanswered, now - history->moved_at) >=
           (facts->is_slow ? SLOW_STALL_TIME : STALL_TIME);
}

static void restart_trend(struct sb_backlog_trend *trend, const struct sb_health_facts *facts,
                          int64_t now)
{
    *trend =
        (struct sb_backlog_trend){.since = now, .queued = facts->queued, .settled = facts->settled};
}

static void end_period(struct sb_backlog_trend *trend, const struct sb_health_facts *facts,
                       int64_t now)
{
    bool gained = facts->queued + (facts->settled - trend->settled) / GAIN_PARTS < trend->queued;
    bool waits_for_rate =
        facts->has_rate && facts->queued == trend->queued && facts->settled == trend->settled;

    if (!waits_for_rate) {
        trend->gained = gained ? trend->gained + 1 : 0;
        trend->lost = gained ? 0 : trend->lost + 1;
    }
    trend->since = now;
    trend->queued = facts->queued;
    trend->settled = facts->settled;
}

static void observe_backlog(struct sb_health_history *history, const struct sb_health_facts *facts,
                            int64_t now)
{
    int64_t waited = time_waited(history, facts, now) - facts->linger;
    int64_t limit = facts->is_link || facts->is_pulled ? 2 * LAG_AGE : LAG_AGE;

    /* A backlog that grew during an outage says nothing of how it will drain afterwards. */
    bool is_stopped = facts->paused || facts->suspended || is_stalled(history, facts, now) ||
                      (facts->failing && now - history->moved_at >= STALL_TIME);

    for (size_t i = 0; i < SB_COUNT(periods); i++) {
        struct sb_backlog_trend *trend = &history->trends[i];

        if (is_stopped || !facts->queued || !trend->since)
            restart_trend(trend, facts, now);
        else if (now - trend->since >= periods[i].length)
            end_period(trend, facts, now);

        if (waited < limit / 2 || trend->gained >= periods[i].to_end)
            trend->is_behind = false;
        else if (waited >= limit && trend->lost >= periods[i].to_begin)
            trend->is_behind = true;
    }
}

static void observe_loss(struct sb_recent_loss *loss, uint64_t total, int64_t now)
{
    int64_t gap = now - loss->rose_at;
    bool recurs = loss->rose_at && gap <= LOSS_GAP_MAX;

    if (total <= loss->total)
        return;
    if (now >= loss->until)
        loss->before = loss->total;
    loss->total = total;
    loss->rose_at = now;
    loss->until = SB_MAX(loss->until, now + SB_MAX(LOSS_TIME, recurs ? 2 * gap : 0));
}

void sb_health_observe(struct sb_health_history *history, const struct sb_health_facts *facts,
                       int64_t now)
{
    if (!facts->queued || facts->settled != history->settled || !history->moved_at)
        history->moved_at = now;
    history->settled = facts->settled;
    observe_backlog(history, facts, now);
    observe_loss(&history->dead_lettered, facts->dead_lettered, now);
    observe_loss(&history->dropped, facts->dropped, now);
}

/* Judging */

static bool applies(enum sb_health state, const struct sb_health_history *history,
                    const struct sb_health_facts *facts, int64_t now)
{
    bool is_halted = facts->paused || facts->suspended;

    if (facts->is_link && state != SB_LAGGING && state != SB_RETRYING)
        return false;
    switch (state) {
    case SB_DEAD_LETTERING:
        return facts->dead_letters && now < history->dead_lettered.until;
    case SB_LAGGING:
        return (history->trends[0].is_behind || history->trends[1].is_behind) && !facts->failing;
    case SB_DROPPING:
        return now < history->dropped.until;
    case SB_NO_TOPIC:
        return facts->missing_topic != NULL;
    case SB_DENIED:
        return facts->denied_topic != NULL;
    case SB_STALLED:
        return is_stalled(history, facts, now) && !facts->failing && !is_halted;
    case SB_RETRYING:
        return facts->failing;
    case SB_PAUSED:
        return facts->paused;
    case SB_SUSPENDED: /* One that the node cannot deliver is also marked as suspended. */
        return facts->suspended && !facts->unsupported;
    case SB_NEEDS_UPGRADE:
        return facts->unsupported != NULL;
    default:
        return false;
    }
}

static const char *cause_of_lag(const struct sb_health_facts *facts)
{
    if (facts->has_rate)
        return "its rate limit is too low";
    if (facts->is_pulled)
        return "its consumer does not pull enough";
    if (facts->has_budget)
        return "the bandwidth budget is too small, or the receiver is too slow";
    return facts->is_link ? "too little crosses the link" : "the receiver is too slow";
}

static void put_topic(struct sb_buf *out, const char *name)
{
    if (name[0])
        sb_buf_printf(out, "topic \"%s\"", name);
    else
        sb_buf_puts(out, "a topic that it asks for");
}

static void put_loss(struct sb_buf *out, const struct sb_recent_loss *loss)
{
    uint64_t count = loss->total - loss->before;

    sb_buf_printf(out, "%" PRIu64 " event%s", count, count == 1 ? "" : "s");
}

static void put_halted(struct sb_buf *out, const struct sb_health_facts *facts)
{
    if (facts->halted_predecessor)
        sb_buf_printf(out, "its predecessor \"%s\" ", facts->halted_predecessor);
    else
        sb_buf_puts(out, "it ");
}

static void explain(enum sb_health state, const struct sb_health_history *history,
                    const struct sb_health_facts *facts, int64_t now, struct sb_buf *out)
{
    switch (state) {
    case SB_DEAD_LETTERING:
        put_loss(out, &history->dead_lettered);
        sb_buf_puts(out, " went to dead letters recently");
        break;
    case SB_LAGGING:
        sb_buf_printf(out, "the backlog is %" PRId64 " s old and is not shrinking: %s",
                      time_waited(history, facts, now) / SB_SECOND, cause_of_lag(facts));
        break;
    case SB_DROPPING:
        sb_buf_puts(out, "it dropped ");
        put_loss(out, &history->dropped);
        sb_buf_printf(out, " recently: %s", facts->drop_cause);
        break;
    case SB_NO_TOPIC:
        put_topic(out, facts->missing_topic);
        sb_buf_puts(out, " does not exist");
        break;
    case SB_DENIED:
        if (facts->denied_node)
            sb_buf_printf(out, "its home, node \"%s\",", facts->denied_node);
        else
            sb_buf_puts(out, "its owner");
        sb_buf_puts(out, " is not among the subscribers of ");
        put_topic(out, facts->denied_topic);
        break;
    case SB_STALLED:
        sb_buf_printf(out, "the receiver has not answered for %" PRId64 " s",
                      facts->unanswered / SB_SECOND);
        break;
    case SB_RETRYING:
        sb_buf_puts(out, facts->last_error ? facts->last_error : "the last attempt failed");
        break;
    case SB_PAUSED:
        put_halted(out, facts);
        sb_buf_puts(out, "sends nothing until it is resumed");
        break;
    case SB_SUSPENDED:
        put_halted(out, facts);
        sb_buf_puts(out, "sends nothing until it is reinstated, since its owner was revoked");
        break;
    default:
        sb_buf_printf(out, "its home must be upgraded before it can deliver: %s",
                      facts->unsupported);
    }
}

enum sb_health sb_health_judge(const struct sb_health_history *history,
                               const struct sb_health_facts *facts, int64_t now,
                               struct sb_buf *reason)
{
    enum sb_health worst = SB_HEALTHY;

    for (enum sb_health state = SB_NEEDS_UPGRADE; state != SB_HEALTHY; state--) {
        if (!applies(state, history, facts, now))
            continue;
        if (reason) {
            sb_buf_puts(reason, worst == SB_HEALTHY ? "" : "; ");
            explain(state, history, facts, now, reason);
        }
        worst = SB_MAX(worst, state);
    }
    return worst;
}

/* Only these come and go with each attempt. The others end slowly, or by someone's command. */
static bool can_flap(enum sb_health state)
{
    return state == SB_RETRYING || state == SB_STALLED;
}

enum sb_health sb_health_damp(struct sb_health_damper *damper, enum sb_health state, int64_t now)
{
    if (state < damper->state && damper->is_flapping && now - damper->confirmed_at < FLAP_TIME)
        return damper->state;
    if (state < damper->state && can_flap(damper->state))
        damper->improved_at = now;
    if (state != damper->state)
        damper->is_flapping = state > damper->state && can_flap(state) && damper->improved_at &&
                              now - damper->improved_at < FLAP_TIME;
    damper->state = state;
    damper->confirmed_at = now;
    return state;
}
