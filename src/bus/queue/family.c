#include "bus/queue/family.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/queue/reader.h"

struct sb_families *sb_families_new(void)
{
    return SB_NEW(struct sb_families);
}

void sb_families_free(struct sb_families *families)
{
    sb_map_free(&families->by_id);
    free(families);
}

void sb_family_join(struct sb_consumer *consumer)
{
    uint64_t id = consumer->entity->subscription.family;
    struct sb_family *family = sb_map_get(&consumer->bus->families->by_id, &id, sizeof id);

    if (!family) {
        family = SB_NEW(struct sb_family);
        family->id = id;
        sb_map_put(&consumer->bus->families->by_id, &id, sizeof id, family);
    }
    consumer->family = family;
    sb_list_append(&family->members, &consumer->in_family);
}

/* The family outlives its last member for a moment, since a successor may come later in the same
 * update. */
void sb_family_leave(struct sb_consumer *consumer)
{
    sb_counters_add(&consumer->family->retired, &consumer->counters);
    sb_list_remove(&consumer->in_family);
    consumer->family = NULL;
}

void sb_families_collect(struct sb_bus *bus, void (*forget)(struct sb_family *family))
{
    SB_MAP_EACH (entry, &bus->families->by_id) {
        struct sb_family *family = sb_map_value(entry);

        if (family->members.count)
            continue;
        sb_map_remove(&bus->families->by_id, &family->id, sizeof family->id);
        forget(family);
        free(family->health);
        free(family);
    }
}

static bool is_newer(const struct sb_consumer *a, const struct sb_consumer *b)
{
    const struct sb_subscription *left = &a->entity->subscription,
                                 *right = &b->entity->subscription;

    return !left->until != !right->until ? !left->until : left->since > right->since;
}

struct sb_consumer *sb_family_head(const struct sb_family *family)
{
    struct sb_consumer *head = NULL;

    SB_LIST_EACH (link, &family->members) {
        struct sb_consumer *member = sb_family_member(link);

        if ((!head || is_newer(member, head)) &&
            (member->kind == SB_CONSUMER_LINK || sb_consumer_delivers_here(member)))
            head = member;
    }
    return head;
}

bool sb_family_includes(const struct sb_consumer *consumer, const struct sb_consumer *member)
{
    return member == consumer || !consumer->entity->subscription.until ||
           sb_family_head(consumer->family) == consumer;
}

uint64_t sb_family_backlog(const struct sb_reader *reader)
{
    const struct sb_channel *channel = reader->channel;
    bool has_bound = reader->consumer->entity->subscription.until && !channel->key.dead_for &&
                     reader->kind == SB_READER_MAIN;
    uint64_t end = has_bound ? SB_MIN(reader->end, channel->predecessor_end) : reader->end;

    return end - SB_MIN(reader->cursor, end);
}

void sb_family_note_drop(struct sb_family *family, const char *why)
{
    family->drop_cause = why;
}
