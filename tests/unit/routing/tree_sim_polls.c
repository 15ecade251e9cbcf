/* tree_sim_polls.c - polls and updates, at both ends: tree/sync/parent.c and tree/sync/children.c.
 */
#include "tree_sim.h"

#define POLL_WAIT (30 * SB_SECOND)
#define RETRY_MAX SB_SECOND

/* As a parent */

static void refuse_poll(struct sim_child *child)
{
    if (child->poll)
        sim_answer(child->poll, SB_UNAVAILABLE, NULL);
    child->poll = NULL;
}

/* The connection of a process that has gone may or may not be seen to close. */
static void notice_if_gone(struct sim_node *node, const struct sim_node *from)
{
    struct sim_child *child = &node->process->children[from->index];

    if (child->poll && child->poll->life != from->life && child->poll->poll.session % 2) {
        child->poll = NULL;
        sb_matrix_release_name(node->process->matrix, from->id);
    }
}

static void answer_poll(struct sim_node *node, const struct sim_node *from, bool even_with_nothing)
{
    struct sim_child *child = &node->process->children[from->index];
    struct sb_update update;

    notice_if_gone(node, from);
    if (!child->poll)
        return;

    const struct sb_entity *entity = sim_get(node, from->id);
    if (entity->deleted) {
        refuse_poll(child);
    } else if (sb_matrix_update(node->process->matrix, entity, &update) || even_with_nothing) {
        node->sim->counts[SIM_ENTRIES] += update.entries.count;
        sim_answer(child->poll, SB_OK, &update);
        child->poll = NULL;
    } else {
        sb_update_free(&update);
    }
}

static void on_wait_over(struct sim_node *node, void *arg)
{
    const struct sim_node *from = arg;

    if (node->process->children[from->index].wait_ends == node->sim->now)
        answer_poll(node, from, true);
}

static void review_children(struct sim_node *node, void *arg)
{
    struct sim_process *process = node->process;

    process->review_due = false;
    for (size_t i = 0; i < process->link_count; i++)
        answer_poll(node, process->links[i].peer, false);
    sim_review_parent(node);
}

void sim_on_change(struct sim_node *node, const struct sb_entities *changed)
{
    sb_matrix_on_change(node->process->matrix, changed);
    if (!node->process->review_due)
        sim_after(node, 0, review_children, NULL);
    node->process->review_due = true;
}

static void receive(struct sim_node *node, const struct sb_lookup_key *key, enum sb_status status,
                    void *arg)
{
    struct sim_call *call = arg;
    struct sim_process *process = node->process;
    struct sim_child *child = &process->children[call->from->index];

    if (status != SB_OK) {
        sim_answer(call, status, NULL);
        return;
    }
    notice_if_gone(node, call->from);

    enum sb_poll_result result = sb_matrix_receive_poll(process->matrix, sim_get(node, key->id),
                                                        &call->poll, node->sim->now);
    if (result == SB_POLL_PROBING || result == SB_POLL_DUPLICATE) {
        node->sim->counts[SIM_NAME_PROBES]++;
        answer_poll(node, call->from, true);
    }
    if (result != SB_POLL_ACCEPTED && result != SB_POLL_NEEDS_FULL_REPORT) {
        sim_answer(call, SB_UNAVAILABLE, NULL);
        return;
    }
    refuse_poll(child);
    if (result == SB_POLL_NEEDS_FULL_REPORT) {
        sim_answer(call, SB_OK, NULL);
        return;
    }
    if (!node->parent && !process->renewed &&
        sb_matrix_shows_restore(process->table, process->stamp.epoch, &call->poll))
        sim_renew(node);
    *child = (struct sim_child){call, node->sim->now + call->wait};
    if (call->wait)
        sim_after(node, call->wait, on_wait_over, call->from);
    answer_poll(node, call->from, call->poll.base == 0 || call->wait == 0);
    sim_review_parent(node);
}

/* A parent that lacks the child's entity must fetch it, to check the token. */
static void serve_poll(struct sim_node *node, void *arg)
{
    const struct sim_call *call = arg;

    sim_find(node, &(struct sb_lookup_key){.kind = SB_PRINCIPAL, .id = call->from->id}, receive,
             arg);
}

/* As a child */

static void send_poll(struct sim_node *node, int64_t wait);

static void poll_again(struct sim_node *node)
{
    send_poll(node, node->process->connected ? POLL_WAIT : 0);
}

static void on_timer(struct sim_node *node, void *arg)
{
    if (node->process->poll_at == node->sim->now)
        poll_again(node);
}

static void set_timer(struct sim_node *node, int64_t delay)
{
    node->process->poll_at = node->sim->now + delay;
    sim_after(node, delay, on_timer, NULL);
}

void sim_review_parent(struct sim_node *node)
{
    const struct sim_process *process = node->process;

    if (process->subset && !process->awaiting_response && !process->poll_at &&
        sb_subset_has_changes(process->subset))
        set_timer(node, 0);
}

void sim_poll_at_once(struct sim_node *node)
{
    if (!node->process->awaiting_response)
        send_poll(node, 0);
}

bool sim_store(struct sim_node *node, struct sb_entities *entities)
{
    bool stored = entities->count == 0 || !sim_fault(node->sim);

    if (stored && entities->count) {
        for (size_t i = 0; i < entities->count; i++) {
            sim_check_entry(node, entities->items[i]);
            node->highest_counter =
                SB_MAX(node->highest_counter, entities->items[i]->stamp.counter);
            sb_table_put(node->process->table, entities->items[i]);
        }
        sim_on_change(node, entities);
        sb_subset_stored(node->process->subset, entities);
    }
    sb_entities_free(entities);
    return stored;
}

static void on_in_force(struct sim_node *node, void *arg)
{
    const struct sim_call *call = arg;

    if (call->poll.number == node->process->latest)
        poll_again(node);
    else
        sim_review_parent(node);
}

static void on_whole_in_force(struct sim_node *node, void *arg)
{
    const struct sim_call *call = arg;

    if (call->poll.number == node->process->latest) {
        node->process->connected = true;
        sim_release_lookups(node, true);
    }
    on_in_force(node, arg);
}

static bool take_update(struct sim_call *call, const struct sb_update *update, bool first)
{
    struct sim_node *node = call->from;
    struct sb_subset *subset = node->process->subset;
    bool has_synced = sb_subset_has_synced(subset);
    struct sb_entities store = {0};
    bool whole = sb_subset_receive_update(subset, call->poll.number, update, &store);

    if (!sim_store(node, &store))
        return false;
    if (update->orphan_count || !has_synced)
        sim_on_change(node, &(struct sb_entities){0});
    if (first)
        sim_after(node, (int64_t)sim_roll(node->sim, 2 * SB_MILLISECOND),
                  whole ? on_whole_in_force : on_in_force, call);
    else
        sim_review_parent(node);
    return true;
}

static void on_update(struct sim_call *call, enum sb_status status, const struct sb_update *update,
                      bool first)
{
    struct sim_node *node = call->from;
    struct sim_process *process = node->process;

    if ((status == SB_OK && take_update(call, update, first)) ||
        call->poll.number != process->latest || !first)
        return;
    process->connected = process->awaiting_response = false;
    set_timer(node, RETRY_MAX / 10 + (int64_t)sim_roll(node->sim, RETRY_MAX));
    sim_release_lookups(node, false);
}

static void send_poll(struct sim_node *node, int64_t wait)
{
    struct sim_process *process = node->process;
    struct sim_call *call = sim_call_new(node, node->parent);

    sb_subset_poll(process->subset, &call->poll);
    process->latest = call->poll.number;
    process->awaiting_response = wait == 0;
    process->poll_at = 0;
    call->wait = wait;
    call->serve = serve_poll;
    call->answered = on_update;
    sim_send(call);
}
