/* join.c - serves a site that joins the tree with a join token, or renews its credentials.
 *
 * The site has no token that it could sign in with, so it signs its request with its key. The node
 * that it posts to relays the request to the root as an RPC. The root decides and commits in one
 * step of the control loop, so uses of a join token are counted exactly.
 */
#include "routing/change/join.h"
#include "api/audit_diff.h"
#include "api/authority.h"
#include "api/rpc/from_http.h"
#include "api/rpc/root_change.h"
#include "base/log.h"
#include "base/text.h"
#include "input/http/http.h"
#include "routing/access/revocation.h"
#include "routing/change/steps.h"
#include "wire/join_message.h"

/* Each holds a connection to the parent. A site that is refused tries again. */
enum { RELAYED_MAX = 100 };

struct join {
    struct sb_api *api;
    struct sb_rpc *rpc;
    struct sb_join_request request;
    EVP_PKEY *key;
    struct sb_join_answer answer;
    sb_rpc_finish *finish;
    void *arg;
};

static void end_join(struct join *join, const struct sb_rpc_reply *reply)
{
    join->finish(join->arg, reply);
    sb_strings_free(&join->request.hosts);
    EVP_PKEY_free(join->key);
    sb_join_answer_free(&join->answer);
    free(join);
}

/* At the root */

static void send_answer(void *arg)
{
    struct join *join = arg;
    struct sb_buf body = {0};

    sb_join_answer_write(&body, &join->answer);
    end_join(join, &(struct sb_rpc_reply){.body = sb_buf_bytes(&body)});
    sb_buf_free(&body);
}

static void on_committed(void *arg)
{
    const struct join *join = arg;

    sb_audit_await((struct sb_done){join->api->setup.loop, send_answer, arg});
}

static enum sb_status describe_renewal(struct join *join, struct sb_change *change,
                                       struct sb_error *err)
{
    struct sb_keys *authority = sb_authority_open(join->api, change);
    struct sb_join_answer *answer = &join->answer;
    enum sb_status status = SB_OK;

    answer->is_renewed = true;
    answer->lifetime = change->subject->node.tokens.lifetime;
    answer->authorities = sb_authority_fingerprints(join->api, authority);
    sb_authority_add_trusted(join->api, &answer->authorities);
    if (authority && join->request.hosts.count)
        status =
            sb_authority_sign(join->api, authority, sb_change_copy_once(change, change->subject),
                              join->key, &join->request.hosts, &answer->certificate, err);
    sb_keys_free(authority);
    return status;
}

static enum sb_status commit(struct join *join, const struct sb_change *change,
                             enum sb_join_step step, struct sb_error *err)
{
    struct sb_api *api = join->api;
    bool is_admitted = step == SB_JOIN_ADMITTED;
    struct sb_audit_action action = sb_rpc_audit_action(join->rpc, is_admitted ? "join" : "renew");

    action.who = join->request.name;
    action.role = sb_kind_names[SB_NODE];
    SB_TRY(sb_audit_diff_commit(api, change, &action,
                                (struct sb_done){api->setup.loop, on_committed, join}, err));
    if (is_admitted) {
        api->joins.admitted++;
        sb_log(SB_INFO, "node \"%s\" has joined, at \"%s\"", action.who, change->node);
    } else {
        api->joins.renewed++;
    }
    return SB_OK;
}

/* After SB_OK, the answer follows in a later step of the loop. */
static enum sb_status decide(struct join *join, struct sb_change *change, struct sb_error *err)
{
    struct sb_join_answer *answer = &join->answer;
    enum sb_join_step step = SB_JOIN_UNCHANGED;

    SB_TRY(sb_api_prepare(join->api, join->rpc, change, err));
    SB_TRY(sb_change_join(change, &join->request, &step, err));
    if (step == SB_JOIN_RENEWED)
        SB_TRY(describe_renewal(join, change, err));
    if (step == SB_JOIN_UNCHANGED)
        sb_loop_call(join->api->setup.loop, send_answer, join);
    else
        SB_TRY(commit(join, change, step, err));

    const struct sb_token *in_use = sb_token_by_hash(change->subject, join->request.token);
    answer->is_token_valid = in_use && !sb_token_has_expired(in_use, change->now);
    answer->id = change->subject->id;
    answer->revision = change->subject->revision;
    memcpy(answer->contacted, join->rpc->from, sizeof answer->contacted);
    return SB_OK;
}

static enum sb_status run_at_root(struct join *join, struct sb_error *err)
{
    struct sb_change change = sb_api_change(join->api, join->rpc);
    enum sb_status status = decide(join, &change, err);

    sb_change_free(&change);
    return status;
}

/* On the way up */

static void on_relayed(void *arg, const struct sb_rpc_reply *reply)
{
    struct join *join = arg;

    join->api->joins.relayed--;
    end_join(join, reply);
}

/* A restored root may have forgotten that the key was revoked. */
static bool is_key_revoked(const struct join *join)
{
    const struct sb_entity *node = sb_table_find(join->api->table, SB_NODE, join->request.name);
    bool is_revoked = node && sb_revocations_list(node, join->request.key);

    sb_entity_unref(node);
    return is_revoked;
}

/* Made-up requests must not crowd out those of real sites. See routing/access/id_check.h. */
static bool is_plausible(const struct join *join)
{
    const struct sb_join_request *request = &join->request;
    const struct sb_entity *node = sb_table_find(join->api->table, SB_NODE, request->name);
    bool is_known = node && (node->id == request->join_token || node->id == request->id);

    sb_entity_unref(node);
    return is_known || sb_live_parent_may_know(join->api->setup.live, request->id) ||
           sb_live_parent_may_know(join->api->setup.live, request->join_token);
}

static enum sb_status relay(struct join *join, struct sb_error *err)
{
    struct sb_api *api = join->api;
    const struct sb_join_request *request = &join->request;

    if (!is_plausible(join))
        return sb_fail(err, SB_UNAUTHENTICATED, "the join token is not valid");
    if (is_key_revoked(join))
        return sb_change_refuse_revoked_key(request->name, err);
    if (api->joins.relayed == RELAYED_MAX)
        return sb_fail(err, SB_UNAVAILABLE, "%d other sites are joining at node \"%s\"",
                       RELAYED_MAX, api->setup.node);
    api->joins.relayed++;
    sb_api_forward(api, join->rpc, "", on_relayed, join);
    return SB_OK;
}

void sb_run_join(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct join *join = SB_NEW(struct join);
    struct sb_rpc_reply refusal = {.body = sb_bytes_of("")};
    struct sb_error *err = &refusal.error;

    *join = (struct join){.api = api, .rpc = rpc, .finish = finish, .arg = arg};
    rpc->changes = rpc->is_idempotent = true;
    rpc->seconds = SB_CHANGE_SECONDS;
    if (sb_join_request_read(sb_buf_bytes(&rpc->body), &join->request, &join->key, err) == SB_OK &&
        (sb_live_is_root(api->setup.live) ? run_at_root(join, err) : relay(join, err)) == SB_OK)
        return;
    api->joins.refused += err->status < SB_FULL;
    end_join(join, &refusal);
}

/* From the site */

static void answer_site(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_http_rpc *call = arg;
    struct sb_buf body = {0};

    if (reply->error.status == SB_OK) {
        sb_buf_add(&body, reply->body.data, reply->body.len);
        sb_exchange_answer(call->exchange, 200, "application/json", &body);
    } else if (reply->error.status == SB_UNAUTHENTICATED) {
        sb_signin_fail(call->api->setup.live, &call->signin, reply->error.text);
        sb_http_rpc_refuse(call, &call->signin.error);
    } else {
        sb_http_rpc_refuse(call, &reply->error);
    }
    sb_http_rpc_free(call);
}

void sb_api_join(struct sb_api *api, struct sb_exchange *exchange)
{
    const struct sb_request *request = sb_exchange_request(exchange);
    struct sb_http_rpc *call = sb_http_rpc_new(api, exchange, SB_RPC_JOIN, answer_site);

    call->version = SB_SOAP11;
    call->signin.address = call->rpc.address;
    if (request->refusal) {
        sb_rpc_end(answer_site, call, request->refusal);
        return;
    }

    /* One byte more than the limit is enough to be refused. */
    sb_buf_add(&call->rpc.body, request->body.data,
               SB_MIN(request->body.len, (size_t)SB_JOIN_REQUEST_MAX + 1));
    sb_http_rpc_submit_anonymous(call);
}
