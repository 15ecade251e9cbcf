/* bus_sim.h - a tree of real buses in one process, with real journals, joined by a simulated
 * network.
 *
 *   root - north - shop - till      The shop and the depot may each attach to either region, or to
 *        - south - depot            the root.
 *
 * The test's thread plays the links and the polls, with the real transfers and the real decisions
 * about attachments. It also runs the buses' loops (bus_sim_scheduler.h). A seed chooses what it
 * does next, so a seed repeats its run.
 */
#ifndef SB_BUS_SIM_H
#define SB_BUS_SIM_H

#include "bus/bus.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/unit.h"
#include "tree/link/transfer.h"

enum { ROOT, NORTH, SOUTH, SHOP, DEPOT, TILL, NODES };
enum { EVENTS_MAX = 20000 };

struct sim_node {
    struct sim *sim;
    const char *name;
    uint64_t id;
    struct scratch scratch;
    struct sb_table *table; /* It survives a restart, as the scratch folder does. */

    struct sb_bus *bus; /* NULL while it is down. */
    struct sb_disk *disk;
    struct sb_tier *tiers[SB_TIERS];
    struct sb_sink receiver, links;
    struct sb_link_counter_table counters;
    struct sb_link_sender sender;
    uint64_t session;

    struct sim_node *parent; /* That it polls. */
    uint64_t attempt;
    bool is_connected; /* That parent has accepted a poll from this process. */
    uint64_t published;
};

struct sim {
    struct dice dice;
    struct sb_loop *loop; /* Never run, only drained. */
    struct sim_node nodes[NODES];
    const struct sb_entity *topic;
    struct sb_list network; /* Packets on their way. */
    size_t pending;         /* Calls to a bus that are not done. */

    uint64_t trace; /* A hash of every packet and every arrival so far, with their times. */
    size_t event_count, most_in_a_packet;
    unsigned char arrivals[EVENTS_MAX][NODES]; /* How often each home has had each event. */
};

static inline bool sim_is_relay(size_t node)
{
    return node == NORTH || node == SOUTH;
}

/* Every node but the relays is the home of a subscription to everything. */
struct sim *sim_new(uint64_t seed);
void sim_free(struct sim *sim);

void sim_start(struct sim_node *node);
void sim_stop(struct sim_node *node);
void sim_wipe(struct sim_node *node); /* Of one that is down. It keeps nothing. */

void sim_publish(struct sim_node *node); /* One event, which is stored when this returns. */
void sim_poll(struct sim_node *node);
void sim_check_custody(struct sim_node *node);

/* The root gives the site this parent and this fallback. */
void sim_move(struct sim_node *site, const struct sim_node *parent,
              const struct sim_node *fallback);

/* The site turns to that node, and stays there even if it is refused. */
void sim_turn(struct sim_node *site, struct sim_node *parent);

/* Carries one packet. Unless the network is sound, it may be any, and it or its receipt may be
 * lost.
 */
void sim_carry(struct sim *sim, bool is_sound);

/* Whether every node is connected, and no link has anything queued or unconfirmed. */
bool sim_is_quiet(struct sim *sim);

#endif
