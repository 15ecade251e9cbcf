/* pull_points.c - pull points, each of which is only a name for the subscriptions that fill it.
 *
 * Their events wait in their own tiers, and count as delivered when a GetMessages is answered.
 */
#include "api/credential_watch.h"
#include "api/home.h"
#include "api/wsn/call.h"
#include "output/format/format.h"
#include "output/pull/pull.h"

enum sb_status sb_wsn_create_pull_point(struct sb_wsn_call *call, struct sb_error *err)
{
    call->lease.kind = SB_LEASE_PULL_POINT;
    SB_TRY(sb_lease_grant(call->api->leases, &call->lease, err));
    sb_wsn_add_reference(call, "wsnt:PullPoint");
    sb_wsn_answer(call);
    return SB_OK;
}

/* Also for a registration. A pull point's subscriptions end with it. */
enum sb_status sb_wsn_destroy(struct sb_wsn_call *call, struct sb_error *err)
{
    SB_TRY(sb_lease_revoke(call->api->leases, call->lease.id, err));
    sb_wsn_answer(call);
    return SB_OK;
}

/* GetMessages */

static void end_watch(void *watch)
{
    sb_credential_watch_end(watch);
}

static struct sb_credential_watch *watch_of(struct sb_wsn_call *call)
{
    static const struct sb_state_type type = {sizeof(struct sb_credential_watch), end_watch};

    return sb_state_get(&call->state, &type);
}

static bool is_abandoned(void *arg)
{
    const struct sb_wsn_call *call = arg;

    return sb_exchange_is_abandoned(call->exchange);
}

static size_t add(void *arg, const struct sb_event *event)
{
    struct sb_wsn_call *call = arg;
    size_t before = call->response.len;

    sb_soap_add_message(&call->response, event);
    return call->response.len - before;
}

static void answer(void *arg, uint64_t receipt)
{
    struct sb_wsn_call *call = arg;

    if (watch_of(call)->error.status == SB_OK)
        sb_wsn_answer(call);
    else
        sb_wsn_refuse(call, &watch_of(call)->error);
}

static void interrupt(void *arg)
{
    const struct sb_wsn_call *call = arg;

    sb_pull_dismiss(call->api->pulls, call->lease.id);
}

static struct sb_entities gather_members(const struct sb_api *api, uint64_t point)
{
    struct sb_entities all = sb_table_gather(api->table, SB_SUBSCRIPTION), members = {0};
    struct sb_error ignored;

    for (size_t i = 0; i < all.count; i++)
        if (sb_pull_point_of(&all.items[i]->subscription) == point &&
            sb_api_need_home(api, all.items[i], &ignored) == SB_OK)
            sb_entities_add(&members, all.items[i]);
    sb_entities_free(&all);
    return members;
}

enum sb_status sb_wsn_get_messages(struct sb_wsn_call *call, struct sb_error *err)
{
    uint64_t most = call->request.has_maximum ? call->request.maximum : SB_BATCH_MAX;

    if (most == 0) {
        sb_wsn_answer(call);
        return SB_OK;
    }
    *watch_of(call) = (struct sb_credential_watch){call->signin.caller, call->signin.token,
                                                   interrupt, .arg = call};
    SB_TRY(sb_credential_watch_begin(call->api->credential_watches, watch_of(call), err));

    struct sb_entities members = gather_members(call->api, call->lease.id);
    struct sb_pull request = {.pull_endpoint = call->lease.id,
                              .subscriptions = &members,
                              .most = (uint32_t)SB_MIN(most, SB_BATCH_MAX),
                              .acknowledged = true,
                              .is_abandoned = is_abandoned,
                              .add = add,
                              .answer = answer,
                              .arg = call};
    enum sb_status status = sb_pull_ask(call->api->pulls, &request, err);

    sb_entities_free(&members);
    return status;
}
