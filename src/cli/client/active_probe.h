/* active_probe.h - asks all of a node's processes at once which of them is the active one. */
#ifndef SB_CLI_CLIENT_ACTIVE_PROBE_H
#define SB_CLI_CLIENT_ACTIVE_PROBE_H

#include <curl/curl.h>

#include "routing/model/entity.h"

struct sb_active_probe;

/* Borrows the URLs. Its requests are made as `model` would make them. */
struct sb_active_probe *sb_active_probe_new(CURL *model, const struct sb_strings *urls);
void sb_active_probe_free(struct sb_active_probe *active_probe); /* Accepts NULL. */

/* Asks each that has no question open, twice a second at most, and waits a moment. True
 * as soon as one has a later generation than *generation, which is -1 for none; then sets that, and
 * *url to its index. */
bool sb_active_probe_call(struct sb_active_probe *active_probe, int64_t *generation, size_t *url);

/* Whether the last question to each has failed. One that stands by does answer. */
bool sb_active_probe_all_failed(const struct sb_active_probe *active_probe);

#endif
