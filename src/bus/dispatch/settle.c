/* settle.c - takes a delivery back, and updates the cursor, the counters and the back-off.
 *
 * A reader's deliveries are settled in the order granted, whatever the order in which they return.
 * Dead letters and deferred events are safe in their own logs before the cursor passes them.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/deferred.h"
#include "bus/dispatch/dispatch.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/inflight_private.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pool.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/dispatch/sink.h"
#include "bus/queue/catch_up.h"
#include "bus/space/reservation.h"

#define SLOW_START_BYTES (4 * SB_KIB)

/* So few that going over them after each delivery costs nothing. */
enum { FEW_READERS = 16 };

/* The reader is granted nothing more until all its deliveries are back. It then takes the next
 * step. */
static void interrupt(const struct sb_inflight *inflight, enum sb_next_step next_step)
{
    struct sb_reader *reader = inflight->reader;

    /* An answer to a recalled delivery may be about a URL that has been changed since. */
    reader->sending->next_step = inflight->delivery.recalled ? SB_GO_ON : next_step;
    reader->sending->retry_after = inflight->delivery.outcome.retry_after;
    reader->sending->interrupted = true;
    sb_reader_rewind(reader);
    sb_inflight_recall(reader);
}

static void take_next_step(struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;

    enum sb_next_step next_step = reader->sending->next_step;

    reader->sending->interrupted = reader->reading = false;
    sb_reader_rewind(reader);
    if (next_step == SB_BACK_OFF && consumer->kind == SB_CONSUMER_LINK)
        sb_catch_up_note_back_off(reader);
    if (next_step == SB_DEFERRED_FIRST)
        sb_deferred_wait(reader);
    if (next_step == SB_BACK_OFF || next_step == SB_TRY_OTHERS)
        sb_backoff_begin(reader, reader->sending->retry_after, next_step == SB_TRY_OTHERS);
    if (next_step == SB_TRY_OTHERS)
        sb_deferred_release(reader, true);
    if (next_step == SB_PAUSE)
        sb_controls_pause_by_receiver(consumer);
}

static void fail(const struct sb_inflight *inflight, const struct sb_error *err)
{
    inflight->reader->sending->has_tier_failed = true;
    sb_consumer_note_error(inflight->reader->consumer, err->text, true);
    interrupt(inflight, SB_BACK_OFF);
}

static void learn_wire_ratio(struct sb_reader *reader, const struct sb_delivery *delivery)
{
    const struct sb_outcome *outcome = &delivery->outcome;
    const struct sb_run *run = &delivery->run;
    double passed = (double)delivery->object.passed_bytes;

    if (!delivery->object.state && outcome->settled > run->first && !delivery->gathered.count)
        passed = (double)run->bytes * (double)(outcome->settled - run->first) / run->count;
    if (outcome->next_step == SB_GO_ON && passed > 0)
        sb_metering_learn_ratio(reader, (double)outcome->sent_bytes / passed);
}

/* With slow start, a topic that is full at the other end takes little bandwidth, and few slots. */
static void update_slow_start(struct sb_reader *reader, const struct sb_outcome *outcome)
{
    if (outcome->next_step == SB_BACK_OFF)
        reader->sending->history.slow_start = SLOW_START_BYTES;
    else if (outcome->delivered || outcome->dead_count)
        reader->sending->history.slow_start = reader->sending->history.slow_start < SB_BATCH_BYTES
                                                  ? 2 * reader->sending->history.slow_start
                                                  : 0;
}

static uint64_t count_events(struct sb_batch *const *batches, size_t count)
{
    uint64_t events = 0;

    for (size_t i = 0; i < count; i++)
        events += batches[i]->count;
    return events;
}

static void move_cursor(struct sb_reader *reader, const struct sb_delivery *delivery)
{
    const struct sb_outcome *outcome = &delivery->outcome;
    struct sb_consumer *consumer = reader->consumer;
    uint64_t passed = outcome->settled - reader->cursor;
    uint64_t dead = count_events(outcome->dead, outcome->dead_count);
    uint64_t deferred = count_events(outcome->deferred, outcome->deferred_count);
    uint64_t wanted = outcome->delivered + dead + deferred + outcome->expired;

    SB_ASSERT(outcome->settled >= reader->cursor && outcome->settled <= reader->end);
    SB_ASSERT(wanted <= passed);
    consumer->counters.delivered += outcome->delivered;
    consumer->counters.dead_lettered += dead;
    consumer->counters.filtered += passed - wanted;
    consumer->counters.expired += outcome->expired;
    consumer->counters.sent_bytes += outcome->sent_bytes;
    sb_consumer_count_dropped(consumer, outcome->expired, "they were older than its max-age");
    if (deferred)
        sb_deferred_add(reader, deferred, outcome->deferred_at);
    if (outcome->last_stored.next)
        sb_custody_keep(reader, outcome->last_stored);
    sb_reader_advance(reader, outcome->settled, (struct sb_lost_events){dead, outcome->expired},
                      wanted < passed);

    /* The other end has marks for only so many streams, so a crash must not set the cursor far
     * back. */
    if (consumer->kind == SB_CONSUMER_LINK &&
        reader->sending->incarnation != delivery->run.incarnation)
        sb_channel_store_cursors(reader->channel, NULL);
    reader->sending->incarnation = delivery->run.incarnation;

    /* Memory that is freed at once is used again while it is still in the processor's cache. */
    if (reader->channel->readers.count <= FEW_READERS)
        sb_channel_release_cache(reader->channel);
}

static void learn_receiver(const struct sb_inflight *inflight, const struct sb_receiver *after)
{
    const struct sb_consumer *consumer = inflight->reader->consumer;
    struct sb_receiver *known = &consumer->sending->receiver;
    const unsigned was_in_use = known->url.in_use;

    if (inflight->delivery.subscription != consumer->entity)
        return;
    sb_receiver_update(known, &inflight->receiver_before, after);
    if (known->url.in_use == was_in_use)
        return;
    if (known->url.in_use)
        sb_log(SB_WARNING, "subscription \"%s\" now uses fallback %u: %s", consumer->entity->name,
               known->url.in_use, known->url.why);
    else
        sb_log(SB_INFO, "subscription \"%s\" uses its own URL again", consumer->entity->name);
}

static bool waits_for_tier(const struct sb_consumer *consumer)
{
    if (!consumer->failing)
        return false;
    SB_LIST_EACH (link, &consumer->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (reader->sending->has_tier_failed && reader->backoff->failures)
            return true;
    }
    return false;
}

static void learn(const struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    const struct sb_delivery *delivery = &inflight->delivery;
    const struct sb_outcome *outcome = &delivery->outcome;

    /* After a strike, the next attempt soon decides whether the event is a dead letter. */
    if (outcome->delivered || outcome->dead_count ||
        delivery->history.strikes > reader->sending->history.strikes)
        sb_backoff_reset(reader);
    if (outcome->delivered) {
        reader->sending->bury_until = 0;
        sb_deferred_retry_now(reader);
    }

    /* While events are deferred or their tier is down, only their own outcome ends the error, so
     * that the log is quiet. */
    reader->sending->has_tier_failed = false;
    if (outcome->error[0] || (delivery->is_deferred && outcome->dead_count) ||
        (outcome->delivered && !delivery->deferred_ahead && !waits_for_tier(reader->consumer)))
        sb_consumer_note_error(reader->consumer, outcome->error, outcome->next_step != SB_GO_ON);
    learn_receiver(inflight, &delivery->receiver);

    int64_t failed_at = SB_MAX(reader->sending->history.failed_at, delivery->history.failed_at);
    reader->sending->history = delivery->history;
    reader->sending->history.failed_at = failed_at;
    sb_deferred_end_overtaking(reader);
    learn_wire_ratio(reader, delivery);
    if (reader->consumer->kind == SB_CONSUMER_LINK)
        update_slow_start(reader, outcome);
}

static void settle_sent(const struct sb_inflight *inflight)
{
    const struct sb_delivery *delivery = &inflight->delivery;
    const struct sb_outcome *outcome = &delivery->outcome;

    move_cursor(inflight->reader, delivery);
    learn(inflight);
    if (outcome->next_step != SB_GO_ON ||
        outcome->settled < delivery->run.first + delivery->run.count)
        interrupt(inflight, outcome->next_step);
}

/* The read did not give what was asked for, or what it gave is not wanted now. */
static void settle_unsent(const struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    const struct sb_run *run = &inflight->fetch.read.run;
    uint64_t first = SB_MIN(run->first, reader->end);

    if (inflight->delivery.recalled) {
        interrupt(inflight, SB_GO_ON);
    } else if (inflight->fetch.error.status != SB_OK) {
        fail(inflight, &inflight->fetch.error);
    } else if (run->first > reader->scan) {
        sb_reader_skip(reader, first,
                       first <= reader->floor ? "they were removed to free space, or purged"
                                              : "their tier no longer has them");
        interrupt(inflight, SB_GO_ON);
    } else { /* With no events, the tier has lost the log's end. Its recovery will report that. */
        interrupt(inflight, run->count ? SB_GO_ON : SB_BACK_OFF);
    }
}

static void append(struct sb_inflight *inflight, struct sb_log_key key, struct sb_batch *batch)
{
    struct sb_bus *bus = inflight->reader->consumer->bus;
    struct sb_job *job = SB_NEW(struct sb_job);

    job->write =
        (struct sb_write){.kind = SB_WRITE_APPEND,
                          .key = key,
                          .batch = sb_batch_ref(batch),
                          .unit_bytes = sb_unit_bytes(bus, sb_topic_get(bus, key.topic)->entity)};
    job->waiter = &inflight->waiter;
    sb_tier_writer_submit(bus->tier_writers[inflight->reader->channel->tier], job);
}

/* The uplink's dead letters must outlive their topics. Each topic has a log, so that none delays
 * another. */
static struct sb_log_key dead_letter_key(const struct sb_reader *reader)
{
    const struct sb_log_key *key = &reader->channel->key;

    if (reader->consumer->kind != SB_CONSUMER_LINK)
        return (struct sb_log_key){key->topic, reader->consumer->entity->id, sb_log_priority(key)};
    return key->topic == SB_UPLINK_DEAD_LETTERS
               ? *key
               : (struct sb_log_key){SB_UPLINK_DEAD_LETTERS, key->topic, key->priority};
}

static void store_failed_events(struct sb_inflight *inflight)
{
    const struct sb_outcome *outcome = &inflight->delivery.outcome;
    const struct sb_reader *reader = inflight->reader;
    const struct sb_consumer *consumer = reader->consumer;
    const struct sb_log_key dead = dead_letter_key(reader);

    inflight->back = false;
    sb_waiter_begin(&inflight->waiter,
                    (struct sb_done){consumer->bus->loop, sb_inflight_settle, inflight});
    for (size_t i = 0; i < outcome->dead_count; i++)
        append(inflight, dead, outcome->dead[i]);
    for (size_t i = 0; i < outcome->deferred_count; i++)
        append(inflight, sb_deferred_key(reader), outcome->deferred[i]);
    sb_waiter_release(&inflight->waiter);
}

/* A link needs no such care, since its other end recognises repeats. */
static void keep_unstored(struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    struct sb_outcome *outcome = &inflight->delivery.outcome;

    if (!sb_consumer_is_pushed(reader->consumer))
        return;

    struct sb_unstored_outcome *unstored = SB_NEW(struct sb_unstored_outcome);
    *unstored = (struct sb_unstored_outcome){reader->cursor, inflight->delivery.run.incarnation,
                                             *outcome, inflight->delivery.history};
    reader->sending->unstored = unstored;
    outcome->dead = outcome->deferred = NULL;
    outcome->dead_count = outcome->deferred_count = 0;

    /* This delivery pays for its bytes, and the back-off that follows replaces its next step. */
    unstored->outcome.sent_bytes = 0;
    unstored->outcome.retry_after = 0;
    unstored->outcome.next_step = SB_GO_ON;
}

/* For the first of a reader's deliveries. False if it must wait for a write. */
static bool try_to_settle(struct sb_inflight *inflight)
{
    const struct sb_outcome *outcome = &inflight->delivery.outcome;

    if (!inflight->reader->channel || inflight->reader->sending->interrupted)
        return true;
    if ((outcome->dead_count || outcome->deferred_count) && !inflight->waiter.done.loop) {
        /* Storing events that have been purged meanwhile would bring them back. */
        if (inflight->delivery.recalled && inflight->reader->floor >= outcome->settled) {
            interrupt(inflight, SB_GO_ON);
            return true;
        }
        store_failed_events(inflight);
        return false;
    }
    if (!inflight->sent_at) {
        settle_unsent(inflight);
    } else if (inflight->waiter.error.status != SB_OK) {
        keep_unstored(inflight);
        fail(inflight, &inflight->waiter.error);
    } else {
        settle_sent(inflight);
    }
    return true;
}

void sb_inflight_settle(void *arg)
{
    struct sb_inflight *inflight = arg;
    struct sb_reader *reader = inflight->reader;
    struct sb_consumer *consumer = reader->consumer;
    struct sb_bus *bus = consumer->bus;

    inflight->back = true;
    if (inflight->delivery.outcome.sent_bytes)
        reader->sent_until =
            SB_MAX(reader->sent_until, inflight->delivery.run.first + inflight->delivery.run.count);
    SB_LIST_EACH (link, &reader->inflight) {
        sb_inflight_note_age(sb_inflight_at(link));
        if (!sb_inflight_at(link)->back || !try_to_settle(sb_inflight_at(link)))
            break;
        sb_inflight_free(sb_inflight_at(link));
    }
    sb_grants_mark_due(consumer);
    if (reader->channel) {
        if (reader->sending->interrupted && reader->inflight.count == 0)
            take_next_step(reader);
        sb_grants_review_reader(reader);
        if (consumer->kind == SB_CONSUMER_LINK && reader->inflight.count == 0) {
            sb_catch_up_review(reader->channel, consumer);
            sb_custody_review(reader->channel, consumer); /* This may free the reader. */
        }
    } else if (reader->inflight.count == 0) {
        sb_dispatch_free_reader(reader);
        sb_dispatch_release_consumer(consumer);
    }
    sb_dispatch(bus);
}

static void note_answer(const struct sb_inflight *inflight)
{
    int64_t now = sb_steady_time();

    sb_pool_note_answer(&inflight->reader->consumer->sending->pooled, now - inflight->sent_at,
                        inflight->delivery.outcome.delivered > 0, now);
}

static void on_returned(void *arg)
{
    struct sb_inflight *inflight = arg;
    const struct sb_outcome *outcome = &inflight->delivery.outcome;

    if (outcome->next_step == SB_READ_MORE && !inflight->delivery.recalled) {
        sb_inflight_read_more(inflight);
        return;
    }
    if ((outcome->sent_bytes || outcome->delivered) && !inflight->awaits_ack)
        note_answer(inflight);
    sb_inflight_settle(inflight);
}

void sb_delivery_return(struct sb_delivery *delivery)
{
    struct sb_inflight *inflight = SB_OWNER(delivery, struct sb_inflight, delivery);

    sb_loop_post(inflight->reader->consumer->bus->loop, &delivery->task, on_returned, inflight);
}

/* The sink still has the delivery, so what it has learnt comes as a copy. */
struct all_sent {
    struct sb_task task;
    struct sb_inflight *inflight;
    struct sb_receiver receiver;
};

static void on_all_sent(void *arg)
{
    struct all_sent *all_sent = arg;
    struct sb_inflight *inflight = all_sent->inflight;
    struct sb_reader *reader = inflight->reader;

    learn_receiver(inflight, &all_sent->receiver);
    inflight->receiver_before = all_sent->receiver;
    free(all_sent);
    sb_pool_note_taken(&reader->consumer->sending->pooled, sb_steady_time());
    sb_inflight_count_busy(inflight, -1);
    inflight->parts = 0;
    inflight->is_probe = false;
    sb_inflight_count_busy(inflight, 1);
    inflight->awaits_ack = true;
    reader->sending->awaiting_ack++;
    sb_grants_mark_due(reader->consumer);
    if (reader->channel)
        sb_grants_review_reader(reader);
    sb_dispatch(reader->consumer->bus);
}

void sb_delivery_await_ack(struct sb_delivery *delivery)
{
    struct all_sent *all_sent = SB_NEW(struct all_sent);

    all_sent->inflight = SB_OWNER(delivery, struct sb_inflight, delivery);
    all_sent->receiver = delivery->receiver;
    sb_loop_post(all_sent->inflight->reader->consumer->bus->loop, &all_sent->task, on_all_sent,
                 all_sent);
}
