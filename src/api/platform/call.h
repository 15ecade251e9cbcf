/* call.h - one call of a platform operation: a caller and a request in, a response or an error out.
 *
 * wire/operation_list.h lists the operations. A call does not know whether it came by HTTP or from
 * another node: its request and response are XML elements. If the operation's `place` names another
 * node, the call is forwarded there. Otherwise it runs on the control loop in three parts: the
 * operation's `run` starts the work, the call waits for `done`, and `reply` fills in the response.
 * A codec exists during the first part and the last, and never during the wait.
 */
#ifndef SB_API_PLATFORM_CALL_H
#define SB_API_PLATFORM_CALL_H

#include "api/audit_diff.h"
#include "api/operation_state.h"
#include "api/rpc/send.h"
#include "wire/platform.h"

struct sb_call {
    struct sb_api *api;
    const struct sb_operation *operation;
    struct sb_rpc *rpc; /* Its body is the request. */
    struct sb_codec *codec;
    struct sb_change
        change; /* The caller, the entity that it is about, and the response's hints. */
    struct sb_operation_state state; /* The operation's own. It lasts through sb_call_restart. */

    /* Ends the wait. An operation may put a further step here, which ends with sb_call_reply. */
    struct sb_done done;
    struct sb_error failure; /* If such a step sets this, it is answered instead of the response. */

    bool may_answer_here; /* Set by `place`: if that node cannot be reached, this one answers. */
    bool dry_run;         /* Set by `run`: the change is decided, and not committed. */

    /* Set by a `run` that must first ask other nodes, and has changed nothing. This function runs
     * in place of the commit or the wait, takes the call, and ends with sb_call_restart. */
    void (*prerequisite)(void *arg);

    /* For the audit record of a change that is not to the routing table. Each is optional. */
    struct sb_status_diff *status_diff;
    json_t *facts;                   /* Beside the kind and the name of the entity. */
    struct sb_count_result affected; /* How many things were changed, and any error on the way. */

    /* Handlers leave the rest alone. */
    struct sb_discard_check *discard_check;
    struct sb_members *members; /* If it runs at a group's members too; see members.h. */
    bool root_reads_masks;      /* The root has said so; see masked.h. */
    sb_rpc_finish *finish;
    void *arg;
};

/* Records the call if it is audited, sends its response, and frees it. `arg` is the call. */
void sb_call_reply(void *arg);

/* Runs the operation's `run` again, on the table as it now is. */
void sb_call_restart(struct sb_call *call);

/* request and response are the structs that the operation's signature names. The request does not
 * outlast the step. */
typedef enum sb_status sb_run_step(struct sb_call *call, const void *request, struct sb_error *err);
typedef enum sb_status sb_reply_step(struct sb_call *call, void *response, struct sb_error *err);

/* The node that must run it, as sb_api_forward takes it. */
typedef const char *sb_place_step(struct sb_call *call, const void *request);

/* A row of wire/operation_list.h. */
struct sb_operation {
    const struct sb_signature *signature;
    struct sb_access_rule access_rule;
    bool changes;     /* It changes the routing table. */
    bool uploads;     /* Its request may carry files, and so be larger. */
    unsigned seconds; /* How long a node that has forwarded it waits for the response. */
    sb_place_step *place;

    /* If the operation changes the routing table, this fills call->change, and the wait is for the
     * commit. Otherwise, after SB_OK, it sees to it that call->done is posted. */
    sb_run_step *run;
    sb_reply_step *reply; /* The response already has the node's name and the hints. */
};

#endif
