#include "node/http_routes.h"

#include <inttypes.h>

#include "base/clock.h"
#include "input/http/auth_state.h"
#include "input/http/http_listener.h"
#include "node/console.h"
#include "routing/access/access_rule.h"

/* Returns the part of the path that a final '*' matches; or NULL if the path does not match. */
static const char *match(const char *pattern, const char *path)
{
    while (*pattern && *pattern != '*' && *pattern == *path) {
        pattern++;
        path++;
    }
    return *pattern == '*' || (!*pattern && !*path) ? path : NULL;
}

static const char *method_of(const struct sb_request *request)
{
    return strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
}

static void refuse_unrouted(struct sb_exchange *exchange, const char *allowed)
{
    const char *path = sb_exchange_request(exchange)->path;
    struct sb_error err;

    if (sb_http_listener_check_misdirected(exchange, &err) != SB_OK) {
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
    } else if (allowed) {
        sb_error_set(&err, SB_INVALID, "%.100s takes %s", path, allowed);
        sb_exchange_set_header(exchange, "Allow", allowed);
        sb_http_problem(exchange, 405, "wrong-method", err.text);
    } else {
        sb_error_set(&err, SB_NOT_FOUND, "nothing is served at %.100s; publish to /topics/PATH",
                     path);
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
    }
}

static void refuse_as_standby(struct sb_exchange *exchange)
{
    enum sb_soap_version version = SB_NOT_SOAP;
    struct sb_media_type type;
    struct sb_error err;

    sb_http_media_type(exchange, &type);
    if (strncmp(sb_exchange_request(exchange)->path, "/soap/", strlen("/soap/")) != 0 ||
        sb_http_soap_type(&type, &version, &err) != SB_OK)
        version = SB_NOT_SOAP;
    sb_error_set(&err, SB_UNAVAILABLE, "this process is standing by; ask the node's active one");
    sb_http_refuse(exchange, version, &err);
}

/* Serves a request that the node's own routes do not. `allowed` is a method that those would take
 * for its path; or NULL. */
static void serve_inputs(const struct sb_routes *routes, struct sb_exchange *exchange,
                         const char *allowed)
{
    const struct sb_request *request = sb_exchange_request(exchange);

    for (SB_EACH_INPUT(input)) {
        for (const struct sb_input_route *route = input->routes; route && route->path; route++) {
            const char *rest = match(route->path, request->path);

            if (!rest)
                continue;
            if (strcmp(method_of(request), route->method) != 0) {
                allowed = route->method;
                continue;
            }
            if (routes->standing_by)
                refuse_as_standby(exchange);
            else
                route->serve(routes->inputs, exchange, rest);
            return;
        }
    }
    refuse_unrouted(exchange, allowed);
}

/* The broker's address takes both operations and events. */
static void serve_broker(const struct sb_routes *routes, struct sb_exchange *exchange,
                         const char *rest)
{
    if (sb_api_is_for_broker(exchange))
        sb_api_broker(routes->api, exchange, "");
    else
        serve_inputs(routes, exchange, NULL);
}

static void serve_resource(const struct sb_routes *routes, struct sb_exchange *exchange,
                           const char *rest)
{
    sb_api_broker(routes->api, exchange, rest);
}

static void serve_pull(const struct sb_routes *routes, struct sb_exchange *exchange,
                       const char *rest)
{
    if (strcmp(sb_exchange_request(exchange)->method, "GET") == 0) {
        sb_api_pull(routes->api, exchange, rest);
        return;
    }
    sb_exchange_set_header(exchange, "Allow", "GET");
    sb_http_problem(exchange, 405, "wrong-method", "a pull takes events, so it must be a GET");
}

static void serve_acknowledgement(const struct sb_routes *routes, struct sb_exchange *exchange,
                                  const char *rest)
{
    sb_api_acknowledge(routes->api, exchange, rest);
}

static void serve_platform(const struct sb_routes *routes, struct sb_exchange *exchange,
                           const char *rest)
{
    sb_api_platform(routes->api, exchange);
}

static void serve_routing(const struct sb_routes *routes, struct sb_exchange *exchange,
                          const char *rest)
{
    sb_tree_serve(routes->tree, exchange, SB_REQUEST_SOAP);
}

static void serve_link(const struct sb_routes *routes, struct sb_exchange *exchange,
                       const char *rest)
{
    sb_tree_serve(routes->tree, exchange, SB_REQUEST_EVENTS);
}

static void serve_heartbeat(const struct sb_routes *routes, struct sb_exchange *exchange,
                            const char *rest)
{
    sb_tree_serve(routes->tree, exchange, SB_REQUEST_HEARTBEAT);
}

static void serve_join(const struct sb_routes *routes, struct sb_exchange *exchange,
                       const char *rest)
{
    sb_api_join(routes->api, exchange);
}

static void serve_sign_on(const struct sb_routes *routes, struct sb_exchange *exchange,
                          const char *rest)
{
    sb_api_sign_on(routes->api, exchange, rest);
}

static void serve_call_connection(const struct sb_routes *routes, struct sb_exchange *exchange,
                                  const char *rest)
{
    sb_api_call_connection(routes->api, exchange);
}

static void serve_service(const struct sb_routes *routes, struct sb_exchange *exchange,
                          const char *rest)
{
    sb_api_service(routes->api, exchange, rest);
}

static void serve_service_wsdl(const struct sb_routes *routes, struct sb_exchange *exchange,
                               const char *rest)
{
    sb_api_service_wsdl(routes->api, exchange, rest);
}

static void serve_contract(const struct sb_routes *routes, struct sb_exchange *exchange,
                           const char *rest)
{
    if (sb_exchange_has_query(exchange, "wsdl")) {
        sb_api_contract(exchange, rest, routes->url);
        return;
    }
    sb_exchange_set_header(exchange, "Allow", "POST");
    sb_http_problem(exchange, 405, "wrong-method", "POST a SOAP request here, or GET ?wsdl");
}

static void answer_text(struct sb_exchange *exchange, const char *text)
{
    struct sb_buf body = {0};

    sb_buf_puts(&body, text);
    sb_exchange_answer(exchange, 200, "text/plain; charset=utf-8", &body);
}

static void serve_index(const struct sb_routes *routes, struct sb_exchange *exchange,
                        const char *rest)
{
    sb_console_serve(exchange, "index.html");
}

static void serve_console(const struct sb_routes *routes, struct sb_exchange *exchange,
                          const char *rest)
{
    sb_console_serve(exchange, rest);
}

static void serve_health(const struct sb_routes *routes, struct sb_exchange *exchange,
                         const char *rest)
{
    answer_text(exchange, "ok\n");
}

static void serve_readiness(const struct sb_routes *routes, struct sb_exchange *exchange,
                            const char *rest)
{
    const struct sb_error *refusal = sb_exchange_request(exchange)->refusal;
    struct sb_error err;

    if (refusal)
        sb_http_refuse(exchange, SB_NOT_SOAP, refusal);
    else if (sb_api_check_ready(routes->api, &err) != SB_OK)
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
    else
        answer_text(exchange, "ready\n");
}

/* Clients that have several URLs for the node use this to find its active process. */
static void serve_generation(const struct sb_routes *routes, struct sb_exchange *exchange,
                             const char *rest)
{
    const struct sb_error *refusal = sb_exchange_request(exchange)->refusal;
    const struct sb_leader_state *leader_state = routes->leader_state;
    char text[32];

    snprintf(text, sizeof text, "%" PRIu64 "\n", leader_state ? leader_state->generation : 0);
    if (refusal)
        sb_http_refuse(exchange, SB_NOT_SOAP, refusal);
    else if (!leader_state || sb_steady_time() < leader_state->until)
        answer_text(exchange, text);
    else
        sb_http_refuse(exchange, SB_NOT_SOAP,
                       &(struct sb_error){SB_UNAVAILABLE, "this process's lease has run out"});
}

static void serve_metrics(const struct sb_routes *routes, struct sb_exchange *exchange,
                          const char *rest)
{
    sb_api_metrics(routes->api, exchange);
}

static const struct route {
    const char *method;
    const char *path; /* A final '*' stands for the rest. */
    void (*serve)(const struct sb_routes *routes, struct sb_exchange *exchange, const char *rest);
} table[] = {
    {"GET", "/soap/routing/calls", serve_call_connection},
    {"GET", "/soap/routing/alive", serve_heartbeat},
    {"POST", "/soap/broker", serve_broker},
    {"POST", "/soap/broker/*", serve_resource},
    {"GET", "/subscriptions/*", serve_pull},
    {"POST", "/subscriptions/*", serve_acknowledgement},
    {"POST", "/soap/platform", serve_platform},
    {"POST", "/soap/routing", serve_routing},
    {"POST", "/soap/routing/join", serve_join},
    {"POST", "/soap/routing/push", serve_link},
    {"POST", "/soap/routing/pull", serve_link},
    {"POST", "/services/*", serve_service},
    {"GET", "/services/*", serve_service_wsdl},
    {"GET", "/soap/*", serve_contract},
    {"GET", "/metrics", serve_metrics},
    {"GET", "/healthz", serve_health},
    {"GET", "/readyz", serve_readiness},
    {"GET", "/generation", serve_generation},
    {"POST", "/sign-on/*", serve_sign_on},
    {"GET", "/console/*", serve_console},
    {"GET", "/", serve_index},
};

static enum sb_status check_access_rule(const char *method, const char *path, struct sb_error *err)
{
    const struct sb_access_rule *rule = NULL;
    char name[SB_NAME_MAX];

    snprintf(name, sizeof name, "%s %s", method, path);
    return sb_access_rule_find(SB_INTERFACE_HTTP, name, &rule, err);
}

enum sb_status sb_routes_check_access_rules(struct sb_error *err)
{
    for (size_t i = 0; i < SB_COUNT(table); i++)
        SB_TRY(check_access_rule(table[i].method, table[i].path, err));
    for (SB_EACH_INPUT(input))
        for (const struct sb_input_route *route = input->routes; route && route->path; route++)
            SB_TRY(check_access_rule(route->method, route->path, err));
    return SB_OK;
}

/* Splunk's routes are under /services/, as service calls are. But a service call is SOAP. */
static bool only_resembles_service_call(const struct sb_exchange *exchange)
{
    enum sb_soap_version version;
    struct sb_media_type type;
    struct sb_error err;

    if (!match("/services/*", sb_exchange_request(exchange)->path))
        return false;
    sb_http_media_type(exchange, &type);
    return sb_http_soap_type(&type, &version, &err) != SB_OK &&
           sb_http_listener_check_misdirected(exchange, &err) != SB_OK;
}

void sb_routes_serve(void *arg, struct sb_exchange *exchange)
{
    const struct sb_routes *routes = arg;
    const struct sb_request *request = sb_exchange_request(exchange);
    const char *allowed = NULL;

    if (only_resembles_service_call(exchange)) {
        refuse_unrouted(exchange, NULL);
        return;
    }
    for (const struct route *route = table; route < table + SB_COUNT(table); route++) {
        const char *rest = match(route->path, request->path);

        if (rest && strcmp(method_of(request), route->method) == 0) {
            if (routes->standing_by && route->serve != serve_health)
                refuse_as_standby(exchange);
            else
                route->serve(routes, exchange, rest);
            return;
        }
        if (rest && !allowed && route->serve != serve_contract)
            allowed = route->method;
    }
    serve_inputs(routes, exchange, allowed);
}

enum sb_auth_state sb_routes_recognise(void *arg, const struct sb_exchange *exchange,
                                       struct sb_bytes start)
{
    const struct sb_routes *routes = arg;

    if (routes->standing_by)
        return SB_FROM_UNAUTHENTICATED;
    return sb_auth_state_of(sb_live_table(routes->inputs->live), exchange, start);
}
