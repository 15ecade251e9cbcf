/* subscription.c - making, changing and deleting subscriptions. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "base/url_secrets.h"
#include "routing/access/acl.h"
#include "routing/change/steps.h"
#include "routing/match/path.h"
#include "routing/model/destination.h"
#include "routing/model/group.h"

static enum sb_status may_read(struct sb_change *change, const struct sb_expression *expression,
                               const struct sb_entity *reader, const char *home,
                               struct sb_error *err)
{
    const char *node = strcmp(home, SB_ORIGIN) == 0 ? NULL : home;

    SB_TRY(sb_acl_may_read_subchannels(expression, reader, err));
    for (unsigned i = 0; sb_expression_topic(expression, i); i++) {
        const char *name = sb_expression_topic(expression, i);
        const struct sb_entity *topic = sb_change_look_up(change, SB_TOPIC, name);

        if (!topic)
            return sb_table_unknown(change->table, SB_TOPIC, name,
                                    sb_change_by_administrator(change), err);
        SB_TRY(sb_acl_may_subscribe(topic, reader, node, err));
    }

    const char *bare = sb_expression_bare(expression);
    if (bare)
        sb_change_hint(change,
                       "\"%s\" matches no path below a topic; for everything below it too, "
                       "write \"%s//.\"",
                       bare, bare);
    return SB_OK;
}

enum sb_status sb_change_may_read(struct sb_change *change, const struct sb_expression *expression,
                                  struct sb_error *err)
{
    return may_read(change, expression, change->caller, change->node, err);
}

/* Whoever holds a topic holds its subscriptions, and learns of a change to them by its stamp. */
static void restamp_topics(struct sb_change *change, const struct sb_expression *expression)
{
    for (unsigned i = 0; sb_expression_topic(expression, i); i++) {
        const struct sb_entity *topic =
            sb_change_look_up(change, SB_TOPIC, sb_expression_topic(expression, i));

        if (topic && !sb_map_get(&change->topics, &topic->id, sizeof topic->id))
            sb_change_add(change, sb_entity_copy(topic));
    }
}

/* The words of the expression, as in "auth-ssh", and then a number if that is taken. */
static void generate_name(struct sb_change *change, const char *expression,
                          char name[SB_NAME_MAX + 1])
{
    char stem[SB_NAME_MAX - 16] = "all";
    size_t len = 0;

    for (const char *at = expression; *at && len + 2 < sizeof stem; at++) {
        if (!isalnum((unsigned char)*at))
            continue;
        if (len && !isalnum((unsigned char)at[-1]))
            stem[len++] = '-';
        stem[len++] = *at;
        stem[len] = '\0';
    }
    snprintf(name, SB_NAME_MAX + 1, "%s", stem);
    for (unsigned n = 2; sb_change_look_up(change, SB_SUBSCRIPTION, name); n++)
        snprintf(name, SB_NAME_MAX + 1, "%s-%u", stem, n);
}

/* Those that a predecessor shares with its successor. */
static enum sb_status set_delivery(struct sb_change *change, struct sb_entity *entity,
                                   const json_t *request, struct sb_error *err)
{
    SB_TRY(sb_change_set_fields(change, sb_fields_of(SB_SUBSCRIPTION), entity, request,
                                SB_FIELD_SUCCESSOR | SB_FIELD_FIXED | SB_FIELD_INITIAL, err));
    return sb_change_set_destination(change, &entity->subscription, request, err);
}

static void hint_at_expiry(struct sb_change *change, const struct sb_subscription *subscription,
                           const json_t *request)
{
    const char *max_age = sb_option_text(subscription->options, &sb_max_age_option);
    struct sb_strings given = sb_strings_from_json(json_object_get(request, "options"), "name");

    if (max_age && sb_strings_contain(&given, sb_max_age_option.name))
        sb_change_hint(change,
                       "with max-age, this subscription gives up at-least-once delivery: "
                       "it drops the events that have waited longer than %.40s",
                       max_age);
    sb_strings_free(&given);
}

static void hint_at_skipping(struct sb_change *change)
{
    sb_change_hint(change, "with on-full skip, this subscription gives up at-least-once delivery: "
                           "it loses its oldest events when a topic or the disk is full");
}

/* The filter must leave it the events of some topic. */
static enum sb_status check_paths(const struct sb_subscription *subscription, struct sb_error *err)
{
    const struct sb_expression *expression = subscription->expression;
    enum sb_status status = SB_OK;

    if (!expression || sb_expression_is_open(expression))
        return SB_OK;
    for (unsigned i = 0; sb_expression_topic(expression, i) && (i == 0 || status != SB_OK); i++)
        status =
            sb_filter_check_topic(subscription->filter, sb_expression_topic(expression, i), err);
    return status;
}

/* A root that is rebuilt from an export gives the same key, and so its subscription takes over the
 * events that the members hold. */
static uint64_t assignment_key_of(const char *name, const char *home)
{
    char text[2 * (SB_NAME_MAX + 1)];
    unsigned char hash[SB_HASH_SIZE];

    snprintf(text, sizeof text, "%s/%s", home, name);
    sb_sha256(text, strlen(text), hash);
    return sb_get64((const char *)hash) >> 1 | 1;
}

static enum sb_status set_home(struct sb_change *change, struct sb_entity *entity, const char *home,
                               struct sb_error *err)
{
    struct sb_subscription *subscription = &entity->subscription;

    if (!home || strcmp(home, subscription->home) == 0)
        return SB_OK;
    SB_TRY_FIELD(err, "Home",
                 sb_change_need_administrator(change, "choose a subscription's home", err));
    if (subscription->leased)
        return sb_fail(
            err, SB_CONFLICT,
            "node \"%s\" keeps this subscription's lease, so it cannot have another home",
            subscription->home);
    if (strcmp(home, SB_ORIGIN) != 0)
        SB_TRY_FIELD(err, "Home", sb_change_need_home(change, home, err));
    sb_text_copy(subscription->home, sizeof subscription->home, sb_bytes_of(home));
    sb_strings_free(&subscription->members);
    subscription->assignment_key = sb_group_named(home) ? assignment_key_of(entity->name, home) : 0;
    if (sb_group_named(home))
        subscription->members = sb_group_members(change->table, sb_group_named(home));
    else
        subscription->group_controls = (struct sb_group_controls){0};
    return SB_OK;
}

/* All but the destination. */
static enum sb_status set_fields(struct sb_change *change, struct sb_entity *entity,
                                 const json_t *request, struct sb_error *err)
{
    struct sb_subscription *subscription = &entity->subscription;
    const json_t *where = json_object_get(request, "where");

    SB_TRY(sb_change_edit_fields(change, entity, request, err));
    if (where || json_object_get(request, "xpath"))
        SB_TRY(sb_filter_check_new(subscription->filter, err));
    if (where || json_object_get(request, "expression"))
        SB_TRY(check_paths(subscription, err));
    SB_TRY(set_home(change, entity, sb_fields_text(request, "home"), err));
    if (json_object_get(request, "on-full") && subscription->on_full == SB_BLOCK)
        return sb_change_need_administrator(change, "let a subscription block publishers", err);
    return SB_OK;
}

enum sb_status sb_change_check_reader(struct sb_change *change,
                                      const struct sb_subscription *subscription,
                                      struct sb_error *err)
{
    const struct sb_entity *owner =
        sb_change_look_up(change, SB_PRINCIPAL, subscription->owner_name);

    SB_ASSERT(owner);
    return may_read(change, subscription->expression, owner, subscription->home, err);
}

/* For a new subscription, or a successor. */
static void hint_at_labels(struct sb_change *change, const struct sb_subscription *subscription)
{
    bool uses_labels = false;

    for (size_t i = 0; i < sb_options_count(subscription->options); i++) {
        const struct sb_template *template = sb_options_at(subscription->options, i)->template;

        uses_labels |= template && sb_template_uses(template, SB_TEMPLATE_LABEL);
    }
    if (uses_labels && strcmp(subscription->home, change->self) != 0 &&
        strcmp(subscription->home, SB_ORIGIN) != 0 && !sb_group_named(subscription->home))
        sb_change_hint(change,
                       "node \"%s\" knows only its own labels and those of the nodes below it; for "
                       "events from elsewhere, set a field from the label with a rule",
                       subscription->home);
}

static enum sb_status start(struct sb_change *change, const struct sb_subscription *subscription,
                            struct sb_error *err)
{
    if (sb_change_check_reader(change, subscription, err) != SB_OK && !change->lenient)
        return sb_error_blame(err, "Expression");
    if (subscription->tier == SB_TRANSIENT)
        sb_change_hint(change, "with tier transient, this subscription gives up at-least-once "
                               "delivery: it loses events when memory is full or the node stops");
    restamp_topics(change, subscription->expression);
    return SB_OK;
}

static void set_owner(const struct sb_entity *owner, struct sb_subscription *subscription)
{
    subscription->owner = owner->id;
    subscription->owner_role = owner->principal.role;
    memcpy(subscription->owner_name, owner->name, sizeof subscription->owner_name);
}

static enum sb_status check_count(const struct sb_change *change, struct sb_error *err)
{
    if (sb_change_by_administrator(change))
        return SB_OK;

    struct sb_entities all = sb_table_owned_by(change->table, change->caller->id);
    uint64_t owned = 0;

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *other = &all.items[i]->subscription;

        owned += !other->tail_subscription && !other->until;
    }
    sb_entities_free(&all);
    if (owned >= sb_limit(SB_LIMIT_SUBSCRIPTIONS))
        return sb_fail(err, SB_CONFLICT, "the subscriptions of \"%s\" are at the limit of %s",
                       change->caller->name, SB_CITE(SB_LIMIT_SUBSCRIPTIONS));
    return SB_OK;
}

enum sb_status sb_change_subscribe(struct sb_change *change, const json_t *request,
                                   struct sb_error *err)
{
    struct sb_entity *entity = NULL;
    char generated[SB_NAME_MAX + 1] = "";

    if (!sb_request_name(request))
        generate_name(change, sb_fields_text(request, "expression"), generated);
    SB_TRY(sb_change_create(change, SB_SUBSCRIPTION,
                            sb_request_name(request) ? sb_request_name(request) : generated,
                            &entity, err));

    struct sb_subscription *subscription = &entity->subscription;
    const struct sb_entity *owner = change->caller;
    const char *owner_name = sb_fields_text(request, "owner");
    if (owner_name) {
        SB_TRY(sb_change_need_administrator(change, "subscribe for another", err));
        owner = sb_change_look_up(change, SB_PRINCIPAL, owner_name);
    } else if (sb_is_person(owner) && sb_change_by_administrator(change)) {
        owner = sb_change_look_up(change, SB_PRINCIPAL, owner_name = SB_ADMIN);
    }
    if (!owner)
        return sb_table_unknown(change->table, SB_PRINCIPAL, owner_name, true, err);

    /* A change of groups at the provider must neither stop a delivery nor leave one behind. */
    if (sb_is_person(owner))
        return sb_fail(err, SB_FORBIDDEN,
                       "\"%s\" uses single sign-on, and so cannot own a subscription; an "
                       "administrator can create one for another principal",
                       owner->name);
    sb_change_set_defaults(change, entity, request);
    set_owner(owner, subscription);
    subscription->created = change->now;
    SB_TRY(set_fields(change, entity, request, err));
    SB_TRY(start(change, subscription, err));
    SB_TRY(check_count(change, err));
    SB_TRY(sb_change_set_destination(change, subscription, request, err));
    hint_at_expiry(change, subscription, request);
    hint_at_labels(change, subscription);
    if (subscription->on_full == SB_SKIP)
        hint_at_skipping(change);
    return SB_OK;
}

void sb_subscription_family(struct sb_table *table, const struct sb_entity *subscription,
                            struct sb_entities *out)
{
    const struct sb_subscription *latest = &subscription->subscription;
    struct sb_entities all = latest->since && !latest->until
                                 ? sb_table_predecessors(table, latest->family)
                                 : (struct sb_entities){0};

    for (size_t i = 0; i < all.count; i++)
        sb_entities_add(out, all.items[i]);
    sb_entities_add(out, subscription);
    sb_entities_free(&all);
}

struct sb_entity *sb_change_split_off_predecessor(struct sb_change *change,
                                                  const struct sb_entity *old,
                                                  struct sb_entity *successor)
{
    struct sb_entity *predecessor = sb_change_add(change, sb_entity_copy(old));

    successor->id = sb_change_new_id(change, SB_SUBSCRIPTION);
    successor->subscription.since = predecessor->subscription.until = change->counter;
    sb_predecessor_rename(predecessor, change->counter);
    sb_change_hint(change, "\"%s\" delivers the events accepted until now, and then goes",
                   predecessor->name);
    restamp_topics(change, old->subscription.expression);
    return predecessor;
}

/* A backlog follows the receiver to its new URL, unless another node would have to reach it. A
 * predecessor that stays at another host must not be given the successor's secrets. */
static bool follows(const struct sb_subscription *predecessor,
                    const struct sb_subscription *successor, const json_t *request)
{
    return strcmp(predecessor->home, successor->home) == 0 &&
           (json_object_get(request, "url") ||
            (predecessor->url && sb_url_same_origin(predecessor->url, successor->url)));
}

static bool affects_predecessors(const json_t *request)
{
    for (const struct sb_field *field = sb_fields_of(SB_SUBSCRIPTION); field->name; field++)
        if (field->flags & SB_FIELD_GIVEN && field->accessor &&
            !(field->flags & SB_FIELD_SUCCESSOR) && json_object_get(request, field->name))
            return true;
    return false;
}

/* family ends with the subscription as it was. */
static enum sb_status change_family(struct sb_change *change, struct sb_entity *entity,
                                    const struct sb_entities *family, const json_t *request,
                                    struct sb_error *err)
{
    const struct sb_entity *old = family->items[family->count - 1];
    bool has_successor =
        !sb_fields_agree(sb_fields_of(SB_SUBSCRIPTION), old, entity, SB_FIELD_SUCCESSOR);

    if (has_successor && old->subscription.until)
        return sb_fail(err, SB_INVALID, "\"%s\" is only draining; change its successor", old->name);

    size_t first = affects_predecessors(request) ? 0 : family->count - 1;
    for (size_t i = first; i < family->count - !has_successor; i++) {
        const struct sb_entity *member = family->items[i];
        struct sb_entity *copy = member == old
                                     ? sb_change_split_off_predecessor(change, old, entity)
                                     : sb_change_add(change, sb_entity_copy(member));

        if (follows(&copy->subscription, &entity->subscription, request) &&
            set_delivery(change, copy, request, err) != SB_OK)
            return sb_error_wrap(err, "its predecessor \"%s\"", copy->name);
    }
    return has_successor ? start(change, &entity->subscription, err) : SB_OK;
}

static enum sb_status edit(struct sb_change *change, struct sb_entity *entity,
                           const json_t *request, struct sb_error *err)
{
    struct sb_entities family = {0};

    SB_TRY(set_fields(change, entity, request, err));
    SB_TRY(sb_change_set_destination(change, &entity->subscription, request, err));
    hint_at_expiry(change, &entity->subscription, request);
    hint_at_labels(change, &entity->subscription);
    if (json_object_get(request, "on-full") && entity->subscription.on_full == SB_SKIP)
        hint_at_skipping(change);
    sb_subscription_family(change->table, sb_change_look_up(change, SB_SUBSCRIPTION, entity->name),
                           &family);

    enum sb_status status = change_family(change, entity, &family, request, err);
    sb_entities_free(&family);
    return status;
}

/* A copy of the request, with the secrets that its URL leaves masked. A URL that comes back as it
 * was shown is no change. */
static json_t *unmask_url(const struct sb_subscription *subscription, const json_t *request)
{
    const char *url = sb_fields_text(request, "url");
    json_t *wanted = json_deep_copy(request);

    if (!url || !strstr(url, SB_MASK))
        return wanted;

    char *whole = sb_endpoint_unmask(subscription->url, url);
    if (sb_endpoint_is_shown_as(subscription->url, url))
        json_object_del(wanted, "url");
    else
        sb_fields_set_text(wanted, "url", whole);
    free(whole);
    return wanted;
}

enum sb_status sb_change_set_subscription(struct sb_change *change, const json_t *request,
                                          struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_SUBSCRIPTION, sb_request_name(request), &entity, err));

    json_t *wanted = unmask_url(&entity->subscription, request);
    enum sb_status status = edit(change, entity, wanted, err);
    json_decref(wanted);
    return status;
}

enum sb_status sb_change_try_subscription(struct sb_change *change, const json_t *request,
                                          struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    if (sb_request_name(request)) {
        SB_TRY(sb_change_edit(change, SB_SUBSCRIPTION, sb_request_name(request), &entity, err));
    } else {
        change->subject = entity = sb_change_add(
            change, sb_entity_new(SB_SUBSCRIPTION, sb_random_id(change->random), "(unsaved)"));
        sb_change_set_defaults(change, entity, request);
        set_owner(change->caller, &entity->subscription);
    }
    entity->revision = sb_random_id(change->random); /* It shares no connection or access token. */
    SB_TRY(set_fields(change, entity, request, err));

    json_t *wanted = unmask_url(&entity->subscription, request);
    enum sb_status status = sb_change_set_destination(change, &entity->subscription, wanted, err);
    json_decref(wanted);
    return status;
}

void sb_change_remove_subscription(struct sb_change *change, const struct sb_entity *subscription)
{
    change->subject = sb_change_add(change, sb_entity_tombstone(subscription));
    restamp_topics(change, subscription->subscription.expression);
}

void sb_change_remove_subscriptions(struct sb_change *change, uint64_t owner, const char *home)
{
    struct sb_entities all =
        owner ? sb_table_owned_by(change->table, owner) : sb_table_at_home(change->table, home);
    const struct sb_entity *subject = change->subject;

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *subscription = &all.items[i]->subscription;

        if (all.items[i]->kind != SB_SUBSCRIPTION)
            continue;
        sb_change_remove_subscription(change, all.items[i]);
        if (!subscription->tail_subscription)
            sb_change_hint(change, "its subscription \"%s\" is deleted too", all.items[i]->name);
    }
    change->subject = subject;
    sb_entities_free(&all);
}

enum sb_status sb_change_unsubscribe(struct sb_change *change, const char *name,
                                     struct sb_error *err)
{
    struct sb_entities family = {0};

    SB_TRY(sb_change_find(change, SB_SUBSCRIPTION, name, err));
    sb_subscription_family(change->table, change->subject, &family);
    for (size_t i = 0; i < family.count; i++)
        sb_change_remove_subscription(change, family.items[i]);
    sb_entities_free(&family);
    return SB_OK;
}

/* A node limits its own tails, but a compromised one would not. */
static enum sb_status check_tail_subscriptions(const struct sb_change *change, struct sb_error *err)
{
    struct sb_entities all = sb_table_gather(change->table, SB_SUBSCRIPTION);
    size_t open_count = 0, own = 0;

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *other = &all.items[i]->subscription;

        if (other->tail_subscription && strcmp(other->home, change->node) == 0) {
            open_count++;
            own += other->owner == change->caller->id;
        }
    }
    sb_entities_free(&all);
    if (open_count >= SB_TAIL_SUBSCRIPTIONS_MAX)
        return sb_fail(err, SB_FULL, "node \"%s\" already has %d tails that are open or ending",
                       change->node, SB_TAIL_SUBSCRIPTIONS_MAX);
    if (own >= SB_TAIL_SUBSCRIPTIONS_MAX - open_count)
        return sb_fail(err, SB_FULL,
                       "\"%s\" already has %zu tails that are open or ending at \"%s\"",
                       change->caller->name, own, change->node);
    return SB_OK;
}

enum sb_status sb_change_add_tail_subscription(struct sb_change *change, const json_t *request,
                                               struct sb_error *err)
{
    const char *name = sb_request_name(request);

    SB_TRY(sb_name_check("tail subscription", name, err));
    if (strncmp(name, SB_TAIL_SUBSCRIPTION_PREFIX, strlen(SB_TAIL_SUBSCRIPTION_PREFIX)) != 0 ||
        sb_change_look_up(change, SB_SUBSCRIPTION, name))
        return sb_fail(err, SB_INVALID, "\"%s\" cannot be the name of a tail subscription", name);
    SB_TRY(check_tail_subscriptions(change, err));

    struct sb_entity *tail = sb_change_add(
        change, sb_entity_new(SB_SUBSCRIPTION, sb_change_new_id(change, SB_SUBSCRIPTION), name));
    change->subject = tail;
    tail->subscription.tail_subscription = true;
    sb_change_set_defaults(change, tail, request);
    tail->subscription.on_full = SB_SKIP;
    set_owner(change->caller, &tail->subscription);
    SB_TRY(set_fields(change, tail, request, err));
    return start(change, &tail->subscription, err);
}

enum sb_status sb_change_end_tail_subscription(struct sb_change *change, const char *name,
                                               struct sb_error *err)
{
    const struct sb_entity *tail = sb_change_look_up(change, SB_SUBSCRIPTION, name);

    if (!tail || !tail->subscription.tail_subscription ||
        strcmp(tail->subscription.home, change->node) != 0)
        return sb_fail(err, SB_NOT_FOUND, "node \"%s\" has no tail subscription \"%.80s\"",
                       change->node, name);
    sb_change_remove_subscription(change, tail);
    return SB_OK;
}
