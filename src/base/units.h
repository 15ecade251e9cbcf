/* units.h - counts, sizes and durations as people type and read them. */
#ifndef SB_BASE_UNITS_H
#define SB_BASE_UNITS_H

#include <stdint.h>

#include "base/error.h"

#define SB_KIB UINT64_C(1024)
#define SB_MIB (1024 * SB_KIB)
#define SB_GIB (1024 * SB_MIB)

#define SB_UNIT_TEXT 32

/* A whole number from least to most. */
enum sb_status sb_count_parse(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                              struct sb_error *err);

/* "4096", "10GiB", "1.5 MB". KB, MB, GB and TB count in thousands; KiB or K and so on in 1024s. */
enum sb_status sb_size_parse(const char *text, uint64_t *bytes, struct sb_error *err);

/* Also takes a part of a byte, as 0. The first release stored such sizes. */
enum sb_status sb_size_parse_stored(const char *text, uint64_t *bytes, struct sb_error *err);

/* As sb_size_parse, for a limit, which may be "off". That is the largest size, so it limits
 * nothing. */
#define SB_SIZE_OFF (UINT64_C(1) << 60)
enum sb_status sb_size_limit_parse(const char *text, uint64_t *bytes, struct sb_error *err);

/* "0", "90s", "10m", "1h30m", "7d", "2w". Any number but 0 needs its unit. */
enum sb_status sb_duration_parse(const char *text, uint64_t *seconds, struct sb_error *err);

/* Also refuses "6M", which may mean months, and "0.5s", which would be 0. It is for what a user
 * gives now, and not for what is stored. */
enum sb_status sb_duration_parse_strictly(const char *text, uint64_t *seconds,
                                          struct sb_error *err);

/* "10/s", "30/m", "100/h", or "off", which gives 0. */
enum sb_status sb_rate_parse(const char *text, uint64_t *per_hour, struct sb_error *err);

/* RFC 3339, of which the zone, the seconds or the whole time of day may be left out; or a duration,
 * for that long before now. Without a zone it is local time. Wall times are microseconds. */
enum sb_status sb_moment_parse(const char *text, int64_t now, int64_t *time, struct sb_error *err);

/* These return out. A size is rounded to one decimal; a duration is exact. */
char *sb_size_format(uint64_t bytes, char out[SB_UNIT_TEXT]);
char *sb_size_limit_format(uint64_t bytes, char out[SB_UNIT_TEXT]);
char *sb_duration_format(uint64_t seconds, char out[SB_UNIT_TEXT]);
char *sb_rate_format(uint64_t per_hour, char out[SB_UNIT_TEXT]);

#endif
