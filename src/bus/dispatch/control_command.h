/* control_command.h - the control sub-channel, where it ends: at the node that delivers a
 * subscription.
 *
 * An order goes straight to the bus's thread, and so never waits behind an event.
 */
#ifndef SB_BUS_CONTROL_COMMAND_H
#define SB_BUS_CONTROL_COMMAND_H

#include "routing/model/entity.h"

/* What a subscriber says of itself. Printable. */
struct sb_self_report {
    char state[32], detail[256];
    int64_t time; /* 0 if it has said nothing. */
};

enum sb_control_command_kind {
    SB_CONTROL_COMMAND_PAUSE,  /* A POST that is under way is not cut short. */
    SB_CONTROL_COMMAND_RESUME, /* Also ends any back-off. */
    SB_CONTROL_COMMAND_RATE,
    SB_CONTROL_COMMAND_SEEK,  /* Begins a replay, in place of any that is under way. */
    SB_CONTROL_COMMAND_REPORT /* The subscriber's own word, for the status sub-channel. */
};

struct sb_control_command {
    enum sb_control_command_kind kind;
    uint64_t subscription;
    char by[SB_NAME_MAX + 1]; /* The principal. If it is empty, the order is not announced. */
    uint64_t rate;            /* Events an hour; 0 for no limit. */
    int64_t since;
    struct sb_self_report report;
};

/* What the orders so far come to. It is stored on the node that delivers the subscription. */
struct sb_controls {
    uint64_t subscription;
    bool paused;
    uint64_t rate;
    int64_t since;
};

#endif
