#include "bus/senders/host_masks.h"

#include "routing/transform/actions.h"

static void add_target(struct sb_host_masks *masks, struct sb_directory *directory,
                       const char *name)
{
    for (size_t i = 0; i < masks->topics.count; i++)
        if (strcmp(masks->topics.items[i]->name, name) == 0)
            return;

    const struct sb_route *route = sb_directory_find(directory, sb_bytes_of(name));
    if (route)
        sb_entities_add(&masks->topics, route->topic);
    sb_route_unref(route);
}

void sb_host_masks_load(struct sb_host_masks *masks, struct sb_directory *directory,
                        const struct sb_entity *topic)
{
    if (masks->topics.count && masks->topics.items[0] == topic)
        return;
    sb_entities_free(&masks->topics);
    sb_entities_add(&masks->topics, topic);
    masks->version = 0;
    for (size_t i = 0; i < masks->topics.count; i++) {
        const struct sb_rules *rules = &masks->topics.items[i]->topic.rules;

        if (sb_rules_mask(rules))
            masks->version += masks->topics.items[i]->stamp.counter + 1;
        for (size_t n = 0; n < rules->count; n++)
            if (sb_rule_target(&rules->items[n]))
                add_target(masks, directory, sb_rule_target(&rules->items[n]));
    }
}

void sb_host_masks_free(struct sb_host_masks *masks)
{
    sb_entities_free(&masks->topics);
    sb_mask_buffers_free(&masks->buffers);
    sb_buf_free(&masks->attribute);
}

static void apply_rules(struct sb_host_masks *masks, const struct sb_topic *topic,
                        struct sb_mask_event *event)
{
    for (size_t i = 0; i < topic->rules.count; i++) {
        const struct sb_rule *rule = &topic->rules.items[i];
        const char *key = rule->hash && topic->hash_key ? topic->hash_key : "";

        if (rule->actions)
            sb_masks_run(rule->actions->masks, rule->actions->mask_count, sb_bytes_of(key), event,
                         &masks->buffers);
    }
}

const char *sb_host_masks_apply(struct sb_host_masks *masks, const char *host)
{
    if (masks->version && host[0]) {
        masks->attribute.len = 0;
        sb_attribute_add(&masks->attribute, "host", sb_bytes_of(host));

        struct sb_mask_event event = {.type = SB_TEXT,
                                      .payload = sb_bytes_of(""),
                                      .attributes = sb_buf_bytes(&masks->attribute),
                                      .fields = sb_bytes_of(""),
                                      .path = masks->topics.items[0]->name};
        for (size_t i = 0; i < masks->topics.count; i++)
            apply_rules(masks, &masks->topics.items[i]->topic, &event);
        host = sb_event_attribute(&(struct sb_event){.attributes = event.attributes}, "host");
    }
    return host && !strstr(host, "[masked]") ? host : "";
}
