#include "tree/sync/data_folders.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#define FILE_NAME "data-folders.json"

struct sb_data_folders {
    struct sb_table *table;
    const char *data;
    json_t *by_node;
    struct sb_timer *save_timer; /* So that many nodes joining at once cost one sync. */
    bool unsaved;
};

static void forget_deleted_nodes(struct sb_data_folders *folders)
{
    for (void *next = json_object_iter(folders->by_node); next;) {
        const char *name = json_object_iter_key(next);
        const struct sb_entity *node = sb_table_find(folders->table, SB_NODE, name);

        next = json_object_iter_next(folders->by_node, next);
        if (!node)
            json_object_del(folders->by_node, name);
        sb_entity_unref(node);
    }
}

static void save(void *arg)
{
    struct sb_data_folders *folders = arg;
    struct sb_error err;

    forget_deleted_nodes(folders);

    char *text = json_dumps(folders->by_node, JSON_INDENT(2));
    SB_ASSERT(text);
    folders->unsaved = sb_file_replace(folders->data, FILE_NAME, sb_bytes_of(text), &err) != SB_OK;
    if (folders->unsaved)
        sb_log(SB_WARNING, "cannot record the nodes' data folders: %s", err.text);
    free(text);
}

struct sb_data_folders *sb_data_folders_open(struct sb_loop *loop, struct sb_table *table,
                                             const char *data)
{
    struct sb_data_folders *folders = SB_NEW(struct sb_data_folders);
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" FILE_NAME, data);
    *folders = (struct sb_data_folders){table, data, json_load_file(path, 0, NULL),
                                        sb_timer_new(loop, save, folders)};
    if (!json_is_object(folders->by_node)) {
        json_decref(folders->by_node);
        folders->by_node = json_object();
    }
    return folders;
}

void sb_data_folders_close(struct sb_data_folders *folders)
{
    if (!folders)
        return;
    if (folders->unsaved)
        save(folders);
    sb_timer_free(folders->save_timer);
    json_decref(folders->by_node);
    free(folders);
}

void sb_data_folders_set(struct sb_data_folders *folders, const char *node, const char *path)
{
    const char *known = sb_data_folders_get(folders, node);

    if (known && strcmp(known, path) == 0)
        return;
    json_object_set_new(folders->by_node, node, json_string(path));
    folders->unsaved = true;
    if (!sb_timer_pending(folders->save_timer))
        sb_timer_set(folders->save_timer, SB_SECOND);
}

const char *sb_data_folders_get(const struct sb_data_folders *folders, const char *node)
{
    return json_string_value(json_object_get(folders->by_node, node));
}
