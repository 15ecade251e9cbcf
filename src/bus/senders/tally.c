#include "bus/senders/tally.h"

#include "base/text.h"

/* Names that are chosen to collide then only make the tally fill sooner. */
enum { PROBES_MAX = 16 };

static uint64_t hash_of(uint64_t seed, struct sb_bytes name)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = seed, word = 0;
    size_t at = 0;

    for (; at + sizeof word <= name.len; at += sizeof word) {
        memcpy(&word, name.data + at, sizeof word);
        hash = (hash ^ word) * multiplier;
        hash ^= hash >> 32;
    }
    for (; at < name.len; at++)
        hash = hash * 257 + (unsigned char)name.data[at];
    return hash * multiplier >> 48;
}

static bool matches(const struct sb_tally_entry *entry, const struct sb_sender_key *key)
{
    size_t len = SB_MIN(key->host.len, sizeof entry->host - 1);

    return entry->topic == key->topic && entry->target == key->target && entry->host_len == len &&
           (len ? memcmp(entry->host, key->host.data, len)
                : strncmp(entry->address, key->address, sizeof entry->address - 1)) == 0;
}

static void add_entry(struct sb_tally *tally, size_t bucket, const struct sb_sender_key *key,
                      const struct sb_activity *activity)
{
    struct sb_tally_entry *entry = &tally->entries[tally->count++];

    tally->buckets[bucket] = (uint16_t)tally->count;
    entry->topic = sb_entity_ref(key->topic);
    entry->target = sb_entity_ref(key->target);
    entry->activity = *activity;
    entry->bucket = (uint16_t)bucket;
    entry->host_len = (uint16_t)SB_MIN(key->host.len, sizeof entry->host - 1);
    sb_text_copy(entry->host, sizeof entry->host, key->host);
    sb_text_copy(entry->address, sizeof entry->address, sb_bytes_of(key->address));
}

bool sb_tally_add(struct sb_tally *tally, const struct sb_sender_key *key,
                  const struct sb_activity *activity)
{
    uint64_t hash = hash_of(key->target->id, key->host.len ? key->host : sb_bytes_of(key->address));

    for (size_t probe = 0; probe < PROBES_MAX; probe++) {
        size_t bucket = (hash + probe) % SB_TALLY_BUCKETS, number = tally->buckets[bucket];

        if (number == 0) {
            if (tally->count == SB_TALLY_ENTRIES)
                return false;
            add_entry(tally, bucket, key, activity);
            return true;
        }
        if (matches(&tally->entries[number - 1], key)) {
            sb_activity_add(&tally->entries[number - 1].activity, activity);
            return true;
        }
    }
    return false;
}

void sb_tally_clear(struct sb_tally *tally)
{
    for (size_t i = 0; i < tally->count; i++) {
        tally->buckets[tally->entries[i].bucket] = 0;
        sb_entity_unref(tally->entries[i].topic);
        sb_entity_unref(tally->entries[i].target);
    }
    tally->count = 0;
}
