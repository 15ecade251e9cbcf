/* parent_probe.h - finds which of a parent's processes is the active one.
 *
 * Silence proves nothing, on a thin link or during a long poll. So the parent probe keeps asking
 * the other URLs, and moves only to one that answers: with a later generation, or with any while
 * the present one is in doubt. It starts at the first URL, and with only one it asks nothing.
 */
#ifndef SB_TREE_SYNC_PARENT_PROBE_H
#define SB_TREE_SYNC_PARENT_PROBE_H

#include "base/loop.h"
#include "net/client/dial.h"
#include "routing/model/entity.h"

struct sb_parent_probe;

/* All is borrowed. Every call and callback is on the loop. */
struct sb_parent_probe_setup {
    struct sb_loop *loop;
    const struct sb_strings *urls;
    const struct sb_dial *dial;
    void (*moved)(void *arg, const char *url);
    void *arg;
};

struct sb_parent_probe *sb_parent_probe_new(const struct sb_parent_probe_setup *setup);
void sb_parent_probe_start(struct sb_parent_probe *parent_probe);
void sb_parent_probe_doubt(
    struct sb_parent_probe *parent_probe); /* A request to the present URL has failed. */
void sb_parent_probe_stop(struct sb_parent_probe *parent_probe);
void sb_parent_probe_free(struct sb_parent_probe *parent_probe); /* Stopped, or never started. */

#endif
