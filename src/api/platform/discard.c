#include "api/platform/discard.h"

#include <stdlib.h>

#include "api/rpc/backlogs.h"
#include "bus/admit/fence.h"

#define DISCARD_WORD "discard"
#define ACCESS_REMAINS                                                                             \
    ", so the access remains; \"principal revoke\" ends all of a principal's and keeps its events"

/* The rest of a refusal is advice, which must fit in the error. */
enum { FINDINGS_BYTES = 350 };

/* After this, a fence may end before the change has reached its node. */
#define COUNTING_TIME_MAX ((SB_FENCE_SECONDS - 5) * SB_SECOND)

/* The first pass has no fence, so that a call which is refused keeps no publisher waiting. */
enum pass { UNFENCED, CHILDREN_FIRST, PARENTS_FIRST };

struct sb_discard_check {
    struct sb_losses losses;
    enum pass pass;
    uint64_t fence;    /* Its id, or 0 while there is none. */
    int64_t fenced_at; /* Steady time. */
    struct sb_buf found;
};

void sb_discard_take(struct sb_call *call, void *request)
{
    const struct sb_message *message = &call->operation->signature->request;

    if (message->type->discard == SB_NO_MEMBER)
        return;

    enum xsd__boolean **given = (enum xsd__boolean **)((char *)request + message->type->discard);
    if (!*given)
        return;
    if (**given != xsd__boolean__false_)
        sb_strings_add(&call->rpc->words, DISCARD_WORD);
    *given = NULL;

    struct sb_codec *codec = sb_codec_new();
    call->rpc->body.len = 0;
    sb_codec_encode(codec, message, request, &call->rpc->body);
    sb_codec_free(codec);
}

static bool needs_fence(const struct sb_losses *losses)
{
    for (size_t i = 0; i < losses->count; i++)
        if (sb_loss_ends_publishing(&losses->items[i]))
            return true;
    return false;
}

/* A refusal then leaves somebody reading who should not, so it must say so. */
static bool ends_access(const struct sb_losses *losses)
{
    for (size_t i = 0; i < losses->count; i++)
        if (sb_loss_ends_access(&losses->items[i]))
            return true;
    return false;
}

static void start_pass(void *arg);

static void on_pass_over(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;
    struct sb_discard_check *check = call->discard_check;

    sb_backlogs_describe(&check->found, reply->body);
    if (check->found.len || call->dry_run || check->pass == PARENTS_FIRST) {
        sb_call_restart(call);
        return;
    }
    if (check->pass++ == UNFENCED) {
        check->fence = sb_random_id(&sb_system_random);
        check->fenced_at = sb_steady_time();
    }
    start_pass(call);
}

static void start_pass(void *arg)
{
    struct sb_call *call = arg;
    const struct sb_discard_check *check = call->discard_check;

    sb_backlogs_count(call->api, &check->losses,
                      (struct sb_backlog_pass){check->pass == PARENTS_FIRST, check->fence},
                      on_pass_over, call);
}

static enum sb_status judge(struct sb_call *call, const struct sb_losses *losses,
                            struct sb_error *err)
{
    struct sb_discard_check *check = call->discard_check;

    if (call->dry_run) {
        if (check->found.len)
            sb_strings_add(&call->change.hints, sb_buf_text(&check->found));
        return SB_OK;
    }
    if (!sb_losses_equal(losses, &check->losses))
        return sb_fail(err, SB_CONFLICT,
                       "the routing table changed while undelivered events were being counted; "
                       "nothing was changed, so try again");
    if (check->found.len)
        return sb_fail_field(err, "Discard", SB_CONFLICT,
                             "%.*s; nothing was changed%s; to go ahead anyway, use --discard",
                             FINDINGS_BYTES, sb_buf_text(&check->found),
                             ends_access(losses) ? ACCESS_REMAINS : "");
    if (check->fence && sb_steady_time() - check->fenced_at > COUNTING_TIME_MAX)
        return sb_fail(err, SB_UNAVAILABLE,
                       "the nodes took too long to count their undelivered events; nothing was "
                       "changed, so try again");
    return SB_OK;
}

enum sb_status sb_discard_check(struct sb_call *call, struct sb_losses losses, struct sb_error *err)
{
    bool allowed = sb_strings_contain(&call->rpc->words, DISCARD_WORD) && !call->dry_run;
    enum sb_status status = SB_OK;

    if (losses.count && !allowed && !call->discard_check) {
        call->discard_check = SB_NEW(struct sb_discard_check);
        call->discard_check->losses = losses;
        call->discard_check->pass = needs_fence(&losses) ? UNFENCED : CHILDREN_FIRST;
        call->prerequisite = start_pass;
        return SB_OK;
    }
    if (losses.count && !allowed)
        status = judge(call, &losses, err);
    sb_losses_free(&losses);
    return status;
}

void sb_discard_end(struct sb_call *call, enum sb_status status)
{
    struct sb_discard_check *check = call->discard_check;

    if (!check)
        return;
    if (check->fence && status != SB_IO) /* After that, the change may yet take effect. */
        sb_backlogs_lift_fence(call->api, check->fence);
    sb_losses_free(&check->losses);
    sb_buf_free(&check->found);
    free(check);
}
