/* spans.h - describes the persistent tier's rows to a search, a block of them at a time.
 *
 * No index covers the rows' times, since it would slow every insert. A full block never changes, so
 * its times are remembered once they have been read. Only the searches' thread uses this module.
 */
#ifndef SB_STORE_SQL_SPANS_H
#define SB_STORE_SQL_SPANS_H

#include "base/map.h"
#include "store/sql/sql.h"
#include "store/tier.h"

/* As the tier's operation `describe`. `known` starts zeroed. */
enum sb_status sb_spans_describe(struct sb_sql *sql, struct sb_map *known,
                                 const struct sb_log_key *key, uint64_t from,
                                 struct sb_log_span *span, struct sb_error *err);

void sb_spans_forget(struct sb_map *known);

#endif
