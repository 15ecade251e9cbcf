/* A position is the machine's name, its bookmark before the batch, and its bookmark after the
 * batch, with a NUL after each of the first two. docs/reference/storage-layout.md has it too. */
#include "input/wef/bookmarks.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

static struct sb_wef_machine *new_machine(struct sb_bytes name)
{
    struct sb_wef_machine *machine = sb_calloc(1, sizeof *machine + name.len + 1);

    for (size_t i = 0; i < name.len; i++)
        machine->stream[i] = (char)tolower((unsigned char)name.data[i]);
    return machine;
}

static struct sb_wef_machine *find(const struct sb_wef_bookmarks *bookmarks, struct sb_bytes name)
{
    struct sb_wef_machine *key = new_machine(name);
    struct sb_wef_machine *machine = sb_map_get(&bookmarks->machines, key->stream, name.len);

    free(key);
    return machine;
}

static struct sb_wef_machine *find_or_add(struct sb_wef_bookmarks *bookmarks, struct sb_bytes name)
{
    struct sb_wef_machine *machine = find(bookmarks, name);

    if (!machine) {
        machine = new_machine(name);
        sb_map_put(&bookmarks->machines, machine->stream, name.len, machine);
    }
    return machine;
}

static void advance(struct sb_wef_machine *machine, struct sb_bytes bookmark)
{
    if (bookmark.len == 0)
        return;
    free(machine->bookmark);
    machine->bookmark = sb_strndup(bookmark.data, bookmark.len);
}

void sb_wef_bookmarks_restore(struct sb_wef_bookmarks *bookmarks,
                              const struct sb_position_query *stored)
{
    for (size_t i = 0; i < stored->count; i++) {
        struct sb_bytes rest = sb_buf_bytes(&stored->positions[i].value), name, before, after;

        /* A source whose URL was once another may have positions of another form. */
        if (!sb_text_split(&rest, '\0', &name) || !sb_text_split(&rest, '\0', &before) ||
            !sb_text_split(&rest, '\0', &after) || rest.data || name.len == 0)
            continue;
        advance(find_or_add(bookmarks, name),
                stored->positions[i].is_partial || after.len == 0 ? before : after);
    }
}

void sb_wef_bookmarks_free(struct sb_wef_bookmarks *bookmarks)
{
    SB_MAP_EACH (entry, &bookmarks->machines) {
        struct sb_wef_machine *machine = sb_map_value(entry);

        free(machine->bookmark);
        free(machine);
    }
    sb_map_free(&bookmarks->machines);
}

const char *sb_wef_bookmark_of(const struct sb_wef_bookmarks *bookmarks, const char *name)
{
    const struct sb_wef_machine *machine = find(bookmarks, sb_bytes_of(name));

    return machine ? machine->bookmark : NULL;
}

enum sb_status sb_wef_batch_begin(struct sb_wef_bookmarks *bookmarks, const char *name,
                                  const char *bookmark, struct sb_wef_machine **machine,
                                  struct sb_buf *position, struct sb_error *err)
{
    if (bookmarks->machines.entries.count >= SB_WEF_MACHINES_MAX &&
        !find(bookmarks, sb_bytes_of(name)))
        return sb_fail(err, SB_FULL, "the source has bookmarks for its limit of %d machines",
                       SB_WEF_MACHINES_MAX);

    struct sb_wef_machine *found = find_or_add(bookmarks, sb_bytes_of(name));
    if (found->is_storing)
        return sb_fail(err, SB_UNAVAILABLE, "the machine's last batch is still being stored");
    found->is_storing = true;
    sb_buf_printf(position, "%s%c%s%c%s", found->stream, '\0',
                  found->bookmark ? found->bookmark : "", '\0', bookmark);
    *machine = found;
    return SB_OK;
}

void sb_wef_batch_end(struct sb_wef_machine *machine, const char *bookmark)
{
    machine->is_storing = false;
    advance(machine, sb_bytes_of(bookmark));
}
