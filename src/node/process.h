/* process.h - what the node asks of the system for its process. */
#ifndef SB_PROCESS_H
#define SB_PROCESS_H

/* Before any thread is started or any file is made. */
void sb_process_prepare(void);

/* Runs `serve` afresh in this process, with these arguments. Nothing is drained or stored. Signals
 * wait meanwhile, until sb_process_admit_signals. */
_Noreturn void sb_process_restart(int argc, char **argv);
void sb_process_admit_signals(void);

#endif
