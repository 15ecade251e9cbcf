#include "tests/unit/tree/bus_sim_scheduler.h"

#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/map.h"
#include "tests/unit/support/unit.h"

#define START (1800000000 * SB_SECOND)
#define STEP_MAX (2 * SB_MILLISECOND)

struct timer {
    struct sb_loop *loop;
    void (*fire)(void *arg);
    void *arg;
    int64_t due;
    struct sb_list_node link; /* In `pending`. */
};

static struct dice dice;
static int64_t now = START;
static struct sb_map started; /* The loops, in the order of their starts. */
static struct sb_list pending;

static void fill(struct sb_random *random, void *out, size_t len)
{
    dice_fill(&dice.random, out, len);
}

void scheduler_reset(uint64_t seed)
{
    assert_int_equal(started.entries.count, 0);
    dice = dice_seeded(seed);
    now = START;
    sb_system_random.fill = fill;
}

/* Only one, since it may set or free the others. */
static void fire_a_timer(const struct sb_loop *loop)
{
    SB_LIST_EACH (link, &pending) {
        struct timer *timer = SB_OWNER(link, struct timer, link);

        if (timer->loop == loop && timer->due <= now) {
            sb_list_remove(link);
            timer->fire(timer->arg);
            return;
        }
    }
}

void scheduler_step(void)
{
    now += (int64_t)roll(&dice, STEP_MAX);
    for (const struct sb_list_node *entry = started.entries.first; entry; entry = entry->next) {
        if (roll(&dice, 2))
            continue;
        sb_loop_drain(sb_map_value(entry));
        fire_a_timer(sb_map_value(entry));
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names. */
int __wrap_clock_gettime(clockid_t id, struct timespec *out);
void __wrap_sb_loop_start(struct sb_loop *loop);
void __wrap_sb_loop_stop(struct sb_loop *loop);
struct timer *__wrap_sb_timer_new(struct sb_loop *loop, void (*fire)(void *arg), void *arg);
void __wrap_sb_timer_set(struct timer *timer, int64_t delay);
void __wrap_sb_timer_cancel(struct timer *timer);
bool __wrap_sb_timer_pending(const struct timer *timer);
void __wrap_sb_timer_free(struct timer *timer);

int __wrap_clock_gettime(clockid_t id, struct timespec *out)
{
    *out = (struct timespec){now / SB_SECOND, now % SB_SECOND * 1000};
    return 0;
}

void __wrap_sb_loop_start(struct sb_loop *loop)
{
    sb_map_put(&started, &loop, sizeof(void *), loop);
}

void __wrap_sb_loop_stop(struct sb_loop *loop)
{
    if (sb_map_remove(&started, &loop, sizeof(void *)))
        sb_loop_drain(loop);
}

struct timer *__wrap_sb_timer_new(struct sb_loop *loop, void (*fire)(void *arg), void *arg)
{
    struct timer *timer = SB_NEW(struct timer);

    *timer = (struct timer){loop, fire, arg};
    return timer;
}

void __wrap_sb_timer_set(struct timer *timer, int64_t delay)
{
    timer->due = now + delay;
    sb_list_append(&pending, &timer->link);
}

void __wrap_sb_timer_cancel(struct timer *timer)
{
    sb_list_remove(&timer->link);
}

bool __wrap_sb_timer_pending(const struct timer *timer)
{
    return timer->link.list != NULL;
}

void __wrap_sb_timer_free(struct timer *timer)
{
    if (timer)
        sb_list_remove(&timer->link);
    free(timer);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
