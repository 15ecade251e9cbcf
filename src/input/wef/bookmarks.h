/* bookmarks.h - how far each Windows machine has forwarded its events to one source.
 *
 * A bookmark is stored as a position, in the same write as the batch that it ends
 * (bus/dedupe/source_position.h). The position also has the bookmark from before that batch, which
 * is the one that counts if a crash has left only a part of the batch. So a bookmark is never ahead
 * of the stored events. Machines' names are compared in any ASCII case. No I/O.
 */
#ifndef SB_INPUT_WEF_BOOKMARKS_H
#define SB_INPUT_WEF_BOOKMARKS_H

#include "base/map.h"
#include "bus/dedupe/source_position.h"

enum { SB_WEF_MACHINES_MAX = 100000 }; /* Of one source. */

struct sb_wef_machine {
    char *bookmark; /* Or NULL. */
    bool is_storing;
    char stream[]; /* Its name, in lower case. */
};

/* Zeroed is empty. */
struct sb_wef_bookmarks {
    struct sb_map machines;
};

void sb_wef_bookmarks_restore(struct sb_wef_bookmarks *bookmarks,
                              const struct sb_position_query *stored);
void sb_wef_bookmarks_free(struct sb_wef_bookmarks *bookmarks);

/* NULL if the machine has none. */
const char *sb_wef_bookmark_of(const struct sb_wef_bookmarks *bookmarks, const char *name);

/* Starts a batch that ends at `bookmark`, and appends the position to store with it. An empty
 * bookmark leaves the machine where it was. Fails if its last batch has not ended. Until this one
 * does, any thread may read (*machine)->stream. */
enum sb_status sb_wef_batch_begin(struct sb_wef_bookmarks *bookmarks, const char *name,
                                  const char *bookmark, struct sb_wef_machine **machine,
                                  struct sb_buf *position, struct sb_error *err);

/* `bookmark` is the same as at the start if the batch was stored, and otherwise empty. */
void sb_wef_batch_end(struct sb_wef_machine *machine, const char *bookmark);

#endif
