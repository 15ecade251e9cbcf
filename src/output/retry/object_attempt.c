#include "output/retry/object_attempt.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "output/retry/attempt.h"

struct object_attempt {
    const struct sb_object_ops *ops;
    struct sb_object *object; /* NULL until an event is wanted. */
    bool is_finished;         /* The object has all its events. */
    int64_t expiry;

    struct sb_run_walk walk; /* In the delivery's current run. */
    struct sb_event event;   /* The one that has the number `next`. */
    uint64_t next;

    /* What the outcome will be, once the object is stored. */
    uint64_t added, expired;
};

bool sb_object_attempt_suits(const struct sb_delivery *delivery)
{
    return delivery->object.bytes_max && !delivery->is_deferred && !delivery->deferred_ahead &&
           (delivery->object.state || delivery->run.first >= delivery->bury_until);
}

static void free_attempt(void *arg)
{
    struct object_attempt *attempt = arg;

    if (attempt->object)
        attempt->ops->destroy(attempt->object);
    free(attempt);
}

/* Moves on to an event that is to be sent. False at the end of the run. */
static bool find_wanted(struct object_attempt *attempt, struct sb_delivery *delivery)
{
    for (; attempt->next < delivery->run.first + delivery->run.count; attempt->next++) {
        SB_ASSERT(sb_run_next(&attempt->walk, &attempt->event));
        if (sb_delivery_wants(delivery, &attempt->event)) {
            if (!sb_event_is_expired(&attempt->event, attempt->expiry))
                return true;
            attempt->expired++;
        }
        delivery->object.passed_bytes += sb_event_size(&attempt->event);
    }
    return false;
}

static void settle(const struct object_attempt *attempt, struct sb_outcome *outcome)
{
    outcome->settled = attempt->next;
    outcome->delivered = attempt->added;
    outcome->expired = attempt->expired;
}

static bool finish(struct object_attempt *attempt, struct sb_delivery *delivery)
{
    attempt->is_finished = true;
    delivery->outcome.sent_bytes = attempt->ops->finish(attempt->object);
    return true;
}

/* `has_event` is what find_wanted() has last returned. */
static bool add_run(struct object_attempt *attempt, struct sb_delivery *delivery, bool has_event)
{
    const struct sb_object_delivery *limits = &delivery->object;

    for (; has_event; attempt->next++, has_event = find_wanted(attempt, delivery)) {
        bool is_full =
            limits->passed_bytes >= limits->bytes_max || attempt->added >= limits->events_max;

        if (!attempt->ops->add(attempt->object, &attempt->event, is_full))
            return finish(attempt, delivery);
        attempt->added++;
        delivery->object.passed_bytes += sb_event_size(&attempt->event);
    }
    if (!limits->has_more)
        return finish(attempt, delivery);
    delivery->outcome.next_step = SB_READ_MORE;
    return false;
}

bool sb_object_attempt_take_run(struct sb_delivery *delivery, void *instance, int64_t wall_time,
                                struct sb_outgoing_request *request)
{
    struct object_attempt *attempt = delivery->object.state;

    if (!attempt) {
        delivery->object.state = attempt = SB_NEW(struct object_attempt);
        delivery->object.free_state = free_attempt;
        attempt->ops = sb_transport_of(&delivery->subscription->subscription)->objects;
        attempt->expiry = sb_delivery_expiry(delivery, wall_time);
    }
    attempt->walk = (struct sb_run_walk){.run = &delivery->run};
    attempt->next = delivery->run.first;
    request->subscription = delivery->subscription;
    request->priority = delivery->priority;
    request->pacing = &delivery->object.pacing;
    request->object = attempt->object;

    bool has_event = find_wanted(attempt, delivery);
    if (attempt->object)
        return add_run(attempt, delivery, has_event);

    /* What comes before the first wanted event is settled, whatever becomes of the object. */
    settle(attempt, &delivery->outcome);
    if (!has_event)
        return false;
    attempt->object = attempt->ops->create(instance, delivery->subscription, &attempt->event);
    request->object = attempt->object;
    request->reconnects = delivery->failures > 0;
    return true;
}

bool sb_object_attempt_apply_result(struct sb_delivery *delivery, const struct sb_result *result)
{
    struct object_attempt *attempt = delivery->object.state;

    if (result->kind != SB_RESULT_DELIVERED) {
        delivery->outcome.sent_bytes = delivery->object.pacing.sent;
        if (!delivery->object.pacing.is_abandoned)
            sb_delivery_back_off(delivery, result);
    } else if (attempt->is_finished) {
        settle(attempt, &delivery->outcome);
    } else if (!delivery->recalled) {
        return add_run(attempt, delivery, true);
    }
    return false;
}
