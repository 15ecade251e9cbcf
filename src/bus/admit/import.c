#include "bus/admit/import.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/queue/channel.h"
#include "routing/match/path.h"

struct sb_imports {
    struct sb_list waiting; /* At their barrier, or for a newer route. */
    struct sb_map barriers;
};

struct sb_imports *sb_imports_new(void)
{
    return SB_NEW(struct sb_imports);
}

void sb_imports_free(struct sb_imports *imports)
{
    SB_MAP_EACH (entry, &imports->barriers)
        free(sb_map_value(entry));
    sb_map_free(&imports->barriers);
    free(imports);
}

struct sb_import_barrier {
    struct sb_barrier position;
    bool failed; /* The last batch was not stored, so those that follow it would wait in vain. */
};

static struct sb_import_barrier *barrier_of(struct sb_bus *bus, const struct sb_import *import)
{
    const uint64_t key[] = {import->link, import->topic, import->priority, import->tier,
                            import->same_topic};
    struct sb_import_barrier *barrier = sb_map_get(&bus->imports->barriers, key, sizeof key);

    if (!barrier) {
        barrier = SB_NEW(struct sb_import_barrier);
        sb_map_put(&bus->imports->barriers, key, sizeof key, barrier);
    }
    return barrier;
}

/* The topic's route; or NULL if the sender knows of a subscription that this node lacks, whose
 * events would be missed here. The update of the routing table is on its way in any case. */
static const struct sb_route *fresh_route(const struct sb_bus *bus, const struct sb_import *import)
{
    const struct sb_bus_topic *topic = sb_topic_find(bus, import->topic);
    const struct sb_route *route = topic && topic->entity ? topic->route : NULL;

    if (!route || !import->same_topic || !bus->setup.has_parent)
        return route;
    if (route->stamp.epoch != import->stamp.epoch)
        return import->link == SB_UPLINK ? NULL : route;
    return route->stamp.counter < import->stamp.counter ? NULL : route;
}

/* Adds each event to each tier that needs it and lacks it. */
static enum sb_status fill_reservation(struct sb_import *import, struct sb_buf *scratch,
                                       struct sb_error *err)
{
    struct sb_reservation *reservation = &import->reservation;
    struct sb_reservation_part *part = reservation->parts;
    struct sb_log_key key = {.topic = import->topic, .priority = import->priority};
    struct sb_bytes records = import->records;
    enum sb_tier_kind own = sb_tier_used(import->tier, part->route->fails_over);
    uint64_t taken[SB_TIERS];
    struct sb_event event;

    for (int tier = 0; tier < SB_TIERS; tier++) {
        const struct sb_channel *channel = sb_channel_find(reservation->bus, tier, &key);

        taken[tier] =
            channel ? sb_high_water_marks_next(&channel->marks, import->link, import->end.stream)
                    : 0;
    }
    for (const uint64_t *number = import->numbers; sb_event_decode(&records, &event); number++) {
        event.via = import->link;
        event.tier = own;
        if (event.assignments.len || part->route->assigns)
            sb_route_assign(part->route, &event, scratch);

        struct sb_choice choice = sb_route_choose(part->route, &event, NULL);
        if (import->filtered_by == part->route)
            choice.tiers = (unsigned char)import->tiers_needed.data[number - import->numbers];
        event.copies = choice.tiers & ~(1U << event.tier);
        for (int tier = 0; *number && tier < SB_TIERS; tier++) {
            if (!(choice.tiers & 1U << tier))
                continue;
            if (!reservation->bus->channels->marks_known[tier])
                return sb_fail(err, SB_UNAVAILABLE, "the %s tier is unavailable",
                               sb_tier_names[tier]);
            if (*number >= taken[tier])
                sb_reservation_add(reservation, part, tier, &event);
        }
        if (*number && *number >= taken[own]) {
            part->events++;
            part->unmatched += !choice.matched;
        } else if (*number) {
            import->repeated++;
        }
    }
    return SB_OK;
}

static void finish(struct sb_import *import)
{
    sb_route_unref(import->filtered_by);
    sb_buf_free(&import->tiers_needed);
    sb_done_call(import->done);
}

static void on_stored(void *arg)
{
    struct sb_import *import = arg;
    struct sb_bus *bus = import->reservation.bus;
    const struct sb_reservation_part *part = import->reservation.parts;

    import->result = import->reservation.waiter.error;
    if (import->result.status == SB_OK) {
        import->stored = part->events;
        part->route->account->accepted += part->events;
        part->route->account->unmatched += part->unmatched;
    }
    import->barrier->failed = import->result.status != SB_OK;
    sb_barrier_leave(&import->barrier->position,
                     import->result.status == SB_OK ? import->end : (struct sb_position){0});
    sb_reservation_free(&import->reservation);
    finish(import);
    sb_imports_review(bus);
}

static void store(struct sb_import *import, const struct sb_route *route)
{
    struct sb_reservation *reservation = &import->reservation;
    struct sb_buf scratch = {0};

    reservation->priority = import->priority;
    reservation->expected = import->records.len;
    reservation->mark = (struct sb_high_water_mark){.link = import->link, .position = import->end};
    SB_PUSH(reservation->parts, reservation->part_count,
            (struct sb_reservation_part){.route = sb_route_ref(route)});
    sb_waiter_begin(&reservation->waiter,
                    (struct sb_done){reservation->bus->loop, on_stored, import});
    if (sb_reservation_check_memory(&reservation->waiter.error) == SB_OK &&
        fill_reservation(import, &scratch, &reservation->waiter.error) == SB_OK)
        sb_reservation_submit(reservation);
    else
        sb_waiter_release(&reservation->waiter);
    sb_buf_free(&scratch);
}

/* By any link, since a rebuilt root gives a child a new id. */
bool sb_imports_have_reached(const struct sb_bus_topic *topic, enum sb_tier_kind tier,
                             enum sb_priority priority, struct sb_position position)
{
    SB_TOPIC_EACH_CHANNEL (channel, topic->takeover.adopter ? topic->takeover.adopter : topic) {
        if (channel->tier != tier || channel->key.priority != priority)
            continue;
        for (size_t i = 0; i < channel->marks.count; i++)
            if (channel->marks.items[i].position.stream == position.stream &&
                channel->marks.items[i].position.next >= position.next)
                return true;
    }
    return false;
}

/* To store a batch after a gap would raise the mark, and the missing events could never be sent. */
static bool follows_a_gap(const struct sb_bus *bus, struct sb_import *import,
                          const struct sb_route *route)
{
    struct sb_position follows = import->follows;

    if (!(follows.next & SB_POSITION_ACKNOWLEDGED))
        return false;
    follows.next &= ~SB_POSITION_ACKNOWLEDGED;
    if (!sb_imports_have_reached(sb_topic_find(bus, import->topic),
                                 sb_tier_used(import->tier, route->fails_over), import->priority,
                                 follows))
        return true;
    import->follows = (struct sb_position){0};
    return false;
}

static void refuse(struct sb_import *import, const char *why)
{
    sb_list_remove(&import->waiting);
    sb_error_set(&import->result, SB_UNAVAILABLE, "%s", why);
    finish(import);
}

static void review(struct sb_bus *bus, struct sb_import *import)
{
    const struct sb_route *route = fresh_route(bus, import);

    if (route && follows_a_gap(bus, import, route)) {
        import->barrier->failed = true;
        refuse(import, "it lacks the events that were acknowledged before these, or their tier is "
                       "unavailable");
    } else if (route && sb_barrier_enter(&import->barrier->position, import->follows)) {
        sb_list_remove(&import->waiting);
        store(import, route);
    } else if ((route && import->barrier->failed && !import->barrier->position.occupied) ||
               sb_steady_time() > import->deadline) {
        refuse(import, route ? "an earlier batch has not been stored"
                             : "the receiver's routing table is out of date");
    }
}

void sb_imports_review(struct sb_bus *bus)
{
    SB_LIST_EACH (link, &bus->imports->waiting)
        review(bus, SB_OWNER(link, struct sb_import, waiting));
}

static void arrive(void *arg)
{
    struct sb_import *import = arg;
    struct sb_bus *bus = import->reservation.bus;

    import->barrier = barrier_of(bus, import);
    import->deadline = sb_steady_time() + SB_IMPORT_TIMEOUT_SECONDS * SB_SECOND;
    sb_list_append(&bus->imports->waiting, &import->waiting);
    review(bus, import);
}

/* Filters are too slow for the bus's thread, so they run on the caller's. If the route changes
 * meanwhile, the import only makes spare copies. */
static void apply_filters(struct sb_bus *bus, struct sb_import *import)
{
    struct sb_bytes records = import->records;
    struct sb_event event;

    SB_ASSERT(sb_event_decode(&records, &event));

    const struct sb_route *route = sb_directory_find(&bus->directory, sb_path_topic(event.path));
    if (!route || !route->filters_tiers) {
        sb_route_unref(route);
        return;
    }
    import->filtered_by = route;
    records = import->records;
    for (const uint64_t *number = import->numbers; sb_event_decode(&records, &event); number++) {
        struct sb_facts facts = sb_event_facts(&event);

        event.via = import->link;
        event.tier = sb_tier_used(event.tier, route->fails_over);
        sb_buf_putc(&import->tiers_needed,
                    (char)(*number ? sb_route_choose(route, &event, &facts).tiers : 0));
        sb_facts_free(&facts);
    }
}

void sb_bus_import(struct sb_bus *bus, struct sb_import *import, struct sb_done done)
{
    import->done = done;
    import->reservation.bus = bus;
    apply_filters(bus, import);
    sb_loop_post(bus->loop, &import->reservation.task, arrive, import);
}
