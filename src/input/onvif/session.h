/* session.h - the state machine of one source's subscription at its producer. It decides which
 * request to send next, and when.
 *
 * A request that gets no reply is repeated while the lease may still last, since the producer keeps
 * the events meanwhile. A refused request is retried in another form if there is one. Otherwise the
 * session starts over, as it does after the producer reboots. Requests go only to the host in the
 * source's URL, whatever addresses the producer gives out.
 *
 * It does no I/O, and is given its clock.
 */
#ifndef SB_INPUT_ONVIF_SESSION_H
#define SB_INPUT_ONVIF_SESSION_H

#include "base/clock.h"
#include "input/onvif/epr.h"
#include "input/onvif/reply.h"
#include "net/client/http_client.h"
#include "wire/envelope.h"

enum { SB_SESSION_ERROR_TEXT = SB_FAULT_TEXT + 512 };

/* In the order taken. Each protocol and mode leaves some out. */
enum sb_session_step {
    SB_GET_TIME,
    SB_GET_SERVICES,
    SB_CREATE_PULL_POINT,
    SB_SUBSCRIBE,
    SB_PULL,
    SB_RENEW,
    SB_REPLACE, /* A subscription that cannot be renewed is replaced before it ends. */
    SB_PULL_OLD,
    SB_UNSUBSCRIBE_OLD,
    SB_UNSUBSCRIBE,
    SB_DESTROY_PULL_POINT,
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
    int64_t requested_at;    /* Steady time. */
    unsigned requested_wait; /* Seconds that the producer may hold the request. */
    struct sb_epr service, pull_point, manager, old_manager;
    struct sb_session_lease lease;
    bool old_has_messages;
    bool last_pull_had_messages;
    bool ending;
    bool keeps_subscription; /* It ends without unsubscribing. */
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

    /* The other forms in which this step's request has been tried. */
    bool tried_other_time, tried_other_lease;

    unsigned failures, password_refusals; /* In a row. */
    char error[SB_SESSION_ERROR_TEXT];    /* The last. Printable. */
    struct sb_buf services_refusal;       /* It was ignored, and may explain the next refusal. */
};

/* Set the first four members, and zero the rest. */
void sb_session_begin(struct sb_session *session);
void sb_session_free(struct sb_session *session);

/* Goes on with an earlier process's subscription, whose lease has this long left. Call it after
 * sb_session_begin, once the endpoints have been filled in. */
void sb_session_resume(struct sb_session *session, int64_t lease_left);

bool sb_session_is_subscribed(const struct sb_session *session);

/* Zeroed is empty. */
struct sb_session_request {
    struct sb_buf url, headers, body;
    unsigned wait;    /* Seconds that the producer may hold it. */
    bool http_digest; /* A challenge is to be answered. */
};

/* For the step that the session is at, which must not be SB_SESSION_OVER. */
void sb_session_make_request(struct sb_session *session, struct sb_session_request *out);
void sb_session_request_free(struct sb_session_request *request);

/* The name of that step's request, such as "PullMessages", and where it goes. */
const char *sb_session_operation(const struct sb_session *session);
struct sb_epr *sb_session_endpoint(struct sb_session *session);

/* Takes the reply, adds any messages to *parsed, and returns how long to wait before the next step.
 */
int64_t sb_session_take_reply(struct sb_session *session, const struct sb_reply *reply,
                              struct sb_producer_reply *parsed);

/* For when there is no space for more messages. If true, the next step is not a pull. */
bool sb_session_must_renew(struct sb_session *session);

/* Before sb_session_end: if events would wait at the producer, and only until the lease ends, the
 * session will leave its subscription there for sb_session_resume. Returns whether it will. */
bool sb_session_keep_subscription(struct sb_session *session);

/* The steps that remain give back what the session holds at the producer. With `drain`, they first
 * fetch what waits there, for a while. */
void sb_session_end(struct sb_session *session, bool drain);

#endif
