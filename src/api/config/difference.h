/* difference.h - how two complete entries of one kind differ. Results are new references. */
#ifndef SB_API_CONFIG_DIFFERENCE_H
#define SB_API_CONFIG_DIFFERENCE_H

#include "api/config/fields.h"

/* As sb_config_request takes them. `before` is NULL for a new entity. NULL if there are none. */
json_t *sb_config_edits(const struct sb_config_shape *shape, const json_t *before,
                        const json_t *wanted);

/* [{name, before, after}], with no secret, and with neither side if it has no such value. Of a new
 * entity, only the fields that are not as usual. */
json_t *sb_config_difference(struct sb_change *at, const struct sb_config_shape *shape,
                             const json_t *before, const json_t *after);

#endif
