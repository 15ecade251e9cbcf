/* session.h - one source's dealings with its producer: what to ask next, and when.
 *
 * A lost answer is asked for again while the lease may last, since the producer keeps events for
 * it meanwhile. A refused request is put in another way if there is one. Otherwise the session
 * starts over, as after a reboot. Requests only ever go to the host in the source's URL, whatever
 * addresses the producer gives out.
 *
 * No I/O, and no clock of its own.
 */
#ifndef SB_INPUT_ONVIF_SESSION_H
#define SB_INPUT_ONVIF_SESSION_H

#include "base/clock.h"
#include "input/onvif/answer.h"
#include "input/onvif/endpoint.h"
#include "net/client/http_client.h"
#include "wire/envelope.h"

enum { SB_SESSION_ERROR_TEXT = SB_FAULT_TEXT + 512 };

/* In the order taken. Each protocol and mode leaves some out. */
enum sb_session_step {
    SB_ASK_TIME,
    SB_ASK_SERVICES,
    SB_MAKE_POINT,
    SB_SUBSCRIBE,
    SB_PULL,
    SB_RENEW,
    SB_REPLACE, /* A subscription that cannot be renewed is replaced before it ends. */
    SB_PULL_OLD,
    SB_UNSUBSCRIBE_OLD,
    SB_UNSUBSCRIBE,
    SB_DESTROY_POINT,
    SB_SESSION_OVER
};

/* What is known of one subscription's lifetime. */
struct sb_session_lease {
    int64_t renew_at, ends_at; /* Steady times. */
    int64_t stated_end;        /* By the producer's clock; or 0. */
    bool extended;             /* A pull has moved its end. */
    bool renewal_lost, renewal_refused;
};

struct sb_session {
    const struct sb_producer *producer;
    const char *callback; /* The URL to push to. */
    const struct sb_clock *clock;
    struct sb_random *random;

    enum sb_session_step step;
    int64_t asked_at;    /* Steady time. */
    unsigned asked_wait; /* Seconds that the producer may hold the request. */
    struct sb_endpoint service, point, manager, old_manager;
    struct sb_session_lease lease;
    bool old_has_messages;
    bool flowing; /* The last pull brought messages. */
    bool ending;
    int64_t drain_until;

    /* What has been learnt about the producer. */
    enum sb_soap_version version;
    enum sb_forwarding forwarding;
    int64_t skew;        /* Its clock, less ours. */
    bool skew_is_stated; /* In a Body, which is trusted over a Date. */
    bool wants_dates;    /* It refuses a duration as a termination time. */
    bool pulls_never_extend;
    uint64_t lease_seconds;
    unsigned pull_seconds, pull_messages;

    /* The other ways in which this step's request has been put. */
    bool tried_other_time, tried_other_lease;

    unsigned failures, password_refusals; /* In a row. */
    char error[SB_SESSION_ERROR_TEXT];    /* The last. Printable. */
    struct sb_buf services_refusal;       /* It was passed over, and may explain the next. */
};

/* Set the first four members, and zero the rest. */
void sb_session_begin(struct sb_session *session);
void sb_session_free(struct sb_session *session);

bool sb_session_is_subscribed(const struct sb_session *session);

/* Zeroed is empty. */
struct sb_session_request {
    struct sb_buf url, headers, body;
    unsigned wait;    /* Seconds that the producer may hold it. */
    bool http_digest; /* A challenge is to be answered. */
};

/* For the step that the session is at, which must not be SB_SESSION_OVER. */
void sb_session_ask(struct sb_session *session, struct sb_session_request *out);
void sb_session_request_free(struct sb_session_request *request);

/* The name of that step's request, such as "PullMessages", and where it goes. */
const char *sb_session_operation(const struct sb_session *session);
struct sb_endpoint *sb_session_endpoint(struct sb_session *session);

/* Takes the reply, adds any messages to *said, and returns how long to wait before the next step.
 */
int64_t sb_session_hear(struct sb_session *session, const struct sb_reply *reply,
                        struct sb_producer_reply *said);

/* For when there is no space for more messages. If true, the next step is not a pull. */
bool sb_session_must_renew(struct sb_session *session);

/* The steps that remain give back what the session holds at the producer. With `drain`, they first
 * fetch what waits there, for a while. */
void sb_session_end(struct sb_session *session, bool drain);

#endif
