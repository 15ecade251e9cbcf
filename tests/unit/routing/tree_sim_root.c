/* tree_sim_root.c - an administrator who makes changes at random, and the root that stamps them.
 *
 * Requests go through routing/change/change.h, which refuses many of them: the name is taken, or
 * unknown.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "routing/access/token.h"
#include "routing/change/change.h"
#include "tests/unit/support/request.h"
#include "tree_sim.h"

/* Nodes near the root, which have large subtrees and can soon become trusted. */
enum { ELDERS = 12 };

static const unsigned name_counts[SB_KINDS] = {[SB_TOPIC] = SIM_TOPICS,
                                               [SB_SUBSCRIPTION] = SIM_SUBSCRIPTIONS,
                                               [SB_PRINCIPAL] = SIM_PRINCIPALS,
                                               [SB_SERVICE] = SIM_SERVICES};

struct request {
    struct sim *sim;
    struct sb_change change;
    struct sb_strings lists[3];
    char token[SB_TOKEN_TEXT];
    struct sb_error err;
};

struct sb_lookup_key sim_key(enum sb_kind kind, uint64_t number)
{
    struct sb_lookup_key key = {.kind = kind};

    snprintf(key.name, sizeof key.name, "%s-%u", sb_kind_names[kind],
             (unsigned)(number % name_counts[kind]));
    return key;
}

void sim_use_topic(struct sim_node *node, const char *name)
{
    for (; node; node = node->parent)
        node->has_use_for[strtoul(name + strlen("topic-"), NULL, 10)] = true;
}

/* Stamps */

void sim_commit(struct sim_node *root, struct sb_entity **entities, size_t count)
{
    struct sim_process *process = root->process;
    struct sb_entities changed = {0};

    for (size_t i = 0; i < count; i++) {
        process->stamp.counter++;
        entities[i]->stamp = process->stamp;
        entities[i]->revision = sb_random_id(&root->sim->dice.random);
        sb_table_put(process->table, entities[i]);
        sb_entities_add(&changed, entities[i]);
    }
    sim_on_change(root, &changed);
    sb_entities_free(&changed);
}

void sim_renew(struct sim_node *root)
{
    struct sb_entities all = sb_table_all(root->process->table);

    if (++root->sim->counts[SIM_EPOCHS] > root->sim->counts[SIM_RESTORES])
        sim_fail(root, "starts an epoch, though it has not been restored");
    root->process->renewed = true;
    root->process->stamp.epoch = sb_random_id(&root->sim->dice.random);
    for (size_t i = 0; i < all.count; i++) {
        struct sb_entity *copy = sb_entity_copy(all.items[i]);

        sim_commit(root, &copy, 1);
        sb_entity_unref(copy);
    }
    sb_entities_free(&all);
}

static struct request begin(struct sim *sim)
{
    const struct sim_node *root = sim->nodes;

    return (struct request){.sim = sim,
                            .change = {.table = root->process->table,
                                       .caller = sim_get(root, SIM_ADMIN),
                                       .node = root->name,
                                       .self = root->name,
                                       .counter = root->process->stamp.counter + 1,
                                       .last_id = &root->process->last_id,
                                       .random = &sim->dice.random}};
}

/* What the checks must know of an entity, whatever becomes of it. */
static void remember(struct sim *sim, const struct sb_entity *entity)
{
    if (entity->deleted)
        sb_map_put(&sim->ever_deleted, &entity->id, sizeof entity->id, sim);
    if (entity->kind == SB_NODE) {
        struct sim_node *node = &sim->nodes[strtoul(entity->name + 1, NULL, 10)];

        node->id = entity->id;
        node->deleted = entity->deleted;
        node->ever_trusted |= entity->node.trusted;
        if (node->deleted)
            sim_stop(node);
    }

    const struct sb_subscription *wish = &entity->subscription;
    if (entity->kind != SB_SUBSCRIPTION || entity->deleted || strcmp(wish->home, SB_ORIGIN) == 0)
        return;
    for (unsigned i = 0; sb_expression_topic(wish->expression, i); i++)
        sim_use_topic(&sim->nodes[strtoul(wish->home + 1, NULL, 10)],
                      sb_expression_topic(wish->expression, i));
}

static void end(struct request *request, enum sb_status status)
{
    const struct sb_change *change = &request->change;

    if (status == SB_OK) {
        sim_commit(request->sim->nodes, change->entities, change->count);
        for (size_t i = 0; i < change->count; i++)
            remember(request->sim, change->entities[i]);
        request->sim->counts[SIM_CHANGES]++;
    }
    for (size_t i = 0; i < SB_COUNT(request->lists); i++)
        sb_strings_free(&request->lists[i]);
    sb_change_free(&request->change);
}

/* Requests */

static struct sb_lookup_key any_key(struct sim *sim, enum sb_kind kind)
{
    return sim_key(kind, sim_roll(sim, UINT32_MAX));
}

static struct sim_node *any_node(struct sim *sim, size_t among)
{
    return &sim->nodes[sim_roll(sim, sim_roll(sim, 2) ? ELDERS : among)];
}

static const struct sb_strings *any_acl(struct request *request, size_t list, bool with_nodes)
{
    struct sb_strings *acl = &request->lists[list];
    char entry[32];

    sb_strings_add(acl, any_key(request->sim, SB_PRINCIPAL).name);
    for (uint64_t left = with_nodes ? 1 + sim_roll(request->sim, 3) : 0; left; left--) {
        snprintf(entry, sizeof entry, "node:%s", any_node(request->sim, SIM_FOUNDERS)->name);
        sb_strings_add(acl, entry);
    }
    return acl;
}

static enum sb_status put_topic(struct request *request, const char *name, bool exists)
{
    bool with_nodes = sim_roll(request->sim, 3) == 0;
    const struct sb_strings *publishers = any_acl(request, 0, with_nodes);
    const struct sb_strings *subscribers =
        any_acl(request, 1, with_nodes && sim_roll(request->sim, 2));
    const json_t *topic = REQUEST(GIVE("name", name), GIVE("publishers", publishers),
                                  GIVE("subscribers", subscribers));

    return (exists ? sb_change_set_topic : sb_change_create_topic)(&request->change, topic,
                                                                   &request->err);
}

static enum sb_status put_subscription(struct request *request, const char *name, bool exists)
{
    struct sim *sim = request->sim;
    const char *chosen = NULL, *home = NULL;
    struct sb_lookup_key one = any_key(sim, SB_TOPIC);
    struct sb_lookup_key other = any_key(sim, SB_TOPIC);
    char expression[3 * SB_NAME_MAX];

    snprintf(expression, sizeof expression, "%s//.|%s//.", one.name,
             sim_roll(sim, 2) ? one.name : other.name);
    if (!exists || sim_roll(sim, 2)) {
        chosen = sim_roll(sim, 10) ? expression : "*//.";
        home = sim_roll(sim, 3) ? any_node(sim, SIM_NODES)->name : SB_ORIGIN;
    }

    const json_t *wish = REQUEST(GIVE("name", name), GIVE("expression", chosen), GIVE("home", home),
                                 GIVE("url", "http://receiver.invalid/"),
                                 GIVE("header", LIST("Authorization: secret")));
    return (exists ? sb_change_set_subscription : sb_change_subscribe)(&request->change, wish,
                                                                       &request->err);
}

static enum sb_status put_principal(struct request *request, const char *name, bool exists)
{
    if (exists)
        return sb_change_replace_token(&request->change, SB_PRINCIPAL, name,
                                       (struct sb_token_validity){0}, request->token,
                                       &request->err);
    return sb_change_create_principal(&request->change, REQUEST(GIVE("name", name)), request->token,
                                      &request->err);
}

static enum sb_status put_service(struct request *request, const char *name, bool exists)
{
    struct sim *sim = request->sim;
    const char *node = sim_roll(sim, 2) ? any_node(sim, SIM_FOUNDERS)->name : "";
    const struct sb_strings *callers = any_acl(request, 2, sim_roll(sim, 2));
    const json_t *service =
        REQUEST(GIVE("name", name), GIVE("node", node), GIVE("callers", callers),
                GIVE("actions", actions_of(LIST("Open"), LIST("http://door.invalid/"))));

    return (exists ? sb_change_set_service : sb_change_create_service)(&request->change, service,
                                                                       &request->err);
}

static const struct {
    enum sb_status (*put)(struct request *request, const char *name, bool exists);
    enum sb_status (*remove)(struct sb_change *change, const char *name, struct sb_error *err);
} kinds[] = {[SB_TOPIC] = {put_topic, sb_change_delete_topic},
             [SB_SUBSCRIPTION] = {put_subscription, sb_change_unsubscribe},
             [SB_PRINCIPAL] = {put_principal, sb_change_delete_principal},
             [SB_SERVICE] = {put_service, sb_change_delete_service}};

static void put(struct sim *sim, const struct sb_lookup_key *key)
{
    struct request request = begin(sim);
    bool exists = sim_named(sim->nodes, key->kind, key->name) != NULL;

    end(&request, kinds[key->kind].put(&request, key->name, exists));
}

static void add_node(struct sim *sim, struct sim_node *node)
{
    struct request request = begin(sim);
    const json_t *wanted = REQUEST(GIVE("name", node->name), GIVE("parent", node->parent->name));

    end(&request, sb_change_add_node(&request.change, wanted, request.token, &request.err));
}

/* None comes or goes while there is a backup: a restored root would need its operator for that. */
static void change_node(struct sim *sim)
{
    struct sim_node *leaf = &sim->nodes[SIM_FOUNDERS + sim_roll(sim, SIM_NODES - SIM_FOUNDERS)];
    bool reshape = !sim->backup && sim_roll(sim, 2), trusted = sim_roll(sim, 3);

    if (reshape && !leaf->id) {
        add_node(sim, leaf);
        sim_start(leaf);
        return;
    }

    struct request request = begin(sim);
    const char *name = any_node(sim, ELDERS)->name;
    const json_t *wanted = REQUEST(GIVE("name", name), GIVE("trusted", trusted));
    end(&request, reshape ? sb_change_delete_node(&request.change, leaf->name, &request.err)
                          : sb_change_set_node(&request.change, wanted, &request.err));
}

void sim_edit_filter(struct sim *sim, const char *name)
{
    struct request request = begin(sim);
    char where[64];

    request.change.lenient = true; /* Its topics may have gone. */
    snprintf(where, sizeof where, "not text ~ \"noise%" PRIu64 "\"", request.change.counter);

    const json_t *wish = REQUEST(GIVE("name", name), GIVE("where", where));
    if (sb_change_set_subscription(&request.change, wish, &request.err) != SB_OK)
        sim_fail(sim->nodes, "refuses a new filter: %s", request.err.text);
    end(&request, SB_OK);
}

void sim_retire(struct sim *sim, struct sb_retirement retirement)
{
    struct request request = begin(sim);

    if (sb_change_retire(&request.change, retirement, &request.err) != SB_OK)
        sim_fail(sim->nodes, "cannot delete a predecessor: %s", request.err.text);
    end(&request, SB_OK);
}

void sim_change(struct sim *sim)
{
    static const enum sb_kind odds[] = {SB_TOPIC,        SB_TOPIC,        SB_SUBSCRIPTION,
                                        SB_SUBSCRIPTION, SB_SUBSCRIPTION, SB_PRINCIPAL,
                                        SB_SERVICE,      SB_NODE};
    enum sb_kind kind = odds[sim_roll(sim, SB_COUNT(odds))];

    if (kind == SB_NODE) {
        change_node(sim);
        return;
    }

    uint64_t number = sim_roll(sim, name_counts[kind]);
    struct sb_lookup_key key = sim_key(kind, number);
    bool deletes = number >= SIM_PERMANENT && sim_roll(sim, 2);

    if (deletes) {
        struct request request = begin(sim);

        end(&request, kinds[kind].remove(&request.change, key.name, &request.err));
    }
    if (!deletes || sim_roll(sim, 3))
        put(sim, &key);
}

void sim_found_tree(struct sim *sim)
{
    struct sim_node *root = sim->nodes;
    struct sb_entity *admin = sb_entity_new(SB_PRINCIPAL, SIM_ADMIN, "admin");
    char token[SB_TOKEN_TEXT];

    sim_start(root);
    root->process->stamp.epoch = sb_random_id(&sim->dice.random);
    admin->principal.role = SB_ROLE_ADMINISTRATOR;
    sb_token_issue(admin, &sim->dice.random, token);
    sim_commit(root, &admin, 1);
    sb_entity_unref(admin);
    for (size_t i = 1; i < SIM_FOUNDERS; i++)
        add_node(sim, &sim->nodes[i]);
    for (size_t kind = 0; kind < SB_COUNT(kinds); kind++) {
        for (unsigned i = 0; i < name_counts[kind] * 2 / 3; i++) {
            struct sb_lookup_key key = sim_key(kind, i);

            put(sim, &key);
        }
    }
}
