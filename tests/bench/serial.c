#include "tests/bench/serial.h"

#include <err.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"

#define BLANK "~0000000000"
#define DIGITS (sizeof BLANK - 2)
#define FILE_MAX (64 * SB_MIB)

static void find_serials(struct prefix_cache *prefix_cache, char *at, size_t len)
{
    const char *end = at + len;
    const size_t width = memmem(at, len, BLANK, strlen(BLANK)) ? 1 : 2;
    char blank[2 * sizeof BLANK] = "";

    for (size_t i = 0; i < strlen(BLANK); i++)
        blank[i * width] = BLANK[i];
    *prefix_cache = (struct prefix_cache){{at, len}, .width = width};
    while ((at = memmem(at, (size_t)(end - at), blank, width * strlen(BLANK))))
        SB_PUSH(prefix_cache->serials, prefix_cache->count, at += width);
    if (prefix_cache->count == 0)
        errx(2, "a template has no %s", BLANK);
}

struct prefix_cache *prefix_caches_read(const char *file, size_t count)
{
    struct sb_buf all = {0};
    struct sb_error error;

    if (sb_file_read(file, FILE_MAX, &all, &error) != SB_OK)
        errx(1, "%s", error.text);
    if (count == 0 || all.len % count != 0)
        errx(2, "%s does not hold %zu templates of one length", file, count);

    struct prefix_cache *prefix_caches = sb_calloc(count, sizeof *prefix_caches);
    size_t len = all.len / count;

    for (size_t i = 0; i < count; i++)
        find_serials(&prefix_caches[i], all.data + i * len, len);
    return prefix_caches;
}

struct sb_bytes prefix_cache_fill(const struct prefix_cache *prefix_cache, uint64_t *next)
{
    for (size_t i = 0; i < prefix_cache->count; i++) {
        uint64_t rest = (*next)++;

        for (size_t digit = DIGITS; rest > 0 && digit > 0; rest /= 10)
            prefix_cache->serials[i][--digit * prefix_cache->width] = (char)('0' + rest % 10);
    }
    return prefix_cache->bytes;
}

static uint64_t read_serial(const char *at, const char *end)
{
    uint64_t serial = 0;

    for (size_t i = 0; i < DIGITS; i++) {
        if (at + i == end || at[i] < '0' || at[i] > '9')
            errx(1, "an event's serial number is damaged");
        serial = serial * 10 + (uint64_t)(at[i] - '0');
    }
    return serial;
}

static void note(struct tally *tally, uint64_t serial, int64_t now)
{
    size_t byte = serial / 8;
    int bit = 1 << serial % 8;

    if (byte >= tally->seen.len)
        sb_buf_zeros(&tally->seen, byte - tally->seen.len + 4096);
    if (tally->seen.data[byte] & bit) {
        tally->repeats++;
        return;
    }
    tally->seen.data[byte] |= bit;
    tally->events++;
    tally->last = now;
    if (serial >= tally->end)
        tally->end = serial + 1;
    if (serial < tally->timed)
        tally->arrivals[serial] = now;
}

void tally_add(struct tally *tally, struct sb_bytes delivery)
{
    const char *at = delivery.data, *end = at + delivery.len;
    int64_t now = sb_steady_time();

    while ((at = memchr(at, BLANK[0], (size_t)(end - at))))
        note(tally, read_serial(++at, end), now);
    tally->deliveries++;
    tally->bytes += delivery.len;
}

void tally_describe(const struct tally *tally, struct sb_buf *out)
{
    sb_buf_printf(out,
                  "{\"events\":%" PRIu64 ",\"repeats\":%" PRIu64 ",\"end\":%" PRIu64
                  ",\"deliveries\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"last\":%" PRId64 "}",
                  tally->events, tally->repeats, tally->end, tally->deliveries, tally->bytes,
                  tally->last);
}
