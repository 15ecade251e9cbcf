#include "routing/access/seal.h"

#include "base/buf.h"

#define MARK UINT64_C(0xffffff)

static uint64_t sealed(uint64_t seal, uint64_t id)
{
    char input[2 * sizeof(uint64_t)];
    unsigned char hash[SB_HASH_SIZE];

    sb_put64(input, seal);
    sb_put64(input + sizeof seal, id & ~MARK);
    sb_sha256(input, sizeof input, hash);
    return (id & ~MARK) | (sb_get64((const char *)hash) & MARK);
}

uint64_t sb_seal_new_id(uint64_t seal, struct sb_random *random)
{
    uint64_t id = 0;

    while (id <= MARK)
        id = sb_random_id(random);
    return sealed(seal, id);
}

bool sb_seal_passes(uint64_t seal, uint64_t id)
{
    return id == seal || id == sealed(seal, id);
}
