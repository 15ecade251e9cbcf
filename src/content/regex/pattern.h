/* pattern.h - regular expressions, searched in time proportional to the text times their steps.
 *
 * Every way of matching is followed at once, so nothing backtracks. No C library in Debian offers
 * both that bound and the position of a mistake. A compiled pattern is immutable, so any thread
 * may search with it. docs/reference/conditions.md gives the syntax.
 */
#ifndef SB_CONTENT_REGEX_PATTERN_H
#define SB_CONTENT_REGEX_PATTERN_H

#include <stdbool.h>

#include "base/buf.h"

struct sb_pattern;

/* The caller owns *out. On failure it is NULL, and *offset is the byte where the mistake is. */
enum sb_status sb_pattern_compile(const char *text, struct sb_pattern **out, size_t *offset,
                                  struct sb_error *err);
void sb_pattern_free(struct sb_pattern *pattern); /* Accepts NULL. */

/* At most SB_PATTERN_STEPS_MAX. */
size_t sb_pattern_steps(const struct sb_pattern *pattern);

/* No more steps than this are visited for one character of any text. */
size_t sb_pattern_cost(const struct sb_pattern *pattern);

/* Whether some ASCII text leads from the start to one step in more than `most` ways, each of which
 * a matcher that backtracks would try. Also true if the pattern is too intricate to tell. */
bool sb_pattern_is_ambiguous(const struct sb_pattern *pattern, uint64_t most);

/* ASCII text that every match contains. It may be empty, and lasts as long as the pattern. */
const char *sb_pattern_literal(const struct sb_pattern *pattern);

/* Whether it matches anywhere in text, which may hold any bytes. */
bool sb_pattern_search(const struct sb_pattern *pattern, struct sb_bytes text);

#endif
