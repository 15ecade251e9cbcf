#include "bus/admit/accept.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "bus/admit/fence.h"
#include "bus/admit/rate_limiter.h"
#include "bus/context.h"
#include "bus/dedupe/idempotency_index.h"
#include "bus/dedupe/keyed_publish.h"
#include "bus/space/reservation.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"
#include "routing/transform/rules.h"

/* An event as it was handed in: its path with a NUL, attributes and payload lie in a row. */
struct draft {
    size_t at, path_len, attributes_len, payload_len;
    enum sb_payload_type type;
    unsigned line;
    size_t share; /* Which of the reservation's shares is for its topic. */
};

struct sb_publish {
    struct sb_buf text;
    struct draft *drafts;
    size_t count, largest_payload;
    unsigned line;

    struct sb_publisher publisher;
    struct sb_resolver resolver;
    struct sb_done done;
    size_t routed;                /* The drafts before this one have their share. */
    struct sb_map shares_by_name; /* To the index, for all but the first. */
    char missing[SB_PATH_MAX + 1];
    bool charged; /* To its publisher's rate. */
    enum sb_tier_kind weakest;
    unsigned char base_id[SB_ID_SIZE]; /* The ids share it, and differ by their index. */
    struct sb_keyed_publish attempt;   /* Zeroed without an idempotency key. */
    struct sb_reservation reservation;
};

struct sb_publish *sb_publish_new(void)
{
    return SB_NEW(struct sb_publish);
}

void sb_publish_free(struct sb_publish *publish)
{
    if (!publish)
        return;
    sb_reservation_free(&publish->reservation);
    sb_map_free(&publish->shares_by_name);
    sb_buf_free(&publish->text);
    free(publish->drafts);
    free(publish);
}

static enum sb_status too_much(struct sb_error *err)
{
    return sb_fail(err, SB_TOO_LARGE, "these events would take more than %d MiB to store",
                   (int)(SB_REQUEST_STORED_MAX / SB_MIB));
}

static enum sb_status too_large(size_t payload_len, struct sb_error *err)
{
    return sb_fail(err, SB_TOO_LARGE, "an event of %zu bytes is larger than the limit of %s",
                   payload_len, SB_CITE(SB_LIMIT_EVENT));
}

enum sb_status sb_publish_add(struct sb_publish *publish, const struct sb_event *event,
                              struct sb_error *err)
{
    if (event->payload.len > SB_PAYLOAD_MAX)
        return too_large(event->payload.len, err);
    if (event->attributes.len > SB_ATTRIBUTES_MAX)
        return sb_fail(err, SB_TOO_LARGE,
                       "an event's attributes are larger than the limit of %d KiB",
                       (int)(SB_ATTRIBUTES_MAX / SB_KIB));
    if (publish->count == SB_REQUEST_EVENTS_MAX)
        return sb_fail(err, SB_TOO_LARGE, "a request may hold at most %d events",
                       SB_REQUEST_EVENTS_MAX);
    if (publish->text.len > SB_REQUEST_STORED_MAX)
        return too_much(err);

    struct draft draft = {.at = publish->text.len,
                          .path_len = strlen(event->path) + 1,
                          .attributes_len = event->attributes.len,
                          .payload_len = event->payload.len,
                          .type = event->type,
                          .line = SB_MAX(publish->line, 1)};
    SB_ASSERT(draft.path_len <= SB_PATH_MAX + 1);
    sb_buf_add(&publish->text, event->path, draft.path_len);
    sb_buf_add(&publish->text, event->attributes.data, event->attributes.len);
    sb_buf_add(&publish->text, event->payload.data, event->payload.len);
    publish->largest_payload = SB_MAX(publish->largest_payload, event->payload.len);
    SB_PUSH(publish->drafts, publish->count, draft);
    return SB_OK;
}

void sb_publish_expect(struct sb_publish *publish, size_t bytes)
{
    sb_buf_space(&publish->text, bytes + bytes / 8); /* For the paths. */
}

void sb_publish_at_line(struct sb_publish *publish, unsigned line)
{
    publish->line = line;
}

size_t sb_publish_count(const struct sb_publish *publish)
{
    return publish->count;
}

struct sb_event sb_publish_event(const struct sb_publish *publish, size_t index)
{
    const struct draft *draft = &publish->drafts[index];
    const char *path = publish->text.data + draft->at, *attributes = path + draft->path_len;

    return (struct sb_event){.path = path,
                             .type = draft->type,
                             .attributes = {attributes, draft->attributes_len},
                             .payload = {attributes + draft->attributes_len, draft->payload_len}};
}

static void set_base_id(struct sb_publish *publish, const unsigned char *bits)
{
    unsigned char *base = publish->base_id;

    memcpy(base, bits, SB_ID_SIZE);
    base[6] = (base[6] & 0x0f) | 0x80; /* A UUID of version 8, "custom". */
    base[8] = (base[8] & 0x3f) | 0x80;
}

static void draw_base_id(struct sb_publish *publish)
{
    static _Thread_local unsigned char pool[64 * SB_ID_SIZE];
    static _Thread_local size_t left;

    if (left == 0) { /* Drawing 16 bytes costs nearly as much as drawing many. */
        sb_system_random.fill(&sb_system_random, pool, sizeof pool);
        left = sizeof pool;
    }
    left -= SB_ID_SIZE;
    set_base_id(publish, pool + left);
}

/* The digest is of the events and not of the request, which a retry may compress or sign anew.
 * The ids derive from it too, so that other events under a forgotten key get ids of their own. */
static void derive_from_key(struct sb_publish *publish)
{
    struct sb_receipt_head *head = &publish->attempt.head;
    struct sb_buf seed = {0};
    unsigned char hash[SB_HASH_SIZE];

    sb_put64(sb_buf_zeros(&seed, sizeof(uint64_t)), publish->publisher.principal->id);
    sb_buf_puts(&seed, publish->publisher.idempotency_key);
    sb_sha256(seed.data, seed.len, hash);
    memcpy(head->key, hash, SB_KEY_SIZE);

    sb_sha256(publish->text.data, publish->text.len, hash);
    sb_buf_add(&seed, hash, sizeof hash);
    sb_buf_putc(&seed, (char)publish->publisher.priority);
    for (const struct draft *draft = publish->drafts; draft < publish->drafts + publish->count;
         draft++) {
        sb_put32(sb_buf_zeros(&seed, sizeof(uint32_t)), (uint32_t)draft->attributes_len);
        sb_put32(sb_buf_zeros(&seed, sizeof(uint32_t)), (uint32_t)draft->payload_len);
        sb_buf_putc(&seed, (char)draft->type);
    }
    sb_sha256(seed.data, seed.len, hash);
    sb_buf_free(&seed);
    set_base_id(publish, hash);
    head->digest = sb_get64((const char *)hash + SB_ID_SIZE);
}

static void make_id(const unsigned char base[SB_ID_SIZE], uint32_t index,
                    unsigned char id[SB_ID_SIZE])
{
    uint32_t end = htobe32(sb_id_serial(base) + index);

    memcpy(id, base, SB_ID_SIZE);
    memcpy(id + SB_ID_SIZE - sizeof end, &end, sizeof end);
}

static enum sb_status check_schema(const struct sb_publish *publish, const struct draft *draft,
                                   const struct sb_event *event, struct sb_error *err)
{
    const struct sb_entity *topic = publish->reservation.shares[draft->share].route->topic;

    if (event->type != SB_XML)
        return sb_fail(err, SB_INVALID,
                       "topic \"%s\" has a schema, so it takes only XML, and not %s", topic->name,
                       sb_payload_type_names[event->type]);
    if (sb_xsd_check(topic->topic.xsd, event->payload, draft->line, err) == SB_OK)
        return SB_OK;
    if (publish->count == 1)
        return sb_error_wrap(err, "the event fails the schema of topic \"%s\"", topic->name);
    return sb_error_wrap(err, "message %zu fails the schema of topic \"%s\"",
                         (size_t)(draft - publish->drafts) + 1, topic->name);
}

/* Sets the event's priority, own tier, copies and stamp. Chooses the tiers that still lack it. */
static struct sb_choice place(const struct sb_route *route, enum sb_priority asked,
                              struct sb_publish_trace trace, struct sb_event *event)
{
    event->priority = asked;

    struct sb_facts facts = sb_event_facts(event);
    struct sb_rule_result rule_result = sb_rules_apply(&route->topic->topic.rules, asked, &facts);

    event->priority = trace.tiers ? trace.priority : rule_result.priority;
    event->tier = trace.tiers ? trace.own : sb_route_tier(route, event->priority);
    event->stamp = route->stamp;
    facts.priority = sb_priority_names[event->priority];

    struct sb_choice choice = sb_route_choose(route, event, &facts);
    choice.tiers |= sb_tiers_used(rule_result.keep, route->fails_over);
    event->copies = (choice.tiers | trace.tiers) & ~(1U << event->tier);
    choice.tiers &= ~(unsigned)trace.tiers;
    sb_facts_free(&facts);
    return choice;
}

static void keep_in_memory(struct sb_event *event, struct sb_choice *choice)
{
    event->tier = SB_TRANSIENT;
    event->copies = 0;
    choice->tiers = 1U << SB_TRANSIENT;
}

/* Turns the drafts into records, in each tier that must hold them. */
static enum sb_status encode(struct sb_publish *publish, struct sb_error *err)
{
    struct sb_reservation *reservation = &publish->reservation;
    struct sb_event event = {.time = sb_wall_time(),
                             .publisher = publish->publisher.principal->name,
                             .sender = publish->publisher.sender,
                             .origin = reservation->bus->setup.node,
                             .path = ""};
    struct sb_choice choice = {0};
    const struct sb_publish_trace *traces = publish->attempt.traces;

    reservation->expected = publish->text.len + publish->count * sb_event_size(&event);
    for (size_t i = 0; i < publish->count; i++) {
        const struct draft *draft = &publish->drafts[i];
        struct sb_share *share = &reservation->shares[draft->share];
        const struct sb_topic *topic = &share->route->topic->topic;
        const char *path = publish->text.data + draft->at;
        struct sb_publish_trace trace = traces ? traces[i] : (struct sb_publish_trace){0};
        bool like_last =
            !traces && !topic->rules.count && !share->route->sifts && strcmp(path, event.path) == 0;

        make_id(publish->base_id, (uint32_t)i, event.id);
        event.path = path;
        event.type = draft->type;
        event.attributes = (struct sb_bytes){path + draft->path_len, draft->attributes_len};
        event.payload =
            (struct sb_bytes){event.attributes.data + draft->attributes_len, draft->payload_len};
        if (topic->xsd && !trace.tiers)
            SB_TRY(check_schema(publish, draft, &event, err));
        if (!like_last)
            choice = place(share->route, publish->publisher.priority, trace, &event);
        if (publish->publisher.pressure == SB_SENDER_OVERFLOWS)
            keep_in_memory(&event, &choice);
        publish->weakest = SB_MIN(publish->weakest, event.tier);
        if (!choice.tiers)
            continue;
        for (int tier = 0; tier < SB_TIERS; tier++)
            if (choice.tiers & 1U << tier)
                sb_reservation_add(reservation, share, tier, &event);

        share->events++;
        share->unmatched += !choice.matched;
        reservation->priority = SB_MIN(reservation->priority, event.priority);
        if (reservation->bytes > SB_TIERS * SB_REQUEST_STORED_MAX)
            return too_much(err);
    }
    sb_buf_free(&publish->text);
    return SB_OK;
}

/* Finds the draft's topic among the shares, or adds it. SB_NOT_FOUND leaves err untouched. */
static enum sb_status route_draft(struct sb_publish *publish, struct draft *draft,
                                  struct sb_bytes name, struct sb_error *err)
{
    struct sb_reservation *reservation = &publish->reservation;

    if (reservation->share_count && sb_text_equals(name, reservation->shares[0].route->topic->name))
        return SB_OK;
    draft->share = (uintptr_t)sb_map_get(&publish->shares_by_name, name.data, name.len);
    if (draft->share)
        return SB_OK;

    const struct sb_route *route = sb_directory_find(&reservation->bus->directory, name);
    if (!route)
        return SB_NOT_FOUND;
    draft->share = reservation->share_count;
    SB_PUSH(reservation->shares, reservation->share_count, (struct sb_share){.route = route});
    route->account->publishing++;
    if (draft->share) /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds an index. */
        sb_map_put(&publish->shares_by_name, name.data, name.len, (void *)draft->share);
    if (sb_is_subchannel(name) && !publish->publisher.is_node)
        return sb_fail(err, SB_FORBIDDEN, "only the node itself publishes on %s",
                       route->topic->name);
    SB_TRY(sb_acl_may_publish(route->topic, publish->publisher.principal,
                              reservation->bus->setup.node, err));
    return publish->publisher.is_node
               ? SB_OK
               : sb_fences_check(reservation->bus->fences, route->topic, err);
}

static enum sb_status encode_missing(struct sb_publish *publish, struct sb_error *err)
{
    struct sb_keyed_publish *attempt = &publish->attempt;

    SB_TRY(sb_keyed_publish_recall(attempt, publish->count, err));
    if (attempt->complete) {
        publish->weakest = attempt->weakest;
        return SB_OK;
    }
    SB_TRY(encode(publish, err));
    return sb_keyed_publish_sign(attempt, &publish->reservation, publish->base_id, err);
}

/* With a key, runs once no other publish has it. */
static void store(void *arg)
{
    struct sb_publish *publish = arg;
    struct sb_waiter *waiter = &publish->reservation.waiter;
    enum sb_status status = publish->attempt.key_lock ? encode_missing(publish, &waiter->error)
                                                      : encode(publish, &waiter->error);

    if (status == SB_OK && publish->reservation.bytes)
        sb_reservation_press(&publish->reservation);
    else
        sb_waiter_release(waiter);
}

/* Runs at the start, and again after each answer from the resolver. */
static void advance(void *arg)
{
    struct sb_publish *publish = arg;
    struct sb_waiter *waiter = &publish->reservation.waiter;

    while (waiter->error.status == SB_OK && publish->routed < publish->count) {
        struct draft *draft = &publish->drafts[publish->routed];
        struct sb_bytes name = sb_path_topic(publish->text.data + draft->at);

        if (route_draft(publish, draft, name, &waiter->error) != SB_NOT_FOUND) {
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
    if (waiter->error.status != SB_OK) {
        sb_waiter_release(waiter);
    } else if (publish->publisher.idempotency_key) {
        struct sb_bus *bus = publish->reservation.bus;

        derive_from_key(publish);
        publish->attempt.key_lock =
            sb_key_lock_ask(bus->idempotency_index, bus->loop, publish->attempt.head.key,
                            (struct sb_done){publish->done.loop, store, publish});
    } else {
        draw_base_id(publish);
        store(publish);
    }
}

static void finish(void *arg)
{
    struct sb_publish *publish = arg;
    const struct sb_reservation *reservation = &publish->reservation;

    for (size_t i = 0; reservation->waiter.error.status == SB_OK && i < reservation->share_count;
         i++) {
        reservation->shares[i].route->account->accepted += reservation->shares[i].events;
        reservation->shares[i].route->account->unmatched += reservation->shares[i].unmatched;
    }
    for (size_t i = 0; i < reservation->share_count; i++)
        reservation->shares[i].route->account->publishing--;
    if (publish->charged &&
        (reservation->waiter.error.status >= SB_FULL || publish->attempt.complete))
        sb_rate_limiter_refund(reservation->bus->rate_limiter, publish->publisher.principal->id,
                               publish->count);
    sb_keyed_publish_end(&publish->attempt);
    publish->done.run(publish->done.arg);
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

/* Here, and not as the events are added, so that every way in meets the settings as it meets any
 * other refusal. */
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
    publish->weakest = SB_PERSISTENT;
    publish->reservation.bus = bus;
    publish->reservation.priority = SB_HIGH;
    publish->reservation.may_overflow = publisher->pressure == SB_SENDER_CANNOT_WAIT;
    sb_waiter_begin(&publish->reservation.waiter, (struct sb_done){done.loop, finish, publish});
    if (!publisher->is_node)
        check_limits(publish, &publish->reservation.waiter.error);
    advance(publish);
}

bool sb_publish_lacked_space(const struct sb_publish *publish)
{
    return publish->reservation.lacked_space;
}

enum sb_status sb_publish_result(const struct sb_publish *publish, enum sb_tier_kind *tier,
                                 struct sb_error *err)
{
    const struct sb_error *result = &publish->reservation.waiter.error;

    *tier = publish->weakest;
    if (result->status == SB_OK)
        return SB_OK;
    *err = *result;

    /* A tier that has closed meanwhile has stored nothing, but the other appends may have. */
    if (err->status == SB_UNAVAILABLE && publish->reservation.in_parts)
        err->status = SB_IO;
    return err->status;
}
