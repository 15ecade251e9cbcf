/* damage.h - counts the corruption that the tiers have found since the process started. Any thread
 * may call.
 *
 * Each piece of damage is logged and counted once, however many readers meet it. The bus publishes
 * the counts on _status.
 */
#ifndef SB_STORE_DAMAGE_H
#define SB_STORE_DAMAGE_H

#include "routing/model/entity.h"

struct sb_damage {
    uint64_t reports;
    uint64_t lost; /* Events, as far as they can be counted. */
};

/* The text holds the word "corrupt", and is what tells one report from another. */
void sb_damage_note(enum sb_tier_kind tier, uint64_t lost, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct sb_damage sb_damage_so_far(enum sb_tier_kind tier);

#endif
