#include "api/proxy/neighbours.h"

#include <pthread.h>
#include <stdlib.h>

#include "api/proxy/by_rpc.h"
#include "api/proxy/connection.h"
#include "base/log.h"
#include "base/text.h"
#include "input/http/http.h"
#include "routing/access/assertion.h"
#include "routing/tree/topology.h"

#define UPGRADE "signalbox-calls/1"
#define RELAYED_BYTES_MAX (256 * SB_MIB) /* For each worker. */

/* A parent that refuses the connection is older, or behind a proxy that cannot carry it. */
#define RETRY_AFTER_REFUSAL (60 * SB_SECOND)

enum { PARENT_ID = 0, UPGRADE_SECONDS = 10 };

struct sb_neighbours {
    struct sb_service_proxy *proxy;
    pthread_mutex_t lock;
    struct sb_map workers; /* Under the lock: the worker that has each neighbour's connection. */

    /* The child's side. While it is open, the first worker owns the attempt. */
    struct sb_timer *parent_timer; /* On the control loop. */
    struct parent_attempt *parent;
    atomic_bool parent_is_open;
    _Atomic int64_t retry_at;
};

struct neighbour {
    struct sb_proxy_worker *worker;
    uint64_t id;
    struct sb_call_connection *connection;
    struct sb_exchange *exchange; /* Until a child is answered. */
    struct sb_signin child;
    char address[SB_NAME_MAX + 1];
};

/* Sending */

static void on_answer_arrived(void *arg)
{
    struct sb_service_call *call = arg;
    struct sb_buf bytes = call->answer;
    struct sb_error err;
    struct sb_call_response response = sb_call_response_decode(sb_buf_bytes(&bytes), &err);

    call->answer = (struct sb_buf){0};
    call->on_attempted(call, &response);
    sb_buf_free(&bytes);
}

void sb_neighbours_answer(void *arg, const struct sb_call_response *response)
{
    struct sb_service_call *call = arg;

    if (sb_loop_is_current(call->worker->loop)) {
        call->on_attempted(call, response);
        return;
    }
    sb_call_response_encode(&call->answer, response);
    sb_loop_post(call->worker->loop, &call->task, on_answer_arrived, call);
}

/* On the loop of the worker that had the connection a moment ago. */
static void send_on_connection(void *arg)
{
    struct sb_service_call *call = arg;
    const struct neighbour *neighbour =
        sb_map_get(&call->next_worker->neighbours, &call->next_node, sizeof call->next_node);

    if (neighbour)
        sb_call_connection_send(neighbour->connection, &call->request, sb_neighbours_answer, call);
    else
        sb_call_send_by_rpc(call);
}

void sb_neighbours_send(struct sb_service_call *call, sb_call_done *done)
{
    const struct sb_api *api = call->worker->proxy->api;
    struct sb_neighbours *neighbours = call->worker->proxy->neighbours;
    const struct sb_entity *child = sb_tree_toward(api->setup.tree, call->request.node);
    bool has_way = child || !call->is_from_parent;

    call->on_attempted = done;
    call->next_node = child ? child->id : PARENT_ID;
    sb_entity_unref(child);
    if (!has_way) {
        sb_call_fail(done, call, SB_UNAVAILABLE, "node \"%s\" is not below \"%s\"",
                     call->request.node, api->setup.node);
        return;
    }
    pthread_mutex_lock(&neighbours->lock);
    call->next_worker = sb_map_get(&neighbours->workers, &call->next_node, sizeof call->next_node);
    pthread_mutex_unlock(&neighbours->lock);
    if (!call->next_worker)
        sb_call_send_by_rpc(call);
    else if (call->next_worker == call->worker)
        send_on_connection(call);
    else
        sb_loop_post(call->next_worker->loop, &call->task, send_on_connection, call);
}

/* Receiving */

static bool is_attached(const struct sb_api *api, const struct sb_entity *child)
{
    const struct sb_entity *toward = sb_tree_toward(api->setup.tree, child->name);
    bool is_child = toward && toward->id == child->id;

    sb_entity_unref(toward);
    return is_child;
}

static void on_caller_known(void *arg)
{
    struct sb_service_call *call = arg;
    struct sb_error *err = &call->signin.error;

    call->caller = call->signin.caller;
    if (call->caller)
        err->status = sb_child_may_speak_for(call->worker->proxy->api->table, call->child,
                                             call->request.from, call->caller, false, err);
    if (err->status == SB_OK)
        sb_service_call_start(call);
    else
        sb_service_call_fail(call, err);
}

/* The connection may be older than the child's token. It outlasts a token that the child has
 * renewed by itself, and ends when the child's key is revoked or its latest token expires. */
static enum sb_status recheck_child(const struct neighbour *neighbour, struct sb_error *err)
{
    struct sb_table *table = neighbour->worker->proxy->api->table;
    const struct sb_entity *then = neighbour->child.caller, *now = sb_table_get(table, then->id);
    const struct sb_token *latest = now ? sb_token_latest(now) : NULL;
    bool is_renewed = latest && !sb_token_has_expired(latest, sb_wall_time()) &&
                      then->node.key[0] && strcmp(then->node.key, now->node.key) == 0;

    sb_entity_unref(now);
    return is_renewed ? SB_OK : sb_signin_recheck(table, then, neighbour->child.token, err);
}

static enum sb_status take_from_child(const struct neighbour *neighbour,
                                      struct sb_service_call *call, struct sb_error *err)
{
    const struct sb_api *api = neighbour->worker->proxy->api;
    struct sb_signin *signin = &call->signin;

    call->child = sb_table_get(api->table, neighbour->id);
    signin->kind = SB_PRINCIPAL;
    signin->address = call->child_address;
    memcpy(call->child_address, neighbour->address, sizeof call->child_address);
    sb_text_copy(signin->token, sizeof signin->token, sb_bytes_of(call->request.token));
    signin->asserted = sb_assertion_name(signin->token) != NULL;
    if (!call->child || call->child->deleted)
        return sb_fail(err, SB_UNAVAILABLE, "the child has been deleted");
    if (call->child != neighbour->child.caller && recheck_child(neighbour, err) != SB_OK)
        return sb_fail(err, SB_UNAVAILABLE, "node \"%s\" has moved, or its token has ended",
                       call->child->name);
    SB_TRY(sb_child_may_speak_for(api->table, call->child, call->request.from, NULL,
                                  signin->asserted, err));
    sb_signin(api->setup.live, signin,
              (struct sb_done){neighbour->worker->loop, on_caller_known, call});
    return SB_OK;
}

static enum sb_status take_request(const struct neighbour *neighbour, struct sb_service_call *call,
                                   struct sb_bytes bytes, struct sb_error *err)
{
    if (neighbour->worker->relayed_bytes > RELAYED_BYTES_MAX)
        return sb_fail(err, SB_UNAVAILABLE, "node \"%s\" holds too many calls already",
                       neighbour->worker->proxy->api->setup.node);
    sb_buf_add(&call->held, bytes.data, bytes.len);
    neighbour->worker->relayed_bytes += sizeof *call + bytes.len;
    call->relayed_bytes = sizeof *call + bytes.len;
    SB_TRY(sb_call_request_decode(sb_buf_bytes(&call->held), &call->request, err));
    if (neighbour->id != PARENT_ID)
        return take_from_child(neighbour, call, err);

    call->caller = sb_named_principal(call->request.caller, call->request.role);
    call->is_from_parent = true;
    sb_service_call_start(call);
    return SB_OK;
}

static void on_request(void *arg, struct sb_bytes bytes, sb_call_done *done, void *done_arg)
{
    const struct neighbour *neighbour = arg;
    struct sb_service_call *call = sb_service_call_new(neighbour->worker, done, done_arg);
    struct sb_error err;

    if (take_request(neighbour, call, bytes, &err) != SB_OK)
        sb_service_call_fail(call, &err);
}

/* Connections */

static void on_closed(void *arg)
{
    struct neighbour *neighbour = arg;
    struct sb_neighbours *neighbours = neighbour->worker->proxy->neighbours;

    sb_map_remove(&neighbour->worker->neighbours, &neighbour->id, sizeof neighbour->id);
    pthread_mutex_lock(&neighbours->lock);
    if (sb_map_get(&neighbours->workers, &neighbour->id, sizeof neighbour->id) == neighbour->worker)
        sb_map_remove(&neighbours->workers, &neighbour->id, sizeof neighbour->id);
    pthread_mutex_unlock(&neighbours->lock);
    if (neighbour->id == PARENT_ID)
        neighbours->parent_is_open = false;
    sb_entity_unref(neighbour->child.caller);
    free(neighbour);
}

static void close_connection(struct sb_proxy_worker *worker, uint64_t id, const char *why)
{
    const struct neighbour *neighbour = sb_map_get(&worker->neighbours, &id, sizeof id);

    if (neighbour)
        sb_call_connection_close(neighbour->connection, why);
}

void sb_neighbours_close_all(struct sb_proxy_worker *worker, const char *why)
{
    SB_MAP_EACH (entry, &worker->neighbours)
        sb_call_connection_close(((struct neighbour *)sb_map_value(entry))->connection, why);
}

/* A child whose token has been revoked is sent no more calls. */
static bool is_still_welcome(void *arg)
{
    const struct neighbour *neighbour = arg;
    struct sb_error ignored;

    return neighbour->id == PARENT_ID || recheck_child(neighbour, &ignored) == SB_OK;
}

static void add_neighbour(struct neighbour *neighbour, const struct sb_socket *socket,
                          struct sb_bytes input)
{
    struct sb_proxy_worker *worker = neighbour->worker;
    struct sb_neighbours *neighbours = worker->proxy->neighbours;

    close_connection(worker, neighbour->id, "the child has connected again");
    neighbour->connection = sb_call_connection_open(
        &(struct sb_call_connection_setup){worker->loop, *socket, input, neighbour->id == PARENT_ID,
                                           on_request, is_still_welcome, on_closed, neighbour});
    sb_map_put(&worker->neighbours, &neighbour->id, sizeof neighbour->id, neighbour);
    pthread_mutex_lock(&neighbours->lock);
    sb_map_put(&neighbours->workers, &neighbour->id, sizeof neighbour->id, worker);
    pthread_mutex_unlock(&neighbours->lock);
}

/* The parent's side */

static void on_child_upgraded(void *arg, const struct sb_socket *socket)
{
    struct neighbour *neighbour = arg;

    if (socket && !neighbour->worker->is_stopping) {
        add_neighbour(neighbour, socket, sb_bytes_of(""));
        return;
    }
    if (socket)
        sb_socket_close(socket);
    sb_entity_unref(neighbour->child.caller);
    free(neighbour);
}

static void on_child_signed_in(void *arg)
{
    struct neighbour *neighbour = arg;
    const struct sb_entity *child = neighbour->child.caller;
    struct sb_error *err = &neighbour->child.error;
    const char *protocol = sb_exchange_header(neighbour->exchange, "Upgrade");

    if (child && !is_attached(neighbour->worker->proxy->api, child))
        sb_error_set(err, SB_UNAVAILABLE, "node \"%s\" is not attached here", child->name);
    else if (child && (!protocol || strcmp(protocol, UPGRADE) != 0))
        sb_error_set(err, SB_UNSUPPORTED, "the request must ask for an Upgrade to " UPGRADE);
    if (!child || err->status != SB_OK) {
        sb_signin_audit(&neighbour->child, "link", NULL, err);
        sb_http_refuse(neighbour->exchange, SB_SOAP11, err);
        on_child_upgraded(neighbour, NULL);
        return;
    }
    neighbour->id = child->id;
    sb_text_copy(neighbour->address, sizeof neighbour->address,
                 sb_bytes_of(neighbour->child.address));
    sb_exchange_upgrade(neighbour->exchange, UPGRADE, on_child_upgraded, neighbour);
}

void sb_api_call_connection(struct sb_api *api, struct sb_exchange *exchange)
{
    struct neighbour *neighbour = SB_NEW(struct neighbour);

    neighbour->worker = sb_proxy_worker_of(api->proxy, sb_exchange_request(exchange)->loop);
    neighbour->exchange = exchange;
    neighbour->child.kind = SB_NODE;
    if (sb_http_credential(exchange, NULL, &neighbour->child, &neighbour->child.error) == SB_OK)
        sb_signin(api->setup.live, &neighbour->child,
                  (struct sb_done){neighbour->worker->loop, on_child_signed_in, neighbour});
    else
        on_child_signed_in(neighbour);
}

/* The child's side */

/* How the parent was reached when the connection was opened. It owns its texts. */
struct parent_attempt {
    char *url, *ca, *node, *authority, *further_authorities;
    char token[SB_TOKEN_TEXT];
    struct sb_pinning pinning;
    struct sb_http_target target;
};

static char *copy_text(const char *text)
{
    return text ? sb_strdup(text) : NULL;
}

static void free_attempt(struct parent_attempt *attempt)
{
    if (!attempt)
        return;
    sb_http_target_free(&attempt->target);
    free(attempt->url);
    free(attempt->ca);
    free(attempt->node);
    free(attempt->authority);
    free(attempt->further_authorities);
    free(attempt);
}

static struct parent_attempt *new_attempt(const char *url, const struct sb_dial *dial)
{
    struct parent_attempt *attempt = SB_NEW(struct parent_attempt);

    attempt->url = sb_strdup(url);
    sb_http_target_init(&attempt->target, attempt->url, false);
    attempt->target.may_upgrade = true;
    attempt->target.dial = (struct sb_dial){.ca = attempt->ca = copy_text(dial->ca), .fresh = true};
    if (dial->pinning) {
        attempt->pinning.node = attempt->node = copy_text(dial->pinning->node);
        attempt->pinning.authority = attempt->authority = copy_text(dial->pinning->authority);
        attempt->pinning.further_authorities = attempt->further_authorities =
            copy_text(dial->pinning->further_authorities);
        attempt->target.dial.pinning = &attempt->pinning;
    }
    return attempt;
}

static void on_parent_answered(void *arg, const struct sb_http_outcome *outcome)
{
    struct sb_neighbours *neighbours = arg;
    struct sb_proxy_worker *worker = &neighbours->proxy->workers[0];

    if (outcome->upgraded) {
        struct neighbour *neighbour = SB_NEW(struct neighbour);

        *neighbour = (struct neighbour){.worker = worker, .id = PARENT_ID};
        add_neighbour(neighbour, outcome->upgraded, outcome->body);
        sb_log(SB_INFO, "service calls now cross to the parent on a connection of their own");
        return;
    }

    bool is_refused = outcome->head && outcome->head->status < 500;
    if (is_refused)
        sb_log(SB_INFO,
               "service calls cross to the parent more slowly, as RPCs, because it or a proxy "
               "answered HTTP %u to an Upgrade",
               outcome->head->status);
    neighbours->retry_at = sb_steady_time() + (is_refused ? RETRY_AFTER_REFUSAL : SB_SECOND);
    neighbours->parent_is_open = false;
}

static void connect_to_parent(void *arg)
{
    struct sb_neighbours *neighbours = arg;
    const struct sb_http_target *target = &neighbours->parent->target;
    struct sb_buf request = {0};

    sb_buf_printf(&request,
                  "GET %s/calls HTTP/1.1\r\n%.*sAuthorization: Bearer %s\r\n"
                  "Connection: Upgrade\r\nUpgrade: " UPGRADE "\r\n\r\n",
                  target->path, (int)target->headers.len, target->headers.data,
                  neighbours->parent->token);
    sb_http_pool_send(neighbours->proxy->workers[0].pool, target, &request, UPGRADE_SECONDS,
                      on_parent_answered, neighbours);
}

static void disconnect_from_parent(void *worker)
{
    close_connection(worker, PARENT_ID, "the parent is no longer connected");
}

/* The polls are the first to know that the parent has gone, or is now another. */
static void watch_parent(void *arg)
{
    struct sb_neighbours *neighbours = arg;
    const struct sb_api *api = neighbours->proxy->api;
    struct sb_dial dial;

    if (!neighbours->parent_is_open || api->stopped)
        return;

    const char *url = sb_tree_parent_url(api->setup.tree, &dial);
    if (!sb_tree_parent(api->setup.tree).connected || strcmp(url, neighbours->parent->url) != 0)
        sb_loop_call(neighbours->proxy->workers[0].loop, disconnect_from_parent,
                     &neighbours->proxy->workers[0]);
    sb_timer_set(neighbours->parent_timer, SB_SECOND);
}

void sb_neighbours_want_parent(struct sb_neighbours *neighbours)
{
    const struct sb_api *api = neighbours->proxy->api;
    struct sb_dial dial;

    if (neighbours->parent_is_open || api->stopped || sb_steady_time() < neighbours->retry_at ||
        !sb_tree_parent(api->setup.tree).connected)
        return;

    const char *url = sb_tree_parent_url(api->setup.tree, &dial);
    free_attempt(neighbours->parent);
    neighbours->parent = new_attempt(url, &dial);
    sb_text_copy(neighbours->parent->token, SB_TOKEN_TEXT, sb_bytes_of(api->setup.token));
    neighbours->parent_is_open = true;
    sb_loop_call(neighbours->proxy->workers[0].loop, connect_to_parent, neighbours);
    sb_timer_set(neighbours->parent_timer, SB_SECOND);
}

struct sb_neighbours *sb_neighbours_new(struct sb_service_proxy *proxy)
{
    struct sb_neighbours *neighbours = SB_NEW(struct sb_neighbours);

    neighbours->proxy = proxy;
    pthread_mutex_init(&neighbours->lock, NULL);
    neighbours->parent_timer = sb_timer_new(proxy->api->setup.loop, watch_parent, neighbours);
    return neighbours;
}

void sb_neighbours_free(struct sb_neighbours *neighbours)
{
    sb_timer_free(neighbours->parent_timer);
    free_attempt(neighbours->parent);
    sb_map_free(&neighbours->workers);
    pthread_mutex_destroy(&neighbours->lock);
    free(neighbours);
}
