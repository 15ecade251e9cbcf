#include "tree/sync/disconnections.h"

#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/notice.h"
#include "routing/model/subchannel.h"
#include "tree/protocol.h"

#define FILE_NAME "disconnected.json"

/* If this node has not run for so long, it first reads what its children have sent meanwhile. */
#define STALL_TIME (4 * SB_SECOND)

struct watched {
    uint64_t id;
    bool is_away;        /* Its return must be announced. */
    bool is_announced;   /* By this process. */
    int64_t heard_at;    /* Wall time, while it is away. */
    int64_t attached_at; /* Steady time: the last review that found it attached here. */
};

struct sb_disconnections {
    struct sb_table *table;
    struct sb_children *children;
    const char *data;
    struct sb_map by_id;
    int64_t started_at, reviewed_at; /* Steady times of the first review and the latest. */
    bool unsaved;
};

static struct watched *watch(struct sb_disconnections *disconnections, uint64_t id)
{
    struct watched *child = sb_map_get(&disconnections->by_id, &id, sizeof id);

    if (!child) {
        child = SB_NEW(struct watched);
        child->id = id;
        sb_map_put(&disconnections->by_id, &id, sizeof id, child);
    }
    return child;
}

struct sb_disconnections *sb_disconnections_open(struct sb_table *table,
                                                 struct sb_children *children, const char *data)
{
    struct sb_disconnections *disconnections = SB_NEW(struct sb_disconnections);
    char path[PATH_MAX];

    *disconnections =
        (struct sb_disconnections){.table = table, .children = children, .data = data};
    snprintf(path, sizeof path, "%s/" FILE_NAME, data);

    json_t *saved = json_load_file(path, 0, NULL);
    for (size_t i = 0; i < json_array_size(saved); i++) {
        const json_t *item = json_array_get(saved, i);
        struct watched *child =
            watch(disconnections, (uint64_t)json_integer_value(json_object_get(item, "id")));

        child->is_away = true;
        child->heard_at = json_integer_value(json_object_get(item, "heard"));
    }
    json_decref(saved);
    return disconnections;
}

void sb_disconnections_close(struct sb_disconnections *disconnections)
{
    SB_MAP_EACH (entry, &disconnections->by_id)
        free(sb_map_value(entry));
    sb_map_free(&disconnections->by_id);
    free(disconnections);
}

static void save(struct sb_disconnections *disconnections)
{
    json_t *away = json_array();
    struct sb_error err;

    SB_MAP_EACH (entry, &disconnections->by_id) {
        const struct watched *child = sb_map_value(entry);

        if (child->is_away)
            json_array_append_new(away, json_pack("{sI sI}", "id", (json_int_t)child->id, "heard",
                                                  (json_int_t)child->heard_at));
    }

    char *text = json_dumps(away, JSON_COMPACT);
    SB_ASSERT(text);
    if (sb_file_replace(disconnections->data, FILE_NAME, sb_bytes_of(text), &err) != SB_OK)
        sb_log(SB_WARNING, "cannot record which children are disconnected: %s", err.text);
    disconnections->unsaved = false;
    free(text);
    json_decref(away);
}

static void announce(const struct sb_entity *node, const char *state, int64_t heard_at)
{
    char time[SB_TIME_TEXT];

    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss ss*}", "kind", "node", "name", node->name, "state", state,
                             "last_heard", heard_at ? sb_time_format(heard_at, time) : NULL));
}

static void review_child(struct sb_disconnections *disconnections, const struct sb_entity *node,
                         int64_t now)
{
    struct sb_contact contact = sb_children_contact(disconnections->children, node->id);

    if (!contact.heard_at && now != disconnections->started_at &&
        !sb_map_get(&disconnections->by_id, &node->id, sizeof node->id))
        return;

    struct watched *child = watch(disconnections, node->id);
    int64_t silence = contact.heard_at ? contact.silence : now - disconnections->started_at;

    child->attached_at = now;
    if (contact.connected && child->is_away) {
        announce(node, "healthy", 0);
        child->is_away = child->is_announced = false;
        disconnections->unsaved = true;
    }
    if (contact.connected || child->is_announced || silence < SB_LOST_SECONDS * SB_SECOND)
        return;
    if (contact.heard_at)
        child->heard_at = contact.heard_at;
    sb_log(SB_WARNING, "node \"%s\" is disconnected", node->name);
    announce(node, "disconnected", child->heard_at);
    child->is_away = child->is_announced = disconnections->unsaved = true;
}

/* An attachment changes only once the node has connected to its new parent. */
static void forget_child(struct sb_disconnections *disconnections, struct watched *child)
{
    const struct sb_entity *node = sb_table_get(disconnections->table, child->id);

    if (child->is_away && node && !node->deleted)
        announce(node, "healthy", 0);
    disconnections->unsaved |= child->is_away;
    sb_entity_unref(node);
    sb_map_remove(&disconnections->by_id, &child->id, sizeof child->id);
    free(child);
}

void sb_disconnections_review(struct sb_disconnections *disconnections,
                              const struct sb_entities *attached)
{
    int64_t now = sb_steady_time(), previous = disconnections->reviewed_at;

    disconnections->reviewed_at = now;
    if (!previous)
        disconnections->started_at = now;
    else if (now - previous > STALL_TIME)
        return;
    for (size_t i = 0; i < attached->count; i++)
        review_child(disconnections, attached->items[i], now);
    SB_MAP_EACH (entry, &disconnections->by_id)
        if (((struct watched *)sb_map_value(entry))->attached_at != now)
            forget_child(disconnections, sb_map_value(entry));
    if (disconnections->unsaved)
        save(disconnections);
}

int64_t sb_disconnections_last_heard(const struct sb_disconnections *disconnections, uint64_t child)
{
    const struct watched *found = sb_map_get(&disconnections->by_id, &child, sizeof child);

    return found ? found->heard_at : 0;
}
