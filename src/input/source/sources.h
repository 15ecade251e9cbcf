/* sources.h - the set of sources whose home is this node, of every input.
 *
 * The set follows the routing table. Call these functions on the control loop, unless a comment
 * says otherwise.
 */
#ifndef SB_INPUT_SOURCE_SOURCES_H
#define SB_INPUT_SOURCE_SOURCES_H

#include "input/source/source.h"
#include "input/status.h"

struct sb_sources *sb_sources_new(const struct sb_input_context *context); /* Borrows it. */

/* The bus must be ready. */
void sb_sources_start(struct sb_sources *sources);

/* Starts, reloads or stops the sources among the entities that have changed. */
void sb_sources_update(struct sb_sources *sources, const struct sb_entities *changed);

/* NULL unless the source with this id is running. */
struct sb_running_source *sb_sources_find(const struct sb_sources *sources, uint64_t id);

/* On any thread: whether the entity is a source whose home is this node. */
bool sb_source_is_here(const struct sb_input_context *context, const struct sb_entity *entity);

void sb_sources_visit(const struct sb_sources *sources, sb_input_status_visitor *visit, void *arg);

/* Done within some seconds, once each source has stored what it holds or can still fetch. */
void sb_sources_stop(struct sb_sources *sources, struct sb_done done);
void sb_sources_free(struct sb_sources *sources); /* Accepts NULL. */

#endif
