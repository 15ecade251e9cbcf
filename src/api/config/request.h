/* request.h - an entry as a request to routing/change/change.h, which judges it as it would any
 * other. */
#ifndef SB_API_CONFIG_REQUEST_H
#define SB_API_CONFIG_REQUEST_H

#include "api/config/fields.h"

/* Judges the settings that are being pushed to the node which is the change's subject. */
struct sb_settings_judge {
    enum sb_status (*check)(void *arg, const struct sb_change *change, const json_t *request,
                            struct sb_error *err);
    void *arg;
};

/* Makes the entity, or changes `old`. `edits` is an entry with only the fields that are to be set,
 * and an empty value for each that is taken away. The entity is the change's first. */
enum sb_status sb_config_request(struct sb_change *change, const struct sb_config_shape *shape,
                                 const struct sb_entity *old, const json_t *edits,
                                 struct sb_settings_judge judge, struct sb_error *err);

enum sb_status sb_config_remove(struct sb_change *change, enum sb_kind kind, const char *name,
                                struct sb_error *err);

#endif
