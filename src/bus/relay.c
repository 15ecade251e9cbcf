#include "bus/relay.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/state.h"
#include "routing/path.h"

struct sb_relay_gate {
    struct sb_gate order;
    bool failed; /* The last batch was not stored, so those that follow it would wait in vain. */
};

static struct sb_relay_gate *gate_of(struct sb_bus *bus, const struct sb_relay *relay)
{
    const uint64_t key[] = {relay->link, relay->topic, relay->priority, relay->tier,
                            relay->in_turn};
    struct sb_relay_gate *gate = sb_map_get(&bus->gates, key, sizeof key);

    if (!gate) {
        gate = SB_NEW(struct sb_relay_gate);
        sb_map_put(&bus->gates, key, sizeof key, gate);
    }
    return gate;
}

/* The topic's route, unless the sender knows a subscription that we do not, and whose events we
 * would therefore let pass. The update is on its way in any case. */
static const struct sb_route *fresh_route(const struct sb_bus *bus, const struct sb_relay *relay)
{
    const struct sb_bus_topic *topic = sb_map_get(&bus->topics, &relay->topic, sizeof relay->topic);
    const struct sb_route *route = topic && topic->entity ? topic->route : NULL;

    if (!route || !relay->in_turn || !bus->setup.has_parent)
        return route;
    if (route->stamp.epoch != relay->stamp.epoch)
        return relay->link == SB_UPLINK ? NULL : route;
    return route->stamp.counter < relay->stamp.counter ? NULL : route;
}

/* Adds each event to each tier that needs it and lacks it. */
static enum sb_status fill_claim(struct sb_relay *relay, struct sb_error *err)
{
    struct sb_claim *claim = &relay->claim;
    struct sb_share *share = claim->shares;
    struct sb_log_key key = {.topic = relay->topic, .priority = relay->priority};
    struct sb_bytes records = relay->records;
    enum sb_tier_kind own = sb_tier_used(relay->tier, share->route->fails_over);
    uint64_t taken[SB_TIERS];
    struct sb_event event;

    for (int tier = 0; tier < SB_TIERS; tier++) {
        const struct sb_channel *channel = sb_channel_find(claim->bus, tier, &key);

        taken[tier] = channel ? sb_marks_next(&channel->marks, relay->link, relay->end.stream) : 0;
    }
    for (const uint64_t *number = relay->numbers; sb_event_decode(&records, &event); number++) {
        event.via = relay->link;
        event.tier = own;

        struct sb_choice choice = sb_route_choose(share->route, &event, NULL);
        if (relay->sifted_by == share->route)
            choice.tiers = (unsigned char)relay->sifted.data[number - relay->numbers];
        event.copies = choice.tiers & ~(1U << event.tier);
        for (int tier = 0; *number && tier < SB_TIERS; tier++) {
            if (!(choice.tiers & 1U << tier))
                continue;
            if (!claim->bus->marks_known[tier])
                return sb_fail(err, SB_UNAVAILABLE, "the %s tier is unavailable",
                               sb_tier_names[tier]);
            if (*number >= taken[tier])
                sb_claim_add(claim, share, tier, &event);
        }
        if (*number && *number >= taken[own]) {
            share->events++;
            share->unmatched += !choice.matched;
        } else if (*number) {
            relay->repeated++;
        }
    }
    return SB_OK;
}

static void finish(struct sb_relay *relay)
{
    sb_route_unref(relay->sifted_by);
    sb_buf_free(&relay->sifted);
    sb_done_call(relay->done);
}

static void on_stored(void *arg)
{
    struct sb_relay *relay = arg;
    struct sb_bus *bus = relay->claim.bus;
    const struct sb_share *share = relay->claim.shares;

    relay->result = relay->claim.waiter.error;
    if (relay->result.status == SB_OK) {
        relay->stored = share->events;
        share->route->account->accepted += share->events;
        share->route->account->unmatched += share->unmatched;
    }
    relay->gate->failed = relay->result.status != SB_OK;
    sb_gate_leave(&relay->gate->order,
                  relay->result.status == SB_OK ? relay->end : (struct sb_position){0});
    sb_claim_free(&relay->claim);
    finish(relay);
    sb_relays_review(bus);
}

static void store(struct sb_relay *relay, const struct sb_route *route)
{
    struct sb_claim *claim = &relay->claim;

    claim->priority = relay->priority;
    claim->expected = relay->records.len;
    claim->mark = (struct sb_mark){.link = relay->link, .position = relay->end};
    SB_PUSH(claim->shares, claim->share_count, (struct sb_share){.route = sb_route_ref(route)});
    sb_waiter_begin(&claim->waiter, (struct sb_done){claim->bus->loop, on_stored, relay});
    if (sb_claim_check_memory(&claim->waiter.error) == SB_OK &&
        fill_claim(relay, &claim->waiter.error) == SB_OK)
        sb_claim_press(claim);
    else
        sb_waiter_release(&claim->waiter);
}

static void review(struct sb_bus *bus, struct sb_relay *relay)
{
    const struct sb_route *route = fresh_route(bus, relay);

    if (route && sb_gate_enter(&relay->gate->order, relay->follows)) {
        sb_list_remove(&relay->waiting);
        store(relay, route);
    } else if ((route && relay->gate->failed && !relay->gate->order.occupied) ||
               sb_steady_time() > relay->deadline) {
        sb_list_remove(&relay->waiting);
        sb_error_set(&relay->result, SB_UNAVAILABLE, "%s",
                     route ? "an earlier batch has not been stored"
                           : "the receiver's routing table is out of date");
        finish(relay);
    }
}

void sb_relays_review(struct sb_bus *bus)
{
    SB_LIST_EACH (link, &bus->relays)
        review(bus, SB_OWNER(link, struct sb_relay, waiting));
}

static void arrive(void *arg)
{
    struct sb_relay *relay = arg;
    struct sb_bus *bus = relay->claim.bus;

    relay->gate = gate_of(bus, relay);
    relay->deadline = sb_steady_time() + SB_RELAY_PATIENCE_SECONDS * SB_SECOND;
    sb_list_append(&bus->relays, &relay->waiting);
    review(bus, relay);
}

/* The bus has no time for filters. If the route changes meanwhile, it only makes spare copies. */
static void sift(struct sb_bus *bus, struct sb_relay *relay)
{
    struct sb_bytes records = relay->records;
    struct sb_event event;

    SB_ASSERT(sb_event_decode(&records, &event));

    const struct sb_route *route = sb_directory_find(&bus->directory, sb_path_topic(event.path));
    if (!route || !route->sifts) {
        sb_route_unref(route);
        return;
    }
    relay->sifted_by = route;
    records = relay->records;
    for (const uint64_t *number = relay->numbers; sb_event_decode(&records, &event); number++) {
        struct sb_facts facts = sb_event_facts(&event);

        event.via = relay->link;
        event.tier = sb_tier_used(event.tier, route->fails_over);
        sb_buf_putc(&relay->sifted,
                    (char)(*number ? sb_route_choose(route, &event, &facts).tiers : 0));
        sb_facts_free(&facts);
    }
}

void sb_bus_relay(struct sb_bus *bus, struct sb_relay *relay, struct sb_done done)
{
    relay->done = done;
    relay->claim.bus = bus;
    sift(bus, relay);
    sb_loop_post(bus->loop, &relay->claim.task, arrive, relay);
}

void sb_relays_free(struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->gates)
        free(sb_map_value(entry));
    sb_map_free(&bus->gates);
}
