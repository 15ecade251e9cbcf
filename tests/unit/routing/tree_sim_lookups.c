/* tree_sim_lookups.c - a miss, at both ends: tree/sync/lookups.c and tree/routing_service.c. */
#include "tree_sim.h"

#define LOOKUP_TIMEOUT (5 * SB_SECOND)

struct waiter {
    struct sb_list_node link;
    struct sb_lookup_key key;
    sim_found *then;
    void *arg;
};

static bool holds(const struct sim_node *node, const struct sb_lookup_key *key)
{
    const struct sb_entity *found = sb_lookup_key_find(node->process->table, key);

    sb_entity_unref(found);
    return found != NULL;
}

/* As a parent */

static void on_found(struct sim_node *node, const struct sb_lookup_key *key, enum sb_status status,
                     void *arg)
{
    struct sim_call *call = arg;
    struct sb_update answer = {0};
    struct sb_error err;

    if (status == SB_OK)
        status = sb_visibility_answer(node->process->table, sim_get(node, call->from->id), key,
                                      &answer.entries, &err);
    if (status == SB_OK)
        sb_matrix_on_sent(node->process->matrix, call->from->id);
    sim_answer(call, status, &answer);
}

static void on_signed_in(struct sim_node *node, const struct sb_lookup_key *key,
                         enum sb_status status, void *arg)
{
    struct sim_call *call = arg;

    if (status != SB_OK) {
        sim_answer(call, SB_UNAUTHENTICATED, NULL);
        return;
    }
    node->sim->counts[SIM_RELAYED_LOOKUPS] += node->parent && !holds(node, &call->key);
    sim_find(node, &call->key, on_found, call);
}

static void serve_lookup(struct sim_node *node, void *arg)
{
    const struct sim_call *call = arg;

    sim_find(node, &(struct sb_lookup_key){.kind = SB_PRINCIPAL, .id = call->from->id},
             on_signed_in, arg);
}

/* As a child */

static void release(struct sim_node *node, struct waiter *waiter, enum sb_status status)
{
    sb_list_remove(&waiter->link);
    waiter->then(node, &waiter->key, status, waiter->arg);
}

static void on_timeout(struct sim_node *node, void *arg)
{
    struct waiter *waiter = arg;

    if (waiter->link.list)
        release(node, waiter, SB_UNAVAILABLE);
}

static void finish(const struct sim_call *call, enum sb_status status)
{
    struct sim_node *node = call->from;
    struct sb_list waiters = {0};

    if (status != SB_OK && status != SB_NOT_FOUND && status != SB_FORBIDDEN)
        status = SB_UNAVAILABLE;
    sb_misses_finish(&node->process->misses, &call->key, &(struct sb_error){.status = status},
                     node->sim->now, &waiters);
    SB_LIST_EACH (link, &waiters)
        release(node, SB_OWNER(link, struct waiter, link), status);
}

static void on_entries(struct sim_call *call, enum sb_status status, const struct sb_update *update,
                       bool first)
{
    struct sim_node *node = call->from;
    struct sb_entities store = {0};

    if (status == SB_OK) {
        sb_subset_receive_lookup(node->process->subset, &update->entries, &store);
        status = !sim_store(node, &store) ? SB_IO : holds(node, &call->key) ? SB_OK : SB_NOT_FOUND;
        sim_review_parent(node);
    }
    if (status == SB_NO_ANSWER && node->process->connected)
        sim_poll_at_once(node);
    if (first)
        finish(call, status);
}

void sim_release_lookups(struct sim_node *node, bool reached)
{
    struct sb_list *unsent = &node->process->unsent;

    for (size_t left = unsent->count; left; left--) {
        struct sim_call *call = SB_OWNER(sb_list_pop(unsent), struct sim_call, link);

        if (reached)
            sim_send(call);
        else
            finish(call, SB_UNAVAILABLE);
    }
}

static void look_up(struct sim_node *node, const struct sb_lookup_key *key)
{
    struct sim_call *call = sim_call_new(node, node->parent);

    call->key = *key;
    call->serve = serve_lookup;
    call->answered = on_entries;
    if (node->process->connected) {
        sim_send(call);
        return;
    }
    sb_list_append(&node->process->unsent, &call->link);
    sim_poll_at_once(node);
}

void sim_find(struct sim_node *node, const struct sb_lookup_key *key, sim_found *then, void *arg)
{
    bool held = holds(node, key);

    if (held || !node->parent) {
        then(node, key, held ? SB_OK : SB_NOT_FOUND, arg);
        return;
    }

    struct waiter *waiter = sim_alloc(node->sim, sizeof *waiter, NULL);
    struct sb_error err;

    *waiter = (struct waiter){.key = *key, .then = then, .arg = arg};
    switch (sb_misses_add(&node->process->misses, key, &waiter->link, node->sim->now, &err)) {
    case SB_MISS_REFUSED:
        release(node, waiter, err.status);
        return;
    case SB_MISS_SHARED:
        node->sim->counts[SIM_SHARED_LOOKUPS]++;
        break;
    case SB_MISS_SEND:
        look_up(node, key);
        break;
    }
    sim_after(node, LOOKUP_TIMEOUT, on_timeout, waiter);
}
