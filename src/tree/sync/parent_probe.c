#include "tree/sync/parent_probe.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "net/client/http_client.h"
#include "wire/routing.h"

#define PROBE_INTERVAL (2 * SB_SECOND)

struct endpoint {
    struct sb_parent_probe *probe;
    const char *url;
    bool pending; /* A request to it is under way. */
};

struct sb_parent_probe {
    struct sb_parent_probe_setup setup;
    struct sb_http_client *http;
    struct sb_timer *timer;
    struct endpoint *endpoints, *current;
    int64_t generation; /* The current one's, or -1 after a request to it has failed. */
};

static void on_response(void *arg, const struct sb_reply *reply)
{
    struct endpoint *endpoint = arg;
    struct sb_parent_probe *probe = endpoint->probe;
    int64_t generation = sb_generation_read(reply->status, reply->body);

    endpoint->pending = false;
    if (generation <= probe->generation)
        return;
    probe->generation = generation;
    if (endpoint == probe->current)
        return;
    probe->current = endpoint;
    probe->setup.on_moved(probe->setup.arg, endpoint->url);
}

static void probe_endpoint(struct endpoint *endpoint)
{
    const struct sb_parent_probe *probe = endpoint->probe;
    struct sb_buf url = {0};

    endpoint->pending = true;
    sb_buf_printf(&url, "%s" SB_GENERATION_PATH, endpoint->url);
    sb_http_client_send(probe->http, &(struct sb_post){.url = sb_buf_text(&url),
                                                       .body = sb_bytes_of(""),
                                                       .done = on_response,
                                                       .arg = endpoint,
                                                       .dial = *probe->setup.dial,
                                                       .get = true});
    sb_buf_free(&url);
}

static void probe_all(void *arg)
{
    struct sb_parent_probe *probe = arg;

    for (struct endpoint *at = probe->endpoints; at < probe->endpoints + probe->setup.urls->count;
         at++)
        if (!at->pending && (at != probe->current || probe->generation < 0))
            probe_endpoint(at);
    sb_timer_set(probe->timer, probe->generation < 0 ? PROBE_INTERVAL / 4 : PROBE_INTERVAL);
}

struct sb_parent_probe *sb_parent_probe_new(const struct sb_parent_probe_setup *setup)
{
    struct sb_parent_probe *probe = SB_NEW(struct sb_parent_probe);

    probe->setup = *setup;
    probe->http = sb_http_client_new(setup->loop);
    probe->timer = sb_timer_new(setup->loop, probe_all, probe);
    probe->current = probe->endpoints = sb_calloc(setup->urls->count, sizeof *probe->endpoints);
    probe->generation = -1;
    for (size_t i = 0; i < setup->urls->count; i++)
        probe->endpoints[i] = (struct endpoint){probe, .url = setup->urls->items[i]};
    return probe;
}

void sb_parent_probe_start(struct sb_parent_probe *probe)
{
    if (probe->setup.urls->count > 1)
        sb_timer_set(probe->timer, 0);
}

void sb_parent_probe_on_failure(struct sb_parent_probe *probe)
{
    probe->generation = -1;
}

void sb_parent_probe_stop(struct sb_parent_probe *probe)
{
    sb_timer_cancel(probe->timer);
    sb_http_client_abort(probe->http, "the node is stopping");
}

void sb_parent_probe_free(struct sb_parent_probe *probe)
{
    sb_http_client_free(probe->http);
    sb_timer_free(probe->timer);
    free(probe->endpoints);
    free(probe);
}
