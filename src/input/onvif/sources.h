/* sources.h - the sources whose home is this node, at work.
 *
 * What has been pulled from a producer is held until it is stored, and nothing more is pulled
 * meanwhile. A producer keeps no copy, so a crash in between loses that one answer.
 *
 * Threads: the control loop, except where said otherwise.
 */
#ifndef SB_INPUT_ONVIF_SOURCES_H
#define SB_INPUT_ONVIF_SOURCES_H

#include "input/http/publish.h"
#include "input/status.h"

struct sb_sources;

/* All is borrowed. `url` is the node's own. */
struct sb_sources *sb_sources_new(struct sb_loop *loop, const struct sb_http_input *ingest,
                                  const char *node, const char *url);

/* Once the bus has been started; and from then on, after the table has changed. */
void sb_sources_start(struct sb_sources *sources);
void sb_sources_note(struct sb_sources *sources, const struct sb_entities *changed);

/* Serves POST to a source's own URL. `rest` starts with the secret. On the exchange's loop. */
void sb_sources_serve(struct sb_sources *sources, struct sb_exchange *exchange, const char *rest);

void sb_sources_visit(const struct sb_sources *sources, sb_input_status_visitor *visit, void *arg);

/* Stores what is held or waits at the producers, and unsubscribes, within some seconds. */
void sb_sources_stop(struct sb_sources *sources, struct sb_done done);
void sb_sources_free(struct sb_sources *sources); /* Accepts NULL. */

#endif
