/* bus_sim_scheduler.h - runs all of a program's loops on the test's thread, in an order that a seed
 * chooses.
 *
 * The linker puts these functions in place of those that start loops, set timers and read the
 * clock. So no thread is started, and time passes only in steps.
 */
#ifndef SB_BUS_SIM_SCHEDULER_H
#define SB_BUS_SIM_SCHEDULER_H

#include <stdint.h>

/* Sets the clock back, and seeds the order and sb_system_random. No loop may be running. */
void scheduler_reset(uint64_t seed);

/* Lets a little time pass. Some of the loops then run their tasks, and the timers that are due. */
void scheduler_step(void);

#endif
