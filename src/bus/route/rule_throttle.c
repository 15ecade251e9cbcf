#include "bus/route/rule_throttle.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"

#define PERIOD_BYTES 256 /* About what a period takes, with its entry in the map. */

struct sb_rule_throttle {
    atomic_uint refs;
    struct sb_throttle_rate rate;
    _Atomic uint64_t *memory;
    unsigned char salt[SB_HASH_SIZE]; /* Keeps a sender from choosing keys that collide. */

    pthread_mutex_t lock;
    struct sb_map latest;   /* Each key's latest period. */
    struct sb_list periods; /* In the order of their ends. */
};

struct sb_rule_throttle *sb_rule_throttle_new(struct sb_throttle_rate rate,
                                              _Atomic uint64_t *memory)
{
    struct sb_rule_throttle *throttle = SB_NEW(struct sb_rule_throttle);

    atomic_init(&throttle->refs, 1);
    throttle->rate = rate;
    throttle->memory = memory;
    sb_system_random.fill(&sb_system_random, throttle->salt, sizeof throttle->salt);
    pthread_mutex_init(&throttle->lock, NULL);
    return throttle;
}

struct sb_rule_throttle *sb_rule_throttle_ref(struct sb_rule_throttle *throttle)
{
    sb_ref_take(&throttle->refs);
    return throttle;
}

struct sb_throttle_period *sb_throttle_period_restore(struct sb_buf repeat, uint64_t repeats,
                                                      _Atomic uint64_t *memory)
{
    struct sb_throttle_period *period = SB_NEW(struct sb_throttle_period);

    period->memory = memory;
    period->repeat = repeat;
    period->repeats = repeats;
    *memory += PERIOD_BYTES + repeat.len;
    return period;
}

void sb_throttle_period_free(struct sb_throttle_period *period)
{
    sb_list_remove(&period->link);
    *period->memory -= PERIOD_BYTES + period->repeat.len;
    sb_buf_free(&period->repeat);
    free(period);
}

void sb_rule_throttle_unref(struct sb_rule_throttle *throttle)
{
    if (!throttle || !sb_ref_drop(&throttle->refs))
        return;
    SB_LIST_EACH (link, &throttle->periods)
        sb_throttle_period_free(SB_OWNER(link, struct sb_throttle_period, link));
    sb_map_free(&throttle->latest);
    pthread_mutex_destroy(&throttle->lock);
    free(throttle);
}

bool sb_rule_throttle_is_unused(struct sb_rule_throttle *throttle)
{
    return throttle->refs == 1 && throttle->periods.count == 0;
}

static bool reserve(struct sb_rule_throttle *throttle, uint64_t bytes)
{
    if (atomic_fetch_add(throttle->memory, bytes) + bytes <= SB_THROTTLE_BYTES_MAX)
        return true;
    *throttle->memory -= bytes;
    return false;
}

/* NULL if the key has no open period, and there is no space for one. */
static struct sb_throttle_period *period_of(struct sb_rule_throttle *throttle,
                                            const unsigned char key[SB_HASH_SIZE], int64_t now)
{
    struct sb_throttle_period *period = sb_map_get(&throttle->latest, key, SB_HASH_SIZE);

    if (period && now < period->end)
        return period;
    if (throttle->periods.count >= SB_THROTTLE_KEYS_MAX || !reserve(throttle, PERIOD_BYTES))
        return NULL;
    period = SB_NEW(struct sb_throttle_period);
    period->memory = throttle->memory;
    period->end = now + (int64_t)throttle->rate.seconds * SB_SECOND;
    memcpy(period->key, key, SB_HASH_SIZE);
    sb_map_put(&throttle->latest, key, SB_HASH_SIZE, period);
    sb_list_append(&throttle->periods, &period->link);
    return period;
}

/* The copy gets an id of its own, since the event may yet be refused, and pass when it is retried.
 */
static bool keep_repeat(struct sb_rule_throttle *throttle, struct sb_throttle_period *period,
                        const struct sb_event *event)
{
    enum { BYTES_BEFORE_VERSION = 6 };

    if (period->repeat.len)
        return true;
    if (!reserve(throttle, sb_event_size(event)))
        return false;

    struct sb_event copy = *event;
    sb_system_random.fill(&sb_system_random, copy.id, BYTES_BEFORE_VERSION);
    sb_buf_space(&period->repeat, sb_event_size(event)); /* So that it takes no more than that. */
    sb_event_encode(&copy, &period->repeat);
    return true;
}

struct sb_throttle_verdict sb_rule_throttle_judge(struct sb_rule_throttle *throttle,
                                                  const unsigned char key[SB_HASH_SIZE],
                                                  const struct sb_event *event,
                                                  enum sb_throttle_demand demand, int64_t now)
{
    struct sb_throttle_verdict verdict = {0};
    unsigned char salted[SB_HASH_SIZE];

    for (size_t i = 0; i < SB_HASH_SIZE; i++)
        salted[i] = key[i] ^ throttle->salt[i];
    salted[0] ^= (unsigned char)event->priority;

    pthread_mutex_lock(&throttle->lock);
    struct sb_throttle_period *period = period_of(throttle, salted, now);
    bool is_repeat =
        period && (demand == SB_THROTTLE_DECIDES ? period->passed >= throttle->rate.events
                                                 : demand == SB_THROTTLE_MUST_REPEAT);

    if (period && (!is_repeat || keep_repeat(throttle, period, event))) {
        verdict = (struct sb_throttle_verdict){period, is_repeat};
        period->passed += !is_repeat;
        period->unsettled++;
    }
    pthread_mutex_unlock(&throttle->lock);
    return verdict;
}

static void close_period(struct sb_rule_throttle *throttle, struct sb_throttle_period *period,
                         struct sb_list *out)
{
    if (sb_map_get(&throttle->latest, period->key, SB_HASH_SIZE) == period)
        sb_map_remove(&throttle->latest, period->key, SB_HASH_SIZE);
    if (period->repeats || period->has_slot)
        sb_list_append(out, &period->link);
    else
        sb_throttle_period_free(period);
}

void sb_rule_throttle_mark(struct sb_event *event, struct sb_buf *buffer)
{
    if (sb_event_attribute(event, SB_ATTR_THROTTLED))
        return;
    buffer->len = 0;
    sb_buf_add(buffer, event->attributes.data, event->attributes.len);
    sb_attribute_add(buffer, SB_ATTR_THROTTLED, sb_bytes_of("true"));
    if (buffer->len <= SB_ATTRIBUTES_MAX)
        event->attributes = sb_buf_bytes(buffer);
}

void sb_rule_throttle_settle(struct sb_rule_throttle *throttle, struct sb_throttle_verdict verdict,
                             uint64_t count, bool stored)
{
    struct sb_throttle_period *period = verdict.period;

    pthread_mutex_lock(&throttle->lock);
    period->unsettled -= count;
    if (stored && verdict.is_repeat)
        period->repeats += count;
    if (!stored && !verdict.is_repeat)
        period->passed -= count;
    if (!period->unsettled && !period->passed && !period->repeats && !period->has_slot)
        close_period(throttle, period, NULL);
    pthread_mutex_unlock(&throttle->lock);
}

void sb_rule_throttle_collect(struct sb_rule_throttle *throttle, int64_t now, struct sb_list *out)
{
    pthread_mutex_lock(&throttle->lock);
    SB_LIST_EACH (link, &throttle->periods) {
        struct sb_throttle_period *period = SB_OWNER(link, struct sb_throttle_period, link);

        if (now < period->end)
            break;
        if (!period->unsettled)
            close_period(throttle, period, out);
    }
    pthread_mutex_unlock(&throttle->lock);
}
