/* random.h - randomness, from a table that a test can replace, and the one hash we use. */
#ifndef SB_BASE_RANDOM_H
#define SB_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

struct sb_random {
    void (*fill)(struct sb_random *random, void *out, size_t len);
};

/* Fit for secrets. Any thread may use it. */
extern struct sb_random sb_system_random;

/* A number from 1 to 2^63 - 1, which fits an SQL bigint and is never the "none" of zero. */
uint64_t sb_random_id(struct sb_random *random);

#define SB_HASH_SIZE 32

void sb_sha256(const void *data, size_t len, unsigned char out[SB_HASH_SIZE]);

#endif
