/* pulling.c - pulling a subscription's events by plain HTTP, and acknowledging them.
 *
 * Both are for its owner or an administrator, at its home.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/credential_watch.h"
#include "api/wsn/leases.h"
#include "base/text.h"
#include "bus/dispatch/pull_credit.h"
#include "input/http/http.h"
#include "output/format/format.h"
#include "output/pull/pull.h"
#include "routing/model/capability.h"

#define RECEIPT "Signalbox-Receipt"

enum { WAIT_DEFAULT = 25, WAIT_MAX = 60 }; /* Seconds. */

struct visit {
    struct sb_api *api;
    struct sb_exchange *exchange;
    struct sb_signin signin;
    char name[SB_NAME_MAX + 1];
    bool acknowledges;
    uint64_t receipt, wait, most;

    struct sb_change change; /* Its subject is the subscription. */
    struct sb_credential_watch credential_watch;
    const struct sb_format *format;
    struct sb_buf headers, body;
};

static void free_visit(struct visit *visit)
{
    sb_credential_watch_end(&visit->credential_watch);
    sb_change_free(&visit->change);
    sb_entity_unref(visit->signin.caller);
    sb_buf_free(&visit->headers);
    sb_buf_free(&visit->body);
    free(visit);
}

static void refuse(struct visit *visit, const struct sb_error *err)
{
    sb_signin_audit(&visit->signin, visit->acknowledges ? "acknowledge" : "pull", NULL, err);
    sb_http_refuse(visit->exchange, SB_NOT_SOAP, err);
    free_visit(visit);
}

static bool is_abandoned(void *arg)
{
    const struct visit *visit = arg;

    return sb_exchange_is_abandoned(visit->exchange);
}

static size_t add(void *arg, const struct sb_event *event)
{
    struct visit *visit = arg;
    const struct sb_subscription *to = &visit->change.subject->subscription;
    size_t before = visit->body.len;

    if (visit->headers.len == 0) {
        visit->format->headers(&visit->headers, to, event);
        if (visit->format->begin)
            visit->format->begin(&visit->body, to);
    }
    visit->format->add(&visit->body, to, event);
    return visit->body.len - before;
}

/* Gives the answer the headers that a POST would have had, and returns its Content-Type. */
static const char *set_headers(struct visit *visit)
{
    const char *type = NULL;

    for (size_t at = 0; at < visit->headers.len;) {
        char *name = visit->headers.data + at, *value = name + strcspn(name, ":");

        at += strlen(name) + 1;
        *value = '\0';
        value += strlen(": ");
        if (strcmp(name, "Content-Type") == 0)
            type = value;
        else
            sb_exchange_set_header(visit->exchange, name, value);
    }
    return type;
}

static void answer(void *arg, uint64_t receipt)
{
    struct visit *visit = arg;
    char digits[SB_LEASE_ID_TEXT];

    if (visit->credential_watch.lapse.status != SB_OK) {
        refuse(visit, &visit->credential_watch.lapse);
        return;
    }
    sb_exchange_set_header(visit->exchange, "Cache-Control", "no-store");
    if (receipt) {
        if (visit->format->end)
            visit->format->end(&visit->body);
        snprintf(digits, sizeof digits, "%016" PRIx64, receipt);
        sb_exchange_set_header(visit->exchange, RECEIPT, digits);
        sb_exchange_answer(visit->exchange, 200, set_headers(visit), &visit->body);
    } else {
        sb_exchange_answer(visit->exchange, 204, NULL, NULL);
    }
    free_visit(visit);
}

static bool is_pulled_here(const struct sb_api *api, const struct sb_entity *entity)
{
    const char *url = entity->subscription.url;

    return url && strcmp(url, SB_PULL) == 0 &&
           sb_api_need_home(api, entity, &(struct sb_error){0}) == SB_OK;
}

static void cut_short(void *arg)
{
    const struct visit *visit = arg;

    sb_pull_dismiss(visit->api->pulls, visit->change.subject->subscription.family);
}

/* A predecessor's backlog comes by the same pull endpoint. */
static enum sb_status ask(struct visit *visit, struct sb_error *err)
{
    const struct sb_subscription *wish = &visit->change.subject->subscription;
    struct sb_entities family = {0}, members = {0};

    sb_subscription_family(visit->api->table, visit->change.subject, &family);
    for (size_t i = 0; i < family.count; i++)
        if (is_pulled_here(visit->api, family.items[i]))
            sb_entities_add(&members, family.items[i]);
    visit->format = sb_format_of(wish);

    struct sb_pull request = {
        .pull_endpoint = wish->family,
        .subscriptions = &members,
        .most = visit->format->single ? 1 : (uint32_t)SB_MIN(visit->most, wish->batch),
        .wait = (int64_t)visit->wait * SB_SECOND,
        .is_abandoned = is_abandoned,
        .add = add,
        .answer = answer,
        .arg = visit};
    enum sb_status status = sb_pull_ask(visit->api->pulls, &request, err);

    sb_entities_free(&members);
    sb_entities_free(&family);
    return status;
}

static enum sb_status run(struct visit *visit, struct sb_error *err)
{
    visit->change = (struct sb_change){.table = visit->api->table, .caller = visit->signin.caller};
    visit->credential_watch = (struct sb_credential_watch){
        visit->signin.caller, visit->signin.token, cut_short, .arg = visit};
    SB_TRY(sb_credential_watch_begin(visit->api, &visit->credential_watch, err));
    SB_TRY(sb_access_check(SB_INTERFACE_HTTP,
                           visit->acknowledges ? "POST /subscriptions/*" : "GET /subscriptions/*",
                           visit->signin.caller, &visit->change.access_rule, err));
    SB_TRY(sb_change_find(&visit->change, SB_SUBSCRIPTION, visit->name, err));

    const struct sb_entity *found = visit->change.subject;
    SB_ASSERT(found);
    SB_TRY(sb_api_need_home(visit->api, found, err));
    SB_TRY(sb_lease_need_running(visit->api, found, err));
    SB_TRY(sb_entity_need_support(found, SB_AT_HOME, err));
    if (!is_pulled_here(visit->api, found))
        return sb_fail(err, SB_CONFLICT,
                       "subscription \"%s\" cannot be pulled, since its URL is not \"" SB_PULL "\"",
                       found->name);
    if (found->subscription.suspended)
        return sb_fail(
            err, SB_CONFLICT,
            "subscription \"%s\" is suspended, since its owner's tokens were revoked; reinstate it",
            found->name);
    if (!visit->acknowledges)
        return ask(visit, err);
    SB_TRY(sb_pull_acknowledge(visit->api->pulls, found->subscription.family, visit->receipt, err));
    answer(visit, 0);
    return SB_OK;
}

static void on_control_loop(void *visit)
{
    struct sb_error err;

    if (run(visit, &err) != SB_OK)
        refuse(visit, &err);
}

static void on_signed_in(void *arg)
{
    struct visit *visit = arg;

    if (visit->signin.caller)
        sb_loop_call(visit->api->setup.loop, on_control_loop, visit);
    else
        refuse(visit, &visit->signin.error);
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

static enum sb_status read_request(struct visit *visit, const char *rest, struct sb_error *err)
{
    const struct sb_exchange *exchange = visit->exchange;
    const struct sb_error *refusal = sb_exchange_request(exchange)->refusal;
    const char *receipt = sb_exchange_header(exchange, RECEIPT);
    size_t len = strcspn(rest, "/");

    if (refusal) {
        *err = *refusal;
        return err->status;
    }
    if (strcmp(rest + len, visit->acknowledges ? "/ack" : "/events") != 0 ||
        !sb_text_copy(visit->name, sizeof visit->name, (struct sb_bytes){rest, len}))
        return sb_fail(err, SB_NOT_FOUND,
                       "GET /subscriptions/NAME/events, or POST /subscriptions/NAME/ack");
    SB_TRY(sb_http_credential(exchange, NULL, &visit->signin, err));
    if (visit->acknowledges) {
        visit->receipt = sb_lease_id_parse(receipt ? receipt : "");
        return visit->receipt ? SB_OK
                              : sb_fail(err, SB_INVALID,
                                        "send the header " RECEIPT " as it came with the events");
    }
    if (receipt)
        return sb_fail(err, SB_INVALID, "POST the " RECEIPT " to /subscriptions/NAME/ack");
    SB_TRY(read_number(exchange, "Signalbox-Wait", "wait", 0, WAIT_MAX, &visit->wait, err));
    return read_number(exchange, "Signalbox-Max", "max", 1, SB_BATCH_MAX, &visit->most, err);
}

static void serve(struct sb_api *api, struct sb_exchange *exchange, const char *rest,
                  bool acknowledges)
{
    struct visit *visit = SB_NEW(struct visit);
    struct sb_error err;

    *visit = (struct visit){.api = api,
                            .exchange = exchange,
                            .signin.kind = SB_PRINCIPAL,
                            .acknowledges = acknowledges,
                            .wait = WAIT_DEFAULT,
                            .most = SB_BATCH_MAX};
    if (read_request(visit, rest, &err) == SB_OK)
        sb_signin(api->setup.live, &visit->signin,
                  (struct sb_done){sb_exchange_request(exchange)->loop, on_signed_in, visit});
    else
        refuse(visit, &err);
}

void sb_api_pull(struct sb_api *api, struct sb_exchange *exchange, const char *rest)
{
    serve(api, exchange, rest, false);
}

void sb_api_acknowledge(struct sb_api *api, struct sb_exchange *exchange, const char *rest)
{
    serve(api, exchange, rest, true);
}
