/* muster.h - asks all of a node's processes at once which of them is the active one. */
#ifndef SB_MUSTER_H
#define SB_MUSTER_H

#include <curl/curl.h>

#include "routing/entity.h"

struct sb_muster;

/* Borrows the URLs. Its requests are made as `model` would make them. */
struct sb_muster *sb_muster_new(CURL *model, const struct sb_strings *urls);
void sb_muster_free(struct sb_muster *muster); /* Accepts NULL. */

/* Asks each that has no question open, twice a second at most, and waits a moment. True
 * as soon as one has a later generation than *generation, which is -1 for none; then sets that, and
 * *url to its index. */
bool sb_muster_call(struct sb_muster *muster, int64_t *generation, size_t *url);

/* Whether the last question to each has failed. One that stands by does answer. */
bool sb_muster_all_failed(const struct sb_muster *muster);

#endif
