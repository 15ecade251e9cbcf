/* entities.h - entities made in a line, for tests that need a table. ACLs are written "a,node:b".
 */
#ifndef SB_ENTITIES_H
#define SB_ENTITIES_H

#include "routing/model/table.h"
#include "unit.h"

enum { TEST_EPOCH = 7 };

/* Each has a new id, and all the secrets of its kind. */
struct sb_entity *new_node(const char *name, const char *parent);
struct sb_entity *new_topic(const char *name, const char *publishers, const char *subscribers);
struct sb_entity *new_subscription(const char *name, const char *expression, const char *home);
struct sb_entity *new_principal(const char *name, enum sb_role role);
struct sb_entity *new_service(const char *name, const char *node, const char *callers);

/* Stamps the entity as a root would, and hands it to the table. Returns it, borrowed. */
const struct sb_entity *put(struct sb_table *table, struct sb_entity *entity);

/* A root's table with the nodes east, shop below it, till below that, and west. */
struct sb_table *new_tree(void);

/* Borrowed from the table; or NULL. */
const struct sb_entity *named(struct sb_table *table, enum sb_kind kind, const char *name);

/* As in "auth -fw (siem) ?old": a tombstone, a partial copy and an orphan. Lasts until the next. */
const char *names_of(const struct sb_entities *entities);

#endif
