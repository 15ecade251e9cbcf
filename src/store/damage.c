#include "store/damage.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"

/* Past this many, all are forgotten, and may be told again. */
enum { REMEMBERED_MAX = 1000 };

enum { TEXT_SIZE = 2048 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sb_damage totals[SB_TIERS];
static struct sb_map remembered; /* By their text. */

void sb_damage_note(enum sb_tier_kind tier, uint64_t lost, const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    if (remembered.entries.count == REMEMBERED_MAX)
        sb_map_free(&remembered);

    bool is_new = !sb_map_put(&remembered, text, strlen(text), &totals[tier]);
    if (is_new) {
        totals[tier].reports++;
        totals[tier].lost += lost;
    }
    pthread_mutex_unlock(&lock);
    if (is_new)
        sb_log(SB_ERROR, "%s", text);
}

struct sb_damage sb_damage_so_far(enum sb_tier_kind tier)
{
    pthread_mutex_lock(&lock);
    struct sb_damage damage = totals[tier];
    pthread_mutex_unlock(&lock);
    return damage;
}
