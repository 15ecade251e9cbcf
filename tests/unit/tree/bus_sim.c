#include "tests/unit/tree/bus_sim.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "bus/admit/import.h"
#include "bus/manage/custody_check.h"
#include "routing/tree/attachment.h"
#include "store/journal/durable.h"
#include "store/memory/memory.h"
#include "tests/unit/support/entities.h"
#include "tests/unit/tree/bus_sim_scheduler.h"

/* Events are published as if they came by a link of this id. */
enum { PUBLISHER = 999 };

static void trace(const struct sim_node *node, uint64_t what)
{
    const uint64_t parts[] = {(uint64_t)sb_steady_time(), (uint64_t)(node - node->sim->nodes),
                              what};

    for (size_t i = 0; i < SB_COUNT(parts); i++)
        node->sim->trace = (node->sim->trace ^ parts[i]) * 0x100000001b3;
}

/* Waiting for the buses */

static void on_done(void *arg)
{
    ((struct sim *)arg)->pending--;
}

static struct sb_done begin_call(struct sim *sim)
{
    sim->pending++;
    return (struct sb_done){sim->loop, on_done, sim};
}

static void run_tasks(struct sim *sim)
{
    scheduler_step();
    sb_loop_drain(sim->loop);
}

static void wait_for_calls(struct sim *sim)
{
    while (sim->pending)
        run_tasks(sim);
}

/* Links */

struct packet {
    struct sim_node *from, *to;
    struct sb_link_part *part;
    struct sb_list_node link;
    struct sb_import import;
    bool is_storing, loses_receipt;
};

static struct packet *packet_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct packet, link);
}

/* NULL unless the link is up. */
static struct sim_node *other_end(struct sim_node *node, uint64_t link)
{
    if (link == SB_UPLINK)
        return node->is_connected ? node->parent : NULL;
    for (struct sim_node *child = node->sim->nodes; child < node->sim->nodes + NODES; child++)
        if (child->id == link && child->is_connected && child->parent == node)
            return child;
    return NULL;
}

static uint64_t link_back(const struct sim_node *sender, uint64_t link)
{
    return link == SB_UPLINK ? sender->id : SB_UPLINK;
}

static void end_packet(struct packet *packet, bool is_acknowledged)
{
    packet->part->is_confirmable = true;
    if (is_acknowledged)
        sb_link_part_settle(packet->part, sb_bytes_of(""), 0, sb_bytes_of(""));
    else
        sb_link_part_fail(packet->part, "lost");
    sb_list_remove(&packet->link);
    free(packet);
}

static void on_stored(void *arg)
{
    struct packet *packet = arg;

    end_packet(packet, packet->import.result.status == SB_OK && !packet->loses_receipt);
}

static void store(struct packet *packet)
{
    const struct sb_packet *sent = &packet->part->packet;

    trace(packet->to, sent->end.next);
    packet->to->sim->most_in_a_packet = SB_MAX(packet->to->sim->most_in_a_packet, sent->count);
    packet->is_storing = true;
    packet->part->delivery->outcome.sent_bytes += sent->records.len;
    packet->import = (struct sb_import){
        .link = link_back(packet->from, packet->part->delivery->subscription->id),
        .topic = sent->topic,
        .same_topic = true,
        .stamp = sent->stamp,
        .priority = sent->priority,
        .tier = sent->tier,
        .follows = sent->follows,
        .end = sent->end,
        .records = sb_buf_bytes(&sent->records),
        .numbers = sent->numbers};
    sb_bus_import(packet->to->bus, &packet->import,
                  (struct sb_done){packet->to->sim->loop, on_stored, packet});
}

/* The first of that link's packets that the receiver does not have yet; or NULL if it is storing
 * one. A receiver makes a batch wait ten seconds for one that was lost, so the link keeps them in
 * order. */
static struct packet *first_of_link(struct sim *sim, const struct packet *any)
{
    SB_LIST_EACH (link, &sim->network) {
        struct packet *packet = packet_at(link);

        if (packet->from == any->from && packet->to == any->to)
            return packet->is_storing ? NULL : packet;
    }
    return NULL;
}

static void lose_link(struct sim *sim, const struct sim_node *from, const struct sim_node *to)
{
    SB_LIST_EACH (link, &sim->network) {
        struct packet *packet = packet_at(link);

        if (packet->from == from && packet->to == to && packet->is_storing)
            packet->loses_receipt = true;
        else if (packet->from == from && packet->to == to)
            end_packet(packet, false);
    }
}

void sim_carry(struct sim *sim, bool is_sound)
{
    run_tasks(sim);
    if (sim->network.count == 0)
        return;

    const struct sb_list_node *link = sim->network.first;
    for (uint64_t skip = roll(&sim->dice, sim->network.count); skip; skip--)
        link = link->next;

    struct packet *packet = first_of_link(sim, packet_at(link));
    uint64_t fate = is_sound ? 2 : roll(&sim->dice, 20);

    if (packet && fate != 0)
        store(packet);
    if (packet && fate <= 1)
        lose_link(sim, packet->from, packet->to);
}

struct handed_over {
    struct sim_node *node;
    struct sb_delivery *delivery;
};

static void hand_over(struct sim_node *node, struct sb_delivery *delivery, void (*run)(void *))
{
    struct handed_over *handed = SB_NEW(struct handed_over);

    *handed = (struct handed_over){node, delivery};
    sb_loop_post(node->sim->loop, &delivery->task, run, handed);
}

static void send_packets(void *arg)
{
    struct handed_over *handed = arg;
    struct sim_node *from = handed->node, *to = other_end(from, handed->delivery->subscription->id);
    struct sb_list parts = {0};

    sb_link_transfer_begin(&from->sender, handed->delivery, &parts);
    SB_LIST_EACH (link, &parts) {
        struct packet *packet = SB_NEW(struct packet);

        *packet = (struct packet){from, to, SB_OWNER(link, struct sb_link_part, in_list)};
        sb_list_remove(link);
        sb_list_append(&from->sim->network, &packet->link);
        if (!to)
            end_packet(packet, false);
    }
    free(handed);
}

static void send_on_link(struct sb_sink *sink, struct sb_delivery *delivery)
{
    hand_over(SB_OWNER(sink, struct sim_node, links), delivery, send_packets);
}

static void disconnect(struct sim_node *child)
{
    child->is_connected = false;
    lose_link(child->sim, child, child->parent);
    lose_link(child->sim, child->parent, child);
}

void sim_check_custody(struct sim_node *node)
{
    struct sim *sim = node->sim;
    struct sb_custody_checks checks = {.urgent = sim->nodes[roll(&sim->dice, NODES)].id};

    if (!node->bus)
        return;
    sb_bus_begin_custody_checks(node->bus, &checks, begin_call(sim));
    wait_for_calls(sim);
    for (size_t i = 0; i < checks.count; i++) {
        const struct sim_node *other = other_end(node, checks.items[i].link);
        struct sb_custody_check there = checks.items[i];

        if (other) {
            there.link = link_back(node, there.link);
            sb_bus_answer_custody_check(other->bus, &there, begin_call(sim));
            wait_for_calls(sim);
            checks.items[i].session = other->session;
        }
        sb_bus_end_custody_check(node->bus, checks.items[i]);
    }
    free(checks.items);
}

/* Publishing and delivering */

void sim_publish(struct sim_node *node)
{
    struct sim *sim = node->sim;
    uint64_t serial = sim->event_count, number = ++node->published;
    struct sb_buf record = {0};

    if (!node->bus || serial == EVENTS_MAX)
        return;
    sb_event_encode(&(struct sb_event){.priority = SB_NORMAL,
                                       .tier = SB_DURABLE,
                                       .type = SB_TEXT,
                                       .stamp = sim->topic->stamp,
                                       .path = sim->topic->name,
                                       .publisher = "sensor",
                                       .sender = "",
                                       .origin = "outside", /* It comes by a link. */
                                       .attributes = sb_bytes_of(""),
                                       .payload = {(const char *)&serial, sizeof serial}},
                    &record);

    struct sb_import import = {.link = PUBLISHER,
                               .topic = sim->topic->id,
                               .priority = SB_NORMAL,
                               .tier = SB_DURABLE,
                               .end = {node->id, number + 1},
                               .records = sb_buf_bytes(&record),
                               .numbers = &number};
    sim->event_count++;
    sb_bus_import(node->bus, &import, begin_call(sim));
    wait_for_calls(sim);
    assert_int_equal(import.stored, 1);
    sb_buf_free(&record);
}

static void receive(void *arg)
{
    struct handed_over *handed = arg;
    struct sb_delivery *delivery = handed->delivery;
    struct sim *sim = handed->node->sim;
    struct sb_run_walk walk = {.run = &delivery->run};
    struct sb_event event;
    uint64_t serial = 0;

    while (sb_run_next(&walk, &event)) {
        if (!sb_delivery_wants(delivery, &event))
            continue;
        memcpy(&serial, event.payload.data, sizeof serial);
        sim->arrivals[serial][handed->node - sim->nodes]++;
        trace(handed->node, serial);
        delivery->outcome.delivered++;
    }
    delivery->outcome.settled = delivery->run.first + delivery->run.count;
    sb_delivery_return(delivery);
    free(handed);
}

static void send_to_receiver(struct sb_sink *sink, struct sb_delivery *delivery)
{
    hand_over(SB_OWNER(sink, struct sim_node, receiver), delivery, receive);
}

/* Polls */

static const struct sb_entity *copy_at(const struct sim_node *holder, const struct sim_node *node)
{
    return named(holder->table, SB_NODE, node->name);
}

static const char *stored_name(const struct sim_node *node)
{
    return node->parent ? node->name : "";
}

/* Takes over the reference. A parent ends the poll of a child that is attached elsewhere. */
static void keep(struct sim_node *holder, const struct sb_entity *entity)
{
    sb_table_put(holder->table, entity);
    if (holder->bus)
        sb_bus_apply(holder->bus, &(struct sb_entities){&entity, 1}, (struct sb_done){0});
    for (struct sim_node *child = holder->sim->nodes; child < holder->sim->nodes + NODES; child++)
        if (child->id == entity->id && child->parent == holder &&
            strcmp(sb_node_attached_to(entity), stored_name(holder)) != 0)
            disconnect(child);
    sb_entity_unref(entity);
}

static void attach(struct sim_node *holder, const struct sb_entity *node, struct sb_attachment to)
{
    struct sb_entity *copy = sb_entity_copy(node);

    copy->node.attachment = to;
    copy->node.attachment.is_local = holder->parent != NULL;
    copy->stamp.counter += holder->parent == NULL;
    keep(holder, copy);
}

static bool admit(struct sim_node *parent, struct sim_node *child)
{
    const struct sb_entity *node = copy_at(parent, child);
    const struct sb_attachment_point point = {parent->name, !parent->parent};
    struct sb_attachment attachment;

    if (!node || !sb_attachment_is_allowed(node, point))
        return false;

    enum sb_attempt_result result = sb_attachment_judge(node, point, &child->attempt, &attachment);
    child->attempt =
        SB_MAX(child->attempt, node->node.attachment.serial + (result == SB_ATTEMPT_IS_STALE));
    if (result == SB_ATTEMPT_ATTACHES)
        attach(parent, node, attachment);
    return result != SB_ATTEMPT_IS_STALE;
}

/* A region knows itself and every site, and a site knows only its own subtree. */
static bool may_know(size_t holder, size_t node)
{
    return holder == node || (sim_is_relay(holder) && node >= SHOP) ||
           (holder == SHOP && node == TILL);
}

static void exchange(struct sim_node *parent, struct sim_node *child, const struct sim_node *about)
{
    const struct sb_entity *held = copy_at(child, about);

    if (held && held->node.attachment.is_local && copy_at(parent, about) &&
        sb_attachment_accepts(parent->table, copy_at(parent, child),
                              &(struct sb_attachment_report){held->id, held->node.attachment}))
        attach(parent, copy_at(parent, about), held->node.attachment);

    const struct sb_entity *sent = copy_at(parent, about);
    if (sent && (!held || held->stamp.counter < sent->stamp.counter))
        keep(child, sb_attachment_merge(sent, held));
}

void sim_poll(struct sim_node *node)
{
    struct sim_node *parent = node->parent, *nodes = node->sim->nodes;

    if (!parent || !node->bus || !parent->bus || !admit(parent, node))
        return;
    for (size_t about = NORTH; about < NODES; about++)
        if (may_know((size_t)(node - nodes), about))
            exchange(parent, node, &nodes[about]);
    node->is_connected = true;
    sb_bus_wake(node->bus, SB_UPLINK);
    sb_bus_wake(parent->bus, node->id);
}

void sim_turn(struct sim_node *site, struct sim_node *parent)
{
    disconnect(site);
    site->parent = parent;
    site->attempt++;
}

void sim_move(struct sim_node *site, const struct sim_node *parent, const struct sim_node *fallback)
{
    struct sim_node *root = &site->sim->nodes[ROOT];
    struct sb_entity *moved = sb_entity_copy(copy_at(root, site));
    struct sb_child_node *node = &moved->node;

    if (!node->attachment.serial) {
        node->attachment.serial = 1;
        memcpy(node->attachment.parent, node->parent, sizeof node->parent);
    }
    sb_text_copy(node->parent, sizeof node->parent, sb_bytes_of(stored_name(parent)));
    sb_text_copy(node->fallback, sizeof node->fallback, sb_bytes_of(fallback->name));
    moved->stamp.counter++;
    keep(root, moved);
}

/* Processes */

void sim_start(struct sim_node *node)
{
    struct sim *sim = node->sim;
    struct sb_bus_setup setup = {node->name, node->parent != NULL, .sink = &node->receiver,
                                 .link_sink = &node->links};
    struct sb_entities table = sb_table_all(node->table);
    struct sb_error err;

    expect_ok(sb_disk_open(node->scratch.folder, &node->disk, &err));
    node->tiers[SB_TRANSIENT] = sb_memory_tier_new(&sb_system_random);
    node->tiers[SB_DURABLE] = sb_durable_tier_new(
        &(struct sb_durable_setup){node->disk, &sb_system_clock, &sb_system_random, SB_MIB});
    node->tiers[SB_PERSISTENT] = sb_memory_tier_new(&sb_system_random);
    memcpy(setup.tiers, node->tiers, sizeof setup.tiers);
    node->bus = sb_bus_new(&setup);
    node->session = sb_random_id(&sb_system_random);
    node->attempt = 0;
    expect_ok(sb_bus_start(node->bus, &table, NULL, 0, &err));
    sb_entities_free(&table);
    sb_bus_set_disk(node->bus, (struct sb_disk_state){.volume_size = SB_GIB, .volume_free = SB_GIB},
                    begin_call(sim));
    wait_for_calls(sim);
}

static bool has_packets(const struct sim_node *node)
{
    SB_LIST_EACH (link, &node->sim->network)
        if (packet_at(link)->from == node || packet_at(link)->to == node)
            return true;
    return false;
}

void sim_stop(struct sim_node *node)
{
    struct sim *sim = node->sim;

    for (struct sim_node *child = &sim->nodes[NORTH]; child < sim->nodes + NODES; child++)
        if (child == node || child->parent == node)
            disconnect(child);
    while (has_packets(node))
        run_tasks(sim);
    sb_bus_drain(node->bus, begin_call(sim));
    wait_for_calls(sim);
    sb_bus_free(node->bus);
    node->bus = NULL;
    for (int tier = 0; tier < SB_TIERS; tier++)
        node->tiers[tier]->ops->close(node->tiers[tier]);
    sb_disk_close(node->disk);
}

/* A node's events wait for its subscriptions to arrive, so here those are simply kept. */
void sim_wipe(struct sim_node *node)
{
    struct sb_entities all = sb_table_all(node->table);

    scratch_remove(&node->scratch);
    scratch_make(&node->scratch);
    sb_table_free(node->table);
    node->table = node->sender.table = sb_table_new();
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->kind != SB_NODE)
            sb_table_put(node->table, all.items[i]);
    sb_entities_free(&all);
}

bool sim_is_quiet(struct sim *sim)
{
    bool is_quiet = true;

    for (struct sim_node *node = sim->nodes; node < sim->nodes + NODES; node++) {
        struct sb_report report;

        sb_bus_report(node->bus, 0, &report, begin_call(sim));
        wait_for_calls(sim);
        is_quiet &= node->is_connected || !node->parent;
        for (size_t i = 0; i < report.link_count; i++) {
            const struct sb_counters *counters = &report.links[i].counters;

            assert_int_equal(counters->backlog_at_start + counters->offered,
                             counters->delivered + counters->filtered + counters->queued);
            is_quiet &= !counters->queued && !counters->unconfirmed;
        }
        for (size_t i = 0; i < report.topic_count; i++) /* A redirect pins its events too. */
            is_quiet &= report.topics[i].pinned == 0;
        sb_report_free(&report);
    }
    return is_quiet;
}

static void add_routes(struct sim *sim)
{
    struct sb_table *root = sim->nodes[ROOT].table;
    struct sb_entities routes = {0};

    for (size_t home = 0; home < NODES; home++) {
        struct sb_entity *entity =
            sim_is_relay(home)
                ? NULL
                : new_subscription(sim->nodes[home].name, "auth", sim->nodes[home].name);

        if (!entity)
            continue;
        entity->subscription.owner_role = SB_ROLE_ADMINISTRATOR;
        entity->subscription.on_full = SB_BLOCK;
        sb_entities_add(&routes, put(root, entity));
    }
    sim->topic = put(root, new_topic("auth", "sensor", ""));
    sb_entities_add(&routes, sim->topic);
    for (size_t node = NORTH; node < NODES; node++)
        for (size_t i = 0; i < routes.count; i++)
            sb_table_put(sim->nodes[node].table, routes.items[i]);
    sb_entities_free(&routes);
}

struct sim *sim_new(uint64_t seed)
{
    static const char *const names[NODES] = {"root", "north", "south", "shop", "depot", "till"};
    static const size_t parents[NODES] = {[SHOP] = NORTH, [DEPOT] = SOUTH, [TILL] = SHOP};
    struct sim *sim = SB_NEW(struct sim);

    sim->dice = dice_seeded(seed);
    scheduler_reset(roll(&sim->dice, UINT64_MAX));
    sim->loop = sb_loop_new("sim");
    for (int i = 0; i < 10; i++) /* The lowest ids are the bus's own. */
        sb_entity_unref(new_node("unused", ""));
    for (size_t i = 0; i < NODES; i++) {
        struct sim_node *node = &sim->nodes[i];

        *node = (struct sim_node){sim,
                                  names[i],
                                  SB_UPLINK,
                                  .table = sb_table_new(),
                                  .receiver.send = send_to_receiver,
                                  .links.send = send_on_link};
        node->sender = (struct sb_link_sender){node->table, &node->counters};
        sb_link_counter_table_init(&node->counters);
        scratch_make(&node->scratch);
        if (i == ROOT)
            continue;
        node->parent = &sim->nodes[parents[i]];

        struct sb_entity *entity = new_node(node->name, stored_name(node->parent));
        if (i == SHOP || i == DEPOT)
            snprintf(entity->node.fallback, sizeof entity->node.fallback,
                     i == SHOP ? "south" : "root");
        node->id = put(sim->nodes[ROOT].table, entity)->id;
    }
    add_routes(sim);
    for (size_t i = 0; i < NODES; i++) {
        sim_start(&sim->nodes[i]);
        sim_poll(&sim->nodes[i]);
    }
    return sim;
}

void sim_free(struct sim *sim)
{
    for (size_t i = 0; i < NODES; i++)
        if (sim->nodes[i].bus)
            sim_stop(&sim->nodes[i]);
    for (size_t i = 0; i < NODES; i++) {
        scratch_remove(&sim->nodes[i].scratch);
        sb_table_free(sim->nodes[i].table);
        sb_link_counter_table_free(&sim->nodes[i].counters);
    }
    sb_loop_free(sim->loop);
    free(sim);
}
