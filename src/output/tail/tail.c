#include "output/tail/tail.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "bus/dispatch/sink.h"

struct sb_tails {
    struct sb_sink sink;
    struct sb_loop *loop;
    struct sb_bus *bus;
    struct sb_map by_id;
    bool stopped;
};

/* The bus grants only a few deliveries at a time, and holding them is what makes the rest wait. */
struct held {
    struct sb_list_node link;
    struct sb_tails *tails;
    struct sb_delivery *delivery;
    struct sb_buf records; /* Those of its events that the tail wants. */
};

struct tail {
    struct sb_tails *tails;
    const struct sb_entity *subscription;
    struct sb_timer *timer; /* Ends the poll if one waits, and else the lease. */
    struct sb_list held;
    uint64_t dropped;
    sb_tail_answer *answer; /* Of the poll that waits. */
    void *answer_arg;
};

static void return_delivery(struct held *held)
{
    struct sb_delivery *delivery = held->delivery;

    delivery->outcome.settled = delivery->run.first + delivery->run.count;
    sb_delivery_return(delivery);
    sb_buf_free(&held->records);
    free(held);
}

static void answer_poll(struct tail *tail)
{
    sb_tail_answer *answer = tail->answer;
    struct sb_buf records = {0};

    if (!answer)
        return;
    while (tail->held.count && records.len < SB_POST_MAX) {
        struct held *held = SB_OWNER(sb_list_pop(&tail->held), struct held, link);

        sb_buf_add(&records, held->records.data, held->records.len);
        return_delivery(held);
    }
    tail->answer = NULL;
    sb_timer_set(tail->timer, SB_TAIL_LEASE);
    answer(tail->answer_arg, sb_buf_bytes(&records), tail->dropped);
    sb_buf_free(&records);
}

static void end_tail(struct tail *tail)
{
    answer_poll(tail);
    sb_bus_detach(tail->tails->bus, tail->subscription, (struct sb_done){0});
    while (tail->held.count)
        return_delivery(SB_OWNER(sb_list_pop(&tail->held), struct held, link));
    sb_map_remove(&tail->tails->by_id, &tail->subscription->id, sizeof(uint64_t));
    sb_timer_free(tail->timer);
    sb_entity_unref(tail->subscription);
    free(tail);
}

static void on_timer(void *arg)
{
    struct tail *tail = arg;

    if (tail->answer)
        answer_poll(tail);
    else
        end_tail(tail);
}

static void on_delivery(void *arg)
{
    struct held *held = arg;
    struct sb_delivery *delivery = held->delivery;
    struct tail *tail =
        sb_map_get(&held->tails->by_id, &delivery->subscription->id, sizeof(uint64_t));
    struct sb_run_walk walk = {.run = &delivery->run};
    struct sb_event event;

    while (tail && sb_run_next(&walk, &event)) {
        if (sb_delivery_wants(delivery, &event)) {
            sb_event_encode(&event, &held->records);
            delivery->outcome.delivered++;
        }
    }
    if (!tail || held->records.len == 0) {
        return_delivery(held);
        return;
    }
    tail->dropped = delivery->dropped;
    sb_list_append(&tail->held, &held->link);
    answer_poll(tail);
}

static void send_delivery(struct sb_sink *sink, struct sb_delivery *delivery)
{
    struct held *held = SB_NEW(struct held);

    held->tails = (struct sb_tails *)sink;
    held->delivery = delivery;
    sb_loop_post(held->tails->loop, &delivery->task, on_delivery, held);
}

struct sb_tails *sb_tails_new(struct sb_loop *loop, struct sb_bus *bus)
{
    struct sb_tails *tails = SB_NEW(struct sb_tails);

    *tails = (struct sb_tails){.sink.send = send_delivery, .loop = loop, .bus = bus};
    return tails;
}

void sb_tails_stop(struct sb_tails *tails)
{
    tails->stopped = true;
    SB_MAP_EACH (entry, &tails->by_id)
        end_tail(sb_map_value(entry));
}

void sb_tails_free(struct sb_tails *tails)
{
    if (tails)
        sb_map_free(&tails->by_id);
    free(tails);
}

/* Nobody may hold more tails than are left for the others. */
static enum sb_status check_count(const struct sb_tails *tails, const struct sb_entity *owner,
                                  struct sb_error *err)
{
    size_t left = SB_TAILS_MAX - tails->by_id.entries.count, held = 0;

    if (left == 0)
        return sb_fail(err, SB_FULL, "the node already has %d tails open", SB_TAILS_MAX);
    SB_MAP_EACH (entry, &tails->by_id) {
        const struct tail *tail = sb_map_value(entry);

        held += tail->subscription->subscription.owner == owner->id;
    }
    if (held >= left)
        return sb_fail(err, SB_FULL,
                       "\"%s\" already has %zu tails open, and the node keeps its other %zu for "
                       "other principals; close one first",
                       owner->name, held, left);
    return SB_OK;
}

enum sb_status sb_tail_open(struct sb_tails *tails, const struct sb_entity *owner,
                            const char *expression, const struct sb_filter *filter, uint64_t *id,
                            struct sb_done done, struct sb_error *err)
{
    struct sb_expression *parsed = NULL;

    if (tails->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");
    SB_TRY(check_count(tails, owner, err));
    SB_TRY(sb_expression_parse(expression, &parsed, err));

    *id = sb_random_id(&sb_system_random);
    struct sb_entity *subscription = sb_entity_new(SB_SUBSCRIPTION, *id, "tail");
    subscription->subscription.expression = parsed;
    subscription->subscription.filter = sb_filter_ref(filter);
    subscription->subscription.owner = owner->id;
    subscription->subscription.owner_role = owner->principal.role;
    memcpy(subscription->subscription.owner_name, owner->name, sizeof owner->name);

    struct tail *tail = SB_NEW(struct tail);
    tail->tails = tails;
    tail->subscription = subscription;
    tail->timer = sb_timer_new(tails->loop, on_timer, tail);
    sb_timer_set(tail->timer, SB_TAIL_LEASE);
    sb_map_put(&tails->by_id, id, sizeof *id, tail);
    sb_bus_attach(tails->bus, subscription, &tails->sink, done);
    return SB_OK;
}

static enum sb_status find_tail(const struct sb_tails *tails, const struct sb_entity *caller,
                                uint64_t id, struct tail **tail, struct sb_error *err)
{
    *tail = sb_map_get(&tails->by_id, &id, sizeof id);
    if (tails->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");
    if (!*tail || (*tail)->subscription->subscription.owner != caller->id ||
        (*tail)->subscription->subscription.owner_role != caller->principal.role)
        return sb_fail(err, SB_NOT_FOUND, "unknown tail %016" PRIx64 "; it may have ended", id);
    return SB_OK;
}

enum sb_status sb_tail_poll(struct sb_tails *tails, const struct sb_entity *caller, uint64_t id,
                            int64_t wait, sb_tail_answer *answer, void *arg, struct sb_error *err)
{
    struct tail *tail = NULL;

    SB_TRY(find_tail(tails, caller, id, &tail, err));
    answer_poll(tail); /* An earlier poll, whose caller has given up on it. */
    tail->answer = answer;
    tail->answer_arg = arg;
    if (tail->held.count)
        answer_poll(tail);
    else
        sb_timer_set(tail->timer, wait);
    return SB_OK;
}

bool sb_tail_is_open(const struct sb_tails *tails, uint64_t id)
{
    return sb_map_get(&tails->by_id, &id, sizeof id) != NULL;
}

enum sb_status sb_tail_close(struct sb_tails *tails, const struct sb_entity *caller, uint64_t id,
                             struct sb_error *err)
{
    struct tail *tail = NULL;

    SB_TRY(find_tail(tails, caller, id, &tail, err));
    end_tail(tail);
    return SB_OK;
}
