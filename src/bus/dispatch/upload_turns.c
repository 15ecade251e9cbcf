#include "bus/dispatch/upload_turns.h"

#include "bus/dispatch/controls.h"

/* Seconds of the budget that an upload may be allowed and not yet have sent. */
#define AHEAD_SECONDS 0.05

/* An eviction recalls a delivery too. That must not end the upload, or under steady overflow no
 * object would ever be stored. */
static bool is_unwanted(const struct sb_inflight *inflight)
{
    const struct sb_consumer *consumer = inflight->reader->consumer;
    const struct sb_delivery *delivery = &inflight->delivery;

    return !inflight->reader->channel ||
           (delivery->recalled && (consumer->bus->draining || sb_consumer_is_halted(consumer) ||
                                   delivery->subscription != consumer->entity));
}

bool sb_upload_wants_turn(struct sb_inflight *inflight)
{
    struct sb_pacing *pacing = &inflight->delivery.object.pacing;
    const uint64_t budget = inflight->reader->consumer->bus->meter->budget;
    const uint64_t sent = pacing->sent;

    if (!budget) {
        pacing->allowed = SB_PACING_UNLIMITED;
        return false;
    }
    if (!inflight->sent_at)
        return false;

    /* What went before there was a budget is not charged to it. */
    if (pacing->allowed == SB_PACING_UNLIMITED)
        inflight->spent = (double)sent;
    pacing->allowed = (uint64_t)inflight->spent;
    if (is_unwanted(inflight))
        pacing->is_abandoned = true;
    return !pacing->is_abandoned && pacing->allowed < pacing->wanted &&
           inflight->spent - (double)sent < (double)budget * AHEAD_SECONDS + 1;
}

void sb_upload_grant_turn(struct sb_inflight *inflight)
{
    struct sb_pacing *pacing = &inflight->delivery.object.pacing;
    struct sb_consumer *consumer = inflight->reader->consumer;
    const double turn = sb_meter_grant(consumer->bus->meter, &inflight->reader->channel->flow);

    sb_inflight_set_charge(inflight, inflight->charge,
                           SB_MIN(inflight->spent + turn, (double)pacing->wanted));
    pacing->allowed = (uint64_t)inflight->spent;
    sb_pool_note_taken(&consumer->sending->pooled, sb_steady_time());
}
