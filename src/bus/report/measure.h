/* measure.h - gathers the counters of a subscription or a link, and the facts from which health.h
 * decides its state.
 *
 * A subscription is measured together with its predecessors: see queue/family.h. Only the bus's
 * thread uses this module.
 */
#ifndef SB_BUS_MEASURE_H
#define SB_BUS_MEASURE_H

#include "bus/queue/family.h"
#include "bus/report/health.h"

/* Covers all that the consumer includes. The facts are valid until the bus next changes. If the
 * consumer is the head of its family, this also brings the family's history up to date. */
void sb_family_measure(const struct sb_consumer *consumer, struct sb_counters *counters,
                       struct sb_health_facts *facts);

/* sb_health_judge, with the family's history. */
enum sb_health sb_family_judge(struct sb_family *family, const struct sb_health_facts *facts,
                               int64_t now, struct sb_buf *reason);

#endif
