/* settings_applier.h - applies the live settings, which are those that can change while the node
 * runs.
 *
 * Settings that the parent has pushed override the node's own. A change applies as a whole or not
 * at all. Call these functions on the control loop.
 */
#ifndef SB_NODE_SETTINGS_APPLIER_H
#define SB_NODE_SETTINGS_APPLIER_H

#include "api/api.h"
#include "input/listener/listeners.h"
#include "node/settings.h"

/* Set the first four, and zero the rest. */
struct sb_settings_applier {
    struct sb_server *server;
    struct sb_listeners *listeners;
    struct sb_bus *bus;
    struct sb_tree *tree;

    struct sb_live_settings own, in_force;
    struct sb_strings pushed;
};

enum sb_status sb_settings_applier_set_own(struct sb_settings_applier *applier,
                                           const struct sb_live_settings *own,
                                           struct sb_error *err);
struct sb_live_values sb_settings_applier_values(struct sb_settings_applier *applier);
void sb_settings_applier_free(struct sb_settings_applier *applier);

#endif
