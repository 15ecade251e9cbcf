#include "bus/admit/summaries.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "bus/admit/accept.h"
#include "bus/admit/saved_periods.h"
#include "bus/context.h"
#include "bus/space/reservation.h"
#include "routing/match/path.h"

#define NOTE_MAX sizeof " [repeated 18446744073709551615 times]"

struct sb_summaries {
    struct sb_bus *bus;
    struct sb_map throttles; /* By address. Holds a reference to each. */
    struct sb_list waiting;  /* Periods that are over. */
    size_t writes;           /* Under way. */
    bool stopping, stopped;
    struct sb_done when_stopped;
};

/* Summaries of one topic and priority, so that a full topic holds up no other. */
struct summary_write {
    struct sb_summaries *summaries;
    struct sb_reservation reservation;
    struct sb_list periods;
};

struct sb_summaries *sb_summaries_new(struct sb_bus *bus)
{
    struct sb_summaries *summaries = SB_NEW(struct sb_summaries);

    summaries->bus = bus;
    return summaries;
}

static struct sb_throttle_period *period_at(struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_throttle_period, link);
}

void sb_summaries_free(struct sb_summaries *summaries)
{
    SB_LIST_EACH (link, &summaries->waiting)
        sb_throttle_period_free(period_at(link));
    SB_MAP_EACH (entry, &summaries->throttles)
        sb_rule_throttle_unref(sb_map_value(entry));
    sb_map_free(&summaries->throttles);
    free(summaries);
}

void sb_summaries_watch(struct sb_summaries *summaries, const struct sb_route *route)
{
    for (size_t i = 0; i < route->topic->topic.rules.count; i++) {
        struct sb_rule_throttle *throttle = route->rule_accounts[i].throttle;
        uintptr_t key = (uintptr_t)throttle;

        if (throttle && !sb_map_put(&summaries->throttles, &key, sizeof key, throttle))
            sb_rule_throttle_ref(throttle);
    }
}

/* Making a summary. */

/* The count comes first, so that it is never the attribute that does not fit. */
static void add_attributes(struct sb_buf *out, struct sb_bytes attributes, uint64_t repeats)
{
    const char *name = NULL, *value = NULL;
    char count[SB_UNIT_TEXT];

    snprintf(count, sizeof count, "%" PRIu64, repeats);
    sb_attribute_add(out, SB_ATTR_REPEATS, sb_bytes_of(count));
    while (sb_attribute_next(&attributes, &name, &value))
        if (strcmp(name, SB_ATTR_REPEATS) != 0 &&
            out->len + strlen(name) + strlen(value) + 2 <= SB_ATTRIBUTES_MAX)
            sb_attribute_add(out, name, sb_bytes_of(value));
}

/* Text also says the count itself, for a receiver that gets no attributes. */
static void add_summary(struct sb_reservation *reservation, struct sb_event *event,
                        uint64_t repeats)
{
    struct sb_reservation_part *part = &reservation->parts[0];
    struct sb_buf attributes = {0}, text = {0};

    add_attributes(&attributes, event->attributes, repeats);
    event->attributes = sb_buf_bytes(&attributes);
    if (event->type == SB_TEXT && event->payload.len + NOTE_MAX <= SB_PAYLOAD_MAX) {
        sb_buf_add(&text, event->payload.data, event->payload.len);
        sb_buf_printf(&text, " [repeated %" PRIu64 " time%s]", repeats, repeats == 1 ? "" : "s");
        event->payload = sb_buf_bytes(&text);
    }
    event->time = sb_wall_time();
    event->tier = sb_route_tier(part->route, event->priority);
    sb_reservation_place(reservation, part, event, sb_route_stamp(part->route, event));
    sb_buf_free(&attributes);
    sb_buf_free(&text);
}

/* Storing. */

static void store_waiting(struct sb_summaries *summaries);

static void forget(struct sb_summaries *summaries, struct sb_throttle_period *period)
{
    sb_saved_periods_forget(summaries->bus->saved_periods, period);
    sb_throttle_period_free(period);
}

static void collect(struct sb_summaries *summaries, int64_t now)
{
    sb_saved_periods_restore(summaries->bus->saved_periods, &summaries->waiting);
    SB_MAP_EACH (entry, &summaries->throttles) {
        struct sb_rule_throttle *throttle = sb_map_value(entry);
        uintptr_t key = (uintptr_t)throttle;

        sb_rule_throttle_collect(throttle, now, &summaries->waiting);
        if (sb_rule_throttle_is_unused(throttle))
            sb_rule_throttle_unref(sb_map_remove(&summaries->throttles, &key, sizeof key));
    }
}

/* The last attempt begins once the earlier ones are over. */
static void go_on_stopping(struct sb_summaries *summaries)
{
    if (summaries->stopping && !summaries->stopped && !summaries->writes) {
        summaries->stopped = true;
        collect(summaries, INT64_MAX);
        store_waiting(summaries);
    }
    if (summaries->stopped && !summaries->writes)
        sb_done_call(summaries->when_stopped);
}

static void on_written(void *arg)
{
    struct summary_write *write = arg;
    struct sb_summaries *summaries = write->summaries;
    const struct sb_reservation_part *part = &write->reservation.parts[0];
    const struct sb_error *result = &write->reservation.waiter.error;
    bool retries = result->status >= SB_FULL;
    uint64_t repeats = 0;

    SB_LIST_EACH (link, &write->periods) {
        struct sb_throttle_period *period = period_at(link);

        if (retries && (!summaries->stopped || period->has_slot)) {
            sb_list_append(&summaries->waiting, link);
        } else {
            repeats += period->repeats;
            forget(summaries, period);
        }
    }
    if (result->status == SB_OK)
        part->route->account->summaries += part->events;
    else if (repeats)
        sb_log(SB_WARNING, "topic \"%s\" gets no summary of %" PRIu64 " throttled events: %s",
               part->route->topic->name, repeats, result->text);
    sb_reservation_end(&write->reservation);
    sb_reservation_free(&write->reservation);
    free(write);
    summaries->writes--;
    go_on_stopping(summaries);
}

/* NULL if the topic has been deleted. */
static struct summary_write *begin_write(struct sb_summaries *summaries, struct sb_bytes topic)
{
    struct summary_write *write = SB_NEW(struct summary_write);
    size_t part = 0;

    write->summaries = summaries;
    write->reservation.bus = summaries->bus;
    write->reservation.priority = SB_HIGH;
    write->reservation.is_retried = true;
    if (!sb_reservation_find_part(&write->reservation, topic, &part)) {
        free(write);
        return NULL;
    }
    sb_waiter_begin(&write->reservation.waiter,
                    (struct sb_done){summaries->bus->loop, on_written, write});
    summaries->writes++;
    return write;
}

static void submit(struct summary_write *write)
{
    struct sb_reservation *reservation = &write->reservation;

    if (sb_bus_check_leader_lease(reservation->bus, &reservation->waiter.error) == SB_OK)
        sb_reservation_submit(reservation);
    else
        sb_waiter_release(&reservation->waiter);
}

/* A write ends at a size that fits its topic, however small the quota is. */
static void store_waiting(struct sb_summaries *summaries)
{
    struct sb_map open = {0}; /* By priority and topic. */
    struct sb_buf key = {0};

    SB_LIST_EACH (link, &summaries->waiting) {
        struct sb_throttle_period *period = period_at(link);
        struct sb_bytes record = sb_buf_bytes(&period->repeat);
        struct sb_event event;

        if (!sb_saved_periods_confirm(summaries->bus->saved_periods, period))
            continue;
        if (!period->repeats) {
            forget(summaries, period);
            continue;
        }
        SB_ASSERT(sb_event_decode(&record, &event));

        struct sb_bytes topic = sb_path_topic(event.path);
        key.len = 0;
        sb_buf_putc(&key, (char)event.priority);
        sb_buf_add(&key, topic.data, topic.len);

        struct summary_write *write = sb_map_remove(&open, key.data, key.len);
        if (!write && !(write = begin_write(summaries, topic))) {
            forget(summaries, period);
            continue;
        }
        add_summary(&write->reservation, &event, period->repeats);
        sb_list_append(&write->periods, link);
        if (write->reservation.bytes <
            SB_MIN(SB_BATCH_BYTES,
                   sb_unit_bytes(summaries->bus, write->reservation.parts[0].route->topic)))
            sb_map_put(&open, key.data, key.len, write);
        else
            submit(write);
    }
    SB_MAP_EACH (entry, &open)
        submit(sb_map_value(entry));
    sb_map_free(&open);
    sb_buf_free(&key);
}

void sb_summaries_sweep(struct sb_summaries *summaries)
{
    if (summaries->stopping)
        return;
    collect(summaries, sb_steady_time());
    store_waiting(summaries);
}

void sb_summaries_stop(struct sb_summaries *summaries, struct sb_done done)
{
    summaries->stopping = true;
    summaries->when_stopped = done;
    go_on_stopping(summaries);
}
