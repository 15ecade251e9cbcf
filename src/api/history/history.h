/* history.h - a day of a node's traffic, in periods of five minutes.
 *
 * A series is the node as a whole, or one of its topics, subscriptions or links. One that has
 * always been idle and healthy takes no memory. This module does no I/O, and reads no clock: `now`
 * is a wall time, which may jump either way. docs/reference/formats.md gives the encoding.
 */
#ifndef SB_API_HISTORY_HISTORY_H
#define SB_API_HISTORY_HISTORY_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/units.h"

#define SB_HISTORY_PERIOD (300 * SB_SECOND)
enum { SB_HISTORY_PERIODS = 288, SB_HISTORY_SERIES_MAX = 4000 };

/* The encoding of the largest history is smaller than this. */
#define SB_HISTORY_BYTES_MAX (16 * SB_MIB)

enum sb_series_kind { SB_SERIES_NODE, SB_SERIES_TOPIC, SB_SERIES_SUBSCRIPTION, SB_SERIES_LINK };
enum { SB_SERIES_KINDS = SB_SERIES_LINK + 1 };
extern const char *const sb_series_kind_names[SB_SERIES_KINDS];

/* What a series shows at one moment. The counters run from the start of the process. */
struct sb_history_sample {
    uint64_t events;  /* Accepted by a topic, or delivered by a subscription or a link. */
    uint64_t failed;  /* Refused, dropped or made dead letters. */
    uint64_t backlog; /* Events that a topic holds, or that are queued. */
    bool is_unhealthy;
};

/* One period of a series. The numbers stop at UINT32_MAX. */
struct sb_history_point {
    uint32_t events, failed; /* How much each counter rose. */
    uint32_t backlog;        /* The largest. */
    bool was_unhealthy;      /* At any sample. */
};

struct sb_history *sb_history_new(void);
void sb_history_free(struct sb_history *history);

/* Call it before each round of samples. Returns true if another period has begun. */
bool sb_history_advance(struct sb_history *history, int64_t now);

/* Not for SB_SERIES_NODE, whose name is "". That one is the sum of the others, apart from the
 * topics' backlog and the deliveries. */
void sb_history_add(struct sb_history *history, enum sb_series_kind kind, const char *name,
                    struct sb_history_sample sample);

/* False if the series is left out, because there are SB_HISTORY_SERIES_MAX others. */
bool sb_history_covers(const struct sb_history *history, enum sb_series_kind kind,
                       const char *name);

/* Visits the periods of the last day in which there were samples, the oldest first. */
typedef void sb_history_visitor(void *arg, int64_t start, struct sb_history_point point);
void sb_history_visit(const struct sb_history *history, enum sb_series_kind kind, const char *name,
                      sb_history_visitor *visit, void *arg);

void sb_history_encode(const struct sb_history *history, struct sb_buf *out);

/* NULL if the bytes are damaged, or of another version. */
struct sb_history *sb_history_decode(struct sb_bytes bytes);

#endif
