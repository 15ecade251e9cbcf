#include "bus/report/node_alerts.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/notice.h"
#include "bus/queue/tier_writer.h"
#include "routing/model/subchannel.h"
#include "store/damage.h"

/* What has been reported so far. */
struct sb_node_alerts {
    bool short_of_memory;
    struct sb_damage damage[SB_TIERS];
};

struct sb_node_alerts *sb_node_alerts_new(void)
{
    return SB_NEW(struct sb_node_alerts);
}

/* The reserve is taken again only after its loss has been reported, so that no shortage is
 * missed. */
static void review_memory(struct sb_bus *bus)
{
    if (bus->node_alerts->short_of_memory)
        sb_reserve_take();

    bool is_short = sb_memory_is_short();
    if (is_short == bus->node_alerts->short_of_memory)
        return;
    bus->node_alerts->short_of_memory = is_short;
    if (is_short)
        sb_log(SB_ERROR, "the node is short of memory, and refuses publishers");
    else
        sb_log(SB_INFO, "the node has enough memory again");
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss}", "kind", "memory", "state", is_short ? "full" : "healthy"));
}

/* Status events are durable, and much damage is found while that tier is closed. */
static void review_damage(struct sb_bus *bus)
{
    struct sb_error err;

    if (sb_tier_writer_check(bus->tier_writers[SB_DURABLE], &err) != SB_OK)
        return;
    for (int tier = 0; tier < SB_TIERS; tier++) {
        struct sb_damage now = sb_damage_so_far(tier), *told = &bus->node_alerts->damage[tier];

        if (now.reports > told->reports)
            sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                           json_pack("{ss ss ss sI}", "kind", "tier", "name", sb_tier_names[tier],
                                     "state", "corrupt", "count",
                                     (json_int_t)(now.lost - told->lost)));
        *told = now;
    }
}

void sb_node_alerts_review(struct sb_bus *bus)
{
    review_memory(bus);
    review_damage(bus);
}
