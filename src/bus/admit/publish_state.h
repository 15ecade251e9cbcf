/* publish_state.h - the state of one publish, for staging.c, event_ids.c and accept.c alone.
 *
 * staging.c collects the events that an input hands in. event_ids.c chooses their ids, and accept.c
 * checks them, applies the rules and stores them.
 */
#ifndef SB_BUS_ADMIT_PUBLISH_STATE_H
#define SB_BUS_ADMIT_PUBLISH_STATE_H

#include "base/clock.h"
#include "base/limit_table.h"
#include "bus/admit/accept.h"
#include "bus/admit/rule_run.h"
#include "bus/context.h"
#include "bus/dedupe/keyed_publish.h"
#include "bus/space/reservation.h"
#include "content/event_fields.h"

/* An event as it was handed in. Its path (with a NUL), attributes, fields and payload follow each
 * other in the publish's `text`. */
struct staged_event {
    size_t at, path_len, attributes_len, fields_len, payload_len;
    int64_t occurred;
    enum sb_payload_type type;
    unsigned line;
    bool is_finished; /* It has been through the rules, which gave it these: */
    unsigned char priority, copies;
    size_t part; /* The index of the reservation's part for its topic. */
};

struct sb_publish {
    struct sb_buf text;
    struct staged_event *events;
    size_t count, largest_payload;
    unsigned line;
    struct sb_buf default_fields;
    struct sb_event_fields merged_fields; /* Those and the latest event's own. */
    int64_t default_occurred;

    struct sb_publisher publisher;
    struct sb_resolver resolver;
    struct sb_done done;
    size_t routed; /* The events before this one have their `part`. */
    char missing[SB_PATH_MAX + 1];
    bool charged;                      /* Its events count against the publisher's rate limit. */
    unsigned own_tiers;                /* As sb_publish_tiers gives them. */
    unsigned char base_id[SB_ID_SIZE]; /* Each event's id is this plus the event's index. */
    struct sb_keyed_publish keyed;     /* Zeroed without an idempotency key. */
    uint64_t shape, unmasked_digest;   /* With one; see digest.h. */
    struct sb_targets targets;
    struct sb_rule_run *rule_run; /* NULL unless one of its topics has rules. */
    struct sb_reservation reservation;
};

/* Each sets `base_id`. With an idempotency key, a retry gets the same ids, and this also sets the
 * digests. */
void sb_publish_make_random_ids(struct sb_publish *publish);
void sb_publish_derive_ids_from_key(struct sb_publish *publish);

static inline enum sb_status too_much(struct sb_error *err)
{
    return sb_fail(err, SB_TOO_LARGE, "these events would take more than %d MiB to store",
                   (int)(SB_REQUEST_STORED_MAX / SB_MIB));
}

static inline enum sb_status too_large(size_t payload_len, struct sb_error *err)
{
    return sb_fail(err, SB_TOO_LARGE, "an event of %zu bytes is larger than the limit of %s",
                   payload_len, SB_CITE(SB_LIMIT_EVENT));
}

/* Sets what was handed in, and leaves the rest of the event as it is. */
static inline void unstage(const struct sb_publish *publish, const struct staged_event *staged,
                           struct sb_event *event)
{
    event->path = publish->text.data + staged->at;
    event->type = staged->type;
    event->occurred = staged->occurred;
    event->attributes = (struct sb_bytes){event->path + staged->path_len, staged->attributes_len};
    event->fields =
        (struct sb_bytes){event->attributes.data + staged->attributes_len, staged->fields_len};
    event->payload =
        (struct sb_bytes){event->fields.data + staged->fields_len, staged->payload_len};
}

static inline struct sb_event blank_event(const struct sb_publish *publish)
{
    return (struct sb_event){.time = sb_wall_time(),
                             .publisher = publish->publisher.principal->name,
                             .sender = publish->publisher.sender,
                             .origin = publish->reservation.bus->setup.node,
                             .path = ""};
}

#endif
