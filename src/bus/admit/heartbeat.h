/* heartbeat.h - lets an input say that a sender is alive, although it has sent no event.
 *
 * A node knows each sender of a topic by the attribute `host` of its events, or else by its
 * address. So a heartbeat counts for the same sender as the events that have the same `host`.
 */
#ifndef SB_BUS_ADMIT_HEARTBEAT_H
#define SB_BUS_ADMIT_HEARTBEAT_H

struct sb_bus;

/* From any thread, and returns at once. `path` is a topic, or a path below it. `host` may be empty.
 * The caller has checked that the sender may publish there. Does nothing if the bus does not know
 * the topic. */
void sb_bus_heartbeat(struct sb_bus *bus, const char *path, const char *host, const char *address);

#endif
