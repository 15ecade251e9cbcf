#include "routing/tree/misses.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct label {
    char text[SB_NAME_MAX + 24];
    size_t len;
};

struct refusal {
    struct label label;
    int64_t until;
    struct sb_error error;
};

static struct label label_of(const struct sb_key *key)
{
    struct label label;

    snprintf(label.text, sizeof label.text, "%d %" PRIx64 " %s", key->kind, key->id, key->name);
    label.len = strlen(label.text);
    return label;
}

void sb_misses_forget(struct sb_misses *misses)
{
    SB_MAP_EACH (entry, &misses->refusals)
        free(sb_map_value(entry));
    sb_map_free(&misses->refusals);
}

void sb_misses_free(struct sb_misses *misses)
{
    sb_misses_forget(misses);
    SB_MAP_EACH (entry, &misses->lookups)
        free(sb_map_value(entry));
    sb_map_free(&misses->lookups);
}

/* They all last equally long, so the oldest is the first in the map. */
static void expire(struct sb_misses *misses, int64_t now)
{
    SB_MAP_EACH (entry, &misses->refusals) {
        const struct refusal *oldest = sb_map_value(entry);

        if (oldest->until > now && misses->refusals.entries.count <= SB_REFUSALS_MAX)
            break;
        free(sb_map_remove(&misses->refusals, oldest->label.text, oldest->label.len));
    }
}

enum sb_miss sb_misses_ask(struct sb_misses *misses, const struct sb_key *key,
                           struct sb_list_node *waiter, int64_t now, struct sb_error *err)
{
    struct label label = label_of(key);
    struct sb_list *waiters = sb_map_get(&misses->lookups, label.text, label.len);

    if (waiters) {
        sb_list_append(waiters, waiter);
        return SB_MISS_SHARED;
    }
    expire(misses, now);

    const struct refusal *refusal = sb_map_get(&misses->refusals, label.text, label.len);
    if (refusal) {
        *err = refusal->error;
        return SB_MISS_REFUSED;
    }
    if (misses->lookups.entries.count == SB_LOOKUPS_MAX) {
        sb_error_set(err, SB_UNAVAILABLE, "%d lookups are already waiting for the parent",
                     SB_LOOKUPS_MAX);
        return SB_MISS_REFUSED;
    }
    waiters = SB_NEW(struct sb_list);
    sb_map_put(&misses->lookups, label.text, label.len, waiters);
    sb_list_append(waiters, waiter);
    return SB_MISS_SEND;
}

void sb_misses_finish(struct sb_misses *misses, const struct sb_key *key,
                      const struct sb_error *result, int64_t now, struct sb_list *waiters)
{
    struct label label = label_of(key);
    struct sb_list *waiting = sb_map_remove(&misses->lookups, label.text, label.len);

    if (!waiting)
        return;
    while (waiting->count)
        sb_list_append(waiters, waiting->first);
    free(waiting);
    if (result->status != SB_NOT_FOUND && result->status != SB_FORBIDDEN)
        return;

    struct refusal *refusal = SB_NEW(struct refusal);
    *refusal = (struct refusal){label, now + SB_REFUSAL_TIME, *result};
    free(sb_map_put(&misses->refusals, label.text, label.len, refusal));
    expire(misses, now);
}
