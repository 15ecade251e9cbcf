#include "bus/dispatch/inflight.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight_private.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/queue/coverage.h"
#include "routing/model/destination.h"

#define POOL_BYTES (64 * SB_MIB)

struct sb_pool *sb_inflight_pool_new(void)
{
    struct sb_pool *pool = SB_NEW(struct sb_pool);
    struct rlimit files;

    SB_ASSERT(getrlimit(RLIMIT_NOFILE, &files) == 0);
    pool->limit = (struct sb_pool_amount){POOL_BYTES, files.rlim_cur / 2};
    return pool;
}

static uint32_t hash_of_host(const char *url)
{
    const char *end = sb_url_path(url).data;
    uint32_t hash = 0;

    for (; url != end; url++)
        hash = hash * 31 + (unsigned char)*url;
    return hash;
}

void sb_consumer_forget_receiver(struct sb_consumer *consumer)
{
    const struct sb_subscription *to = &consumer->entity->subscription;
    const char *url = to->url;
    const struct sb_transport_info *transport = sb_transport_info_of(url);

    consumer->sending->linger = 0;
    consumer->sending->object_size = 0;
    if (transport && transport->writes_objects) {
        consumer->sending->linger =
            (int64_t)sb_option_number(to->options, &sb_linger_option) * SB_SECOND;
        consumer->sending->object_size = sb_option_number(to->options, &sb_object_size_option);
    }
    consumer->sending->receiver = sb_receiver_unknown();
    sb_pool_set_host(consumer->bus->pool, &consumer->sending->pooled, hash_of_host(url ? url : ""));
}

void sb_inflight_add_consumer(struct sb_consumer *consumer)
{
    consumer->sending = SB_NEW(struct sb_consumer_sending);
    consumer->sending->consumer = consumer;
    sb_consumer_forget_receiver(consumer);
    consumer->bus->pool->member_count++;
}

void sb_inflight_remove_consumer(struct sb_consumer *consumer)
{
    sb_list_remove(&consumer->sending->pooled.link);
    consumer->bus->pool->member_count--;
    free(consumer->sending);
}

void sb_inflight_bury(struct sb_reader *reader)
{
    reader->sending->bury_until = reader->end;
}

void sb_inflight_note_deferred(struct sb_reader *reader, int64_t failed_at)
{
    if (reader->cursor == reader->end)
        reader->sending->history = (struct sb_attempt_history){0};
    reader->sending->history.failed_at = SB_MAX(reader->sending->history.failed_at, failed_at);
}

void sb_inflight_recall(struct sb_reader *reader)
{
    SB_LIST_EACH (link, &reader->inflight) {
        struct sb_inflight *inflight = sb_inflight_at(link);

        inflight->delivery.recalled = true;
        if (inflight->sent_at && !inflight->back && inflight->sink->recall)
            inflight->sink->recall(inflight->sink);
    }
}

void sb_consumer_recall(struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &consumer->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (!consumer->bus->draining || reader->channel->tier != SB_TRANSIENT)
            sb_inflight_recall(reader);
    }
}

uint64_t sb_inflight_sent_until(const struct sb_reader *reader)
{
    uint64_t until = SB_MAX(reader->sent_until, reader->scan);

    SB_LIST_EACH (link, &reader->inflight) {
        const struct sb_run *run = &sb_inflight_at(link)->delivery.run;

        until = SB_MAX(until, run->first + run->count);
    }
    return until;
}

static size_t connections_of(const struct sb_consumer *consumer)
{
    unsigned slots =
        sb_consumer_is_pushed(consumer) ? sb_requests_max(&consumer->entity->subscription) : 0;
    size_t connections = 0;

    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        connections += SB_MIN(consumer->sending->count[priority], slots);
    return connections;
}

void sb_inflight_count_busy(const struct sb_inflight *inflight, int change)
{
    struct sb_consumer *consumer = inflight->reader->consumer;
    enum sb_priority priority = inflight->reader->priority;

    sb_grants_count_busy(consumer->bus, change);
    consumer->sending->count[priority] += change;
    consumer->sending->slot_parts[priority] += change * inflight->parts;
    if (inflight->is_probe)
        consumer->sending->probes[priority] += change;
}

void sb_inflight_set_charge(struct sb_inflight *inflight, struct sb_window charge, double spent)
{
    struct sb_consumer *consumer = inflight->reader->consumer;
    size_t bytes = consumer->sending->pooled.used.bytes + charge.bytes - inflight->charge.bytes;

    sb_pool_hold(consumer->bus->pool, &consumer->sending->pooled,
                 (struct sb_pool_amount){bytes, connections_of(consumer)}, sb_steady_time());
    sb_metering_spend(inflight->reader, spent - inflight->spent,
                      (int64_t)charge.events - inflight->charge.events);
    inflight->charge = charge;
    inflight->spent = spent;
}

/* The least that the reader's next delivery holds: one event. */
size_t sb_inflight_least_bytes(const struct sb_reader *reader)
{
    return SB_MAX((size_t)sb_channel_mean_record(reader->channel), reader->sending->next_size);
}

/* For a delivery that is counted as in flight already. */
size_t sb_inflight_available_bytes(const struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;
    bool is_first = consumer->sending->count[reader->priority] == 1;

    return sb_pool_available(consumer->bus->pool, &consumer->sending->pooled, is_first,
                             sb_steady_time())
        .bytes;
}

bool sb_inflight_admits(struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;
    unsigned busy = consumer->sending->count[reader->priority];
    struct sb_pool_need need = {
        {sb_inflight_least_bytes(reader), busy < sb_requests_max(&consumer->entity->subscription)},
        busy == 0};

    return !sb_consumer_is_pushed(consumer) ||
           sb_pool_admit(consumer->bus->pool, &consumer->sending->pooled, need, sb_steady_time());
}

static void unref_all(struct sb_batch **batches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sb_batch_unref(batches[i]);
    free(batches);
}

static void free_batches(const struct sb_outcome *outcome)
{
    unref_all(outcome->dead, outcome->dead_count);
    unref_all(outcome->deferred, outcome->deferred_count);
}

void sb_inflight_drop_unstored(struct sb_reader_sending *sending)
{
    if (sending->unstored)
        free_batches(&sending->unstored->outcome);
    free(sending->unstored);
    sending->unstored = NULL;
}

void sb_inflight_remove_reader(struct sb_reader *reader)
{
    sb_inflight_drop_unstored(reader->sending);
    free(reader->sending);
}

void sb_inflight_free(struct sb_inflight *inflight)
{
    struct sb_delivery *delivery = &inflight->delivery;

    sb_inflight_count_busy(inflight, -1);
    inflight->reader->sending->awaiting_ack -= inflight->awaits_ack;
    sb_inflight_set_charge(inflight,
                           (struct sb_window){.events = (uint32_t)delivery->outcome.delivered},
                           (double)delivery->outcome.sent_bytes);
    sb_list_remove(&inflight->link);
    sb_list_remove(&inflight->upload_link);
    sb_run_clear(&inflight->fetch.read.run);
    sb_entity_unref(delivery->subscription);
    sb_route_unref(delivery->route);
    sb_coverages_free(&delivery->coverage);
    free(delivery->redirect_targets.items);
    sb_entities_free(&delivery->already_sent_for);
    sb_buf_free(&delivery->gathered.records);
    free(delivery->gathered.numbers);
    if (delivery->object.state)
        delivery->object.free_state(delivery->object.state);
    free_batches(&delivery->outcome);
    free(inflight);
}
