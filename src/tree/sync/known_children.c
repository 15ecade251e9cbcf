#include "tree/sync/known_children.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#define FILE_NAME "children.json"

struct sb_known_children {
    struct sb_table *table;
    const char *data;
    uint64_t *ids;
    size_t count;
    struct sb_timer *save_timer;
    bool unsaved;
};

static void save(void *arg)
{
    struct sb_known_children *known = arg;
    json_t *ids = json_array();
    struct sb_error err;

    for (size_t i = 0; i < known->count; i++) {
        const struct sb_entity *node = sb_table_get(known->table, known->ids[i]);

        if (node && !node->deleted)
            json_array_append_new(ids, json_integer((json_int_t)node->id));
        sb_entity_unref(node);
    }

    char *text = json_dumps(ids, JSON_COMPACT);
    SB_ASSERT(text);
    known->unsaved = sb_file_replace(known->data, FILE_NAME, sb_bytes_of(text), &err) != SB_OK;
    if (known->unsaved)
        sb_log(SB_WARNING, "cannot record which children have connected: %s", err.text);
    free(text);
    json_decref(ids);
}

struct sb_known_children *sb_known_children_open(struct sb_loop *loop, struct sb_table *table,
                                                 const char *data)
{
    struct sb_known_children *known = SB_NEW(struct sb_known_children);
    char path[PATH_MAX];

    *known = (struct sb_known_children){table, data, .save_timer = sb_timer_new(loop, save, known)};
    snprintf(path, sizeof path, "%s/" FILE_NAME, data);

    json_t *saved = json_load_file(path, 0, NULL);
    for (size_t i = 0; i < json_array_size(saved); i++)
        SB_PUSH(known->ids, known->count, (uint64_t)json_integer_value(json_array_get(saved, i)));
    json_decref(saved);
    return known;
}

void sb_known_children_close(struct sb_known_children *known)
{
    if (known->unsaved)
        save(known);
    sb_timer_free(known->save_timer);
    free(known->ids);
    free(known);
}

bool sb_known_children_has(const struct sb_known_children *known, uint64_t child)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->ids[i] == child)
            return true;
    return false;
}

static bool holds(const struct sb_poll *poll, uint64_t id)
{
    for (size_t i = 0; i < poll->held_count; i++)
        if (poll->held[i].id == id)
            return !(poll->held[i].flags & SB_HELD_NOT);
    return false;
}

/* Every child's table has the child's own entity. */
void sb_known_children_note_poll(struct sb_known_children *known, uint64_t child,
                                 const struct sb_poll *poll)
{
    if (!holds(poll, child) || sb_known_children_has(known, child))
        return;
    SB_PUSH(known->ids, known->count, child);
    known->unsaved = true;
    if (!sb_timer_pending(known->save_timer))
        sb_timer_set(known->save_timer, SB_SECOND);
}
