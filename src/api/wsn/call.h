/* call.h - one call of a WS-Notification operation other than Notify.
 *
 * Its caller signs in and its request is read on the exchange's loop. The operation then runs on
 * the control loop, and ends the call once, with sb_wsn_answer or sb_wsn_refuse.
 */
#ifndef SB_API_WSN_CALL_H
#define SB_API_WSN_CALL_H

#include "api/audit_diff.h"
#include "api/operation_state.h"
#include "api/wsn/leases.h"
#include "api/wsn/request.h"
#include "table/signin.h"

#define SB_WSN_PATH "/soap/broker"
#define SB_WSN_UNKNOWN "wsrf-r:ResourceUnknownFault"

struct sb_wsn_call;

/* After SB_OK the call has ended, or will. After a failure it is refused. */
typedef enum sb_status sb_wsn_run(struct sb_wsn_call *call, struct sb_error *err);

struct sb_wsn_operation {
    const char *name;
    bool brokered;     /* Of WS-BrokeredNotification, and so in its namespace. */
    const char *port;  /* The specification's port type, which is in its actions. */
    const char *fault; /* For a failure that has no more particular one. May be NULL. */
    sb_wsn_run *run;
    bool on_resource;        /* It is sent to the address of a resource, */
    enum sb_lease_kind kind; /* of this kind. */
};

struct sb_wsn_call {
    struct sb_api *api;
    struct sb_exchange *exchange;
    enum sb_soap_version version;
    struct sb_envelope envelope;
    struct sb_signin signin;
    struct sb_buf origin; /* Of the addresses in the answer. */
    const char *below;    /* What its own address has after SB_WSN_PATH "/". */

    const struct sb_wsn_operation *operation;
    struct sb_wsn_request request;
    struct sb_lease lease;  /* The resource that it is sent to, or that it makes. */
    struct sb_buf response; /* What the response element holds. It has the prefixes wsnt and wsa. */
    struct sb_wsn_fault fault;

    struct sb_change change;         /* It has the access rule. Its subject is the subscription. */
    struct sb_operation_state state; /* The operation's own. */

    /* For the audit record. Either may be NULL. */
    struct sb_status_diff *status_diff;
    json_t *lease_before;
};

/* call.c */
void sb_wsn_call_free(struct sb_wsn_call *call);

/* Records what the call has changed. `done` is as for sb_audit_await. */
void sb_wsn_record(struct sb_wsn_call *call, struct sb_done done);

/* Runs a step of the operation, and refuses the call if that fails. */
void sb_wsn_step(struct sb_wsn_call *call, sb_wsn_run *step);

/* Sets the lease's expiry from the request's time, or blames that fault. */
enum sb_status sb_wsn_read_lifetime(struct sb_wsn_call *call, const char *fault,
                                    struct sb_error *err);

/* What addresses of this kind have between SB_WSN_PATH "/" and the id. */
const char *sb_wsn_folder(enum sb_lease_kind kind);

/* answer.c */
void sb_wsn_answer(void *arg); /* Takes the call. */
void sb_wsn_refuse(struct sb_wsn_call *call, const struct sb_error *err);

/* Appends an endpoint reference to the call's resource. */
void sb_wsn_add_reference(struct sb_wsn_call *call, const char *tag);

/* Appends the element wsnt:NAME. A time of 0 is nil. */
void sb_wsn_add_time(struct sb_buf *out, const char *name, int64_t time);

/* subscriptions.c, pull_points.c and topics.c */
sb_wsn_run sb_wsn_subscribe, sb_wsn_renew, sb_wsn_unsubscribe, sb_wsn_pause, sb_wsn_resume;
sb_wsn_run sb_wsn_create_pull_point, sb_wsn_get_messages, sb_wsn_destroy;
sb_wsn_run sb_wsn_get_current_message, sb_wsn_register_publisher;

#endif
