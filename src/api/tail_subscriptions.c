/* tail_subscriptions.c - the subscriptions that draw events from the whole tree to a tail.
 *
 * A tail subscription's home ends it once its tail has gone, however that came about: so also after
 * a restart, or when the root can be reached again.
 */
#include <stdlib.h>

#include "api/state.h"
#include "base/text.h"
#include "output/tail/tail.h"

/* The RPC's body is the expression, and its words are the two parts of the filter. */
static enum sb_status light(struct sb_change *change, const struct sb_rpc *rpc,
                            struct sb_error *err)
{
    struct sb_bytes body = sb_buf_bytes(&rpc->body);
    char *expression = sb_strndup(body.data, body.len);
    struct sb_subscription_request request = {.name = rpc->subject, .expression = expression};

    if (rpc->words.count == 2) {
        request.where = rpc->words.items[0];
        request.xpath = rpc->words.items[1];
    }

    enum sb_status status = sb_change_add_tail_subscription(change, &request, err);
    free(expression);
    return status;
}

void sb_run_tail_subscription(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish,
                              void *arg)
{
    sb_api_change_at_root(api, rpc, light, finish, arg);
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
    const struct sb_api *api = arg;

    sb_timer_set(api->tail_subscription_timer, reply->error.status == SB_OK ? 0 : 10 * SB_SECOND);
}

void sb_tail_subscriptions_review(void *arg)
{
    struct sb_api *api = arg;
    struct sb_entities all = sb_table_gather(api->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count && !api->stopped; i++) {
        const struct sb_entity *tail_subscription = all.items[i];
        const char *home = tail_subscription->subscription.home;

        if (!tail_subscription->subscription.tail_subscription || tail_subscription->orphan ||
            sb_api_unless_here(api, home))
            continue;
        if (sb_tail_is_open(api->setup.tails,
                            strtoull(tail_subscription->name + strlen(SB_TAIL_SUBSCRIPTION_PREFIX),
                                     NULL, 16))) {
            sb_timer_set(api->tail_subscription_timer, SB_SECOND);
            continue;
        }

        struct sb_rpc rpc =
            sb_rpc_begin(api, SB_RPC_END_TAIL_SUBSCRIPTION, tail_subscription->name);
        sb_text_copy(rpc.from, sizeof rpc.from, sb_bytes_of(home));
        sb_timer_cancel(api->tail_subscription_timer);
        sb_api_send(api, rpc, on_ended, api);
        break;
    }
    sb_entities_free(&all);
}
