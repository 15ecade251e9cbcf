/* limit_table.h - the limits that are settings: their names, ranges and defaults, and the values in
 * force. Fixed limits are in base/limits.h, and docs/reference/limits.md states both kinds.
 *
 * A setting applies only to new input. Data that is stored, or that another node has accepted, is
 * read within the fixed limits, so lowering a setting makes nothing unreadable. Any thread may read
 * the values in force.
 */
#ifndef SB_BASE_LIMIT_TABLE_H
#define SB_BASE_LIMIT_TABLE_H

#include <stdbool.h>

#include "base/limits.h"

enum sb_limit {
    SB_LIMIT_BODY,
    SB_LIMIT_INFLATED,
    SB_LIMIT_EVENT,
    SB_LIMIT_NESTING,
    SB_LIMIT_ATTRIBUTES,
    SB_LIMIT_NAMESPACES,
    SB_LIMIT_HEADERS,
    SB_LIMIT_CONNECTIONS,
    SB_LIMIT_CONNECTIONS_PER_ADDRESS,
    SB_LIMIT_HEADER_TIMEOUT,
    SB_LIMIT_BODY_TIMEOUT,
    SB_LIMIT_BODY_RATE,
    SB_LIMIT_BUFFERED,
    SB_LIMIT_SUBSCRIPTIONS,
    SB_LIMIT_FILTER_COST,
    SB_LIMIT_AMBIGUITY,
    SB_LIMIT_PUBLISH_RATE,
    SB_LIMIT_METRIC_NAMES,
    SB_LIMITS
};

#define SB_LIMIT_OFF UINT64_MAX
#define SB_LIMIT_TEXT 80

enum sb_limit_unit { SB_IN_BYTES, SB_IN_NUMBER, SB_IN_SECONDS, SB_IN_EVENTS_AN_HOUR };

struct sb_limit_row {
    const char *name;
    enum sb_limit_unit unit;
    uint64_t least, default_value, most; /* If most is SB_LIMIT_OFF, "off" is allowed. */
    const char *help;
    bool needs_restart;
};

extern const struct sb_limit_row sb_limit_rows[SB_LIMITS];

/* What stands for the value in a flag's help, such as "SIZE". */
const char *sb_limit_value_name(enum sb_limit limit);

/* Zeroed, it holds the defaults. */
struct sb_limits {
    uint64_t given[SB_LIMITS];
};

enum sb_status sb_limits_set(struct sb_limits *limits, enum sb_limit limit, const char *text,
                             struct sb_error *err);
void sb_limits_enforce(const struct sb_limits *limits);

/* The value in force. */
uint64_t sb_limit(enum sb_limit limit);

/* These return out. The first is exact, and sb_limits_set reads it. The second is for a refusal,
 * and names the setting if the value is the one in force: "16 MiB (max-body)". */
char *sb_limit_format(enum sb_limit limit, uint64_t value, char out[SB_LIMIT_TEXT]);
char *sb_limit_cite(enum sb_limit limit, uint64_t value, char out[SB_LIMIT_TEXT]);

/* The citation of the value in force. It lasts until the end of the block. */
#define SB_CITE(limit) sb_limit_cite(limit, sb_limit(limit), (char[SB_LIMIT_TEXT]){0})

#endif
