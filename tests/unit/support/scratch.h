/* scratch.h - a data folder and a database that last for one test. */
#ifndef SB_SCRATCH_H
#define SB_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/sql/schema.h"

struct scratch {
    char folder[64];
    char *url; /* NULL unless it has a PostgreSQL database. */
};

void scratch_make(struct scratch *scratch);

/* Adds an empty database on the server that SIGNALBOX_TEST_POSTGRES names. If there is no such
 * variable, says so and skips the test. */
void scratch_add_postgresql(struct scratch *scratch);

/* Ends every connection to its PostgreSQL database, and allows or refuses new ones. */
void scratch_disconnect(const struct scratch *scratch, bool allow_more);

/* Accepts one that is zeroed. */
void scratch_remove(struct scratch *scratch);

/* These run SQL on the part, in PostgreSQL if the scratch has that, as an operator would. */
void scratch_sql(const struct scratch *scratch, enum sb_part part, const char *script);
uint64_t scratch_number(const struct scratch *scratch, enum sb_part part, const char *query);

/* Fails the test, with the error's text, unless the call gave this status and these words. */
void expect_at(enum sb_status got, const struct sb_error *err, enum sb_status wanted,
               const char *words, const char *file, int line);

/* Both need a `struct sb_error err` in scope. */
#define expect_ok(call) expect_at(call, &err, SB_OK, "", __FILE__, __LINE__)
#define expect_error(call, status, words) expect_at(call, &err, status, words, __FILE__, __LINE__)

/* A test whose state starts as the variable `backend`, after which it is also named. A file that
 * defines ON(backend, test) with it, and has variables sqlite and postgresql, may use ON_BOTH. */
#define SCRATCH_TEST(backend, test, set_up, tear_down)                                             \
    ((struct CMUnitTest){#test " on " #backend, test, set_up, tear_down, &(backend)})
#define ON_BOTH(test) ON(sqlite, test), ON(postgresql, test)

#endif
