/* active_probe.h - finds the active process of a node that runs several for failover.
 *
 * It asks every process at once for its generation, a number that rises with each takeover.
 */
#ifndef SB_CLI_CLIENT_ACTIVE_PROBE_H
#define SB_CLI_CLIENT_ACTIVE_PROBE_H

#include <curl/curl.h>

#include "routing/model/entity.h"

struct sb_active_probe;

/* Borrows the URLs. Its requests are made as `template` would make them. */
struct sb_active_probe *sb_active_probe_new(CURL *template, const struct sb_strings *urls);
void sb_active_probe_free(struct sb_active_probe *probe); /* Accepts NULL. */

/* Asks each process that has no request pending, twice a second at most, and waits a moment. True
 * as soon as one has a later generation than *generation, which is -1 for none; then sets that, and
 * *url to its index. */
bool sb_active_probe_poll(struct sb_active_probe *probe, int64_t *generation, size_t *url);

/* Whether the last request to each has failed. A standby process does answer. */
bool sb_active_probe_all_failed(const struct sb_active_probe *probe);

#endif
