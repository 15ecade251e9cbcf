/* silence.h - decides which of a node's senders are silent, and posts the status events about them.
 *
 * A sender that is overdue here may have moved to another node, as behind a load balancer. So the
 * decision takes three steps, and the caller carries their JSON between the nodes. Any thread may
 * make these calls.
 */
#ifndef SB_BUS_SENDERS_SILENCE_H
#define SB_BUS_SENDERS_SILENCE_H

#include <jansson.h>
#include <stdbool.h>

struct sb_bus;
struct sb_known_sender;

/* The most senders that one call asks about, or posts status events about. */
enum { SB_SILENCE_BATCH_MAX = 1000 };

/* The first step returns a new array of the overdue senders that it is time to ask other nodes
 * about. */
json_t *sb_senders_find_overdue(struct sb_bus *bus);

/* On each other node, the second appends an object for each of those that has moved there. */
void sb_senders_find_moved(struct sb_bus *bus, const json_t *overdue, json_t *moved);

/* The third removes those that have moved, and marks the rest as silent if they are still overdue.
 */
void sb_senders_settle(struct sb_bus *bus, const json_t *overdue, const json_t *moved);

/* Posts the status events that are due. */
void sb_senders_announce(struct sb_bus *bus);

/* With the table locked. `moved_to` is a node's name, or NULL. */
void sb_sender_post_state(const struct sb_known_sender *sender, const char *state,
                          const char *moved_to);

#endif
