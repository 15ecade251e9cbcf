#include "api/rpc/tail_subscriptions.h"

#include <stdlib.h>

#include "api/rpc/root_change.h"
#include "base/text.h"
#include "output/tail/tail.h"

struct sb_tail_subscriptions {
    struct sb_api *api;
    struct sb_timer *timer; /* For the next look at whether their tails are still open. */
};

/* The RPC's body is the expression, and its words are the two parts of the filter. */
static enum sb_status add(struct sb_change *change, const struct sb_rpc *rpc, struct sb_error *err)
{
    struct sb_bytes body = sb_buf_bytes(&rpc->body);
    json_t *request = json_pack("{so}", "expression", json_stringn_nocheck(body.data, body.len));

    sb_fields_set_text(request, "name", rpc->subject);
    if (rpc->words.count == 2) {
        sb_fields_set_text(request, "where", rpc->words.items[0]);
        sb_fields_set_text(request, "xpath", rpc->words.items[1]);
    }

    enum sb_status status = sb_change_add_tail_subscription(change, request, err);
    json_decref(request);
    return status;
}

void sb_run_tail_subscription(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish,
                              void *arg)
{
    sb_api_change_at_root(api, rpc, add, finish, arg);
}

static enum sb_status end(struct sb_change *change, const struct sb_rpc *rpc, struct sb_error *err)
{
    return sb_change_end_tail_subscription(change, rpc->subject, err);
}

void sb_run_end_tail_subscription(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish,
                                  void *arg)
{
    sb_api_change_at_root(api, rpc, end, finish, arg);
}

static void on_ended(void *arg, const struct sb_rpc_reply *reply)
{
    const struct sb_tail_subscriptions *tails = arg;

    sb_timer_set(tails->timer, reply->error.status == SB_OK ? 0 : 10 * SB_SECOND);
}

static void review(void *arg)
{
    struct sb_tail_subscriptions *tails = arg;
    struct sb_api *api = tails->api;
    struct sb_entities all = sb_table_gather(api->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count && !api->stopped; i++) {
        const struct sb_entity *entity = all.items[i];
        const char *home = entity->subscription.home;

        if (!entity->subscription.tail_subscription || entity->orphan ||
            sb_api_unless_here(api, home))
            continue;
        if (sb_tail_is_open(
                api->setup.tails,
                strtoull(entity->name + strlen(SB_TAIL_SUBSCRIPTION_PREFIX), NULL, 16))) {
            sb_timer_set(tails->timer, SB_SECOND);
            continue;
        }

        struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_END_TAIL_SUBSCRIPTION, entity->name);
        sb_text_copy(rpc.from, sizeof rpc.from, sb_bytes_of(home));
        sb_timer_cancel(tails->timer);
        sb_api_send(api, rpc, on_ended, tails);
        break;
    }
    sb_entities_free(&all);
}

struct sb_tail_subscriptions *sb_tail_subscriptions_new(struct sb_api *api)
{
    struct sb_tail_subscriptions *tails = SB_NEW(struct sb_tail_subscriptions);

    tails->api = api;
    tails->timer = sb_timer_new(api->setup.loop, review, tails);
    return tails;
}

void sb_tail_subscriptions_free(struct sb_tail_subscriptions *tails)
{
    sb_timer_free(tails->timer);
    free(tails);
}

void sb_tail_subscriptions_start(struct sb_tail_subscriptions *tails)
{
    sb_timer_set(tails->timer, 0);
}

void sb_tail_subscriptions_note(struct sb_tail_subscriptions *tails, const struct sb_entity *entity)
{
    if (entity->kind == SB_SUBSCRIPTION && entity->subscription.tail_subscription &&
        !sb_timer_pending(tails->timer))
        sb_timer_set(tails->timer, SB_SECOND);
}
