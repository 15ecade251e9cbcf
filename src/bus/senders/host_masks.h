/* host_masks.h - masks a sender's `host` before it is stored or shown.
 *
 * A heartbeat passes no rule, and a dropped event skips the rules after the one that drops it. So
 * the masks are applied to the name alone, whatever their conditions: those of the topic, and those
 * of every topic that its rules may route to.
 */
#ifndef SB_BUS_SENDERS_HOST_MASKS_H
#define SB_BUS_SENDERS_HOST_MASKS_H

#include "bus/route/route.h"
#include "routing/transform/mask.h"

/* Zeroed is ready to be loaded. */
struct sb_host_masks {
    struct sb_entities topics; /* The topic itself is first. */
    uint64_t version;          /* Changes when the masks may have. 0 if there are none. */
    struct sb_mask_buffers buffers;
    struct sb_buf attribute;
};

/* Does nothing if they are this topic's already. */
void sb_host_masks_load(struct sb_host_masks *masks, struct sb_directory *directory,
                        const struct sb_entity *topic);
void sb_host_masks_free(struct sb_host_masks *masks);

/* The host as the masks leave it, until the next call. It is empty if a mask without a hash has hit
 * it, since it then no longer tells one sender from another. */
const char *sb_host_masks_apply(struct sb_host_masks *masks, const char *host);

#endif
