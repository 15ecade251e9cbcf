#include "bus/damage.h"

#include <pthread.h>

#include "base/log.h"
#include "base/map.h"
#include "base/notice.h"
#include "routing/subchannel.h"

/* Past this many, all are forgotten, and may be told again. */
enum { REMEMBERED_MAX = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sb_damage totals[SB_TIERS];
static struct sb_map remembered; /* By their text. */

void sb_damage_note(enum sb_tier_kind tier, const char *text, uint64_t lost)
{
    pthread_mutex_lock(&lock);
    if (remembered.entries.count == REMEMBERED_MAX)
        sb_map_free(&remembered);

    bool is_news = !sb_map_put(&remembered, text, strlen(text), &totals[tier]);
    if (is_news) {
        totals[tier].findings++;
        totals[tier].lost += lost;
    }
    pthread_mutex_unlock(&lock);
    if (!is_news)
        return;

    /* The text names files and hosts, so it is left for the log. */
    sb_log(SB_ERROR, "%s", text);
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss sI}", "kind", "tier", "name", sb_tier_names[tier], "state",
                             "corrupt", "count", (json_int_t)lost));
}

struct sb_damage sb_damage_so_far(enum sb_tier_kind tier)
{
    pthread_mutex_lock(&lock);
    struct sb_damage damage = totals[tier];
    pthread_mutex_unlock(&lock);
    return damage;
}
