#include "routing/model/subchannel.h"

#include "base/text.h"
#include "routing/match/path.h"

/* Stored. The bus has the ids below it. */
enum { FIRST_ID = 3 };

#define DAY UINT64_C(86400)

const char *const sb_subchannel_names[] = {SB_STATUS_TOPIC, SB_CONTROL_TOPIC, SB_AUDIT_TOPIC, NULL};

/* In that order. The first two are durable, so that they can tell of a database that is away. */
static const struct {
    enum sb_tier_kind tier;
    uint64_t retention, quota;
} policies[] = {{SB_DURABLE, DAY, 64 * SB_MIB},
                {SB_DURABLE, DAY, 64 * SB_MIB},
                {SB_PERSISTENT, 400 * DAY, SB_GIB}};

bool sb_is_subchannel(struct sb_bytes topic)
{
    for (size_t i = 0; sb_subchannel_names[i]; i++)
        if (sb_text_equals(topic, sb_subchannel_names[i]))
            return true;
    return false;
}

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

struct sb_bytes sb_subchannel_subject(const char *path)
{
    struct sb_bytes topic = sb_path_topic(path);

    if (!sb_is_subchannel(topic) || sb_text_equals(topic, SB_AUDIT_TOPIC) || !path[topic.len] ||
        path[topic.len + 1] == '_')
        return sb_bytes_of("");
    return sb_path_topic(path + topic.len + 1);
}
