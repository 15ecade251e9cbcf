/* subscriptions.c - Subscribe, and the operations on what it makes.
 *
 * The root makes an ordinary subscription, whose home is the node that was called. The other
 * operations take effect at that home, and so also while it is cut off.
 */
#include <stdlib.h>

#include "api/home.h"
#include "api/rpc/root_change.h"
#include "api/wsn/call.h"
#include "base/log.h"
#include "base/text.h"
#include "content/escape.h"
#include "net/url.h"

#define EVERYTHING "*//."

/* The words of the RPC, whose subject is the name and whose body is the reference parameters.
 * They are sent, so they are fixed. */
enum { EXPRESSION, XPATH, URL, SOAP, WRAPPING, TERM, WORDS };

static enum sb_status check_reference(struct sb_bytes reference, struct sb_error *err)
{
    if (reference.len > SB_WSN_REFERENCE_MAX || !sb_xml_can_carry(reference))
        return sb_fail(err, SB_INVALID, "the reference parameters are too long, or are not XML");
    return SB_OK;
}

static enum sb_status make(struct sb_change *change, const struct sb_rpc *rpc, struct sb_error *err)
{
    char *const *words = rpc->words.items;
    struct sb_bytes body = sb_buf_bytes(&rpc->body);

    if (rpc->words.count < WORDS)
        return sb_fail(err, SB_INVALID, "the RPC \"%s\" needs %d words", rpc->kind, WORDS);
    if (!sb_pull_point_of(&(struct sb_subscription){.url = words[URL]}))
        SB_TRY(sb_url_check(words[URL], err));
    SB_TRY(check_reference(body, err));

    json_t *request = json_pack(
        "{ss sb sb sb}", "format", "soap", "soap12", strcmp(words[SOAP], "1.2") == 0, "unwrapped",
        strcmp(words[WRAPPING], "raw") == 0, "leased", strcmp(words[TERM], "leased") == 0);

    sb_fields_set_text(request, "name", rpc->subject);
    sb_fields_set_text(request, "expression", words[EXPRESSION]);
    sb_fields_set_text(request, "xpath", words[XPATH]);
    sb_fields_set_text(request, "url", words[URL]);
    if (body.len)
        json_object_set_new(request, "reference", json_stringn_nocheck(body.data, body.len));

    enum sb_status status = sb_change_subscribe(change, request, err);
    json_decref(request);
    return status;
}

void sb_run_subscribe(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    sb_api_change_at_root(api, rpc, make, finish, arg);
}

/* A node has many names, so a pull point is known by its path alone. Returns its id, or 0. */
static uint64_t pull_point_at(const char *address)
{
    const char *folder = sb_wsn_folder(SB_LEASE_PULL_POINT);
    const char *at = strstr(address, SB_WSN_PATH "/");

    at = at ? at + strlen(SB_WSN_PATH "/") : "";
    return strncmp(at, folder, strlen(folder)) == 0 ? sb_lease_id_parse(at + strlen(folder)) : 0;
}

static enum sb_status check_consumer(struct sb_wsn_call *call, uint64_t point, struct sb_error *err)
{
    const char *address = sb_buf_text(&call->request.consumer);

    if (!address[0])
        return sb_fail(err, SB_INVALID, "Subscribe needs a ConsumerReference with a wsa:Address");
    if (strncmp(address, SB_NS_WSA "/", strlen(SB_NS_WSA "/")) == 0)
        return sb_fail(
            err, SB_INVALID,
            "the consumer's address is anonymous or none; send_command a URL, or the address "
            "that CreatePullPoint returns");
    if (!point)
        return sb_url_check(address, err) == SB_OK ? SB_OK
                                                   : sb_error_wrap(err, "ConsumerReference");
    if (call->request.raw) {
        call->fault.name = "wsnt:UnsupportedPolicyRequestFault";
        sb_buf_puts(&call->fault.detail,
                    "<wsnt:UnsupportedPolicy>wsnt:UseRaw</wsnt:UnsupportedPolicy>");
        return sb_fail(err, SB_INVALID, "a pull point holds whole messages, so leave out UseRaw");
    }
    return sb_lease_need_own(call->api, SB_LEASE_PULL_POINT, point, &call->change, err);
}

static void on_made(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_wsn_call *call = arg;
    char name[SB_NAME_MAX + 1];
    struct sb_error err;

    if (reply->error.status != SB_OK) {
        /* If the root has made it after all, it ends for want of its lease. */
        if (sb_lease_revoke(call->api->leases, call->lease.id, &err) != SB_OK)
            sb_log(SB_WARNING, "cannot forget the lease of a refused Subscribe: %s", err.text);
        if (reply->error.status == SB_NOT_FOUND)
            call->fault.name = "wsnt:TopicNotSupportedFault";
        sb_wsn_refuse(call, &reply->error);
        return;
    }
    sb_log(SB_INFO, "Subscribe \"%s\", by %s", sb_lease_name(call->lease.id, name),
           call->signin.caller->name);
    sb_wsn_add_reference(call, "wsnt:SubscriptionReference");
    sb_wsn_add_time(&call->response, "CurrentTime", sb_wall_time());
    if (call->lease.expires)
        sb_wsn_add_time(&call->response, "TerminationTime", call->lease.expires);
    sb_wsn_answer(call);
}

enum sb_status sb_wsn_subscribe(struct sb_wsn_call *call, struct sb_error *err)
{
    struct sb_wsn_request *request = &call->request;
    uint64_t point = pull_point_at(sb_buf_text(&request->consumer));
    char name[SB_NAME_MAX + 1], url[SB_NAME_MAX + 1];

    SB_TRY(check_consumer(call, point, err));
    SB_TRY(sb_wsn_read_lifetime(call, "wsnt:UnacceptableInitialTerminationTimeFault", err));

    /* The lease comes first, so that no crash can leave a subscription that never ends. */
    call->lease.kind = SB_LEASE_SUBSCRIPTION;
    SB_TRY(sb_lease_grant(call->api->leases, &call->lease, err));

    const char *words[WORDS] = {
        [EXPRESSION] = request->topics.count ? request->topics.items[0] : EVERYTHING,
        [XPATH] = sb_buf_text(&request->xpath),
        [URL] = point ? sb_pull_point_url(point, url) : sb_buf_text(&request->consumer),
        [SOAP] = call->version == SB_SOAP12 ? "1.2" : "1.1",
        [WRAPPING] = request->raw ? "raw" : "wrapped",
        [TERM] = call->lease.expires || point ? "leased" : "lasting"};
    struct sb_rpc rpc =
        sb_rpc_begin(call->api, SB_RPC_SUBSCRIBE, sb_lease_name(call->lease.id, name));

    rpc.caller = sb_entity_ref(call->signin.caller);
    rpc.seconds = SB_CHANGE_SECONDS;
    sb_text_copy(rpc.address, sizeof rpc.address, sb_bytes_of(call->signin.address));
    memcpy(rpc.token, call->signin.token, sizeof rpc.token);
    sb_buf_add(&rpc.body, request->reference.data, request->reference.len);
    for (size_t i = 0; i < WORDS; i++)
        sb_strings_add(&rpc.words, words[i]);
    sb_api_send(call->api, rpc, on_made, call);
    return SB_OK;
}

enum sb_status sb_wsn_renew(struct sb_wsn_call *call, struct sb_error *err)
{
    if (!call->request.has_time)
        return sb_fail(err, SB_INVALID, "Renew needs a TerminationTime, such as PT10M");
    SB_TRY(sb_wsn_read_lifetime(call, "wsnt:UnacceptableTerminationTimeFault", err));
    SB_TRY(sb_lease_change(call->api->leases, &call->lease, err));
    sb_wsn_add_time(&call->response, "TerminationTime", call->lease.expires);
    sb_wsn_add_time(&call->response, "CurrentTime", sb_wall_time());
    sb_wsn_answer(call);
    return SB_OK;
}

/* It has ended whatever the root says, and the root is asked again until it has deleted it. */
static void on_ended(void *call, const struct sb_rpc_reply *reply)
{
    sb_wsn_answer(call);
}

enum sb_status sb_wsn_unsubscribe(struct sb_wsn_call *call, struct sb_error *err)
{
    call->lease.expires = 1; /* Long ago, so that no change of the clock brings it back. */
    SB_TRY(sb_lease_change(call->api->leases, &call->lease, err));
    sb_lease_end_at_root(call->api, call->change.subject, on_ended, call);
    return SB_OK;
}

static enum sb_status send_command(struct sb_wsn_call *call, enum sb_control_command_kind kind,
                                   struct sb_error *err)
{
    struct sb_control_command command = {.kind = kind};

    memcpy(command.by, call->signin.caller->name, sizeof command.by);
    call->status_diff = sb_status_diff_begin(call->api, call->change.subject->id);
    return sb_api_control_family(call->api, call->change.subject, &command,
                                 (struct sb_done){call->api->setup.loop, sb_wsn_answer, call}, err);
}

enum sb_status sb_wsn_pause(struct sb_wsn_call *call, struct sb_error *err)
{
    return send_command(call, SB_CONTROL_COMMAND_PAUSE, err);
}

enum sb_status sb_wsn_resume(struct sb_wsn_call *call, struct sb_error *err)
{
    return send_command(call, SB_CONTROL_COMMAND_RESUME, err);
}
