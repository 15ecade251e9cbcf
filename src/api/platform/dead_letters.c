/* dead_letters.c - the operations on the dead letters of a subscription, or of the uplink. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/platform/operations.h"
#include "api/platform/values.h"

static void clear(void *state)
{
    struct sb_dead_letters *dead = state;

    sb_buf_free(&dead->records);
    sb_buf_free(&dead->position);
}

static struct sb_dead_letters *dead_letters_of(struct sb_call *call)
{
    static const struct sb_state_type type = {sizeof(struct sb_dead_letters), clear};

    return sb_state_get(&call->state, &type);
}

const char *sb_place_dead_letters(struct sb_call *call, const void *request)
{
    const struct sb__DeadLettersRequest *in = request;

    return sb_place_home(call, &(struct sb__NameAtRequest){in->Name, in->At});
}

static enum sb_status find_owner(struct sb_call *call, const char *name, uint64_t *id,
                                 struct sb_error *err)
{
    if (strcmp(name, SB_UPLINK_NAME) == 0 && !sb_live_is_root(call->api->setup.live)) {
        *id = SB_UPLINK;
        call->facts = sb_audit_diff_facts("link", name, NULL, NULL);
        return sb_need_rank(call->change.caller, call->change.access_rule->rank,
                            "do that to a link", err);
    }
    SB_TRY(sb_change_find(&call->change, SB_SUBSCRIPTION, name, err));
    *id = call->change.subject->id;
    return SB_OK;
}

/* A role alone lets nobody but an administrator read events. */
static bool may_see_payloads(const struct sb_change *change)
{
    return sb_change_by_administrator(change) ||
           (change->subject && change->subject->subscription.owner == change->caller->id);
}

enum sb_status sb_op_list_dead(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__DeadLettersRequest *in = request;
    int64_t limit = in->Limit ? *in->Limit : SB_DEAD_LETTERS_DEFAULT;
    uint64_t id = 0;

    if (limit < 1 || limit > SB_DEAD_LETTERS_MAX)
        return sb_fail(err, SB_INVALID, "Limit must be from 1 to %d", SB_DEAD_LETTERS_MAX);
    SB_TRY(find_owner(call, in->Name, &id, err));
    if (!may_see_payloads(&call->change))
        sb_strings_add(&call->change.hints,
                       "payloads are shown only to the owner and to administrators");
    sb_bus_list_dead(call->api->setup.bus, id, (uint32_t)limit, dead_letters_of(call), call->done);
    return SB_OK;
}

static void on_acted(void *arg)
{
    struct sb_call *call = arg;
    const struct sb_dead_letters *dead = dead_letters_of(call);
    struct sb_error hint = {0};

    call->affected = (struct sb_count_result){dead->error, dead->count};
    if (dead->kept)
        sb_error_set(&hint, SB_OK,
                     "dead letters kept: %" PRIu64 ". They came after the list, or the node has "
                     "restarted since, or retried events are still queued ahead of them",
                     dead->kept);
    else if (dead->left_to_try)
        sb_error_set(&hint, SB_OK,
                     "%" PRIu64 " queued events are still to be tried%s. Until one passes, each "
                     "that fails becomes a dead letter",
                     dead->left_to_try, dead->is_halted ? ", once the subscription goes on" : "");
    if (hint.text[0])
        sb_strings_add(&call->change.hints, hint.text);
    sb_call_reply(call);
}

static enum sb_status act_on_dead(struct sb_call *call, const void *request,
                                  enum sb_dead_action action, struct sb_error *err)
{
    uint64_t id = 0;

    SB_TRY(find_owner(call, sb_value_name_at(request).Name, &id, err));
    call->status_diff = sb_status_diff_begin(call->api, id);
    call->done.run = on_acted;
    sb_bus_act_on_dead(call->api->setup.bus, id, action, dead_letters_of(call), call->done);
    return SB_OK;
}

enum sb_status sb_op_retry_dead(struct sb_call *call, const void *request, struct sb_error *err)
{
    return act_on_dead(call, request, SB_RETRY, err);
}

enum sb_status sb_op_drop_dead(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__DropRequest *in = request;

    if (in->UpTo && !in->UpTo[0])
        return sb_fail_field(err, "UpTo", SB_INVALID, "UpTo must be the Position of a list");
    if (in->UpTo)
        sb_buf_puts(&dead_letters_of(call)->position, in->UpTo);
    return act_on_dead(call, request, SB_DROP, err);
}

enum sb_status sb_op_bury_dead(struct sb_call *call, const void *request, struct sb_error *err)
{
    return act_on_dead(call, request, SB_BURY, err);
}

static const char *note(const struct sb_event *event, const char *name)
{
    const char *value = sb_event_attribute(event, name);

    return value ? value : "";
}

enum sb_status sb_reply_dead_letters(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__DeadLettersResult *out = response;
    const struct sb_dead_letters *dead = dead_letters_of(call);
    struct sb_bytes records = sb_buf_bytes(&dead->records);
    struct sb_event event;

    SB_VALUE_NEW(call->codec, out->DeadLetter, sb_value_count_events(records));
    while (sb_event_decode(&records, &event)) {
        struct sb__DeadLetter *letter = &out->DeadLetter[out->__sizeDeadLetter++];

        if (!may_see_payloads(&call->change))
            event.payload.len = event.fields.len = 0;
        SB_VALUE_NEW(call->codec, letter->Event, 1);
        *letter->Event = sb_value_event(call->codec, &event);
        letter->FailedAt = sb_value_text(call->codec, note(&event, SB_ATTR_DEAD_TIME));
        letter->Status = strtol(note(&event, SB_ATTR_DEAD_STATUS), NULL, 10);
        letter->Reason = sb_value_text(call->codec, note(&event, SB_ATTR_DEAD_REASON));
    }
    out->Count = (int64_t)dead->count;
    if (dead->position.len)
        out->Position = sb_codec_text(call->codec, sb_buf_bytes(&dead->position));
    *err = dead->error;
    return err->status;
}
