/* http_pull.c - serves GET /subscriptions/NAME/events and POST /subscriptions/NAME/ack, by which a
 * subscriber pulls its events and acknowledges them.
 *
 * Both are for the subscription's owner or an administrator, on the node that delivers it.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/credential_watch.h"
#include "api/home.h"
#include "api/wsn/leases.h"
#include "base/text.h"
#include "bus/dispatch/pull_credit.h"
#include "input/http/http.h"
#include "output/format/format.h"
#include "output/pull/pull.h"
#include "routing/model/capability.h"

#define RECEIPT "Signalbox-Receipt"

enum { WAIT_DEFAULT = 25, WAIT_MAX = 60 }; /* Seconds. */

struct pull_call {
    struct sb_api *api;
    struct sb_exchange *exchange;
    struct sb_signin signin;
    char name[SB_NAME_MAX + 1];
    bool acknowledges;
    uint64_t receipt, wait, most;

    struct sb_change change; /* Its subject is the subscription. */
    struct sb_credential_watch watch;
    const struct sb_format *format;
    struct sb_buf headers, body;
};

static void free_call(struct pull_call *call)
{
    sb_credential_watch_end(&call->watch);
    sb_change_free(&call->change);
    sb_entity_unref(call->signin.caller);
    sb_buf_free(&call->headers);
    sb_buf_free(&call->body);
    free(call);
}

static void refuse(struct pull_call *call, const struct sb_error *err)
{
    sb_signin_audit(&call->signin, call->acknowledges ? "acknowledge" : "pull", NULL, err);
    sb_http_refuse(call->exchange, SB_NOT_SOAP, err);
    free_call(call);
}

static bool is_abandoned(void *arg)
{
    const struct pull_call *call = arg;

    return sb_exchange_is_abandoned(call->exchange);
}

static size_t add(void *arg, const struct sb_event *event)
{
    struct pull_call *call = arg;
    const struct sb_subscription *to = &call->change.subject->subscription;
    size_t before = call->body.len;

    if (call->headers.len == 0) {
        call->format->headers(&call->headers, to, event);
        if (call->format->begin)
            call->format->begin(&call->body, to);
    }
    call->format->add(&call->body, to, event);
    return call->body.len - before;
}

/* Gives the answer the headers that a POST would have had, and returns its Content-Type. */
static const char *set_headers(struct pull_call *call)
{
    const char *type = NULL;

    for (size_t at = 0; at < call->headers.len;) {
        char *name = call->headers.data + at, *value = name + strcspn(name, ":");

        at += strlen(name) + 1;
        *value = '\0';
        value += strlen(": ");
        if (strcmp(name, "Content-Type") == 0)
            type = value;
        else
            sb_exchange_set_header(call->exchange, name, value);
    }
    return type;
}

static void answer(void *arg, uint64_t receipt)
{
    struct pull_call *call = arg;
    char digits[SB_LEASE_ID_TEXT];

    if (call->watch.error.status != SB_OK) {
        refuse(call, &call->watch.error);
        return;
    }
    sb_exchange_set_header(call->exchange, "Cache-Control", "no-store");
    if (receipt) {
        if (call->format->end)
            call->format->end(&call->body);
        snprintf(digits, sizeof digits, "%016" PRIx64, receipt);
        sb_exchange_set_header(call->exchange, RECEIPT, digits);
        sb_exchange_answer(call->exchange, 200, set_headers(call), &call->body);
    } else {
        sb_exchange_answer(call->exchange, 204, NULL, NULL);
    }
    free_call(call);
}

static bool is_pulled_here(const struct sb_api *api, const struct sb_entity *entity)
{
    const char *url = entity->subscription.url;

    return url && strcmp(url, SB_PULL) == 0 &&
           sb_api_need_home(api, entity, &(struct sb_error){0}) == SB_OK;
}

static void interrupt(void *arg)
{
    const struct pull_call *call = arg;

    sb_pull_dismiss(call->api->pulls, call->change.subject->subscription.family);
}

/* A predecessor's backlog comes by the same pull endpoint. */
static enum sb_status ask(struct pull_call *call, struct sb_error *err)
{
    const struct sb_subscription *subscription = &call->change.subject->subscription;
    struct sb_entities family = {0}, members = {0};

    sb_subscription_family(call->api->table, call->change.subject, &family);
    for (size_t i = 0; i < family.count; i++)
        if (is_pulled_here(call->api, family.items[i]))
            sb_entities_add(&members, family.items[i]);
    call->format = sb_format_of(subscription);

    struct sb_pull request = {
        .pull_endpoint = subscription->family,
        .subscriptions = &members,
        .most = call->format->info.single ? 1 : (uint32_t)SB_MIN(call->most, subscription->batch),
        .wait = (int64_t)call->wait * SB_SECOND,
        .is_abandoned = is_abandoned,
        .add = add,
        .answer = answer,
        .arg = call};
    enum sb_status status = sb_pull_ask(call->api->pulls, &request, err);

    sb_entities_free(&members);
    sb_entities_free(&family);
    return status;
}

static enum sb_status run(struct pull_call *call, struct sb_error *err)
{
    call->change = (struct sb_change){.table = call->api->table, .caller = call->signin.caller};
    call->watch = (struct sb_credential_watch){call->signin.caller, call->signin.token, interrupt,
                                               .arg = call};
    SB_TRY(sb_credential_watch_begin(call->api->credential_watches, &call->watch, err));
    SB_TRY(sb_access_check(SB_INTERFACE_HTTP,
                           call->acknowledges ? "POST /subscriptions/*" : "GET /subscriptions/*",
                           call->signin.caller, &call->change.access_rule, err));
    SB_TRY(sb_change_find(&call->change, SB_SUBSCRIPTION, call->name, err));

    const struct sb_entity *found = call->change.subject;
    SB_ASSERT(found);
    SB_TRY(sb_api_need_home(call->api, found, err));
    SB_TRY(sb_lease_need_running(call->api, found, err));
    SB_TRY(sb_entity_need_support(found, SB_AT_HOME, err));
    if (!is_pulled_here(call->api, found))
        return sb_fail(err, SB_CONFLICT,
                       "subscription \"%s\" cannot be pulled, since its URL is not \"" SB_PULL "\"",
                       found->name);
    if (found->subscription.suspended)
        return sb_fail(
            err, SB_CONFLICT,
            "subscription \"%s\" is suspended, since its owner's tokens were revoked; reinstate it",
            found->name);
    if (!call->acknowledges)
        return ask(call, err);
    SB_TRY(sb_pull_acknowledge(call->api->pulls, found->subscription.family, call->receipt, err));
    answer(call, 0);
    return SB_OK;
}

static void on_control_loop(void *call)
{
    struct sb_error err;

    if (run(call, &err) != SB_OK)
        refuse(call, &err);
}

static void on_signed_in(void *arg)
{
    struct pull_call *call = arg;

    if (call->signin.caller)
        sb_loop_call(call->api->setup.loop, on_control_loop, call);
    else
        refuse(call, &call->signin.error);
}

/* A query is refused, or its sender would believe that it had been obeyed. */
static enum sb_status read_number(const struct sb_exchange *exchange, const char *header,
                                  const char *key, uint64_t least, uint64_t most, uint64_t *out,
                                  struct sb_error *err)
{
    const char *text = sb_exchange_header(exchange, header);

    if (sb_exchange_has_query(exchange, key))
        return sb_fail(err, SB_INVALID, "send the header %s in place of ?%s", header, key);
    if (text && sb_count_parse(text, least, most, out, err) != SB_OK)
        return sb_error_wrap(err, "%s", header);
    return SB_OK;
}

static enum sb_status read_request(struct pull_call *call, const char *rest, struct sb_error *err)
{
    const struct sb_exchange *exchange = call->exchange;
    const struct sb_error *refusal = sb_exchange_request(exchange)->refusal;
    const char *receipt = sb_exchange_header(exchange, RECEIPT);
    size_t len = strcspn(rest, "/");

    if (refusal) {
        *err = *refusal;
        return err->status;
    }
    if (strcmp(rest + len, call->acknowledges ? "/ack" : "/events") != 0 ||
        !sb_text_copy(call->name, sizeof call->name, (struct sb_bytes){rest, len}))
        return sb_fail(err, SB_NOT_FOUND,
                       "GET /subscriptions/NAME/events, or POST /subscriptions/NAME/ack");
    SB_TRY(sb_http_credential(exchange, NULL, &call->signin, err));
    if (call->acknowledges) {
        call->receipt = sb_lease_id_parse(receipt ? receipt : "");
        return call->receipt ? SB_OK
                             : sb_fail(err, SB_INVALID,
                                       "send the header " RECEIPT " as it came with the events");
    }
    if (receipt)
        return sb_fail(err, SB_INVALID, "POST the " RECEIPT " to /subscriptions/NAME/ack");
    SB_TRY(read_number(exchange, "Signalbox-Wait", "wait", 0, WAIT_MAX, &call->wait, err));
    return read_number(exchange, "Signalbox-Max", "max", 1, SB_BATCH_MAX, &call->most, err);
}

static void serve(struct sb_api *api, struct sb_exchange *exchange, const char *rest,
                  bool acknowledges)
{
    struct pull_call *call = SB_NEW(struct pull_call);
    struct sb_error err;

    *call = (struct pull_call){.api = api,
                               .exchange = exchange,
                               .signin.kind = SB_PRINCIPAL,
                               .acknowledges = acknowledges,
                               .wait = WAIT_DEFAULT,
                               .most = SB_BATCH_MAX};
    if (read_request(call, rest, &err) == SB_OK)
        sb_signin(api->setup.live, &call->signin,
                  (struct sb_done){sb_exchange_request(exchange)->loop, on_signed_in, call});
    else
        refuse(call, &err);
}

void sb_api_pull(struct sb_api *api, struct sb_exchange *exchange, const char *rest)
{
    serve(api, exchange, rest, false);
}

void sb_api_acknowledge(struct sb_api *api, struct sb_exchange *exchange, const char *rest)
{
    serve(api, exchange, rest, true);
}
