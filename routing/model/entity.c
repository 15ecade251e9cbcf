#include "routing/model/entity.h"
#include "content/wsdl/wsdl.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/model/field.h"
#include "routing/model/options.h"

const char *const sb_kind_names[] = {"topic",  "subscription", "principal",  "service", "node",
                                     "source", "group",        "join-token", NULL};
const char *const sb_on_full_names[] = {"block", "skip", NULL};
const char *const sb_role_names[] = {
    "plain", "viewer", "operator", "administrator", "local-administrator", NULL};
const char *const sb_given_role_names[] = {"plain", "viewer", "operator", "administrator", NULL};

struct sb_entity *sb_entity_new(enum sb_kind kind, uint64_t id, const char *name)
{
    struct sb_entity *entity = SB_NEW(struct sb_entity);

    atomic_init(&entity->refs, 1);
    entity->kind = kind;
    entity->id = id;
    SB_ASSERT(sb_text_copy(entity->name, sizeof entity->name, sb_bytes_of(name)));
    sb_fields_init(sb_fields_of(kind), entity);
    if (kind == SB_SUBSCRIPTION)
        entity->subscription.family = id;
    return entity;
}

struct sb_rules sb_rules_copy(const struct sb_rules *rules)
{
    struct sb_rules copy = {0};

    for (size_t i = 0; i < rules->count; i++) {
        SB_PUSH(copy.items, copy.count, rules->items[i]);
        sb_fields_retain(sb_rule_fields, &copy.items[i]);
    }
    return copy;
}

void sb_rules_free(struct sb_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        sb_fields_clear(sb_rule_fields, &rules->items[i], 0);
    free(rules->items);
    *rules = (struct sb_rules){0};
}

static struct sb_received *copy_received(const struct sb_received *from)
{
    struct sb_received *to = SB_NEW(struct sb_received);

    *to = *from;
    to->body = sb_strdup(from->body);
    for (int scope = 0; scope < SB_SCOPES; scope++) {
        to->required[scope] = sb_strings_copy(&from->required[scope]);
        if (from->unsupported[scope])
            to->unsupported[scope] = sb_strdup(from->unsupported[scope]);
    }
    return to;
}

void sb_received_free(struct sb_received *received)
{
    if (!received)
        return;
    for (int scope = 0; scope < SB_SCOPES; scope++) {
        sb_strings_free(&received->required[scope]);
        free(received->unsupported[scope]);
    }
    free(received->body);
    free(received);
}

struct sb_entity *sb_entity_copy(const struct sb_entity *entity)
{
    struct sb_entity *copy = sb_entity_new(entity->kind, entity->id, entity->name);
    const size_t fields = offsetof(struct sb_entity, topic); /* The union comes last. */

    copy->stamp = entity->stamp;
    copy->revision = entity->revision;
    copy->deleted = entity->deleted;
    copy->partial = entity->partial;
    copy->orphan = entity->orphan;
    copy->topic_problem = entity->topic_problem;
    copy->collected = entity->collected;
    copy->received = entity->received ? copy_received(entity->received) : NULL;
    for (size_t i = 0; i < entity->revoked.count; i++)
        SB_PUSH(copy->revoked.items, copy->revoked.count, entity->revoked.items[i]);
    memcpy((char *)copy + fields, (const char *)entity + fields, sizeof *entity - fields);
    sb_fields_retain(sb_fields_of(copy->kind), copy);
    return copy;
}

struct sb_entity *sb_entity_tombstone(const struct sb_entity *entity)
{
    struct sb_entity *tombstone = sb_entity_new(entity->kind, entity->id, entity->name);

    tombstone->deleted = true;
    if (entity->kind == SB_UNKNOWN_KIND) {
        tombstone->received = SB_NEW(struct sb_received);
        tombstone->received->body = sb_strdup("{}");
        memcpy(tombstone->received->kind, entity->received->kind, sizeof entity->received->kind);
    }
    return tombstone;
}

const char *sb_entity_kind_name(const struct sb_entity *entity)
{
    return entity->kind == SB_UNKNOWN_KIND ? entity->received->kind : sb_kind_names[entity->kind];
}

const struct sb_tokens *sb_tokens_of(const struct sb_entity *holder)
{
    static const struct sb_tokens none;

    switch (holder->kind) {
    case SB_PRINCIPAL:
        return &holder->principal.tokens;
    case SB_NODE:
        return &holder->node.tokens;
    case SB_SOURCE:
        return &holder->source.tokens;
    case SB_JOIN_TOKEN:
        return &holder->join_token.tokens;
    default:
        return &none;
    }
}

static size_t strings_size(const struct sb_strings *strings)
{
    size_t bytes = 0;

    for (size_t i = 0; i < strings->count; i++)
        bytes += strlen(strings->items[i]);
    return bytes;
}

static size_t filter_size(const struct sb_filter *filter)
{
    return strlen(sb_filter_where(filter)) + strlen(sb_filter_xpath(filter));
}

static size_t plain_text_size(const struct sb_field *fields, const void *item)
{
    size_t bytes = 0;

    for (const struct sb_field *field = fields; field->name; field++) {
        const void *member = (const char *)item + field->offset;

        if (field->accessor == &sb_strings_accessor)
            bytes += strings_size(member);
        else if (field->accessor == &sb_string_accessor && *(char *const *)member)
            bytes += strlen(*(char *const *)member);
    }
    return bytes;
}

size_t sb_entity_text_size(const struct sb_entity *entity)
{
    const struct sb_topic *topic = &entity->topic;

    if (entity->received)
        return strlen(entity->received->body);

    size_t bytes = plain_text_size(sb_fields_of(entity->kind), entity);
    if (entity->kind == SB_TOPIC) {
        for (size_t i = 0; i < topic->rules.count; i++)
            bytes += filter_size(topic->rules.items[i].filter) +
                     plain_text_size(sb_rule_fields, &topic->rules.items[i]);
        bytes += strlen(sb_xsd_text(topic->xsd));
    } else if (entity->kind == SB_SUBSCRIPTION) {
        for (size_t i = 0; i < sb_options_count(entity->subscription.options); i++)
            bytes += strlen(sb_options_at(entity->subscription.options, i)->text);
        bytes += filter_size(entity->subscription.filter);
    } else if (entity->kind == SB_SERVICE && entity->service.wsdl) {
        bytes += strlen(entity->service.wsdl->text);
    }
    return bytes;
}

enum sb_status sb_topic_need_no_hold(const struct sb_entity *topic, const char *fate,
                                     struct sb_error *err)
{
    if (topic->topic.holds.count == 0)
        return SB_OK;
    return sb_fail(err, SB_CONFLICT, "topic \"%s\" is under the hold \"%s\", so it cannot be %s",
                   topic->name, topic->topic.holds.items[0], fate);
}

const struct sb_entity *sb_entity_ref(const struct sb_entity *entity)
{
    sb_ref_take(&((struct sb_entity *)entity)->refs);
    return entity;
}

void sb_entity_unref(const struct sb_entity *entity)
{
    struct sb_entity *held = (struct sb_entity *)entity;

    if (!held || !sb_ref_drop(&held->refs))
        return;
    sb_fields_clear(sb_fields_of(held->kind), held, 0);
    sb_received_free(held->received);
    free(held->revoked.items);
    free(held);
}

/* No name that a user chooses has a '~'. */
static void name_predecessor(char out[SB_NAME_MAX + 1], const char *name, uint64_t counter)
{
    snprintf(out, SB_NAME_MAX + 1, "%.43s~%" PRIu64, name, counter);
}

void sb_predecessor_rename(struct sb_entity *predecessor, uint64_t counter)
{
    char name[SB_NAME_MAX + 1];

    name_predecessor(name, predecessor->name, counter);
    memcpy(predecessor->name, name, strlen(name) + 1);
}

bool sb_predecessor_had_name(const struct sb_entity *subscription, const char *name)
{
    const char *tilde = strchr(subscription->name, '~');
    char expected[SB_NAME_MAX + 1];

    if (!tilde)
        return false;
    name_predecessor(expected, name, strtoull(tilde + 1, NULL, 10));
    return strcmp(subscription->name, expected) == 0;
}
