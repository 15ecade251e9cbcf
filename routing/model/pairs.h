/* pairs.h - lists whose items have the form NAME=VALUE, with each name at most once. A node's
 * settings and labels are such lists.
 */
#ifndef SB_ROUTING_MODEL_PAIRS_H
#define SB_ROUTING_MODEL_PAIRS_H

#include "base/string_list.h"

/* The value, or NULL if the list lacks the name. The name ends at its first '=', if it has one. */
const char *sb_pairs_find(const struct sb_strings *pairs, const char *name);

/* Puts the pair last, in place of any that has its name. NAME= only removes that one. */
void sb_pairs_put(struct sb_strings *pairs, const char *pair);

/* The same for a name, which ends as for sb_pairs_find, and a value. */
void sb_pairs_set(struct sb_strings *pairs, const char *name, const char *value);

#endif
