#include "routing/tree/fleet.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "routing/tree/topology.h"

/* It has no padding, and the rest of the name is zeroed. */
struct key {
    uint64_t child; /* That leads to the node; or 0 for this node. */
    char name[SB_NAME_MAX + 1];
};

struct record {
    struct key key;
    struct sb_node_health latest;
    struct sb_node_health reported; /* As it was when it last became due. */
    int64_t reported_at;
    bool is_unconfirmed;
    uint64_t poll; /* That last carried it; or 0 if it has changed since. */
};

struct sb_fleet {
    struct sb_table *table;
    const char *name;
    bool is_root;
    struct sb_map records;
};

struct sb_fleet *sb_fleet_new(struct sb_table *table, const char *name, bool is_root)
{
    struct sb_fleet *fleet = SB_NEW(struct sb_fleet);

    *fleet = (struct sb_fleet){.table = table, .name = name, .is_root = is_root};
    return fleet;
}

static void remove_record(struct sb_fleet *fleet, struct record *record)
{
    sb_map_remove(&fleet->records, &record->key, sizeof record->key);
    sb_node_health_free(&record->latest);
    sb_node_health_free(&record->reported);
    free(record);
}

void sb_fleet_free(struct sb_fleet *fleet)
{
    SB_MAP_EACH (entry, &fleet->records)
        remove_record(fleet, sb_map_value(entry));
    sb_map_free(&fleet->records);
    free(fleet);
}

static struct key key_of(uint64_t child, const char *name)
{
    struct key key = {.child = child};

    sb_text_copy(key.name, sizeof key.name, sb_bytes_of(name));
    return key;
}

static struct record *store(struct sb_fleet *fleet, uint64_t child,
                            const struct sb_node_health *health)
{
    struct key key = key_of(child, health->name);
    struct record *record = sb_map_get(&fleet->records, &key, sizeof key);

    if (!record) {
        record = SB_NEW(struct record);
        record->key = key;
        sb_map_put(&fleet->records, &key, sizeof key, record);
    }
    sb_node_health_merge(&record->latest, health);
    return record;
}

static void make_due(struct record *record)
{
    record->is_unconfirmed = true;
    record->poll = 0;
}

void sb_fleet_observe(struct sb_fleet *fleet, uint64_t child, const struct sb_node_health *health,
                      int64_t now)
{
    static const int64_t gaps[] = {[SB_CHANGED_LITTLE] = INT64_MAX,
                                   [SB_CHANGED_WORDING] = SB_WORDING_GAP,
                                   [SB_CHANGED_FIGURES] = SB_FIGURES_GAP,
                                   [SB_CHANGED_STATE] = 0};
    struct record *record = store(fleet, child, health);

    if (fleet->is_root || now - record->reported_at <
                              gaps[sb_node_health_compare(&record->reported, &record->latest)])
        return;
    sb_node_health_merge(&record->reported, &record->latest);
    record->reported_at = now;
    make_due(record);
}

void sb_fleet_receive(struct sb_fleet *fleet, const struct sb_entity *child,
                      const struct sb_node_health *health)
{
    struct sb_node_health believed = *health;

    if (!sb_topology_within(fleet->table, child->name, health->name))
        return;
    if (strcmp(health->name, child->name) == 0)
        believed.link.is_known = false;

    struct record *record = store(fleet, child->id, &believed);
    sb_node_health_merge(&record->reported, &believed);
    make_due(record);
}

void sb_fleet_prune(struct sb_fleet *fleet)
{
    SB_MAP_EACH (entry, &fleet->records) {
        struct record *record = sb_map_value(entry);

        if (!record->key.child)
            continue;

        const struct sb_entity *child = sb_table_get(fleet->table, record->key.child);
        if (!child || child->deleted ||
            !sb_topology_within(fleet->table, child->name, record->key.name))
            remove_record(fleet, record);
        sb_entity_unref(child);
    }
}

const struct sb_node_health *sb_fleet_find(const struct sb_fleet *fleet, const char *name)
{
    const struct sb_entity *child =
        sb_topology_toward(fleet->table, fleet->is_root ? "" : fleet->name, name);
    struct key key = key_of(child ? child->id : 0, name);
    const struct record *record = sb_map_get(&fleet->records, &key, sizeof key);

    sb_entity_unref(child);
    return record ? &record->latest : NULL;
}

/* One whose node is attached elsewhere waits, since word of the attachment may still be coming. */
static bool is_due(const struct sb_fleet *fleet, const struct record *record)
{
    return record->is_unconfirmed && sb_fleet_find(fleet, record->key.name) == &record->latest;
}

bool sb_fleet_has_unconfirmed(const struct sb_fleet *fleet)
{
    SB_MAP_EACH (entry, &fleet->records)
        if (is_due(fleet, sb_map_value(entry)))
            return true;
    return false;
}

size_t sb_fleet_fill_poll(struct sb_fleet *fleet, uint64_t poll,
                          const struct sb_node_health *out[SB_POLL_SUMMARIES_MAX])
{
    size_t count = 0;

    SB_MAP_EACH (entry, &fleet->records) {
        struct record *record = sb_map_value(entry);

        if (count < SB_POLL_SUMMARIES_MAX && is_due(fleet, record)) {
            record->poll = poll;
            out[count++] = &record->latest;
        }
    }
    return count;
}

void sb_fleet_confirm(struct sb_fleet *fleet, uint64_t poll)
{
    SB_MAP_EACH (entry, &fleet->records) {
        struct record *record = sb_map_value(entry);

        if (record->poll == poll)
            record->is_unconfirmed = false;
    }
}

void sb_fleet_resend(struct sb_fleet *fleet)
{
    SB_MAP_EACH (entry, &fleet->records)
        make_due(sb_map_value(entry));
}
