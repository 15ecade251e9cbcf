/* controls.h - carries out the control commands of control_command.h on a consumer, and keeps what
 * they have set. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_CONTROLS_H
#define SB_BUS_CONTROLS_H

#include "bus/dispatch/control_command.h"
#include "bus/queue/consumer.h"

struct sb_consumer_controls {
    bool paused;
    struct sb_self_report reported;
    bool has_new_report; /* `reported` has not been published. */
};

static inline bool sb_consumer_is_halted(const struct sb_consumer *consumer)
{
    return consumer->controls->paused || consumer->entity->subscription.suspended;
}

/* A seek ends later, so it takes over *done and leaves it zeroed. Only a seek needs `out`. */
void sb_controls_apply(struct sb_consumer *consumer, const struct sb_control_command *command,
                       struct sb_count_result *out, struct sb_done *done);

/* Puts stored controls back in force, when the bus starts. */
void sb_controls_restore(struct sb_bus *bus, const struct sb_controls *controls);

/* A successor stays paused or rate-limited, as its predecessor was. */
void sb_controls_inherit(struct sb_consumer *successor);

/* Takes over each of the subscription's group controls that differs from `known`, which is what
 * this node had heard before. So a command for this node alone holds until the group's changes. */
void sb_controls_follow_group(struct sb_consumer *consumer, struct sb_group_controls known);

/* The receiver wants no more events. The pause is stored, as if an operator had asked for it. */
void sb_controls_pause_by_receiver(struct sb_consumer *consumer);

/* True once for each report of the subscriber. */
bool sb_controls_take_report(struct sb_consumer *consumer);

#endif
