#include "routing/priority.h"

#include <stddef.h>

const char *const sb_priority_names[] = {"low", "normal", "high", NULL};
const char *const sb_tier_names[] = {"transient", "durable", "persistent", "auto", NULL};
