#include "routing/access/id_check.h"

#include "base/buf.h"

#define CHECK_BITS UINT64_C(0xffffff)

static uint64_t with_check_bits(uint64_t salt, uint64_t id)
{
    char input[2 * sizeof(uint64_t)];
    unsigned char hash[SB_HASH_SIZE];

    sb_put64(input, salt);
    sb_put64(input + sizeof salt, id & ~CHECK_BITS);
    sb_sha256(input, sizeof input, hash);
    return (id & ~CHECK_BITS) | (sb_get64((const char *)hash) & CHECK_BITS);
}

uint64_t sb_id_check_new_id(uint64_t salt, struct sb_random *random)
{
    uint64_t id = 0;

    while (id <= CHECK_BITS)
        id = sb_random_id(random);
    return with_check_bits(salt, id);
}

bool sb_id_check_passes(uint64_t salt, uint64_t id)
{
    return id == salt || id == with_check_bits(salt, id);
}
