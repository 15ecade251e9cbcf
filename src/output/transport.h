/* transport.h - the interface of a transport: the code that carries encoded events to one kind of
 * receiver, such as an HTTP server or an archive on disk.
 *
 * A transport is one constant descriptor, listed in outputs.c. It sends one request and reports one
 * result. It never retries, splits or reorders: the retry engine does that for every transport.
 * Each worker thread opens its own instance, and makes all calls to that instance on its own loop.
 */
#ifndef SB_OUTPUT_TRANSPORT_H
#define SB_OUTPUT_TRANSPORT_H

#include "base/loop.h"
#include "base/pacing.h"
#include "output/evidence/chain.h"
#include "output/format/encode.h"
#include "output/object.h"
#include "output/result.h"
#include "routing/model/destination.h"
#include "routing/model/table.h"

struct sb_test_delivery;

/* It does not move, and all that it points to lasts, until it is done. */
struct sb_outgoing_request {
    const struct sb_entity *subscription;
    enum sb_priority priority;
    struct sb_encoded_request encoded;
    struct sb_object *object; /* If set, it is sent in place of `encoded`. */
    struct sb_pacing *pacing; /* For the object's bytes. */
    bool reconnects;          /* Use a new connection, and look the host's name up again. */
    unsigned timeout_seconds; /* Another time-out, or 0. The transport may ignore a shorter one. */
    unsigned test_seconds;    /* If set, this is a test, with its own connection and time limit. */

    /* The transport calls this once, on the worker's loop, and never from within `send`. The result
     * need only last for the call. */
    void (*done)(struct sb_outgoing_request *request, const struct sb_result *result);

    /* For sb_request_finish. */
    struct sb_loop *loop;
    struct sb_task task;
    struct sb_result result;
};

/* Calls `done` for a transport that has only an outcome and perhaps an error to report. It may be
 * called from any thread, and from within `send`. The subscription's secrets are masked. */
void sb_request_finish(struct sb_outgoing_request *request, enum sb_result_kind kind,
                       const char *error);

/* The same for a whole result, which has no rejections and is already masked. */
void sb_request_finish_with(struct sb_outgoing_request *request, const struct sb_result *result);

/* What the node gives its transports. All that it points to outlasts them. */
struct sb_transport_context {
    const char *data; /* The node's data folder. */
    struct sb_signer signer;
};

struct sb_transport {
    struct sb_transport_info info;

    /* Starts to send. `instance` is what `open` returned, or else what `start` did, or NULL. Only a
     * transport that is pulled has none. */
    void (*send)(void *instance, struct sb_outgoing_request *request);

    /* The rest may be left zero. */
    bool keeps_to_one_worker; /* A subscription's requests must share their connections. */
    bool answers_each_event;  /* Its results set `handled`, whatever the format. */

    /* As keeps_to_one_worker, for only some subscriptions. */
    bool (*needs_one_worker)(const struct sb_subscription *to);

    /* Comes before a result's code in status, as in "HTTP 503". Needed if its results have codes.
     */
    const char *code_name;

    /* Makes and frees what all the workers share. */
    void *(*start)(const struct sb_transport_context *context);
    void (*stop)(void *shared);

    /* These two are called on the control loop. The first is told all the subscriptions whose home
     * this node is, of any transport, soon after they change. The second gives the bytes of the
     * transport's files that count toward the disk limit. */
    void (*configure)(void *shared, const struct sb_entities *subscriptions);
    uint64_t (*disk_used)(void *shared);

    const struct sb_object_ops *objects; /* Needed if its info says that it writes objects. */

    /* For a transport whose URL does not show that. */
    bool (*uses_tls)(const struct sb_subscription *to);

    /* Makes and frees one worker's instance. It is freed with no request in flight. */
    void *(*open)(struct sb_loop *loop, void *shared);
    void (*close)(void *instance);

    /* Fails the requests in flight soon, because the node is stopping. */
    void (*abort)(void *instance, const char *why);

    /* Fails one request in flight without waiting for the receiver. It may call `done` itself. */
    void (*cancel)(void *instance, const struct sb_outgoing_request *request, const char *why);

    /* For a transport that sends each event as a message of its own: appends what the format has
     * written for one event. Returns NULL, or says why that is more than the receiver takes. */
    const char *(*frame)(struct sb_buf *body, const struct sb_subscription *to,
                         const struct sb_event *event, struct sb_bytes message);

    /* Completes a request once the format has written its body: adds headers, signs, compresses. */
    void (*wrap)(struct sb_encoded_request *encoded, const struct sb_subscription *to,
                 const struct sb_event *events);

    /* Tells the steps of `subscription test`, and what to change if it failed. Without this, a test
     * has the one step "send". */
    void (*explain_test)(struct sb_test_delivery *test, const struct sb_subscription *to,
                         const struct sb_result *result);
};

/* The subscription must have a URL. */
static inline const struct sb_transport *sb_transport_of(const struct sb_subscription *to)
{
    const struct sb_transport_info *info = sb_transport_info_of(to->url);

    SB_ASSERT(info);
    return (const struct sb_transport *)info;
}

#endif
