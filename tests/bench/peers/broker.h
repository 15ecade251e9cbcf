/* broker.h - a publisher and a consumer for a message broker, each on a thread of its own.
 *
 *   PROGRAM port=N password=TEXT window=N file=FILE milliseconds=N
 *
 * broker.c keeps `window` copies of the file's event unconfirmed, and reports the consumer's
 * "tally" once that has them all. Each broker's client supplies these calls.
 */
#ifndef BENCH_BROKER_H
#define BENCH_BROKER_H

#include "tests/bench/serial.h"

/* Makes the queue, and connects both sides. */
void broker_open(uint64_t port, const char *password);

void broker_publish(const struct prefix_cache *event, uint64_t *serial, uint64_t count);

/* Waits for the broker to say something. Returns how many events it has confirmed in all. */
uint64_t broker_confirmed(void);

/* Waits for events, hands each over, and acknowledges them. */
void broker_consume(void (*take)(struct sb_bytes event));

#endif
