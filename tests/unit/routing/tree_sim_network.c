/* tree_sim_network.c - the clock, and messages that are lost, repeated, late and overtaken. */
#include <stdlib.h>

#include "tree_sim.h"

#define CALL_TIMEOUT (10 * SB_SECOND)

struct sim_task {
    int64_t at;
    uint64_t order;
    struct sim_node *node;
    uint64_t life;
    sim_action *action;
    void *arg;
};

struct sim_kept {
    void *memory;
    void (*clear)(void *memory);
};

struct answer {
    struct sim_call *call;
    enum sb_status status;
    struct sb_update update;
};

/* A request is for whichever process has the address when it arrives. */
#define ANY_LIFE UINT64_MAX

uint64_t sim_roll(struct sim *sim, uint64_t sides)
{
    return roll(&sim->dice, sides);
}

bool sim_fault(struct sim *sim)
{
    return sim_roll(sim, 100) < sim->fault_rate;
}

void *sim_alloc(struct sim *sim, size_t size, void (*clear)(void *memory))
{
    void *memory = sb_calloc(1, size);

    SB_PUSH(sim->kept, sim->kept_count, (struct sim_kept){memory, clear});
    return memory;
}

void sim_network_free(struct sim *sim)
{
    for (size_t i = 0; i < sim->kept_count; i++) {
        if (sim->kept[i].clear)
            sim->kept[i].clear(sim->kept[i].memory);
        free(sim->kept[i].memory);
    }
    free(sim->kept);
    free(sim->agenda);
}

/* The clock */

static bool is_before(const struct sim_task *a, const struct sim_task *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

static void schedule(struct sim_node *node, uint64_t life, int64_t delay, sim_action *action,
                     void *arg)
{
    struct sim *sim = node->sim;
    struct sim_task task = {sim->now + delay, ++sim->tasks_made, node, life, action, arg};
    size_t at = sim->agenda_count;

    SB_PUSH(sim->agenda, sim->agenda_count, task);
    for (; at && is_before(&task, &sim->agenda[(at - 1) / 2]); at = (at - 1) / 2)
        sim->agenda[at] = sim->agenda[(at - 1) / 2];
    sim->agenda[at] = task;
}

static struct sim_task next_task(struct sim *sim)
{
    struct sim_task *heap = sim->agenda, first = heap[0], last = heap[--sim->agenda_count];
    size_t at = 0;

    for (size_t below = 1; below < sim->agenda_count; at = below, below = 2 * at + 1) {
        below += below + 1 < sim->agenda_count && is_before(&heap[below + 1], &heap[below]);
        if (!is_before(&heap[below], &last))
            break;
        heap[at] = heap[below];
    }
    heap[at] = last;
    return first;
}

void sim_after(struct sim_node *node, int64_t delay, sim_action *action, void *arg)
{
    schedule(node, node->life, delay, action, arg);
}

void sim_run(struct sim *sim, int64_t duration)
{
    int64_t end = sim->now + duration;

    while (sim->agenda_count && sim->agenda[0].at <= end) {
        struct sim_task task = next_task(sim);

        sim->now = task.at;
        if (task.life == ANY_LIFE || task.life == task.node->life)
            task.action(task.node, task.arg);
    }
    sim->now = end;
}

/* Messages */

static void clear_call(void *call)
{
    sb_poll_free(&((struct sim_call *)call)->poll);
}

static void clear_answer(void *answer)
{
    sb_update_free(&((struct answer *)answer)->update);
}

struct sim_call *sim_call_new(struct sim_node *from, struct sim_node *to)
{
    struct sim_call *call = sim_alloc(from->sim, sizeof *call, clear_call);

    *call = (struct sim_call){.from = from, .to = to, .life = from->life};
    return call;
}

static void give_up(struct sim_node *node, void *arg)
{
    struct sim_call *call = arg;

    if (call->over)
        return;
    call->over = true;
    call->answered(call, SB_NO_ANSWER, NULL, true);
}

/* The latest come after their caller has given up. */
static int64_t latency(struct sim *sim)
{
    bool late = sim_fault(sim);
    int64_t most = !late ? 20 * SB_MILLISECOND : sim_roll(sim, 4) ? 2 * SB_SECOND : 15 * SB_SECOND;

    sim->counts[SIM_LATE] += late;
    return SB_MILLISECOND + (int64_t)sim_roll(sim, (uint64_t)most);
}

static void carry(struct sim_call *call, struct sim_node *to, uint64_t life, sim_action *action,
                  void *arg)
{
    struct sim *sim = to->sim;
    const struct sim_node *child = call->from->parent == call->to ? call->from : call->to;

    if (sim->now < child->cut_until || sim_fault(sim)) {
        sim->counts[SIM_LOST]++;
        if (sim_roll(sim, 4)) /* The connection is reset. Else there is only silence. */
            schedule(call->from, call->life, latency(sim), give_up, call);
        return;
    }
    schedule(to, life, latency(sim), action, arg);
    if (sim_fault(sim)) {
        sim->counts[SIM_REPEATED]++;
        schedule(to, life, latency(sim), action, arg);
    }
}

static void on_request(struct sim_node *node, void *arg)
{
    struct sim_call *call = arg;

    if (node->process)
        call->serve(node, call);
    else
        sim_answer(call, SB_UNAVAILABLE, NULL);
}

void sim_send(struct sim_call *call)
{
    sim_after(call->from, call->wait + CALL_TIMEOUT, give_up, call);
    carry(call, call->to, ANY_LIFE, on_request, call);
}

static void on_answer(struct sim_node *node, void *arg)
{
    const struct answer *answer = arg;
    struct sim_call *call = answer->call;
    bool first = !call->over;

    call->over = true;
    call->answered(call, answer->status, &answer->update, first);
}

void sim_answer(struct sim_call *call, enum sb_status status, struct sb_update *update)
{
    struct answer *answer = sim_alloc(call->to->sim, sizeof *answer, clear_answer);

    *answer = (struct answer){call, status, update ? *update : (struct sb_update){0}};
    carry(call, call->from, call->life, on_answer, answer);
}
