/* control_command.h - the commands that control a running subscription: pause, resume, rate, seek
 * and report.
 *
 * sb_bus_control carries them out at the node that delivers the subscription. A command goes
 * straight to the bus's thread, so it never waits behind an event.
 */
#ifndef SB_BUS_CONTROL_COMMAND_H
#define SB_BUS_CONTROL_COMMAND_H

#include "routing/model/entity.h"

/* What a subscriber reports about itself. The texts are printable. */
struct sb_self_report {
    char state[32], detail[256];
    int64_t time; /* 0 if it has said nothing. */
};

enum sb_control_command_kind {
    SB_CONTROL_COMMAND_PAUSE,  /* A POST that is under way is not cut short. */
    SB_CONTROL_COMMAND_RESUME, /* Also ends any back-off. */
    SB_CONTROL_COMMAND_RATE,
    SB_CONTROL_COMMAND_SEEK,  /* Begins a replay, in place of any that is under way. */
    SB_CONTROL_COMMAND_REPORT /* The subscriber reports its state, for _status. */
};

struct sb_control_command {
    enum sb_control_command_kind kind;
    uint64_t subscription;
    char by[SB_NAME_MAX + 1]; /* The principal. If empty, the command is not announced. */
    uint64_t rate;            /* Events an hour; 0 for no limit. */
    int64_t since, until;     /* Of a seek. `until` is exclusive, and may be INT64_MAX. */
    struct sb_self_report report;
};

/* The result of all commands so far. It is stored on the node that delivers the subscription. */
struct sb_controls {
    uint64_t subscription;
    bool paused;
    uint64_t rate;
    int64_t since, until;
};

#endif
