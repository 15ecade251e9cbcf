/* sim_sqlite.h - has SQLite's calls on its files and on memory fail, for the whole process.
 *
 * The files are real, and are never really synced. A sync that fails drops all that was written to
 * its file since the last one, and a power cut does that to every file.
 */
#ifndef SB_SIM_SQLITE_H
#define SB_SIM_SQLITE_H

#include "sim_disk.h"

struct sim_sqlite {
    uint64_t calls, fail_at, halt_at; /* One call fails, or all from one on. 0 for neither. */
    enum sim_call failed;
    uint64_t allocations, refuse_at;
};

extern struct sim_sqlite sim_sqlite;

/* Before any other use of SQLite. */
void sim_sqlite_install(void);

/* No connection may be open for these. */
void sim_sqlite_cut_power(void);
void sim_sqlite_delete_files(void);

#endif
