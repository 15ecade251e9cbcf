/* tree_sim_checks.c - what the tree promises.
 *
 * These go by the simulation's own knowledge of the tree's shape. They ask nothing of the matrix,
 * of visibility or of topology, whose mistakes they would then share.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "routing/access/acl.h"
#include "routing/change/change.h"
#include "routing/tree/tombstones.h"
#include "tree_sim.h"

void sim_fail(const struct sim_node *node, const char *format, ...)
{
    char text[512];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fail_msg("SIGNALBOX_TEST_SEED=%" PRIu64 ", at %.3f s: %s %s", node->sim->seed,
             (double)node->sim->now / SB_SECOND, node->name, text);
    abort();
}

static void expect(bool holds, const struct sim_node *node, const struct sb_entity *entity,
                   const char *otherwise)
{
    if (!holds)
        sim_fail(node, "%s: %s \"%s\", stamped %" PRIu64, otherwise, sb_kind_names[entity->kind],
                 entity->name, entity->stamp.counter);
}

static bool has_id(const struct sb_map *ids, const struct sb_entity *entity)
{
    return sb_map_get(ids, &entity->id, sizeof entity->id) != NULL;
}

static bool is_below(const struct sim_node *top, const char *name)
{
    return name[0] == 'n' && sim_within(top, &top->sim->nodes[strtoul(name + 1, NULL, 10)]);
}

static bool admits(const struct sb_strings *acl, const struct sim_node *top)
{
    bool lists_nodes = false;

    for (size_t i = 0; i < acl->count; i++) {
        const char *name = sb_acl_node(acl->items[i]);

        if (name && is_below(top, name))
            return true;
        lists_nodes |= name != NULL;
    }
    return !lists_nodes;
}

static bool is_offered(const struct sim_node *node, const struct sb_entity *entity)
{
    if (entity->kind == SB_TOPIC)
        return admits(&entity->topic.publishers, node) || admits(&entity->topic.subscribers, node);
    return admits(&entity->service.callers, node) || is_below(node, entity->service.node);
}

/* Secrets */

static bool has_secrets(const struct sb_entity *entity)
{
    switch (entity->kind) {
    case SB_SUBSCRIPTION:
        return entity->subscription.url || entity->subscription.headers.count;
    case SB_PRINCIPAL:
        return entity->principal.tokens.count;
    case SB_SERVICE:
        return entity->service.urls.count;
    default:
        return false;
    }
}

static bool relays(const struct sim_node *node, const struct sb_service *service)
{
    return service->node[0] ? is_below(node, service->node) : admits(&service->callers, node);
}

static bool is_for_origin(const struct sb_entity *entity)
{
    return entity->kind == SB_SUBSCRIPTION && strcmp(entity->subscription.home, SB_ORIGIN) == 0;
}

/* Whether events for the subscription may enter the node's subtree, by the topics of `holder`. */
static bool may_originate(const struct sim_node *node, const struct sim_node *holder,
                          const struct sb_expression *expression, bool by_orphans)
{
    for (unsigned i = 0; sb_expression_topic(expression, i); i++) {
        const struct sb_entity *topic =
            sim_named(holder, SB_TOPIC, sb_expression_topic(expression, i));

        if (topic && (by_orphans || !topic->orphan) && admits(&topic->topic.publishers, node) &&
            admits(&topic->topic.subscribers, node))
            return true;
    }
    return sb_expression_is_open(expression);
}

static bool needs_secrets(const struct sim_node *node, const struct sb_entity *entity, bool trusted)
{
    switch (entity->kind) {
    case SB_SUBSCRIPTION:
        return is_below(node, entity->subscription.home);
    case SB_PRINCIPAL:
        return entity->principal.role == SB_ROLE_PLAIN || trusted;
    case SB_SERVICE:
        return relays(node, &entity->service);
    default:
        return false;
    }
}

/* An entry may be out of date when it arrives, so this asks only what was ever true. */
void sim_check_entry(const struct sim_node *node, const struct sb_entity *entry)
{
    const struct sb_entity *old = sim_get(node, entry->id);
    uint64_t *counts = node->sim->counts;

    counts[SIM_TOMBSTONES] += entry->deleted;
    counts[SIM_FROM_RANGES] += entry->revision == SB_COLLECTED_REVISION;
    expect(!entry->deleted || has_id(&node->sim->ever_deleted, entry), node, entry,
           "is told to delete what nobody has deleted");
    expect(!entry->collected.last, node, entry, "is sent a range");
    counts[SIM_ORPHANS] += entry->orphan;
    counts[SIM_PARTIAL_COPIES] += entry->partial;
    expect(!has_secrets(entry) || is_for_origin(entry) ||
               needs_secrets(node, entry, node->ever_trusted),
           node, entry, "learns secrets that it has no use for");
    expect(!entry->partial || !has_secrets(entry), node, entry, "has secrets in a partial copy");
    expect(entry->kind != SB_NODE || is_below(node, entry->name), node, entry,
           "learns of a node outside its subtree");
    expect(entry->kind != SB_TOPIC ||
               node->has_use_for[strtoul(entry->name + strlen("topic-"), NULL, 10)],
           node, entry, "learns of a topic that nobody in its subtree has used");
    expect(!entry->orphan || !entry->deleted || !old || old->deleted || node->parent->parent, node,
           entry, "deletes an orphan");
    expect(!entry->orphan || counts[SIM_RESTORES], node, entry,
           "has an orphan, though the root has forgotten nothing");

    /* A parent that is a new machine may be behind its children, but never the root. */
    expect(!old || node->parent->parent || counts[SIM_RESTORES] ||
               entry->stamp.counter >= old->stamp.counter,
           node, entry, "goes back to an older copy");
}

static void check_secrets(const struct sim_node *node, const struct sb_entity *entity)
{
    bool must = needs_secrets(node, entity, sim_get(node, node->id)->node.trusted), may = must;

    if (is_for_origin(entity)) {
        must = may_originate(node, node, entity->subscription.expression, false);
        may = may_originate(node, node->parent, entity->subscription.expression, true);
    }
    expect(may || !has_secrets(entity), node, entity, "keeps secrets that it has no use for");
    expect(!must || has_secrets(entity), node, entity, "lacks secrets that it needs");
}

/* Tables */

static void expect_held(const struct sim_node *node, const struct sb_entity *entity)
{
    const struct sb_entity *held = entity ? sim_get(node, entity->id) : NULL;

    if (entity)
        expect(held && !held->deleted, node, entity, "lacks what it is due");
}

static void check_orphan(const struct sim_node *node, const struct sb_entity *entity)
{
    const struct sim_node *root = node->sim->nodes;
    const struct sb_entity *namesake = sim_named(root, entity->kind, entity->name);

    expect(entity->orphan, node, entity, "does not know that this is an orphan");
    expect(node->parent != root || entity->stamp.epoch != root->process->stamp.epoch, node, entity,
           "holds a stamp that the restored root may issue again");
    if (namesake && !entity->deleted && (entity->kind == SB_TOPIC || entity->kind == SB_SERVICE) &&
        is_offered(node, namesake))
        expect_held(node, namesake);
}

static void check_held(const struct sim_node *node, const struct sb_entity *entity)
{
    const struct sb_entity *master = sim_get(node->sim->nodes, entity->id);
    const struct sb_entities *collected = &node->sim->nodes->disk.collected;

    /* Once a node above has collected a tombstone, nobody keeps the copies below it up to date. */
    if (entity->deleted && has_id(&node->sim->ever_collected, entity))
        return;
    for (size_t i = 0; i < collected->count; i++)
        expect(collected->items[i]->id != entity->id, node, entity,
               "keeps what the root has deleted and collected");
    if (!master) {
        check_orphan(node, entity);
        return;
    }
    expect(!entity->orphan, node, entity, "takes for an orphan what the root knows");
    expect(entity->revision == master->revision && entity->deleted == master->deleted &&
               entity->stamp.epoch == master->stamp.epoch &&
               entity->stamp.counter == master->stamp.counter,
           node, entity, "differs from the root");
    expect(sim_get(node->parent, entity->id), node, entity, "holds what its parent lacks");
    if (entity->deleted)
        return;
    expect(sim_named(node, entity->kind, entity->name) == entity, node, entity,
           "cannot find by name what it holds");
    check_secrets(node, entity);
}

static void check_due_subscription(const struct sim_node *node, const struct sb_entity *entity)
{
    const struct sb_subscription *wish = &entity->subscription;
    bool delivers = is_below(node, wish->home);

    if (delivers || sb_expression_is_open(wish->expression))
        expect_held(node, entity);
    for (unsigned i = 0; sb_expression_topic(wish->expression, i); i++) {
        const char *name = sb_expression_topic(wish->expression, i);
        const struct sb_entity *topic = sim_named(node, SB_TOPIC, name);

        if (delivers)
            expect_held(node, sim_named(node->sim->nodes, SB_TOPIC, name));
        if (topic && !topic->orphan)
            expect_held(node, entity);
    }
}

static void check_due_pin(const struct sim_node *node, const char *pin)
{
    const struct sim_node *root = node->sim->nodes;
    const char *service = strchr(pin, ':');
    const struct sb_entity *entity =
        service ? sim_named(root, SB_SERVICE, service + 1) : sim_named(root, SB_TOPIC, pin);

    if (!entity || !is_offered(node, entity))
        return;
    expect_held(node, entity);

    const struct sb_strings *users = service ? &entity->service.callers : &entity->topic.publishers;
    for (size_t i = 0; i < users->count; i++)
        expect_held(node, sim_named(root, SB_PRINCIPAL, users->items[i]));
}

/* Each holds only what its parent does, so what a node is due is due to those above it too. */
void sim_check_tables(struct sim *sim)
{
    struct sb_entities subscriptions = sb_table_gather(sim->nodes->process->table, SB_SUBSCRIPTION);

    for (const struct sim_node *node = sim->nodes + 1; node < sim->nodes + SIM_NODES; node++) {
        if (!node->process)
            continue;
        if (!node->process->connected)
            sim_fail(node, "is not connected");
        expect_held(node, sim_get(sim->nodes, node->id));

        struct sb_entities all = sb_table_all(node->process->table);
        for (size_t i = 0; i < all.count; i++)
            check_held(node, all.items[i]);
        for (size_t i = 0; i < subscriptions.count; i++)
            check_due_subscription(node, subscriptions.items[i]);
        for (size_t i = 0; i < node->pins.count; i++)
            check_due_pin(node, node->pins.items[i]);
        sb_entities_free(&all);
    }
    sb_entities_free(&subscriptions);
}

/* Each stamp since the oldest predecessor began must have one taker. */
void sim_check_family(const struct sim *sim, const char *name, size_t most_predecessors)
{
    const struct sim_node *root = sim->nodes;
    struct sb_entities family = {0};
    size_t joints = 0;

    sb_subscription_family(root->process->table, sim_named(root, SB_SUBSCRIPTION, name), &family);
    for (size_t i = 0; i < family.count; i++)
        for (size_t n = 0; n < family.count && family.items[i]->subscription.until; n++)
            joints += family.items[i]->subscription.until == family.items[n]->subscription.since;
    if (joints != family.count - 1 || joints > most_predecessors)
        sim_fail(root, "has %zu predecessors of \"%s\", and %zu end where another begins",
                 family.count - 1, name, joints);
    sb_entities_free(&family);
}

/* Lookups */

void sim_check_answer(struct sim_node *node, const struct sb_lookup_key *key, enum sb_status status,
                      void *arg)
{
    bool permanent = key->kind == SB_PRINCIPAL
                         ? key->id == SIM_ADMIN
                         : strtoul(strchr(key->name, '-') + 1, NULL, 10) < SIM_PERMANENT;

    if (permanent && status == SB_NOT_FOUND)
        sim_fail(node, "is told that there is no %s \"%s\", which has always been there",
                 sb_kind_names[key->kind], key->name);
}

static void check_final_answer(struct sim_node *node, const struct sb_lookup_key *key,
                               enum sb_status status, void *arg)
{
    const struct sb_entity *master = sim_named(node->sim->nodes, key->kind, key->name);
    bool is_due = master && is_offered(node, master);

    node->sim->lookups_owed--;
    if (status == SB_UNAVAILABLE || (is_due && status != SB_OK))
        sim_fail(node, "gets status %d for \"%s\"", status, key->name);
    if (status == SB_OK && !is_due && !arg && !sim_named(node, key->kind, key->name)->orphan)
        sim_fail(node, "is given \"%s\", which is not for it", key->name);
}

void sim_check_lookups(struct sim *sim)
{
    for (struct sim_node *node = sim->nodes + 1; node < sim->nodes + SIM_NODES; node++) {
        enum sb_kind kind = sim_roll(sim, 4) ? SB_TOPIC : SB_SERVICE;
        struct sb_lookup_key key = sim_key(kind, sim_roll(sim, UINT32_MAX));

        if (!node->process)
            continue;
        if (kind == SB_TOPIC)
            sim_use_topic(node, key.name);
        sim->lookups_owed++;
        sim_find(node, &key, check_final_answer, (void *)sim_named(node, kind, key.name));
    }
    sim_run(sim, 2 * SB_SECOND);
    if (sim->lookups_owed)
        sim_fail(sim->nodes, "has left %zu lookups without an answer", sim->lookups_owed);
}

/* Links */

/* A machine that replaces another may take again what was lost with the first. */
void sim_check_taking(const struct sim_node *node, const struct sim_record *record)
{
    if (record->previous && !record->previous->taken)
        sim_fail(node, "takes an event before the one that it follows");
    for (size_t i = 0; record->taken && i < node->disk.log_count; i++)
        if (node->disk.log[i]->source == record)
            sim_fail(node, "takes an event twice");
}

void sim_check_links(const struct sim *sim)
{
    for (const struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++) {
        for (size_t i = 0; i < node->disk.log_count; i++)
            if (node->disk.log[i]->next_hop && !node->disk.log[i]->taken)
                sim_fail(node, "has event %zu, which never reached %s", i + 1,
                         node->disk.log[i]->next_hop->name);
        for (size_t i = 0; node->process && i < node->process->link_count; i++)
            if (node->process->links[i].cursor != node->disk.log_count)
                sim_fail(node, "is still sending to %s", node->process->links[i].peer->name);
    }
}
