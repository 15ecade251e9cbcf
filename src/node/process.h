/* process.h - sets up the node's process: resource limits, memory, signals and restarting. */
#ifndef SB_NODE_PROCESS_H
#define SB_NODE_PROCESS_H

/* Before any thread is started or any file is made. */
void sb_process_prepare(void);

/* From now on SIGTERM, SIGINT and SIGHUP wait in the kernel until they are read from the descriptor
 * that this returns. No handler takes them early, so they outlast sb_process_restart. */
int sb_process_hold_signals(void);

/* The next of them, or 0. */
int sb_process_take_signal(int descriptor);

/* Runs `serve` afresh in this process, with these arguments. Nothing is drained or stored. */
_Noreturn void sb_process_restart(int argc, char **argv);

#endif
