/* publish.h - publishing over HTTP: a request becomes events, and their fate becomes its answer. */
#ifndef SB_INPUT_HTTP_PUBLISH_H
#define SB_INPUT_HTTP_PUBLISH_H

#include "bus/admit/accept.h"
#include "net/http/server.h"
#include "table/live.h"

struct sb_http_input {
    struct sb_bus *bus;
    struct sb_live *live;
};

/* For a request whose URL is its credential. */
struct sb_pass {
    const struct sb_entity *principal;
    const char *path;
    enum sb_priority priority; /* Unless the request gives one. */

    /* Called on the exchange's loop, just before the answer. */
    void (*done)(void *arg, size_t accepted, const struct sb_error *result);
    void *arg;

    /* May be NULL. It is offered a request whose body was refused, and by returning true takes over
     * the answer and `done`. The publisher and the path last for the call. */
    bool (*take_over)(void *arg, struct sb_exchange *exchange, const struct sb_publisher *publisher,
                      const char *path);
};

/* Serves POST /topics/PATH, or for a NULL path the Notify of POST /soap/broker. Called on the
 * exchange's loop. */
void sb_http_input_publish(const struct sb_http_input *ingest, struct sb_exchange *exchange,
                           const char *path);

/* The same, as the pass's principal, whatever credential the request may have. */
void sb_http_input_publish_with(const struct sb_http_input *ingest, struct sb_exchange *exchange,
                                const struct sb_pass *pass);

#endif
