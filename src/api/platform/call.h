/* call.h - one call of a platform operation: a caller and a request in, a response or an error out.
 *
 * A call knows nothing of how it travelled: its request and response are XML elements. It runs on
 * the control loop in up to three parts: the operation starts, something is waited for, and the
 * operation replies. A codec exists during the first and the last, and never during the wait.
 *
 * A change runs at the root, and a call about a subscription at its home. Any other node only
 * passes it on.
 */
#ifndef SB_API_PLATFORM_CALL_H
#define SB_API_PLATFORM_CALL_H

#include "api/audit_diff.h"
#include "api/state.h"
#include "wire/platform.h"

/* Describes a struct that an operation keeps from its `run` to its `reply`. */
struct sb_state_type {
    size_t size;
    void (*clear)(void *state); /* Frees what it points to, when the call ends. May be NULL. */
};

struct sb_call {
    struct sb_api *api;
    const struct sb_operation *operation;
    struct sb_rpc *rpc; /* Its body is the request. */
    struct sb_codec *codec;
    struct sb_change change; /* The caller, the subject and the hints, for every operation. */
    struct sb_done done;     /* Ends the wait. An operation may put a further step in its place. */
    struct sb_error failure; /* Of such a step. It is answered instead of the reply. */
    bool may_stay;           /* If its place is out of reach, this node answers as best it can. */

    /* Set by a step that must first ask other nodes, and has changed nothing. It runs in place of
     * the commit or the wait, takes the call, and ends with sb_call_restart. */
    void (*put_off)(void *arg);
    bool dry_run; /* The change is decided, and not committed. */

    /* For the audit record of a change that is not to the routing table. Each is optional. */
    struct sb_audit_watch_entry *watch;
    json_t *facts;                /* Beside those of the subject. */
    struct sb_count_result tally; /* How many things were changed, and any error on the way. */

    /* Handlers leave the rest alone. */
    struct sb_discard_check *discard_check;
    bool root_reads_masks; /* It has been asked; see masked.h. */
    const struct sb_state_type *state_type;
    void *state;
    sb_rpc_finish *finish;
    void *arg;
};

/* The operation's own state. The first use makes it, zeroed, and it lasts until the call ends, even
 * through sb_call_restart. A call has state of only one type. */
void *sb_call_state(struct sb_call *call, const struct sb_state_type *type) SB_NEVER_NULL;

/* For a reply that several operations share: NULL unless the call has state of that type. */
void *sb_call_find_state(const struct sb_call *call, const struct sb_state_type *type);

/* Ends a further step. Takes the call. */
void sb_call_reply(void *arg);

/* Runs the operation's step again, on the table as it now is. */
void sb_call_restart(struct sb_call *call);

/* request and response are the structs that the operation's signature names. The request does not
 * outlast the step. */
typedef enum sb_status sb_step(struct sb_call *call, const void *request, struct sb_error *err);
typedef enum sb_status sb_reply_step(struct sb_call *call, void *response, struct sb_error *err);

/* The node that must run it, as sb_api_pass_on takes it. */
typedef const char *sb_place(struct sb_call *call, const void *request);

/* A row of wire/operation_list.h. */
struct sb_operation {
    const struct sb_signature *signature;
    struct sb_access_rule access_rule;
    bool changes;     /* It changes the routing table. */
    bool uploads;     /* Its request may carry files, and so be larger. */
    unsigned seconds; /* How long a node that has passed it on waits for the response. */
    sb_place *place;

    /* If the operation changes the routing table, this fills call->change, and the wait is for the
     * commit. Otherwise, after SB_OK, it sees to it that call->done is posted. */
    sb_step *run;
    sb_reply_step *reply; /* The response already has the node's name and the hints. */
};

#endif
