/* scout.h - finds which of a parent's processes is the active one.
 *
 * Silence proves nothing, on a thin link or during a long poll. So the scout keeps asking the other
 * URLs, and moves only to one that answers: with a later generation, or with any while the present
 * one is in doubt. It starts at the first URL, and with only one it asks nothing.
 */
#ifndef SB_SCOUT_H
#define SB_SCOUT_H

#include "base/loop.h"
#include "net/dial.h"
#include "routing/entity.h"

struct sb_scout;

/* All is borrowed. Every call and callback is on the loop. */
struct sb_scout_setup {
    struct sb_loop *loop;
    const struct sb_strings *urls;
    const struct sb_dial *dial;
    void (*moved)(void *arg, const char *url);
    void *arg;
};

struct sb_scout *sb_scout_new(const struct sb_scout_setup *setup);
void sb_scout_start(struct sb_scout *scout);
void sb_scout_doubt(struct sb_scout *scout); /* A request to the present URL has failed. */
void sb_scout_stop(struct sb_scout *scout);
void sb_scout_free(struct sb_scout *scout); /* Stopped, or never started. */

#endif
