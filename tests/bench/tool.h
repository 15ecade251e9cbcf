/* tool.h - what the benchmark's programs share: NAME=VALUE arguments, and how they end.
 *
 * Any failure ends the process with a message. Times are microseconds, by the steady clock.
 */
#ifndef BENCH_TOOL_H
#define BENCH_TOOL_H

#include <stdint.h>

#include "base/clock.h"

/* How long a server may do nothing. Enough for one that runs under valgrind. */
#define PATIENCE (120 * SB_SECOND)

void tool_init(char **argv);

/* NULL if the argument was not given. */
const char *tool_option(const char *name);
const char *tool_text(const char *name);

/* Zero if the argument was not given. */
uint64_t tool_number(const char *name, uint64_t most);

/* Starts the run. Returns when it will have lasted milliseconds=N; without that, never. */
int64_t tool_begin(void);

/* Prints JSON: the run's "start", the "cpu" that it took, the events "sent", and any further
 * members, each after a comma. Then it waits for standard input to end, so that the server can be
 * measured while the connections are open. */
_Noreturn void tool_finish(uint64_t sent, const char *members);

/* Returns the result of a system call, unless it is negative. */
int must(int result, const char *what);

/* A blocking socket, connected to that port on loopback, with TCP_NODELAY. */
int dial(uint64_t port);

#endif
