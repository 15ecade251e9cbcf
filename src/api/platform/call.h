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
#include "api/credential_watch.h"
#include "api/state.h"
#include "output/test_delivery.h"
#include "wire/platform.h"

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
    struct sb_discard_check *discard_check;
    bool root_reads_masks; /* It has been asked; see masked.h. */

    struct sb_credential_watch credential_watch; /* Of a long poll. */

    /* For the record of a change that is not to the routing table. Either may be NULL. */
    struct sb_audit_watch_entry *watch;
    json_t *facts; /* Beside those of the subject. */

    /* What operations keep for their replies. */
    char token[SB_TOKEN_TEXT];
    char url[SB_URL_MAX + 1];
    char *data_folder; /* Of the node that gets a new token. NULL until it has been asked. */
    struct sb_count_result tally;
    struct sb_report report;
    struct sb_dead_letters dead;
    struct sb_test_delivery test_delivery;
    json_t *outcome; /* Of applying a configuration. */
    struct {
        int kind; /* Negative for any. */
        char containing[SB_NAME_MAX +
                        2]; /* One byte more than a name, so that a longer text matches none. */
        bool only_stale;
        int64_t offset, limit;
    } rows;
    struct {
        uint64_t id, dropped;
        struct sb_expression *expression;
        const struct sb_filter *filter;
        struct sb_buf records;
        bool cloudevents;
    } tail;

    sb_rpc_finish *finish;
    void *arg;
};

/* Ends a further step. Takes the call. */
void sb_call_reply(void *arg);

/* The same, once that node has been asked for its address, which goes in call->url if it answers.
 */
void sb_call_reply_with_address(struct sb_call *call, const char *node);

/* Runs the operation's step again, on the table as it now is. */
void sb_call_restart(struct sb_call *call);

/* request and response are the structs that the operation's signature names. The request does not
 * outlast the step. */
typedef enum sb_status sb_step(struct sb_call *call, const void *request, struct sb_error *err);
typedef enum sb_status sb_reply(struct sb_call *call, void *response, struct sb_error *err);

/* The node that must run it, as sb_api_pass_on takes it. */
typedef const char *sb_place(struct sb_call *call, const void *request);

/* routing/access/access_rule.c says who may call it. */
struct sb_operation {
    const struct sb_signature *signature;
    sb_place *place; /* NULL for the root if it decides, and else for here. */

    /* At most one of these two. With neither, the reply follows at once. */
    sb_step *decide; /* Fills call->change, and the wait is for its commit. */
    sb_step *start;  /* After SB_OK, sees to it that call->done is posted. */

    sb_reply *reply; /* NULL if there is no more to say than the hints. */
};

#endif
