#include "bus/route/fairness.h"

#include <stdlib.h>

#include "base/alloc.h"

struct sender {
    uint64_t link;
    uint64_t stored; /* Recent bytes. All are halved when one reaches half of the limit. */
    int64_t seen_at;
};

struct sb_ceilings sb_disk_ceilings(uint64_t disk_limit, uint64_t others)
{
    uint64_t tenth = disk_limit / 10;
    uint64_t left = disk_limit - SB_MIN(others, disk_limit);
    uint64_t left_for_routine = left - SB_MIN(tenth, left);
    uint64_t routine = left_for_routine - SB_MIN(tenth, left_for_routine / 2);

    return (struct sb_ceilings){routine, routine + (left - routine) / 4};
}

uint64_t sb_ceiling_for(struct sb_ceilings ceilings, enum sb_priority priority, uint64_t headroom)
{
    if (priority == SB_HIGH)
        return ceilings.urgent - SB_MIN(headroom / 4, (ceilings.urgent - ceilings.routine) / 2);
    return ceilings.routine - SB_MIN(headroom, ceilings.routine / 2);
}

void sb_senders_free(struct sb_senders *senders)
{
    SB_MAP_EACH (entry, &senders->by_link)
        free(sb_map_value(entry));
    sb_map_free(&senders->by_link);
    senders->headroom = 0;
    senders->limit = senders->largest_refused = senders->heaviest = 0;
    senders->refused_at = 0;
}

/* An eighth is two of the units by which space comes free. It must also span several batches, or
 * a sender of large ones would have to fall far behind before one fits. A lone sender leaves none.
 */
static void set_headroom(struct sb_senders *senders)
{
    senders->headroom = senders->by_link.entries.count > 1
                            ? SB_MAX(senders->limit / 8, 4 * senders->largest_refused)
                            : 0;
}

static struct sender *see(struct sb_senders *senders, uint64_t link, int64_t now)
{
    struct sender *sender = sb_map_get(&senders->by_link, &link, sizeof link);

    if (!sender) {
        sender = SB_NEW(struct sender);
        sender->link = link;
        sb_map_put(&senders->by_link, &link, sizeof link, sender);
    }
    sender->seen_at = now;
    set_headroom(senders);
    return sender;
}

void sb_senders_note_refused(struct sb_senders *senders, uint64_t link, uint64_t bytes,
                             uint64_t limit, int64_t now)
{
    senders->limit = limit;
    senders->largest_refused = SB_MAX(senders->largest_refused, bytes);
    senders->refused_at = now;
    see(senders, link, now);
}

void sb_senders_note_stored(struct sb_senders *senders, uint64_t link, uint64_t bytes, int64_t now)
{
    if (senders->by_link.entries.count == 0)
        return;

    struct sender *sender = see(senders, link, now);
    sender->stored += bytes;
    senders->heaviest = SB_MAX(senders->heaviest, sender->stored);
    if (senders->heaviest < senders->limit / 2)
        return;
    senders->heaviest /= 2;
    SB_MAP_EACH (entry, &senders->by_link)
        ((struct sender *)sb_map_value(entry))->stored /= 2;
}

void sb_senders_expire(struct sb_senders *senders, int64_t now)
{
    if (now - senders->refused_at > SB_CONTENTION_TIME) {
        sb_senders_free(senders);
        return;
    }
    senders->heaviest = 0;
    SB_MAP_EACH (entry, &senders->by_link) {
        const struct sender *sender = sb_map_value(entry);

        if (now - sender->seen_at > SB_CONTENTION_TIME)
            free(sb_map_remove(&senders->by_link, &sender->link, sizeof sender->link));
        else
            senders->heaviest = SB_MAX(senders->heaviest, sender->stored);
    }
    set_headroom(senders);
}

uint64_t sb_senders_headroom(const struct sb_senders *senders, uint64_t link)
{
    const struct sender *sender = sb_map_get(&senders->by_link, &link, sizeof link);

    if (!sender || sender->stored == 0)
        return 0;
    return (uint64_t)((double)senders->headroom * (double)sender->stored /
                      (double)senders->heaviest);
}
