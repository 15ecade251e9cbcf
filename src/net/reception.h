/* reception.h - where a server (server.c), its connections (visit.c), their exchanges (exchange.c)
 * and the watch on them (watch.c) meet. Nothing outside net includes it. */
#ifndef SB_RECEPTION_H
#define SB_RECEPTION_H

#include <netinet/in.h>
#include <stdatomic.h>

#include "base/list.h"
#include "net/census.h"
#include "net/http_reader.h"
#include "net/https.h"
#include "net/response.h"
#include "net/server.h"

/* What all the exchanges of one server share. */
struct sb_reception {
    const struct sb_server_setup *setup;
    struct sb_census *census;
    uint64_t most_headers; /* As it was at the start. */
    atomic_size_t buffered, buffered_for_strangers;
    atomic_uint holds; /* One for each exchange with the handler, and one until we drain. */
    atomic_bool draining;
    struct sb_done when_drained;
};

/* Calls when_drained if the hold was the last. */
void sb_reception_release(struct sb_reception *reception);

/* What the connections on one loop share. */
struct sb_desk {
    struct sb_reception *reception;
    struct sb_loop *loop;
    struct sb_list visits;
    struct sb_timer *round_timer;
    uint64_t rounds, quiet_until[SB_LIMITS];
    char tray[16 * 1024]; /* For one read. Its size bounds how far a connection is read ahead. */
};

enum sb_stage {
    SB_BETWEEN_REQUESTS,
    SB_IN_HEADERS,
    SB_IN_BODY,
    SB_BEING_SERVED, /* The handler has its exchange, so nothing may close it. */
    SB_BEING_ANSWERED,
    SB_LEAVING
};

struct sb_watch {
    struct sb_link link;
    bool counted; /* By the census. */
    enum sb_stage stage;
    uint64_t age, bytes; /* Rounds, and what has arrived, in this stage. */
    uint64_t idle;       /* Rounds since a byte came or went. */
};

/* One connection, from its arrival to its end. */
struct sb_visit {
    struct sb_desk *desk;
    int fd;
    char peer[INET6_ADDRSTRLEN];
    struct sb_watch watch;
    struct event *event;
    short awaited;
    bool shaking_hands, is_last_answer, said_farewell;
    struct sb_https_session *session; /* NULL without TLS. */

    struct sb_http_reader reader;
    struct sb_buf ahead; /* What came behind the request that is being served. */
    size_t ahead_used;
    struct sb_exchange *exchange;
    struct sb_output output;
};

/* visit.c */

/* Takes over the socket. */
void sb_visit_begin(struct sb_desk *desk, int fd, const char peer[INET6_ADDRSTRLEN]);
void sb_visit_close(struct sb_visit *visit);

/* Gives the visit a turn, once the loop's present callback is over. */
void sb_visit_wake(struct sb_visit *visit);

/* Frees any exchange, and ends the visit with that answer, if it can be given. */
void sb_visit_turn_away(struct sb_visit *visit, unsigned status, const char *cause,
                        const char *why);

/* watch.c */

void sb_watch_open(struct sb_desk *desk);
void sb_watch_close(struct sb_desk *desk); /* And every visit. */

/* For a visit whose other members are set. It may be dismissed at once. */
void sb_watch_begin(struct sb_visit *visit);
void sb_watch_end(struct sb_visit *visit);

static inline void sb_watch_stage(struct sb_visit *visit, enum sb_stage stage)
{
    visit->watch.stage = stage;
    visit->watch.age = visit->watch.bytes = visit->watch.idle = 0;
}

/* Turns the visit away for the limit, and logs that. */
void sb_watch_dismiss(struct sb_visit *visit, enum sb_limit limit, unsigned status,
                      const char *cause, const char *why);

/* exchange.c */

/* Takes over the head. */
struct sb_exchange *sb_exchange_new(struct sb_visit *visit, struct sb_head *head);
void sb_exchange_free(struct sb_exchange *exchange); /* Accepts NULL. */

/* Judges the head. False if the request is to be handed over without waiting for its body. */
bool sb_exchange_admit(struct sb_exchange *exchange);

/* Where up to *len bytes of the body may be read, so that taking them copies nothing. Lowers *len
 * to what fits. NULL if that would not pay. */
char *sb_exchange_room(struct sb_exchange *exchange, size_t *len);

/* Adds to the body. Fails only if it is too large even to be thrown away. */
enum sb_status sb_exchange_take(struct sb_exchange *exchange, struct sb_bytes piece,
                                struct sb_error *err);

/* Calls the handler, and wakes the visit if the answer comes later. False, with no call, once the
 * server has drained. */
bool sb_exchange_hand_over(struct sb_exchange *exchange);

/* Moves the answer to the visit's output. False if there is none yet. */
bool sb_exchange_collect(struct sb_exchange *exchange);

/* Whether its answer found no room within max-buffered, and the server still holds too much. */
bool sb_exchange_is_over_limit(const struct sb_exchange *exchange);

/* Asks the server's owner, unless the answer is known. */
enum sb_standing sb_exchange_standing(struct sb_exchange *exchange);

enum sb_status sb_body_too_large(struct sb_error *err);

#endif
