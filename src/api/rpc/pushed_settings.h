/* pushed_settings.h - applies the settings that the root has stored in this node's entity.
 *
 * If they fail, the node keeps those that were in force, and asks the root to roll the entity back.
 * That works the same whether the node was connected when they changed, or came back later. Control
 * loop only.
 */
#ifndef SB_API_RPC_PUSHED_SETTINGS_H
#define SB_API_RPC_PUSHED_SETTINGS_H

#include "api/context.h"

struct sb_pushed_settings;

struct sb_pushed_settings *sb_pushed_settings_new(struct sb_api *api);
void sb_pushed_settings_free(struct sb_pushed_settings *pushed);

/* Applies those that were stored when the node last ran. */
void sb_pushed_settings_start(struct sb_pushed_settings *pushed);

/* After an entity of any kind has changed in the routing table. */
void sb_pushed_settings_note(struct sb_pushed_settings *pushed, const struct sb_entity *entity);

#endif
