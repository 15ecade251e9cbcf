/* notice.h - the queue of events that the node publishes about itself, on the topics _status and
 * _control.
 *
 * Any thread may post a notice, and posting never waits or fails. The queue is bounded: when it is
 * full, the notice is counted as lost. node/status_publisher.h empties it.
 */
#ifndef SB_BASE_NOTICE_H
#define SB_BASE_NOTICE_H

#include <jansson.h>

#include "base/list.h"
#include "base/loop.h"

#define SB_NOTICES_MAX 10000

struct sb_notice {
    struct sb_list_node link;
    char *path;
    json_t *facts;
};

/* Takes over `facts`, an object. The path is TOPIC/ABOUT. */
void sb_notice_post(const char *topic, const char *about, json_t *facts);

/* `ready` is called whenever the queue stops being empty. With no loop, notices only wait. */
void sb_notices_watch(struct sb_done ready);

/* Moves all that wait to `out`, and returns how many have been lost since the last call. */
uint64_t sb_notices_take(struct sb_list *out);
void sb_notices_free(struct sb_list *notices);

#endif
