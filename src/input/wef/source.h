/* source.h - a running source whose URL is "wef": one Windows subscription, with the bookmarks of
 * the machines that use it.
 *
 * Everything here is for the control loop. A source goes on until its last batch has ended.
 */
#ifndef SB_INPUT_WEF_SOURCE_H
#define SB_INPUT_WEF_SOURCE_H

#include "input/source/source.h"
#include "input/wef/bookmarks.h"
#include "input/wef/reply.h"

extern const struct sb_source_ops sb_wef_source_ops;

/* Appends each subscription that the machine may use. Fails if a bookmark is not known yet. */
enum sb_status sb_wef_list_subscriptions(const struct sb_input_context *context,
                                         const char *machine, struct sb_wef_endpoint endpoint,
                                         struct sb_buf *out, struct sb_error *err);

/* Finds the source with this id, if it runs here and the machine may use it. */
enum sb_status sb_wef_source_find(const struct sb_input_context *context, uint64_t id,
                                  const char *machine, struct sb_running_source **out,
                                  struct sb_error *err);

/* As sb_wef_batch_begin and sb_wef_batch_end. The result of storing decides the source's state. */
enum sb_status sb_wef_source_begin_batch(struct sb_running_source *source, const char *name,
                                         const char *bookmark, struct sb_wef_machine **machine,
                                         struct sb_buf *position, struct sb_error *err);
void sb_wef_source_end_batch(struct sb_running_source *source, struct sb_wef_machine *machine,
                             const char *bookmark, const struct sb_error *result);

#endif
