#include "node/http_routes.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "input/http/auth_state.h"
#include "input/http/http.h"
#include "node/console.h"
#include "routing/access/access_rule.h"

static void serve_source(const struct sb_routes *routes, struct sb_exchange *exchange,
                         const char *rest)
{
    sb_sources_serve(routes->sources, exchange, rest);
}

static void serve_topics(const struct sb_routes *routes, struct sb_exchange *exchange,
                         const char *rest)
{
    sb_http_input_publish(&routes->ingest, exchange, rest);
}

static void serve_broker(const struct sb_routes *routes, struct sb_exchange *exchange,
                         const char *rest)
{
    if (sb_api_is_for_broker(exchange))
        sb_api_broker(routes->api, exchange, "");
    else
        sb_http_input_publish(&routes->ingest, exchange, NULL);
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
    sb_tree_serve(routes->tree, exchange, false);
}

static void serve_link(const struct sb_routes *routes, struct sb_exchange *exchange,
                       const char *rest)
{
    sb_tree_serve(routes->tree, exchange, true);
}

static void serve_service(const struct sb_routes *routes, struct sb_exchange *exchange,
                          const char *rest)
{
    sb_api_service(routes->api, exchange, rest);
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

static void say(struct sb_exchange *exchange, const char *text)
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
    say(exchange, "ok\n");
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
        say(exchange, "ready\n");
}

/* By this, those who have several URLs for the node find its active process. */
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
        say(exchange, text);
    else
        sb_http_refuse(exchange, SB_NOT_SOAP,
                       &(struct sb_error){SB_UNAVAILABLE, "this process's lease has run out"});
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
    {"POST", "/in/*", serve_source},
    {"POST", "/topics/*", serve_topics},
    {"POST", "/soap/broker", serve_broker},
    {"POST", "/soap/broker/*", serve_resource},
    {"GET", "/subscriptions/*", serve_pull},
    {"POST", "/subscriptions/*", serve_acknowledgement},
    {"POST", "/soap/platform", serve_platform},
    {"POST", "/soap/routing", serve_routing},
    {"POST", "/soap/routing/push", serve_link},
    {"POST", "/soap/routing/pull", serve_link},
    {"POST", "/services/*", serve_service},
    {"GET", "/soap/*", serve_contract},
    {"GET", "/metrics", serve_metrics},
    {"GET", "/healthz", serve_health},
    {"GET", "/readyz", serve_readiness},
    {"GET", "/generation", serve_generation},
    {"GET", "/console/*", serve_console},
    {"GET", "/", serve_index},
};

/* What is left of the path, or NULL if it is not the route's. */
static const char *match(const struct route *route, const char *path)
{
    size_t fixed = strcspn(route->path, "*");

    if (strncmp(path, route->path, fixed) != 0 || (path[fixed] && !route->path[fixed]))
        return NULL;
    return path + fixed;
}

/* Whoever serves a route signs its caller in. This only sees to it that the route is in the table
 * of permits, and so has been thought about. */
static enum sb_status check_listed(const struct route *route, struct sb_error *err)
{
    static atomic_bool found[SB_COUNT(table)]; /* Neither table changes. */
    const struct sb_access_rule *access_rule = NULL;
    char name[SB_NAME_MAX];

    if (found[route - table])
        return SB_OK;
    stpcpy(stpcpy(stpcpy(name, route->method), " "), route->path);
    SB_TRY(sb_access_rule_find(SB_INTERFACE_HTTP, name, &access_rule, err));
    found[route - table] = true;
    return SB_OK;
}

static void enter(const struct route *route, const struct sb_routes *routes,
                  struct sb_exchange *exchange, const char *rest)
{
    struct sb_error err;

    if (routes->standing_by && route->serve != serve_health)
        refuse_as_standby(exchange);
    else if (check_listed(route, &err) == SB_OK)
        route->serve(routes, exchange, rest);
    else
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
}

void sb_routes_serve(void *routes, struct sb_exchange *exchange)
{
    const struct sb_request *request = sb_exchange_request(exchange);
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    const char *allowed = NULL;
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(table); i++) {
        const char *rest = match(&table[i], request->path);

        if (rest && strcmp(method, table[i].method) == 0) {
            enter(&table[i], routes, exchange, rest);
            return;
        }
        if (rest && !allowed && table[i].serve != serve_contract)
            allowed = table[i].method;
    }
    if (allowed) {
        sb_error_set(&err, SB_INVALID, "%.100s takes %s", request->path, allowed);
        sb_exchange_set_header(exchange, "Allow", allowed);
        sb_http_problem(exchange, 405, "wrong-method", err.text);
    } else {
        sb_error_set(&err, SB_NOT_FOUND, "nothing is served at %.100s; publish to /topics/PATH",
                     request->path);
        sb_http_refuse(exchange, SB_NOT_SOAP, &err);
    }
}

enum sb_auth_state sb_routes_recognise(void *arg, const struct sb_exchange *exchange,
                                       struct sb_bytes start)
{
    const struct sb_routes *routes = arg;

    if (routes->standing_by)
        return SB_FROM_UNAUTHENTICATED;
    return sb_auth_state_of(sb_live_table(routes->ingest.live), exchange, start);
}
