/* parent_probe.h - finds the active process of a parent that fails over between several, each at
 * its own URL.
 *
 * The child starts at the first URL. Silence there proves nothing on a slow link or during a long
 * poll, so the probe keeps asking the other URLs for their generation, which rises with each
 * failover. The child moves to a URL that answers with a later generation, or to any that answers
 * after a request to the current URL has failed. With only one URL, the probe sends nothing.
 */
#ifndef SB_TREE_SYNC_PARENT_PROBE_H
#define SB_TREE_SYNC_PARENT_PROBE_H

#include "base/loop.h"
#include "base/string_list.h"
#include "net/client/dial.h"

struct sb_parent_probe;

/* All is borrowed. Every call and callback is on the loop. */
struct sb_parent_probe_setup {
    struct sb_loop *loop;
    const struct sb_strings *urls;
    const struct sb_dial *dial;
    void (*on_moved)(void *arg, const char *url);
    void *arg;
};

struct sb_parent_probe *sb_parent_probe_new(const struct sb_parent_probe_setup *setup);
void sb_parent_probe_start(struct sb_parent_probe *probe);

/* Call when a request to the current URL has failed. */
void sb_parent_probe_on_failure(struct sb_parent_probe *probe);

void sb_parent_probe_stop(struct sb_parent_probe *probe);
void sb_parent_probe_free(struct sb_parent_probe *probe); /* Stopped, or never started. */

#endif
