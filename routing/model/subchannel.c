#include "routing/model/subchannel.h"

#include "base/buf.h"

/* Stored. The bus has the ids below it. */
enum { FIRST_ID = 3 };

#define DAY UINT64_C(86400)

/* In the order of sb_subchannel_names. The first two are durable, so that they can report a
 * database that is down. */
static const struct {
    enum sb_tier_kind tier;
    uint64_t retention, quota;
} policies[] = {{SB_DURABLE, DAY, 64 * SB_MIB},
                {SB_DURABLE, DAY, 64 * SB_MIB},
                {SB_PERSISTENT, 400 * DAY, SB_GIB}};

struct sb_entity *sb_subchannel_new(const char *name)
{
    for (size_t i = 0; i < SB_COUNT(policies); i++) {
        if (strcmp(name, sb_subchannel_names[i]) != 0)
            continue;

        struct sb_entity *entity = sb_entity_new(SB_TOPIC, FIRST_ID + i, name);
        entity->topic.tier = policies[i].tier;
        entity->topic.retention = policies[i].retention;
        entity->topic.quota = policies[i].quota;
        sb_strings_add(&entity->topic.publishers, SB_NODE_ITSELF);
        return entity;
    }
    return NULL;
}
