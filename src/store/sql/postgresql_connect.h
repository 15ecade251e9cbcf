/* postgresql_connect.h - from a database URL to a connection.
 *
 * A server beyond loopback must pass libpq's verify-full, unless the URL has its own sslmode. No
 * error holds the password.
 */
#ifndef SB_STORE_SQL_POSTGRESQL_CONNECT_H
#define SB_STORE_SQL_POSTGRESQL_CONNECT_H

#include <libpq-fe.h>

#include "base/error.h"

/* Blocks, and sets *out only on success. A URL that can never work is SB_INVALID, and any other
 * failure SB_UNAVAILABLE. */
enum sb_status sb_postgresql_connect(const char *url, PGconn **out, struct sb_error *err);

#endif
