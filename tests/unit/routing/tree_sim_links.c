/* tree_sim_links.c - batches of events, at both ends of a link: bus/dispatch and
 * bus/admit/import.c.
 *
 * A node has one log, which each of its links reads, passing over what is for the others. A pull
 * and its acknowledgement amount to a push and its answer, so batches are pushed in both
 * directions.
 */
#include "tree_sim.h"

#define BARRIER_TIMEOUT (10 * SB_SECOND)

enum { IN_FLIGHT = 8, RUN_MAX = 4 };

static const struct sb_position nowhere;

struct sim_batch {
    struct sb_position follows, end;
    struct sim_record *records[RUN_MAX];
    uint64_t numbers[RUN_MAX];
    size_t count;

    struct sb_list_node flight; /* The rest is the sender's own. */
    bool back, failed;
};

/* One copy of a batch, at its receiver. */
struct arrival {
    struct sb_list_node link;
    struct sim_call *call;
    size_t skipped; /* Of its records, which the log has already. */
};

static struct sim_link *link_to(const struct sim_node *node, const struct sim_node *peer)
{
    struct sim_link *link = node->process->links;

    while (link->peer != peer)
        link++;
    return link;
}

static struct sim_node *toward(const struct sim_node *node, struct sim_node *target)
{
    if (!sim_within(node, target))
        return node->parent;
    while (target && target->parent != node)
        target = target->parent;
    return target;
}

static void append(struct sim_node *node, struct sim_node *target, struct sim_record *source)
{
    struct sim_storage *disk = &node->disk;
    struct sim_record *record = sim_alloc(node->sim, sizeof *record, NULL);

    *record = (struct sim_record){.incarnation = node->process->incarnation,
                                  .target = target,
                                  .next_hop = toward(node, target),
                                  .source = source};
    for (size_t i = disk->log_count; i-- && !record->previous;)
        if (disk->log[i]->next_hop == record->next_hop)
            record->previous = disk->log[i];
    SB_PUSH(disk->log, disk->log_count, record);
}

static void feed_all(struct sim_node *node);

/* The receiver */

static void review(struct sim_node *node, struct sim_link *link);

static void refuse(struct sim_node *node, void *arg)
{
    struct arrival *arrival = arg;

    if (arrival->link.list)
        sim_answer(arrival->call, SB_UNAVAILABLE, NULL);
    sb_list_remove(&arrival->link);
}

static void write_batch(struct sim_node *node, const struct arrival *arrival)
{
    const struct sim_batch *batch = arrival->call->batch;

    if (arrival->skipped == batch->count)
        return;
    sb_high_water_marks_advance(&node->disk.marks,
                                (struct sb_high_water_mark){arrival->call->from->index + 1,
                                                            batch->end, node->disk.log_count + 1});
    for (size_t i = arrival->skipped; i < batch->count; i++) {
        sim_check_taking(node, batch->records[i]);
        batch->records[i]->taken = true;
        append(node, batch->records[i]->target, batch->records[i]);
        node->sim->counts[SIM_LINK_HOPS]++;
    }
    feed_all(node);
}

/* A write that fails may have happened all the same. */
static void on_written(struct sim_node *node, void *arg)
{
    const struct arrival *arrival = arg;
    struct sim_link *link = link_to(node, arrival->call->from);
    bool failed = sim_fault(node->sim);

    if (!failed || sim_roll(node->sim, 2))
        write_batch(node, arrival);
    sb_barrier_leave(&link->barrier, failed ? nowhere : arrival->call->batch->end);
    sim_answer(arrival->call, failed ? SB_IO : SB_OK, NULL);
    review(node, link);
    if (failed)
        SB_LIST_EACH (waiting, &link->arrivals)
            refuse(node, SB_OWNER(waiting, struct arrival, link));
}

static void review(struct sim_node *node, struct sim_link *link)
{
    SB_LIST_EACH (waiting, &link->arrivals) {
        struct arrival *arrival = SB_OWNER(waiting, struct arrival, link);
        const struct sim_batch *batch = arrival->call->batch;

        if (!sb_barrier_enter(&link->barrier, batch->follows))
            continue;

        uint64_t next =
            sb_high_water_marks_next(&node->disk.marks, link->peer->index + 1, batch->end.stream);
        while (arrival->skipped < batch->count && batch->numbers[arrival->skipped] < next)
            arrival->skipped++;
        node->sim->counts[SIM_RESENT_EVENTS] += arrival->skipped;
        sb_list_remove(waiting);
        sim_after(node, (int64_t)sim_roll(node->sim, 10 * SB_MILLISECOND), on_written, arrival);
    }
}

static void serve_batch(struct sim_node *node, void *arg)
{
    struct arrival *arrival = sim_alloc(node->sim, sizeof *arrival, NULL);

    arrival->call = arg;

    struct sim_link *link = link_to(node, arrival->call->from);
    sb_list_append(&link->arrivals, &arrival->link);
    review(node, link);
    if (arrival->link.list) {
        node->sim->counts[SIM_HELD_BATCHES]++;
        sim_after(node, BARRIER_TIMEOUT, refuse, arrival);
    }
}

/* The sender */

static void feed(struct sim_node *node, struct sim_link *link);

static void on_rested(struct sim_node *node, void *arg)
{
    struct sim_link *link = arg;

    link->resting = false;
    feed(node, link);
}

/* In the order granted. After one that failed, the rest count for nothing. */
static void settle(struct sim_node *node, struct sim_link *link)
{
    SB_LIST_EACH (flight, &link->in_flight) {
        const struct sim_batch *batch = SB_OWNER(flight, struct sim_batch, flight);

        if (!batch->back)
            return;
        sb_list_remove(flight);
        link->halted |= batch->failed;
        if (!link->halted)
            link->cursor = batch->end.next - 1;
        if (sim_roll(node->sim, 4) == 0) /* Cursors reach the disk only now and then. */
            node->disk.cursors[link->peer->index] = link->cursor;
    }
    if (!link->halted)
        return;
    link->scan = link->cursor;
    link->halted = false;
    link->resting = true;
    sim_after(node, (int64_t)sim_roll(node->sim, SB_SECOND), on_rested, link);
}

static void on_ack(struct sim_call *call, enum sb_status status, const struct sb_update *update,
                   bool first)
{
    struct sim_link *link = link_to(call->from, call->to);

    if (!first)
        return;
    call->batch->back = true;
    call->batch->failed = status != SB_OK;
    settle(call->from, link);
    feed(call->from, link);
}

/* A run ends where the incarnation changes, and a resend need not be cut as the first send was. */
static void gather(struct sim_node *node, struct sim_link *link, struct sim_batch *batch)
{
    const struct sim_storage *disk = &node->disk;
    uint64_t stream = disk->log[link->scan]->incarnation;
    size_t end = link->scan + 1 + sim_roll(node->sim, RUN_MAX);

    while (link->scan < SB_MIN(end, disk->log_count) &&
           disk->log[link->scan]->incarnation == stream) {
        struct sim_record *record = disk->log[link->scan++];

        if (record->next_hop != link->peer)
            continue;
        batch->records[batch->count] = record;
        batch->numbers[batch->count++] = link->scan;
    }
    batch->end = (struct sb_position){stream, link->scan + 1};
    batch->follows = sb_sequencer_next(&link->sequencer, link->in_flight.count == 0,
                                       batch->count ? batch->end : nowhere);
}

static void feed(struct sim_node *node, struct sim_link *link)
{
    while (!link->halted && !link->resting && link->in_flight.count < IN_FLIGHT &&
           link->scan < node->disk.log_count) {
        struct sim_batch *batch = sim_alloc(node->sim, sizeof *batch, NULL);

        gather(node, link, batch);
        sb_list_append(&link->in_flight, &batch->flight);
        if (batch->count == 0) {
            batch->back = true;
            settle(node, link);
            continue;
        }

        struct sim_call *call = sim_call_new(node, link->peer);
        call->batch = batch;
        call->wait = BARRIER_TIMEOUT;
        call->serve = serve_batch;
        call->answered = on_ack;
        sim_send(call);
    }
}

static void feed_all(struct sim_node *node)
{
    for (size_t i = 0; i < node->process->link_count; i++)
        feed(node, &node->process->links[i]);
}

void sim_publish(struct sim_node *node, struct sim_node *target, size_t count)
{
    while (count--)
        append(node, target, NULL);
    feed_all(node);
}

void sim_links_start(struct sim_node *node)
{
    struct sim_process *process = node->process;

    for (size_t i = 0; i < SIM_NODES; i++) {
        struct sim_node *peer = &node->sim->nodes[i];
        size_t cursor = node->disk.cursors[i];

        if (peer == node->parent || peer->parent == node)
            SB_PUSH(process->links, process->link_count,
                    (struct sim_link){.peer = peer, .cursor = cursor, .scan = cursor});
    }
    feed_all(node);
}
