/* live_settings.h - keeps in force the settings that can change while the node runs.
 *
 * Those that its parent has pushed win over the node's own. A change applies whole, or not at all.
 * Control loop only.
 */
#ifndef SB_NODE_LIVE_SETTINGS_H
#define SB_NODE_LIVE_SETTINGS_H

#include "api/api.h"
#include "input/syslog/syslog.h"
#include "node/settings.h"

/* Set the first four, and zero the rest. */
struct sb_live_settings {
    struct sb_server *server;
    struct sb_syslog *syslog;
    struct sb_bus *bus;
    struct sb_tree *tree;

    struct sb_tuning own, in_force;
    struct sb_strings pushed;
};

enum sb_status sb_live_settings_set_own(struct sb_live_settings *live_settings,
                                        const struct sb_tuning *own, struct sb_error *err);
struct sb_live_values sb_live_settings_values(struct sb_live_settings *live_settings);
void sb_live_settings_free(struct sb_live_settings *live_settings);

#endif
