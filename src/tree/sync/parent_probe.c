#include "tree/sync/parent_probe.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "net/client/http_client.h"
#include "wire/routing.h"

#define ROUND (2 * SB_SECOND)

struct endpoint {
    struct sb_parent_probe *parent_probe;
    const char *url;
    bool asked; /* And has not answered yet. */
};

struct sb_parent_probe {
    struct sb_parent_probe_setup setup;
    struct sb_http_client *http_client;
    struct sb_timer *timer;
    struct endpoint *endpoints, *present;
    int64_t generation; /* The present one's, or -1 while it is in doubt. */
};

static void on_answer(void *arg, const struct sb_reply *reply)
{
    struct endpoint *endpoint = arg;
    struct sb_parent_probe *parent_probe = endpoint->parent_probe;
    int64_t generation = sb_generation_read(reply->status, reply->body);

    endpoint->asked = false;
    if (generation <= parent_probe->generation)
        return;
    parent_probe->generation = generation;
    if (endpoint == parent_probe->present)
        return;
    parent_probe->present = endpoint;
    parent_probe->setup.moved(parent_probe->setup.arg, endpoint->url);
}

static void ask(struct endpoint *endpoint)
{
    const struct sb_parent_probe *parent_probe = endpoint->parent_probe;
    struct sb_buf url = {0};

    endpoint->asked = true;
    sb_buf_printf(&url, "%s" SB_GENERATION_PATH, endpoint->url);
    sb_http_client_send(parent_probe->http_client,
                        &(struct sb_post){.url = sb_buf_text(&url),
                                          .body = sb_bytes_of(""),
                                          .done = on_answer,
                                          .arg = endpoint,
                                          .dial = *parent_probe->setup.dial,
                                          .get = true});
    sb_buf_free(&url);
}

static void ask_round(void *arg)
{
    struct sb_parent_probe *parent_probe = arg;

    for (struct endpoint *at = parent_probe->endpoints;
         at < parent_probe->endpoints + parent_probe->setup.urls->count; at++)
        if (!at->asked && (at != parent_probe->present || parent_probe->generation < 0))
            ask(at);
    sb_timer_set(parent_probe->timer, parent_probe->generation < 0 ? ROUND / 4 : ROUND);
}

struct sb_parent_probe *sb_parent_probe_new(const struct sb_parent_probe_setup *setup)
{
    struct sb_parent_probe *parent_probe = SB_NEW(struct sb_parent_probe);

    parent_probe->setup = *setup;
    parent_probe->http_client = sb_http_client_new(setup->loop);
    parent_probe->timer = sb_timer_new(setup->loop, ask_round, parent_probe);
    parent_probe->present = parent_probe->endpoints =
        sb_calloc(setup->urls->count, sizeof *parent_probe->endpoints);
    parent_probe->generation = -1;
    for (size_t i = 0; i < setup->urls->count; i++)
        parent_probe->endpoints[i] = (struct endpoint){parent_probe, .url = setup->urls->items[i]};
    return parent_probe;
}

void sb_parent_probe_start(struct sb_parent_probe *parent_probe)
{
    if (parent_probe->setup.urls->count > 1)
        sb_timer_set(parent_probe->timer, 0);
}

void sb_parent_probe_doubt(struct sb_parent_probe *parent_probe)
{
    parent_probe->generation = -1;
}

void sb_parent_probe_stop(struct sb_parent_probe *parent_probe)
{
    sb_timer_cancel(parent_probe->timer);
    sb_http_client_abort(parent_probe->http_client, "the node is stopping");
}

void sb_parent_probe_free(struct sb_parent_probe *parent_probe)
{
    sb_http_client_free(parent_probe->http_client);
    sb_timer_free(parent_probe->timer);
    free(parent_probe->endpoints);
    free(parent_probe);
}
