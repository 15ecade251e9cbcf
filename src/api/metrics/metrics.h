/* metrics.h - writes the node's metrics in Prometheus's text format.
 *
 * One table declares every metric, and the manual's reference is made from it. A series has at most
 * one label, or a pair that counts as one. A label has at most max-metric-names values, and the
 * value "_other" stands for all the rest.
 */
#ifndef SB_API_METRICS_METRICS_H
#define SB_API_METRICS_METRICS_H

#include "api/api.h"

#define SB_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct sb_metric {
    const char *name, *type, *help;
    const char *label; /* Empty if it has none. */
};

/* False past the last. */
bool sb_metric_at(size_t index, struct sb_metric *out);

/* On the control loop, with a report on the whole bus. */
void sb_metrics_write(const struct sb_api *api, const struct sb_report *report, struct sb_buf *out);

#endif
