/* entities.c - makes the entities, and counts out their ids and stamps. */
#include "entities.h"

#include <stdio.h>

#include "base/alloc.h"

static uint64_t last_id, last_counter;

struct sb_entity *new_node(const char *name, const char *parent)
{
    struct sb_entity *entity = sb_entity_new(SB_NODE, ++last_id, name);

    snprintf(entity->node.parent, sizeof entity->node.parent, "%s", parent);
    entity->node.tokens = (struct sb_tokens){.items = {{.hash = "hash"}}, .count = 1};
    return entity;
}

struct sb_entity *new_topic(const char *name, const char *publishers, const char *subscribers)
{
    struct sb_entity *entity = sb_entity_new(SB_TOPIC, ++last_id, name);

    sb_strings_split(&entity->topic.publishers, publishers, ',');
    sb_strings_split(&entity->topic.subscribers, subscribers, ',');
    return entity;
}

struct sb_entity *new_subscription(const char *name, const char *expression, const char *home)
{
    struct sb_entity *entity = sb_entity_new(SB_SUBSCRIPTION, ++last_id, name);
    struct sb_subscription *wish = &entity->subscription;
    struct sb_error err;

    assert_int_equal(sb_expression_parse(expression, &wish->expression, &err), SB_OK);
    snprintf(wish->home, sizeof wish->home, "%s", home);
    wish->url = sb_strdup("http://receiver.invalid/");
    sb_strings_add(&wish->headers, "Authorization: secret");
    return entity;
}

struct sb_entity *new_principal(const char *name, enum sb_role role)
{
    struct sb_entity *entity = sb_entity_new(SB_PRINCIPAL, ++last_id, name);

    entity->principal.role = role;
    entity->principal.tokens = (struct sb_tokens){.items = {{.hash = "hash"}}, .count = 1};
    return entity;
}

struct sb_entity *new_service(const char *name, const char *node, const char *callers)
{
    struct sb_entity *entity = sb_entity_new(SB_SERVICE, ++last_id, name);

    snprintf(entity->service.node, sizeof entity->service.node, "%s", node);
    sb_strings_add(&entity->service.actions, "Open");
    sb_strings_add(&entity->service.urls, "http://door.invalid/");
    sb_strings_split(&entity->service.callers, callers, ',');
    return entity;
}

const struct sb_entity *put(struct sb_table *table, struct sb_entity *entity)
{
    entity->stamp = (struct sb_stamp){TEST_EPOCH, ++last_counter};
    entity->revision = last_counter;
    sb_table_put(table, entity);
    sb_entity_unref(entity);
    return entity;
}

struct sb_table *new_tree(void)
{
    struct sb_table *table = sb_table_new();

    put(table, new_node("east", ""));
    put(table, new_node("shop", "east"));
    put(table, new_node("till", "shop"));
    put(table, new_node("west", ""));
    return table;
}

const struct sb_entity *named(struct sb_table *table, enum sb_kind kind, const char *name)
{
    const struct sb_entity *entity = sb_table_find(table, kind, name);

    sb_entity_unref(entity);
    return entity;
}

const char *names_of(const struct sb_entities *entities)
{
    static char text[1024];
    size_t len = 0;

    text[0] = '\0';
    for (size_t i = 0; i < entities->count && len < sizeof text; i++) {
        const struct sb_entity *entity = entities->items[i];

        len +=
            (size_t)snprintf(text + len, sizeof text - len, "%s%s%s%s%s%s", i ? " " : "",
                             entity->orphan ? "?" : "", entity->deleted ? "-" : "",
                             entity->partial ? "(" : "", entity->name, entity->partial ? ")" : "");
    }
    return text;
}
