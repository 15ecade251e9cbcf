#include "routing/model/entity.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/model/options.h"
#include "routing/transform/rules.h"

const char *const sb_priority_names[] = {"low", "normal", "high", NULL};
const char *const sb_tier_names[] = {"transient", "durable", "persistent", "auto", NULL};
const char *const sb_kind_names[] = {"topic", "subscription", "principal", "service",
                                     "node",  "source",       NULL};
const char *const sb_on_full_names[] = {"block", "skip", NULL};
const char *const sb_role_names[] = {
    "plain", "viewer", "operator", "administrator", "local-administrator", NULL};
const char *const sb_given_role_names[] = {"plain", "viewer", "operator", "administrator", NULL};

void sb_strings_add(struct sb_strings *strings, const char *text)
{
    SB_PUSH(strings->items, strings->count, sb_strdup(text));
}

void sb_strings_split(struct sb_strings *strings, const char *text, char separator)
{
    struct sb_bytes rest = sb_bytes_of(text), item;

    while (sb_text_split(&rest, separator, &item)) {
        item = sb_text_trim(item);
        if (item.len)
            SB_PUSH(strings->items, strings->count, sb_strndup(item.data, item.len));
    }
}

bool sb_strings_contain(const struct sb_strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], text) == 0)
            return true;
    return false;
}

void sb_strings_free(struct sb_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct sb_strings){0};
}

struct sb_strings sb_strings_copy(const struct sb_strings *strings)
{
    struct sb_strings copy = {0};

    for (size_t i = 0; i < strings->count; i++)
        sb_strings_add(&copy, strings->items[i]);
    return copy;
}

bool sb_strings_equal(const struct sb_strings *a, const struct sb_strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

struct sb_entity *sb_entity_new(enum sb_kind kind, uint64_t id, const char *name)
{
    struct sb_entity *entity = SB_NEW(struct sb_entity);

    atomic_init(&entity->refs, 1);
    entity->kind = kind;
    entity->id = id;
    SB_ASSERT(sb_text_copy(entity->name, sizeof entity->name, sb_bytes_of(name)));
    if (kind == SB_TOPIC)
        entity->topic = (struct sb_topic){
            .tier = SB_TIER_AUTO, .retention = 86400, .quota = SB_QUOTA_NONE, .weight = 1};
    if (kind == SB_SUBSCRIPTION)
        entity->subscription = (struct sb_subscription){
            .family = id, .tier = SB_TIER_AUTO, .on_full = SB_SKIP, .batch = SB_BATCH_DEFAULT};
    if (kind == SB_SERVICE)
        entity->service.timeout = SB_SERVICE_SECONDS_DEFAULT;
    return entity;
}

static void copy_subscription(struct sb_subscription *to, const struct sb_subscription *from)
{
    struct sb_error err;

    *to = *from;
    sb_filter_ref(to->filter);
    sb_options_ref(to->options);
    to->url = from->url ? sb_strdup(from->url) : NULL;
    to->reference = from->reference ? sb_strdup(from->reference) : NULL;
    to->headers = sb_strings_copy(&from->headers);
    if (from->expression)
        SB_ASSERT(sb_expression_parse(sb_expression_text(from->expression), &to->expression,
                                      &err) == SB_OK);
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

    copy->stamp = entity->stamp;
    copy->revision = entity->revision;
    copy->deleted = entity->deleted;
    copy->partial = entity->partial;
    copy->orphan = entity->orphan;
    copy->collected = entity->collected;
    copy->received = entity->received ? copy_received(entity->received) : NULL;
    for (size_t i = 0; i < entity->revoked.count; i++)
        SB_PUSH(copy->revoked.items, copy->revoked.count, entity->revoked.items[i]);
    switch (entity->kind) {
    case SB_TOPIC:
        copy->topic = entity->topic;
        copy->topic.publishers = sb_strings_copy(&entity->topic.publishers);
        copy->topic.subscribers = sb_strings_copy(&entity->topic.subscribers);
        copy->topic.former_publishers = sb_strings_copy(&entity->topic.former_publishers);
        copy->topic.holds = sb_strings_copy(&entity->topic.holds);
        copy->topic.rules = sb_rules_copy(&entity->topic.rules);
        sb_xsd_ref(copy->topic.xsd);
        break;
    case SB_SUBSCRIPTION:
        copy_subscription(&copy->subscription, &entity->subscription);
        break;
    case SB_PRINCIPAL:
        copy->principal = entity->principal;
        copy->principal.certificates = sb_strings_copy(&entity->principal.certificates);
        break;
    case SB_SERVICE:
        copy->service = entity->service;
        copy->service.actions = sb_strings_copy(&entity->service.actions);
        copy->service.urls = sb_strings_copy(&entity->service.urls);
        copy->service.callers = sb_strings_copy(&entity->service.callers);
        break;
    case SB_NODE:
        copy->node = entity->node;
        copy->node.settings = sb_strings_copy(&entity->node.settings);
        copy->node.former_nodes = sb_strings_copy(&entity->node.former_nodes);
        break;
    case SB_SOURCE:
        copy->source = entity->source;
        copy->source.path = entity->source.path ? sb_strdup(entity->source.path) : NULL;
        copy->source.producer = sb_producer_copy(&entity->source.producer);
        break;
    case SB_UNKNOWN_KIND:
        break;
    }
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

static size_t bulk_of(const struct sb_strings *strings)
{
    size_t bytes = 0;

    for (size_t i = 0; i < strings->count; i++)
        bytes += strlen(strings->items[i]);
    return bytes;
}

static size_t filter_bulk(const struct sb_filter *filter)
{
    return strlen(sb_filter_where(filter)) + strlen(sb_filter_xpath(filter));
}

size_t sb_entity_bulk(const struct sb_entity *entity)
{
    const struct sb_topic *topic = &entity->topic;
    size_t bytes = 0;

    if (entity->received)
        return strlen(entity->received->body);
    switch (entity->kind) {
    case SB_TOPIC:
        for (size_t i = 0; i < topic->rules.count; i++)
            bytes += filter_bulk(topic->rules.items[i].filter);
        return bytes + strlen(sb_xsd_text(topic->xsd)) + bulk_of(&topic->publishers) +
               bulk_of(&topic->subscribers) + bulk_of(&topic->former_publishers);
    case SB_SUBSCRIPTION:
        for (size_t i = 0; i < sb_options_count(entity->subscription.options); i++)
            bytes += strlen(sb_options_at(entity->subscription.options, i)->text);
        return bytes + filter_bulk(entity->subscription.filter) +
               bulk_of(&entity->subscription.headers);
    case SB_SERVICE:
        return bulk_of(&entity->service.actions) + bulk_of(&entity->service.urls) +
               bulk_of(&entity->service.callers);
    case SB_NODE:
        return bulk_of(&entity->node.settings) + bulk_of(&entity->node.former_nodes);
    default:
        return 0;
    }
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
    switch (held->kind) {
    case SB_TOPIC:
        sb_strings_free(&held->topic.publishers);
        sb_strings_free(&held->topic.subscribers);
        sb_strings_free(&held->topic.former_publishers);
        sb_strings_free(&held->topic.holds);
        sb_rules_free(&held->topic.rules);
        sb_xsd_unref(held->topic.xsd);
        break;
    case SB_SUBSCRIPTION:
        sb_expression_free(held->subscription.expression);
        sb_filter_unref(held->subscription.filter);
        sb_options_unref(held->subscription.options);
        free(held->subscription.url);
        free(held->subscription.reference);
        sb_strings_free(&held->subscription.headers);
        break;
    case SB_PRINCIPAL:
        sb_strings_free(&held->principal.certificates);
        break;
    case SB_SERVICE:
        sb_strings_free(&held->service.actions);
        sb_strings_free(&held->service.urls);
        sb_strings_free(&held->service.callers);
        break;
    case SB_NODE:
        sb_strings_free(&held->node.settings);
        sb_strings_free(&held->node.former_nodes);
        break;
    case SB_SOURCE:
        free(held->source.path);
        sb_producer_free(&held->source.producer);
        break;
    case SB_UNKNOWN_KIND:
        break;
    }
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
