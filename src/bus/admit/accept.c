#include "bus/admit/accept.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "bus/admit/digest.h"
#include "bus/admit/fence.h"
#include "bus/admit/publish_state.h"
#include "bus/admit/rate_limiter.h"
#include "bus/admit/rule_run.h"
#include "bus/context.h"
#include "bus/dedupe/idempotency_index.h"
#include "bus/dedupe/keyed_publish.h"
#include "bus/senders/sender_run.h"
#include "bus/space/overflow.h"
#include "bus/space/reservation.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"

static void make_id(const unsigned char base[SB_ID_SIZE], uint32_t index,
                    unsigned char id[SB_ID_SIZE])
{
    uint32_t end = htobe32(sb_id_serial(base) + index);

    memcpy(id, base, SB_ID_SIZE);
    memcpy(id + SB_ID_SIZE - sizeof end, &end, sizeof end);
}

static enum sb_status check_schema(const struct sb_publish *publish,
                                   const struct staged_event *staged, const struct sb_entity *topic,
                                   const struct sb_event *event, struct sb_error *err)
{
    if (event->type != SB_XML)
        return sb_fail(err, SB_INVALID,
                       "topic \"%s\" has a schema, so it takes only XML, and not %s", topic->name,
                       sb_payload_type_names[event->type]);
    if (sb_xsd_check(topic->topic.xsd, event->payload, staged->line, err) == SB_OK)
        return SB_OK;
    if (publish->count == 1)
        return sb_error_wrap(err, "the event fails the schema of topic \"%s\"", topic->name);
    return sb_error_wrap(err, "message %zu fails the schema of topic \"%s\"",
                         (size_t)(staged - publish->events) + 1, topic->name);
}

/* An event that an earlier attempt has put in some tier keeps the priority and the own tier that it
 * has there. Chooses the tiers that still lack the event. */
static struct sb_choice choose_tiers(const struct sb_route *route,
                                     struct sb_event_placement placement, struct sb_event *event)
{
    if (placement.tiers)
        event->priority = placement.priority;
    event->tier = placement.tiers ? placement.own : sb_route_tier(route, event->priority);

    struct sb_choice choice = sb_route_stamp(route, event);
    event->copies |= placement.tiers & ~(1U << event->tier);
    choice.tiers &= ~(unsigned)placement.tiers;
    return choice;
}

/* If rules divide the events among topics, those for a topic that has space are stored as usual. */
static bool overflows(const struct sb_publish *publish, const struct sb_route *route)
{
    return publish->publisher.pressure == SB_SENDER_OVERFLOWS &&
           (publish->reservation.part_count == 1 || sb_overflow_is_recent(route->account));
}

/* Leaves in *event and *part what the rules make of the event, unless they have `dropped` it. */
static enum sb_status apply_rules(struct sb_publish *publish, size_t index, struct sb_event *event,
                                  size_t *part, bool *dropped, struct sb_error *err)
{
    const struct staged_event *staged = &publish->events[index];

    *part = staged->part;
    *dropped = false;
    unstage(publish, staged, event);
    if (staged->is_finished) {
        event->priority = staged->priority;
        event->copies = staged->copies;
        return SB_OK;
    }
    event->priority = publish->publisher.priority;
    if (publish->reservation.parts[*part].route->topic->topic.rules.count == 0)
        return SB_OK;
    if (!publish->rule_run)
        publish->rule_run = sb_rule_run_new(&publish->reservation, &publish->targets, event->time);
    return sb_rule_run_apply(publish->rule_run, event, part, dropped, err);
}

/* An event, and the tiers that were chosen for it. Most events are like the one before. */
struct encoding {
    struct sb_event event;
    struct sb_choice choice;
    const char *path; /* That the choice holds for, whatever the content; or NULL. */
};

static enum sb_status encode_event(struct sb_publish *publish, size_t index, struct encoding *last,
                                   struct sb_sender_run *senders, struct sb_error *err)
{
    struct sb_reservation *reservation = &publish->reservation;
    const struct staged_event *staged = &publish->events[index];
    const struct sb_event_placement *placements = publish->keyed.placements;
    struct sb_event_placement placement =
        placements ? placements[index] : (struct sb_event_placement){0};
    bool has_rules =
        staged->is_finished || reservation->parts[staged->part].route->topic->topic.rules.count;
    struct sb_event *event = &last->event;
    size_t part = 0;
    bool dropped = false;

    make_id(publish->base_id, (uint32_t)index, event->id);
    SB_TRY(apply_rules(publish, index, event, &part, &dropped, err));
    if (!publish->publisher.is_node) /* The sender is alive, whatever becomes of its event. */
        sb_sender_run_add(senders, reservation->parts[staged->part].route->topic,
                          reservation->parts[part].route->topic, event);

    const struct sb_route *route = reservation->parts[part].route;
    bool like_last = !has_rules && last->path && strcmp(event->path, last->path) == 0;

    last->path = has_rules || placements || route->filters_tiers ? NULL : event->path;
    if (dropped)
        return SB_OK;
    if (route->topic->topic.xsd && !placement.tiers) {
        struct sb_rejections *rejections = publish->publisher.rejections;

        if (!rejections) {
            SB_TRY(check_schema(publish, staged, route->topic, event, err));
        } else if (check_schema(publish, staged, route->topic, event, &rejections->last) != SB_OK) {
            rejections->count++;
            last->path = like_last ? last->path : NULL; /* No tiers were chosen for this path. */
            return SB_OK;
        }
    }
    if (has_rules && !staged->is_finished &&
        sb_rule_run_throttle(publish->rule_run, event, placement))
        return SB_OK;
    if (!like_last) {
        event->copies = has_rules ? event->copies : 0;
        last->choice = choose_tiers(route, placement, event);
    }
    if (overflows(publish, route)) {
        event->tier = SB_TRANSIENT;
        event->copies = 0;
        last->choice.tiers = 1U << SB_TRANSIENT;
    }
    publish->own_tiers |= 1U << event->tier;
    sb_reservation_place(reservation, &reservation->parts[part], event, last->choice);
    return reservation->bytes > SB_TIERS * SB_REQUEST_STORED_MAX ? too_much(err) : SB_OK;
}

/* Turns the staged events into records, in each tier that must hold them. */
static enum sb_status encode(struct sb_publish *publish, struct sb_error *err)
{
    struct encoding last = {blank_event(publish)};
    struct sb_sender_run senders;
    enum sb_status status = SB_OK;

    publish->reservation.expected = publish->text.len + publish->count * sb_event_size(&last.event);
    sb_sender_run_begin(&senders, publish->reservation.bus->sender_monitor);
    for (size_t i = 0; i < publish->count && status == SB_OK; i++)
        status = encode_event(publish, i, &last, &senders, err);
    sb_sender_run_end(&senders);
    SB_TRY(status);
    sb_buf_free(&publish->text);

    /* The counts are saved last, so a tier that cannot take them must refuse the events too. */
    return sb_tier_writer_check(
        publish->reservation.bus->tier_writers[sb_rule_run_repeats_tier(publish->rule_run)], err);
}

/* Finds the reservation's part for the event's topic, or adds one. SB_NOT_FOUND leaves err
 * untouched. */
static enum sb_status route_event(struct sb_publish *publish, struct staged_event *staged,
                                  struct sb_bytes name, struct sb_error *err)
{
    struct sb_reservation *reservation = &publish->reservation;
    size_t known = reservation->part_count;

    if (!sb_reservation_find_part(reservation, name, &staged->part))
        return SB_NOT_FOUND;
    if (staged->part < known)
        return SB_OK;

    const struct sb_route *route = reservation->parts[staged->part].route;
    if (sb_is_subchannel(name) && !publish->publisher.is_node)
        return sb_fail(err, SB_FORBIDDEN, "only the node itself publishes on %s",
                       route->topic->name);
    SB_TRY(staged->is_finished ? sb_target_check(route->topic, reservation->bus->setup.node, err)
                               : sb_acl_may_publish(route->topic, publish->publisher.principal,
                                                    reservation->bus->setup.node, err));
    return publish->publisher.is_node
               ? SB_OK
               : sb_fences_check(reservation->bus->fences, route->topic, err);
}

/* For a publish that is stored already. An event that is in no tier was transient and a restart has
 * lost it, or else rules have discarded it. */
static void recall_tiers(struct sb_publish *publish)
{
    struct sb_event event = blank_event(publish);
    struct sb_error ignored;

    for (size_t i = 0; i < publish->count; i++) {
        struct sb_event_placement placement = publish->keyed.placements[i];
        size_t part = 0;
        bool dropped = false;

        if (placement.tiers) {
            publish->own_tiers |= 1U << placement.own;
            continue;
        }
        apply_rules(publish, i, &event, &part, &dropped, &ignored);

        const struct sb_route *route = publish->reservation.parts[part].route;
        if (!publish->rule_run ||
            (!dropped && sb_route_tier(route, event.priority) == SB_TRANSIENT))
            publish->own_tiers |= 1U << SB_TRANSIENT;
    }
}

static enum sb_status encode_missing(struct sb_publish *publish, struct sb_error *err)
{
    struct sb_keyed_publish *keyed = &publish->keyed;

    /* All of a source's batches have one key, so a part of a digest is too little to go by. */
    if (!keyed->head.source)
        keyed->head.digest =
            sb_digest_recall(&publish->reservation, keyed->key_lock, publish->shape,
                             publish->unmasked_digest, keyed->head.digest);
    SB_TRY(sb_keyed_publish_find_stored(keyed, publish->count, err));
    if (keyed->complete) {
        recall_tiers(publish);
        return SB_OK;
    }
    SB_TRY(encode(publish, err));

    enum sb_tier_kind repeats_tier = sb_rule_run_repeats_tier(publish->rule_run);
    keyed->has_repeats = repeats_tier != SB_TRANSIENT;
    if (keyed->has_repeats)
        SB_TRY(sb_keyed_publish_check_tier(keyed, repeats_tier, err));
    return sb_keyed_publish_add_receipts(keyed, &publish->reservation, publish->base_id, err);
}

/* With an idempotency key, this runs once no other publish holds the key. */
static void store(void *arg)
{
    struct sb_publish *publish = arg;
    struct sb_waiter *waiter = &publish->reservation.waiter;
    enum sb_status status = publish->keyed.key_lock ? encode_missing(publish, &waiter->error)
                                                    : encode(publish, &waiter->error);

    if (status == SB_OK && publish->reservation.bytes)
        sb_reservation_submit(&publish->reservation);
    else
        sb_waiter_release(waiter);
}

/* Runs at the start, and again after each answer from the resolver. */
static void advance(void *arg)
{
    struct sb_publish *publish = arg;
    struct sb_waiter *waiter = &publish->reservation.waiter;

    while (waiter->error.status == SB_OK && publish->routed < publish->count) {
        struct staged_event *staged = &publish->events[publish->routed];
        struct sb_bytes name = sb_path_topic(publish->text.data + staged->at);

        if (route_event(publish, staged, name, &waiter->error) != SB_NOT_FOUND) {
            publish->routed++;
        } else if (sb_text_equals(name, publish->missing)) {
            sb_error_set(&waiter->error, SB_UNAVAILABLE, "topic \"%s\" is being made or deleted",
                         publish->missing);
        } else {
            sb_text_copy(publish->missing, sizeof publish->missing, name);
            publish->resolver.resolve(publish->resolver.arg, publish->missing,
                                      publish->publisher.principal, &waiter->error,
                                      (struct sb_done){publish->done.loop, advance, publish});
            return;
        }
    }
    if (waiter->error.status == SB_OK &&
        !sb_targets_find(&publish->targets, &publish->reservation, publish->resolver,
                         publish->publisher.principal,
                         (struct sb_done){publish->done.loop, advance, publish}))
        return;
    if (waiter->error.status != SB_OK) {
        sb_waiter_release(waiter);
    } else if (publish->publisher.idempotency_key) {
        struct sb_bus *bus = publish->reservation.bus;

        sb_publish_derive_ids_from_key(publish);
        publish->keyed.key_lock =
            sb_key_lock_acquire(bus->idempotency_index, bus->loop, publish->keyed.head.key,
                                (struct sb_done){publish->done.loop, store, publish});
    } else {
        sb_publish_make_random_ids(publish);
        store(publish);
    }
}

static bool is_newly_stored(const struct sb_publish *publish)
{
    return publish->reservation.waiter.error.status == SB_OK && !publish->keyed.complete;
}

static void finish(void *arg)
{
    struct sb_publish *publish = arg;
    const struct sb_reservation *reservation = &publish->reservation;

    sb_rule_run_end(publish->rule_run, is_newly_stored(publish));
    sb_reservation_end(reservation);
    if (publish->charged &&
        (reservation->waiter.error.status >= SB_FULL || publish->keyed.complete))
        sb_rate_limiter_refund(reservation->bus->rate_limiter, publish->publisher.principal->id,
                               publish->count);
    sb_keyed_publish_end(&publish->keyed);
    publish->done.run(publish->done.arg);
}

static void on_written(void *arg)
{
    struct sb_publish *publish = arg;
    struct sb_reservation *reservation = &publish->reservation;
    const struct sb_keyed_publish *keyed = &publish->keyed;

    if (!is_newly_stored(publish) || sb_rule_run_repeats_tier(publish->rule_run) == SB_TRANSIENT) {
        finish(publish);
        return;
    }
    reservation->has_many_appends = reservation->bytes > 0;
    sb_rule_run_save_repeats(publish->rule_run,
                             keyed->key_lock ? sb_keyed_publish_closing_job(keyed, reservation->bus)
                                             : NULL,
                             (struct sb_done){publish->done.loop, finish, publish});
}

enum sb_status sb_bus_check_leader_lease(struct sb_bus *bus, struct sb_error *err)
{
    if (!bus->setup.leader_lease ||
        (sb_steady_time() < *bus->setup.leader_lease &&
         sb_tier_writer_check(bus->tier_writers[SB_PERSISTENT], err) == SB_OK))
        return SB_OK;
    return sb_fail(err, SB_UNAVAILABLE,
                   "the database is away, so another process may have taken this one's place");
}

/* The limits are checked here, and not as events are added, so that every input reports them as it
 * reports any other refusal. */
static enum sb_status check_limits(struct sb_publish *publish, struct sb_error *err)
{
    const struct sb_entity *principal = publish->publisher.principal;
    uint64_t rate = sb_limit(SB_LIMIT_PUBLISH_RATE);

    if (publish->largest_payload > sb_limit(SB_LIMIT_EVENT))
        return too_large(publish->largest_payload, err);
    SB_TRY(sb_bus_check_leader_lease(publish->reservation.bus, err));
    SB_TRY(sb_reservation_check_memory(err));
    if (rate == SB_LIMIT_OFF)
        return SB_OK;

    int64_t wait = sb_rate_limiter_charge(publish->reservation.bus->rate_limiter, principal->id,
                                          publish->count, rate, sb_steady_time());
    publish->charged = wait == 0;
    if (publish->charged)
        return SB_OK;
    return sb_fail(err, SB_FULL, "\"%s\" publishes faster than the limit of %s; wait %" PRId64 " s",
                   principal->name, SB_CITE(SB_LIMIT_PUBLISH_RATE), wait / SB_SECOND + 1);
}

void sb_accept(struct sb_bus *bus, struct sb_publish *publish, const struct sb_publisher *publisher,
               struct sb_resolver resolver, struct sb_done done)
{
    publish->publisher = *publisher;
    publish->resolver = resolver;
    publish->done = done;
    publish->own_tiers = 0;
    publish->reservation.bus = bus;
    publish->reservation.priority = SB_HIGH;
    publish->reservation.may_overflow = publisher->pressure != SB_SENDER_WAITS;
    sb_waiter_begin(&publish->reservation.waiter, (struct sb_done){done.loop, on_written, publish});
    if (!publisher->is_node)
        check_limits(publish, &publish->reservation.waiter.error);
    advance(publish);
}

unsigned sb_publish_tiers(const struct sb_publish *publish)
{
    return publish->own_tiers;
}

bool sb_publish_lacked_space(const struct sb_publish *publish)
{
    return publish->reservation.lacked_space;
}

enum sb_status sb_publish_result(const struct sb_publish *publish, enum sb_tier_kind *tier,
                                 struct sb_error *err)
{
    const struct sb_error *result = &publish->reservation.waiter.error;

    *tier = publish->count ? SB_TRANSIENT : SB_PERSISTENT; /* If no event was stored. */
    for (int own = SB_PERSISTENT; own >= SB_TRANSIENT; own--)
        if (publish->own_tiers & 1U << own)
            *tier = (enum sb_tier_kind)own;
    if (result->status == SB_OK)
        return SB_OK;
    *err = *result;

    /* A tier that has closed meanwhile has stored nothing, but the other appends may have. */
    if (err->status == SB_UNAVAILABLE && publish->reservation.has_many_appends)
        err->status = SB_IO;
    return err->status;
}
