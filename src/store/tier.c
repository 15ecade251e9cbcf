#include "store/tier.h"

#include <stdlib.h>

void sb_inventory_free(struct sb_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        free(inventory->logs[i].cursors);
        free(inventory->logs[i].marks.items);
    }
    free(inventory->logs);
    sb_receipts_free(&inventory->receipts);
    *inventory = (struct sb_inventory){0};
}

enum sb_status sb_tier_find(struct sb_tier *tier, const struct sb_log_key *key, int64_t time,
                            uint64_t *first, struct sb_error *err)
{
    struct sb_read read = {.key = *key, .window = {SB_BATCH_MAX, SB_POST_MAX}};
    struct sb_event event;

    SB_TRY(tier->ops->seek(tier, key, time, &read.from, err));
    for (bool more = true; more; read.from = *first) {
        struct sb_run_walk walk = {.run = &read.run};

        SB_TRY(tier->ops->read(tier, &read, err));
        for (*first = read.run.first; sb_run_next(&walk, &event) && event.time < time;)
            ++*first;
        more = read.run.count && *first == read.run.first + read.run.count;
        sb_run_clear(&read.run);
    }
    return SB_OK;
}
