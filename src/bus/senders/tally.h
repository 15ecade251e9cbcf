/* tally.h - what one publishing thread has heard from its senders since the sender table last took
 * it in.
 *
 * A tally has a fixed size, so counting an event allocates nothing. The caller locks it.
 */
#ifndef SB_BUS_SENDERS_TALLY_H
#define SB_BUS_SENDERS_TALLY_H

#include "bus/senders/sender_table.h"

enum { SB_TALLY_ENTRIES = 2048, SB_TALLY_BUCKETS = 4 * SB_TALLY_ENTRIES };

/* Who has sent something, and where to. */
struct sb_sender_key {
    const struct sb_entity *topic;  /* That it published on. */
    const struct sb_entity *target; /* That rules routed the event to; or `topic` again. */
    struct sb_bytes host;           /* May be empty. Only as much as fits in an entry counts. */
    const char *address;
};

struct sb_tally_entry {
    const struct sb_entity *topic, *target; /* References. */
    struct sb_activity activity;
    uint16_t bucket, host_len;
    char address[SB_SENDER_ADDRESS_SIZE];
    char host[SB_SENDER_NAME_SIZE];
};

/* Zeroed is empty. */
struct sb_tally {
    size_t count;
    uint16_t buckets[SB_TALLY_BUCKETS]; /* 0, or 1 more than the index of an entry. */
    struct sb_tally_entry entries[SB_TALLY_ENTRIES];
};

/* False if there is no space for the sender. An empty tally always has space. */
bool sb_tally_add(struct sb_tally *tally, const struct sb_sender_key *key,
                  const struct sb_activity *activity);
void sb_tally_clear(struct sb_tally *tally);

#endif
